"""A hub on loopback, which sends weights to a second server as the real one sends them to its CDN."""

import hashlib
import json
import random
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

LARGE = (".safetensors", ".gguf")


class Request(NamedTuple):
    at_storage: bool
    method: str
    name: str
    range: str | None
    authorization: str | None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers=None, body=b"", sent=None):
        """Sends only the first `sent` bytes of the body that it announces."""
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def send_file(self, content, headers=None, sent=None):
        if "Range" not in self.headers:
            return self.answer(200, headers, content, sent)
        bounds = self.headers["Range"].removeprefix("bytes=").split("-")
        first, last = int(bounds[0]), int(bounds[1] or len(content) - 1)
        content_range = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        return self.answer(206, content_range | (headers or {}), content[first : last + 1], sent)

    def do_GET(self):
        self.server.hub.serve(self)

    do_HEAD = do_GET


class MockHub:
    model = "owner/model"
    # Stands for a file's name in a request for the list of files.
    listing = "(list)"

    def __init__(self):
        self.commit = "a" * 40
        self.revisions = ["main"]
        self.weights = random.Random(0).randbytes(300_000)
        self.files = {
            "config.json": b'{"model_type": "llama"}',
            "tokenizer.json": b'{"model": {}}',
            "tokenizer_config.json": b"{}",
            "model.safetensors": self.weights,
            "README.md": b"not needed",
        }
        self.requests = []
        # By method and file name: functions of the handler, each of which answers one request in our stead.
        self.faults = defaultdict(list)
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        self.url, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in self.servers)
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def downloads(self, name):
        """The range of each request for a file's content."""
        sent = [request for request in self.requests if request.method == "GET" and request.name == name]
        return [request.range for request in sent if request.at_storage == name.endswith(LARGE)]

    def serve(self, handler):
        at_storage = handler.server is self.servers[1]
        path = re.sub(r"^/api/models(.+)/revision/(.+)", rf"\1/resolve/\2/{self.listing}", handler.path)
        repository, _, place = path.partition("/resolve/")
        prefix, (revision, name) = f"{repository}/resolve", place.split("/", 1)
        sent = handler.headers
        self.requests.append(Request(at_storage, handler.command, name, sent["Range"], sent["Authorization"]))
        is_large = name.endswith(LARGE)
        only_redirects = handler.command == "GET" and is_large and not at_storage
        if self.faults[handler.command, name] and not only_redirects:
            return self.faults[handler.command, name].pop(0)(handler)

        if prefix == "/owner/old-name/resolve":
            return handler.answer(307, {"Location": f"/{self.model}/resolve/{revision}/{name}"})
        if prefix != f"/{self.model}/resolve":
            return handler.answer(401, {"X-Error-Code": "RepoNotFound"})
        if unquote(revision) not in [self.commit, *self.revisions]:
            return handler.answer(404, {"X-Error-Code": "RevisionNotFound"})
        commit = {"X-Repo-Commit": self.commit}
        if name == self.listing:
            listed = {"sha": self.commit, "siblings": [{"rfilename": each} for each in self.files]}
            return handler.answer(200, body=json.dumps(listed).encode())
        if name not in self.files:
            return handler.answer(404, commit | {"X-Error-Code": "EntryNotFound"})

        content = self.files[name]
        if at_storage or not is_large:
            return handler.send_file(content, commit | {"ETag": f'W/"{hashlib.sha1(content).hexdigest()}"'})
        linked = {"X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"', "X-Linked-Size": len(content)}
        return handler.answer(302, commit | linked | {"Location": self.storage_url + handler.path})
