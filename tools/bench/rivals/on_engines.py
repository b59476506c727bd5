"""Compares the routers in front of the same two real vLLMs, under the fixed workloads of `reprise bench`.

    . tools/deps/env.sh && python -m tools.bench.rivals.on_engines

Each engine has one core. Every run gets a new router and emptied caches, and a round has one seed for all.
Only reprise-events subscribes to the engines' KV events. The engines have our connector, which finds a shard
only while reprise-pooled runs.
"""

import json
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from tools.bench.processes import BUILD, ROOT, free_port, model_folder
from tools.bench.rivals import routers
from tools.bench.rivals.real_engines import Server, event_flags, start_vllm
from tools.bench.rivals.routers import Figures

ROUTERS = ["reprise", "reprise-pooled", *routers.RIVALS]
LABELS = {
    "agents_computed_tokens": "agents: computed tokens",
    "agents_prompt_tokens": "agents: prompt tokens",
    "agents_ttft_p90_s": "agents: TTFT, p90 s",
    "agents_wall_s": "agents: wall time, s",
    "fanout_computed_tokens": "fanout: computed tokens",
    "fanout_ttft_p90_s": "fanout: TTFT, p90 s",
    "noisy_crowded_ttft_p90_s": "noisy: interactive TTFT, p90 s",
    "noisy_alone_ttft_p50_s": "noisy: the same alone, median s",
    "noisy_flood_tokens_per_s": "noisy: the flood's tokens a second",
}


def start_engines(stack: ExitStack, cluster: Path) -> dict[Server, str]:
    """Starts two engines, and gives each with the upstream settings for its KV events."""
    folder, cores = cluster.parent, sorted(os.sched_getaffinity(0))
    routers.write_pooled_cluster(cluster, free_port(), free_port(), ["http://127.0.0.1:1"])
    connector = {
        "kv_connector": "RepriseConnector",
        "kv_connector_module_path": "reprise_vllm.connector",
        "kv_role": "kv_both",
        "kv_connector_extra_config": {"cluster": str(cluster)},
    }
    environment = {
        "PYTHONPATH": str(ROOT / "apps/vllm"),
        "REPRISE_BUILD": str(BUILD),
        "VLLM_SERVER_DEV_MODE": "1",  # It adds /reset_prefix_cache.
    }
    engines = {}
    for number, core in enumerate((cores[0], cores[-1])):
        events, replay = f"ipc://{folder}/events{number}", f"ipc://{folder}/replay{number}"
        engine = start_vllm(
            model_folder(),
            *event_flags(events, replay),
            *("--kv-transfer-config", json.dumps(connector)),
            environment=environment,
            core=core,
        )
        engines[stack.enter_context(engine)] = f"kv_events={events} kv_replay={replay}"
    for engine in engines:
        engine.warm()
    return engines


def empty_cache(engine: Server) -> None:
    """Retries, since vLLM refuses while a call of the last run still holds blocks."""
    engine.await_true(lambda: engine.client.json("/reset_prefix_cache", {})["success"], "go idle")


def run_workload(
    name: str, workload: str, engines: Mapping[Server, str], cluster: Path, flags: list[object]
) -> Figures:
    for engine in engines:
        empty_cache(engine)
    upstreams = [
        f"{engine.url} {events}" if name == "reprise-events" else engine.url
        for engine, events in engines.items()
    ]
    with routers.running_router(name, upstreams, cluster=cluster) as router:
        figures = routers.run_bench(name, workload, router, flags)
        if name not in routers.RIVALS:
            figures[f"{workload}_upstreams"] = routers.upstream_states(router)
    return figures


def main() -> None:
    parser = routers.make_parser(__doc__, "router", [*ROUTERS, "reprise-events"], rounds=1)
    parser.add_argument("--workload", action="append", choices=routers.WORKLOADS, help=routers.REPEATABLE)
    sizes = {"agents": 8, "turns": 4, "probes": 10, "words": 800}
    for size, default in sizes.items():
        parser.add_argument(f"--{size}", type=int, default=default, help="as for reprise bench")
    options = parser.parse_args()
    routers.prepare(options, "apps/vllm/libreprise_connector.so", deps="routers vllm")
    flags = [word for size in sizes for word in (f"--{size}", getattr(options, size))]

    def run_round(name: str, seed: int) -> Figures:
        figures: Figures = {}
        for workload in options.workload or routers.WORKLOADS:
            try:
                figures |= run_workload(name, workload, engines, cluster, [*flags, "--seed", seed])
            except RuntimeError as failure:
                print(f"{name}: {workload}: {failure}", file=sys.stderr)
                figures.setdefault("failures", {})[workload] = str(failure)
        return figures

    with ExitStack() as stack:
        cluster = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "cluster.toml"
        engines = start_engines(stack, cluster)
        routers.compare(options.router or ROUTERS, run_round, LABELS, options)


if __name__ == "__main__":
    main()
