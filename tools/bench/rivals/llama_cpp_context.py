"""Loads and runs a model through llama.cpp's C API, so that Python costs one call a batch.

A setting is a dictionary of changes to `DEFAULTS`.
"""

import ctypes
import sqlite3  # noqa: F401 (llama_cpp imports it too late, when libllama has loaded an older C++ library)
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import llama_cpp as llama

__all__ = ["DEFAULTS", "Context", "Model", "Row", "Setting", "llama"]

Setting = dict[str, Any]

DEFAULTS: Setting = {"flash_attention": True, "kv": "f16", "ubatch": 512, "repack": True, "mmap": True}
GGML_LOG_LEVEL_ERROR = 4


class Row(NamedTuple):
    token: int
    position: int
    sequence: int = 0
    has_logits: bool = False


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def log_errors(level: int, text: bytes, _: object) -> None:
    if level == GGML_LOG_LEVEL_ERROR:
        sys.stderr.buffer.write(text)


@llama.ggml_backend_sched_eval_callback  # type: ignore[untyped-decorator]
def stop_after_first_node(_tensor: object, is_asking: bool, _: object) -> bool:
    return is_asking


llama.llama_log_set(log_errors, None)
llama.llama_backend_init()


class Model:
    def __init__(self, path: Path, setting: Setting) -> None:
        setting = DEFAULTS | setting
        params = llama.llama_model_default_params()
        params.use_extra_bufts = setting["repack"]
        params.load_mode = llama.LLAMA_LOAD_MODE_MMAP if setting["mmap"] else llama.LLAMA_LOAD_MODE_NONE
        self.handle = llama.llama_model_load_from_file(bytes(path), params)
        if not self.handle:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        self.vocabulary = llama.llama_model_get_vocab(self.handle)
        self.vocabulary_size = llama.llama_vocab_n_tokens(self.vocabulary)

    def close(self) -> None:
        llama.llama_model_free(self.handle)

    def tokenize(self, text: bytes) -> list[int]:
        tokens = (llama.llama_token * len(text))()
        count = llama.llama_tokenize(self.vocabulary, text, len(text), tokens, len(text), False, False)
        return list(tokens[:count])


class Context:
    """Room for `sequences` of `tokens` each. If it `is_hollow`, it takes tokens but computes nothing."""

    def __init__(
        self, model: Model, setting: Setting, tokens: int, sequences: int = 1, is_hollow: bool = False
    ) -> None:
        self.model, self.setting, self.tokens, self.sequences = model, DEFAULTS | setting, tokens, sequences
        params = llama.llama_context_default_params()
        params.n_ctx = sequences * -(-tokens // 256) * 256
        params.n_seq_max = sequences
        params.n_batch = tokens
        params.n_ubatch = self.setting["ubatch"]
        params.n_threads = params.n_threads_batch = self.setting["threads"]
        params.flash_attn_type = int(self.setting["flash_attention"])
        params.kv_unified = False
        params.type_k = params.type_v = gguf.GGMLQuantizationType[self.setting["kv"].upper()]
        if self.setting["kv"] == "q8_0" and not self.setting["flash_attention"]:
            params.type_v = gguf.GGMLQuantizationType.F16  # Only flash attention reads quantized values.
        if is_hollow:
            params.cb_eval = stop_after_first_node
            params.n_ubatch = 16  # OpenBLAS would take the products of larger batches out of the graph.
        self.handle = llama.llama_init_from_model(model.handle, params)
        if not self.handle:
            raise RuntimeError(f"llama.cpp refuses {setting}")
        self.batch = llama.llama_batch_init(tokens, 0, 1)

    def close(self) -> None:
        llama.llama_batch_free(self.batch)
        llama.llama_free(self.handle)

    def clear(self) -> None:
        llama.llama_memory_clear(llama.llama_get_memory(self.handle), False)

    def run(self, rows: Sequence[Row]) -> float:
        """Gives the seconds that it took."""
        self.batch.n_tokens = len(rows)
        for index, row in enumerate(rows):
            self.batch.token[index] = row.token
            self.batch.pos[index] = row.position
            self.batch.n_seq_id[index] = 1
            self.batch.seq_id[index][0] = row.sequence
            self.batch.logits[index] = row.has_logits
        start = time.perf_counter()
        if status := llama.llama_decode(self.handle, self.batch):
            raise RuntimeError(f"llama_decode returned {status}")
        llama.llama_synchronize(self.handle)
        return time.perf_counter() - start

    def logits(self, rows: int) -> bytes:
        """Of the last batch, as float32."""
        return ctypes.string_at(llama.llama_get_logits(self.handle), 4 * rows * self.model.vocabulary_size)

    def copy_from(self, source: "Context") -> None:
        """Gives each sequence its own copy of the first one of `source`."""
        size = llama.llama_state_seq_get_size(source.handle, 0)
        state = (ctypes.c_uint8 * size)()
        llama.llama_state_seq_get_data(source.handle, state, size, 0)
        for sequence in range(self.sequences):
            if llama.llama_state_seq_set_data(self.handle, state, size, sequence) != size:
                raise RuntimeError("llama.cpp refuses a sequence's state")
