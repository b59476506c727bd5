#!/usr/bin/env python3
"""Measures what the built-in workers' techniques give a real `reprise serve`.

speculation  the same calls with guessing and without, in turns
roles        the gaps in two replies among long cold prompts, with a prefill worker and without
overhead     the CPU time of all that is not the engine, on a busy worker
"""

import argparse
import inspect
import json
import statistics
import subprocess
import textwrap
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from serving import MODEL, PROGRAM, Gateway, cold_prompt, free_ports, print_head, print_row, running


@contextmanager
def served(*flags: object, workers: int = 1) -> Iterator[tuple[Gateway, int]]:
    """A server and its process id."""
    (port,) = free_ports(1)
    with running("serve", "--model", MODEL, "--port", port, "--workers", workers, *flags) as process:
        gateway = Gateway(port)
        gateway.await_members(workers)
        yield gateway, process.pid


@dataclass
class Task:
    name: str
    request: str
    temperature: float
    at_once: int = 1


def tasks() -> list[Task]:
    code = f"```python\n{textwrap.dedent(inspect.getsource(Gateway.await_members))}```"
    edit = f"{code}\nRewrite this function with `deadline` renamed to `limit`. Change nothing else."
    essay = "Write an essay on why rivers matter to cities."
    return [
        Task("Edit a function", edit, 0),
        Task("Edit a function, sampled", edit, 0.7),
        Task("Edit a function, 8 at once", edit, 0, 8),
        Task("Edit a function, 32 at once", edit, 0, 32),
        Task("An essay, sampled", essay, 1),
        Task("An essay after unrelated code, sampled", f"{code}\nThat is all about code. {essay}", 1),
        Task("An essay, sampled, 8 at once", essay, 1, 8),
    ]


def run_task(gateway: Gateway, task: Task, seed: int, max_tokens: int) -> tuple[list[str], float]:
    """The replies, and how long they took."""

    def reply(nth: int) -> str:
        body = {
            "messages": [{"role": "user", "content": task.request}],
            "temperature": task.temperature,
            "seed": 100 * seed + nth,
            "max_tokens": max_tokens,
        }
        with gateway.response("/v1/chat/completions", body) as response:
            return str(json.load(response)["choices"][0]["message"]["content"])

    start = time.monotonic()
    with ThreadPoolExecutor(task.at_once) as pool:
        return list(pool.map(reply, range(task.at_once))), time.monotonic() - start


def speculation(rounds: int) -> None:
    print_head("Task", "Tokens/s without", "Speed with guessing, median (range)", "Guessed", "Right")
    with served("--draft-tokens", 0) as (plain, _), served() as (guessing, _):

        def totals() -> Counter[str]:
            names = ("generated_tokens", "guessed_tokens", "right_guesses")
            return Counter({name: int(sum(guessing.values(f"worker_{name}_total"))) for name in names})

        for task in tasks():
            for gateway in (plain, guessing):
                run_task(gateway, task, 0, 2)  # So that the prompt is cached, as an agent's is.
            before, plain_s, ratios = totals(), 0.0, []
            for seed in range(rounds if task.at_once == 1 else (rounds + 1) // 2):
                order = (plain, guessing) if seed % 2 else (guessing, plain)
                runs = {gateway: run_task(gateway, task, seed, 128) for gateway in order}
                if runs[plain][0] != runs[guessing][0]:
                    raise RuntimeError(f"guessing changed a reply: {runs}")
                plain_s += runs[plain][1]
                ratios.append(runs[plain][1] / runs[guessing][1])
            made = totals() - before
            print_row(
                task.name,
                round(made["generated_tokens"] / plain_s),
                f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})",
                *(
                    f"{made[name] / made['generated_tokens']:.2f}"
                    for name in ("guessed_tokens", "right_guesses")
                ),
            )


def reply_gaps_ms(gateway: Gateway) -> list[float]:
    """Of two replies at once."""
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda _: gateway.complete(cold_prompt(16), 500), range(2)))
    return [1000 * (late - early) for reply in replies for early, late in pairwise(reply.arrivals_s[:-1])]


def gaps_among_prompts_ms(gateway: Gateway, tokens: int, first_tokens_s: list[float]) -> list[float]:
    """Each prompt is sent when the one before it has been answered."""
    done = threading.Event()

    def send_prompts() -> None:
        while not done.wait(0.05):
            first_tokens_s.append(gateway.complete(cold_prompt(tokens), 4).first_token_s)

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send_prompts)
        gaps = reply_gaps_ms(gateway)
        done.set()
        sender.result()
    return gaps


def roles(rounds: int, tokens: int) -> None:
    print_head("Workers", "Gap p50 / p99, idle", "Among prompts", "Ratio of p99", "Prompts' first token")
    for name, prefill_workers in (("Two mixed", 0), ("One prefill, one decode", 1)):
        flags = ("--threads", 1, "--draft-tokens", 0, "--prefill-workers", prefill_workers)
        with served(*flags, workers=2) as (gateway, _):
            gateway.complete(cold_prompt(2048), 4)
            idle: list[float] = []
            busy: list[float] = []
            first_tokens_s: list[float] = []
            for _ in range((rounds + 1) // 2):
                idle += reply_gaps_ms(gateway)
                busy += gaps_among_prompts_ms(gateway, tokens, first_tokens_s)
        idle, busy = (statistics.quantiles(gaps, n=100) for gaps in (idle, busy))
        print_row(
            name,
            *(f"{gaps[49]:.0f} / {gaps[98]:.0f} ms" for gaps in (idle, busy)),
            f"{busy[98] / idle[98]:.2f}",
            f"{statistics.median(first_tokens_s):.1f} s",
        )


def cpu_times_ns(process_id: int) -> Counter[bool]:
    """Of the engine's threads, under True, and of the others."""
    times: Counter[bool] = Counter()
    for thread in Path(f"/proc/{process_id}/task").iterdir():
        is_engine = (thread / "comm").read_text().strip() == "reprise-engine"
        times[is_engine] += int((thread / "schedstat").read_text().split()[0])
    return times


def overhead() -> None:
    def agents(gateway: Gateway) -> None:
        command = [str(PROGRAM), "bench", "agents", "--url", f"http://127.0.0.1:{gateway.port}"]
        subprocess.run(command, check=True, capture_output=True)

    def streams(gateway: Gateway, count: int) -> None:
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda _: gateway.complete(cold_prompt(16), 300), range(count)))

    print_head("Load", "Engine, s", "Actors, HTTP and scheduling, s", "Share")
    with served("--draft-tokens", 0) as (gateway, process_id):
        for name, count in (
            ("`reprise bench agents`", 0),
            ("1 stream", 1),
            ("8 streams", 8),
            ("32 streams", 32),
        ):
            before = cpu_times_ns(process_id)
            streams(gateway, count) if count else agents(gateway)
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
