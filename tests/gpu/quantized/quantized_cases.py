"""Tiny quantized models, each beside one that has the same values as 32-bit floats."""

import itertools
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np

from tests.gpu.quantized.tiny_fp8 import SCHEMES, store_dequantized, store_quantized
from tests.gpu.quantized.tiny_gguf import QUANTIZED_TYPES, Blocks, Type, random_blocks, write_gguf, write_twin
from tests.gpu.tiny_models import FULL, LINEAR

# Rows are whole blocks of 256. The vocabulary and the KV heads still leave a panel partly filled.
WIDE = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 8,
    "num_key_value_heads": 1,
    "head_dim": 32,
}
WIDE_EXPERTS = WIDE | {"moe_intermediate_size": 256, "num_experts": 4}
# Rows are an odd number of blocks of 32.
NARROW = {"hidden_size": 96, "intermediate_size": 160, "head_dim": 16}
# FP8's blocks need not divide a matrix.
RAGGED = {"hidden_size": 300, "intermediate_size": 141, "head_dim": 24}
# Each random DeltaNet layer multiplies the rounding errors before it.
ONE_OF_EACH_MIXER = {"num_hidden_layers": 2, "layer_types": [LINEAR, FULL], "full_attention_interval": 2}
EVERY_TYPE = [*QUANTIZED_TYPES, Type.F16, Type.BF16]


class Pair(NamedTuple):
    quantized: Path
    widened: Path


def quantize_matrices(types, tensors):
    """Gives the matrices these types in turn. Routers and convolutions stay floats, as in published files."""
    random = np.random.RandomState(0)
    names = [
        name
        for name, values in tensors.items()
        if values.ndim > 1 and name.endswith(".weight") and "gate_inp" not in name and "conv1d" not in name
    ]
    for name, kind in zip(names, itertools.cycle(types)):
        if kind in QUANTIZED_TYPES:
            tensors[name] = random_blocks(kind, tensors[name], random)
        else:
            tensors[name] = Blocks(kind, gguf.quantize(tensors[name], kind))


def write_gguf_pair(types, family, settings, folder):
    def quantize(_, tensors):
        quantize_matrices(types, tensors)

    def widen(_, tensors):
        quantize_matrices(types, tensors)
        tensors |= {name: values.values() for name, values in tensors.items() if isinstance(values, Blocks)}

    twin = write_twin(family, folder, **settings)
    return Pair(write_gguf(twin, quantize), write_gguf(twin, widen, "widened.gguf"))


def write_fp8_pair(scheme, family, settings, folder):
    quantize, widen = (partial(store, SCHEMES[scheme]) for store in (store_quantized, store_dequantized))
    return Pair(
        write_twin(
            family, folder / "fp8", edit=quantize, quantization_config=SCHEMES[scheme].config, **settings
        ),
        write_twin(family, folder / "widened", edit=widen, **settings),
    )


def gguf_case(types, family, settings):
    return partial(write_gguf_pair, types, family, settings)


def fp8_case(scheme, family, settings):
    return partial(write_fp8_pair, scheme, family, settings)


def sizes_for(kind):
    return WIDE if gguf.GGML_QUANT_SIZES[kind][0] == 256 else NARROW


QUANTIZED_CASES = {kind.name: gguf_case([kind], "llama", sizes_for(kind)) for kind in QUANTIZED_TYPES} | {
    "mixed_llama": gguf_case(
        EVERY_TYPE, "llama", WIDE | {"attention_bias": True, "tie_word_embeddings": True}
    ),
    "mixed_qwen3_5_moe": gguf_case(
        EVERY_TYPE,
        "qwen3_5_moe",
        WIDE_EXPERTS
        | ONE_OF_EACH_MIXER
        | {"linear_value_head_dim": 64, "shared_expert_intermediate_size": 256},
    ),
    "mixed_gemma4": gguf_case(
        [Type.Q4_0, Type.Q8_0, Type.IQ4_NL],
        "gemma4",
        NARROW | {"global_head_dim": 32, "hidden_size_per_layer_input": 32},
    ),
    "mixed_gpt_oss": gguf_case([Type.MXFP4, Type.Q8_0], "gpt_oss", NARROW),
    "fp8_blocks": fp8_case("blocks", "qwen3_5", RAGGED),
    "fp8_channels": fp8_case("channels", "llama", RAGGED),
    "fp8_fused_experts": fp8_case("blocks", "qwen3_moe", WIDE_EXPERTS | {"moe_intermediate_size": 192}),
}


def write_quantized_case(name, folder):
    return QUANTIZED_CASES[name](folder)
