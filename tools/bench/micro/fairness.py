"""Measures a real `reprise serve` under more work than it can do.

shares    tenants weighted 1:2:4 always have calls waiting; the lightest fans out into many flows
overload  unrelated calls come at ten times the server's capacity, and then stop
"""

import argparse
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from tools.bench.client import Client, Completion, Overloaded, cold_prompt
from tools.bench.processes import MODEL, memory_kib, serving

WEIGHTS = {"light": 1, "middle": 2, "heavy": 4}


def shares(gateway: Client, seconds: float) -> None:
    served: list[str] = []
    done = threading.Event()

    def keep_calling(tenant: str) -> None:
        while not done.is_set():
            session = str(random.random()) if tenant == "light" else "one"
            headers = {"x-api-key": f"key-of-{tenant}", "x-reprise-class": "agent"}
            gateway.complete(cold_prompt(64), 4, headers | {"x-reprise-session": session})
            served.append(tenant)

    callers = [*WEIGHTS] * 64  # Enough to keep every tenant backlogged.
    with ThreadPoolExecutor(len(callers)) as pool:
        tasks = [pool.submit(keep_calling, tenant) for tenant in callers]
        time.sleep(10)
        first = len(served)
        time.sleep(seconds)
        counts = Counter(served[first:])
        done.set()
    for task in tasks:
        task.result()
    for tenant, weight in WEIGHTS.items():
        fair_calls = counts.total() * weight / sum(WEIGHTS.values())
        print(
            f"weight {weight}: {counts[tenant]} calls, {counts[tenant] / fair_calls - 1:+.1%} from its share"
        )


def overload(gateway: Client, seconds: float, process_id: int) -> None:
    def call() -> Completion:
        return gateway.complete(cold_prompt(200), 4)

    normal_s = statistics.median(call().ttft_s for _ in range(8))
    with ThreadPoolExecutor(1024) as pool:
        start = time.monotonic()
        for task in [pool.submit(call) for _ in range(32)]:
            task.result()
        capacity = 32 / (time.monotonic() - start)

        calls: list[Future[Completion]] = []
        memory: dict[int, int] = {}
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < seconds:
            calls.append(pool.submit(call))
            memory[int(6 * elapsed / seconds)] = memory_kib(process_id) // 1000
            time.sleep(max(0, len(calls) / (10 * capacity) - (time.monotonic() - start)))

        end = time.monotonic()
        while True:
            recovery_s = time.monotonic() - end
            with suppress(Overloaded):
                if call().ttft_s < 1.5 * normal_s:
                    break
            time.sleep(0.1)
    outcomes = Counter(type(task.exception()).__name__ if task.exception() else "answered" for task in calls)
    print(f"capacity {capacity:.1f} calls/s, TTFT {normal_s:.2f} s")
    print(f"{len(calls)} calls: {dict(outcomes)}")
    print(f"resident MB at the end of each sixth: {list(memory.values())}")
    print(f"the first call within 1.5 times the normal latency was sent {recovery_s:.1f} s after the end")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenario", choices=["shares", "overload"])
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()

    # A small pool is full from the start, so any growth in memory is not the cache's.
    flags = ["--model", options.model, "--kv-tokens", 8192, "--host-tokens", 0]
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as tenants:
        for name, weight in WEIGHTS.items():
            print(f'[tenants.{name}]\nweight = {weight}\nkeys = ["key-of-{name}"]', file=tenants, flush=True)
        if options.scenario == "shares":
            with serving(*flags, "--tenants", tenants.name) as (gateway, _):
                shares(gateway, options.seconds)
        else:
            with serving(*flags) as (gateway, process_id):
                overload(gateway, options.seconds, process_id)


if __name__ == "__main__":
    main()
