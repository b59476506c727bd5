"""Measures what the built-in workers' techniques give a real `reprise serve`.

speculation  the same calls with and without speculative decoding, in turns
roles        inter-token latency beside long cold prompts, with and without prefill/decode disaggregation
overhead     the CPU time spent outside the engine, on a busy worker
"""

import argparse
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from tools.bench.client import Client, cold_prompt
from tools.bench.processes import bench, serving
from tools.bench.tables import print_head, print_row

#: The text that the editing tasks send. The published figures depend on it.
CODE = """```python
def await_members(self, workers: int, shards: int = 0) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        time.sleep(0.2)
        if self.has_members(workers, shards):
            return time.sleep(0.5)
    raise TimeoutError(f"the cluster did not come to have {workers} workers and {shards} shards")
```"""


@dataclass
class Task:
    name: str
    request: str
    temperature: float
    concurrency: int = 1


EDIT = f"{CODE}\nRewrite this function with `deadline` renamed to `limit`. Change nothing else."
ESSAY = "Write an essay on why rivers matter to cities."
TASKS = [
    Task("Edit a function", EDIT, 0),
    Task("Edit a function, sampled", EDIT, 0.7),
    Task("Edit a function, 8 at once", EDIT, 0, 8),
    Task("Edit a function, 32 at once", EDIT, 0, 32),
    Task("An essay, sampled", ESSAY, 1),
    Task("An essay after unrelated code, sampled", f"{CODE}\nThat is all about code. {ESSAY}", 1),
    Task("An essay, sampled, 8 at once", ESSAY, 1, 8),
]


def run_task(gateway: Client, task: Task, seed: int, max_tokens: int) -> tuple[list[str], float]:
    """The replies, and how long they took."""

    def reply(nth: int) -> str:
        body = {
            "messages": [{"role": "user", "content": task.request}],
            "temperature": task.temperature,
            "seed": 100 * seed + nth,
            "max_tokens": max_tokens,
        }
        return str(gateway.json("/v1/chat/completions", body)["choices"][0]["message"]["content"])

    start = time.monotonic()
    with ThreadPoolExecutor(task.concurrency) as pool:
        return list(pool.map(reply, range(task.concurrency))), time.monotonic() - start


def speculation(rounds: int) -> None:
    print_head("Task", "Tokens/s without", "Speedup, median (range)", "Drafted", "Accepted")
    with serving("--draft-tokens", 0) as (plain, _), serving() as (drafting, _):

        def totals() -> Counter[str]:
            names = ("generated_tokens", "guessed_tokens", "right_guesses")
            metrics = drafting.metrics()
            return Counter({name: int(metrics.total(f"worker_{name}_total")) for name in names})

        for task in TASKS:
            for gateway in (plain, drafting):
                run_task(gateway, task, 0, 2)  # So that the prompt is cached, as an agent's is.
            before, plain_s, ratios = totals(), 0.0, []
            for seed in range(rounds if task.concurrency == 1 else (rounds + 1) // 2):
                order = (plain, drafting) if seed % 2 else (drafting, plain)
                runs = {gateway: run_task(gateway, task, seed, 128) for gateway in order}
                if runs[plain][0] != runs[drafting][0]:
                    raise RuntimeError(f"speculative decoding changed a reply: {runs}")
                plain_s += runs[plain][1]
                ratios.append(runs[plain][1] / runs[drafting][1])
            counts = totals() - before
            speedup = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
            tokens = counts["generated_tokens"]
            shares = (f"{counts[name] / tokens:.2f}" for name in ("guessed_tokens", "right_guesses"))
            print_row(task.name, round(tokens / plain_s), speedup, *shares)


def reply_gaps_ms(gateway: Client) -> list[float]:
    """The inter-token latencies of two concurrent replies."""
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda _: gateway.complete(cold_prompt(16), 500), range(2)))
    return [1000 * (late - early) for reply in replies for early, late in pairwise(reply.arrivals_s[:-1])]


def gaps_among_prompts_ms(gateway: Client, tokens: int, ttfts_s: list[float]) -> list[float]:
    """Each prompt is sent when the one before it has been answered."""
    done = threading.Event()

    def send_prompts() -> None:
        while not done.wait(0.05):
            ttfts_s.append(gateway.complete(cold_prompt(tokens), 4).ttft_s)

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send_prompts)
        gaps = reply_gaps_ms(gateway)
        done.set()
        sender.result()
    return gaps


def roles(rounds: int, tokens: int) -> None:
    print_head("Workers", "ITL p50 / p99, idle", "Among prompts", "Ratio of p99", "Prompts' TTFT")
    for name, prefill_workers in (("Two mixed", 0), ("One prefill, one decode", 1)):
        flags = ("--threads", 1, "--draft-tokens", 0, "--prefill-workers", prefill_workers)
        with serving(*flags, workers=2) as (gateway, _):
            gateway.complete(cold_prompt(2048), 4)
            idle: list[float] = []
            busy: list[float] = []
            ttfts_s: list[float] = []
            for _ in range((rounds + 1) // 2):
                idle += reply_gaps_ms(gateway)
                busy += gaps_among_prompts_ms(gateway, tokens, ttfts_s)
        idle, busy = (statistics.quantiles(gaps, n=100) for gaps in (idle, busy))
        print_row(
            name,
            *(f"{gaps[49]:.0f} / {gaps[98]:.0f} ms" for gaps in (idle, busy)),
            f"{busy[98] / idle[98]:.2f}",
            f"{statistics.median(ttfts_s):.1f} s",
        )


def cpu_times_ns(process_id: int) -> Counter[bool]:
    """The CPU time of the engine's threads (key True) and of all other threads (key False)."""
    times: Counter[bool] = Counter()
    for thread in Path(f"/proc/{process_id}/task").iterdir():
        is_engine = (thread / "comm").read_text().strip() == "reprise-engine"
        times[is_engine] += int((thread / "schedstat").read_text().split()[0])
    return times


def overhead() -> None:
    loads = {"`reprise bench agents`": "agents"}
    for name, count in {"1 stream": 1, "8 streams": 8, "32 streams": 32}.items():
        loads[name] = f"fanout --agents {count} --seed {count} --words 1 --reply-tokens 300"
    print_head("Load", "Engine, s", "Actors, HTTP and scheduling, s", "Share")
    with serving("--draft-tokens", 0) as (gateway, process_id):
        for name, load in loads.items():
            before = cpu_times_ns(process_id)
            bench(gateway.url, *load.split())
            spent = cpu_times_ns(process_id) - before
            engine_s, other_s = spent[True] / 1e9, spent[False] / 1e9
            print_row(name, f"{engine_s:.1f}", f"{other_s:.2f}", f"{other_s / (engine_s + other_s):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["speculation", "roles", "overhead"])
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=7, metavar="N")
    parser.add_argument("--prompt-tokens", type=int, default=2048, metavar="N", help="for roles")
    options = parser.parse_args()
    if options.part == "speculation":
        speculation(options.rounds)
    elif options.part == "roles":
        roles(options.rounds, options.prompt_tokens)
    else:
        overhead()


if __name__ == "__main__":
    main()
