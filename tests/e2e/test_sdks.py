"""The official SDKs, with strict validation of what they receive, work through tool loops."""

import asyncio
import json

import anthropic
import openai
import pytest

from tests.e2e.harness import TIMEOUT_S
from tests.e2e.scripted import ScriptedServer, assert_each_call_reuses_the_last, thought, tool_call

KEY = "key-of-the-tests"
QUESTION = "What is (1 + 2) + (3 + 4)?"
ANSWER = "It is 10 ✓"
REPLIES = (
    thought("Each pair first.")
    + "Adding.\n"
    + tool_call("add", a=1, b=2)
    + "\n"
    + tool_call("add", a=3, b=4),
    tool_call("add", a=3, b=7),
    ANSWER,
)
SCHEMA = {
    "type": "object",
    "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
    "required": ["a", "b"],
}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def server(driver):
    with ScriptedServer(driver("scripted_server"), 4096, f'tenants.a = {{ keys = ["{KEY}"] }}') as scripted:
        yield scripted


def connect(client_type, server, **options):
    path = "" if client_type is anthropic.Anthropic else "/v1"
    defaults = {"api_key": KEY, "max_retries": 0, "timeout": TIMEOUT_S, "_strict_response_validation": True}
    return client_type(base_url=server.gateway().url + path, **defaults | options)


class Adder:
    def __init__(self):
        self.sums = []

    def __call__(self, a, b):
        self.sums.append(a + b)
        return str(a + b)


