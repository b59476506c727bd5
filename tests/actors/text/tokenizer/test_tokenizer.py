"""Our tokenizer against Python's `tokenizers`, on real files and on ones trained in other styles."""

import copy
import functools
import itertools
import json
import random
import re
import subprocess
import unicodedata
from collections import Counter

import pytest
import tokenizers

from tests.actors.text.gguf.text_metadata import tokenizer_metadata, write_gguf

REAL = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm3": "HuggingFaceTB/SmolLM3-3B",
    "gpt2": "openai-community/gpt2",
    "roberta": "FacebookAI/roberta-base",
}

# Text

WORDS = re.findall(
    r"\S+",
    """the then there The THE router routes a call to workers that hold its blocks I'm don't WE'LL it's 'ſ
    camelCase snake_case x=1; f(a,b) // ... http://host/path 1 23 456 78901 ٣٤ ½ Ⅷ naïve café cafe\u0301
    Straße
    привет мир λόγος שלום مرحبا नमस्ते สวัสดี 你好，世界。 こんにちは か\u3099 한국어 \u1112\u1161\u11ab
    \u212b q\u0323\u0307 q\u0307\u0323 \u0338 🙂 👩\u200d👩\u200d👧 ▁ ▁▁ Ġ <0x41> <| |> < > [ ]""",
)
GAPS = [" "] * 12 + ["", "", "", "  ", "    ", "\n", "\n\n", "\r\n", " \n ", "\t", ", ", ".\n"]
ODD_GAPS = "\0\x0b\x1c\x7f\x85\xa0\xad\u1680\u180e\u2000\u200b\u2028\u202f\u3000\ufeff"
# Libraries differ about the newest characters, so these are the ones that Unicode 3.2 had.
CHARACTERS = [
    chr(code) for code in range(0x2FA1E) if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs")
]
RARE = [character for character in CHARACTERS if unicodedata.category(character) not in ("Lo", "Co")]
MARKS = [character for character in RARE if unicodedata.combining(character)]


def random_text(rng, pieces, added=()):
    sources = [
        WORDS,
        ODD_GAPS,
        CHARACTERS,
        RARE,
        MARKS,
        list(added) or WORDS,
        [text[:-1] for text in added] or WORDS,
    ]
    chosen = rng.choices(sources, weights=[30, 2, 2, 3, 2, 4, 1], k=pieces)
    return rng.choice(["", "", " "]) + "".join(rng.choice(source) + rng.choice(GAPS) for source in chosen)


# Tokenizers in the styles of the models that cannot be downloaded without an account

CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
LEAD, UPPER, LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LLAMA3 = CONTRACTION + "|" + LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
QWEN2 = LLAMA3.replace("{1,3}", "")
QWEN3_5 = QWEN2.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"[^\s\p{L}", r"[^\s\p{L}\p{M}")
CASED_WORDS = [f"{LEAD}{UPPER}*{LOWER}+", f"{LEAD}{UPPER}+{LOWER}*"]
SYMBOLS = r"| ?[^\s\p{L}\p{N}]+[\r\n/]*"
TEKKEN = "|".join(CASED_WORDS) + r"|\p{N}" + SYMBOLS + SPACES
GPT_OSS = "|".join(f"{word}{CONTRACTION}?" for word in CASED_WORDS) + r"|\p{N}{1,3}" + SYMBOLS + SPACES

VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
BYTE_ALPHABET = {byte: chr(byte) for byte in VISIBLE} | {
    byte: chr(256 + index) for index, byte in enumerate(sorted(set(range(256)) - set(VISIBLE)))
}


def byte_level(prefix_space=False, regex=False):
    return {"type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": False, "use_regex": regex}


def split(behavior="Isolated", **pattern):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}


def in_turn(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def metaspace(scheme, splits):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": splits}


def replace(old, new):
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def added_token(content, special=True, **flags):
    defaults = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"content": content, "special": special, **defaults, **flags}


