"""The overhead of Reprise, sglang-router, smg and vllm-router, each in front of two instant mock engines.

    . tools/deps/env.sh && python -m tools.bench.rivals.overhead

The router has one core, and the mocks and the load share another. CPU time is that of the router's whole
process, in the kernel too. Each part of each round gets a new router and new mocks.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tools.bench.processes import BUILD, MODEL, cpu_seconds, free_port, memory_kib
from tools.bench.rivals import routers
from tools.bench.rivals.chat_scripts import Script, ScriptWriter
from tools.bench.rivals.real_engines import Server
from tools.bench.rivals.routers import Figures

TRAFFIC = "tools/bench/rivals/traffic/proxy_traffic"
ROUTERS = ["reprise", "reprise-tokenizer", *routers.RIVALS]
CORES = sorted(os.sched_getaffinity(0))
SPARE_DESCRIPTORS = 100
LABELS = {
    "long_cpu_ms": "Long warm turn: CPU, ms",
    "long_calls_per_core_s": "Long warm turn: calls a second for each core",
    "long_added_ms": "Long warm turn: added latency, median ms",
    "long_prompt_tokens": "Long warm turn: prompt tokens",
    "long_cached_percent": "Long warm turn: cached where it was sent, %",
    "whole_cpu_us": "Short whole call: CPU, us",
    "whole_calls_per_core_s": "Short whole call: calls a second for each core",
    "streamed_cpu_us": "Short streamed call: CPU, us",
    "streamed_calls_per_core_s": "Short streamed call: calls a second for each core",
    "short_added_ms": "Short streamed call: added latency, median ms",
    "short_added_p99_ms": "Short streamed call: added latency, p99 ms",
    "rushed_chunk_cpu_us": "Chunk at full speed: CPU, us",
    "paced_chunk_cpu_us": "Chunk every 20 ms in 128 streams: CPU, us",
    "idle_mb": "Resident when idle, MB",
    "open_streams": "Streams held open",
    "open_mb": "Resident with those, MB",
}


def resident_mb(router: Server) -> float:
    return memory_kib(router.process.pid) * 1024 / 1e6


def traffic_command(mode: str, server: Server, script: Script) -> list[str]:
    words = ["taskset", "--cpu-list", CORES[0], BUILD / TRAFFIC, mode, server.client.port, script.path]
    return [str(word) for word in words]


def send(server: Server, script: Script) -> Figures:
    before = cpu_seconds(server.process.pid)
    done = subprocess.run(traffic_command("load", server, script), capture_output=True, text=True)
    cpu_s = cpu_seconds(server.process.pid) - before
    if done.returncode:
        raise RuntimeError(done.stderr + server.log()[-2000:])
    figures = json.loads(done.stdout)
    if figures["tokens"] != figures["calls"] * script.reply_tokens:
        raise RuntimeError(f"replies of {script.reply_tokens} tokens did not all arrive whole: {figures}")
    return {**figures, "call_cpu_s": cpu_s / figures["calls"], "token_cpu_s": cpu_s / figures["tokens"]}


class LongTurns:
    def __init__(self, writer: ScriptWriter, options: argparse.Namespace) -> None:
        # A turn adds about 450 tokens, so the measured ones average the length asked for.
        agents = writer.agents(16, options.tokens - 7000)
        self.warm_up, self.together = writer.turns(agents, 2), writer.turns(agents, 26)
        self.alone = writer.turns(agents[:1], 30)

    def measure(self, router: Server, mock: Server) -> Figures:
        send(router, self.warm_up)
        together = send(router, self.together)
        return {
            "long_cpu_ms": together["call_cpu_s"] * 1e3,
            "long_calls_per_core_s": 1 / together["call_cpu_s"],
            "long_prompt_tokens": together["prompt_tokens"] / together["calls"],
            "long_cached_percent": 100 * together["cached_tokens"] / together["prompt_tokens"],
            "long_added_ms": send(router, self.alone)["p50_ms"] - send(mock, self.alone)["p50_ms"],
        }


class ShortCalls:
    def __init__(self, writer: ScriptWriter, options: argparse.Namespace) -> None:
        self.warm_up, self.alone = writer.short_calls(32, 10), writer.short_calls(1, 200)
        self.scripts = {
            "whole": writer.short_calls(32, 100, stream=False),
            "streamed": writer.short_calls(32, 100),
        }

    def measure(self, router: Server, mock: Server) -> Figures:
        send(router, self.warm_up)
        figures: Figures = {}
        for name, script in self.scripts.items():
            cpu_s = send(router, script)["call_cpu_s"]
            figures |= {f"{name}_cpu_us": cpu_s * 1e6, f"{name}_calls_per_core_s": 1 / cpu_s}
        through, direct = send(router, self.alone), send(mock, self.alone)
        return figures | {
            "short_added_ms": through["p50_ms"] - direct["p50_ms"],
            "short_added_p99_ms": through["p99_ms"] - direct["p99_ms"],
        }


class Chunks:
    def __init__(self, writer: ScriptWriter, options: argparse.Namespace) -> None:
        self.warm_up = writer.short_calls(128, 1, 10, pace_ms=20)
        self.scripts = {
            "rushed": writer.short_calls(16, 16, 1000),
            "paced": writer.short_calls(128, 1, 150, pace_ms=20),
        }

    def measure(self, router: Server, mock: Server) -> Figures:
        send(router, self.warm_up)
        return {
            f"{name}_chunk_cpu_us": send(router, script)["token_cpu_s"] * 1e6
            for name, script in self.scripts.items()
        }


class OpenStreams:
    def __init__(self, writer: ScriptWriter, options: argparse.Namespace) -> None:
        self.script = writer.short_calls(options.streams, 1, 1000, pace_ms=2000)

    def measure(self, router: Server, mock: Server) -> Figures:
        idle_mb = resident_mb(router)
        command = traffic_command("hold", router, self.script)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as load:
            assert load.stdout
            streams = int(load.stdout.readline() or 0)
            time.sleep(2.5)  # Every stream has another chunk.
            if load.poll() is not None:
                raise RuntimeError(f"a call failed after {streams} streams were open")
            return {"idle_mb": idle_mb, "open_streams": streams, "open_mb": resident_mb(router)}


PARTS: dict[str, Any] = {"long": LongTurns, "short": ShortCalls, "chunks": Chunks, "memory": OpenStreams}


@contextmanager
def router_and_mock(name: str) -> Iterator[tuple[Server, Server]]:
    ports = [free_port(), free_port()]
    with (
        Server([BUILD / TRAFFIC, "mock", MODEL, *ports], ports[0], core=CORES[0]) as mock,
        routers.running_router(name, [mock.ready().url, f"http://127.0.0.1:{ports[1]}"], CORES[-1]) as router,
    ):
        yield router, mock


def streams_allowed(wanted: int) -> int:
    """A router has two descriptors for each stream."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    allowed = min(wanted, (limit - SPARE_DESCRIPTORS) // 2)
    if allowed < wanted:
        print(f"The limit of {limit} descriptors allows only {allowed} streams", file=sys.stderr)
    return allowed


