"""What the benchmarks of a running Reprise share: its processes, and timed calls to it."""

import http.client
import json
import os
import random
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAM = Path(os.environ.get("REPRISE_BUILD", Path(__file__).parents[2] / "build")) / "apps/reprise/reprise"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATIENCE_S = 600
BLOCK_TOKENS = 16


class Refused(RuntimeError):
    """The server asked the caller to back off."""


@dataclass
class Reply:
    #: Each with its log-probability.
    tokens: list[tuple[str, float]]
    first_token_s: float
    cached: dict[str, int]
    #: When each event came. The last has only the usage.
    arrivals_s: list[float]
    #: For each token, the log-probabilities of the likeliest, in that order.
    top: list[dict[str, float]]
    #: The node whose worker finished it.
    node: str


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


@contextmanager
def running(*arguments: object) -> Iterator["subprocess.Popen[bytes]"]:
    settings = {"SPDLOG_LEVEL": "error", **os.environ}
    with subprocess.Popen([PROGRAM, *map(str, arguments)], env=settings) as process:
        try:
            yield process
        finally:
            process.terminate()


def cold_prompt(tokens: int) -> list[int]:
    return random.choices(range(100, 5000), k=tokens)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles: object) -> None:
    """Of a table in Markdown."""
    print_row(*titles)
    print("|---" * len(titles) + "|")


class Gateway:
    def __init__(self, port: int) -> None:
        self.port = port

    @contextmanager
    def response(
        self, path: str, body: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        try:
            link.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers or {})
            yield link.getresponse()
        finally:
            link.close()

    def values(self, metric: str) -> list[float]:
        with self.response("/metrics") as response:
            lines = response.read().decode()
        return [
            float(value) for value in re.findall(rf"^reprise_{metric}(?:{{.*}})? (\S+)$", lines, re.MULTILINE)
        ]

    def is_healthy(self) -> bool:
        with suppress(OSError), self.response("/health") as response:
            return response.status == 200
        return False

    def has_members(self, workers: int, shards: int = 0) -> bool:
        with suppress(OSError):
            ready = [pages for pages in self.values("worker_pages") if pages > 0]
            return (len(ready), len(self.values("shard_misses_total"))) == (workers, shards)
        return False

    def await_members(self, workers: int, shards: int = 0) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            time.sleep(0.2)
            if self.has_members(workers, shards):
                return time.sleep(0.5)
        raise TimeoutError(f"the cluster did not come to have {workers} workers and {shards} shards")

    def complete(
        self,
        prompt: Sequence[int],
        tokens: int,
        headers: Mapping[str, str] | None = None,
        top_tokens: int = 0,
        on_first_token: Callable[[], None] = lambda: None,
    ) -> Reply:
        body = {
            "prompt": prompt,
            "max_tokens": tokens,
            "temperature": 0,
            "ignore_eos": True,
            "logprobs": top_tokens,  # Even with 0, the first token is sent at once, whatever its bytes.
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        start = time.monotonic()
        with self.response("/v1/completions", body, headers) as response:
            first_token_s = time.monotonic() - start  # A stream's head comes with its first token.
            if response.status != 200:
                raise (Refused if response.status == 429 else RuntimeError)(response.read().decode())
            on_first_token()
            events, arrivals_s = [], []
            for line in filter(lambda line: line.startswith(b"data: {"), response):
                arrivals_s.append(time.monotonic() - start)
                events.append(json.loads(line[6:]))
        if not events or "reprise" not in events[-1]:
            raise RuntimeError(f"the reply broke off: {events[-1:]}")
        odds = [choice["logprobs"] for event in events for choice in event["choices"] if choice["logprobs"]]
        said = [pair for part in odds for pair in zip(part["tokens"], part["token_logprobs"], strict=True)]
        top = [likeliest for part in odds for likeliest in part["top_logprobs"]]
        source = events[-1]["reprise"]
        return Reply(
            said, first_token_s, source["cached"], arrivals_s, top, source["worker"].partition("/")[0]
        )