PLAIN_ADDED = [
    added_token("<s>"),
    added_token("</s>"),
    added_token("<|im_end|>"),
    added_token("<tool>", False),
]
FLAGGED_ADDED = [
    added_token("<s>", rstrip=True),
    added_token("</s>", lstrip=True),
    added_token("<both>", lstrip=True, rstrip=True, normalized=True),
    added_token("hold its", False, single_word=True),
    added_token("<tool>", False, normalized=True),
    added_token("<s>>", False),
]
PREPEND_MARKER = {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, replace(" ", "▁")]}
STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
BYTES = {"decoder": byte_level()}
FALLBACK_STEPS = [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
FALLBACK = {
    "decoder": {"type": "Sequence", "decoders": [*FALLBACK_STEPS, STRIP]},
    "model": {"byte_fallback": True, "unk_token": "<unk>", "fuse_unk": True},
}
DIGIT_RUNS = {"type": "Digits", "individual_digits": False}

STYLES = {
    "llama2": FALLBACK | {"normalizer": PREPEND_MARKER},
    "llama2_flagged": FALLBACK | {"normalizer": PREPEND_MARKER, "added_tokens": FLAGGED_ADDED},
    "mistral": FALLBACK | {"pre_tokenizer": metaspace("first", False)},
    "metaspace_split": FALLBACK | {"pre_tokenizer": metaspace("always", True)},
    "llama3": BYTES
    | {"pre_tokenizer": in_turn(split(Regex=LLAMA3), byte_level()), "model": {"ignore_merges": True}},
    "tekken": BYTES
    | {"pre_tokenizer": in_turn(split(Regex=TEKKEN), byte_level()), "model": {"ignore_merges": True}},
    "qwen2": BYTES
    | {"pre_tokenizer": in_turn(split(Regex=QWEN2), byte_level()), "normalizer": {"type": "NFC"}},
    "qwen3_5": BYTES
    | {"pre_tokenizer": in_turn(split(Regex=QWEN3_5), byte_level()), "normalizer": {"type": "NFC"}},
    "gpt_oss": BYTES
    | {"pre_tokenizer": in_turn(split(Regex=GPT_OSS), byte_level()), "model": {"ignore_merges": True}},
    "gemma4": FALLBACK
    | {"normalizer": replace(" ", "▁"), "pre_tokenizer": split("MergedWithPrevious", String=" ")}
    | {"decoder": {"type": "Sequence", "decoders": FALLBACK_STEPS}},
    # Gemma's normalizer leaves no space to split at.
    "merged_with_previous": FALLBACK
    | {"normalizer": replace(" ", "▁"), "pre_tokenizer": split("MergedWithPrevious", String="▁")},
    "prefix_space": BYTES | {"pre_tokenizer": byte_level(True, True), "added_tokens": FLAGGED_ADDED},
    "digit_runs": BYTES | {"pre_tokenizer": in_turn(DIGIT_RUNS, byte_level(regex=True))},
    "other_pattern": BYTES
    | {"pre_tokenizer": in_turn(split(Regex=r"\S+ \S+"), split(String="."), byte_level())},
    "unknown": {"pre_tokenizer": metaspace("always", True), "decoder": metaspace("always", True)}
    | {"model": {"unk_token": "<unk>", "fuse_unk": False}},
    "fused_unknown": FALLBACK
    | {"normalizer": PREPEND_MARKER, "model": {"unk_token": "<unk>", "fuse_unk": True}},
}
# SentencePiece merges any two tokens that spell a third.
STYLES |= {f"{name}_all_merges": STYLES[name] for name in ("llama2", "mistral")}
# GGUF's names for some of them, and the other keys that their files have.
AS_GGUF = {
    "smollm2": ("gpt2", "smollm", {}),
    "smollm3": ("gpt2", "smaug-bpe", {}),
    "gpt2": ("gpt2", "gpt-2", {}),
    "llama3": ("gpt2", "llama-bpe", {}),
    "tekken": ("gpt2", "tekken", {}),
    "qwen2": ("gpt2", "qwen2", {"add_bos_token": True}),
    "qwen3_5": ("gpt2", "qwen35", {"add_bos_token": True}),
    "gpt_oss": ("gpt2", "gpt-4o", {"add_bos_token": True}),
    "gemma4": ("gemma4", None, {"add_bos_token": False}),
    "llama2_all_merges": ("llama", "default", {}),
    "mistral_all_merges": ("llama", "default", {"metaspace.prepend_scheme": "first"}),
}
ALL = [*REAL, *(name for name in STYLES if not name.endswith("_all_merges"))]
# In text without spaces, these can resume only at added tokens.
SELDOM_SPLIT = ["other_pattern", "unknown", "fused_unknown"]


def learn_merges(words, count):
    """Each word is a tuple of symbols. Words hold their gaps, so that a wrong split changes the tokens."""
    merges = []
    for _ in range(count):
        pairs = Counter()
        for word, times in words.items():
            for pair in itertools.pairwise(word):
                pairs[pair] += times
        [((left, right), _)] = pairs.most_common(1)
        merges.append([left, right])
        pattern = re.compile(f"(?<![^ ]){re.escape(left)} {re.escape(right)}(?![^ ])")
        words = {
            tuple(pattern.sub((left + right).replace("\\", r"\\"), " ".join(word)).split(" "))
            if left in word
            else word: times
            for word, times in words.items()
        }
    return merges


@functools.cache
def train(in_bytes):
    """A vocabulary and its merges."""
    rng = random.Random(1)
    texts = [rng.choice(GAPS) + word + rng.choice(GAPS) for word in WORDS * 6]
    texts += [" " * 16, "a" * 16, "the router", "1234567", "\u180e \u180e"] * 6
    if in_bytes:
        words = Counter(tuple(BYTE_ALPHABET[byte] for byte in text.encode()) for text in texts)
        alphabet = list(BYTE_ALPHABET.values())
    else:
        words = Counter(tuple(text.replace(" ", "▁")) for text in texts if "<0x" not in text)
        alphabet = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *sorted(set().union(*words))]
    merges = learn_merges(words, 500)
    # The last merges are withheld, so that only `ignore_merges` reaches their tokens.
    spellings = dict.fromkeys([*alphabet, *map("".join, merges)])
    return {spelling: index for index, spelling in enumerate(spellings)}, merges[:-100]


