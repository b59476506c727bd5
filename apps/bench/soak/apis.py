"""One question as a request of each API, and each API's replies as one answer."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .records import Answer

Json = Mapping[str, Any]
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


class BrokenReply(Exception):
    """An error, or a stream without its end."""


@dataclass(frozen=True)
class Question:
    system: str
    #: The user's and the assistant's in turn.
    turns: tuple[str, ...]
    max_tokens: int
    #: None is greedy.
    seed: int | None = None
    schema: Json | None = None


def request_body(api: str, question: Question, user: str, is_streamed: bool) -> dict[str, Any]:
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
    return body | {"model": "any", "stream": is_streamed, "temperature": temperature, "seed": question.seed}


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
    if event.get("error") or event.get("type") in ("error", "response.failed"):
        raise BrokenReply(json.dumps(event))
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


def read_stream(lines: Iterable[bytes], hang_up_after: int | None = None) -> Answer:
    """`hang_up_after` counts the pieces of text."""
    pieces: list[str] = []
    logprobs: tuple[float, ...] = ()
    tokens, has_ended = None, False
    for line in lines:
        has_ended |= line.strip() == b"data: [DONE]"
        if not line.startswith(b"data: {"):
            continue
        event = json.loads(line[6:])
        has_ended |= event.get("type") in ("message_stop", "response.completed", "response.incomplete")
        added = read_event(event)
        pieces += [added.text] if added.text else []
        logprobs += added.logprobs
        tokens = tokens if added.tokens is None else added.tokens
        if len(pieces) == hang_up_after:
            return Answer("".join(pieces), None, logprobs)
    if not has_ended or tokens is None:
        raise BrokenReply(f"the stream broke off after {''.join(pieces)!r}")
    return Answer("".join(pieces), tokens, logprobs)
