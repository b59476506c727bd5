"""A model's text from a GGUF file. tokenizer/test_tokenizer.py compares the tokens of random texts."""

import json
import subprocess

import pytest
from gguf import TokenType

from tests.actors.text.gguf.text_metadata import TOKENS, TYPES, tokenizer_metadata, write_gguf

TOOLS = json.dumps([{"type": "function", "function": {"name": "f", "description": "", "parameters": {}}}])
ECHO = "{{ messages[0].content }}"
NORMAL, CONTROL, USER_DEFINED = map(int, (TokenType.NORMAL, TokenType.CONTROL, TokenType.USER_DEFINED))
LETTERS = [chr(code) for code in range(0x21, 0x7F)]


def small(added=None, **keys):
    """Letters, one merge, and `added`, which has a type for each spelling."""
    types = dict.fromkeys([*LETTERS, "ab"], NORMAL) | (added or {})
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        TOKENS: list(types),
        TYPES: list(types.values()),
        "tokenizer.ggml.merges": ["a b"],
        "tokenizer.chat_template": ECHO,
    } | {f"tokenizer.ggml.{key}": value for key, value in keys.items()}


def spelt(metadata, tokens):
    return [metadata[TOKENS][token] for token in tokens]


@pytest.fixture
def run(driver, tmp_path):
    def run_on(model, *arguments):
        if isinstance(model, dict):
            model = write_gguf(tmp_path / "model.gguf", {k: v for k, v in model.items() if v is not None})
        command = [driver("describe_text"), model, *(arguments or ["Hi"])]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)

    return run_on


@pytest.fixture
def describe(run):
    def described(model, *arguments):
        result = run(model, *arguments)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return described


def test_smollm3_reads_as_from_its_folder(describe, hub_file):
    for name in ("tokenizer.json", "tokenizer_config.json", "generation_config.json", "chat_template.jinja"):
        folder = hub_file("HuggingFaceTB/SmolLM3-3B", name).parent
    metadata = tokenizer_metadata(folder, "gpt2", "smaug-bpe") | {
        "tokenizer.chat_template": (folder / "chat_template.jinja").read_text(),
        "tokenizer.ggml.eos_token_id": 128012,
        "general.sampling.temp": 0.6,
        "general.sampling.top_p": 0.95,
    }
    ours, original = (describe(model, "Say <|im_end|> and <think>", TOOLS) for model in (metadata, folder))
    assert (ours["format"]["calls"], ours["format"]["reasoning"]) == ("hermes", "<think>")
    for part in ("prompt", "tokens", "format", "sampling"):
        assert ours[part] == original[part]
    assert set(original["end_tokens"]) <= set(ours["end_tokens"])


@pytest.mark.parametrize(
    ("ends", "others"),
    [
        (["<|endoftext|>", "<|im_end|>"], {"<|im_start|>": CONTROL}),
        (["<|end_of_text|>", "<|eom_id|>", "<|eot_id|>"], {"<|python_tag|>": CONTROL}),
        (["<|endoftext|>", "<|return|>", "<|call|>"], {"<|end|>": CONTROL}),
        (["<eos>", "<turn|>", "<|tool_response>"], {"</s>": NORMAL}),
        (["</s>", "<|end|>"], {"<s>": CONTROL}),
    ],
    ids=["qwen", "llama3", "gpt_oss", "gemma4", "sentencepiece"],
)
def test_finds_the_end_tokens_that_a_file_does_not_name(describe, ends, others):
    metadata = small(dict.fromkeys(ends, CONTROL) | others)
    assert spelt(metadata, describe(metadata)["end_tokens"]) == ends


def test_takes_the_end_tokens_that_a_file_names(describe):
    first = len(LETTERS) + 1
    ids = {"eos_token_id": first, "eot_token_id": first + 1, "eom_token_id": first + 2, "bos_token_id": -1}
    metadata = small(dict.fromkeys(["[1]", "[2]", "[3]", "[4]"], CONTROL), **ids)
    assert spelt(metadata, describe(metadata)["end_tokens"]) == ["[1]", "[2]", "[3]"]


