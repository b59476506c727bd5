import fcntl
import hashlib
import json
import os
import shutil
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir, snapshot_download

WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
NEEDED = ["config.json", WEIGHTS, "tokenizer.json", "tokenizer_config.json"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def answers(status, headers=None):
    return lambda handler: handler.answer(status, headers)


def shard(hub, *names):
    del hub.files[WEIGHTS]
    hub.files[INDEX] = json.dumps(
        {"weight_map": {f"tensor{i}": name for i, name in enumerate(names)}}
    ).encode()
    hub.files |= {name: name.encode() for name in names}


# What is fetched


def test_fetches_only_what_a_model_needs(user, hub):
    assert contents(user.fetch()) == {name: hub.files[name] for name in NEEDED}
    assert "downloading model.safetensors (293 KiB)" in user.log


def test_leaves_other_copies_of_the_weights_and_what_only_images_need(user, hub):
    shard(hub, "model.safetensors-00001-of-00001.safetensors")  # Qwen3.5 names its shards so.
    hub.files |= {"chat_template.jinja": b"template", "generation_config.json": b"{}"}
    needed = dict(hub.files)
    del needed["README.md"]
    others = [
        "original/config.json",
        "original/model.safetensors",
        "metal/model.bin",
        "processor_config.json",
    ]
    hub.files |= dict.fromkeys(others, b"not needed")
    assert contents(user.fetch()) == needed


def test_fetches_the_template_for_tools_beside_the_default_one(user, hub):
    name = "additional_chat_templates/tool_use.jinja"
    hub.files |= {"chat_template.jinja": b"plain", name: b"with tools"}
    assert (user.fetch() / name).read_bytes() == b"with tools"


def test_fetches_each_shard_once(user, hub):
    shard(hub, "one.safetensors", "two.safetensors", "one.safetensors")
    assert contents(user.fetch()).items() >= {"two.safetensors": b"two.safetensors"}.items()
    assert hub.downloads("one.safetensors") == [None]


def test_a_second_run_makes_one_request_and_none_for_a_commit(user, hub):
    folder = user.fetch()
    hub.requests.clear()
    assert user.fetch() == user.fetch(f"{hub.model}@{hub.commit}") == folder
    assert [(request.method, request.name) for request in hub.requests] == [("HEAD", "config.json")]


def test_a_new_commit_shares_the_files_that_did_not_change(user, hub):
    user.fetch()
    hub.commit, hub.files["config.json"] = "b" * 40, b"{ }"
    assert contents(user.fetch()) == {name: hub.files[name] for name in NEEDED}
    assert hub.downloads(WEIGHTS) == [None]
    assert user.fetch(HF_HUB_OFFLINE="1").name == hub.commit


def test_follows_a_renamed_model_at_a_revision_with_slashes(user, hub):
    hub.revisions = ["refs/pr/1"]
    folder = user.fetch("owner/old-name@refs/pr/1")
    assert (folder / "../../refs/refs/pr/1").read_text() == hub.commit


def test_a_refused_model_costs_no_weights(user, hub):
    hub.files["config.json"] = b'{"refuse": true}'
    assert user.error().endswith("owner/model: refused")
    assert {request.name for request in hub.requests} == {"config.json", hub.listing}


def test_a_folder_is_returned_as_it_is(user, hub):
    (user.home / hub.model).mkdir(parents=True)
    assert user.fetch() == Path(hub.model)
    assert not hub.requests


def test_fetches_a_real_model(user, real_model):
    """From the real hub, but for the weights, which another fixture has."""
    repository = real_model.parent.parent
    copy = user.cache / repository.name / "snapshots" / real_model.name
    copy.mkdir(parents=True)
    (copy / WEIGHTS).symlink_to((real_model / WEIGHTS).resolve())
    variables = {"HF_ENDPOINT": ""} | dict(os.environ) | {"HF_HUB_CACHE": str(user.cache)}
    model = repository.name.removeprefix("models--").replace("--", "/")
    assert user.fetch(f"{model}@{real_model.name}", **variables) == copy
    assert (copy / "tokenizer.json").read_bytes() == (real_model / "tokenizer.json").read_bytes()


# Sharing the cache


def test_huggingface_hub_uses_what_we_fetched(user, hub):
    folder = user.fetch()
    assert Path(snapshot_download(hub.model, cache_dir=user.cache, local_files_only=True)) == folder
    assert (
        Path(hf_hub_download(hub.model, WEIGHTS, cache_dir=user.cache, endpoint=hub.url)) == folder / WEIGHTS
    )
    assert hub.downloads(WEIGHTS) == [None]
    scan = scan_cache_dir(user.cache)
    assert ([repository.nb_files for repository in scan.repos], scan.warnings) == ([len(NEEDED)], [])


def test_we_use_what_huggingface_hub_fetched(user, hub):
    paths = [
        Path(hf_hub_download(hub.model, name, cache_dir=user.cache, endpoint=hub.url)) for name in NEEDED
    ]
    hub.requests.clear()
    assert user.fetch(HF_HUB_OFFLINE="1") == user.fetch() == paths[0].parent
    assert {request.method for request in hub.requests} == {"HEAD"}


@pytest.mark.parametrize(
    ("variables", "cache"),
    [
        ({"XDG_CACHE_HOME": "~/xdg"}, "xdg/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/xdg", "HF_HOME": "~/home"}, "home/hub"),
        ({"HF_HOME": "~/home", "HF_HUB_CACHE": "~/cache"}, "cache"),
    ],
)
def test_variables_place_the_cache(user, variables, cache):
    assert user.fetch(**variables).parents[2] == user.home / cache


