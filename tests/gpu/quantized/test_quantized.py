"""Quantized weights have the values that the reference decoders give, and the engine computes with those."""

import gguf
import numpy as np
import pytest

from tests.gpu.quantized.quantized_cases import QUANTIZED_CASES, WIDE, write_quantized_case
from tests.gpu.quantized.tiny_gguf import QUANTIZED_TYPES, SCALE_FIELDS, Blocks, Type, write_gguf, write_twin
from tests.gpu.reference_cases import TINY_TOKENS

#: Of the spread of the log-probabilities. It leaves room for activations of 8 bits, which cost up to 0.04.
TOLERANCE = 0.06


def any_finite_blocks(kind, rows, columns):
    """Every field is random. Scales are of any sign and size, down to subnormal ones and 0."""
    random = np.random.RandomState(kind.value)
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.randint(0, 256, (rows * columns // block_values, block_bytes), np.uint8)
    for offset in SCALE_FIELDS.get(kind, {Type.F16: [0], Type.BF16: [0]}.get(kind, [])):
        is_extreme = blocks[:, offset + 1] & 0x7C == 0x7C
        blocks[is_extreme, offset : offset + 2] = 0
    if kind == Type.MXFP4:
        blocks[:, 0] %= 150  # Far larger scales are refused.
    return Blocks(kind, blocks.reshape(rows, -1))


@pytest.mark.parametrize("kind", [*QUANTIZED_TYPES, Type.F16, Type.BF16], ids=lambda kind: kind.name)
def test_rows_are_decoded_as_the_gguf_package_does(engine, tmp_path, kind):
    shape = (WIDE["hidden_size"], WIDE["intermediate_size"])
    blocks = any_finite_blocks(kind, *shape)
    path = write_gguf(
        write_twin("llama", tmp_path, **WIDE),
        lambda _, tensors: tensors.update({"blk.1.ffn_down.weight": blocks}),
    )
    values = engine.read_tensor(path, "model.layers.1.mlp.down_proj.weight", shape)
    # Adding 0 leaves all bits alone but the sign of a zero.
    np.testing.assert_array_equal((values + 0).view(np.uint32), (blocks.values() + 0).view(np.uint32))


def typical_error(logprobs, expected):
    """The median over positions, since a router that is near a tie may choose another expert at a few."""
    return np.median((logprobs - expected).std(axis=1) / expected.std(axis=1))


@pytest.mark.parametrize("name", QUANTIZED_CASES)
def test_logits_are_near_those_of_the_same_weights_as_floats(each_engine, tmp_path, name):
    def logprobs_of(model):
        each_engine.open(model)
        return each_engine.logprobs_at(TINY_TOKENS, [*range(8), *range(40, 300, 20)])

    pair = write_quantized_case(name, tmp_path)
    assert typical_error(logprobs_of(pair.quantized), logprobs_of(pair.widened)) < TOLERANCE


def test_the_tolerance_is_less_than_one_lost_block_in_each_row_of_one_matrix(engine, tmp_path):
    def lose_a_block(_, tensors):
        tensors["blk.0.ffn_down.weight"][:, :32] = 0

    twin, logprobs = write_twin("llama", tmp_path, **WIDE), []
    for edit in (lose_a_block, None):
        engine.open(write_gguf(twin, edit))
        logprobs.append(engine.logprobs_at(TINY_TOKENS, range(20)))
    assert typical_error(*logprobs) > 2 * TOLERANCE


def test_the_format_tells_a_quantized_model_from_its_values_as_floats(engine, tmp_path):
    pair = write_quantized_case("Q8_0", tmp_path)
    assert engine.open(pair.quantized)["format"] != engine.open(pair.widened)["format"]
