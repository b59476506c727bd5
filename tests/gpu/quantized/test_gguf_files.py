"""Split, damaged and mistaken GGUF files."""

import struct

import gguf
import pytest

from tests.gpu.quantized.tiny_gguf import write_gguf, write_twin
from tests.gpu.test_loading import assert_refused

HUGE = 2**63


def string(text):
    return struct.pack("<Q", len(text)) + text


def key(name, kind, value):
    return string(name) + struct.pack("<I", kind) + value


def tensor(name, dimensions=(8,), kind=0, offset=0):
    return string(name) + struct.pack(f"<I{len(dimensions)}QIQ", len(dimensions), *dimensions, kind, offset)


def file(keys=(), tensors=(), version=3):
    return (
        b"GGUF"
        + struct.pack("<IQQ", version, len(tensors), len(keys))
        + b"".join([*keys, *tensors, bytes(256)])
    )


def text_key(name, text):
    return key(name, gguf.GGUFValueType.STRING, string(text))


def array_key(kind, count):
    return key(b"list", gguf.GGUFValueType.ARRAY, struct.pack("<IQ", kind, count))


DAMAGED = {
    "truncated": b"",
    "not a GGUF file": b"<!DOCTYPE html><html></html>",
    "Git LFS": b"version https://git-lfs" + bytes(100),
    "version 1 is not supported": file(version=1),
    "version 4 is not supported": file(version=4),
    "big-endian": file(version=3 << 24),
    f"{HUGE} tensors": b"GGUF" + struct.pack("<IQQ", 3, HUGE, 0),
    f"{HUGE} keys": b"GGUF" + struct.pack("<IQQ", 3, 0, HUGE),
    "header is damaged": file([struct.pack("<Q", 2**64 - 1)]),
    "unknown type 13": file([key(b"a", 13, b"")]),
    "array of arrays": file([array_key(gguf.GGUFValueType.ARRAY, 1)]),
    f"{HUGE} items": file([array_key(gguf.GGUFValueType.UINT64, HUGE)]),
    'key "a" is listed twice': file([text_key(b"a", b"")] * 2),
    "power of 2": file([key(b"general.alignment", gguf.GGUFValueType.UINT32, bytes(4))]),
    "LoRA": file([text_key(b"general.type", b"adapter")]),
    "importance matrix": file([text_key(b"general.type", b"imatrix")]),
    "mmproj": file([text_key(b"general.architecture", b"clip")]),
    "general.architecture is missing": file(),
    'tensor "w" is listed twice': file([], [tensor(b"w"), tensor(b"w", offset=32)]),
    '"w" overlaps "v"': file([], [tensor(b"v", [9]), tensor(b"w", offset=32)]),
    "not aligned": file([], [tensor(b"w", offset=4)]),
    "ends beyond": file([], [tensor(b"w", offset=2**64 - 32)]),
    "overflows": file([], [tensor(b"w", [2**31] * 4)]),
    f"dimension of {HUGE}": file([], [tensor(b"w", [HUGE])]),
    "5 dimensions": file([], [tensor(b"w", [1] * 5)]),
    "whole blocks of Q4_K": file([], [tensor(b"w", [32], gguf.GGMLQuantizationType.Q4_K)]),
    "type 999": file([], [tensor(b"w", kind=999)]),
}


@pytest.mark.parametrize("words", DAMAGED)
def test_damaged_header(engine, tmp_path, words):
    path = tmp_path / "model.gguf"
    path.write_bytes(DAMAGED[words])
    assert_refused(engine, path, str(path), words)


def test_header_beyond_the_limit(engine, tmp_path):
    path = tmp_path / "model.gguf"
    with path.open("wb") as sparse:
        sparse.write(file([struct.pack("<Q", 2**30)]))
        sparse.truncate(2**31)
    assert_refused(engine, path, "over the limit")


def test_missing_file(engine, tmp_path):
    assert_refused(engine, tmp_path / "model.gguf", "cannot read", "model.gguf")


def test_file_cut_short_anywhere(engine, tmp_path):
    path = write_gguf(write_twin("llama", tmp_path))
    content = path.read_bytes()
    for size in [*range(0, 2000, 7), len(content) // 2, len(content) - 32]:
        path.write_bytes(content[:size])
        assert_refused(engine, path, str(path), "truncated")


def test_version_2_with_a_long_header_and_any_name(engine, tmp_path):
    twin = write_twin("llama", tmp_path)
    expected = engine.open(write_gguf(twin))["format"]
    content = write_gguf(twin, lambda writer, _: writer.add_description("long" * 2**20)).read_bytes()
    path = tmp_path / "sha256-0123"
    path.write_bytes(b"GGUF\2" + content[5:])
    assert engine.open(path)["format"] == expected


def write_parts(folder, tensors_in_each=8, **options):
    write_gguf(write_twin("llama", folder), split_max_tensors=tensors_in_each, **options)
    return sorted(folder.glob("model-*.gguf"))


@pytest.mark.parametrize("is_first_only_metadata", [False, True])
def test_any_part_names_the_whole_model(engine, tmp_path, is_first_only_metadata):
    parts = write_parts(tmp_path, small_first_shard=is_first_only_metadata)
    assert len(parts) == 3 + is_first_only_metadata
    assert {engine.open(part)["format"] for part in parts} == {engine.open(write_gguf(tmp_path))["format"]}


def test_missing_part(engine, tmp_path):
    first, second, _ = write_parts(tmp_path)
    second.unlink()
    assert_refused(engine, first, "cannot read", str(second))


def test_part_under_another_name(engine, tmp_path):
    first, second, third = write_parts(tmp_path)
    third.replace(second)
    assert_refused(engine, first, str(second), "part 3 of 3")
    assert_refused(engine, first.rename(tmp_path / "model.gguf"), "must end in -00001-of-00003.gguf")


@pytest.mark.parametrize(("tensors_in_each", "words"), [(7, "is also in"), (9, "do not belong together")])
def test_part_of_another_split(engine, tmp_path, tensors_in_each, words):
    first, _, third = write_parts(tmp_path)
    write_parts(tmp_path / "other", tensors_in_each)[2].replace(third)
    assert_refused(engine, first, words)
