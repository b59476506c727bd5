"""Reprise with its own workers, beside vLLM and llama-server, under the fixed workloads of `reprise bench`.

    . tools/deps/env.sh && python -m tools.bench.rivals.whole_systems --llama-server PROGRAM

agents and fanout run on two engines with a core each, the rivals' behind sglang-router. noisy runs on one
engine with both cores. The engines are started anew for every round.
"""

import argparse
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from tools.bench.processes import DEPS, REPRISE, free_port, model_folder
from tools.bench.rivals import routers
from tools.bench.rivals.real_engines import Server, has_bfloat16, start_llama, start_vllm
from tools.bench.rivals.routers import Figures

SYSTEMS = ["reprise", "vllm", "llama-server"]
CORES = sorted(os.sched_getaffinity(0))[:2]
LABELS = {
    "agents_prompt_tokens": "agents: prompt tokens",
    "agents_computed_tokens": "agents: computed tokens",
    "agents_ttft_p50_s": "agents: TTFT, median s",
    "agents_ttft_p90_s": "agents: TTFT, p90 s",
    "agents_wall_s": "agents: wall time, s",
    "fanout_prompt_tokens": "fanout: prompt tokens",
    "fanout_computed_tokens": "fanout: computed tokens",
    "fanout_ttft_p50_s": "fanout: TTFT, median s",
    "fanout_ttft_p90_s": "fanout: TTFT, p90 s",
    "fanout_wall_s": "fanout: wall time, s",
    "noisy_alone_ttft_p50_s": "noisy: interactive TTFT alone, median s",
    "noisy_crowded_ttft_p90_s": "noisy: the same in the flood, p90 s",
    "noisy_slowdown": "noisy: their ratio",
    "noisy_flood_alone_tokens_per_s": "noisy: the flood's tokens a second alone",
    "noisy_flood_tokens_per_s": "noisy: the same beside the interactive requests",
}


def start_reprise(workers: int, threads: int) -> Server:
    port = free_port()
    command = [REPRISE, "serve", "--port", port, "--workers", workers, "--threads", threads]
    return Server(["taskset", "--cpu-list", ",".join(map(str, CORES)), *command], port)


def start_tuned_vllm(options: argparse.Namespace, core: int | None) -> Server:
    """On one core, or with None on both and set up for a flood."""
    flags: list[object] = ["--no-enforce-eager"]
    environment = {"PATH": f"{DEPS}/vllm/bin:{os.environ['PATH']}"}  # Compiling needs its ninja.
    if core is None:
        flags += ["--long-prefill-token-threshold", 24, "--no-async-scheduling"]
        environment |= {
            "OMP_NUM_THREADS": "2",
            "KMP_AFFINITY": f"granularity=fine,explicit,proclist={CORES}".replace(" ", ""),
            "KMP_BLOCKTIME": "5",
            "VLLM_CPU_KVCACHE_SPACE": str(1 + options.agents // 10),  # In GiB: the whole flood fits.
        }
    return start_vllm(model_folder(), *flags, environment=environment, core=core)


def start_tuned_llama(options: argparse.Namespace, core: int | None) -> Server:
    """On one core, or with None on both and set up for a flood."""
    flags: list[object] = ["--flash-attn", "on", "--ubatch-size", 256]
    if core is None:
        slots = 2 * options.agents  # An interactive request never waits for one.
        batch = max(64, slots)  # It aborts with fewer tokens than slots.
        flags += ["--threads", 2, "--batch-size", batch, "--parallel", slots, "--ctx-size", slots * 2048]
    else:
        # It consults its RAM cache only when no slot is chosen by prompt similarity.
        flags += ["--parallel", 1, "--ctx-size", 4096, "--slot-prompt-similarity", 0]
    return start_llama(
        *flags, core=core, program=options.llama_server.resolve(), weights=options.llama_weights
    )


def start_rival(name: str, options: argparse.Namespace, core: int | None) -> Server:
    return start_tuned_vllm(options, core) if name == "vllm" else start_tuned_llama(options, core)


@contextmanager
def two_engines(name: str, options: argparse.Namespace) -> Iterator[Server]:
    with ExitStack() as stack:
        if name == "reprise":
            yield stack.enter_context(start_reprise(workers=2, threads=1)).warm()
            return
        engines = [stack.enter_context(start_rival(name, options, core)) for core in CORES]
        # The default sends these few calls all to one engine. These were the fastest of it, 1, 2 and 4.
        balance = ["--balance-abs-threshold", 4 if name == "vllm" else 1]
        yield stack.enter_context(
            routers.running_router("sglang-router", [one.warm().url for one in engines], flags=balance)
        )


@contextmanager
def one_engine(name: str, options: argparse.Namespace) -> Iterator[Server]:
    engine = start_reprise(workers=1, threads=2) if name == "reprise" else start_rival(name, options, None)
    with engine:
        yield engine.warm()


def run_round(name: str, seed: int, options: argparse.Namespace) -> Figures:
    figures: Figures = {}
    flags = ["--seed", seed, "--agents", options.agents, "--probes", options.probes]
    for start, workloads in ((two_engines, ["agents", "fanout"]), (one_engine, ["noisy"])):
        if wanted := [workload for workload in workloads if workload in (options.workload or workloads)]:
            with start(name, options) as server:
                for workload in wanted:
                    figures |= routers.run_bench(name, workload, server, flags)
    return figures


def parse_options() -> argparse.Namespace:
    parser = routers.make_parser(__doc__, "system", SYSTEMS, rounds=3)
    parser.add_argument("--workload", action="append", choices=routers.WORKLOADS, help=routers.REPEATABLE)
    parser.add_argument(
        "--llama-server", type=Path, metavar="PROGRAM", help="built for this CPU, with -DGGML_NATIVE=ON"
    )
    parser.add_argument(
        "--llama-weights",
        choices=["q8_0", "f16", "bf16", "f32"],
        default="bf16" if has_bfloat16() else "q8_0",
        help="engine_speed.py finds the fastest",
    )
    parser.add_argument("--agents", type=int, default=8, help="as for reprise bench")
    parser.add_argument("--probes", type=int, default=15, help="as for reprise bench")
    options = parser.parse_args()
    options.system = options.system or SYSTEMS
    if len(CORES) < 2:
        parser.error("it needs two cores")
    if "llama-server" in options.system and not options.llama_server:
        parser.error(
            "give --llama-server, since the one that tools/setup installs is too slow to compare with"
        )
    return options


def main() -> None:
    options = parse_options()
    routers.prepare(options, deps="routers vllm llama")
    routers.compare(options.system, partial(run_round, options=options), LABELS, options)


if __name__ == "__main__":
    main()
