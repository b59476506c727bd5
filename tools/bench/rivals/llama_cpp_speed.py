"""llama.cpp's side of engine_speed.py, with the metrics of micro/engine_speed.cpp.

Its argument is a job in JSON. It prints a line of JSON for each run, which is a metric and a setting.
"""

import itertools
import json
import os
import random
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from tools.bench.processes import memory_kib

from .llama_cpp_context import DEFAULTS, Context, Model, Row, Setting

SEQUENCES = 8
CHUNK_TOKENS = 512
WARM_UP_TOKENS = 16

Job = dict[str, Any]


def prompt(context: Context, begin: int, end: int) -> list[Row]:
    """Random tokens. Only the context's last position has logits."""
    tokens = random.choices(range(context.model.vocabulary_size), k=end - begin)
    return [Row(token, at, has_logits=at == context.tokens - 1) for at, token in enumerate(tokens, begin)]


def fill_cache(context: Context, tokens: int, job: Job) -> None:
    """Unless the job asks for a real prefill, the cache holds zeros, which cost as much to attend to."""
    if tokens == 0:
        return
    sizes = (context.tokens, context.sequences)
    with closing(Context(context.model, context.setting, *sizes, is_hollow=not job["prefilled"])) as source:
        source.run(prompt(source, 0, tokens))
        context.copy_from(source)


def prefill(context: Context, count: int, job: Job) -> float:
    """Tokens a second for the middle `count` tokens of the prompt."""
    context.run(prompt(context, 0, min(WARM_UP_TOKENS, count)))
    context.clear()
    begin = (context.tokens - count) // 2
    fill_cache(context, begin, job)
    return count / context.run(prompt(context, begin, begin + count))


def decode(context: Context, job: Job) -> float:
    begin = context.tokens - job["steps"] - 1
    fill_cache(context, begin, job)
    sequences, vocabulary_size = range(context.sequences), context.model.vocabulary_size
    seconds = [
        context.run([Row(random.randrange(vocabulary_size), at, sequence, True) for sequence in sequences])
        for at in range(begin, context.tokens)
    ]
    # The first step pays for a new graph, so it does not count.
    return len(sequences) * len(seconds[1:]) / sum(seconds[1:])


def measure_rate(model: Model, metric: str, setting: Setting, job: Job) -> float:
    kind, _, length = metric.partition(":")
    tokens = int(length)
    with closing(Context(model, setting, tokens, SEQUENCES if kind == "batch" else 1)) as context:
        if kind == "prefill":
            return prefill(context, tokens, job)
        if kind == "chunk":
            return prefill(context, min(tokens, max(CHUNK_TOKENS, context.setting["ubatch"])), job)
        return decode(context, job)


def measure_load(path: Path, setting: Setting) -> dict[str, float]:
    """The process must be new. What Python holds is not counted."""
    python_kib, start = memory_kib(os.getpid()), time.perf_counter()
    with closing(Model(path, setting)) as model, closing(Context(model, setting, 1)) as context:
        context.run(prompt(context, 0, 1))
        return {
            "ready_s": time.perf_counter() - start,
            "peak_bytes": 1024 * (memory_kib(os.getpid(), "VmHWM") - python_kib),
            "resident_bytes": 1024 * (memory_kib(os.getpid()) - python_kib),
        }


def model_setting(run: tuple[str, Setting]) -> Setting:
    return {name: (DEFAULTS | run[1])[name] for name in ("repack", "mmap")}


def main() -> None:
    job = json.loads(sys.argv[1])
    path, threads = Path(job["model"]), {"threads": job["threads"]}
    metric, setting = job["runs"][0]
    if metric == "load":
        print(json.dumps(measure_load(path, setting | threads)))
        return
    for loading, runs in itertools.groupby(job["runs"], model_setting):
        with closing(Model(path, loading)) as model:
            for metric, setting in runs:
                print(json.dumps({metric: measure_rate(model, metric, setting | threads, job)}), flush=True)


if __name__ == "__main__":
    main()
