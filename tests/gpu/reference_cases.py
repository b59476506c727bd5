"""The models whose logits are compared with those of transformers."""

import json
from pathlib import Path

import numpy as np

from tests.gpu.tiny_models import write_tiny_model

REFERENCES = Path(__file__).with_name("references.json")
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}


def add_outliers(tensors):
    """Makes a few channels of the products' inputs 10,000 times the rest, and their weights that much less.

    This is the hard case for shared scales, and costs floating point nothing.
    """
    for layer in ("model.layers.0", "model.layers.1"):
        for source, channels, readers in [
            ("input_layernorm", [3, 70], ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
            ("post_attention_layernorm", [9, 80], ["mlp.gate_proj", "mlp.up_proj"]),
            ("mlp.up_proj", [5, 100], ["mlp.down_proj"]),
        ]:
            tensors[f"{layer}.{source}.weight"][channels] *= 10_000
            for reader in readers:
                tensors[f"{layer}.{reader}.weight"][:, channels] /= 10_000


def add_head_outliers(tensors):
    """Makes a plane of each key and a channel of each value 100 times the rest, and cancels that in turn."""
    for layer in ("model.layers.0.self_attn", "model.layers.1.self_attn"):
        tensors[f"{layer}.k_norm.weight"][[5, 69]] *= 100
        tensors[f"{layer}.q_norm.weight"][[5, 69]] /= 100
        tensors[f"{layer}.v_proj.weight"][9::128] *= 100
        tensors[f"{layer}.o_proj.weight"][:, 9::128] /= 100


def add_massive_activations(tensors):
    """Gives the residual stream a channel 1,000 times the rest, and the keys huge biases, as Qwen2's have."""
    tensors["model.embed_tokens.weight"][:, 7] = 200
    for name, values in tensors.items():
        if name.endswith(("layernorm.weight", "model.norm.weight")):
            values *= 20
            values[7] = 0.1
        if name.endswith("k_proj.bias"):
            values[[6, 20]] = 200


TINY_CASES = {
    "llama": ("llama", {}),
    "llama_biases_tied_f16": (
        "llama",
        {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True, "dtype": "F16"},
    ),
    "llama3_rope_scaling": ("llama", {"rope_theta": 5e5, "rope_scaling": LLAMA3_ROPE, "head_dim": 64}),
    "llama3_rope_parameters": ("llama", {"rope_parameters": LLAMA3_ROPE | {"rope_theta": 2e3}}),
    "empty_rope_scaling": (
        "llama",
        {"rope_scaling": {}, "rope_parameters": {"rope_type": "default", "rope_theta": 300.0}},
    ),
    "mistral_sharded_f32": (
        "mistral",
        {"sliding_window": 600, "head_dim": 40, "num_key_value_heads": 6, "shards": 3, "dtype": "F32"},
    ),
    "qwen2": ("qwen2", {"rope_theta": 1e6, "num_key_value_heads": 1}),
    "qwen3": ("qwen3", {"head_dim": 128, "tie_word_embeddings": True}),
    "qwen3_biases_widest_head": ("qwen3", {"head_dim": 256, "attention_bias": True}),
    "outliers": ("llama", {"edit": add_outliers}),
    "head_outliers": ("qwen3", {"head_dim": 128, "edit": add_head_outliers}),
    "massive_activations": ("qwen2", {"edit": add_massive_activations}),
}
TINY_TOKENS = np.random.RandomState(1).randint(0, 203, 600).tolist()
POSITIONS = [0, 1, 16, 100, 255, 256, 400, 599]


def write_case(name, folder):
    family, options = TINY_CASES[name]
    return write_tiny_model(family, folder, **options)


def real_tokens():
    """600 tokens of a chat about the licence."""
    return json.loads(REFERENCES.read_text())["real_tokens"]
