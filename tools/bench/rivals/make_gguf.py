"""Converts SmolLM2, SmolLM3 or a random Qwen3.5 model to GGUF. Its arguments are FOLDER WEIGHT_TYPE FILE."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from .checkpoints import Tensor, read_tensors, to_float32
from .gguf_layouts import LAYOUTS, add_sizes


def add_tokenizer(writer: Any, folder: Path, model_type: str) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    types = {
        token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in added
    }
    writer.add_tokenizer_model("gpt2")
    # Any model but SmolLM3 has SmolLM2's tokenizer.
    writer.add_tokenizer_pre("smaug-bpe" if model_type == "smollm3" else "smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def type_for(values: Tensor, weights: str) -> Any:
    """llama.cpp needs vectors in float32, and the matrices that a layout has widened."""
    is_weights = values.ndim > 1 and values.dtype != np.float32
    return gguf.GGMLQuantizationType[weights.upper() if is_weights else "F32"]


def encode(values: Tensor, kind: Any) -> Tensor:
    if kind == gguf.GGMLQuantizationType.BF16:
        return values
    if kind == gguf.GGMLQuantizationType.F16:
        # A table of all 65,536 values is several times faster than numpy's conversion.
        with np.errstate(over="ignore", invalid="ignore"):
            table = to_float32(np.arange(2**16, dtype="<u2")).astype("<f2")
        return np.asarray(table[values])
    return np.asarray(gguf.quantize(to_float32(values), kind))


def convert(folder: Path, weights: str, path: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    config = config.get("text_config", config)
    architecture, layout = LAYOUTS[config["model_type"]]
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, architecture)
    if (folder / "tokenizer.json").exists():
        add_tokenizer(writer, folder, config["model_type"])
    else:
        writer.add_tokenizer_model("none")
    add_sizes(writer, config)
    shards = [read_tensors(shard) for shard in sorted(folder.glob("model*.safetensors"))]
    tensors = layout(writer, config, {name: values for shard in shards for name, values in shard.items()})
    # The sizes come first, so that only one converted tensor is in memory at a time.
    for name, values in tensors.items():
        kind = type_for(values, weights)
        block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = values.size // block_values * block_bytes
        writer.add_tensor_info(name, values.shape, values.dtype, size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for values in tensors.values():
        writer.write_tensor_data(np.ascontiguousarray(encode(values, type_for(values, weights))))
    writer.close()
    partial.rename(path)


if __name__ == "__main__":
    convert(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
