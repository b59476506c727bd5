"""Builds, starts and measures the programs that the benchmarks run."""

import ctypes
import functools
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from .client import Client

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
BUILD = Path(os.environ.get("REPRISE_BUILD", ROOT / "build"))
REPRISE = BUILD / "apps/reprise/reprise"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def output_of(*command: object, **options: Any) -> str:
    return str(subprocess.check_output(list(map(str, command)), text=True, **options)).strip()


def build(*targets: str, deps: str = "") -> None:
    """Installs these parts of tools/setup, and builds these ninja targets."""
    script = f"""source tools/deps/common.sh; source tools/deps/build.sh
        tools/setup caf valijson build {deps}; build "$@" """
    subprocess.run(["bash", "-c", script, "build", *targets], cwd=ROOT, check=True)


@functools.cache
def model_folder(python: Path = Path(sys.executable), name: str = MODEL) -> Path:
    """Downloads a model with a Python that has huggingface_hub."""
    script = "import sys, huggingface_hub as hub; _, name, *files = sys.argv; "
    script += "print(hub.snapshot_download(name, allow_patterns=files))"
    return Path(output_of(python, "-c", script, name, "*.json", "*.jinja", "model*.safetensors"))


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def free_port() -> int:
    return free_ports(1)[0]


@contextmanager
def running(*arguments: object) -> Iterator["subprocess.Popen[bytes]"]:
    environment = {"SPDLOG_LEVEL": "error", **os.environ}
    with subprocess.Popen([REPRISE, *map(str, arguments)], env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(*flags: object, workers: int = 1) -> Iterator[tuple[Client, int]]:
    """Runs `reprise serve` until its workers are ready, and gives a client and the process id."""
    client = Client(free_port())
    with running("serve", "--port", client.port, "--workers", workers, *flags) as process:
        client.await_members(workers)
        yield client, process.pid


def bench(url: str, workload: str, *flags: object, program: Path = REPRISE) -> dict[str, Any]:
    """Runs one of the fixed workloads of `reprise bench`, and gives its figures."""
    command = [program, "bench", workload, "--url", url, *flags]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"reprise bench {workload} failed: {done.stderr.strip()}")
    return dict(json.loads(done.stdout))


def cpu_seconds(pid: int) -> float:
    """The CPU time of a whole process, in the kernel too."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def memory_kib(pid: int, field: str = "VmRSS") -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0])


def ucx_bytes_per_s(program: object, options: str, environment: Mapping[str, str]) -> float:
    """The bandwidth that ucx_perftest measures between two processes on loopback."""
    port = free_port()
    environment = {**environment, "UCX_NET_DEVICES": "lo"}
    listening = f":{port:04X} 00000000:0000 0A"
    with subprocess.Popen(
        [str(program), "-p", str(port)], env=environment, stdout=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None and listening not in Path("/proc/net/tcp").read_text():
                time.sleep(0.01)
            table = output_of(
                program, "127.0.0.1", "-p", port, *options.split(), "-f", "-v", env=environment, timeout=60
            )
        finally:
            server.kill()
    overall_mib_per_s = table.splitlines()[-1].replace(",", " ").split()[-3]
    return float(overall_mib_per_s) * 2**20
