"""A gateway under a cap of 1 GiB, offered far more than that."""

import asyncio
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.e2e.harness import CAP_BYTES, CAPPED, TIMEOUT_S, Process, eventually
from tests.e2e.mock_engine import Engine

HELLO = {"role": "user", "content": "Hello"}


class BusyEngine(Engine):
    """Takes calls, and fails them once `release` is set."""

    def __init__(self, **options):
        super().__init__(**options)
        self.release = asyncio.Event()

    async def answer(self, path, headers, text, writer):
        if len(text) < 10_000:
            return await super().answer(path, headers, text, writer)
        await self.release.wait()
        return writer.write(b"HTTP/1.1 400 .\r\nContent-Length: 0\r\n\r\n")


class EndlessEngine(Engine):
    async def answer(self, path, headers, text, writer):
        if b"Never stop" not in text:
            return await super().answer(path, headers, text, writer)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        chunk = {"choices": [{"index": 0, "delta": {"content": "x" * 60_000}}]}
        while True:
            writer.write(f"data: {json.dumps(chunk)}\n\n".encode())
            await writer.drain()
            await asyncio.sleep(0)


async def status_of(gateway, path, body):
    """Like curl, it stops sending when an answer comes."""
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)

    async def send():
        writer.write(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        )
        for start in range(0, len(body), 1 << 18):
            writer.write(body[start : start + (1 << 18)])
            await writer.drain()

    sending = asyncio.create_task(send())
    try:
        return int((await reader.readline()).split()[1])
    finally:
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)
        writer.transport.abort()


def flood(engines, gateway, path, body, count, on_quiet=lambda pending: None):
    """The statuses of `count` calls at once. `on_quiet` runs when the answers have stopped for a second."""

    async def call_all():
        pending = calls = {asyncio.create_task(status_of(gateway, path, body)) for _ in range(count)}
        while pending:
            ended, pending = await asyncio.wait(pending, timeout=1)
            if not ended and len(pending) < count:
                on_quiet(pending)
        return Counter("hung up" if call.cancelled() else call.result() for call in calls)

    return engines.run(asyncio.wait_for(call_all(), TIMEOUT_S))


def capped(reprise, *flags):
    return Process([*CAPPED, reprise, "serve", "--port", 0, *flags])


def assert_still_serving(server, gateway):
    eventually(lambda: gateway.metric("reprise_open_calls") == 0, "the calls to end")
    assert gateway.chat([HELLO]).usage.completion_tokens == 12
    assert "bad_alloc" not in server.log()
    peak_kib = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])
    print(f"peak: {peak_kib >> 10} MiB")
    assert peak_kib << 10 < CAP_BYTES


def image_chat(megabytes):
    image = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64," + "A" * (megabytes * 1_000_000)},
    }
    return {"messages": [{"role": "user", "content": [image]}]}


@pytest.mark.parametrize(
    ("path", "body", "count"),
    [
        ("/v1/chat/completions", lambda: image_chat(20), 250),
        ("/v1/messages", lambda: {"messages": [{"role": "user", "content": "word " * 400_000}]}, 900),
        ("/v1/responses", lambda: {"input": [{"role": "user", "content": ""}] * 10_000}, 900),
    ],
    ids=["images", "long prompts", "many messages"],
)
def test_requests_past_the_budget_get_429(reprise, engines, path, body, count):
    engine = engines.start(kind=BusyEngine, context_tokens=1 << 20)
    with capped(reprise, "--upstream", engine.url) as server:
        gateway = server.gateway()
        statuses = flood(
            engines,
            gateway,
            path,
            memoryview(json.dumps(body()).encode()),
            count,
            lambda _: engine.release.set(),
        )
        print(statuses)
        assert set(statuses) == {400, 529 if path == "/v1/messages" else 429}
        assert statuses[400] < count / 5
        assert_still_serving(server, gateway)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", {"messages": [HELLO], "system": "Never stop"}),
        ("/v1/responses", {"input": "Never stop"}),
    ],
)
def test_replies_without_end_fail_at_the_limit(reprise, engines, path, body):
    with capped(reprise, "--upstream", engines.start(kind=EndlessEngine).url) as server:
        gateway = server.gateway()
        status, text = gateway.fetch(path, json.dumps(body).encode())
        assert (status, "16 MiB" in text) == (502, True), text
        statuses = flood(engines, gateway, path, json.dumps(body).encode(), 100)
        print(statuses)
        assert set(statuses) <= {429, 502, 529}
        assert_still_serving(server, gateway)


def test_millions_of_parts_are_refused_before_they_take_memory(reprise, engines):
    body = json.dumps({"messages": [{"role": "user", "content": [0] * 2_000_000}] * 7}, separators=",:")
    with capped(reprise, "--upstream", engines.start().url) as server:
        gateway = server.gateway()
        status, text = gateway.fetch("/v1/chat/completions", body.encode())
        assert (status, "over 100000 parts" in text) == (400, True)
        assert_still_serving(server, gateway)


def test_a_built_in_worker_is_flooded(reprise, engines, tiny_model):
    body = {
        "messages": [{"role": "user", "content": "A heron stood in the reeds. " * 3000}],
        "ignore_eos": True,
    }
    with capped(reprise, "--model", tiny_model, "--threads", 1) as server:
        gateway = server.gateway()
        statuses = flood(
            engines,
            gateway,
            "/v1/chat/completions",
            json.dumps(body).encode(),
            8000,
            lambda pending: [call.cancel() for call in pending],
        )
        print(statuses)
        assert set(statuses) - {200} == {429, "hung up"}
        assert_still_serving(server, gateway)
