"""The routers that are compared, and how each is started."""

import argparse
import json
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomllib

from tools.bench.processes import DEPS, MODEL, REPRISE, bench, free_port, output_of
from tools.bench.rivals.real_engines import Server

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
    """The servers have sessions of their own, so a signal must unwind their `with` statements."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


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
    """Reprise's status of each upstream, which shows whether the run used the intended routing mode."""
    status = json.loads(output_of(REPRISE, "status", "--json", "--url", router.url))
    return [actor["upstream"] for node in status["nodes"] for actor in node["actors"] if "upstream" in actor]


def count_workers(name: str, router: Server) -> int:
    if name not in RIVALS:
        return sum(bool(state.get("engine")) for state in upstream_states(router))
    return sum(worker["is_healthy"] for worker in router.client.json("/workers")["workers"])


@contextmanager
def running_router(
    name: str,
    upstreams: Sequence[str],
    core: int | None = None,
    cluster: Path | None = None,
    flags: Sequence[object] = (),
) -> Iterator[Server]:
    """Starts a router, and waits until it serves with all its upstreams. `cluster` is for reprise-pooled."""
    port = free_port()
    command = command_of(name, port, upstreams)
    if cluster and name == "reprise-pooled":
        node_port = tomllib.loads(cluster.read_text())["nodes"]["front"]["listen"].rpartition(":")[2]
        write_pooled_cluster(cluster, int(node_port), port, upstreams)
        command = [REPRISE, "node", cluster, "front"]
    with Server([*command, *flags], port, {"SPDLOG_LEVEL": "error"}, core, timeout_s=60) as router:
        chat = {"model": MODEL, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
        router.ready("/v1/chat/completions", chat)
        router.await_true(lambda: count_workers(name, router) == len(upstreams), "find every upstream")
        if name == "reprise-pooled":
            router.await_true(lambda: all(state["pooled"] for state in upstream_states(router)), "be joined")
        yield router


def run_bench(workload: str, server: Server, flags: Sequence[object]) -> dict[str, Any]:
    """Runs `reprise bench`, and adds the server's log to a failure."""
    try:
        return bench(server.url, workload, "--model", MODEL, *flags)
    except RuntimeError as failure:
        raise RuntimeError(f"{failure}\n{server.log()[-2000:]}") from None
