"""Choosing and fetching GGUF files."""

import struct

import numpy as np
import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir

from tests.actors.text.gguf.text_metadata import write_gguf

FILE = "model-Q4_K_M.gguf"
MODEL = "owner/model:Q4_K_M"
PARTS = [f"Q8_0/model-Q8_0-0000{number}-of-00002.gguf" for number in (1, 2)]
OFFLINE = {"HF_HUB_OFFLINE": "1"}


@pytest.fixture
def content(tmp_path_factory):
    """Gives the bytes of each part of a model, which has 4 MiB of weights."""

    def write(metadata=None, **options):
        folder = tmp_path_factory.mktemp("gguf")
        tensors = {name: np.ones((512, 1024), np.float32) for name in ("first", "second")}
        write_gguf(folder / "model.gguf", metadata or {}, tensors, **options)
        return [path.read_bytes() for path in sorted(folder.iterdir())]

    return write


@pytest.fixture
def hub(hub, content):
    hub.files = dict(zip([FILE, *PARTS], content() + content(split_max_tensors=1), strict=True))
    return hub


def whole_downloads(hub):
    """A request for a header has a range with an end."""
    return [name for name in hub.files for sent in hub.downloads(name) if not sent or sent.endswith("-")]


NAMES = [
    "Qwen3-Q4_K.gguf",
    "Qwen3-Q4_K_M.gguf",
    "Qwen3-UD-Q4_K_M.gguf",
    "Qwen3-UD-Q4_K_XL.gguf",
    "Qwen3-IQ4_XS.gguf",
    "Qwen3-BF16.gguf",
    "Qwen3-F16.gguf",
    "mmproj-F16.gguf",
    "Qwen3.mmproj-Q8_0.gguf",
    "imatrix.gguf",
    "Qwen3-imatrix.gguf",
    "Qwen3-Q5_K_S-imatrix.gguf",
    "qwen3.q5_k_m.gguf",
    "Qwen3_q4_0-it.gguf",
    "Q6_K/Qwen3.gguf",
    "large-MXFP4.gguf",
    "small-MXFP4.gguf",
    "plain.gguf",
]


@pytest.mark.parametrize(
    ("tag", "name"),
    [
        ("Q4_K", "Qwen3-Q4_K.gguf"),
        ("q4_k_m", "Qwen3-Q4_K_M.gguf"),
        ("UD-Q4_K_M", "Qwen3-UD-Q4_K_M.gguf"),
        ("Q5_K_S", "Qwen3-Q5_K_S-imatrix.gguf"),
        ("F16", "Qwen3-F16.gguf"),
        ("Q5_K_M", "qwen3.q5_k_m.gguf"),
        ("Q4_0", "Qwen3_q4_0-it.gguf"),
        ("Q6_K", "Q6_K/Qwen3.gguf"),
        ("small-MXFP4.gguf", "small-MXFP4.gguf"),
        ("plain.gguf", "plain.gguf"),
    ],
)
def test_a_tag_names_one_file(user, hub, tag, name):
    hub.files = dict.fromkeys(NAMES, hub.files[FILE])
    path = user.fetch(f"owner/model:{tag}")
    assert path == user.cache / "models--owner--model/snapshots" / hub.commit / name
    assert path.read_bytes() == hub.files[name]
    assert whole_downloads(hub) == [name]


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (
            "owner/model:Q8_0",
            'no GGUF file has the tag "Q8_0"; the choices are: Q6_K, BF16, F16, IQ4_XS, Q4_K, Q4_K_M, '
            "Q5_K_S, UD-Q4_K_M, UD-Q4_K_XL, q4_0, large-MXFP4.gguf, plain.gguf, q5_k_m, small-MXFP4.gguf",
        ),
        ("owner/model:Q4_K_XL", "no GGUF file has the tag"),
        ("owner/model:Q4_XS", "no GGUF file has the tag"),
        ("owner/model:Q5_K", "no GGUF file has the tag"),
        ("owner/model:mmproj-F16.gguf", "no GGUF file has the tag"),
        ("owner/model:mxfp4", "in its place: large-MXFP4.gguf, small-MXFP4.gguf"),
        ("owner/model", "so name one, as in owner/model:Q4_K_M; the choices are: Q6_K"),
        ("owner/model:", "is not a tag"),
        ("owner/model:../up", "is not a tag"),
        ("owner/model:Q4_K@absent", 'has no revision "absent"'),
        ("owner/absent:Q4_K", "no such model"),
        ("absent.gguf", 'there is no file "absent.gguf"'),
    ],
    ids=lambda text: text[-20:],
)
def test_says_what_to_type(user, hub, model, complaint):
    hub.files = dict.fromkeys([*NAMES, "../up-Q8_0.gguf"], b"")
    assert complaint in user.error(model)
    assert whole_downloads(hub) == []


