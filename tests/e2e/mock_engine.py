"""Mock engines on one thread, each on its own port. A word is a token, and their caches are unbounded."""

import asyncio
import json
import threading

STEP_S = 0.002


class Engine:
    def __init__(self, key=None, context_tokens=8192):
        self.context_tokens = context_tokens
        self.key, self.cache, self.bodies, self.writers = key, {}, [], set()

    async def start(self, port):
        self.server = await asyncio.start_server(self.serve_connection, "127.0.0.1", port)
        self.port = self.server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def kill(self):
        self.server.close()
        for writer in self.writers:
            writer.transport.abort()

    async def serve_connection(self, reader, writer):
        self.writers.add(writer)
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                await self.answer(first.split()[1], headers, body, writer)
        except (asyncio.IncompleteReadError, ConnectionError):
            self.writers.discard(writer)
            writer.close()

    async def answer(self, path, headers, text, writer):
        def respond(status, document):
            body = json.dumps(document).encode()
            writer.write(b"HTTP/1.1 %d .\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))

        def emit(data):
            event = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()
            writer.write(b"%x\r\n%s\r\n" % (len(event), event))

        if self.key and headers.get("authorization") != f"Bearer {self.key}":
            return respond(401, {"error": "no key"})
        if path == "/v1/models":
            return respond(
                200, {"data": [{"id": "mock", "owned_by": "vllm", "max_model_len": self.context_tokens}]}
            )
        if not text:
            return respond(200 if path == "/health" else 404, {})

        body = json.loads(text)
        self.bodies.append(body)
        if refusal := self.refusal_of(body):
            return respond(400, {"error": {"message": refusal}})
        steps = body.get("max_tokens", 3)
        reply = {"id": "theirs", "created": 1, "model": "mock"}
        usage = self.usage_of(body.get("messages") or [{"role": "", "content": body["prompt"]}], steps)
        if not body.get("stream"):
            await asyncio.sleep(steps * STEP_S)
            choice = {
                "index": 0,
                "message": {"role": "assistant", "content": "x" * steps},
                "finish_reason": "stop",
            }
            return respond(200, reply | {"object": "chat.completion", "choices": [choice], "usage": usage})

        reply["object"] = "chat.completion.chunk"
        writer.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        deltas = self.deltas_for(body)
        for step, delta in enumerate(deltas, 1):
            await asyncio.sleep(STEP_S)
            finish = "stop" if step == len(deltas) else None
            emit(reply | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
            await writer.drain()
        emit(reply | {"choices": [], "usage": usage | {"completion_tokens": len(deltas)}})
        emit("[DONE]")
        return writer.write(b"0\r\n\r\n")

    def refusal_of(self, _body):
        return None

    def deltas_for(self, body):
        return [{"content": "x"}] * body.get("max_tokens", 3)

    def usage_of(self, messages, steps):
        words = " ".join(f"{message['role']} {message.get('content')}" for message in messages).split()
        node, cached = self.cache, 0
        for word in words:
            cached += word in node
            node = node.setdefault(word, {})
        counts = {"prompt_tokens": len(words), "completion_tokens": steps, "total_tokens": len(words) + steps}
        return counts | {"prompt_tokens_details": {"cached_tokens": cached}}


class Engines:
    """Runs the event loop on which mock engines are started and killed."""

    def __enter__(self):
        self.loop, self.started = asyncio.new_event_loop(), []
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()
        return self

    def __exit__(self, *failure):
        for engine in self.started:
            self.kill(engine)
        self.run(self.drain())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    @staticmethod
    async def drain():
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def start(self, port=0, kind=Engine, **options):
        self.started.append(self.run(kind(**options).start(port)))
        return self.started[-1]

    def kill(self, engine):
        self.run(engine.kill())
