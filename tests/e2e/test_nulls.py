"""Many clients send null for each field that they leave out. The SDKs' own types list the fields."""

import json
from functools import partial

import pytest
from anthropic import types as claude
from openai.types import chat, completion_create_params, responses, shared_params

from tests.e2e.harness import Process
from tests.e2e.mock_engine import Engines

SCHEMA = {"type": "object"}
EXTENSIONS = [
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "repetition_penalty",
    "seed",
    "ignore_eos",
    "stop",
    "stop_token_ids",
    "cache_salt",
    "chat_template_kwargs",
    "add_generation_prompt",
    "reasoning_content",
    "id_slot",
]


def completions_body(of):
    return of(completion_create_params.CompletionCreateParamsNonStreaming, prompt="Once", max_tokens=3)


def chat_body(of):
    parts = [of(chat.ChatCompletionContentPartTextParam, type="text", text="Hello")]
    function = {"name": "now", "arguments": "{}"}
    call = of(chat.ChatCompletionMessageFunctionToolCallParam, type="function", id="c", function=function)
    return of(
        chat.completion_create_params.CompletionCreateParamsNonStreaming,
        messages=[
            of(chat.ChatCompletionSystemMessageParam, role="system", content=parts),
            of(chat.ChatCompletionUserMessageParam, role="user", content=parts),
            of(chat.ChatCompletionAssistantMessageParam, role="assistant", tool_calls=[call]),
            of(chat.ChatCompletionToolMessageParam, role="tool", tool_call_id="c", content="noon"),
        ],
        tools=[{"type": "function", "function": of(shared_params.FunctionDefinition, name="now")}],
        stream_options=of(chat.ChatCompletionStreamOptionsParam),
        max_tokens=3,
    )


def responses_body(of):
    items = responses.response_input_param
    asked = [of(responses.ResponseInputTextParam, type="input_text", text="Hello")]
    said = [of(responses.ResponseOutputTextParam, type="output_text", text="Wait")]
    return of(
        responses.response_create_params.ResponseCreateParamsNonStreaming,
        input=[
            of(responses.EasyInputMessageParam, role="user", content=asked),
            of(responses.ResponseReasoningItemParam, type="reasoning"),
            of(responses.ResponseOutputMessageParam, role="assistant", content=said),
            of(responses.ResponseFunctionToolCallParam, type="function_call", call_id="c", name="now"),
            of(items.FunctionCallOutput, type="function_call_output", call_id="c", output="noon"),
        ],
        tools=[
            of(responses.FunctionToolParam, type="function", name="now"),
            of(responses.CustomToolParam, type="custom", name="patch"),
        ],
        reasoning=of(shared_params.Reasoning),
        text=of(responses.ResponseTextConfigParam),
        max_output_tokens=3,
    )


def messages_body(of):
    control = of(claude.CacheControlEphemeralParam, type="ephemeral")
    blocks = [of(claude.TextBlockParam, type="text", text="Hello")]
    call = of(claude.ToolUseBlockParam, type="tool_use", id="c", name="now", input={})
    result = of(claude.ToolResultBlockParam, type="tool_result", tool_use_id="c", cache_control=control)
    return of(
        claude.message_create_params.MessageCreateParamsNonStreaming,
        system=blocks,
        messages=[
            of(claude.UserMessageParam, role="user", content=blocks),
            of(claude.AssistantMessageParam, role="assistant", content=[call]),
            of(claude.UserMessageParam, role="user", content=[result]),
        ],
        tools=[of(claude.ToolParam, name="now", input_schema=SCHEMA)],
        tool_choice=of(claude.ToolChoiceAutoParam, type="auto"),
        metadata=of(claude.MetadataParam),
        output_config=of(claude.OutputConfigParam),
        max_tokens=3,
    )


def fields(nulls, sdk_type, /, **given):
    return dict.fromkeys([*sdk_type.__annotations__, *EXTENSIONS] if nulls else []) | given


every_api = pytest.mark.parametrize(
    ("path", "body_of"),
    [
        ("/v1/completions", completions_body),
        ("/v1/chat/completions", chat_body),
        ("/v1/responses", responses_body),
        ("/v1/messages", messages_body),
    ],
)


def prompt_tokens(gateway, path, body):
    status, text = gateway.fetch(path, json.dumps(body).encode())
    assert status == 200, text
    call = json.loads(text)["reprise"]["call"]
    return json.loads(gateway.fetch(f"/reprise/calls/{call}")[1])["calls"][0]["prompt_tokens"]


@every_api
def test_null_means_absent(tiny, path, body_of):
    plain, with_nulls = (body_of(partial(fields, nulls)) for nulls in (False, True))
    assert with_nulls["model"] is None
    assert prompt_tokens(tiny, path, with_nulls) == prompt_tokens(tiny, path, plain) > 0


@every_api
def test_nulls_do_not_keep_a_request_from_an_upstream(reprise, path, body_of):
    with (
        Engines() as engines,
        Process([reprise, "serve", "--port", 0, "--upstream", engines.start().url]) as server,
    ):
        assert prompt_tokens(server.gateway(), path, body_of(partial(fields, True))) > 0
