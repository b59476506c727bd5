"""Measures the CPU engine against the machine's peak rates, and forks against unrelated sequences."""

import argparse
import json
import statistics
from collections import defaultdict

from tools.bench.processes import BUILD, build, model_folder, output_of
from tools.bench.tables import print_head, print_row

STEPS = 32
DEPTHS = [512, 2048, 4096, 8192]

PEAK, SPEED = "tools/bench/micro/machine_peak", "tools/bench/micro/engine_speed"


def measure(threads: int, depth: int) -> dict[str, float]:
    """The machine's speed drifts, so its peak is measured just before each run."""
    peak = json.loads(output_of(BUILD / PEAK, threads))
    prefill, decode, batch, forks = (f"{kind}:{depth}" for kind in ("prefill", "decode", "batch", "forks"))
    command = [BUILD / SPEED, model_folder(), threads, "--steps", STEPS, prefill, decode, batch, forks]
    run = json.loads(output_of(*command))
    # The model is dense and its embeddings are tied, so a token reads every weight.
    token_bytes = run["weight_bytes"] + run[f"{decode} cache_bytes"]
    return {
        "Peak, Gop/s": peak["operations_per_s"] / 1e9,
        "Prefill, tokens/s": run[prefill],
        "Of the peak, %": 100 * run[prefill] * run[f"{prefill} operations"] / peak["operations_per_s"],
        "Memory, GB/s": peak["bytes_per_s"] / 1e9,
        "Decode, tokens/s": run[decode],
        "Of the bandwidth, %": 100 * run[decode] * token_bytes / peak["bytes_per_s"],
        "8 unrelated, tokens/s": run[batch],
        "8 forks, tokens/s": run[forks],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--depths", type=int, nargs="+", default=DEPTHS)
    options = parser.parse_args()
    if min(options.threads, options.rounds, *options.depths) < 1:
        parser.error("--threads, --rounds and --depths must be at least 1")
    build(PEAK, SPEED)

    samples: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(options.rounds):
        for depth in options.depths:
            for name, value in measure(options.threads, depth).items():
                samples[name][depth].append(value)
    print_head("Tokens", *(f"{depth:,}" for depth in options.depths))
    for name, by_depth in samples.items():
        print_row(name, *(f"{statistics.median(runs):,.0f}" for runs in by_depth.values()))


if __name__ == "__main__":
    main()
