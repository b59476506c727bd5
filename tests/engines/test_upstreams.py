"""`reprise serve --upstream` in front of real engines, whose template refuses later system messages."""

import json
import subprocess
from dataclasses import dataclass

import anthropic
import openai
import pytest

from tests.e2e.harness import TIMEOUT_S, Process, eventually
from tests.e2e.mcp_server import PIXEL
from tests.engines.engines import TEMPLATE, VLLM_TOOL_FLAGS
from tools.bench.processes import MODEL
from tools.bench.rivals.real_engines import event_flags, start_llama, start_vllm

BLOCK_TOKENS = 32
FILES = ["note.txt", "plan.txt"]
PATH_SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string", "enum": FILES}},
    "required": ["path"],
    "additionalProperties": False,
}
TOO_LONG = [{"role": "user", "content": "word " * 5000}]


@dataclass
class Engine:
    url: str
    only_says_heron: dict
    """A field of a chat that only this engine knows."""
    events: str = ""


@pytest.fixture(scope="module")
def llama():
    with start_llama("--chat-template-file", TEMPLATE, "--ctx-size", 4096) as server:
        yield Engine(server.ready().url, {"grammar": 'root ::= "heron"'})


@pytest.fixture(scope="module")
def vllm(tools_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zmq")
    events, replay = f"ipc://{folder}/events", f"ipc://{folder}/replay"
    with start_vllm(tools_model, *VLLM_TOOL_FLAGS, *event_flags(events, replay)) as server:
        choice = {"structured_outputs": {"choice": ["heron"]}}
        yield Engine(server.ready().url, choice, f"kv_events={events} kv_replay={replay}")


@pytest.fixture(params=["llama", "vllm"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def serve(reprise):
    return lambda upstream, *flags: Process([reprise, "serve", "--port", 0, "--upstream", upstream, *flags])


@pytest.fixture
def gateway(serve, engine):
    with serve(engine.url) as server:
        yield server.gateway()


@pytest.fixture
def upstream_of(reprise):
    def read(gateway):
        status = json.loads(subprocess.check_output([reprise, "status", "--json", "--url", gateway.url]))
        (state,) = (
            actor["upstream"] for node in status["nodes"] for actor in node["actors"] if "upstream" in actor
        )
        return state

    return read


def claude(gateway):
    return anthropic.Anthropic(
        base_url=gateway.url,
        api_key="none",
        max_retries=0,
        timeout=TIMEOUT_S,
        _strict_response_validation=True,
    )


def assert_second_reuses_first(first, second):
    """Each is a turn's prompt tokens and the cached ones among them."""
    assert first[1] < first[0] - 2 * BLOCK_TOKENS
    assert first[0] - BLOCK_TOKENS <= second[1] < second[0]


def two_turns(gateway, topic):
    """The usage of a cold turn, and of one that continues it."""
    messages = [{"role": "user", "content": f"{topic} " * 150}]
    first = gateway.chat(messages, model=MODEL, extra_body={"ignore_eos": True}).usage
    messages += [{"role": "assistant", "content": "Quite so."}, {"role": "user", "content": "Go on."}]
    second = gateway.chat(messages, model=MODEL).usage
    return [(usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens) for usage in (first, second)]


def test_a_chat_passes_through_with_a_field_that_only_the_engine_knows(gateway, engine):
    assert [model.id for model in gateway.client.models.list()] == [MODEL]
    options = {"model": MODEL, "extra_body": engine.only_says_heron}
    whole = gateway.chat("Say hello.", **options)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == ("heron", "stop")

    *chunks, last = gateway.chat("Say hello.", stream=True, stream_options={"include_usage": True}, **options)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "heron"
    assert last.usage.prompt_tokens == whole.usage.prompt_tokens
    assert {chunk.usage is None for chunk in gateway.chat("Say hello.", stream=True, **options)} == {True}


def test_a_prefill_is_continued_and_not_repeated(gateway):
    turns = [{"role": "user", "content": "Count to ten."}, {"role": "assistant", "content": "1, 2, 3, 4,"}]
    reply = claude(gateway).messages.create(
        model=MODEL, max_tokens=3, messages=turns, extra_body={"temperature": 0}
    )
    assert reply.content[0].text.lstrip().startswith("5")


def test_a_tool_loop_like_codexs(gateway):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    listing = {"type": "function", "name": "list", "parameters": {"type": "object", "properties": {}}}
    request = {
        "model": MODEL,
        "instructions": "You are a coding agent in a terminal.",
        "input": [message("developer", "The sandbox is read-only."), message("user", "Read note.txt")],
        "tools": [
            {"type": "function", "name": "read", "parameters": PATH_SCHEMA, "strict": False},
            {"type": "custom", "name": "apply_patch", "description": "Edits files."},
            {"type": "namespace", "name": "agents", "description": "Sub-agents.", "tools": [listing]},
            {"type": "web_search"},
        ],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": "thread",
        "temperature": 0,
        "max_output_tokens": 200,
        "extra_headers": {"session-id": "thread", "thread-id": "thread"},
    }
    usages = []
    for _ in range(2):
        events = list(gateway.client.responses.create(stream=True, **request))
        assert [event.sequence_number for event in events] == list(range(len(events)))
        assert events[-1].type == "response.completed"
        (call,) = (event.item for event in events if event.type == "response.output_item.done")
        assert (call.type, call.name) == ("function_call", "read")
        assert json.loads(call.arguments)["path"] in FILES
        usage = events[-1].response.usage
        usages.append((usage.input_tokens, usage.input_tokens_details.cached_tokens))
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "heron"}
        request["input"] += [call, result, message("developer", "Read plan.txt")]
    assert_second_reuses_first(*usages)


def test_a_tool_loop_like_claude_codes(gateway):
    messages = [
        {"role": "user", "content": "Look at the files."},
        {"role": "system", "content": "Read note.txt"},
    ]
    usages = []
    for turn in range(2):
        billing = f"x-anthropic-billing-header: cc_version=2.1.100.abc; cc_entrypoint=cli; cch=0000{turn};"
        with claude(gateway).beta.messages.stream(
            model=MODEL,
            max_tokens=32000,  # More than the context, which vLLM refuses.
            system=[
                {"type": "text", "text": billing},
                {"type": "text", "text": "You help with code.", "cache_control": {"type": "ephemeral"}},
            ],
            messages=messages,
            tools=[{"name": "read", "description": "Reads a file.", "input_schema": PATH_SCHEMA}],
            tool_choice={"type": "any", "disable_parallel_tool_use": True},
            extra_body={"temperature": 0},
            extra_headers={"x-claude-code-session-id": "session"},
        ) as events:
            reply = events.get_final_message()
        (call,) = reply.content
        assert (reply.stop_reason, call.type, call.name) == ("tool_use", "tool_use", "read")
        assert call.input["path"] in FILES
        cached = reply.usage.cache_read_input_tokens
        usages.append((reply.usage.input_tokens + reply.usage.cache_creation_input_tokens + cached, cached))
        messages += [
            {"role": "assistant", "content": reply.content},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "heron"}],
            },
            {"role": "system", "content": "Read plan.txt"},
        ]
    assert_second_reuses_first(*usages)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_each_api_names_an_overflow_as_its_clients_expect(gateway, stream):
    with pytest.raises(openai.BadRequestError) as chat:
        gateway.chat(TOO_LONG, model=MODEL, stream=stream)
    assert chat.value.code == "context_length_exceeded"

    with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: \d+ tokens > 409[56] maximum"):
        claude(gateway).messages.create(model=MODEL, max_tokens=9, messages=TOO_LONG, stream=stream)

    if stream:
        # The client's list of codes lacks the one that OpenAI sends and Codex looks for,
        # so it cannot validate strictly.
        client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none", max_retries=0)
        *_, last = client.responses.create(model=MODEL, input=TOO_LONG, stream=True)
        assert (last.type, last.response.error.code) == ("response.failed", "context_length_exceeded")
    else:
        with pytest.raises(openai.BadRequestError) as response:
            gateway.client.responses.create(model=MODEL, input=TOO_LONG)
        assert response.value.code == "context_length_exceeded"


