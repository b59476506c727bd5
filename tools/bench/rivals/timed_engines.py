"""The engines of engine_speed.py: how to run each, and how to find a rival's best settings."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from tools.bench.processes import BUILD, DEPS, ROOT
from tools.bench.rivals.model_files import HUGE_PAGES, has_openblas, install_llama_cpp, run_with_llama_cpp
from tools.bench.rivals.real_engines import vllm_preloads

REPRISE_SPEED = "tools/bench/micro/engine_speed"
TIMEOUT_S = 1200  # A type that the CPU has no instruction for can take hours.
TRIAL_STEPS = 8
#: vLLM's log, which has JSON of its own, is among the reports.
REPORT = re.compile(r'\{"(?:ready_s|[a-z]+:\d+)":.*\}')
LOADING_SETTINGS = ["openblas", "repack", "mmap", "tiled"]

Setting = dict[str, Any]
#: A metric's rate under its own name, and whatever else its run reported.
Figures = dict[str, float]
#: A metric, and the setting to measure it with.
Run = tuple[str, Setting]
Results = list[tuple[Run, Figures]]


@dataclass(frozen=True)
class Job:
    model: Path
    threads: int
    steps: int
    kv_bits: int
    prefilled: bool


class Engine(Protocol):
    name: str

    def best_runs(self, job: Job, metrics: Sequence[str]) -> list[Run]:
        """Each metric with the settings that may be its fastest."""

    def measure(self, job: Job, runs: Sequence[Run]) -> Results:
        """Leaves out the runs that fail."""


def describe(setting: Setting) -> str:
    return " ".join(f"{name}={value}" for name, value in sorted(setting.items())) or "defaults"


def is_prefill(metric: str) -> bool:
    return metric.startswith(("prefill:", "chunk:"))


def reports_of(name: str, command: Sequence[object], variables: Mapping[str, str]) -> list[Figures]:
    """The lines of JSON that a new process prints."""
    words = ["timeout", "--verbose", str(TIMEOUT_S), *map(str, command)]
    done = subprocess.run(words, cwd=ROOT, env={**os.environ, **variables}, capture_output=True, text=True)
    if done.returncode:
        print(f"{name} failed:\n{done.stderr[-2000:]}", file=sys.stderr)
    return [json.loads(report) for report in REPORT.findall(done.stdout)]


def logged(name: str, results: Results) -> Results:
    for (metric, setting), figures in results:
        figure = f"{figures['ready_s']:.2f} s" if metric == "load" else f"{figures[metric]:.1f}"
        print(f"{name}, {metric}, {describe(setting)}: {figure}", file=sys.stderr, flush=True)
    return results


def ranked(results: Results, metric: str) -> list[Setting]:
    """The settings that a metric ran with, fastest first."""
    rates = [(figures[metric], setting) for (each, setting), figures in results if each == metric]
    return [setting for _, setting in sorted(rates, key=lambda pair: -pair[0])]


def finalists(metric: str, ranking: Sequence[Setting]) -> Sequence[Setting]:
    """A few layers' KV may fit in the CPU's cache and mislead, so decoding keeps its second attention."""
    if not is_prefill(metric):
        for setting in ranking:
            other = ranking[0] | {name: setting[name] for name in ("flash_attention", "kv")}
            if other != ranking[0]:
                return [ranking[0], other]
    return ranking[:1]


def rival_command(python: Path, module: str, job: Job, runs: Sequence[Run]) -> list[object]:
    return [
        python,
        "-m",
        f"tools.bench.rivals.{module}",
        json.dumps(asdict(job) | {"runs": runs}, default=str),
    ]


class Reprise:
    name = "Reprise"

    def best_runs(self, job: Job, metrics: Sequence[str]) -> list[Run]:
        return [(metric, {}) for metric in metrics]

    def measure(self, job: Job, runs: Sequence[Run]) -> Results:
        flags = ["--steps", job.steps, "--kv-bits", job.kv_bits, *(["--prefilled"] if job.prefilled else [])]
        command = [BUILD / REPRISE_SPEED, job.model, job.threads, *flags, *(metric for metric, _ in runs)]
        return logged(
            self.name, [(run, report) for report in reports_of(self.name, command, {}) for run in runs]
        )


class LlamaCpp:
    """A setting changes the `DEFAULTS` of llama_cpp_context.py. `openblas` selects another build, and
    `tiled` says whether it may use its tiled products, as it does by default from 8 rows.
    """

    name = "llama.cpp"

    def __init__(self, given_settings: Sequence[Setting]) -> None:
        self.given_settings = given_settings
        self.has_openblas = has_openblas()
        if not self.has_openblas:
            print(
                "llama.cpp may prefill faster with OpenBLAS: install libopenblas-openmp-dev", file=sys.stderr
            )

    def best_runs(self, job: Job, metrics: Sequence[str]) -> list[Run]:
        rates = [metric for metric in metrics if metric != "load"]
        if self.given_settings:
            runs = [(metric, setting) for metric in rates for setting in self.given_settings]
        else:
            rankings = self.rankings(job, rates)
            runs = [(metric, setting) for metric in rates for setting in finalists(metric, rankings[metric])]
        # Repacking from a mapped file holds the weights twice.
        return runs + ([("load", {}), ("load", {"mmap": False})] if "load" in metrics else [])

    def measure(self, job: Job, runs: Sequence[Run]) -> Results:
        # Runs share a process, and so the loading, if they can.
        processes: dict[str, list[Run]] = {}
        for metric, setting in runs:
            loading = {name: value for name, value in setting.items() if name in LOADING_SETTINGS}
            processes.setdefault(f"{metric == 'load'} {describe(loading)}", []).append((metric, setting))
        results: Results = []
        for shared in processes.values():
            _, setting = shared[0]
            python = install_llama_cpp(setting.get("openblas", False))
            variables = HUGE_PAGES | {"GGML_CPU_TILED_MM": str(int(setting.get("tiled", True)))}
            reports = reports_of(self.name, rival_command(python, "llama_cpp_speed", job, shared), variables)
            results += logged(self.name, list(zip(shared, reports, strict=False)))
        return results

    def rankings(self, job: Job, metrics: Sequence[str]) -> dict[str, list[Setting]]:
        """Each metric's settings, fastest first. They are kept beside the model's file, for later runs."""
        path = job.model.with_suffix(f".trials-{job.threads}-threads-{job.kv_bits}-bits.json")
        known: dict[str, list[Setting]] = json.loads(path.read_text()) if path.exists() else {}
        if unknown := [metric for metric in metrics if not known.get(metric)]:
            print(f"Trials on a few layers of {job.model}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=job.model.parent) as folder:
                small = Path(folder) / "cut.gguf"
                run_with_llama_cpp("llama_cpp_files", "cut", job.model, small)
                trials = self.run_trials(
                    replace(job, model=small, steps=TRIAL_STEPS, prefilled=False), unknown
                )
            known |= {metric: ranked(trials, metric) for metric in unknown}
            path.write_text(json.dumps(known) + "\n")
        return known

    def run_trials(self, job: Job, metrics: Sequence[str]) -> Results:
        """Tries one group of changes after another, each on the best setting so far."""
        trials: Results = []
        for groups in zip(*(self.changes(metric, job.kv_bits) for metric in metrics), strict=True):
            runs = []
            for metric, changes in zip(metrics, groups, strict=True):
                best = next(iter(ranked(trials, metric)), {})
                runs += [(metric, best | change) for change in changes]
            trials += self.measure(job, [run for index, run in enumerate(runs) if run not in runs[:index]])
        return trials

    def changes(self, metric: str, kv_bits: int) -> Iterator[list[Setting]]:
        """The groups of changes: to attention, to the matrix products, and to the size of a batch."""
        types = ["f16", "f32", *(["q8_0"] if kv_bits == 8 else [])]
        yield [{"flash_attention": flash, "kv": kv} for flash in (True, False) for kv in types]
        products: list[Setting] = [{"mmap": False}, {"mmap": False, "repack": False}]
        if metric.startswith("batch:"):
            products += [{"tiled": False}, {"tiled": False, "repack": False}]
        tokens = int(metric.partition(":")[2]) if is_prefill(metric) else 0
        sizes: list[Setting] = [{"ubatch": size} for size in (128, 256, 2048) if size <= tokens]
        if self.has_openblas and is_prefill(metric):
            products += [{"openblas": True}, {"openblas": True, "repack": False}]
        if self.has_openblas and tokens >= 2048:  # It widens the weights again for each batch.
            sizes.append({"openblas": True, "repack": False, "ubatch": 2048})
        yield products
        yield sizes


class Vllm:
    """It reads a checkpoint's safetensors, whatever the job's file."""

    name = "vLLM"

    def __init__(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint

    def best_runs(self, job: Job, metrics: Sequence[str]) -> list[Run]:
        rates = [metric for metric in metrics if metric.startswith(("prefill:", "decode:", "batch:"))]
        eager = [{"weights": weights, "compiled": False} for weights in ("float32", "float16", "bfloat16")]
        trials = self.measure(job, [(metric, setting) for setting in eager for metric in rates])
        if trials:
            compiled = ranked(trials, rates[0])[0] | {"compiled": True}
            trials += self.measure(job, [(metric, compiled) for metric in rates])
        return [(metric, setting) for metric in rates for setting in ranked(trials, metric)[:1]]

    def measure(self, job: Job, runs: Sequence[Run]) -> Results:
        python = DEPS / "vllm/bin/python"
        variables = {"LD_PRELOAD": vllm_preloads(), "PATH": f"{python.parent}:{os.environ['PATH']}"}
        results: Results = []
        for label in dict.fromkeys(describe(setting) for _, setting in runs):
            shared = [run for run in runs if describe(run[1]) == label]
            command = rival_command(python, "vllm_speed", replace(job, model=self.checkpoint), shared)
            reports = reports_of(self.name, command, variables)
            results += logged(self.name, [(run, report) for report in reports[-1:] for run in shared])
        return results
