"""The routers that are compared, and how each is started."""

import argparse
import json
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomllib
from real_engines import DEPS, MODEL, Server, free_port

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("REPRISE_BUILD", ROOT / "build"))
REPRISE = BUILD / "apps/reprise/reprise"

# Beyond the cache-aware policy, each setting only spares a rival work or lifts a limit.
RIVALS = {
    "sglang-router": ["launch", "--log-level", "error"],
    "smg": [
        "launch",
        "--log-level",
        "error",
        "--disable-tokenizer-autoload",
        "--max-concurrent-requests",
        "0",
    ],
    "vllm-router": ["--log-level", "error"],
}


def add_options(parser: argparse.ArgumentParser, kind: str, choices: Sequence[str], rounds: int) -> None:
    parser.add_argument(f"--{kind}", action="append", choices=choices, help="only this one; may be repeated")
    parser.add_argument("--rounds", type=int, default=rounds, help=f"each {kind}'s runs, taken in turn")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="gets every run, in place of standard output"
    )
    parser.add_argument("--no-build", action="store_true", help="install and build nothing first")


def unwind_on_signals() -> None:
    """The servers have sessions of their own, so only their `with` statements end them."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


def prepare(parts: str, targets: str) -> None:
    script = f"""cd "$0"; source tools/deps/common.sh; source tools/deps/build.sh
        tools/setup caf build {parts}; build apps/reprise/reprise {targets}"""
    subprocess.run(["bash", "-c", script, ROOT], check=True)


def in_turn(names: Sequence[str], rounds: int) -> Iterator[tuple[int, str]]:
    """Each round begins with another router, so that none always follows the same one."""
    for number in range(rounds):
        for place in range(len(names)):
            yield number, names[(number + place) % len(names)]


def write_pooled_cluster(file: Path, node_port: int, port: int, upstreams: Sequence[str]) -> None:
    """One node, with a shard for the engines' connectors."""
    file.write_text(f"""
        [nodes.front]
        listen = "127.0.0.1:{node_port}"
        actors = [
          {{ type = "gateway", http = "127.0.0.1:{port}" }},
          {{ type = "router" }},
          {{ type = "shard", ram = "2GiB" }},
          {{ type = "worker", upstream = {json.dumps(list(upstreams))} }},
        ]""")


def command_of(name: str, port: int, upstreams: Sequence[str]) -> list[object]:
    address = ["--host", "127.0.0.1", "--port", port]
    if name not in RIVALS:
        tokenizer = ["--tokenizer", MODEL] if name == "reprise-tokenizer" else []
        return [
            REPRISE,
            "serve",
            *address,
            *tokenizer,
            *(word for url in upstreams for word in ("--upstream", url)),
        ]
    return [
        *(DEPS / "routers" / name / "bin" / name, *RIVALS[name], *address, "--policy", "cache_aware"),
        *("--prometheus-host", "127.0.0.1", "--prometheus-port", free_port()),
        *("--worker-startup-check-interval", 1, "--worker-urls", *upstreams),
    ]


def upstream_states(router: Server) -> list[Mapping[str, Any]]:
    """What Reprise says of its upstreams, which shows whether it routed as the run meant it to."""
    command = [str(REPRISE), "status", "--json", "--url", router.url]
    status = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return [actor["upstream"] for node in status["nodes"] for actor in node["actors"] if "upstream" in actor]


def count_workers(name: str, router: Server) -> int:
    if name not in RIVALS:
        return sum(bool(state.get("engine")) for state in upstream_states(router))
    return sum(worker["is_healthy"] for worker in json.loads(router.fetch("/workers")[1])["workers"])


@contextmanager
def running(
    name: str,
    upstreams: Sequence[str],
    core: int | None = None,
    cluster: Path | None = None,
    flags: Sequence[object] = (),
) -> Iterator[Server]:
    """A router that has answered a call, and knows all its upstreams. `cluster` is reprise-pooled's file."""
    port = free_port()
    command = command_of(name, port, upstreams)
    if cluster and name == "reprise-pooled":
        node_port = tomllib.loads(cluster.read_text())["nodes"]["front"]["listen"].rpartition(":")[2]
        write_pooled_cluster(cluster, int(node_port), port, upstreams)
        command = [REPRISE, "node", cluster, "front"]
    with Server([*command, *flags], port, {"SPDLOG_LEVEL": "error"}, core) as router:
        router.patience_s = 60
        chat = {"model": MODEL, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
        router.ready("/v1/chat/completions", json.dumps(chat).encode())
        router.await_true(lambda: count_workers(name, router) == len(upstreams), "find every upstream")
        if name == "reprise-pooled":
            router.await_true(lambda: all(state["pooled"] for state in upstream_states(router)), "be joined")
        yield router


def bench(workload: str, server: Server, flags: Sequence[object]) -> dict[str, Any]:
    """The figures of one of `reprise bench`'s fixed workloads."""
    command = [REPRISE, "bench", workload, "--url", server.url, "--model", MODEL, *flags]
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr + server.log()[-2000:])
    return dict(json.loads(done.stdout))
