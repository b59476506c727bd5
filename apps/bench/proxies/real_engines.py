"""Starts vLLM and llama-server from .deps, on loopback, for this benchmark and for tests/engines."""

import ctypes.util
import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from huggingface_hub import snapshot_download

HERE = Path(__file__).resolve().parent
DEPS = HERE.parents[2] / ".deps"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

SomeServer = TypeVar("SomeServer", bound="Server")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def has_bfloat16() -> bool:
    """Without an instruction for it, that type is many times slower."""
    return "bf16" in Path("/proc/cpuinfo").read_text()


def model_folder() -> Path:
    return Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))


class Server:
    """A program that serves HTTP on `port`, with its children. A `with` statement ends them all."""

    patience_s = 600

    def __init__(
        self,
        command: Sequence[object],
        port: int,
        environment: Mapping[str, str] | None = None,
        core: int | None = None,
    ) -> None:
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.command = [str(word) for word in command]
        self.output = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115 (closed on exit)
        self.process = subprocess.Popen(
            self.command if core is None else ["taskset", "--cpu-list", str(core), *self.command],
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def __enter__(self: SomeServer) -> SomeServer:
        return self

    def __exit__(self, *failure: object) -> None:
        self.kill()
        self.output.close()

    def kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def log(self) -> str:
        return Path(self.output.name).read_text(errors="replace")

    def fetch(self, path: str, body: bytes | None = None) -> tuple[int, str]:
        """The status and the text of a response; status 0 if nothing listens."""
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=self.patience_s)
        try:
            link.request("GET" if body is None else "POST", path, body, {"content-type": "application/json"})
            response = link.getresponse()
            return response.status, response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            return 0, str(error)
        finally:
            link.close()

    def has_ended(self) -> bool:
        # It stays unreaped, so that its id still names its group when `kill` comes.
        if self.process.returncode is not None:
            return True
        return os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def await_true(self, probe: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + self.patience_s
        while not probe():
            if self.has_ended() or time.monotonic() > deadline:
                raise RuntimeError(f"{' '.join(self.command)} did not {what}:\n{self.log()[-8000:]}")
            time.sleep(0.1)

    def ready(self: SomeServer, path: str = "/health", body: bytes | None = None) -> SomeServer:
        self.await_true(lambda: self.fetch(path, body)[0] == 200, f"answer {path}")
        return self

    def warm(self: SomeServer) -> SomeServer:
        """An engine's first call is slow, and no measurement should pay for that."""
        chat = {"messages": [{"role": "user", "content": "word " * 500}], "max_tokens": 8}
        return self.ready().ready("/v1/chat/completions", json.dumps(chat).encode())


def start_vllm(
    model: Path, *arguments: object, environment: Mapping[str, str] | None = None, core: int | None = None
) -> Server:
    """vLLM on one thread. Later arguments override the defaults."""
    port = free_port()
    # PyTorch would load the system's C++ library first, which is too old for this Python's own modules.
    preloads = [
        DEPS / "build/lib/libstdc++.so.6",
        ctypes.util.find_library("tcmalloc_minimal"),
        *(DEPS / "vllm/lib").glob("libiomp5.so"),
    ]
    settings = {
        "GLOO_SOCKET_IFNAME": "lo",
        "LD_PRELOAD": ":".join(map(str, filter(None, preloads))),
        "OMP_NUM_THREADS": "1",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_NO_USAGE_STATS": "1",
    }
    dtype = "bfloat16" if has_bfloat16() else "float32"
    command = [
        *(DEPS / "vllm/bin/vllm", "serve", model, "--served-model-name", MODEL),
        *("--host", "127.0.0.1", "--port", port, "--distributed-executor-backend", "uni"),
        *("--dtype", dtype, "--enforce-eager", "--max-model-len", 4096, "--block-size", 32),
        *("--enable-prefix-caching", "--enable-prompt-tokens-details"),
    ]
    return Server([*command, *arguments], port, {**settings, **(environment or {})}, core)


def event_flags(events: str, replay: str) -> tuple[str, str]:
    """vLLM binds `replay`. It binds `events` if that is ipc:// or has a *, and else connects to it."""
    config = {"enable_kv_cache_events": True, "endpoint": events, "replay_endpoint": replay}
    return "--kv-events-config", json.dumps(config)


def gguf_file(weights: str) -> Path:
    path = DEPS / f"llama/{weights}.gguf"
    if not path.exists():
        script = [DEPS / "llama/gguf/bin/python", HERE / "make_gguf.py"]
        subprocess.run([*script, model_folder(), weights, path], check=True)
    return path


def start_llama(
    *arguments: object,
    core: int | None = None,
    program: Path = DEPS / "llama/bin/llama-server",
    weights: str = "f32",  # conda-forge's build has only SSE3, which is slow to widen 16-bit weights.
) -> Server:
    """llama-server on one thread, with its own defaults for the slots. Later arguments override these."""
    port = free_port()
    command = [
        *(program, "--model", gguf_file(weights), "--alias", MODEL),
        *("--host", "127.0.0.1", "--port", port, "--threads", 1, "--metrics"),
    ]
    return Server([*command, *arguments], port, {"MKL_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}, core)
