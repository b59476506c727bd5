#!/usr/bin/env python3
"""Measures Reprise's CPU engine beside llama.cpp and vLLM. See docs/reference/benchmarks.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import engine_peers as peers

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEPTH = 2048
STEPS = 16
PATIENCE_S = 600  # A type that the CPU has no instruction for can take hours.
METRICS = {"prefill": "Prefill", "decode_1": "Decode, 1 sequence", "decode_8": "Decode, 8 sequences"}

Setting = dict[str, Any]
Rates = dict[str, float]


@dataclass
class Contender:
    name: str
    command: Callable[[Setting, int], list[str]]
    settings: list[Setting]
    #: Changes that are tried on the setting with the best prefill.
    variations: list[Setting] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    def measure(self, setting: Setting, threads: int) -> Rates:
        """Tokens a second from one new process, or nothing if it fails."""
        command = ["timeout", "--verbose", str(PATIENCE_S), *self.command(setting, threads)]
        run = subprocess.run(command, env=os.environ | self.variables, capture_output=True, text=True)
        reports = [line[line.index("{") :] for line in run.stdout.splitlines() if '{"prefill"' in line]
        rates: Rates = json.loads(reports[-1]) if reports else {}
        shown = {metric: round(rate, 1) for metric, rate in rates.items()} or f"failed:\n{run.stderr[-2000:]}"
        print(f"{self.name}, {threads} threads, {describe(setting)}: {shown}", file=sys.stderr, flush=True)
        return rates

    def best_settings(self, threads: int) -> list[Setting]:
        """The settings that are fastest at one metric or more."""
        if len(self.settings) == 1:
            return self.settings
        trials = [(setting, self.measure(setting, threads)) for setting in self.settings]
        for leader in leaders(trials)[:1]:
            for variation in self.variations:
                trials.append((leader | variation, self.measure(leader | variation, threads)))
        return leaders(trials)


def describe(setting: Setting) -> str:
    return " ".join(f"{name}={value}" for name, value in setting.items()) or "defaults"


def leaders(trials: list[tuple[Setting, Rates]]) -> list[Setting]:
    """The best setting for each metric, prefill's first, with no repeats."""
    best = []
    for metric in METRICS:
        scores = [(rates[metric], index) for index, (_, rates) in enumerate(trials) if metric in rates]
        if scores and (setting := trials[max(scores)[1]][0]) not in best:
            best.append(setting)
    return best


def prepare(with_vllm: bool) -> list[Contender]:
    program = peers.build("engine_speed")
    llama_python = peers.install_llama_cpp()
    model = peers.download_model(llama_python, MODEL)
    job = {"model": model, "scratch": str(peers.PEERS), "depth": DEPTH, "steps": STEPS, "warm_up": 64}

    def peer(python: os.PathLike[str], script: str) -> Callable[[Setting, int], list[str]]:
        start = [os.fspath(python), str(peers.HERE / script)]
        return lambda setting, threads: [*start, json.dumps(job | setting | {"threads": threads})]

    contenders = [
        Contender("Reprise", lambda _, threads: [program, model, str(threads), str(DEPTH), str(STEPS)], [{}]),
        Contender(
            "llama.cpp",
            peer(llama_python, "peer_llama_cpp.py"),
            [
                {"weights": weights, "flash_attention": flash, "ubatch": 512}
                for weights in ("q8_0", "f16", "bf16", "f32")
                for flash in (True, False)
            ],
            [{"ubatch": 128}, {"ubatch": 256}, {"ubatch": 2048}, {"kv": "f32"}],
        ),
    ]
    if with_vllm:
        vllm_python = peers.install_vllm()
        contenders.append(
            Contender(
                "vLLM",
                peer(vllm_python, "peer_vllm.py"),
                [{"weights": weights, "compiled": False} for weights in ("float32", "float16", "bfloat16")],
                [{"compiled": True}],
                {
                    "LD_PRELOAD": peers.vllm_preloads(vllm_python),
                    "PATH": f"{vllm_python.parent}:{os.environ['PATH']}",
                },
            )
        )
    return contenders


def compare(finalists: list[tuple[Contender, Setting]], names: list[str], threads: int, rounds: int) -> None:
    """Runs the engines in turns, so that a slow spell of the machine falls on them all."""
    samples: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for contender, setting in finalists:
            for metric, rate in contender.measure(setting, threads).items():
                samples[metric, contender.name][describe(setting)].append(rate)

    print(f"\n| Threads: {threads} | Engine | Tokens/s, median (range) | Reprise's lead | Setting |")
    print("|---|---|---|---|---|")
    for metric, title in METRICS.items():
        ours = samples[metric, "Reprise"]["defaults"]
        if not ours:
            sys.exit("Reprise did not run")
        for engine in names:
            if not (by_setting := samples[metric, engine]):
                print(f"| {title} | {engine} | did not run | | |")
                continue
            name, rates = max(by_setting.items(), key=lambda item: statistics.median(item[1]))
            median = statistics.median(rates)
            lead = "" if rates is ours else f"{statistics.median(ours) / median:.2f}x"
            figures = f"{median:.1f} ({min(rates):.1f}-{max(rates):.1f})"
            print(f"| {title} | {engine} | {figures} | {lead} | {name} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="how often each engine's best settings are run")
    parser.add_argument("--no-vllm", action="store_true", help="saves most of the time, and 7 GB of disk")
    options = parser.parse_args()
    if min(options.rounds, *options.threads) < 1:
        parser.error("--threads and --rounds must be at least 1")
    try:
        contenders = prepare(with_vllm=not options.no_vllm)
    except subprocess.CalledProcessError as failure:
        sys.exit(f"Setting up failed: {failure}")
    finalists = [
        (entry, setting) for entry in contenders for setting in entry.best_settings(max(options.threads))
    ]
    for threads in options.threads:
        compare(finalists, [entry.name for entry in contenders], threads, options.rounds)


if __name__ == "__main__":
    main()
