"""Finds in the simulator the load from which prefill/decode disaggregation pays."""

import argparse
import json
import os
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.bench.processes import REPRISE, output_of
from tools.bench.tables import print_head, print_row

REPLY_TOKENS = 256
PIECE_TOKENS = 512
DURATION_S = 240


@dataclass
class Traffic:
    """Cold prompts at random times, which keep `share` of the reference fleet's workers busy with prefill."""

    workers: int
    prompt_tokens: int
    share: float

    def write(self, trace: Path) -> None:
        prefill_s = self.prompt_tokens * (65.6e-6 + 2.1e-9 * self.prompt_tokens / 2)
        rng, at_s, pieces = random.Random(1), 0.0, -(-self.prompt_tokens // PIECE_TOKENS)
        with trace.open("w") as lines:
            for first in range(0, 1 << 40, pieces):
                at_s += rng.expovariate(self.share * self.workers / prefill_s)
                if at_s > 1.2 * DURATION_S:
                    break
                call = {
                    "timestamp": 1000 * at_s,
                    "input_length": self.prompt_tokens,
                    "output_length": REPLY_TOKENS,
                }
                print(json.dumps(call | {"hash_ids": list(range(first, first + pieces))}), file=lines)

    def splits(self) -> list[int]:
        """The counts of prefill workers that are worth trying."""
        fewest = int(self.share * self.workers) + 1
        return sorted({min(count, self.workers - 1) for count in (fewest, round(1.5 * fewest + 0.25))})


def simulate(folder: Path, traffic: Traffic, prefill_workers: int) -> dict[str, float]:
    # Merged steps would smooth the inter-token latency.
    fleet = {
        "workers": traffic.workers,
        "prefill_workers": prefill_workers,
        "merged_steps": 1,
        "host_tokens": 0,
    }
    (folder / "fleet.toml").write_text("".join(f"{key} = {value}\n" for key, value in fleet.items()))
    flags = ["--fleet", "fleet.toml", "--trace", "trace.jsonl", "--duration", DURATION_S, "--json"]
    report: dict[str, float] = json.loads(output_of(REPRISE, "sim", *flags, cwd=folder))
    return report | {"prefill_workers": prefill_workers}


def call_s(report: dict[str, float]) -> float:
    return report["ttft_mean_s"] + (REPLY_TOKENS - 1) * report["token_gap_mean_s"]


def compare(traffic: Traffic) -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        traffic.write(Path(name) / "trace.jsonl")
        mixed = simulate(Path(name), traffic, 0)
        split = min((simulate(Path(name), traffic, count) for count in traffic.splits()), key=call_s)
    return [
        f"{traffic.prompt_tokens:,}",
        f"{traffic.share:.0%}",
        traffic.workers,
        split["prefill_workers"],
        f"{mixed['ttft_p90_s']:.2f}, {split['ttft_p90_s']:.2f}",
        f"{1000 * mixed['token_gap_p99_s']:.0f}, {1000 * split['token_gap_p99_s']:.0f}",
        f"{call_s(mixed):.1f}, {call_s(split):.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--prompt-tokens", type=int, nargs="+", default=[4096, 16384])
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1, 0.2, 0.35, 0.6])
    options = parser.parse_args()
    if min(options.workers) < 2 or min(options.prompt_tokens) < 1 or min(options.shares) <= 0:
        parser.error("it takes two workers, a token, and a share above 0")
    cases = [
        Traffic(workers, tokens, share)
        for tokens in options.prompt_tokens
        for share in options.shares
        for workers in options.workers
    ]
    print("Simulated. Each pair is for mixed workers, and then with prefill workers.\n")
    print_head("Prompt", "Load", "Workers", "For prefill", "TTFT p90, s", "ITL p99, ms", "Call, s")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for row in pool.map(compare, cases):
            print_row(*row)


if __name__ == "__main__":
    main()
