"""Measures Reprise's CPU engine beside llama.cpp and vLLM. See docs/reference/benchmarks.md."""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from tools.bench.processes import BUILD, ROOT, build, output_of
from tools.bench.rivals.model_files import (
    FLOAT_TYPES,
    REAL_MODELS,
    add_file_options,
    checkpoint_of,
    gguf_of,
    run_with_llama_cpp,
)
from tools.bench.rivals.timed_engines import (
    REPRISE_SPEED,
    Engine,
    Figures,
    Job,
    LlamaCpp,
    Reprise,
    Results,
    Run,
    Vllm,
    describe,
)
from tools.bench.tables import cell, print_head, print_row

MACHINE_PEAK = "tools/bench/micro/machine_peak"
TITLES = {
    "prefill": "Prefill of {:,}",
    "chunk": "Prefill of {:,}, by its middle",
    "decode": "1 sequence at {:,}",
    "batch": "8 sequences at {:,}",
}
METRICS = ["prefill:512", "chunk:4096", "batch:512", "decode:512", "decode:8192", "load"]


@dataclass
class Samples:
    #: By engine.
    results: dict[str, Results] = field(default_factory=lambda: defaultdict(list))
    bandwidths: list[float] = field(default_factory=list)

    def best(self, engine: str, metric: str, figure: Callable[[Figures], float]) -> tuple[str, list[float]]:
        """The setting with the best median, and its samples. Loading is better for being less."""
        by_setting = defaultdict(list)
        for (each, setting), figures in self.results[engine]:
            if each == metric:
                by_setting[describe(setting)].append(figure(figures))
        choose = min if metric == "load" else max
        return choose(by_setting.items(), key=lambda item: statistics.median(item[1]), default=("", []))


def make_engines(model: str, weights: str, options: argparse.Namespace) -> list[Engine]:
    engines: list[Engine] = [Reprise(), LlamaCpp(options.llama_setting)]
    # vLLM would ask a shape for its vision tower.
    if model in REAL_MODELS and weights in FLOAT_TYPES and not options.no_vllm:
        output_of(ROOT / "tools/setup", "vllm")
        engines.append(Vllm(checkpoint_of(model, options.models)))
    return engines


def take_samples(tuned: Sequence[tuple[Engine, list[Run]]], job: Job, options: argparse.Namespace) -> Samples:
    """Runs the engines in turns, so that drift in the machine's speed affects them all."""
    samples = Samples()
    deadline = time.monotonic() + options.rounds_s
    with job.model.open("rb") as file:  # Brings it into the page cache.
        while file.read(2**24):
            pass
    for _ in range(options.rounds):
        if any(metric.startswith("decode:") for metric in options.metrics):
            samples.bandwidths.append(json.loads(output_of(BUILD / MACHINE_PEAK, job.threads))["bytes_per_s"])
        for engine, runs in tuned:
            samples.results[engine.name] += engine.measure(job, runs)
        if not samples.results[Reprise.name]:
            sys.exit("Reprise did not run")
        if time.monotonic() > deadline:
            break
    return samples


def print_figure(title: str, metric: str, figure: Callable[[Figures], float], samples: Samples) -> None:
    (_, ours), *rivals = (samples.best(engine, metric, figure) for engine in samples.results)
    cells = [cell(ours)]
    for setting, theirs in rivals:
        ratio = statistics.median(ours) / statistics.median(theirs or [math.nan])
        lead = 1 / ratio if metric == "load" else ratio
        cells += [cell(theirs), f"{lead:.2f}x", setting] if theirs else ["did not run", "", ""]
    print_row(title, *cells)


def print_rate(metric: str, samples: Samples) -> None:
    kind, _, tokens = metric.partition(":")
    print_figure(f"{TITLES[kind].format(int(tokens))}, tokens/s", metric, lambda run: run[metric], samples)


def print_load(file_bytes: int, samples: Samples) -> None:
    print_figure("Ready, s/GB", "load", lambda run: run["ready_s"] / file_bytes * 1e9, samples)
    print_figure("Peak memory, in files", "load", lambda run: run["peak_bytes"] / file_bytes, samples)
    print_figure(
        "Memory once ready, in files", "load", lambda run: run["resident_bytes"] / file_bytes, samples
    )


