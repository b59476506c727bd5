"""Structured output from a model with random weights, checked by jsonschema and pydantic."""

import datetime
import decimal
import ipaddress
import json
import re
import uuid
from typing import Annotated, Any, Literal

import jsonschema
import openai
import pytest
from pydantic import BaseModel, Field, WithJsonSchema


class Leaf(BaseModel):
    kind: Literal["leaf"]
    weight: float = Field(gt=0, le=1)
    code: str = Field(pattern=r"^[A-Z]{2}-\d+$")


class Branch(BaseModel):
    kind: Literal["branch"]
    children: list[Annotated["Leaf | Branch", Field(discriminator="kind")]] = Field(
        min_length=1, max_length=2
    )


class Record(BaseModel):
    id: uuid.UUID
    when: datetime.datetime
    # Past 64 bits pydantic refuses an integer with an exponent, such as 1e24, though JSON Schema allows it.
    pair: tuple[Annotated[int, Field(ge=-(10**18), le=10**18)], bool]
    # So jsonschema alone checks that an integer with no bounds is one.
    count: Annotated[float, WithJsonSchema({"type": "integer"})]
    name: str = Field(min_length=2, max_length=5, description="Any name.")
    tree: Branch | None
    extra: dict[str, Any] = {}


@pytest.fixture(scope="module")
def sample(tiny, tiny_model):
    """The replies that end by themselves. Left to chance, a string would run to the limit."""
    vocabulary = json.loads((tiny_model / "tokenizer.json").read_text())["model"]["vocab"]
    bias = {vocabulary[mark]: 9 if mark == '"' else 3 for mark in '",]}'}
    # So would reasoning, which opens with <think>.
    bias |= {
        vocabulary[piece]: -100 for piece in ("<", "th", "thin", "think", "h", "hi") if piece in vocabulary
    }

    def sample(**options):
        choices = tiny.chat(
            "Go.", temperature=1, seed=1, n=24, max_tokens=400, logit_bias=bias, **options
        ).choices
        whole = [choice for choice in choices if choice.finish_reason != "length"]
        assert len(whole) > 3
        return whole

    return sample


@pytest.mark.parametrize("model", [Leaf, Branch, Record])
def test_random_documents_are_valid(sample, model):
    schema = model.model_json_schema()
    replies = sample(
        response_format={"type": "json_schema", "json_schema": {"name": "any", "schema": schema}}
    )
    assert len({reply.message.content for reply in replies}) > 3
    for reply in replies:
        assert reply.finish_reason == "stop"
        jsonschema.validate(json.loads(reply.message.content), schema)
        model.model_validate_json(reply.message.content)


def test_random_calls_are_valid(sample):
    models = {"Leaf": Leaf, "Branch": Branch}
    tools = [
        {"type": "function", "function": {"name": name, "parameters": model.model_json_schema()}}
        for name, model in models.items()
    ]
    for reply in sample(tools=tools, tool_choice="required", parallel_tool_calls=False):
        assert reply.finish_reason == "tool_calls"
        (call,) = reply.message.tool_calls
        models[call.function.name].model_validate_json(call.function.arguments)


class Everyday(BaseModel):
    tags: set[Annotated[str, Field(max_length=8)]] = Field(max_length=1)
    counts: dict[Literal["a", "b"], bool]
    word: str = Field(pattern="^[a-z]+$", max_length=10)
    step: int = Field(multiple_of=5)
    price: decimal.Decimal
    host: ipaddress.IPv4Address


def test_pydantics_everyday_types_are_accepted(sample):
    schema = Everyday.model_json_schema()
    for reply in sample(
        response_format={"type": "json_schema", "json_schema": {"name": "any", "schema": schema}}
    ):
        jsonschema.validate(json.loads(reply.message.content), schema)


def test_a_violation_that_masks_cannot_prevent_is_an_error_that_names_the_keyword(sample):
    schema = {"items": {"const": 1}, "minItems": 2, "maxItems": 2, "uniqueItems": True}
    with pytest.raises(openai.InternalServerError, match="uniqueItems") as raised:
        sample(extra_body={"structured_outputs": {"json": schema}})
    assert (raised.value.status_code, raised.value.code) == (502, "schema_violation")


@pytest.mark.parametrize(
    ("constraint", "pattern"),
    [
        ({"choice": ["yes", "no", "on", "at"]}, "yes|no|on|at"),
        ({"regex": r"\d{3}-[a-c]"}, r"\d{3}-[a-c]"),
        ({"grammar": 'root ::= "(" ("a" | "b") ")"'}, r"\([ab]\)"),
        ({"grammar": 'start: "x=" DIGIT\n%import common.DIGIT'}, r"x=\d"),
    ],
)
def test_random_replies_follow_a_grammar(sample, constraint, pattern):
    texts = {reply.message.content for reply in sample(extra_body={"structured_outputs": constraint})}
    assert len(texts) > 1
    assert all(re.fullmatch(pattern, text) for text in texts), texts


def test_a_mistake_in_a_grammar_is_named(tiny):
    with pytest.raises(openai.BadRequestError, match="the reply's grammar: line 1: .*missing"):
        tiny.chat("Go.", extra_body={"structured_outputs": {"grammar": "root ::= missing"}})
