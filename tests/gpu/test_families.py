"""How each family's config.json and checkpoint are understood."""

import hashlib

import pytest

from tests.gpu.hybrid_sequence import BLOCK_TOKENS
from tests.gpu.reference_cases import POSITIONS, TINY_TOKENS, YARN, write_case
from tests.gpu.test_loading import assert_refused, change_json
from tests.gpu.tiny_models import FULL, LINEAR, SLIDING, write_tiny_model

MXFP4 = {"experts": "mxfp4", "hidden_size": 64, "intermediate_size": 32}
BLOCKS = "model.layers.1.mlp.experts.down_proj_blocks"
SCALES = "model.layers.1.mlp.experts.down_proj_scales"


@pytest.mark.parametrize(
    ("family", "changes", "word"),
    [
        ("smollm3", {"no_rope_layers": [1, 0]}, "no_rope_layers"),
        ("mistral", {"layer_types": [FULL, "chunked_attention"]}, "chunked_attention"),
        ("qwen3_moe", {"num_experts_per_tok": 8}, "num_experts_per_tok"),
        ("qwen3_moe", {"num_experts": 5000}, "num_experts"),
        ("qwen3_5", {"layer_types": [LINEAR] * 4}, "layer_types"),
        ("qwen3_5", {"layer_types": [LINEAR, SLIDING, LINEAR, FULL]}, SLIDING),
        ("qwen3_5", {"layer_types": [FULL]}, "layer_types"),
        ("qwen3_5", {"attn_output_gate": False}, "attn_output_gate"),
        ("qwen3_5", {"output_gate_type": "sigmoid"}, "output_gate_type"),
        ("qwen3_5", {"hidden_act": "relu"}, "hidden_act"),
        ("qwen3_5", {"linear_num_value_heads": 3}, "linear_num_value_heads"),
        ("qwen3_5", {"linear_conv_kernel_dim": 9}, "linear_conv_kernel_dim"),
        ("qwen3_5", {"linear_key_head_dim": 1024}, "linear_key_head_dim"),
        ("qwen3_5", {"partial_rotary_factor": 0.125}, "partial_rotary_factor"),
        ("qwen3_5", {"num_experts": 4}, "num_experts"),
        ("qwen3_5", {"quantization_config": {"quant_method": "gptq"}}, "gptq"),
        ("qwen3_5_moe", {"norm_topk_prob": False}, "norm_topk_prob"),
        ("qwen3_5_moe", {"mlp_only_layers": [0]}, "mlp_only_layers"),
        ("gpt_oss", {"swiglu_limit": 10.0}, "swiglu_limit"),
        ("gpt_oss", {"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes"),
        ("gemma4", {"use_bidirectional_attention": "all"}, "use_bidirectional_attention"),
        ("gemma4", {"hidden_activation": "gelu"}, "hidden_activation"),
        ("gemma4", {"rope_scaling": YARN}, "rope_scaling"),
        ("gemma4", {"vocab_size_per_layer_input": 100}, "vocab_size_per_layer_input"),
        ("gemma4", {"num_kv_shared_layers": 4}, "num_kv_shared_layers"),
        ("gemma4", {"per_layer_config": {"2": {"sliding_window": 9}}}, "sliding_window"),
        ("gemma4", {"per_layer_config": {"2": {"head_dim": 40}}}, "per_layer_config"),
        ("gemma4", {"per_layer_config": {"last": {}}}, "per_layer_config"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(engine, tmp_path, family, changes, word):
    folder = write_tiny_model(family, tmp_path, nested=family.startswith(("qwen3_5", "gemma4")))
    (folder / "model.safetensors").unlink()
    change_json(folder / "config.json", lambda config: config.get("text_config", config).update(changes))
    assert_refused(engine, folder, "config.json", word)


@pytest.mark.parametrize(
    ("family", "overrides", "window_pages", "window_blocks"),
    [
        ("llama", {"sliding_window": 100}, 0, 0),
        ("mistral", {"sliding_window": 97, "num_hidden_layers": 5}, 4, 6),
        ("mistral", {"sliding_window": 98}, 1, 7),
        ("mistral", {"sliding_window": 98, "layer_types": [FULL, FULL]}, 0, 0),
        ("mistral", {"sliding_window": None}, 0, 0),
        ("mistral", {"sliding_window": 9000}, 0, 0),
        ("mistral", {}, 1, 256),
        ("qwen2", {"sliding_window": 100, "max_window_layers": 0}, 0, 0),
        ("qwen2", {"sliding_window": 100, "use_sliding_window": True, "max_window_layers": 1}, 1, 7),
        ("qwen2", {"sliding_window": 100, "use_sliding_window": True, "max_window_layers": 2}, 0, 0),
        ("qwen3", {"use_sliding_window": True, "layer_types": [FULL, SLIDING]}, 1, 256),
        ("qwen3_moe", {"use_sliding_window": True, "sliding_window": 17}, 1, 1),
        # Three layers store two heads each, and a page holds two of them with room to spare.
        ("gemma4", {}, 3, 3),
    ],
)
def test_the_window_group(engine, tmp_path, family, overrides, window_pages, window_blocks):
    info = engine.open(write_tiny_model(family, tmp_path, max_position_embeddings=9000, **overrides))
    assert (info["window_pages"], info["window_blocks"]) == (window_pages, window_blocks)
    assert info["context_tokens"] == 9000


def test_a_state_wastes_less_than_a_page_and_the_default_pool_holds_many(engine, tmp_path):
    info = engine.open(write_case("qwen3_5_widest_heads", tmp_path))
    state_bytes = 3 * 4 * (6 * 128 * 128 + 3 * (2 * 2 * 128 + 6 * 128))
    assert 0 <= info["state_pages"] * info["page_bytes"] - state_bytes < info["page_bytes"]
    assert info["default_kv_tokens"] >= 65_536 + 100 * info["state_pages"] * BLOCK_TOKENS
    assert engine.open(tmp_path, kv_tokens=BLOCK_TOKENS)["pages"] == 1 + 3 * info["state_pages"]


def test_yarn_lengthens_the_context(engine, tmp_path):
    write_tiny_model("qwen3", tmp_path, max_position_embeddings=128, rope_scaling=YARN)
    assert engine.open(tmp_path)["context_tokens"] == 32 * 128


def test_gemma4_as_transformers_saves_it(engine, tmp_path):
    published = engine.open(write_case("gemma4_experts", tmp_path))["format"]

    def move_global_heads(config):
        heads = {"head_dim": config.pop("global_head_dim")}
        heads["num_key_value_heads"] = config.pop("num_global_key_value_heads")
        config["per_layer_config"] = {"02": heads, "05": heads}

    change_json(tmp_path / "config.json", move_global_heads)
    assert engine.open(tmp_path)["format"] == published


@pytest.mark.parametrize("family", ["qwen3_5", "qwen3_5_moe", "gemma4"])
def test_a_multimodal_checkpoint_is_its_text_model(engine, tmp_path, family):
    flat, nested = (write_tiny_model(family, tmp_path / str(nest), nested=nest) for nest in (False, True))
    assert engine.open(flat)["format"] == engine.open(nested)["format"]


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("smollm3", {"no_rope_layer_interval": 2}),
        ("qwen3_moe", {"num_experts_per_tok": 2}),
        ("qwen3_moe", {"norm_topk_prob": False}),
        ("qwen3_5", {"partial_rotary_factor": 0.5}),
        ("gpt_oss", {"sliding_window": 41}),
        ("gpt_oss", {"layer_types": [FULL, SLIDING]}),
        ("gemma4", {"rms_norm_eps": 1e-4}),
    ],
)
def test_the_format_covers_each_layer_s_spec(engine, tmp_path, family, changes):
    before = engine.open(write_tiny_model(family, tmp_path))["format"]
    change_json(tmp_path / "config.json", lambda config: config.update(changes))
    assert engine.open(tmp_path)["format"] != before


@pytest.mark.parametrize(
    ("instruction_set", "name", "kv_bits", "format_id", "digest"),
    [
        ("AVX2", "llama3_rope_scaling", 16, 8769479631823901989, "ac0267c2c797c57c"),
        ("AVX2", "mistral_sharded_f32", 16, 14149443607295473391, "35009fd933eb2700"),
        ("AVX2", "qwen2", 16, 3019992351753396157, "28c5fbec14e84179"),
        ("AVX2", "qwen3_biases_widest_head", 16, 11493922451986978733, "889f9d3211dd6574"),
        ("AVX2", "llama3_rope_scaling", 8, 1875875007195321892, "782d8c29d1af8c39"),
        ("AVX2", "mistral_sharded_f32", 8, 17277589860969863712, "cbfadc669be9f961"),
        ("AVX-512", "llama3_rope_scaling", 16, 8239902684454510165, "4c64a5dc06298db6"),
        ("AVX-512", "mistral_sharded_f32", 16, 10517724957018451216, "3ae4306e7e33bd27"),
        ("AVX-512", "qwen2", 16, 13662799042449302110, "ad7a67d6037ad5d2"),
        ("AVX-512", "qwen3_biases_widest_head", 16, 1433150174191015060, "2e8837472bb694ee"),
        ("AVX-512", "llama3_rope_scaling", 8, 11766799842784009495, "15ebe8822305e16c"),
        ("AVX-512", "mistral_sharded_f32", 8, 2780835327492097021, "5b976a2f3c8d8d93"),
    ],
)
def test_stored_blocks_stay_valid(engine, tmp_path, instruction_set, name, kv_bits, format_id, digest):
    """Users' disks hold blocks under these ids. If the bytes must change, raise `numerics_version`."""
    if instruction_set not in engine.call("instruction_sets")["names"]:
        pytest.skip(f"this CPU has no {instruction_set}")
    engine.instruction_set, engine.kv_bits = instruction_set, kv_bits
    assert engine.open(write_case(name, tmp_path))["format"] == format_id
    engine.logprobs_at(TINY_TOKENS, POSITIONS)
    assert hashlib.sha256(engine.read_pages(list(range(37)))).hexdigest().startswith(digest)


def test_the_format_covers_mxfp4_s_scales(engine, tmp_path):
    before = engine.open(write_tiny_model("gpt_oss", tmp_path, **MXFP4))["format"]
    write_tiny_model("gpt_oss", tmp_path, edit=lambda tensors: tensors[SCALES].put(-1, 100), **MXFP4)
    assert engine.open(tmp_path)["format"] != before


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda tensors: tensors.pop(SCALES), [SCALES, "missing"]),
        (lambda tensors: tensors[SCALES].put(-1, 255), [BLOCKS, "not finite"]),
        (lambda tensors: tensors.update({BLOCKS: tensors[BLOCKS][1:]}), [BLOCKS, "shape"]),
        (lambda tensors: tensors.update({SCALES: tensors[SCALES] * 1.0}), [SCALES, "U8"]),
    ],
)
def test_damaged_mxfp4(engine, tmp_path, damage, words):
    assert_refused(engine, write_tiny_model("gpt_oss", tmp_path, edit=damage, **MXFP4), *words)
