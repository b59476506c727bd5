"""A GGUF file is the same model as the safetensors that it was made from, or is refused in clear words."""

import gguf
import numpy as np
import pytest

from tests.gpu.quantized.quantized_cases import NARROW
from tests.gpu.quantized.tiny_gguf import YARN, Blocks, Type, random_blocks, write_gguf, write_twin
from tests.gpu.reference_cases import LLAMA3_ROPE, POSITIONS, TINY_TOKENS
from tests.gpu.test_loading import assert_refused

GEMMA4_EXPERTS = {
    "enable_moe_block": True,
    "num_experts": 6,
    "top_k_experts": 2,
    "moe_intermediate_size": 37,
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
    "num_kv_shared_layers": 0,
    "hidden_size_per_layer_input": 0,
}
CASES = {
    "llama": ("llama", {}),
    "llama_biases_tied": ("llama", {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
    "llama3": ("llama", {"rope_scaling": LLAMA3_ROPE, "head_dim": 64}),
    "mistral": ("mistral", {"sliding_window": None, "head_dim": 40}),
    "smollm3": ("smollm3", {}),
    "qwen2_yarn": ("qwen2", {"rope_scaling": YARN}),
    "qwen3": ("qwen3", {}),
    "qwen3_moe": ("qwen3_moe", {}),
    "qwen3_5": ("qwen3_5", {"linear_num_value_heads": 6}),
    "qwen3_5_moe": ("qwen3_5_moe", {}),
    "gpt_oss": ("gpt_oss", {}),
    "gemma4": ("gemma4", {"use_double_wide_mlp": True}),
    "gemma4_experts": ("gemma4", GEMMA4_EXPERTS),
}


def assert_same_model(engine, path, twin):
    """The order of a sum may differ, and with it the rounding of a few 16-bit weights."""
    contexts, logprobs = [], []
    for model in (path, twin):
        contexts.append(engine.open(model)["context_tokens"])
        logprobs.append(engine.logprobs_at(TINY_TOKENS, POSITIONS))
    assert contexts[0] == contexts[1]
    np.testing.assert_allclose(*logprobs, atol=0.01)


def write_case(name, folder):
    family, settings = CASES[name]
    return write_twin(family, folder, **settings)


@pytest.mark.parametrize("name", CASES)
def test_each_family(engine, tmp_path, name):
    twin = write_case(name, tmp_path)
    assert_same_model(engine, write_gguf(twin), twin)


def fuse_attention_inputs(_, tensors):
    for name in [name for name in tensors if ".attn_q." in name]:
        parts = [tensors.pop(name.replace("attn_q", f"attn_{part}")) for part in "qkv"]
        tensors[name.replace("attn_q", "attn_qkv")] = np.concatenate(parts)


def add_prediction_layer(writer, tensors):
    writer.add_block_count(5)
    writer.add_nextn_predict_layers(1)
    writer.add_array("qwen35.attention.recurrent_layers", [True, True, True, False, False])
    tensors["blk.4.nextn.enorm.weight"] = tensors["blk.4.attn_norm.weight"] = tensors["output_norm.weight"]


def add_unused_keys_of_shared_layers(_, tensors):
    for part in ("k", "v", "k_norm"):
        tensors[f"blk.4.attn_{part}.weight"] = tensors[f"blk.0.attn_{part}.weight"]


def add_harmless_metadata(writer, _):
    writer.add_custom_alignment(256)
    writer.add_expert_count(0)
    writer.add_causal_attention(True)
    writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
    writer.add_rope_scaling_factor(1.0)
    writer.add_uint64("llama.context_length", 4096)
    writer.add_string("quantize.imatrix.file", "imatrix.dat")


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("llama_biases_tied", fuse_attention_inputs),
        ("qwen2_yarn", fuse_attention_inputs),
        ("qwen3_5_moe", fuse_attention_inputs),
        ("qwen3_5", add_prediction_layer),
        ("gemma4", add_unused_keys_of_shared_layers),
        ("llama", add_harmless_metadata),
    ],
)
def test_other_ways_to_store_a_model(engine, tmp_path, name, edit):
    twin = write_case(name, tmp_path)
    assert_same_model(engine, write_gguf(twin, edit), twin)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("general.architecture", "mamba", ["mamba", "qwen35moe"]),
        ("llama.block_count", None, ["missing"]),
        ("llama.block_count", "2", ["an integer, not a string"]),
        ("llama.block_count", 2000, ["1024"]),
        ("llama.embedding_length", 2**20, ["131072"]),
        ("llama.attention.head_count_kv", 4, ["llama.attention.head_count must be a multiple"]),
        ("llama.attention.layer_norm_rms_epsilon", float("nan"), ["finite"]),
        ("llama.attention.value_length", 8, ["only 14"]),
        ("llama.attention.causal", False, []),
        ("llama.attention.scale", 0.5, ["not supported"]),
        ("llama.rope.dimension_count", 8, ["only 14"]),
        ("llama.rope.freq_base", 0.5, []),
        ("llama.rope.scaling.type", "longrope", ["longrope"]),
        ("llama.rope.scaling.factor", 4.0, ["linear"]),
        ("llama.expert_count", 8, ["Mixtral"]),
        ("llama.pooling_type", 3, ["embedding"]),
        ("prism.hadamard.version", 1, []),
    ],
)
def test_unsupported_metadata(engine, tmp_path, key, value, words):
    def edit(writer, _):
        writer.kv_data[0].pop(key, None)
        if value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))

    path = write_gguf(write_twin("llama", tmp_path), edit)
    assert_refused(engine, path, str(path), key, *words)


def q8_0(*shape):
    return random_blocks(
        Type.Q8_0, np.linspace(-1, 1, np.prod(shape)).reshape(shape), np.random.RandomState(0)
    )


def zeros(kind):
    return Blocks(kind, np.zeros((4, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8))


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("token_embd.weight", None, ["missing"]),
        ("blk.1.ffn_up.weight", None, ["missing"]),
        ("blk.1.ffn_up.weight", q8_0(96, 160), ["[96, 160]", "[160, 96]"]),
        ("blk.1.ffn_up.weight", zeros(Type.Q2_K), ["Q2_K", "IQ4_XS"]),
        ("blk.1.ffn_up.weight", zeros(Type.IQ3_XXS), ["IQ3_XXS"]),
        ("blk.1.ffn_up.weight", zeros(Type.NVFP4), ["NVFP4"]),
        ("blk.1.ffn_up.weight", Blocks(Type.Q8_0, np.full((160, 102), 0x7C, np.uint8)), ["not finite"]),
        ("blk.1.ffn_up.scale", np.ones(1, np.float32), ["not supported"]),
        ("blk.2.attn_norm.weight", np.ones(96, np.float32), ["not supported"]),
        ("output_norm.weight", q8_0(96), ["quantized"]),
        ("rope_freqs.weight", np.ones(9, np.float32), ["8 values"]),
        ("rope_freqs.weight", np.zeros(8, np.float32), ["positive"]),
    ],
)
def test_wrong_tensor(engine, tmp_path, name, values, words):
    def edit(_, tensors):
        tensors[name] = values
        if values is None:
            del tensors[name]

    path = write_gguf(write_twin("llama", tmp_path, **NARROW), edit)
    assert_refused(engine, path, str(path), name, *words)


def test_a_state_that_would_grow_is_refused(engine, tmp_path):
    def edit(_, tensors):
        tensors["blk.0.ssm_a"] = -tensors["blk.0.ssm_a"]

    assert_refused(engine, write_gguf(write_twin("qwen3_5", tmp_path), edit), "blk.0.ssm_a", "positive")
