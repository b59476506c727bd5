"""Writes small models with random weights, the same ones for the same arguments.

python -m tests.gpu.tiny_models FAMILY FOLDER ['{"config.json key": value}']
"""

import json
import sys
from pathlib import Path

import numpy as np

from tests.gpu.tiny_tensors import RandomTensors

ARCHITECTURES = {
    "gemma4": "Gemma4",
    "gpt_oss": "GptOss",
    "llama": "Llama",
    "mistral": "Mistral",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "qwen3_5": "Qwen3_5",
    "qwen3_5_moe": "Qwen3_5Moe",
    "qwen3_moe": "Qwen3Moe",
    "smollm3": "SmolLM3",
}
# numpy has no FP8, so int8 holds its bits.
BYTE_DTYPES = {"uint8": "U8", "int8": "F8_E4M3"}
MULTIMODAL = ("gemma4", "qwen3_5", "qwen3_5_moe")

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
LINEAR, SLIDING, FULL = "linear_attention", "sliding_attention", "full_attention"
EXPERTS = {"num_experts": 7, "num_experts_per_tok": 3, "moe_intermediate_size": 37}
QWEN3_5 = {
    "num_hidden_layers": 4,
    "layer_types": [LINEAR, LINEAR, LINEAR, FULL],
    "head_dim": 24,
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 12,
    "linear_value_head_dim": 22,
}
FAMILY_DEFAULTS = {
    "gemma4": {
        "num_hidden_layers": 6,
        "layer_types": [SLIDING, SLIDING, FULL, SLIDING, SLIDING, FULL],
        "num_kv_shared_layers": 2,
        "sliding_window": 40,
        "head_dim": 24,
        "global_head_dim": 40,
        "hidden_size_per_layer_input": 10,
        "final_logit_softcapping": 5.0,
        "tie_word_embeddings": True,
    },
    "gpt_oss": {
        "layer_types": [SLIDING, FULL],
        "sliding_window": 40,
        "head_dim": 24,
        "attention_bias": True,
        "num_local_experts": 5,
        "num_experts_per_tok": 2,
    },
    "qwen3": {"head_dim": 32},
    "qwen3_5": QWEN3_5,
    "qwen3_5_moe": QWEN3_5 | EXPERTS | {"shared_expert_intermediate_size": 70},
    "qwen3_moe": EXPERTS | {"head_dim": 32, "norm_topk_prob": True},
    "smollm3": {"num_hidden_layers": 4, "pad_token_id": None},
}


def nest(family, config, tensors):
    """Wraps a text model as its multimodal checkpoint does, beside tensors that are of no use for text."""
    text = {key: value for key, value in config.items() if key != "architectures"}
    outer = {
        "model_type": family,
        "architectures": [f"{ARCHITECTURES[family]}ForConditionalGeneration"],
        "tie_word_embeddings": config["tie_word_embeddings"],
        "text_config": text,
    }
    renamed = {name.replace("model.", "model.language_model.", 1): values for name, values in tensors.items()}
    return outer, renamed | {
        "model.visual.pos_embed.weight": np.ones((3, 5)),
        "mtp.fc.weight": np.ones((2, 2)),
    }


def write_tiny_model(
    family, folder, *, seed=0, dtype="BF16", shards=1, experts="fused", nested=False, edit=None, **overrides
):
    """Writes config.json, with `overrides`, and the weights. `edit` may change the dict of tensors first."""
    config = {
        "model_type": f"{family}_text" if family in MULTIMODAL else family,
        "architectures": [f"{ARCHITECTURES[family]}ForCausalLM"],
    }
    config |= DEFAULTS | FAMILY_DEFAULTS.get(family, {}) | overrides
    if family == "gemma4":
        config.setdefault("vocab_size_per_layer_input", config["vocab_size"])
    if experts == "mxfp4":
        config["quantization_config"] = {"quant_method": "mxfp4"}
    tensors = RandomTensors(family, config, seed, experts).tensors
    if edit:
        edit(tensors)
    if nested:
        config, tensors = nest(family, config, tensors)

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


def encode(values, dtype):
    if dtype == "BF16":
        return (values.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
    return values.astype({"F16": "<f2", "F32": "<f4", "U8": "u1", "F8_E4M3": "i1"}[dtype]).tobytes()


def write_safetensors(path, tensors, dtype):
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, values in tensors.items():
        begin, stored = len(data), BYTE_DTYPES.get(values.dtype.name, dtype)
        data += encode(values, stored)
        header[name] = {"dtype": stored, "shape": values.shape, "data_offsets": [begin, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


if __name__ == "__main__":
    write_tiny_model(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3] if len(sys.argv) > 3 else "{}"))
