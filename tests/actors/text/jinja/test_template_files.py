"""Where a model's folder keeps its template and its special tokens."""

import json

import pytest

NAMED = [{"name": "rag", "template": "{% bad %}"}, {"name": "default", "template": "plain"}]
TOOL_USE = "{{ tools | tojson }}"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder


def test_the_first_place_that_has_a_template_wins(ours, tmp_path):
    assert ours.chat(tmp_path, []).absent
    assert ours.chat(write(tmp_path, {"tokenizer_config.json": {"chat_template": None}}), []).absent
    assert ours.chat(write(tmp_path, {"tokenizer_config.json": {"chat_template": "3"}}), []).text == "3"
    assert ours.chat(write(tmp_path, {"chat_template.json": {"chat_template": "2"}}), []).text == "2"
    assert ours.chat(write(tmp_path, {"chat_template.jinja": b"1"}), []).text == "1"


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": {"chat_template": [*NAMED, {"name": "tool_use", "template": TOOL_USE}]}},
        {"chat_template.jinja": b"plain", "additional_chat_templates/tool_use.jinja": TOOL_USE.encode()},
    ],
)
def test_tools_select_the_template_named_tool_use(ours, tmp_path, files):
    write(tmp_path, files)
    assert [ours.chat(tmp_path, [], tools).text for tools in (None, [], [7])] == ["plain", "plain", "[7]"]


def test_special_tokens_are_strings_or_objects(ours, tmp_path):
    files = {
        "chat_template.jinja": b"{{ bos_token }} {{ eos_token }} {{ pad_token }} {{ unk_token is defined }}",
        "tokenizer_config.json": {"bos_token": "B", "eos_token": {"content": "E"}, "unk_token": None},
        "special_tokens_map.json": {"bos_token": "other", "pad_token": {"content": "P"}},
    }
    assert ours.chat(write(tmp_path, files), []).text == "B E P False"


@pytest.mark.parametrize(
    ("name", "content", "expected_error"),
    [
        ("chat_template.jinja", b"\n{{ a | nope }}", 'line 2: the filter "nope" is not supported'),
        ("chat_template.jinja", b"\xff", "the template is not valid UTF-8"),
        ("chat_template.jinja", b" " * 2**21, "the template is longer than"),
        ("chat_template.json", b"{", "not valid JSON"),
        ("tokenizer_config.json", {"chat_template": 1}, "chat_template must be a string or an array"),
        (
            "tokenizer_config.json",
            {"chat_template": NAMED[:1]},
            'chat_template has no template named "default"',
        ),
        ("tokenizer_config.json", {"chat_template": "", "bos_token": 1}, "bos_token must be a string"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named(ours, tmp_path, name, content, expected_error):
    answer = ours.chat(write(tmp_path, {name: content}), [])
    assert answer.at == "load"
    assert answer.error.startswith(f"{tmp_path / name}: {expected_error}")