def test_waits_for_another_download_of_the_same_file(user, hub):
    path = user.cache / ".locks/models--owner--model" / f"{hashlib.sha256(hub.weights).hexdigest()}.lock"
    path.parent.mkdir(parents=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        both = [user.start(), user.start()]
        for process in both:
            assert any(f"holds {path}" in line for line in process.stderr)
        assert not hub.downloads(WEIGHTS)
    assert user.finish(both[0], 0) == user.finish(both[1], 0)
    assert hub.downloads(WEIGHTS) == [None]


def test_replaces_a_blob_that_was_deleted(user, hub):
    (user.fetch() / WEIGHTS).resolve().unlink()
    assert "model.safetensors is not in the cache" in user.error(HF_HUB_OFFLINE="1")
    assert (user.fetch() / WEIGHTS).read_bytes() == hub.weights


# Faults


def test_resumes_for_as_long_as_bytes_arrive(user, hub):
    hub.faults["HEAD", "config.json"] = [answers(503), answers(429)]
    hub.faults["GET", WEIGHTS] = [lambda handler: handler.send_file(hub.weights, sent=1000)] * 8
    assert (user.fetch() / WEIGHTS).read_bytes() == hub.weights
    assert hub.downloads(WEIGHTS) == [None, *(f"bytes={1000 * count}-" for count in range(1, 9))]


def test_gives_up_on_a_server_that_never_gets_further(user, hub):
    hub.faults["GET", WEIGHTS] = [lambda handler: handler.answer(200, body=hub.weights, sent=1000)] * 20
    assert f"the request to {hub.storage_url} failed" in user.error()
    assert len(hub.downloads(WEIGHTS)) == 5


def test_a_stop_keeps_what_has_arrived(user, hub):
    asked_again = threading.Event()

    def stall(handler):
        asked_again.set()
        handler.rfile.read(1)

    hub.faults["GET", WEIGHTS] = [lambda handler: handler.send_file(hub.weights, sent=1000), stall]
    process = user.start(HF_HUB_DOWNLOAD_TIMEOUT="1000")
    assert asked_again.wait(60)
    user.finish(process, 1, typed="stop\n")
    assert "error [cancelled]" in user.log
    assert (user.fetch() / WEIGHTS).read_bytes() == hub.weights
    assert hub.downloads(WEIGHTS)[-1] == "bytes=1000-"


@pytest.mark.parametrize("status", [200, 206])
def test_survives_an_answer_from_the_wrong_offset(user, hub, status):
    user.leave_partial_weights(hub.weights[:1000])
    whole = {"Content-Range": "bytes 0-299999/300000"}
    hub.faults["GET", WEIGHTS] = [lambda handler: handler.answer(status, whole, hub.weights)]
    assert (user.fetch() / WEIGHTS).read_bytes() == hub.weights
    assert "SHA-256" not in user.log


@pytest.mark.parametrize("size", [1000, 300_000, 400_000])
def test_starts_over_if_what_was_left_is_damaged(user, hub, size):
    user.leave_partial_weights(bytes(size))
    assert (user.fetch() / WEIGHTS).read_bytes() == hub.weights


@pytest.mark.parametrize(
    ("size", "complaint"),
    [
        (300_000, "the wrong SHA-256"),
        (300_001, "longer than the 300000 bytes"),
        (5, "ended after 5 of 300000"),
    ],
)
def test_wrong_content_never_enters_the_cache(user, hub, size, complaint):
    hub.faults["GET", WEIGHTS] = [lambda handler: handler.answer(200, body=bytes(size))] * 5
    assert complaint in user.error()
    assert not list(user.cache.rglob(WEIGHTS))


def test_uses_the_cache_when_the_hub_fails(user, hub):
    folder = user.fetch()
    never_answers = lambda handler: handler.rfile.read(1)  # noqa: E731
    for fault in [answers(503), answers(401), never_answers]:
        hub.requests.clear()
        hub.faults["HEAD", "config.json"] = [fault]
        assert user.fetch(HF_HUB_ETAG_TIMEOUT="1000") == folder
        assert "using the copy in the cache" in user.log
        assert len(hub.requests) == 1


def test_keeps_the_old_commit_until_the_new_one_is_whole(user, hub):
    folder = user.fetch()
    hub.commit, hub.files[WEIGHTS] = "b" * 40, b"newer"
    hub.faults["GET", WEIGHTS] = [answers(500)] * 5
    assert user.fetch() == user.fetch(HF_HUB_OFFLINE="1") == folder


# Secrets and names


def test_the_token_goes_to_the_hub_alone(user, hub):
    user.cache.mkdir(parents=True)
    (user.cache.parent / "token").write_text("from-file\n")
    for variables, token in [({}, "from-file"), ({"HF_TOKEN": "from-variable"}, "from-variable")]:
        shutil.rmtree(user.cache)
        hub.requests.clear()
        user.fetch(**variables)
        seen = {(request.at_storage, request.authorization) for request in hub.requests}
        assert seen == {(False, f"Bearer {token}"), (True, None)}
        assert token not in user.log


def test_a_token_file_may_come_from_notepad(user, hub):
    user.cache.mkdir(parents=True)
    (user.cache.parent / "token").write_bytes(" from-file \r\n".encode("utf-8-sig"))
    user.fetch()
    assert hub.requests[0].authorization == "Bearer from-file"


@pytest.mark.parametrize(
    "content",
    ["hf_hidden".encode("utf-16"), b"hf_hidden\nsecond\n", "hf_hidden\u200b".encode()],
    ids=["utf-16", "two lines", "invisible character"],
)
def test_a_malformed_token_is_refused_and_never_shown(user, hub, content):
    user.cache.mkdir(parents=True)
    file = user.cache.parent / "token"
    file.write_bytes(content)
    error = user.error()
    assert f"token in {file} is not one word of printable ASCII" in error
    assert "hidden" not in error
    assert "token in HF_TOKEN is not" in user.error(HF_TOKEN="two words")
    assert not hub.requests


def test_trusts_only_the_ca_bundle_that_it_is_given(user, hub):
    key, certificate = user.home / "key.pem", user.home / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    hub.servers[0].socket = context.wrap_socket(hub.servers[0].socket, server_side=True)
    hub.url = hub.url.replace("http:", "https:")
    assert "set SSL_CERT_FILE to the CA bundle" in user.error()
    for variable in ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]:
        assert user.fetch(HF_HUB_CACHE=variable, **{variable: str(certificate)}).name == hub.commit


