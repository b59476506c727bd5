"""Derives one GGUF file from another, or counts its bytes. Run it with FUNCTION ARGUMENT..."""

import ctypes
import re
import sys
from pathlib import Path
from typing import Any

import gguf

from .llama_cpp_context import llama


def quantize(source: str, weights: str, target: str) -> None:
    """What `llama-quantize` does."""
    params = llama.llama_model_quantize_default_params()
    params.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{weights}")
    partial = Path(target).with_suffix(".partial")
    if llama.llama_model_quantize(source.encode(), bytes(partial), ctypes.byref(params)):
        sys.exit(f"llama.cpp cannot quantize {source}")
    partial.rename(target)


def read(path: str) -> tuple[dict[str, Any], list[Any]]:
    """The fields of the file's architecture, without that prefix, and the tensors."""
    reader = gguf.GGUFReader(path)
    architecture = reader.fields["general.architecture"]
    prefix = f"{architecture.contents()}."
    fields = {
        key.removeprefix(prefix): field for key, field in reader.fields.items() if key.startswith(prefix)
    }
    return fields | {"architecture": architecture}, reader.tensors


def token_bytes(path: str) -> None:
    """Prints the bytes of weights that decoding one token reads."""
    fields, tensors = read(path)
    sizes = {tensor.name: tensor.n_bytes for tensor in tensors}
    if "output.weight" in sizes:
        del sizes["token_embd.weight"]
    for name in sizes:
        if "_exps." in name:
            sizes[name] *= fields["expert_used_count"].contents() / fields["expert_count"].contents()
    print(round(sum(sizes.values())))


def cut(source: str, target: str) -> None:
    """Keeps a few layers and no tokenizer, so that trials are quick. A model that is as small is linked."""
    fields, tensors = read(source)
    architecture, layers = fields.pop("architecture").contents(), fields.pop("block_count").contents()
    count = fields["full_attention_interval"].contents() if "full_attention_interval" in fields else 2
    if count >= layers:
        Path(target).symlink_to(source)
        return
    # Mixed files give more bits to half their layers, the first among them. So half are from further on.
    later = layers // 8 // count * count + count
    kept = [*range(count // 2), *range(later + count // 2, later + count)]
    writer = gguf.GGUFWriter(target, architecture)
    writer.add_block_count(count)
    writer.add_tokenizer_model("none")
    for key, field in fields.items():
        value = field.contents()
        if isinstance(value, list) and len(value) == layers:
            value = [value[layer] for layer in kept]
        writer.add_key_value(f"{architecture}.{key}", value, *field.types)
    for tensor in tensors:
        name = tensor.name
        if name == "token_embd.weight" and "vocab_size" not in fields:
            writer.add_vocab_size(len(tensor.data))
        if match := re.fullmatch(r"blk\.(\d+)\.(.*)", name):
            if int(match[1]) not in kept:
                continue
            name = f"blk.{kept.index(int(match[1]))}.{match[2]}"
        writer.add_tensor(name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    functions: dict[str, Any] = {"quantize": quantize, "token_bytes": token_bytes, "cut": cut}
    functions[sys.argv[1]](*sys.argv[2:])