@both_ways
def test_chat_completions(server, stream):
    server.will_say(*REPLIES)
    client, add, usages = connect(openai.OpenAI, server), Adder(), []
    messages = [{"role": "user", "content": QUESTION}]
    tools = [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}]
    for _ in REPLIES:
        request = {"model": "any", "messages": messages, "tools": tools}
        if stream:
            with client.chat.completions.stream(stream_options={"include_usage": True}, **request) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(**request)
        usage, message = reply.usage, reply.choices[0].message
        usages.append(
            (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens)
        )
        assert reply.choices[0].finish_reason == ("tool_calls" if message.tool_calls else "stop")
        messages.append(message.model_dump())
        for call in message.tool_calls or []:
            result = add(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    assert (add.sums, message.content) == ([3, 7, 10], ANSWER)
    assert messages[1]["reasoning_content"] == "Each pair first."
    assert_each_call_reuses_the_last(usages)


@both_ways
@pytest.mark.parametrize("stored", [False, True], ids=["resent", "stored"])
def test_responses(server, stream, stored):
    server.will_say(*REPLIES)
    client, add, replies = connect(openai.OpenAI, server), Adder(), []
    request = {
        "model": "any",
        "instructions": "Use the tool.",
        "input": [{"role": "user", "content": QUESTION}],
        "tools": [{"type": "function", "name": "add", "parameters": SCHEMA}],
        "store": stored,
    }
    for _ in REPLIES:
        if stream:
            with client.responses.stream(**request) as events:
                numbers = [event.sequence_number for event in events]
                reply = events.get_final_response()
            assert numbers == list(range(len(numbers)))
        else:
            reply = client.responses.create(**request)
        replies.append(reply)
        results = [
            {
                "type": "function_call_output",
                "call_id": item.call_id,
                "output": add(**json.loads(item.arguments)),
            }
            for item in reply.output
            if item.type == "function_call"
        ]
        if stored:
            request |= {"previous_response_id": reply.id, "input": results}
        else:
            request["input"] += reply.output + results
    assert (add.sums, reply.output_text) == ([3, 7, 10], ANSWER)
    assert [item.type for item in replies[0].output] == ["reasoning", "message", *["function_call"] * 2]
    usages = [reply.usage for reply in replies]
    assert usages[0].output_tokens_details.reasoning_tokens >= len("Each pair first.")
    assert_each_call_reuses_the_last(
        [
            (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens)
            for usage in usages
        ]
    )


def test_custom_and_namespaced_tools_stream(server):
    server.will_say(tool_call("ls") + "\n" + tool_call("patch", input="*** Begin\n"), "cut short")
    client = connect(openai.OpenAI, server)
    tools = [
        {"type": "web_search"},
        {"type": "namespace", "name": "fs", "tools": [{"type": "function", "name": "ls"}]},
        {"type": "custom", "name": "patch"},
    ]
    events = list(client.responses.create(model="any", input="hi", tools=tools, stream=True))
    listing, patch = (event.item for event in events if event.type == "response.output_item.done")
    assert (listing.namespace, listing.name, patch.input) == ("fs", "ls", "*** Begin\n")
    *_, last = client.responses.create(model="any", input="hi", max_output_tokens=3, stream=True)
    assert (last.type, last.response.output_text) == ("response.incomplete", "cut")


@both_ways
def test_messages(server, stream):
    server.will_say(*REPLIES)
    client, add, usages = connect(anthropic.Anthropic, server), Adder(), []
    messages = [{"role": "user", "content": QUESTION}]
    request = {
        "model": "any",
        "system": [{"type": "text", "text": "Use the tool.", "cache_control": {"type": "ephemeral"}}],
        "messages": messages,
        "tools": [{"name": "add", "input_schema": SCHEMA}],
        "thinking": {"type": "adaptive"},
    }
    for _ in REPLIES:
        counted = client.messages.count_tokens(**request).input_tokens
        if stream:
            with client.messages.stream(max_tokens=999, **request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(max_tokens=999, **request)
        usage = reply.usage
        assert (
            usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens == counted
        )
        usages.append((counted, usage.cache_read_input_tokens, usage.output_tokens))
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": add(**block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        assert reply.stop_reason == ("tool_use" if results else "end_turn")
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    assert (add.sums, reply.content[0].text) == ([3, 7, 10], ANSWER)
    assert [block.type for block in messages[1]["content"]] == ["thinking", "text", "tool_use", "tool_use"]
    assert_each_call_reuses_the_last(usages)


@both_ways
@pytest.mark.parametrize("model_type", ["OpenAIResponsesModel", "OpenAIChatCompletionsModel"])
def test_agents_sdk(server, model_type, stream, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    import agents  # noqa: PLC0415 (it is slow to import, and only this test needs it)

    server.will_say(*REPLIES)
    adder = Adder()

    @agents.function_tool
    async def add(a: int, b: int) -> str:
        """Adds two numbers."""
        return adder(a, b)

    async def run():
        async with connect(openai.AsyncOpenAI, server) as client:
            model = getattr(agents, model_type)("any", client)
            settings = agents.ModelSettings(include_usage=True)
            agent = agents.Agent(
                "adder", instructions="Add.", tools=[add], model=model, model_settings=settings
            )
            config = agents.RunConfig(tracing_disabled=True)
            if not stream:
                return await agents.Runner.run(agent, QUESTION, run_config=config)
            result = agents.Runner.run_streamed(agent, QUESTION, run_config=config)
            assert [event async for event in result.stream_events()]
            return result

    result = asyncio.run(run())
    assert (sorted(adder.sums), result.final_output) == ([3, 7, 10], ANSWER)
    first, second, third = (response.usage for response in result.raw_responses)
    assert second.input_tokens_details.cached_tokens > first.input_tokens - 16
    assert third.input_tokens_details.cached_tokens > second.input_tokens


def test_anthropics_client_lists_models_and_raises_its_own_errors(server):
    client = connect(anthropic.Anthropic, server)
    assert [(model.id, model.max_input_tokens) for model in client.models.list()] == [("toy", 4096)]
    assert client.models.retrieve("toy").display_name == "toy"
    request = {"model": "any", "max_tokens": 9, "messages": [{"role": "user", "content": "a" * 5000}]}
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long") as overflow:
        client.messages.create(stream=True, **request)
    assert overflow.value.body["error"]["type"] == "invalid_request_error"
    with pytest.raises(anthropic.AuthenticationError) as bad_key:
        connect(anthropic.Anthropic, server, api_key="wrong").messages.create(**request)
    assert bad_key.value.body["error"]["type"] == "authentication_error"


def test_openais_client_counts_tokens_and_gets_an_error_for_an_unstored_response(server):
    server.will_say("ok")
    client = connect(openai.OpenAI, server)
    counted = client.responses.input_tokens.count(model="any", input="hi").input_tokens
    reply = client.responses.create(model="any", input="hi", store=False)
    assert reply.usage.input_tokens == counted
    with pytest.raises(openai.BadRequestError) as lost:
        client.responses.create(model="any", input="more", previous_response_id=reply.id)
    assert lost.value.code == "previous_response_not_found"


def pieces_by_chat(server):
    tools = [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}]
    chunks = connect(openai.OpenAI, server).chat.completions.create(
        model="any", messages=[{"role": "user", "content": QUESTION}], tools=tools, stream=True
    )
    return [
        call.function.arguments or "" for chunk in chunks for call in chunk.choices[0].delta.tool_calls or []
    ]


def pieces_by_responses(server):
    tools = [{"type": "function", "name": "add", "parameters": SCHEMA, "strict": False}]
    events = connect(openai.OpenAI, server).responses.create(
        model="any", input=QUESTION, tools=tools, stream=True
    )
    return [event.delta for event in events if event.type == "response.function_call_arguments.delta"]


def pieces_by_messages(server):
    events = connect(anthropic.Anthropic, server).messages.create(
        model="any",
        max_tokens=1000,
        messages=[{"role": "user", "content": QUESTION}],
        tools=[{"name": "add", "input_schema": SCHEMA}],
        stream=True,
    )
    return [event.delta.partial_json for event in events if event.type == "content_block_delta"]


@pytest.mark.parametrize("pieces_of", [pieces_by_chat, pieces_by_responses, pieces_by_messages])
def test_a_long_calls_arguments_stream_in_pieces(server, pieces_of):
    arguments = {"a": int("7" * 400), "b": 1}
    server.will_say(tool_call("add", **arguments))
    pieces = pieces_of(server)
    assert json.loads("".join(pieces)) == arguments
    assert len(pieces) > 20


def test_a_prefill_is_continued_and_the_reply_names_the_requested_model(server):
    server.will_say(" 10.")
    messages = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": "It is"}]
    reply = connect(anthropic.Anthropic, server).messages.create(
        model="any", max_tokens=20, messages=messages
    )
    assert (reply.model, [block.text for block in reply.content]) == ("any", [" 10."])