@pytest.mark.parametrize("name", ["../out.safetensors", "in/side.safetensors", "run.py", ""])
def test_refuses_a_shard_that_is_not_a_plain_safetensors_file(user, hub, name):
    shard(hub, name)
    assert "must name a safetensors file in the same folder" in user.error()


@pytest.mark.parametrize(
    ("status", "headers", "complaint"),
    [
        (200, {"X-Repo-Commit": "a" * 40, "ETag": "../../out"}, 'gave "../../out" as the etag'),
        (200, {"X-Repo-Commit": "../../out", "ETag": "fine"}, 'gave "../../out" as the commit'),
        (200, {"X-Repo-Commit": "a" * 40, "ETag": "fine", "X-Linked-Size": "-1"}, 'gave "-1" as the size'),
        (200, {"X-Repo-Commit": "a" * 40, "ETag": "fine", "X-Linked-Size": 10**18}, "free; HF_HOME moves"),
        (200, {}, "is HF_ENDPOINT right?"),
        (302, {"Location": "config.json"}, "redirects too many times"),
        (302, {"Location": "file:///nothing"}, "the request to file:// failed"),
        (401, {"X-Error-Code": "GatedRepo"}, "the model is gated: accept its terms"),
        (403, {"X-Error-Message": "not here"}, 'HTTP 403 for config.json: "not here"'),
        (404, {}, "no such model with a config.json"),
        (503, {}, "HTTP 503 for config.json"),
    ],
)
def test_says_what_is_wrong_with_an_answer(user, hub, status, headers, complaint):
    hub.faults["HEAD", "config.json"] = [answers(status, headers)] * 20
    assert complaint in user.error()
    assert not list(user.home.rglob("out*"))


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        *(
            (path, "there is no folder")
            for path in ["./absent", "~/absent", "a/b/c", "a/..", "a/", "a b", ""]
        ),
        ("owner/model@../up", "is not a valid revision"),
        ("owner/model@absent", 'has no revision "absent"'),
        ("owner/absent", "no such model at http://127.0.0.1"),
        (__file__, "not a GGUF file"),
    ],
    ids=lambda text: text[-20:],
)
def test_says_what_is_wrong_with_a_name(user, model, complaint):
    assert complaint in user.error(model)


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"HF_HUB_OFFLINE": "True"}, "HF_HUB_OFFLINE is set, and the model is not in the cache"),
        ({"HF_ENDPOINT": "127.0.0.1"}, "HF_ENDPOINT must begin with"),
        ({"HF_HUB_ETAG_TIMEOUT": "soon"}, "HF_HUB_ETAG_TIMEOUT must be a positive number"),
        ({"HF_HUB_CACHE": __file__}, "Not a directory"),
        ({"HOME": ""}, "set HF_HOME or HOME"),
    ],
)
def test_says_what_is_wrong_with_a_variable(user, variables, complaint):
    assert complaint in user.error(**variables)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("tokenizer.json", "has no tokenizer.json"), (WEIGHTS, "only safetensors and GGUF")],
)
def test_says_which_file_a_model_lacks(user, hub, name, complaint):
    del hub.files[name]
    assert complaint in user.error()