def test_counts_are_the_engines_own(gateway):
    request = {"model": MODEL, "messages": [{"role": "user", "content": "苍鹭站在芦苇里。" * 8}]}
    usage = gateway.chat(max_tokens=1, **request).usage
    assert claude(gateway).messages.count_tokens(**request).input_tokens == usage.prompt_tokens

    counted = claude(gateway).messages.count_tokens(model=MODEL, messages=TOO_LONG).input_tokens
    assert counted > 5000
    with pytest.raises(anthropic.BadRequestError, match=f"prompt is too long: {counted} tokens"):
        claude(gateway).messages.create(model=MODEL, max_tokens=9, messages=TOO_LONG)


def test_a_limit_that_does_not_fit_beside_the_prompt_is_no_overflow(gateway, engine):
    reply = gateway.chat("word " * 200, model=MODEL, max_tokens=4000, extra_body=engine.only_says_heron)
    assert reply.choices[0].message.content == "heron"


def test_a_cut_call_is_reported_as_cut_and_can_be_sent_back(gateway):
    tools = [{"name": name, "input_schema": PATH_SCHEMA} for name in ("list", "read")]
    messages = [{"role": "user", "content": "Read note.txt"}]
    request = {
        "model": MODEL,
        "tools": tools,
        "tool_choice": {"type": "tool", "name": "read"},
        "extra_body": {"temperature": 0},
    }
    whole = claude(gateway).messages.create(max_tokens=200, messages=messages, **request)
    assert (whole.stop_reason, whole.content[-1].name) == ("tool_use", "read")
    for limit in range(max(1, whole.usage.output_tokens - 14), whole.usage.output_tokens - 1, 3):
        assert (
            claude(gateway).messages.create(max_tokens=limit, messages=messages, **request).stop_reason
            == "max_tokens"
        )

    call = {"type": "function_call", "call_id": "c", "name": "read", "arguments": '{"path": "no'}
    result = {"type": "function_call_output", "call_id": "c", "output": "Not JSON."}
    assert gateway.client.responses.create(
        model=MODEL, input=[*messages, call, result], max_output_tokens=2
    ).usage