@pytest.mark.parametrize(
    ("spelling", "kind"),
    [
        ("<s>", CONTROL),
        ("abc", CONTROL),
        ("<|tool_call>", USER_DEFINED),
        ("<channel|>", USER_DEFINED),
        ("<|im_end|>", NORMAL),
    ],
)
def test_only_the_template_can_spell_a_control_token(describe, spelling, kind):
    metadata = small({spelling: kind}, pre="llama-bpe", merges=["a b", "ab c"][: 1 + (spelling == "abc")])
    metadata["tokenizer.chat_template"] = spelling + ECHO
    first, *rest = spelt(metadata, describe(metadata, spelling)["tokens"])
    assert first == "".join(rest) == spelling
    assert len(rest) > 1


def test_an_added_token_matches_anywhere_and_padding_nowhere(describe):
    padding = f"[PAD{len(LETTERS) + 2}]"
    metadata = small({"<think>": USER_DEFINED, padding: USER_DEFINED})
    assert spelt(metadata, describe(metadata, "<think>" + padding)["tokens"]) == ["<think>", *padding]


def test_has_special_tokens_and_a_template_for_tools(describe):
    metadata = small({"<s>": CONTROL}, bos_token_id=len(LETTERS) + 1, padding_token_id=0) | {
        "tokenizer.chat_template": "{{ bos_token }}{{ pad_token }}" + ECHO,
        "tokenizer.chat_template.tool_use": "{{ tools | tojson }}" + ECHO,
    }
    assert describe(metadata)["prompt"] == "<s>!Hi"
    assert describe(metadata, "Hi", TOOLS)["prompt"] == TOOLS + "Hi"
    assert "prompt" not in describe(metadata | {"tokenizer.chat_template": None})


def test_reads_the_default_sampling(describe):
    given = {"temp": 0.5, "top_k": 20, "top_p": 0.75, "min_p": 0.125, "penalty_repeat": 1.5}
    metadata = small() | {f"general.sampling.{key}": value for key, value in given.items()}
    assert list(describe(metadata)["sampling"].values()) == list(given.values())


def test_the_digest_follows_the_text_alone(describe):
    digest = describe(small())["digest"]
    assert describe(small() | {"general.file_type": 7})["digest"] == digest
    changed = [
        small(pre="qwen2"),
        small(padding_token_id=0),
        small() | {"tokenizer.chat_template": "?" + ECHO},
    ]
    assert digest not in [describe(metadata)["digest"] for metadata in changed]


RUNS = ["a" * min(length, 256) for length in range(1, 2000)]


@pytest.mark.parametrize(
    ("metadata", "complaint"),
    [
        (small(model="t5"), 'tokenizer.ggml.model is "t5", which is not supported'),
        (small(pre="falcon"), 'tokenizer.ggml.pre is "falcon", which is not supported; these are: deepseek'),
        (small(pre=None), "tokenizer.ggml.pre"),
        (small(tokens=None), "tokenizer.ggml.tokens"),
        (small(token_type=[1]), "token_type has 1 items for 95 tokens"),
        (small({"?!": 9}), "token_type[95]"),
        (small({b"\xff": NORMAL}, tokens=[b"a"] * 95 + [b"\xff"]), "tokens[95] is not valid UTF-8"),
        (small(merges=["ab"]), "merges[0] must be two tokens"),
        (small(merges=["b a"]), 'needs "ba", which is not in the vocabulary'),
        (small(eos_token_id=95), "eos_token_id"),
        (small(model="llama", scores=[0.0]), "scores has 1 items for 95 tokens"),
        (small({"a" * 300: NORMAL}, model="llama", scores=[0.0] * 96), "token 95 is longer than 256 bytes"),
        (
            small(model="llama", tokens=RUNS, token_type=[NORMAL] * len(RUNS), scores=[0.0] * len(RUNS)),
            "more merges than a header could list",
        ),
        (small() | {"tokenizer.chat_template": "{% if %}"}, "tokenizer.chat_template: "),
        (small() | {"general.sampling.top_p": 7.0}, "general.sampling: "),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_says_what_is_wrong(run, metadata, complaint):
    result = run(metadata)
    assert result.returncode == 1
    assert "model.gguf: " in result.stderr
    assert complaint in result.stderr
