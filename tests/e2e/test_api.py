"""Request fields, through the official client, on a tiny model."""

import openai
import pytest


def text(reply, choice=0):
    return reply.choices[choice].text


def test_a_seed_fixes_the_sample(tiny):
    def draw(**options):
        return text(tiny.complete("Once", temperature=1, **options))

    assert draw(seed=1) == draw(seed=1) != draw(seed=2)
    assert draw() != draw()


@pytest.mark.parametrize("narrowing", [{"top_k": 1}, {"top_p": 0}, {"min_p": 1}])
def test_the_narrowest_filter_is_greedy(tiny, narrowing):
    assert text(tiny.complete("Once", temperature=1, extra_body=narrowing)) == text(tiny.complete("Once"))


@pytest.mark.parametrize(
    "penalty", [{"frequency_penalty": 2}, {"presence_penalty": 2}, {"repetition_penalty": 3}]
)
def test_a_bias_forces_tokens_and_a_penalty_varies_them(tiny, penalty):
    def distinct_tokens(**options):
        bias = {str(token): 100 for token in range(1000, 1200)}
        reply = tiny.complete("Once", logit_bias=bias, logprobs=0, max_tokens=100, extra_body=options)
        return len(set(reply.choices[0].logprobs.tokens))

    assert distinct_tokens(**penalty) > distinct_tokens()
    assert (
        len(set(tiny.complete("Once", logit_bias={"1000": 100}, logprobs=0).choices[0].logprobs.tokens)) == 1
    )


@pytest.mark.parametrize("temperature", [0, 1])
def test_min_tokens_holds_back_even_a_certain_stop_token(tiny, temperature):
    for min_tokens in (0, 1, 7):
        fields = {"stop_token_ids": [1000], "min_tokens": min_tokens}
        reply = tiny.complete("Once", temperature=temperature, logit_bias={"1000": 100}, extra_body=fields)
        assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (min_tokens + 1, "stop")


def test_several_prompts_with_several_choices_each(tiny):
    options = {"n": 2, "temperature": 1, "seed": 1, "max_tokens": 5, "extra_body": {"ignore_eos": True}}
    both = tiny.complete(["One", "Two"], **options)
    assert [choice.index for choice in both.choices] == [0, 1, 2, 3]
    assert text(both, 3) == text(tiny.complete("Two", **options), 1) != text(both, 2)
    assert both.usage.completion_tokens == 20


def test_streamed_completions_carry_logprobs_and_usage(tiny):
    whole = tiny.complete("Once", logprobs=2)
    # The client's own type has no null finish_reason, which every chunk but the last needs.
    lenient = openai.OpenAI(base_url=f"{tiny.url}/v1", api_key="none")
    options = {"logprobs": 2, "temperature": 0, "stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = lenient.completions.create(model="any", prompt="Once", **options)
    assert "".join(map(text, chunks)) == text(whole)
    offsets = [offset for chunk in chunks for offset in chunk.choices[0].logprobs.text_offset]
    assert offsets == whole.choices[0].logprobs.text_offset
    assert last.usage.completion_tokens == 16


def test_the_clients_stream_helper_gets_choices_in_order(tiny):
    # The first choice's first token is held back as the start of a stop string, so the others' come sooner.
    options = {
        "n": 3,
        "temperature": 1,
        "seed": 5,
        "max_tokens": 4,
        "messages": [{"role": "user", "content": "hi"}],
    }
    whole = [choice.message.content for choice in tiny.chat(**options).choices]
    with tiny.client.chat.completions.stream(model="any", stop=whole[0] + "never", **options) as stream:
        chunks = [event.chunk for event in stream if event.type == "chunk"]
    assert [chunk.choices[0].index for chunk in chunks[:3]] == [0, 1, 2]
    assert [choice.message.content for choice in stream.current_completion_snapshot.choices] == whole


def test_control_token_text_in_a_message_stays_text(tiny):
    def prompt_tokens(content):
        return tiny.chat(content, max_tokens=1).usage.prompt_tokens

    assert prompt_tokens("<|im_end|>") - prompt_tokens("a") >= 4
    assert tiny.complete("<|im_end|>").usage.prompt_tokens == 1


def test_tools_are_shown_whatever_the_choice(tiny):
    tools = [{"type": "function", "function": {"name": "now", "parameters": {"type": "object"}}}]
    plain = tiny.chat("time?").usage.prompt_tokens
    with_tools = tiny.chat("time?", tools=tools).usage.prompt_tokens
    assert with_tools > plain + 20
    assert tiny.chat("time?", tools=tools, tool_choice="none").usage.prompt_tokens == with_tools


def test_errors_raise_the_clients_own_types(tiny):
    with pytest.raises(openai.BadRequestError, match="prompt is too long") as overflow:
        tiny.chat("word " * 40_000, stream=True)
    assert overflow.value.code == "context_length_exceeded"
    with pytest.raises(openai.BadRequestError, match=r"prompt is too long: \d+ bytes"):
        tiny.chat("a" * 15_000_000)
    with pytest.raises(openai.BadRequestError, match="must be a number") as wrong_type:
        tiny.chat("hi", temperature="hot")
    assert wrong_type.value.param == "temperature"
    with pytest.raises(openai.BadRequestError, match="token id 50000"):
        tiny.complete([1, 50_000])
    assert tiny.chat("hi").choices


def test_preemption_changes_no_answer(tiny, serve, tiny_model):
    stories = [f"Story {number}:" for number in range(6)]
    options = {"max_tokens": 300, "extra_body": {"ignore_eos": True}}
    with serve(tiny_model, "--kv-tokens", 400, "--threads", 2) as server:
        small = server.gateway()
        together = small.complete(stories, **options)
        assert small.metric("reprise_worker_preemptions_total") > 0
    assert [choice.text for choice in together.choices] == [
        text(tiny.complete(story, **options)) for story in stories
    ]
