"""Today's schemas must read the messages of every protocol version, which messages-N.jsonl holds.

A line there is an enum with its values, or a struct with its id, its packed bytes and their fields.
"""

import functools
import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
VERSION = re.search(r"protocol_version = (\d+)", (ROOT / "transport/link/packet.hpp").read_text())[1]


def samples_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


SAMPLES = [
    sample for path in sorted(Path(__file__).parent.glob("messages-*.jsonl")) for sample in samples_in(path)
]


def capnp(command, *arguments, stdin=b""):
    include = subprocess.check_output(["pkg-config", "--variable=includedir", "capnp"], text=True).strip()
    return subprocess.check_output(
        ["capnp", command, f"-I{include}", *arguments], input=stdin, cwd=ROOT
    ).decode()


@functools.cache
def spelt_out(file):
    """A schema with its ids, and without its comments."""
    return capnp("compile", "-ocapnp", file)


def part_of(value, shape):
    """`value` without the fields that were added since `shape` was written."""
    if isinstance(shape, dict):
        return {name: part_of(value[name], field) for name, field in shape.items()}
    if isinstance(shape, list):
        return [part_of(item, old) for item, old in zip(value, shape, strict=True)]
    return value


@pytest.mark.parametrize("sample", [s for s in SAMPLES if "bytes" in s], ids=lambda sample: sample["name"])
def test_a_message_keeps_its_id_and_its_fields(sample):
    file, name = sample["name"].split(":")
    assert f"\nstruct {name} @{sample['id']} " in spelt_out(file)
    read = json.loads(capnp("convert", "flat-packed:json", file, name, stdin=bytes.fromhex(sample["bytes"])))
    assert part_of(read, sample["fields"]) == sample["fields"]


@pytest.mark.parametrize("sample", [s for s in SAMPLES if "values" in s], ids=lambda sample: sample["name"])
def test_an_enum_keeps_its_numbers(sample):
    file, name = sample["name"].split(":")
    body = re.search(rf"enum {name.split('.')[-1]} @\w+ {{(.*?)}}", spelt_out(file), re.DOTALL)[1]
    numbers = {value: int(number) for value, number in re.findall(r"(\w+) @(\d+)", body)}
    assert [numbers[value] for value in sample["values"]] == list(range(len(sample["values"])))


def test_this_version_has_a_sample_of_every_struct():
    structs = {
        f"schema/{path.name}:{name}"
        for path in (ROOT / "schema").glob("*.capnp")
        for name in re.findall(r"^struct (\w+)", path.read_text(), re.MULTILINE)
    }
    sampled = {sample["name"] for sample in samples_in(Path(__file__).with_name(f"messages-{VERSION}.jsonl"))}
    assert len(structs) > 50
    assert structs - sampled == set()
