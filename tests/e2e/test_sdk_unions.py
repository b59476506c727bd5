"""Every block, item and tool type of the pinned SDKs. A new one fails until sdk_handling.toml has it."""

import json
from collections import defaultdict
from pathlib import Path

import pytest
import tomllib
from anthropic.types import beta as claude
from openai.types import beta, chat, responses
from openai.types.responses.response_input_item_param import FunctionCallOutput

from tests.e2e.harness import Process
from tests.e2e.mock_engine import Engines
from tests.e2e.sdk_types import WORD, examples, items_of

HELLO = {"role": "user", "content": "Hello"}
CALL = {"type": "function_call", "call_id": WORD, "name": WORD, "arguments": "{}"}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": WORD, "name": WORD, "input": {}}]}


def in_turn(role):
    return lambda blocks: {"messages": [HELLO, {"role": role, "content": blocks}, HELLO]}


def in_result(blocks):
    result = {"type": "tool_result", "tool_use_id": WORD, "content": blocks}
    return {"messages": [HELLO, USE, {"role": "user", "content": [result]}]}


def in_output(parts):
    return {"input": [HELLO, CALL, {"type": "function_call_output", "call_id": WORD, "output": parts}]}


# The route, the union, and the body that holds a list of its members.
UNIONS = {
    "chat_messages": (
        "chat/completions",
        chat.ChatCompletionMessageParam,
        lambda messages: {"messages": [HELLO, *messages, HELLO]},
    ),
    "chat_parts": ("chat/completions", chat.ChatCompletionContentPartParam, in_turn("user")),
    "chat_tools": (
        "chat/completions",
        chat.ChatCompletionToolUnionParam,
        lambda tools: {"messages": [HELLO], "tools": tools},
    ),
    "responses_items": (
        "responses",
        responses.ResponseInputItemParam | beta.BetaResponseInputItemParam,
        lambda items: {"input": [HELLO, *items, HELLO]},
    ),
    "responses_parts": (
        "responses",
        items_of(responses.EasyInputMessageParam, "content"),
        lambda parts: {"input": [{"role": "user", "content": parts}]},
    ),
    "responses_outputs": ("responses", items_of(FunctionCallOutput, "output"), in_output),
    "responses_tools": (
        "responses",
        responses.ToolParam | beta.BetaToolParam,
        lambda tools: {"input": [HELLO], "tools": tools},
    ),
    "messages_blocks": ("messages", claude.BetaContentBlockParam, in_turn("assistant")),
    "messages_results": ("messages", items_of(claude.BetaToolResultBlockParam, "content"), in_result),
    "messages_tools": (
        "messages",
        claude.BetaToolUnionParam,
        lambda tools: {"messages": [HELLO], "tools": tools},
    ),
}

HANDLING = tomllib.loads(Path(__file__).with_name("sdk_handling.toml").read_text())


@pytest.fixture(scope="module")
def upstream(reprise):
    with Engines() as engines:
        engine = engines.start()
        with Process([reprise, "serve", "--port", 0, "--upstream", engine.url]) as server:
            yield server.gateway()


def ask(gateway, route, body):
    limit = "max_output_tokens" if route == "responses" else "max_tokens"
    status, text = gateway.fetch(f"/v1/{route}", json.dumps(body | {limit: 1}).encode())
    assert status in (200, 400), text
    return json.loads(text)


def prompt_tokens(reply):
    return sum(
        count for name, count in reply["usage"].items() if name.endswith(("prompt_tokens", "input_tokens"))
    )


def handling_of(reply, bare_reply):
    if reply.get("error"):
        return "refused"
    if reply["reprise"].get("left_out"):
        return "left_out"
    return "unseen" if prompt_tokens(reply) == prompt_tokens(bare_reply) else "read"


@pytest.mark.parametrize("union_name", UNIONS)
def test_each_type_is_handled_as_listed(tiny, union_name):
    route, union, body_with = UNIONS[union_name]
    bare_reply = ask(tiny, route, body_with([]))
    handlings = defaultdict(set)
    for name, made in examples(union, is_full=True):
        handlings[handling_of(ask(tiny, route, body_with([made])), bare_reply)].add(name)
    assert handlings == {handling: set(names) for handling, names in HANDLING[union_name].items()}


@pytest.mark.parametrize("union_name", UNIONS)
@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize("kind", ["tiny", "upstream"])
def test_only_the_listed_types_are_refused_on_either_kind_of_worker(request, kind, union_name, is_full):
    gateway = request.getfixturevalue(kind)
    route, union, body_with = UNIONS[union_name]
    refused = {
        name for name, made in examples(union, is_full) if ask(gateway, route, body_with([made])).get("error")
    }
    assert refused == set(HANDLING[union_name].get("refused", []))