def test_asks_for_a_tag_though_the_model_has_a_config(user, hub):
    hub.files["config.json"] = b"{}"
    assert "as in owner/model:Q4_K_M" in user.error()
    hub.files = {"config.json": b"{}", "model.safetensors": b""}
    assert "for safetensors, leave out the tag" in user.error(MODEL)


@pytest.mark.parametrize("model", ["owner/model:Q4_K_M@refs/pr/1", "owner/model@refs/pr/1:Q4_K_M"])
def test_takes_a_revision(user, hub, model):
    hub.revisions = ["refs/pr/1"]
    assert user.fetch(model) == user.fetch(model, **OFFLINE)


def test_a_cached_commit_needs_no_network(user, hub):
    path = user.fetch(f"{MODEL}@{hub.commit}")
    hub.requests.clear()
    assert user.fetch(f"{MODEL}@{hub.commit}") == path
    assert hub.requests == []


def test_fetches_every_part_of_a_split_model(user, hub):
    first = user.fetch("owner/model:Q8_0")
    assert first.as_posix().endswith(PARTS[0])
    assert whole_downloads(hub) == PARTS
    (first.parent.parent / PARTS[1]).unlink()
    assert f"{PARTS[1]} is not in the cache" in user.error("owner/model:Q8_0", **OFFLINE)


def test_refuses_a_model_by_its_header(user, hub, content):
    [hub.files[FILE]] = content({"refuse": True})
    assert "refused" in user.error(MODEL)
    assert whole_downloads(hub) == []


def test_refuses_a_type_in_the_last_part_before_the_first_is_fetched(user, hub):
    as_f32, as_q2_k = (struct.pack("<QQI", 1024, 512, number) for number in (0, 10))
    hub.files[PARTS[1]] = hub.files[PARTS[1]].replace(as_f32, as_q2_k, 1)
    assert "Q2_K" in user.error("owner/model:Q8_0")
    assert whole_downloads(hub) == []


def test_text_needs_only_the_header_which_is_kept(user, hub):
    path = user.fetch(MODEL, text_only=True)
    assert not path.exists()
    assert whole_downloads(hub) == []
    assert user.fetch(MODEL, text_only=True, **OFFLINE) == path
    assert f"{FILE} is not in the cache" in user.error(MODEL, **OFFLINE)
    assert scan_cache_dir(user.cache).warnings == []

    hub.requests.clear()
    assert user.fetch(MODEL) == path
    assert hub.downloads(FILE) == [None]


def test_reads_a_long_header_through_broken_transfers_and_ignored_ranges(user, hub, content):
    [whole] = [hub.files[FILE]] = content({"long": "x" * 3_000_000, "refuse": True})
    hub.faults["GET", FILE] = [lambda handler: handler.send_file(whole, sent=100)]
    hub.faults["GET", FILE] += [lambda handler: handler.answer(200, body=whole)] * 20
    assert "refused" in user.error(MODEL)


def test_resumes_the_weights(user, hub):
    whole = hub.weights = hub.files[FILE]
    user.leave_partial_weights(whole[:1000])
    assert user.fetch(MODEL).read_bytes() == whole
    assert hub.downloads(FILE)[-1] == "bytes=1000-"


def test_uses_the_cache_when_the_hub_fails(user, hub):
    path = user.fetch(MODEL)
    hub.faults["GET", hub.listing] = [lambda handler: handler.answer(503)]
    assert user.fetch(MODEL) == path
    assert "using the copy in the cache" in user.log
    assert "one file with the tag Q8_0 is not in the cache" in user.error("owner/model:Q8_0", **OFFLINE)


def test_shares_the_cache_of_huggingface_hub(user, hub):
    theirs = hf_hub_download(hub.model, FILE, cache_dir=user.cache, endpoint=hub.url)
    assert str(user.fetch(MODEL, **OFFLINE)) == theirs
    ours = user.fetch("owner/model:Q8_0")
    assert hf_hub_download(hub.model, PARTS[0], cache_dir=user.cache, local_files_only=True) == str(ours)
    assert scan_cache_dir(user.cache).warnings == []


def test_finds_local_files(user, hub):
    for name, content in hub.files.items():
        path = user.home / "models" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert str(user.fetch(f"models/{FILE}")) == str(user.fetch("models:q4_k_m")) == f"models/{FILE}"
    assert str(user.fetch("models/Q8_0")) == f"models/{PARTS[0]}"
    assert "as in models:Q4_K_M; the choices are: Q8_0, Q4_K_M" in user.error("models")
    (user.home / "models/tokenizer.json").touch()
    assert str(user.fetch("models")) == "models"
    assert hub.requests == []