def measure_round(name: str, parts: dict[str, Any]) -> Figures:
    figures: Figures = {}
    for part, work in parts.items():
        print(f"{name}: {part}", file=sys.stderr)
        try:
            with router_and_mock(name) as (router, mock):
                figures |= work.measure(router, mock)
                if name not in routers.RIVALS and part == "long":
                    figures["upstreams"] = routers.upstream_states(router)
        except RuntimeError as failure:
            print(failure, file=sys.stderr)
            figures.setdefault("failures", {})[part] = str(failure)
    return figures


def main() -> None:
    parser = routers.make_parser(__doc__, "router", ROUTERS, rounds=3)
    parser.add_argument("--part", action="append", choices=PARTS, help=routers.REPEATABLE)
    parser.add_argument("--tokens", type=int, default=100_000, help="in a long turn")
    parser.add_argument("--streams", type=int, default=10_000, help="to hold open")
    options = parser.parse_args()
    options.streams = streams_allowed(options.streams)
    routers.prepare(options, TRAFFIC, deps="routers")
    with tempfile.TemporaryDirectory() as folder:
        writer = ScriptWriter(Path(folder))
        parts = {part: PARTS[part](writer, options) for part in options.part or PARTS}
        names = options.router or ROUTERS
        routers.compare(names, lambda name, _: measure_round(name, parts), LABELS, options)


if __name__ == "__main__":
    main()
