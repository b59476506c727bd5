"""Sends a question through any of the three APIs, and reads the reply as an `Answer`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tools.bench.client import CallFailed, Client, Json, read_events

from .records import Answer

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


@dataclass(frozen=True)
class Question:
    system: str
    #: User and assistant messages, alternating.
    turns: tuple[str, ...]
    max_tokens: int
    #: None is greedy.
    seed: int | None = None
    schema: Json | None = None


@dataclass(frozen=True)
class RequestOptions:
    """The parts of a request that must not change its answer."""

    api: str = "chat"
    is_streamed: bool = False
    user: str = "reference"
    salt: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    hang_up_after: int | None = None


def request_body(question: Question, options: RequestOptions) -> dict[str, Any]:
    api, user, is_streamed = options.api, options.user, options.is_streamed
    roles = ("user", "assistant")
    turns = [{"role": roles[place % 2], "content": text} for place, text in enumerate(question.turns)]
    named_schema = {"name": "reply", "schema": question.schema, "strict": True}
    body: dict[str, Any]
    if api == "chat":
        body = {
            "messages": [{"role": "system", "content": question.system}, *turns],
            "max_tokens": question.max_tokens,
            "user": user,
            "logprobs": True,
            "stream_options": {"include_usage": True} if is_streamed else None,
            "response_format": question.schema and {"type": "json_schema", "json_schema": named_schema},
        }
    elif api == "responses":
        body = {
            "instructions": question.system,
            "input": turns,
            "max_output_tokens": question.max_tokens,
            "user": user,
            "store": False,
            "text": question.schema and {"format": {"type": "json_schema", **named_schema}},
        }
    else:
        body = {
            "system": question.system,
            "messages": turns,
            "max_tokens": question.max_tokens,
            "metadata": {"user_id": user},
            "output_config": question.schema
            and {"format": {"type": "json_schema", "schema": question.schema}},
        }
    temperature = 0 if question.seed is None else 0.9
    return body | {
        "model": "any",
        "stream": is_streamed,
        "temperature": temperature,
        "seed": question.seed,
        "cache_salt": options.salt,
    }


def logprobs_of(choice: Json) -> tuple[float, ...]:
    return tuple(token["logprob"] for token in (choice.get("logprobs") or {}).get("content") or ())


def read_whole(api: str, reply: Json) -> Answer:
    if api == "chat":
        (choice,) = reply["choices"]
        return Answer(choice["message"]["content"], reply["usage"]["completion_tokens"], logprobs_of(choice))
    parts = (
        reply["content"] if api == "messages" else [p for item in reply["output"] for p in item["content"]]
    )
    return Answer("".join(part["text"] for part in parts), reply["usage"]["output_tokens"])


def read_event(event: Json) -> Answer:
    """What one event of any API adds."""
    match event:
        case {"choices": [choice]}:
            return Answer(choice["delta"].get("content") or "", None, logprobs_of(choice))
        case {"type": "response.output_text.delta", "delta": text} | {"delta": {"text": text}}:
            return Answer(text, None)
        case (
            {"usage": {"completion_tokens": tokens}}
            | {"usage": {"output_tokens": tokens}}
            | {"response": {"usage": {"output_tokens": tokens}}}
        ):
            return Answer("", tokens)
    return Answer("", None)


def read_stream(events: Iterable[Json], hang_up_after: int | None = None) -> Answer:
    """Joins a stream's events. With `hang_up_after`, it stops after that many pieces of text."""
    pieces: list[str] = []
    logprobs: tuple[float, ...] = ()
    tokens = None
    for added in map(read_event, events):
        pieces += [added.text] if added.text else []
        logprobs += added.logprobs
        tokens = tokens if added.tokens is None else added.tokens
        if len(pieces) == hang_up_after:
            return Answer("".join(pieces), None, logprobs)
    if tokens is None:
        raise CallFailed(f"the stream has no usage after {''.join(pieces)!r}")
    return Answer("".join(pieces), tokens, logprobs)


def ask(gateway: Client, question: Question, options: RequestOptions) -> Answer:
    with gateway.call(PATHS[options.api], request_body(question, options), options.headers) as response:
        if options.is_streamed:
            return read_stream(read_events(response, gateway.timeout_s), options.hang_up_after)
        return read_whole(options.api, json.load(response))
