"""vLLM's side of engine_speed.py. It steps the engine in this process, with no server and no detokenizing."""

import json
import os
import random
import sys
import time
from typing import Any

SEQUENCES = 8


def start_engine(job: dict[str, Any]) -> Any:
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
        max_model_len=job["depth"] + 256,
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


def main() -> None:
    job = json.loads(sys.argv[1])
    engine = start_engine(job)
    warm_up = random.sample(range(10000), job["warm_up"] + 1)
    for sequences in (1, SEQUENCES):
        step_seconds(engine, warm_up, sequences, 3)
    prompt = random.sample(range(10000), job["depth"])
    alone = step_seconds(engine, prompt, 1, job["steps"] + 2)
    # These share the cached prompt's blocks, which favours vLLM: the other engines read eight copies.
    batched = step_seconds(engine, prompt, SEQUENCES, job["steps"] + 2)
    rates = {
        "prefill": job["depth"] / alone[0],
        "decode_1": job["steps"] / sum(alone[2:]),
        "decode_8": SEQUENCES * job["steps"] / sum(batched[2:]),
    }
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
