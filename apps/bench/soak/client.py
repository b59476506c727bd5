"""One call over HTTP. It is never retried."""

import http.client
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

from .apis import PATHS, BrokenReply, Question, read_stream, read_whole, request_body
from .records import Answer

CALL_PATIENCE_S = 120


@dataclass(frozen=True)
class Manner:
    """All of a request that must not change its answer."""

    api: str = "chat"
    is_streamed: bool = False
    user: str = "reference"
    salt: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    hang_up_after: int | None = None


def until(deadline: float, lines: Iterable[bytes]) -> Iterator[bytes]:
    """A stream that is stuck still has keep-alives, so the socket's time-out would never end it."""
    for line in lines:
        if time.monotonic() > deadline:
            raise TimeoutError(f"no end after {CALL_PATIENCE_S} s")
        yield line


def ask(port: int, question: Question, manner: Manner) -> Answer:
    body = request_body(manner.api, question, manner.user, manner.is_streamed) | {"cache_salt": manner.salt}
    deadline = time.monotonic() + CALL_PATIENCE_S
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=CALL_PATIENCE_S)) as link:
        link.request("POST", PATHS[manner.api], json.dumps(body), dict(manner.headers))
        with link.getresponse() as response:
            if response.status != 200:
                raise BrokenReply(f"{response.status} {response.read().decode()}")
            if manner.is_streamed:
                return read_stream(until(deadline, response), manner.hang_up_after)
            return read_whole(manner.api, json.load(response))