def print_bandwidth_share(metric: str, weight_bytes: int, samples: Samples) -> None:
    def bytes_per_s(run: Figures) -> float:
        return run[metric] * (weight_bytes + run[f"{metric} cache_bytes"])

    read = statistics.median(samples.best(Reprise.name, metric, bytes_per_s)[1])
    bandwidth = max(samples.bandwidths)
    print(
        f"{metric}: Reprise reads {read / 1e9:.1f} GB/s, {read / bandwidth:.0%} of {bandwidth / 1e9:.1f} GB/s"
    )


def print_table(heading: str, job: Job, metrics: Sequence[str], samples: Samples) -> None:
    ours, *rivals = samples.results
    print()
    print_head(heading, ours, *(title for rival in rivals for title in (rival, "Reprise's lead", "Setting")))
    for metric in metrics:
        if metric == "load":
            print_load(job.model.stat().st_size, samples)
        else:
            print_rate(metric, samples)
    if samples.bandwidths:
        print()
        weight_bytes = int(run_with_llama_cpp("llama_cpp_files", "token_bytes", job.model))
        for metric in metrics:
            if metric.startswith("decode:"):
                print_bandwidth_share(metric, weight_bytes, samples)


def compare(model: str, weights: str, options: argparse.Namespace) -> None:
    path = gguf_of(model, weights, options.models)
    job = Job(path, max(options.threads), options.steps, options.kv_bits, options.prefilled)
    tuned = [
        (engine, engine.best_runs(job, options.metrics)) for engine in make_engines(model, weights, options)
    ]
    if options.trials_only:
        return
    for threads in options.threads:
        samples = take_samples(tuned, replace(job, threads=threads), options)
        heading = f"{model} {weights}, {options.kv_bits}-bit KV, threads: {threads}"
        print_table(heading, job, options.metrics, samples)


def metric_name(text: str) -> str:
    if not re.fullmatch(rf"load|({'|'.join(TITLES)}):[1-9]\d*", text):
        raise argparse.ArgumentTypeError(f"a metric is load, or one of {', '.join(TITLES)} with :TOKENS")
    return text


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_file_options(parser, with_shapes=True)
    add = parser.add_argument
    add("--metrics", nargs="+", type=metric_name, default=METRICS, help=f"by default {' '.join(METRICS)}")
    add("--depth", type=int, nargs="+", default=[], help="short for the metrics prefill:N decode:N batch:N")
    add("--kv-bits", type=int, choices=[16, 8], default=16, help="with 8, llama.cpp's trials include q8_0")
    add("--threads", type=int, nargs="+", default=[2])
    add("--steps", type=int, default=16, help="of decoding")
    add("--prefilled", action="store_true", help="fill the cache by a real prefill, which is slow")
    add("--rounds", type=int, default=3, help="how often each engine's best settings are run")
    add(
        "--rounds-s",
        type=float,
        default=math.inf,
        help="a table that has taken this long gets no more rounds",
    )
    add("--trials-only", action="store_true", help="only find llama.cpp's best settings, for later runs")
    add(
        "--llama-setting",
        type=json.loads,
        action="append",
        default=[],
        metavar="JSON",
        help='in place of the trials, such as {"flash_attention": false, "ubatch": 256}',
    )
    add(
        "--no-vllm",
        action="store_true",
        help="with unquantized weights, saves most of the time and 7 GB of disk",
    )
    options = parser.parse_args()
    if min(options.rounds, options.steps, *options.threads, *options.depth) < 1:
        parser.error("--threads, --depth, --steps and --rounds must be at least 1")
    if options.depth:
        options.metrics = [
            f"{kind}:{depth}" for depth in options.depth for kind in ("prefill", "decode", "batch")
        ]
    return options


def main() -> None:
    options = parse_options()
    try:
        if not options.no_build:
            build(REPRISE_SPEED, MACHINE_PEAK)
        for model in options.model:
            for weights in options.weights:
                compare(model, weights, options)
    except subprocess.CalledProcessError as failure:
        sys.exit(f"Setting up failed: {failure}")


if __name__ == "__main__":
    main()
