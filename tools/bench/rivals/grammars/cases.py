"""The schemas and instances that the engines get."""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Case:
    name: str
    schema: Any
    instances: list[Any]
    are_valid: list[bool]

    def line(self) -> str:
        """As the programs read it. Instances are spelt as JSONSchemaBench's own runner spells them."""
        texts = [json.dumps(instance, ensure_ascii=False) for instance in self.instances]
        return json.dumps({"schema": json.dumps(self.schema, ensure_ascii=False), "texts": texts}) + "\n"


def sampled(folder: Path, count: int, seed: int) -> list[Case]:
    paths = sorted(folder.glob("*.json"))
    cases = []
    for path in random.Random(seed).sample(paths, min(count, len(paths))):
        source = json.loads(path.read_text())
        tests = source.get("tests", [])
        instances, are_valid = [test["data"] for test in tests], [test["valid"] for test in tests]
        cases.append(Case(path.stem, source["schema"], instances, are_valid))
    return cases


def hostile() -> list[Case]:
    """Schemas that fit a request and are costly to compile or to follow, each with one valid instance."""
    words = "the quick brown fox jumps over the dog "

    def string(**keywords: Any) -> dict[str, Any]:
        return {"type": "string", **keywords}

    def array_of(name: object, **keywords: Any) -> dict[str, Any]:
        return {"type": "array", "items": {"$ref": f"#/$defs/{name}"}, **keywords}

    def defining(definitions: list[Any]) -> dict[str, Any]:
        return {"$ref": "#/$defs/0", "$defs": {str(index): each for index, each in enumerate(definitions)}}

    def twice(name: object) -> dict[str, Any]:
        return {"anyOf": [array_of(name), array_of(name, maxItems=9)]}

    def nested(depth: int) -> Any:
        return json.loads("[" * depth + "]" * depth)

    optional = {"type": "object", "properties": {f"p{index}": string() for index in range(2000)}}
    rows: dict[str, tuple[Any, Any]] = {
        "A string of 16,000 to 100,000 characters": (
            string(minLength=16_000, maxLength=100_000),
            words * 420,
        ),
        "An array of 1,000 to 1,000,000 strings": (
            {"type": "array", "items": string(maxLength=50), "minItems": 1000, "maxItems": 1_000_000},
            ["a"] * 1000,
        ),
        "An enum of 8,000 strings": ({"enum": [f"value{index}" for index in range(8000)]}, "value77"),
        "2,000 optional properties": (optional, {"p1": "x", "p77": "y"}),
        "A union of 60 string lengths": (
            {"anyOf": [string(maxLength=100 + n) for n in range(60)]},
            words * 4,
        ),
        "The pattern `^[ab]*a[ab]{25}$`": (string(pattern="^[ab]*a[ab]{25}$"), "ab" * 40),
        "The pattern `^[a-z ]*[a-m][a-z ]{25}$`": (
            string(pattern="^[a-z ]*[a-m][a-z ]{25}$"),
            words + "a" * 26,
        ),
        "The pattern `^((a{1,100}){1,100}){1,100}$`": (
            string(pattern="^((a{1,100}){1,100}){1,100}$"),
            "a" * 200,
        ),
        "The pattern `^(.*.*.*.*x?)*$`": (string(pattern="^(.*.*.*.*x?)*$"), words * 20),
        "A chain of 20,000 `$ref`": (defining([*map(array_of, range(1, 20_001)), {}]), nested(3)),
        "40 nested unions of two arrays": (defining([*map(twice, range(1, 41)), {}]), nested(40)),
        "A recursive union of 30 arrays, 60 deep": (
            defining([{"anyOf": [array_of(0, maxItems=5 + n) for n in range(30)]}]),
            nested(60),
        ),
    }
    return [Case(name, schema, [instance], [True]) for name, (schema, instance) in rows.items()]
