"""Puts a model's tokenizer and template in a GGUF file, as llama.cpp's converter does."""

import json

import gguf
from gguf import TokenType

TOKENS = "tokenizer.ggml.tokens"
TYPES = "tokenizer.ggml.token_type"
SPARE_ROWS = 5


def tokenizer_metadata(folder, model, pre=None):
    """The keys for `folder`/tokenizer.json. `model` and `pre` are GGUF's names for its kind."""
    file = json.loads((folder / "tokenizer.json").read_bytes())
    entries = {}
    for spelling, token in file["model"]["vocab"].items():
        is_byte = model != "gpt2" and spelling.startswith("<0x")
        entries[token] = (spelling, TokenType.BYTE if is_byte else TokenType.NORMAL)
    for added in file["added_tokens"]:
        kind = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        entries[added["id"]] = (added["content"], kind)
    listed = [entries[token] for token in range(len(entries))]
    listed += [(f"[PAD{len(entries) + spare}]", TokenType.UNUSED) for spare in range(SPARE_ROWS)]
    metadata = {
        "tokenizer.ggml.model": model,
        TOKENS: [spelling for spelling, _ in listed],
        TYPES: [int(kind) for _, kind in listed],
    }
    if pre:
        metadata["tokenizer.ggml.pre"] = pre
    if model == "llama":
        return metadata | {"tokenizer.ggml.scores": [-float(token) for token in range(len(listed))]}
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in file["model"]["merges"]]
    return metadata | {"tokenizer.ggml.merges": merges}


def add_metadata(writer, metadata):
    for key, value in metadata.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))


def write_gguf(path, metadata, tensors=None, **options):
    """`options` are those of `GGUFWriter`, such as `split_max_tensors`."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    add_metadata(writer, metadata)
    for name, values in (tensors or {}).items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