def trained_file(name):
    style = STYLES[name]
    vocab, merges = train(in_bytes=style["decoder"] == byte_level())
    if name.endswith("_all_merges"):
        cuts = ([word[:cut], word[cut:]] for word in vocab for cut in range(len(word) - 1, 0, -1))
        merges = [sides for sides in cuts if all(side in vocab for side in sides)]
    added = style.get("added_tokens", PLAIN_ADDED)
    opening, text = {"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}
    template = {
        "type": "TemplateProcessing",
        "single": [opening, text],
        "pair": [opening, text, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [len(vocab)], "tokens": ["<s>"]}},
    }
    return {
        "version": "1.0",
        **style,
        "added_tokens": [{"id": len(vocab) + index, **token} for index, token in enumerate(added)],
        "post_processor": {"type": "Sequence", "processors": [byte_level(), template]},
        "model": {"type": "BPE", "vocab": vocab, "merges": merges, **style.get("model", {})},
    }


class Pair:
    """One tokenizer.json, loaded by our tokenizer and by Python's."""

    def __init__(self, program, folder):
        self.command = [program, folder]
        self.reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.added_tokens = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
        self.added = [token["content"] for token in self.added_tokens]

    def run(self, command, prompts=()):
        lines = "".join(
            json.dumps({"from_request": [], "framed": False} | prompt) + "\n" for prompt in prompts
        )
        output = subprocess.check_output([*self.command, command], input=lines.encode(), timeout=120)
        return [json.loads(line) for line in output.splitlines()]

    def expected(self, text, framed=False, controls_are_text=False):
        return list(
            self.reference.encode(
                text, add_special_tokens=framed, encode_special_tokens=controls_are_text
            ).ids
        )


@pytest.fixture(scope="module", params=ALL)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def pair(name, driver, hub_file, tmp_path_factory):
    if name in REAL:
        return Pair(driver("tokenize"), hub_file(REAL[name], "tokenizer.json").parent)
    folder = tmp_path_factory.mktemp(name)
    (folder / "tokenizer.json").write_text(json.dumps(trained_file(name)))
    return Pair(driver("tokenize"), folder)


@pytest.fixture
def rng(name):
    """Seeded by the tokenizer's name, so that a failure repeats."""
    return random.Random(name)


