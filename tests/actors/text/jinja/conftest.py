"""Our renderer, and the reference that it is compared with: jinja2, set up as transformers sets it up."""

import functools
import json
import subprocess
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime, timezone

import jinja2.ext
import jinja2.sandbox
import pytest

FIXED_TIME = datetime.fromtimestamp(1_709_251_199, timezone.utc)  # as in render_template.cpp


@dataclass
class Answer:
    text: str | None = None
    from_request: list = field(default_factory=list)
    absent: bool = False
    error: str | None = None
    at: str | None = None

    def parts(self):
        """The text in turns: the template's, the request's, the template's, and so on."""
        data = self.text.encode()
        cuts = [offset for pair in self.from_request for offset in pair]
        assert cuts == sorted(set(cuts)), "ranges are sorted, not empty, and apart"
        return [data[begin:end].decode() for begin, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]

    def marked(self):
        """The text, with what came from the request between « and »."""
        assert self.error is None
        return "".join(f"«{part}»" if index % 2 else part for index, part in enumerate(self.parts()))


class Renderer:
    def __init__(self, process):
        self.process = process

    def ask(self, **job):
        print(json.dumps(job), file=self.process.stdin, flush=True)
        return Answer(**json.loads(self.process.stdout.readline()))

    def bare(self, source, /, **variables):
        return self.ask(source=source, variables=json.dumps(variables))

    def chat(self, folder, messages, tools=None, variables=None, add_generation_prompt=True, continues=False):
        def as_text(value):
            return value if value is None or isinstance(value, str) else json.dumps(value)

        return self.ask(
            folder=str(folder),
            messages=messages,
            tools=as_text(tools),
            variables=as_text(variables),
            add_generation_prompt=add_generation_prompt,
            continue_final_message=continues,
        )


@pytest.fixture(scope="module")
def ours(driver):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([driver("render_template")], **pipes) as process:
        yield Renderer(process)
    assert process.returncode == 0


class GenerationTag(jinja2.ext.Extension):
    tags = {"generation"}

    def parse(self, parser):
        next(parser.stream)
        body = parser.parse_statements(["name:endgeneration"], drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("show"), [], [], body)

    def show(self, caller):
        return caller()


@pytest.fixture(scope="session")
def reference():
    """Gives what jinja2 renders, or None if rendering fails."""

    def refuse(message):
        raise jinja2.TemplateError(message)

    def dump(value, ensure_ascii=False, **options):
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = dump
    environment.globals.update(raise_exception=refuse, strftime_now=FIXED_TIME.strftime)
    compiled = functools.cache(environment.from_string)

    def render(source, /, **variables):
        template = compiled(source)
        try:
            return template.render(**variables)
        except (jinja2.TemplateError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return None

    return render


@pytest.fixture(scope="session")
def random_text():
    """Gives text from a `random.Random`: any assigned character, and often an awkward one."""
    known = [chr(code) for code in range(0x20000) if unicodedata.category(chr(code)) not in ("Cn", "Cs")]
    hard = [
        *" \t\n\r\v\f\x00\x1c\x1f\x7f\x85\xa0\u2028\u3000\ufeff'\"\\,ab<>&{}%é€🙂\U0010ffff",
        "\r\n",
        "ab",
    ]

    def text(random, longest=12):
        return "".join(random.choice(random.choice([known, hard])) for _ in range(random.randint(0, longest)))

    return text


@pytest.fixture
def model_with(tmp_path_factory):
    """Gives a new model folder that has the template, and <s> and </s> as its special tokens."""

    def folder_with(source):
        folder = tmp_path_factory.mktemp("model")
        (folder / "chat_template.jinja").write_text(source, encoding="utf-8")
        (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": "</s>"}))
        return folder

    return folder_with
