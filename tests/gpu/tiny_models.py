"""Writes small models with random weights, the same ones for the same arguments."""

import json
from pathlib import Path

import numpy as np

ARCHITECTURES = {
    "llama": "LlamaForCausalLM",
    "mistral": "MistralForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
}

# No size is a whole number of the kernels' vectors, panels or groups.
DEFAULTS = {
    "vocab_size": 203,
    "hidden_size": 84,
    "intermediate_size": 141,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-5,
    "hidden_act": "silu",
    "tie_word_embeddings": False,
}


def write_tiny_model(family, folder, *, seed=0, dtype="BF16", shards=1, edit=None, **overrides):
    """Writes config.json, with `overrides`, and the weights. `edit` may change the dict of tensors first."""
    config = {"model_type": family, "architectures": [ARCHITECTURES[family]], **DEFAULTS}
    if family == "qwen3":
        config["head_dim"] = 32
    config |= overrides
    tensors = random_tensors(config, seed)
    if edit:
        edit(tensors)

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    if shards == 1:
        write_safetensors(folder / "model.safetensors", tensors, dtype)
        return folder
    files = [f"model-{shard + 1:05}-of-{shards:05}.safetensors" for shard in range(shards)]
    file_of = {name: files[index % shards] for index, name in enumerate(tensors)}
    for file in files:
        write_safetensors(
            folder / file, {name: tensors[name] for name in tensors if file_of[name] == file}, dtype
        )
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": file_of}))
    return folder


def random_tensors(config, seed):
    random = np.random.RandomState(seed)  # Unlike Generator's, its stream is the same in every release.
    family, hidden, mlp = config["model_type"], config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim") or hidden // config["num_attention_heads"]
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    attention_bias = config.get("attention_bias", False)
    tensors = {}

    def linear(name, outputs, inputs, bias=False, gain=1.0):
        tensors[f"{name}.weight"] = random.normal(0, gain / np.sqrt(inputs), (outputs, inputs))
        if bias:
            tensors[f"{name}.bias"] = random.normal(0, 0.5, outputs)

    def norm(name, size):
        tensors[f"{name}.weight"] = random.uniform(0.5, 2, size)

    linear("model.embed_tokens", config["vocab_size"], hidden, gain=2)
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        norm(f"{layer}.input_layernorm", hidden)
        for name, outputs in {"q": queries, "k": keys, "v": keys}.items():
            linear(f"{layer}.self_attn.{name}_proj", outputs, hidden, attention_bias or family == "qwen2")
        if family == "qwen3":
            norm(f"{layer}.self_attn.q_norm", head)
            norm(f"{layer}.self_attn.k_norm", head)
        linear(f"{layer}.self_attn.o_proj", hidden, queries, attention_bias)
        norm(f"{layer}.post_attention_layernorm", hidden)
        linear(f"{layer}.mlp.gate_proj", mlp, hidden, config.get("mlp_bias"))
        linear(f"{layer}.mlp.up_proj", mlp, hidden, config.get("mlp_bias"))
        linear(f"{layer}.mlp.down_proj", hidden, mlp, config.get("mlp_bias"))
    norm("model.norm", hidden)
    if not config["tie_word_embeddings"]:
        linear("lm_head", config["vocab_size"], hidden, gain=2)
    return tensors


def encode(values, dtype):
    if dtype == "BF16":
        return (values.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
    return values.astype({"F16": "<f2", "F32": "<f4"}[dtype]).tobytes()


def write_safetensors(path, tensors, dtype):
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, values in tensors.items():
        begin = len(data)
        data += encode(values, dtype)
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [begin, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
