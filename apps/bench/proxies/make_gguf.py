"""Writes SmolLM2 with its tokenizer, as llama-server needs it: make_gguf.py FOLDER WEIGHTS FILE"""

import json
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

import gguf


def write_weights(folder: Path, kind: str, path: Path) -> None:
    # Only that module's measurements use llama.cpp's bindings, which take minutes to compile.
    sys.modules["llama_cpp"] = ModuleType("llama_cpp")
    sys.path.append(str(Path(__file__).resolve().parent.parent))
    from peer_llama_cpp import convert

    convert(folder, kind, path)


def add_tokenizer(writer: Any, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def main(folder: Path, kind: str, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        weights, whole = Path(scratch) / "weights.gguf", Path(scratch) / "whole.gguf"
        write_weights(folder, kind, weights)
        reader, writer = gguf.GGUFReader(weights), gguf.GGUFWriter(whole, "llama")
        for name, field in reader.fields.items():
            if name.startswith("llama."):
                writer.add_key_value(name, field.contents(), field.types[0])
        add_tokenizer(writer, folder)
        for tensor in reader.tensors:
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        whole.rename(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