def random_ranges(rng, text):
    bounds = sorted(rng.sample(range(len(text) + 1), 2 * min(len(text) // 2, rng.randrange(6))))
    offsets = [len(text[:bound].encode()) for bound in bounds]
    return list(zip(offsets[::2], offsets[1::2], strict=True))


def test_encodes_as_python_does(pair, rng):
    texts = ["", " ", *pair.added, *(random_text(rng, rng.randrange(1, 30), pair.added) for _ in range(1500))]
    prompts = [{"text": text, "framed": rng.random() < 0.5} for text in texts]
    for prompt, result in zip(prompts, pair.run("encode", prompts), strict=True):
        assert result["tokens"] == pair.expected(**prompt), ascii(prompt)


def test_control_tokens_from_the_request_stay_text(pair, rng):
    texts = [random_text(rng, 30, pair.added) for _ in range(200)]
    prompts = [{"text": text, "from_request": [(0, len(text.encode()))]} for text in texts]
    for text, result in zip(texts, pair.run("encode", prompts), strict=True):
        assert result["tokens"] == pair.expected(text, controls_are_text=True), ascii(text)


def test_decodes_as_python_does(pair, rng):
    [described] = pair.run("describe")
    assert len(described["hex"]) == pair.reference.get_vocab_size()
    assert described["controls"] == sorted(token["id"] for token in pair.added_tokens if token["special"])
    as_written = [token["content"] for token in pair.added_tokens if not token["normalized"]]
    for _ in range(300):
        tokens = pair.expected(random_text(rng, 20, as_written).replace("▁", ""))
        text = b"".join(bytes.fromhex(described["hex"][token]) for token in tokens).decode(errors="replace")
        if described["strips_leading_space"]:
            text = text.removeprefix(" ")
        assert text == pair.reference.decode(tokens, skip_special_tokens=False)


@pytest.mark.parametrize("name", AS_GGUF, indirect=True)
def test_a_gguf_file_is_read_as_its_original(name, pair, rng, tmp_path):
    program, folder = pair.command
    model, pre, keys = AS_GGUF[name]
    keys = keys | {"bos_token_id": pair.added_tokens[0]["id"]}
    metadata = tokenizer_metadata(folder, model, pre) | {f"tokenizer.ggml.{key}": keys[key] for key in keys}
    converted = copy.copy(pair)
    converted.command = [program, write_gguf(tmp_path / "model.gguf", metadata)]
    assert converted.run("describe") == pair.run("describe")
    test_encodes_as_python_does(converted, rng)
    test_control_tokens_from_the_request_stay_text(converted, rng)


def test_every_split_point_is_safe(pair, rng):
    texts = [random_text(rng, 100, pair.added) for _ in range(400)]
    prompts = [{"text": text, "from_request": random_ranges(rng, text)} for text in texts]
    in_parts = pair.run("splits", prompts)
    assert sum(result["parts"] for result in in_parts) > 3 * len(prompts)
    for prompt, whole, parts in zip(prompts, pair.run("encode", prompts), in_parts, strict=True):
        assert parts["tokens"] == whole["tokens"], ascii(prompt)


def test_resuming_after_any_edit_gives_the_same_tokens(pair, rng):
    prompts, text, ranges = [], "", []
    for _ in range(1500):
        begin = max(0, len(text) - rng.choice([0, 1, 2, 3, rng.randrange(20), rng.randrange(200)]))
        end = rng.choice([begin, begin + 1, len(text)])
        text = text[:begin] + random_text(rng, 4, pair.added)[: rng.choice([1, 2, 100])] + text[end:]
        text = text if len(text) < 700 else text[400:]
        ranges = random_ranges(rng, text) if rng.random() < 0.2 else []
        prompts.append({"text": text, "from_request": ranges, "framed": rng.random() < 0.1})

    results = pair.run("encode", prompts)
    for prompt, result in zip(prompts, results, strict=True):
        assert result["resumed"] == result["tokens"], ascii(prompt)
    assert sum(result["tokenized_bytes"] for result in results) < sum(
        len(p["text"].encode()) for p in prompts
    )


@pytest.mark.parametrize("line", ["The router routes a call. ", "你好，世界。", '{"key":[10,2]}'])
def test_an_append_tokenizes_little(name, pair, line):
    history = (line * 8 + (pair.added[0] if name in SELDOM_SPLIT else "")) * 200
    first, second = pair.run("encode", [{"text": history}, {"text": history + line}])
    assert first["tokenized_bytes"] == len(history.encode())
    assert second["tokenized_bytes"] < 1000
    assert second["resumed"] == pair.expected(history + line)


@pytest.mark.parametrize("name", ["smollm2", "llama2", "qwen2", "tekken", "gpt_oss"], indirect=True)
@pytest.mark.parametrize("unit", ["a", "A", " ", " \n", "\u0307\u0323"])
def test_a_megabyte_of_one_word_ends(pair, unit):
    """Quadratic work on any of these would take hours."""
    long, short = (unit * (size // len(unit.encode())) for size in (2**20, 2**12))
    of_long, of_short = pair.run("encode", [{"text": long}, {"text": short}])
    assert of_long["resumed"] == of_long["tokens"]
    assert of_short["tokens"] == pair.expected(short)
    assert len(of_long["tokens"]) == pytest.approx(2**8 * len(of_short["tokens"]), rel=0.05)
