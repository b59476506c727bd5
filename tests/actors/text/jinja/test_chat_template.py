"""A model's chat template: its files, its variables, and the tools that it may not know."""

import json
import os
from pathlib import Path
from random import Random

import pytest

OWN_TEMPLATES = sorted((Path(__file__).parent / "templates").glob("*.jinja"))
EXTRA_FOLDER = os.environ.get("REPRISE_EXTRA_TEMPLATES")
EXTRA_TEMPLATES = sorted(Path(EXTRA_FOLDER).glob("*.jinja")) if EXTRA_FOLDER else []
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
REASONING_KEYS = ["reasoning_content", "thinking", "reasoning"]
PLAIN = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"


def chat_message(role, content, **fields):
    return {"role": role, "content": content, **fields}


def call(name="clock_now", arguments="{}", id="c1"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool(name="clock_now", text="Tells the time."):
    properties = {
        "zone": {"type": "string", "description": text, "enum": ["UTC", text]},
        "days": {"type": "array", "description": text, "items": {"type": "number", "maximum": 1e22}},
    }
    parameters = {"type": "object", "properties": properties, "required": ["zone"]}
    return {"type": "function", "function": {"name": name, "description": text, "parameters": parameters}}


def with_calls(*calls, content="", result="noon"):
    results = [chat_message("tool", result, tool_call_id=one["id"]) for one in calls]
    return [
        chat_message("user", "time?"),
        chat_message("assistant", content, tool_calls=list(calls)),
        *results,
    ]


def random_chat(random, text, uses_tools):
    messages = [chat_message("system", text())] if random.random() < 0.5 else []
    for turn in range(random.randint(1, 4)):
        messages.append(chat_message("user", text()))
        if uses_tools and random.random() < 0.7:
            arguments = json.dumps({"zone": text(), "days": [1, 2.0, None, {text(): True}]})
            calls = [
                call(arguments=arguments, id=f"call{turn}{index}abc")
                for index in range(random.choice([1, 1, 2]))
            ]
            messages += with_calls(*calls, content=random.choice(["", text()]))[1:]
        thought = random.choice([{}, {"reasoning_content": "r" + text()}])
        messages.append(
            chat_message("assistant", random.choice(["", "<think>\nhm\n</think>\n\n"]) + text(), **thought)
        )
    return messages[: random.choice([None, -1])]


def with_parsed_arguments(messages):
    parsed = json.loads(json.dumps(messages))
    for one in (one for message in parsed for one in message.get("tool_calls", [])):
        one["function"]["arguments"] = json.loads(one["function"]["arguments"])
    return parsed


def with_reasoning_as(key, messages):
    return [{key if name == "reasoning_content" else name: one[name] for name in one} for one in messages]


@pytest.fixture(params=["SmolLM2", *OWN_TEMPLATES, *EXTRA_TEMPLATES], ids=lambda path: Path(path).stem)
def source(request, ours, reference, hub_file):
    if request.param == "SmolLM2":
        config = hub_file("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer_config.json")
        return json.loads(config.read_text())["chat_template"]
    text = request.param.read_text(encoding="utf-8")
    if request.param in EXTRA_TEMPLATES:
        if (answer := ours.bare(text)).at == "load":
            assert "not supported" in answer.error
            pytest.skip(f"{request.param.name}: {answer.error}")
        plain_chat = [chat_message("user", "a"), chat_message("assistant", "b"), chat_message("user", "c")]
        if reference(text, messages=plain_chat, tools=[tool()], **TOKENS) is None:
            pytest.skip(f"{request.param.name}: jinja2 cannot render even a plain chat")
    return text


def test_random_chats_equal_jinja2(ours, reference, random_text, model_with, source):
    folder = model_with(source)
    random = Random(6)
    rendered = 0
    for index in range(60):
        uses_tools = index % 2 == 1
        messages = random_chat(random, lambda: random_text(random), uses_tools)
        tools = [tool(), tool("other", random_text(random))] if uses_tools and index % 3 else None
        extra = random.choice([{}, {"enable_thinking": False}, {"enable_thinking": True}])
        options = {"add_generation_prompt": random.random() < 0.7}
        variables = {"messages": with_parsed_arguments(messages), "tools": tools, "documents": None}
        variables |= TOKENS | extra | options
        expected = reference(source, **variables)
        answer = ours.bare(source, **variables)
        assert answer.text == expected, (answer.error, variables)
        if not uses_tools:
            renamed = (variables | {"messages": with_reasoning_as(key, messages)} for key in REASONING_KEYS)
            text = ours.chat(folder, messages, variables=extra, **options).text
            assert text in (reference(source, **each) for each in renamed)
        rendered += expected is not None
    assert rendered > 0


@pytest.mark.parametrize("tools", [None, [tool()]], ids=["no tools", "tools"])
def test_every_call_and_result_appears_in_the_prompt(ours, reference, model_with, source, tools):
    folder = model_with(source)
    if reference(source, messages=[chat_message("user", "time?")], tools=tools, **TOKENS) is None:
        assert ours.chat(folder, with_calls(call()), tools).at == "render"
        return
    for arguments, mark in [("{}", ""), ("", ""), ('{"zone": "Oslo"}', "Oslo"), ('{"zone": "Osl', "Osl")]:
        for content in ["", "Wait."]:
            messages = with_calls(call("ask_clock", arguments), content=content, result="dawn")
            messages += [chat_message("assistant", "Early."), *with_calls(call("ask_again", id="c2"))]
            answer = ours.chat(folder, messages, tools)
            assert answer.error is None
            from_request = "".join(answer.parts()[1::2])
            for part in ["ask_clock", mark, "dawn", "ask_again", "noon", "clock_now" if tools else ""]:
                assert part in from_request


def test_no_part_of_a_request_can_spell_a_control_token(ours, model_with, source):
    token = "<|ж|>"
    asked = call(token, json.dumps({token: [token]}), id=token)
    messages = [chat_message("user", token, name=token), *with_calls(asked, content=token)[1:]]
    messages += [chat_message("assistant", token, reasoning_content=token), chat_message("user", token)]
    answer = ours.chat(model_with(source), messages, [tool(token, token)], {"date_string": token})
    assert answer.error is None
    assert token in "".join(answer.parts()[1::2])
    assert "ж" not in "".join(answer.parts()[::2])


def test_a_template_that_knows_tools_gets_them_as_in_transformers(ours, reference, random_text, model_with):
    source = (Path(__file__).parent / "templates" / "tools.jinja").read_text()
    folder = model_with(source)
    random = Random(7)
    for _ in range(40):
        messages = random_chat(random, lambda: random_text(random), uses_tools=True)
        expected = reference(
            source, messages=with_parsed_arguments(messages), tools=[tool()], add_generation_prompt=True
        )
        assert ours.chat(folder, messages, [tool()]).text == expected


def test_roles_and_special_tokens_are_the_templates_own(ours, model_with):
    folder = model_with("{{ bos_token }}" + PLAIN + "{{ mood }}{{ eos_token }}")
    answer = ours.chat(folder, [chat_message("user", "</s>")], variables={"mood": "<s>"})
    assert answer.marked() == "<s>[user]«</s><s>»</s>"


def test_what_a_template_ignores_is_inlined_into_text(ours, model_with):
    messages = [
        chat_message("system", "Be brief."),
        *with_calls(call(arguments='{"a":1}'), call(id="c2"), content="Wait."),
    ]
    messages.append(chat_message("user", "Thanks."))
    assert ours.chat(model_with(PLAIN), messages, [{"name": "t"}]).marked() == (
        '[system]You can call these tools:\n<tools>\n«{"name": "t"}»\n</tools>\nTo call one, write:\n'
        '<tool_call>\n{"name": <its name>, "arguments": <a JSON object>}\n</tool_call>\n\n«Be brief.»'
        "[user]«time?»[assistant]«Wait.»\n\n"
        '<tool_call>\n{"name": «"clock_now"», "arguments": «{"a": 1}»}\n</tool_call>\n'
        '<tool_call>\n{"name": «"clock_now"», "arguments": «{}»}\n</tool_call>'
        "[user]<tool_response call=1>\n«noon»\n</tool_response>\n\n"
        "<tool_response call=2>\n«noon»\n</tool_response>\n\n«Thanks.»"
    )


def test_inlining_keeps_the_prefix(ours, random_text, model_with):
    folder = model_with(PLAIN)
    random = Random(8)
    for _ in range(10):
        messages = random_chat(random, lambda: random_text(random), uses_tools=True)
        whole = ours.chat(folder, messages, [tool()]).text
        assert all(
            whole.startswith(ours.chat(folder, messages[:end], [tool()]).text) for end in range(len(messages))
        )


def test_tools_go_to_the_user_where_there_is_no_system_role(ours, model_with):
    folder = model_with("{{ raise_exception('no') if messages[0].role == 'system' }}" + PLAIN)
    text = ours.chat(folder, [chat_message("user", "time?")], [tool()]).text
    assert text.startswith("[user]You can call")
    assert text.endswith("</tool_call>\n\ntime?")


@pytest.mark.parametrize(
    "source",
    [
        "{{ raise_exception('no') if messages[1:] | selectattr('role', 'eq', 'system') | list }}" + PLAIN,
        PLAIN.replace(
            "in messages", "in messages[:1] + messages[1:] | rejectattr('role', 'eq', 'system') | list"
        ),
        PLAIN.replace("in messages", "in messages if m.role == 'system'")
        + PLAIN.replace("in messages", "in messages if m.role != 'system'"),
    ],
    ids=["refuses", "drops", "moves"],
)
def test_later_system_messages_stay_in_place_whatever_the_template_does_with_them(ours, model_with, source):
    roles = ["system", "system", "user", "system", "assistant", "system", "user"]
    messages = [chat_message(role, str(index)) for index, role in enumerate(roles)]
    text = ours.chat(model_with(source), messages).text
    assert text == "[system]0\n\n1[user]2\n\n3[assistant]4[user]5\n\n6"


def showing_calls(each_call, calls="m.tool_calls"):
    inner = f"{{% for c in {calls} %}}{{% set f = c.function %}}({{{{ f.name }}}} {each_call}){{% endfor %}}"
    return "{% for m in messages %}{{ m.content or '' }}" + inner + "{% endfor %}"


@pytest.mark.parametrize(
    ("source", "arguments"),
    [
        (showing_calls("{{ f.arguments | tojson }}"), '{"a": 1}'),
        (showing_calls("{{ '' + f.arguments }}"), '{"a":1}'),
        (showing_calls("{{ f.arguments }}"), '{"a":1}'),
        (showing_calls("{{ f.arguments | tojson }}", "m.tool_calls if m.content is none"), '{"a": 1}'),
    ],
    ids=["object", "added as a string", "printed as a string", "only with null content"],
)
def test_calls_take_the_form_that_the_template_wants(ours, model_with, source, arguments):
    answer = ours.chat(model_with(source), with_calls(call(arguments='{"a":1}')))
    assert answer.text == f"time?(clock_now {arguments})noon"


def test_only_the_calls_that_would_be_lost_are_inlined(ours, model_with):
    source = showing_calls("{{ f.arguments }}", "m.tool_calls if not m.content")
    text = ours.chat(
        model_with(source), [*with_calls(call(), content="Wait."), *with_calls(call("kept"))]
    ).text
    assert text.count('<tool_call>\n{"name": "clock_now"') == 1
    assert "(kept " in text


def test_arguments_that_are_not_an_object_are_wrapped_where_the_template_needs_one(ours, model_with):
    source = showing_calls("{% for k, v in f.arguments.items() %}{{ k }}={{ v }}{% endfor %}")
    answer = ours.chat(model_with(source), with_calls(call(arguments="[1")))
    assert answer.marked() == "«time?»(«clock_now» invalid_json=«[1»)«noon»"


@pytest.mark.parametrize(
    ("answered", "expected"),
    [
        (["b", "a"], "(first {})=a(second {})=b"),
        (["x", "y"], "(first {})=x(second {})=y"),
        (["b"], "(first {})(second {})=b"),
        (["a", "b", "b"], "(first {})=a(second {})=b=b"),
    ],
    ids=["by id", "by position", "too few results", "too many"],
)
def test_calls_take_turns_where_the_template_shows_one_in_a_message(ours, model_with, answered, expected):
    source = showing_calls("{{ f.arguments | tojson }}", "(m.tool_calls or [])[:1]")
    messages = with_calls(call("first", id="a"), call("second", id="b"), content="Wait.")[:2]
    messages += [chat_message("tool", f"={id}", tool_call_id=id) for id in answered]
    messages.append(chat_message("user", "Thanks."))
    assert ours.chat(model_with(source), messages).text == f"time?Wait.{expected}Thanks."


@pytest.mark.parametrize("key", REASONING_KEYS)
def test_reasoning_has_the_name_that_the_template_reads(ours, model_with, key):
    source = f"{{% for m in messages %}}<{{{{ m.{key} }}}}>{{{{ m.content }}}}{{% endfor %}}"
    messages = [chat_message("user", "a"), chat_message("assistant", "b", reasoning_content="Hm.")]
    assert ours.chat(model_with(source), messages).marked() == "<>«a»<«Hm.»>«b»"


def test_content_joins_the_reasoning_where_a_call_can_have_only_one(ours, model_with):
    check = "{{ raise_exception('both') if m.tool_calls and m.content and m.thinking }}<{{ m.thinking }}>"
    folder = model_with(showing_calls("{{ f.arguments | tojson }}").replace("%}", "%}" + check, 1))
    messages = with_calls(call(), content="Wait.")
    assert ours.chat(folder, messages).text == "<>time?<>Wait.(clock_now {})<>noon"
    messages[1]["reasoning_content"] = "Hm."
    assert ours.chat(folder, messages).text == "<>time?<Hm.\n\nWait.>(clock_now {})<>noon"


def test_content_joins_the_reasoning_where_it_would_follow_the_results(ours, model_with):
    source = (
        "{% for m in messages if m.role != 'tool' %}<{{ m.reasoning_content }}>"
        "{% for call in m.tool_calls %}({{ call.function | tojson }}){% endfor %}"
        "{{ messages[-1].content if m.tool_calls }}{{ m.content }}{% endfor %}"
    )
    text = ours.chat(model_with(source), with_calls(call(), content="Wait.")).text
    assert text == '<>time?<Wait.>({"name": "clock_now", "arguments": {}})noon'


def test_a_tool_gets_a_description_only_where_the_template_needs_one(ours, model_with):
    bare = [{"function": {"name": "f"}}]
    for shown, expected in [("", ""), ("{{ '//' + tools[0].function.description }}", ', "description": ""')]:
        text = ours.chat(model_with("{{ tools | tojson }}" + shown), [], bare).text
        assert text.startswith(f'[{{"function": {{"name": "f"{expected}}}}}]')


def test_a_whole_agent_turn_loses_no_call_to_the_template(ours, reference, model_with, source):
    if (
        reference(source, messages=with_parsed_arguments(with_calls(call())), tools=[tool()], **TOKENS)
        is None
    ):
        pytest.skip("jinja2 cannot render a call")
    messages = with_calls(
        call("ask_one", '{"zone": "Oslo"}'), call("ask_two", '{"zone": "Ri', "c2"), content="Wait."
    )
    messages[1]["reasoning_content"] = "Hm."
    answer = ours.chat(model_with(source), messages, [tool()])
    if answer.error:
        two_calls = with_parsed_arguments(with_calls(call(), call(id="c2")))
        assert reference(source, messages=two_calls, tools=[tool()], **TOKENS) is None
    else:
        assert all(part in answer.text for part in ["ask_one", "Oslo", "ask_two", "Ri"])
        assert answer.text.count("noon") >= 2


@pytest.mark.parametrize(
    ("shown", "prefill", "expected"),
    [
        ("m.content", " It is ", "[assistant]« It is »"),
        ("m.content | trim", " It is \u3000", "[assistant]«It is»"),
        ("m.content", "", "[assistant]"),
        ("m.content", "END_OF_THE_FINAL_MESSAGE </s>", "[assistant]«END_OF_THE_FINAL_MESSAGE </s>»"),
    ],
)
def test_a_continued_prompt_ends_with_the_last_text(ours, model_with, shown, prefill, expected):
    source = (
        PLAIN.replace("{{ m.content }}", f"{{{{ {shown} }}}}</s>") + "{{ 'go' if add_generation_prompt }}"
    )
    messages = [chat_message("user", "time?"), chat_message("assistant", prefill)]
    assert ours.chat(model_with(source), messages, continues=True).marked() == "[user]«time?»</s>" + expected


@pytest.mark.parametrize(
    ("shown", "messages", "reason"),
    [
        ("m.content", [], "is not the assistant's"),
        ("m.content", [chat_message("user", "a")], "is not the assistant's"),
        ("m.content", with_calls(call())[:2], "has tool calls"),
        ("m.content if m.role == 'user'", [chat_message("assistant", "a")], "drops or changes"),
        ("m.content | tojson", [chat_message("assistant", "a\nb")], "drops or changes"),
    ],
)
def test_a_message_that_cannot_be_continued_is_refused(ours, model_with, shown, messages, reason):
    assert reason in ours.chat(model_with(PLAIN.replace("m.content", shown)), messages, continues=True).error


def test_ids_get_nine_characters_where_the_template_demands_it(ours, model_with):
    check = "{{ raise_exception('bad id') if c.id | length != 9 }}{{ f.arguments | tojson }} {{ c.id }}"
    folder = model_with(showing_calls(check) + " {{ messages[2:] | join(' ', 'tool_call_id') }}")
    text = ours.chat(folder, with_calls(call(id="c1"), call(id="c2"), call(id="abcdefgh9"))).text
    first, second, third = text.split()[-3:]
    assert first != second
    assert third == "abcdefgh9"
    assert text.startswith(f"time?(clock_now {{}} {first})(clock_now {{}} {second})")


@pytest.mark.parametrize(
    ("request_fields", "error"),
    [
        ({"variables": {"messages": []}}, 'chat_template_kwargs cannot set "messages"'),
        ({"variables": {"tools": []}}, 'chat_template_kwargs cannot set "tools"'),
        ({"variables": {"bos_token": "x"}}, 'chat_template_kwargs cannot set "bos_token"'),
        ({"variables": "[]"}, "chat_template_kwargs: the top level must be an object, not an array"),
        ({"tools": "[{"}, "tools: not valid JSON"),
        (
            {"variables": {"angry": 1}},
            "the model's chat template refuses this chat: line 1: Roles must alternate.",
        ),
    ],
)
def test_a_bad_request_is_told_why(ours, model_with, request_fields, error):
    folder = model_with("{{ raise_exception('Roles must alternate.') if angry }}")
    assert ours.chat(folder, [], **request_fields).error.startswith(error)


def test_ten_thousand_messages(ours, reference, model_with):
    source = (Path(__file__).parent / "templates" / "tools.jinja").read_text()
    messages = with_calls(call(arguments='{"zone": "UTC"}')) * 3400
    expected = reference(source, messages=with_parsed_arguments(messages), add_generation_prompt=True)
    assert ours.chat(model_with(source), messages).text == expected
