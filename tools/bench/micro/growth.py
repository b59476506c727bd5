"""Shows how a server's time and memory grow with a request, from a usual size to ten times that.

Each request goes to a new server, whose pool is too small for its prompt. So it is parsed, rendered,
tokenized and hashed, and its grammar is compiled, and only then is it refused, with no prefill.
"""

import argparse
import json
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tools.bench.client import Client
from tools.bench.processes import MODEL, cpu_seconds, memory_kib, serving
from tools.bench.tables import print_head, print_row

Body = dict[str, Any]

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
POOL_TOKENS = 256
QUESTION = "Why? " * POOL_TOKENS
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
#: The part of a refusal that tells how far the request got.
SIZE_IN_ERROR = re.compile(r"\d+ tokens|\d+ bytes|more than \d+ \w+")


def request(route: str, texts: list[str], **fields: object) -> Body:
    """The user and the assistant take turns, and the user goes last."""
    roles = ("assistant", "user")
    turns = [{"role": roles[(len(texts) - index) % 2], "content": text} for index, text in enumerate(texts)]
    if route == RESPONSES:
        return {"model": MODEL, "input": turns, "max_output_tokens": 16, **fields}
    return {"model": MODEL, "messages": turns, "max_tokens": 16, **fields}


def tool(route: str, name: str) -> Body:
    function = {"name": name, "description": "Reads a file."}
    if route == MESSAGES:
        return {**function, "input_schema": PARAMETERS}
    if route == RESPONSES:
        return {"type": "function", **function, "parameters": PARAMETERS}
    return {"type": "function", "function": {**function, "parameters": PARAMETERS}}


@dataclass
class Case:
    name: str
    route: str
    full_size: int
    body: Callable[[int], Body]


def word_case(name: str, unit: str, full_bytes: int = 1_000_000) -> Case:
    return Case(name, CHAT, full_bytes, lambda size: request(CHAT, [unit * (size // len(unit.encode()))]))


def messages_case(route: str) -> Case:
    def body(count: int) -> Body:
        return request(route, [f"This is message {index} of the chat." for index in range(count)])

    return Case("Messages", route, 10_000, body)


def call_and_result(route: str, call_id: str) -> list[Body]:
    function = {"name": "ls", "arguments": "{}"}
    if route == RESPONSES:
        return [
            {"type": "function_call", "call_id": call_id, **function},
            {"type": "function_call_output", "call_id": call_id, "output": "a.txt"},
        ]
    if route == MESSAGES:
        call = {"type": "tool_use", "id": call_id, "name": "ls", "input": {}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": "a.txt"}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return [
        {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": call_id, "content": "a.txt"},
    ]


def results_case(route: str) -> Case:
    def body(count: int) -> Body:
        whole = request(route, [QUESTION], tools=[tool(route, "ls")])
        for index in range(count // 2):
            whole["input" if route == RESPONSES else "messages"] += call_and_result(route, f"call_{index}")
        return whole

    return Case("Messages: calls and results", route, 10_000, body)


def tools_case(route: str, is_required: bool) -> Case:
    choice = {"tool_choice": {"type": "any"} if route == MESSAGES else "required"} if is_required else {}

    def body(count: int) -> Body:
        tools = [tool(route, f"read_{index}") for index in range(count)]
        return request(route, [QUESTION], tools=tools, **choice)

    return Case("Tools, one required" if is_required else "Tools", route, 1000, body)


def schema_case(name: str, full_size: int, schema: Callable[[int], Body]) -> Case:
    def body(size: int) -> Body:
        named = {"name": "form", "schema": schema(size)}
        return request(CHAT, [QUESTION], response_format={"type": "json_schema", "json_schema": named})

    return Case(name, CHAT, full_size, body)


def with_properties(count: int) -> Body:
    return {"type": "object", "properties": {f"field_{index}": {"type": "string"} for index in range(count)}}


def with_reference(size: int) -> Body:
    return {"$ref": "#/$defs/" + "~1" * (size // 2), "$defs": {"/" * (size // 2): {"type": "string"}}}


ROUTES = (CHAT, RESPONSES, MESSAGES)
CASES = [
    word_case("Bytes of one word: letters", "antidisestablishment"),
    word_case("Bytes of one word: digits", "1234567890"),
    word_case("Bytes of one word: spaces", " "),
    word_case("Bytes of one word: CJK", "語言模型"),
    *(messages_case(route) for route in ROUTES),
    *(results_case(route) for route in ROUTES),
    *(tools_case(route, is_required) for is_required in (False, True) for route in ROUTES),
    schema_case("Properties of a schema", 1000, with_properties),
    schema_case("Bytes of a schema's reference", 1_000_000, with_reference),
    schema_case("Properties, past the grammar's limit", 100_000, with_properties),
    word_case("Bytes, past the text's limit", "a", 30_000_000),
    word_case("Bytes, past the body's limit", "a", 400_000_000),
]


def answer_to(gateway: Client, route: str, body: Body) -> str:
    with suppress(ConnectionError), gateway.request(route, body) as response:
        size = SIZE_IN_ERROR.search(json.load(response).get("error", {}).get("message", ""))
        return f"{response.status} ({size[0]})" if size else str(response.status)
    return "closed"


class Cost(NamedTuple):
    size: int
    answer: str
    cpu_ms: float
    growth_mib: float

    def cells(self) -> tuple[str, ...]:
        return f"{self.size:,}", self.answer, f"{self.cpu_ms:.0f}", f"{self.growth_mib:.1f}"


def scales_linearly(tenth: Cost, full: Cost) -> bool:
    """Whether 10 times the input was answered at up to 30 times the cost. The floors ignore noise."""
    return (
        full.answer.startswith(("2", "4"))
        and full.cpu_ms <= 30 * max(tenth.cpu_ms, 5)
        and full.growth_mib <= 30 * max(tenth.growth_mib, 1)
    )


def measure(case: Case, size: int) -> Cost:
    with serving("--device", "cpu", "--kv-tokens", POOL_TOKENS) as (gateway, pid):
        answer_to(gateway, case.route, request(case.route, [QUESTION]))  # Pages the code in.
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak of resident memory.
        peak_kib, cpu_s = memory_kib(pid, "VmHWM"), cpu_seconds(pid)
        answer = answer_to(gateway, case.route, case.body(size))
        return Cost(
            size, answer, 1000 * (cpu_seconds(pid) - cpu_s), (memory_kib(pid, "VmHWM") - peak_kib) / 1024
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="WORD", help="the cases whose names have this")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only.lower() in case.name.lower()]
    if not cases:
        parser.error(f"no case has {options.only!r} in its name")
    print_head("Request", "Route", "Size", "Status", "CPU, ms", "Peak memory growth, MiB")
    failed = []
    for case in cases:
        tenth, full = measure(case, case.full_size // 10), measure(case, case.full_size)
        pairs = zip(tenth.cells(), full.cells(), strict=True)
        print_row(case.name, case.route, *map(" / ".join, pairs))
        if not scales_linearly(tenth, full):
            failed.append(f"{case.name} ({case.route})")
    if failed:
        sys.exit(f"These failed, or grew faster than their input: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