def test_an_image_and_an_effort_do_not_end_a_session(gateway):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    reply = claude(gateway).messages.create(
        model=MODEL,
        max_tokens=2,
        messages=[{"role": "user", "content": [image]}],
        thinking={"type": "enabled", "budget_tokens": 1024},
        output_config={"effort": "max"},
    )
    assert reply.reprise["left_out"] == ["image"]


def test_without_events_routing_is_estimated(gateway, upstream_of):
    first, second = two_turns(gateway, "river")
    assert_second_reuses_first(first, second)
    eventually(lambda: upstream_of(gateway)["reported_tokens"] == first[1] + second[1], "the report")
    state = upstream_of(gateway)
    assert state["routing"] == "estimated"
    assert state["predicted_tokens"] == pytest.approx(state["reported_tokens"], abs=2 * BLOCK_TOKENS)


def test_vllm_without_events_has_the_missing_flag_in_its_status(serve, vllm, upstream_of):
    with serve(vllm.url) as server:
        state = upstream_of(server.gateway())
    assert "vllm" in state["engine"].lower()
    assert [flag for flag in state["lacks"] if "--kv-events-config" in flag] == state["lacks"] != []


def test_vllms_events_predict_reuse_exactly(serve, vllm, upstream_of):
    with serve(f"{vllm.url} {vllm.events}") as server:
        gateway = server.gateway()
        gateway.chat("stone " * 100, model=MODEL)
        eventually(lambda: upstream_of(gateway)["routing"] == "events", "routing by events")
        first, second = two_turns(gateway, "cloud")
        assert_second_reuses_first(first, second)
        eventually(lambda: upstream_of(gateway)["reported_tokens"] == second[1], "the report")
        state = upstream_of(gateway)
    assert (state["routing"], state["predicted_tokens"], state["lacks"]) == ("events", second[1], [])
    assert not state.get("warning")


def test_another_template_than_the_engines_warns_and_falls_back(serve, vllm, upstream_of, real_model):
    with serve(f"{vllm.url} {vllm.events}", "--tokenizer", real_model) as server:
        gateway = server.gateway()

        def warns():
            assert gateway.chat("wind " * 100, model=MODEL, max_tokens=1).usage.completion_tokens == 1
            return upstream_of(gateway).get("warning")

        eventually(warns, "a warning")
        assert upstream_of(gateway)["routing"] == "estimated"
