"""Measures TTFT after a long prefix that comes from a peer, a shard's RAM and a shard's disk.

Each node is a process. The measured worker has room for one prefix and no host tier, and two prefixes take
turns, so each must be fetched; asking again at once gives a device hit. Each figure is compared with a raw
transfer of as many bytes. Replies must equal the cold ones, log-probabilities included.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from tools.bench.client import Client, Completion
from tools.bench.processes import DEPS, MODEL, free_ports, running, ucx_bytes_per_s


def cluster_file(folder: Path, options: argparse.Namespace, http_port: int) -> Path:
    worker = f'type = "worker", threads = {options.threads}, host_tokens = 0'
    router = 'type = "router", policy = "round_robin"'
    actors = {
        "front": f'type = "gateway", http = "127.0.0.1:{http_port}" }}, {{ {router}',
        "peer": f"{worker}, kv_tokens = {3 * options.tokens}",
        "measured": f"{worker}, kv_tokens = {options.tokens + 32}",
        "ram": 'type = "shard", ram = "1GiB"',
        "disk": 'type = "shard", ram = "0", dir = "cache"',
    }
    nodes = (
        f'[nodes.{name}]\nlisten = "127.0.0.1:{port}"\nactors = [{{ {actors[name]} }}]\n'
        for name, port in zip(actors, free_ports(len(actors)), strict=True)
    )
    (folder / "cluster.toml").write_text(f'model = "{options.model}"\n' + "".join(nodes))
    return folder / "cluster.toml"


def link_seconds(size: int) -> float:
    """ucx_perftest's time for one message of this size, by whatever UCX picks on this machine."""
    program = shutil.which("ucx_perftest") or DEPS / "build/bin/ucx_perftest"
    return size / ucx_bytes_per_s(program, f"-t tag_bw -s {size} -n 30 -w 5", os.environ)


def drop_page_cache(files: list[Path]) -> None:
    for file in files:
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_seconds(files: list[Path], prepare: Callable[[], None], rounds: int) -> float:
    """The best time to read the files in turn, each into the same small buffer."""
    buffer = bytearray(files[0].stat().st_size)
    times = []
    for _ in range(rounds):
        prepare()
        start = time.monotonic()
        for file in files:
            with file.open("rb", buffering=0) as opened:
                opened.readinto(buffer)
        times.append(time.monotonic() - start)
    return min(times)


class Bench:
    def __init__(self, gateway: Client, options: argparse.Namespace) -> None:
        self.gateway, self.options = gateway, options
        self.prompts = [
            random.Random(seed).choices(range(100, 5000), k=options.tokens + 1) for seed in (1, 2)
        ]
        self.cold = [gateway.complete(prompt, 4) for prompt in self.prompts]

    def ask(self, which: int) -> Completion:
        reply = self.gateway.complete(self.prompts[which], 4)
        if reply.tokens != self.cold[which].tokens:
            sys.exit(f"the reply changed, with {reply.cached} cached")
        time.sleep(0.2)
        return reply

    def ask_each_twice(self, prepare: Callable[[], None] = lambda: None) -> list[Completion]:
        replies = []
        for which in (0, 1):
            prepare()
            replies += [self.ask(which), self.ask(which)]
        return replies

    def report(self, name: str, tier: str, raw_s: float, prepare: Callable[[], None] = lambda: None) -> None:
        self.ask_each_twice()
        replies = [reply for _ in range(self.options.rounds) for reply in self.ask_each_twice(prepare)]
        hits = [reply for reply in replies if reply.cached["device"] == self.options.tokens]
        fetches = [reply for reply in replies if reply not in hits]
        times = [reply.ttft_s for reply in fetches]
        fetch_s, hit_s = statistics.median(times), statistics.median(reply.ttft_s for reply in hits)
        cold_s = statistics.mean(reply.ttft_s for reply in self.cold)
        share = statistics.mean(reply.cached[tier] for reply in fetches) / self.options.tokens
        print(
            f"{name}: {1e3 * fetch_s:.0f} ms ({1e3 * min(times):.0f}-{1e3 * max(times):.0f}, "
            f"{len(times)} calls, {share:.0%} from there); raw {1e3 * raw_s:.0f} ms; "
            f"device hit {1e3 * hit_s:.0f} ms; "
            f"{fetch_s / (raw_s + hit_s):.2f} times their sum; {cold_s / fetch_s:.0f} times faster than cold "
            f"({cold_s:.1f} s)",
            flush=True,
        )


def measure(folder: Path, options: argparse.Namespace) -> None:
    (http_port,) = free_ports(1)
    file, gateway = cluster_file(folder, options, http_port), Client(http_port)
    with ExitStack() as stack:
        nodes: dict[str, subprocess.Popen[bytes]] = {}

        def run_only(*names: str) -> None:
            """Starts and stops nodes until only these and the front node run."""
            for name in {"front", *names} - nodes.keys():
                nodes[name] = stack.enter_context(running("node", file, name))
            for name in nodes.keys() - {"front", *names}:
                nodes.pop(name).terminate()
            gateway.await_members(len({"peer", "measured"} & {*names}), len({"ram", "disk"} & {*names}))

        run_only("peer")
        bench = Bench(gateway, options)
        run_only("peer", "disk")
        bench.ask_each_twice()
        time.sleep(2)
        files = sorted((folder / "cache").rglob("*.block"))
        half = files[: len(files) // 2]
        size = sum(file.stat().st_size for file in half)
        print(f"{options.tokens} tokens are {size / 1e6:.0f} MB")
        link_s = link_seconds(size)

        run_only("peer", "ram")
        bench.ask_each_twice()
        run_only("peer", "ram", "measured")
        bench.report("peer", "peer", link_s)
        run_only("ram", "measured")
        bench.report("shard's RAM", "shard", link_s)
        run_only("disk", "measured")
        for state, prepare in {"warm": lambda: None, "cold": lambda: drop_page_cache(files)}.items():
            bench.report(f"disk, {state} page cache", "disk", read_seconds(half, prepare, 5), prepare)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--folder", help="where to put the disk tier (default: the temporary folder)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        measure(Path(folder), options)


if __name__ == "__main__":
    main()
