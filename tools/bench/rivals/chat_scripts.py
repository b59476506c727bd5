"""The chats that overhead.py sends, as the scripts of traffic/traffic.hpp."""

import json
import random
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from tools.bench.processes import MODEL, model_folder

REPLY_TOKENS = 8
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Runs {name} on a file of the project, and gives its output.",
            "parameters": {
                "type": "object",
                "properties": {"path": {"type": "string"}},
                "required": ["path"],
            },
        },
    }
    for name in ("read", "search", "edit", "write", "test", "lint", "blame", "diff")
]


@dataclass(frozen=True)
class Script:
    path: Path
    reply_tokens: int


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


class Conversation:
    """A growing chat, which writes each call as a line of a script. It counts tokens as SmolLM2's template
    does, so that the mock reports what a router that tokenizes will expect."""

    def __init__(self, number: int, tokenizer: Any, system: str, tools: Sequence[object] = ()) -> None:
        self.number, self.tokenizer = number, tokenizer
        self.tokens = self.count("<|im_start|>assistant\n")
        self.body = compact({"model": MODEL, **({"tools": tools} if tools else {}), "messages": []})[:-2]
        self.sent = 0
        self.add({"role": "system", "content": system})

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def add(self, message: Mapping[str, Any]) -> None:
        self.tokens += self.count(f"<|im_start|>{message['role']}\n{message['content']}<|im_end|>\n")
        self.body += ("" if self.body.endswith("[") else ",") + compact(message)

    def call(self, reply_tokens: int = REPLY_TOKENS, stream: bool = True, pace_ms: int = 0) -> str:
        options = {
            "user": f"user-{self.number}",
            "max_tokens": reply_tokens,
            **({"stream": True, "stream_options": {"include_usage": True}} if stream else {}),
            "stop": [f"mock conversation {self.number} prompt_tokens {self.tokens} pace_ms {pace_ms}"],
        }
        kept, self.sent = self.sent, len(self.body)
        return f"{kept} {self.body[kept:]}],{compact(options)[1:]}"


def source_pieces(rng: random.Random) -> Iterator[tuple[str, str]]:
    """Names and excerpts of the files of Python's own library, which is what a coding agent reads."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [(file.name, file.read_text(encoding="utf-8").splitlines(keepends=True)) for file in files]
    texts = [(name, lines) for name, lines in texts if len(lines) > 200]
    while True:
        name, lines = rng.choice(texts)
        first = rng.randrange(len(lines) - 80)
        yield name, "".join(lines[first : first + rng.randint(5, 80)])


class ScriptWriter:
    """Writes script files. Every conversation in them has its own number and its own text."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tokenizer = Tokenizer.from_file(str(model_folder() / "tokenizer.json")).compile()
        self.pieces = source_pieces(random.Random(1))
        self.conversations = self.scripts = 0

    def write(self, connections: Iterable[Iterable[str]], reply_tokens: int = REPLY_TOKENS) -> Script:
        self.scripts += 1
        path = self.folder / f"{self.scripts}.script"
        path.write_text("\n\n".join("\n".join(connection) for connection in connections) + "\n")
        return Script(path, reply_tokens)

    def begin(self, system: str, tools: Sequence[object] = ()) -> Conversation:
        self.conversations += 1
        return Conversation(self.conversations, self.tokenizer, f"{self.conversations}: {system}", tools)

    def short_call(self, **options: Any) -> str:
        chat = self.begin("Answer briefly.")
        chat.add({"role": "user", "content": f"What does this do?\n{next(self.pieces)[1][:150]}"})
        return chat.call(**options)

    def short_calls(
        self, connections: int, calls: int, reply_tokens: int = REPLY_TOKENS, **options: Any
    ) -> Script:
        return self.write(
            (
                [self.short_call(reply_tokens=reply_tokens, **options) for _ in range(calls)]
                for _ in range(connections)
            ),
            reply_tokens,
        )

    def use_tool(self, agent: Conversation) -> None:
        name, text = next(self.pieces)
        call_id = f"call_{agent.number}_{agent.tokens}"
        function = {"name": "read", "arguments": compact({"path": name})}
        calls = [{"id": call_id, "type": "function", "function": function}]
        agent.add({"role": "assistant", "content": f"Next I will read {name}.", "tool_calls": calls})
        agent.add({"role": "tool", "tool_call_id": call_id, "content": text})

    def agents(self, count: int, tokens: int) -> list[Conversation]:
        agents = [self.begin("You are a coding agent. Read before you edit.", TOOLS) for _ in range(count)]
        for agent in agents:
            agent.add({"role": "user", "content": "Find out why the tests fail, and fix it."})
            while agent.tokens < tokens:
                self.use_tool(agent)
        return agents

    def turns(self, agents: Sequence[Conversation], count: int) -> Script:
        """Each agent's next calls, each with one more tool call and its result."""

        def connection(agent: Conversation) -> Iterator[str]:
            agent.sent = 0
            for _ in range(count):
                self.use_tool(agent)
                yield agent.call()

        return self.write(map(connection, agents))
