"""vLLM's side of engine_speed.py. It steps the engine in this process, with no server and no detokenizing."""

import json
import os
import random
import sys
import time
from pathlib import Path
from typing import Any

SEQUENCES = 8
WARM_UP_TOKENS = 65


def start_engine(job: dict[str, Any], context_tokens: int) -> Any:
    cores = sorted(os.sched_getaffinity(0))[: job["threads"]]
    # The thread settings are those that vLLM gives its worker processes.
    os.environ.update(
        OMP_NUM_THREADS=str(job["threads"]),
        KMP_AFFINITY=f"granularity=fine,explicit,proclist=[{','.join(map(str, cores))}]",
        KMP_BLOCKTIME="5",
        KMP_TPAUSE="0",
        VLLM_CPU_KVCACHE_SPACE="1",
        VLLM_ENABLE_V1_MULTIPROCESSING="0",
        VLLM_NO_USAGE_STATS="1",
    )
    from vllm import LLM  # It reads the variables as it loads.

    return LLM(
        job["model"],
        dtype=job["weights"],
        enforce_eager=not job["compiled"],
        skip_tokenizer_init=True,
        enable_prefix_caching=True,
        max_model_len=context_tokens,
        max_num_seqs=SEQUENCES,
        distributed_executor_backend="uni",
    ).llm_engine


def step_seconds(engine: Any, prompt: list[int], sequences: int, tokens: int) -> list[float]:
    """The time from each round of tokens to the next, the first being the prefill."""
    from vllm import SamplingParams

    sampling = SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True, detokenize=False)
    for sequence in range(sequences):
        engine.add_request(f"{time.monotonic_ns()}-{sequence}", {"prompt_token_ids": prompt}, sampling)
    seconds = []
    start = time.perf_counter()
    while engine.has_unfinished_requests():
        if engine.step():
            seconds.append(time.perf_counter() - start)
            start = time.perf_counter()
    if len(seconds) != tokens:
        raise RuntimeError(f"{tokens} tokens took {len(seconds)} rounds, so the sequences were not batched")
    return seconds


def measure(engine: Any, depth: int, steps: int) -> dict[str, float]:
    """Decoding goes on from a real prefill, so it ends a little past `depth` if the context has room."""
    length = min(depth, engine.model_config.max_model_len - steps - 2)
    prompt = random.choices(range(10000), k=length)
    alone = step_seconds(engine, prompt, 1, steps + 2)
    # These share the cached prompt's blocks, which favours vLLM: the other engines read eight copies.
    batched = step_seconds(engine, prompt, SEQUENCES, steps + 2)
    return {
        f"prefill:{depth}": length / alone[0],
        f"decode:{depth}": steps / sum(alone[2:]),
        f"batch:{depth}": SEQUENCES * steps / sum(batched[2:]),
    }


def main() -> None:
    """All of the job's runs have the same setting."""
    job = json.loads(sys.argv[1])
    depths = {int(metric.partition(":")[2]) for metric, _ in job["runs"]}
    context = json.loads((Path(job["model"]) / "config.json").read_text())["max_position_embeddings"]
    engine = start_engine(job | job["runs"][0][1], min(max(depths) + 256, context))
    warm_up = random.sample(range(10000), WARM_UP_TOKENS)
    for sequences in (1, SEQUENCES):
        step_seconds(engine, warm_up, sequences, 3)
    rates: dict[str, float] = {}
    for depth in depths:
        rates |= measure(engine, depth, job["steps"])
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
