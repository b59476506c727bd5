"""The rival routers, how each is started, and the rounds that compare them."""

import argparse
import json
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomllib

from tools.bench.processes import DEPS, MODEL, REPRISE, bench, build, free_port, output_of
from tools.bench.rivals.real_engines import Server
from tools.bench.tables import report

# Beyond the cache-aware policy, each setting only spares a rival work or lifts a limit.
RIVALS = {
    "sglang-router": "launch --log-level error",
    "smg": "launch --log-level error --disable-tokenizer-autoload --max-concurrent-requests 0",
    "vllm-router": "--log-level error",
}
WORKLOADS = ["agents", "fanout", "noisy"]
REPEATABLE = "only this one; may be repeated"

Figures = dict[str, Any]


def make_parser(
    description: str | None, kind: str, choices: Sequence[str], rounds: int
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(f"--{kind}", action="append", choices=choices, help=REPEATABLE)
    parser.add_argument("--rounds", type=int, default=rounds, help=f"each {kind}'s runs, taken in turn")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="gets every run, in place of standard output"
    )
    parser.add_argument("--no-build", action="store_true", help="install and build nothing first")
    return parser


def prepare(options: argparse.Namespace, *targets: str, deps: str) -> None:
    # The servers have sessions of their own, so a signal must unwind their `with` statements.
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if not options.no_build:
        build("apps/reprise/reprise", *targets, deps=deps)


def compare(
    names: Sequence[str],
    measure: Callable[[str, int], Figures],
    labels: Mapping[str, str],
    options: argparse.Namespace,
) -> None:
    """Calls `measure` with each name and each round's seed, reports, and exits with 1 if a run had failures.
    Each round begins with another name, so that none always follows the same one."""
    runs: dict[str, list[Figures]] = {name: [] for name in names}
    order = deque(runs)
    for seed in range(1, options.rounds + 1):
        for name in order:
            runs[name].append(measure(name, seed))
        order.rotate(-1)
    report(runs, labels, vars(options), options.json)
    sys.exit(any("failures" in run for rounds in runs.values() for run in rounds))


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
        flags = [word for url in upstreams for word in ("--upstream", url)]
        return [REPRISE, "serve", *address, *tokenizer, *flags]
    return [
        *(DEPS / "routers" / name / "bin" / name, *RIVALS[name].split(), *address, "--policy", "cache_aware"),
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


def run_bench(name: str, workload: str, server: Server, flags: Sequence[object]) -> Figures:
    """Runs `reprise bench`, and names its figures after the workload. A failure gets the server's log."""
    try:
        figures = bench(server.url, workload, "--model", MODEL, *flags)
    except RuntimeError as failure:
        raise RuntimeError(f"{failure}\n{server.log()[-2000:]}") from None
    print(f"{name}: {workload}: {json.dumps(figures)}", file=sys.stderr)
    return {f"{workload}_{key}": value for key, value in figures.items()}
