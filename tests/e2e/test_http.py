"""HTTP as clients really speak it, on raw sockets."""

import gzip
import http.client
import json
import select
import socket
from contextlib import ExitStack

import pytest

from tests.e2e.harness import CAPPED, TIMEOUT_S, eventually

BODY = b'{"prompt": "Once", "max_tokens": 2}'
POST = b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n"


def connect(gateway, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", gateway.port), TIMEOUT_S, (source, 0))


def post(body, header=b""):
    return POST + (header and header + b"\r\n") + b"Content-Length: %d\r\n\r\n" % len(body) + body


def answer_to(gateway, request):
    with connect(gateway) as link:
        link.sendall(request)
        response = http.client.HTTPResponse(link)
        response.begin()
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("request_bytes", "status", "words"),
    [
        (post(BODY), 200, "text_completion"),
        (post(b"\xef\xbb\xbf" + BODY), 200, "text_completion"),
        (
            POST + b"TRANSFER-ENCODING: Chunked\r\n\r\n%X;a=b\r\n%s\r\n0\r\nA: b\r\n\r\n" % (len(BODY), BODY),
            200,
            "text_completion",
        ),
        (post(b'{"prompt": "a", "stream": true}').replace(b"1.1", b"1.0"), 200, "data: [DONE]"),
        (b"GET /health?verbose HTTP/1.1\r\n\r\n", 200, "ok"),
        (post(b'{"prompt": "'), 400, "not valid JSON"),
        (post(b'{"prompt": "\xff"}'), 400, "UTF-8"),
        (post(b'{"prompt": "cut \\ud83d"}'), 200, "text_completion"),
        (b"GET http://x/health HTTP/1.1\r\n\r\n", 200, "ok"),
        (post(b"\r\n" + BODY.replace(b", ", b",\r\n\r\n") + b"\r\n"), 200, "text_completion"),
        (b"\r\n" + post(BODY), 200, "text_completion"),
        (post(BODY).replace(b"\r\n", b"\n"), 400, "CRLF"),
        (post(BODY, b"CONTENT-TYPE: Application/JSON; Charset=UTF-8"), 200, "text_completion"),
        (post(BODY, b"Content-Type: text/plain; charset=ISO-8859-1"), 200, "text_completion"),
        (
            post(BODY.decode().encode("utf-16"), b"Content-Type: application/json; charset=UTF-16"),
            400,
            "UTF-8",
        ),
        (post(BODY, b"Content-Encoding: Identity"), 200, "text_completion"),
        (post(gzip.compress(BODY), b"Content-Encoding: GZIP"), 415, "Content-Encoding"),
        (POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n", 415, "Transfer-Encoding"),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n" + BODY * 1000, 400, "bad chunk"),
        (POST + b"Expect: 100-continue\r\nContent-Length: 99999999999\r\n\r\n", 413, "32 MiB"),
        (post(b""), 400, "not valid JSON"),
        (post(BODY, b"x-reprise-class: \xff"), 400, "interactive, agent or batch"),
        (b"\x16\x03\x01 hello\r\n\r\n", 400, "not a valid HTTP request"),
        (b"GET /%ff%0d%0a HTTP/1.1\r\n\r\n", 404, "no route"),
        (post(b" " * (33 << 20)), 413, "32 MiB"),
        (
            POST + b"Transfer-Encoding: chunked\r\n\r\n" + (b"100000\r\n" + b" " * (1 << 20) + b"\r\n") * 33,
            413,
            "32 MiB",
        ),
        (b"GET / HTTP/1.1\r\nCookie: " + b"a" * 70_000 + b"\r\n\r\n", 431, "64 KiB"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_each_request_gets_its_answer_and_the_server_goes_on(tiny, request_bytes, status, words):
    got_status, body = answer_to(tiny, request_bytes)
    assert got_status == status
    assert words in body
    if status != 200:
        assert json.loads(body)["error"]["type"] == "invalid_request_error"
    assert tiny.fetch("/health")[0] == 200


def test_unfinished_uploads_are_bounded_and_small_requests_still_pass(serve, tiny_model):
    with serve(tiny_model, "--threads", 1, through=CAPPED) as server, ExitStack() as stack:
        tiny = server.gateway()
        links = [stack.enter_context(connect(tiny)) for _ in range(3)]
        for link in links:
            link.sendall(post(b" " * (30 << 20))[:-1])
        (refused, *_), _, _ = select.select(links, [], [], TIMEOUT_S)
        assert refused.recv(100).startswith(b"HTTP/1.1 429")
        assert answer_to(tiny, post(BODY))[0] == 200
        stack.close()
        eventually(lambda: answer_to(tiny, post(BODY + b" " * (30 << 20)))[0] == 200)


def test_expect_continue(tiny):
    with connect(tiny) as link:
        link.sendall(POST + b"EXPECT: 100-Continue\r\nContent-Length: %d\r\n\r\n" % len(BODY))
        assert link.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        link.sendall(BODY)
        assert link.recv(100).startswith(b"HTTP/1.1 200")


def test_pipelined_requests_are_answered_in_order(tiny):
    with connect(tiny) as link:
        link.sendall(
            post(BODY)
            + b"\r\nHEAD /health HTTP/1.1\r\n\r\nGET /v1/models HTTP/1.1\r\nConnection: close\r\n\r\n"
        )
        replies = link.makefile("rb").read().split(b"HTTP/1.1 200 OK")[1:]
    assert b"text_completion" in replies[0]
    assert replies[1].endswith(b"\r\n\r\n")
    assert b"owned_by" in replies[2]


def endless(prompt, **fields):
    return post(json.dumps({"prompt": prompt, "max_tokens": 30_000, "ignore_eos": True} | fields).encode())


@pytest.mark.parametrize("stream", [False, True])
def test_closing_the_socket_cancels_a_running_and_a_queued_call(serve, tiny_model, stream):
    with serve(tiny_model, "--max-sequences", 1, "--threads", 1) as server:
        gateway = server.gateway()
        with connect(gateway) as running:
            running.sendall(endless([1], stream=stream))
            eventually(lambda: gateway.metric("reprise_worker_generated_tokens_total") > 0)
            with connect(gateway) as queued:
                queued.sendall(endless([2] * 1000, stream=stream))
                eventually(lambda: gateway.metric("reprise_open_calls") == 2)
            eventually(lambda: gateway.metric("reprise_open_calls") == 1)

        assert gateway.complete([3]).choices
        assert gateway.metric("reprise_worker_generated_tokens_total") < 30_000
        assert gateway.metric("reprise_worker_computed_prompt_tokens_total") == 2


@pytest.mark.parametrize("stream", [False, True])
def test_closing_the_socket_stops_a_prefill(serve, real_model, stream):
    """The real model, since a tiny one's prefill may end before it is seen to have begun."""
    with serve(real_model, "--max-sequences", 1, "--threads", 1) as server:
        gateway = server.gateway()
        with connect(gateway) as link:
            link.sendall(endless([2] * 8000, stream=stream))
            eventually(lambda: gateway.metric("reprise_worker_sequences") == 1)

        assert gateway.complete([3], max_tokens=1).choices
        assert gateway.metric("reprise_worker_computed_prompt_tokens_total") < 8000
        assert gateway.metric("reprise_open_calls") == 0


def test_a_reader_that_stops_holds_up_only_itself(serve, tiny_model):
    with serve(tiny_model, "--max-sequences", 1, "--threads", 1) as server:
        gateway = server.gateway()
        with connect(gateway) as slow:
            # The log-probabilities make it some tens of megabytes, which no socket's buffers take.
            slow.sendall(endless([1], stream=True, logprobs=20))
            eventually(lambda: gateway.metric("reprise_worker_generated_tokens_total") > 0)

            assert gateway.complete([3]).choices
            paused_at = gateway.metric("reprise_worker_generated_tokens_total")
            assert paused_at < 30_000
            assert gateway.metric("reprise_open_calls") == 1

            def read_on():
                for _ in range(100):
                    assert slow.recv(1 << 20)
                return gateway.metric("reprise_worker_generated_tokens_total") > paused_at

            eventually(read_on)
