"""The quick start's model, through the official client."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from tokenizers import Tokenizer

from tests.conftest import REAL_MODEL

CAPITAL = "What is the capital of France?"
STORY = " ".join(f"On day {day} the keeper counted {day * 7 % 13} ships." for day in range(30))


@pytest.fixture(scope="module")
def real(serve, real_model):
    with serve(REAL_MODEL, "--workers", 2, "--threads", 1) as server:
        yield server.gateway()


def logprobs(reply):
    return [(entry.token, entry.logprob) for entry in reply.choices[0].logprobs.content]


def test_a_sensible_answer_and_then_a_cached_second_turn(real):
    messages = [{"role": "user", "content": CAPITAL}]
    first = real.chat(messages, max_tokens=100)
    assert "Paris" in first.choices[0].message.content
    assert first.choices[0].finish_reason == "stop"

    messages += [first.choices[0].message, {"role": "user", "content": "And of Italy?"}]
    second = real.chat(messages, max_tokens=40)
    assert "Rome" in second.choices[0].message.content
    assert second.usage.prompt_tokens_details.cached_tokens == (first.usage.total_tokens - 1) // 16 * 16
    assert second.reprise["worker"] == first.reprise["worker"]
    assert second.reprise["cached"]["device"] == second.usage.prompt_tokens_details.cached_tokens


def test_a_stream_adds_up_to_the_whole_reply(real):
    whole = real.chat("Write three emoji.", logprobs=True)
    chunks = list(
        real.chat("Write three emoji.", logprobs=True, stream=True, stream_options={"include_usage": True})
    )
    assert chunks[0].choices[0].delta.role == "assistant"
    assert (
        "".join(chunk.choices[0].delta.content for chunk in chunks[:-1]) == whole.choices[0].message.content
    )
    assert [pair for chunk in chunks[:-1] for pair in logprobs(chunk)] == logprobs(whole)
    assert chunks[-1].choices == []
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens


def test_cached_or_cold_and_alone_or_batched_give_the_same_bits(real):
    def ask(salt):
        return real.chat(STORY, temperature=0.9, seed=3, logprobs=True, extra_body={"cache_salt": salt})

    cold, warm = ask("a"), ask("a")
    assert logprobs(cold)
    assert cold.usage.prompt_tokens_details.cached_tokens == 0
    assert warm.usage.prompt_tokens_details.cached_tokens > 300
    with ThreadPoolExecutor(4) as pool:
        batched = list(pool.map(ask, "abcd"))
    assert all(logprobs(reply) == logprobs(cold) for reply in [warm, *batched])


@pytest.mark.parametrize(
    "sampling", [{"temperature": 0}, {"temperature": 0.5, "seed": 3, "presence_penalty": 0.1}]
)
def test_speculative_decoding_and_remote_prefill_change_no_bit(serve, real_model, sampling):
    def ask(*flags):
        with serve(REAL_MODEL, "--threads", 1, *flags) as server:
            gateway = server.gateway()
            reply = gateway.complete(f"{STORY}\n\n{STORY[:99]}", max_tokens=48, logprobs=1, **sampling)
            totals = [
                gateway.metric(f"reprise_worker_{name}_total")
                for name in ("right_guesses", "delegated_tokens")
            ]
            return reply.choices[0], totals

    plain, totals = ask("--draft-tokens", 0)
    assert totals == [0, 0]
    quick, (accepted_tokens, remote_tokens) = ask("--workers", 2, "--prefill-workers", 1)
    assert quick == plain
    assert accepted_tokens > 0
    assert remote_tokens > 300


def test_completions_take_text_or_token_ids(real, real_model):
    text = "Paris is the capital of France. The capital of Germany is"
    ids = list(Tokenizer.from_file(str(real_model / "tokenizer.json")).compile().encode(text).ids)
    by_text = real.complete(text, max_tokens=4)
    assert "Berlin" in by_text.choices[0].text
    assert by_text.usage.prompt_tokens == len(ids)
    assert real.complete(ids, max_tokens=4).choices[0].text == by_text.choices[0].text


def test_logprobs_are_ranked_and_normalised(real):
    reply = real.chat(CAPITAL, logprobs=True, top_logprobs=20)
    assert len(logprobs(reply)) > 3
    for entry in reply.choices[0].logprobs.content:
        top = [alternative.logprob for alternative in entry.top_logprobs]
        assert top == sorted(top, reverse=True)
        assert (entry.token, entry.logprob) == (entry.top_logprobs[0].token, top[0])
        assert 0.5 < sum(map(math.exp, top)) <= 1.0001
        assert bytes(entry.bytes).decode() == entry.token


def test_a_stop_string_cuts_the_reply(real):
    whole = real.chat(CAPITAL).choices[0].message.content
    cut = real.chat(CAPITAL, stop=["ance is"]).choices[0]
    assert (cut.message.content, cut.finish_reason) == (whole[: whole.index("ance is")], "stop")


def test_a_tool_call_reaches_a_model_whose_template_ignores_tools(real):
    def prompt_tokens(name, **content):
        call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": "{}"}}
        messages = [
            {"role": "user", "content": "time?"},
            {"role": "assistant", "tool_calls": [call], **content},
            {"role": "tool", "tool_call_id": "c1", "content": "noon"},
        ]
        return real.chat(messages, max_tokens=1).usage.prompt_tokens

    assert prompt_tokens("now") == prompt_tokens("now", content=None) == prompt_tokens("now", content="")
    assert prompt_tokens("what_time_is_it_now") > prompt_tokens("now")


def test_the_model_is_listed(real):
    (model,) = real.client.models.list().data
    assert (model.id, model.max_model_len) == (REAL_MODEL, 8192)
    assert real.client.models.retrieve(REAL_MODEL).id == REAL_MODEL


def test_the_model_calls_a_tool_when_it_must(real):
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tools = [{"type": "function", "function": {"name": "get_weather", "parameters": city}}]
    messages = [{"role": "user", "content": "What is the weather in Paris?"}]
    first = real.chat(messages, tools=tools, tool_choice="required", parallel_tool_calls=False, max_tokens=60)
    (call,) = first.choices[0].message.tool_calls
    assert first.choices[0].finish_reason == "tool_calls"
    assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Paris"})

    messages += [first.choices[0].message, {"role": "tool", "tool_call_id": call.id, "content": "Sunny."}]
    second = real.chat(messages, tools=tools, tool_choice="none")
    assert second.choices[0].message.tool_calls is None
    # Not all of the call: under masks, a model that was not trained on the format may cut tokens its own way.
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens // 16 * 16


def test_an_answer_follows_its_schema(real):
    schema = {"type": "object", "properties": {"capital": {"type": "string"}}, "required": ["capital"]}
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    reply = real.chat(CAPITAL, response_format=wanted, max_tokens=40).choices[0]
    assert reply.finish_reason == "stop"
    assert "Paris" in json.loads(reply.message.content)["capital"]
