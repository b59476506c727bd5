"""An OpenAI-compatible server with an endless cache, to which a word is a token."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEMPLATE = ["<template>"] * 5
PROBES = 2  # The calls with which `bench` probes a server before a run.


class MockServer(ThreadingHTTPServer):
    """`override` takes a call's number, and may give the status, headers and body to answer it with.
    `delay_s` takes the same number, and gives the time to wait before answering."""

    request_queue_size = 64

    def __init__(
        self, model_card=None, reports_cached=True, override=lambda number: None, delay_s=lambda number: 0
    ):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model_card = model_card or {"id": "mock", "max_model_len": 2048}
        self.reports_cached, self.override, self.delay_s = reports_cached, override, delay_s
        self.calls, self.cache, self.lock = [], {}, threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client may hang up."""

    def remember(self, words):
        """How many of the first words were seen before."""
        node, cached = self.cache, 0
        for word in words:
            cached += word in node
            node = node.setdefault(word, {})
        return cached


def events(*objects):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in objects)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, headers, text):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        if self.path == "/v1/models":
            self.answer(200, {}, json.dumps({"data": [self.server.model_card]}))
        else:
            self.answer(404, {}, "nothing here")

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        words = TEMPLATE + [word for message in body["messages"] for word in message["content"].split()]
        usage = {"prompt_tokens": len(words), "completion_tokens": body["max_tokens"]}
        with server.lock:
            number = len(server.calls)
            answer = server.override(number)
            server.calls.append({"headers": self.headers, "body": body, **usage})
            if server.reports_cached and not answer:
                usage["prompt_tokens_details"] = {"cached_tokens": server.remember(words)}
        time.sleep(server.delay_s(number))
        tokens = [{"choices": [{"delta": {"content": " so"}}]}] * body["max_tokens"]
        end = [{"choices": [{"delta": {}, "finish_reason": "length"}]}, {"choices": [], "usage": usage}]
        self.answer(*answer or (200, {}, events(*tokens, *end) + "data: [DONE]\n\n"))
