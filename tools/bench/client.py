"""The HTTP client of the benchmarks, the GPU stages and the soak test.

Generate load with `reprise bench` (`processes.bench`). Use this client only for what that cannot do: send
exact token ids or text, compare replies bit for bit, act in mid-stream, or count refusals without retrying.
"""

import http.client
import json
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

BLOCK_TOKENS = 16

Json = Mapping[str, Any]


class CallFailed(RuntimeError):
    """The server answered with an error, or its stream ended early."""


class Overloaded(CallFailed):
    """The server answered 429."""


@dataclass
class Completion:
    """A streamed reply from /v1/completions, with its timing."""

    #: Each token's text and logprob.
    tokens: list[tuple[str, float]]
    ttft_s: float
    #: Cached prompt tokens, by tier.
    cached: dict[str, int]
    #: When each event arrived. The last event has only the usage.
    arrivals_s: list[float]
    #: The top logprobs at each position, likeliest first.
    top: list[dict[str, float]]
    #: The node whose worker finished the reply.
    node: str


@dataclass
class Metrics:
    """One scrape of /metrics. Names are given without their `reprise_` prefix."""

    text: str

    def series(self, name: str) -> dict[str, float]:
        """The metric's values, keyed by their labels."""
        found = re.findall(rf"^reprise_{name}({{.*}})? (\S+)$", self.text, re.MULTILINE)
        return {labels: float(value) for labels, value in found}

    def total(self, name: str, label: str = "") -> float:
        return sum(value for labels, value in self.series(name).items() if label in labels)


def cold_prompt(tokens: int) -> list[int]:
    return random.choices(range(100, 5000), k=tokens)


def read_events(lines: Iterable[bytes], timeout_s: float) -> Iterator[Json]:
    """Parses the server-sent events of any of the three APIs. Raises `CallFailed` on an error event, or if
    the stream stops before its final event."""
    # A stuck stream still has keep-alives, so the socket's timeout would never fire.
    deadline = time.monotonic() + timeout_s
    has_ended = False
    for line in lines:
        if time.monotonic() > deadline:
            raise TimeoutError(f"the stream did not end in {timeout_s} s")
        has_ended |= line.strip() == b"data: [DONE]"
        if line.startswith(b"data: {"):
            event = json.loads(line.removeprefix(b"data: "))
            if event.get("error") or event.get("type") in ("error", "response.failed"):
                raise CallFailed(json.dumps(event))
            has_ended |= event.get("type") in ("message_stop", "response.completed", "response.incomplete")
            yield event
    if not has_ended:
        raise CallFailed("the stream ended early")


class Client:
    """Calls one server on loopback, on a new connection each time. It never retries."""

    def __init__(self, port: int, timeout_s: float = 600) -> None:
        self.port, self.timeout_s = port, timeout_s
        self.url = f"http://127.0.0.1:{port}"

    @contextmanager
    def request(
        self, path: str, body: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        """Sends a GET, or a POST if there is a body."""
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        with closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=self.timeout_s)
        ) as connection:
            connection.request(method, path, text, {"content-type": "application/json", **(headers or {})})
            with connection.getresponse() as response:
                yield response

    @contextmanager
    def call(
        self, path: str, body: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        """Like `request`, but raises `CallFailed` unless the status is 200."""
        with self.request(path, body, headers) as response:
            if response.status != 200:
                error = Overloaded if response.status == 429 else CallFailed
                raise error(f"{response.status} {response.read().decode()}")
            yield response

    def json(self, path: str, body: Json | None = None) -> Any:
        with self.call(path, body) as response:
            return json.load(response)

    def succeeds(self, path: str = "/health", body: Json | None = None) -> bool:
        with suppress(CallFailed, OSError, http.client.HTTPException), self.call(path, body) as response:
            response.read()
            return True
        return False

    def metrics(self) -> Metrics:
        with self.call("/metrics") as response:
            return Metrics(response.read().decode())

    def has_members(self, workers: int, shards: int = 0) -> bool:
        with suppress(CallFailed, OSError):
            metrics = self.metrics()
            ready = sum(pages > 0 for pages in metrics.series("worker_pages").values())
            return (ready, len(metrics.series("shard_misses_total"))) == (workers, shards)
        return False

    def await_members(self, workers: int, shards: int = 0) -> None:
        deadline = time.monotonic() + self.timeout_s
        while time.monotonic() < deadline:
            time.sleep(0.2)
            if self.has_members(workers, shards):
                return time.sleep(0.5)
        raise TimeoutError(f"the cluster did not reach {workers} workers and {shards} shards")

    def complete(
        self,
        prompt: Sequence[int],
        tokens: int,
        headers: Mapping[str, str] | None = None,
        top_tokens: int = 0,
        on_first_token: Callable[[], None] = lambda: None,
    ) -> Completion:
        body = {
            "prompt": prompt,
            "max_tokens": tokens,
            "temperature": 0,
            "ignore_eos": True,
            "logprobs": top_tokens,  # Even 0 makes the server send a token that is not whole UTF-8 at once.
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        start = time.monotonic()
        with self.call("/v1/completions", body, headers) as response:
            ttft_s = time.monotonic() - start  # Reprise sends the headers with the first token.
            on_first_token()
            events, arrivals_s = [], []
            for event in read_events(response, self.timeout_s):
                arrivals_s.append(time.monotonic() - start)
                events.append(event)
        parts = [choice["logprobs"] for event in events for choice in event["choices"] if choice["logprobs"]]
        pairs = [pair for part in parts for pair in zip(part["tokens"], part["token_logprobs"], strict=True)]
        top = [likeliest for part in parts for likeliest in part["top_logprobs"]]
        source = events[-1]["reprise"]
        return Completion(
            pairs, ttft_s, source["cached"], arrivals_s, top, source["worker"].partition("/")[0]
        )
