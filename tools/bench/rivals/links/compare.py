"""Measures Reprise's links between two processes, beside CAF's own TCP layer and ucx_perftest.

Each rival first runs briefly with each of its settings, and keeps the best for each workload. Then all take
turns for several rounds, and the medians are compared. It fails if a target is missed.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from tools.bench.processes import ucx_bytes_per_s

Run = Callable[[float], float]  # from the seconds that it may take, to a figure

BULK_MIB = 4
TIMEOUT_S = 60
MEDIA = {"shared memory": {}, "tcp": {"UCX_TLS": "tcp"}}
CAF_SETTINGS = [
    [
        f"--scheduler.policy={policy}",
        f"--scheduler.max-threads={threads}",
        f"--middleman.workers={workers}",
        "--middleman.max-consecutive-reads=10000",
    ]
    for policy, threads, workers in itertools.product(["sharing", "stealing"], [1, 2], [0, 1])
]
TCP_TUNINGS = [
    {},
    {"UCX_TCP_TX_SEG_SIZE": "256k", "UCX_TCP_RX_SEG_SIZE": "256k"},
    {"UCX_TCP_TX_SEG_SIZE": "1m", "UCX_TCP_RX_SEG_SIZE": "1m", "UCX_TCP_SNDBUF": "256k"},  # Reprise's
]


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("UCX_")}
    return {**inherited, "SPDLOG_LEVEL": "error", **extra}


def run_peers(program: str, options: Sequence[str], medium: str, workload: str, seconds: float) -> float:
    env = environment(MEDIA[medium])
    receive = [program, "receive", *options]
    with subprocess.Popen(
        receive, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as receiver:
        assert receiver.stdout
        send = [program, workload, receiver.stdout.readline().strip(), str(seconds), *options]
        figure, used = subprocess.check_output(send, env=env, text=True, timeout=TIMEOUT_S).split(maxsplit=1)
    if not used.startswith(medium):
        sys.exit(f"{program} ran over {used.strip()}, not {medium}")
    return float(figure)


def run_perftest(program: str, test: str, settings: Mapping[str, str], seconds: float) -> float:
    """Transfers a second."""
    transfers, size = max(100, int(1500 * seconds)), BULK_MIB << 20
    options = f"-t {test} -s {size} -n {transfers} -w {transfers // 4}"
    return ucx_bytes_per_s(program, options, environment(settings)) / size


def best_of(name: str, candidates: Mapping[str, Run], seconds: float) -> Run:
    settings = max(candidates, key=lambda settings: candidates[settings](seconds / 2))
    print(f"{name} is fastest with {settings}", flush=True)
    return candidates[settings]


def plan_runs(arguments: argparse.Namespace) -> dict[tuple[str, str, str], Run]:
    """By workload, system and medium."""
    runs: dict[tuple[str, str, str], Run] = {}
    for workload in ["rate", "round-trip", "round-trip-in-bulk", "bulk"]:
        for medium in MEDIA:
            runs[workload, "Reprise", medium] = partial(run_peers, arguments.reprise, [], medium, workload)
    for workload in ["rate", "round-trip"]:
        caf = {
            " ".join(each): partial(run_peers, arguments.caf, each, "tcp", workload) for each in CAF_SETTINGS
        }
        runs[workload, "CAF", "tcp"] = best_of(f"CAF's {workload}", caf, arguments.seconds)
    for medium, chosen in MEDIA.items():
        tunings = TCP_TUNINGS if medium == "tcp" else [{}]
        perftest = {
            f"{test} {tuning or ''}": partial(run_perftest, arguments.perftest, test, chosen | tuning)
            for test, tuning in itertools.product(["tag_bw", "ucp_am_bw"], tunings)
        }
        runs["bulk", "ucx_perftest", medium] = best_of(
            f"ucx_perftest on {medium}", perftest, arguments.seconds
        )
    return dict(sorted(runs.items()))


def describe(workload: str, rates: Sequence[float]) -> str:
    figures, unit = {
        "rate": ([rate / 1000 for rate in rates], "thousand messages/s"),
        "round-trip": ([1e6 / rate for rate in rates], "us"),
        "bulk": ([rate * BULK_MIB for rate in rates], "MiB/s"),
    }[workload.removesuffix("-in-bulk")]
    return f"{statistics.median(figures):8,.0f} {unit} ({min(figures):,.0f} to {max(figures):,.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for program in ["reprise", "caf", "perftest"]:
        parser.add_argument(program, help="the program's path")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.6, help="of each run")
    arguments = parser.parse_args()

    runs = plan_runs(arguments)
    rates: dict[tuple[str, str, str], list[float]] = {key: [] for key in runs}
    for _, key in itertools.product(range(arguments.rounds), runs):
        rates[key].append(runs[key](arguments.seconds))
    print()
    for (workload, system, medium), measured in rates.items():
        print(f"{workload:20}{system:14}{medium:14}{describe(workload, measured)}")

    print()
    met = []
    for workload, medium, rival, rival_medium, target in [
        ("rate", "shared memory", "CAF", "tcp", 3.0),
        ("rate", "tcp", "CAF", "tcp", 1.0),
        ("bulk", "shared memory", "ucx_perftest", "shared memory", 0.8),
        ("bulk", "tcp", "ucx_perftest", "tcp", 0.8),
    ]:
        ours, theirs = rates[workload, "Reprise", medium], rates[workload, rival, rival_medium]
        ratio = statistics.median(ours) / statistics.median(theirs)
        print(f"{workload} over {medium}: {ratio:.2f} times {rival}'s (target {target})")
        met.append(ratio >= target)
    for medium in MEDIA:
        share = run_peers(arguments.reprise, [], medium, "idle", 5 * arguments.seconds)
        print(f"idle over {medium}: {share:.2%} of a core (target under 1%)")
        met.append(share < 0.01)
    if not all(met):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
