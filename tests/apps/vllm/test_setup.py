"""What the package works out at its start: its library, its settings, the weights and the pages."""

import hashlib
import os
import sys
from pathlib import Path

import numpy
import pytest

from apps.vllm.reprise_vllm import digests, loader
from apps.vllm.reprise_vllm.errors import RepriseError
from apps.vllm.reprise_vllm.layouts import layout_from_probe
from apps.vllm.reprise_vllm.settings import Settings
from tests.conftest import REAL_MODEL
from tests.e2e.cluster import run, succeed

ROOT = Path(__file__).parents[3]
HEAD_SIZE = 32


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


def test_the_library_is_the_named_one_or_the_programs_or_the_builds(tmp_path, monkeypatch):
    monkeypatch.delenv(loader.VARIABLE)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("REPRISE_BUILD", str(tmp_path / "build"))
    with pytest.raises(RepriseError, match=f"looked for {tmp_path}/build/apps/vllm/.*{loader.VARIABLE}"):
        loader.find_library()
    assert touch(tmp_path / "build/apps/vllm" / loader.NAME) == loader.find_library()
    touch(tmp_path / "bin/reprise")
    assert touch(tmp_path / "lib" / loader.NAME) == loader.find_library()
    with pytest.raises(RepriseError, match="cannot load"):
        loader.load_library()
    monkeypatch.setenv(loader.VARIABLE, str(tmp_path / "elsewhere"))
    with pytest.raises(RepriseError, match="elsewhere"):
        loader.find_library()


def test_a_library_that_is_too_old_is_named_and_replaced_for_children(tmp_path, monkeypatch):
    def link(path, source, *flags):
        touch(path)
        compiler = os.environ.get("CXX", "c++").split()
        succeed(
            *compiler, "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-xnone", "-o", path, *flags, input=source
        )
        return path

    def runtime(version):
        (tmp_path / version).write_text(f"{version} {{ global: *; }};")
        flags = f"-Wl,-soname,libruntime.so.6,--version-script={tmp_path / version}"
        return link(tmp_path / f"{version}.d/libruntime.so.6", "void help(void) {}", flags)

    old, new = runtime("OLD"), runtime("NEW")
    user = link(
        tmp_path / "user.so", "void help(void); void use(void) { help(); }", new, f"-Wl,-rpath,{new.parent}"
    )
    monkeypatch.setenv(loader.VARIABLE, str(user))
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    start = f"import ctypes, os; from apps.vllm.reprise_vllm.loader import *; ctypes.CDLL('{old}'); "
    assert (
        f"start it with LD_PRELOAD={new}\n"
        in run(sys.executable, "-c", start + "load_library()", cwd=ROOT).stderr
    )
    prepare = "preload_in_children(); preload_in_children(); print(os.environ['LD_PRELOAD'])"
    assert succeed(sys.executable, "-c", start + prepare, cwd=ROOT) == f"{new}\n"


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({}, 'needs "cluster"'),
        ({"cluster": "a", "timeout": 1}, "no setting 'timeout'; it has cluster, timeout_s"),
        ({"cluster": 1}, "must be a string"),
        ({"cluster": "a", "timeout_s": 0}, "above 0"),
        ({"cluster": "a", "retention_s": True}, "above 0"),
        ({"cluster": "a", "immutable_adapters": "false"}, "true or false"),
    ],
)
def test_a_wrong_setting_is_refused(given, error):
    with pytest.raises(RepriseError, match=error):
        Settings.read(given)


def test_settings_are_read():
    assert Settings.read({"cluster": "a", "timeout_s": 2}) == Settings(cluster="a", timeout_s=2.0)


def test_weights_are_read_once_until_they_change(tmp_path, monkeypatch):
    reads, hash_file = [], digests.hash_file
    monkeypatch.setattr(digests, "hash_file", lambda file: reads.append(file.name) or hash_file(file))
    for name in ("a.safetensors", "b.safetensors", "training_args.bin"):
        (tmp_path / name).write_text(name)

    def digest(memo=tmp_path / "memo"):
        return digests.digest_of(digests.weight_files(tmp_path), memo)

    before = digest()
    assert (digest(), sorted(reads)) == (before, ["a.safetensors", "b.safetensors"])
    assert digest(tmp_path / "training_args.bin/unwritable") == before
    (tmp_path / "b.safetensors").write_text("retrained")
    assert digest() != before
    with pytest.raises(RepriseError, match="no weights"):
        digests.weight_files(tmp_path / "memo")


def test_weights_have_no_digest_if_a_link_to_them_has_moved_since_the_engine_started(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.safetensors").write_text(name)
    current, model = tmp_path / "current", tmp_path / "model"
    current.symlink_to("old")
    model.symlink_to(current)
    started_ns = model.lstat().st_ctime_ns + 1
    assert digests.digest_if_unchanged(model, started_ns) == digests.digest_of(
        digests.weight_files(tmp_path / "old")
    )

    while current.lstat().st_ctime_ns < started_ns:  # A file's times move in ticks.
        current.unlink()
        current.symlink_to("new")
    assert digests.digest_if_unchanged(model, started_ns) is None


def test_a_model_of_the_hub_has_the_digest_of_any_copy(real_model):
    (file,) = digests.weight_files(digests.locate(REAL_MODEL))
    with (real_model / "model.safetensors").open("rb") as stream:
        assert digests.file_digest(file, None) == hashlib.file_digest(stream, "sha256").hexdigest()


def by_columns(keys, values):
    """As vLLM stores a head with AVX2 and AVX-512."""
    return keys.T, values


def by_tiles(keys, values):
    """As it does with AMX."""
    return (
        keys.reshape(-1, 16, HEAD_SIZE // 2, 2).transpose(0, 2, 1, 3),
        values.reshape(-1, 2, HEAD_SIZE // 16, 16).transpose(2, 0, 3, 1),
    )


def probe(store, parts):
    """Gives the layout, and the block that it finds in each part."""
    tokens = numpy.random.default_rng(0).integers(256, size=(2, 16, HEAD_SIZE))
    written = []
    for part in range(parts):
        page = numpy.full((2, 16 * parts, HEAD_SIZE), -1)
        page[:, 16 * part : 16 * (part + 1)] = tokens
        stored = numpy.concatenate([side.flatten() for side in store(*page)]).tolist()
        written.append({offset: byte for offset, byte in enumerate(stored) if byte >= 0})
    layout = layout_from_probe(2 * 16 * parts * HEAD_SIZE, written)
    return layout, {
        bytes(stored[offset] for pattern in layout.patterns for offset in pattern.offsets(part))
        for part, stored in enumerate(written)
    }


def test_a_probed_layout_gives_one_block_for_any_page_size():
    names = set()
    for store in (by_columns, by_tiles):
        (small, block), (large, again) = probe(store, 1), probe(store, 8)
        assert (small.name, block) == (large.name, again)
        assert [len(each) for each in block] == [2 * 16 * HEAD_SIZE]
        names.add(small.name)
    assert len(names) == 2


@pytest.mark.parametrize(
    "store",
    [
        lambda keys, values: (keys[::-1], values),
        lambda keys, values: (numpy.roll(keys.T, 3), values),
        lambda keys, values: (numpy.concatenate([keys[:16], keys[:15:-1]]), values),
    ],
)
def test_an_irregular_layout_is_refused(store):
    with pytest.raises(RepriseError, match="attention backend"):
        probe(store, 2)
