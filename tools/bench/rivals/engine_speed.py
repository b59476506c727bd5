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
from pathlib import Path
from typing import Any

from tools.bench.processes import BUILD, DEPS, ROOT, build, model_folder, output_of
from tools.bench.rivals.real_engines import vllm_preloads
from tools.bench.tables import print_head, print_row

REPRISE_SPEED = "tools/bench/micro/engine_speed"
LLAMA_CPP_PINS = ["llama-cpp-python==0.3.38", "gguf==0.19.0", "huggingface_hub==2.8.0"]
#: For llama.cpp's virtual environment and its GGUF files.
SCRATCH = DEPS / "engine_speed"
DEPTH = 2048
STEPS = 16
TIMEOUT_S = 600  # A type that the CPU has no instruction for can take hours.
METRICS = {"prefill": "Prefill", "decode_1": "Decode, 1 sequence", "decode_8": "Decode, 8 sequences"}

Setting = dict[str, Any]
Rates = dict[str, float]


@dataclass
class Engine:
    """An engine, with the settings to try on it."""

    name: str
    command: Callable[[Setting, int], list[str]]
    settings: list[Setting]
    #: Changes that are tried on the setting with the best prefill.
    variations: list[Setting] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    def measure(self, setting: Setting, threads: int) -> Rates:
        """Tokens a second from one new process, or nothing if it fails."""
        command = ["timeout", "--verbose", str(TIMEOUT_S), *self.command(setting, threads)]
        run = subprocess.run(
            command, cwd=ROOT, env=os.environ | self.variables, capture_output=True, text=True
        )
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
        for best in best_of(trials)[:1]:
            for variation in self.variations:
                trials.append((best | variation, self.measure(best | variation, threads)))
        return best_of(trials)


def describe(setting: Setting) -> str:
    return " ".join(f"{name}={value}" for name, value in setting.items()) or "defaults"


def best_of(trials: list[tuple[Setting, Rates]]) -> list[Setting]:
    """The best setting for each metric, prefill's first, with no repeats."""
    best = []
    for metric in METRICS:
        scores = [(rates[metric], index) for index, (_, rates) in enumerate(trials) if metric in rates]
        if scores and (setting := trials[max(scores)[1]][0]) not in best:
            best.append(setting)
    return best


def install_llama_cpp() -> Path:
    """Gives the Python of a virtual environment with llama.cpp, which pip compiles for this CPU."""
    folder = SCRATCH / "llama.cpp"
    python, stamp, wanted = folder / "bin/python", folder / ".stamp", " ".join([str(folder), *LLAMA_CPP_PINS])
    if not stamp.exists() or stamp.read_text() != wanted:
        output_of(sys.executable, "-m", "venv", "--clear", folder)
        install = [str(python), "-m", "pip", "install", "--disable-pip-version-check", *LLAMA_CPP_PINS]
        subprocess.run(install, check=True, stdout=sys.stderr)
        stamp.write_text(wanted)
    return python


def prepare(with_vllm: bool) -> list[Engine]:
    build(REPRISE_SPEED)
    llama_python = install_llama_cpp()
    program, model = str(BUILD / REPRISE_SPEED), str(model_folder(llama_python))
    job = {"model": model, "scratch": str(SCRATCH), "depth": DEPTH, "steps": STEPS, "warm_up": 64}

    def rival(*start: object) -> Callable[[Setting, int], list[str]]:
        return lambda setting, threads: [*map(str, start), json.dumps(job | setting | {"threads": threads})]

    engines = [
        Engine("Reprise", lambda _, threads: [program, model, str(threads), str(DEPTH), str(STEPS)], [{}]),
        Engine(
            "llama.cpp",
            rival(llama_python, "-m", "tools.bench.rivals.llama_cpp_speed"),
            [
                {"weights": weights, "flash_attention": flash, "ubatch": 512}
                for weights in ("q8_0", "f16", "bf16", "f32")
                for flash in (True, False)
            ],
            [{"ubatch": 128}, {"ubatch": 256}, {"ubatch": 2048}, {"kv": "f32"}],
        ),
    ]
    if with_vllm:
        vllm_python = DEPS / "vllm/bin/python"
        output_of(ROOT / "tools/setup", "vllm")
        engines.append(
            Engine(
                "vLLM",
                rival(vllm_python, "tools/bench/rivals/vllm_speed.py"),
                [{"weights": weights, "compiled": False} for weights in ("float32", "float16", "bfloat16")],
                [{"compiled": True}],
                {"LD_PRELOAD": vllm_preloads(), "PATH": f"{vllm_python.parent}:{os.environ['PATH']}"},
            )
        )
    return engines


def compare(tuned: list[tuple[Engine, Setting]], names: list[str], threads: int, rounds: int) -> None:
    """Runs the engines in turns, so that drift in the machine's speed affects them all."""
    samples: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for engine, setting in tuned:
            for metric, rate in engine.measure(setting, threads).items():
                samples[metric, engine.name][describe(setting)].append(rate)

    print()
    print_head(f"Threads: {threads}", "Engine", "Tokens/s, median (range)", "Reprise's lead", "Setting")
    for metric, title in METRICS.items():
        ours = samples[metric, "Reprise"]["defaults"]
        if not ours:
            sys.exit("Reprise did not run")
        for name in names:
            if not (by_setting := samples[metric, name]):
                print_row(title, name, "did not run", "", "")
                continue
            label, rates = max(by_setting.items(), key=lambda item: statistics.median(item[1]))
            median = statistics.median(rates)
            lead = "" if rates is ours else f"{statistics.median(ours) / median:.2f}x"
            figures = f"{median:.1f} ({min(rates):.1f}-{max(rates):.1f})"
            print_row(title, name, figures, lead, label)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="how often each engine's best settings are run")
    parser.add_argument("--no-vllm", action="store_true", help="saves most of the time, and 7 GB of disk")
    options = parser.parse_args()
    if min(options.rounds, *options.threads) < 1:
        parser.error("--threads and --rounds must be at least 1")
    try:
        engines = prepare(with_vllm=not options.no_vllm)
    except subprocess.CalledProcessError as failure:
        sys.exit(f"Setting up failed: {failure}")
    tuned = [(entry, setting) for entry in engines for setting in entry.best_settings(max(options.threads))]
    for threads in options.threads:
        compare(tuned, [entry.name for entry in engines], threads, options.rounds)


if __name__ == "__main__":
    main()
