"""GGUF files through the real program: by path, from a hub, and across nodes."""

import json
import shutil
from contextlib import closing

import pytest

from tests.actors.text.gguf.text_metadata import TOKENS, add_metadata, tokenizer_metadata
from tests.apps.hub.mock_hub import MockHub
from tests.e2e.cluster import ROUTER, WORKER, ClusterFile, free_ports, gateway_at, node_section, run, succeed
from tests.e2e.harness import Gateway, Process, eventually
from tests.gpu.quantized.tiny_gguf import write_gguf, write_twin

FILE = "tiny-F32.gguf"
QUESTION = "What does <|im_end|> mean, in 2 words?"


class TwoFormats:
    """One model with random weights, as a folder and as GGUF files."""

    def __init__(self, folder, text_folder):
        self.folder = shutil.copytree(text_folder, folder, dirs_exist_ok=True)
        self.metadata = tokenizer_metadata(folder, "gpt2", "smollm") | {
            "tokenizer.ggml.eos_token_id": 2,
            "tokenizer.ggml.bos_token_id": 1,
            "tokenizer.chat_template": (folder / "chat_template.jinja").read_text(),
        }
        write_twin("qwen3", folder, vocab_size=len(self.metadata[TOKENS]))

    def write(self, path, changes=None, **options):
        metadata = self.metadata | (changes or {})
        return write_gguf(self.folder, lambda writer, _: add_metadata(writer, metadata), path, **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_model):
    return TwoFormats(tmp_path_factory.mktemp("folder"), tiny_model)


def reply_of(gateway):
    reply = gateway.chat(QUESTION)
    return reply.choices[0].message.content, reply.usage.prompt_tokens


@pytest.fixture(scope="module")
def expected(serve, model):
    with serve(model.folder, "--threads", 1) as server:
        return reply_of(server.gateway())


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with closing(MockHub()) as mock:
        monkeypatch.setenv("HF_ENDPOINT", mock.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        yield mock


def test_a_file_answers_as_its_folder_does(serve, model, expected, tmp_path):
    path = model.write(tmp_path / FILE)
    with serve(path, "--threads", 1) as server:
        gateway = server.gateway()
        assert reply_of(gateway) == expected
        assert [listed.id for listed in gateway.client.models.list()] == [str(path)]


def test_a_cluster_file_names_a_split_model_beside_it(reprise, model, expected, tmp_path):
    model.write(tmp_path / FILE, split_max_tensors=10)
    ports = free_ports(3)
    text = (
        'model = "tiny-F32-00001-of-00003.gguf"\n'
        + node_section("front", f"127.0.0.1:{ports[0]}", gateway_at(f"127.0.0.1:{ports[2]}"), ROUTER)
        + node_section("back", f"127.0.0.1:{ports[1]}", WORKER)
    )
    with ClusterFile([reprise], tmp_path / "c.toml", text) as cluster:
        cluster.do("check")
        cluster.await_mesh(2)
        assert reply_of(Gateway(f"http://127.0.0.1:{ports[2]}")) == expected


def test_a_gateway_that_learns_of_a_model_fetches_no_weights(reprise, model, expected, hub, tmp_path):
    hub.files = {FILE: model.write(tmp_path / FILE).read_bytes()}
    name, ports = "owner/model:f32", free_ports(3)
    front = node_section("front", f"127.0.0.1:{ports[0]}", gateway_at(f"127.0.0.1:{ports[2]}"), ROUTER)
    back = node_section("back", f"127.0.0.1:{ports[1]}", WORKER)
    (tmp_path / "front.toml").write_text(front)
    (tmp_path / "back.toml").write_text(f'model = "{name}"\n{front}{back}')

    def node(label):
        cache = f"HF_HUB_CACHE={tmp_path / label}"
        return Process(["env", cache, reprise, "node", tmp_path / f"{label}.toml", label])

    with node("front"), node("back"):
        gateway = Gateway(f"http://127.0.0.1:{ports[2]}")
        eventually(lambda: name in gateway.fetch("/v1/models")[1], "the model")
        assert reply_of(gateway) == expected
        assert gateway.chat("Hi", model=name).model == name
    assert [len(list(tmp_path.glob(f"{label}/*/blobs/*"))) for label in ("front", "back")] == [0, 1]


@pytest.mark.parametrize("key", ["general.architecture", "tokenizer.ggml.pre"])
def test_refuses_a_model_before_its_download(reprise, model, hub, tmp_path, key):
    hub.files = {FILE: model.write(tmp_path / FILE, {key: "falcon"}).read_bytes()}
    result = run(reprise, "serve", "--port", 0, "owner/model:F32")
    assert result.returncode != 0
    assert "falcon" in result.stderr
    assert list(tmp_path.glob("cache/*/blobs/*")) == []


def test_refuses_a_tensor_before_the_download(reprise, model, hub, tmp_path):
    def edit(writer, tensors):
        add_metadata(writer, model.metadata)
        del tensors["output_norm.weight"]

    hub.files = {FILE: write_gguf(model.folder, edit, tmp_path / FILE).read_bytes()}
    assert '"output_norm.weight" is missing' in run(reprise, "serve", "--port", 0, "owner/model:F32").stderr
    assert list(tmp_path.glob("cache/*/blobs/*")) == []


def test_explain_compares_requests_with_a_files_tokenizer(reprise, model, tmp_path):
    bodies = [tmp_path / "before.json", tmp_path / "after.json"]
    for path, word in zip(bodies, ("this", "that"), strict=True):
        path.write_text(json.dumps({"messages": [{"role": "user", "content": f"{QUESTION} Or {word}?"}]}))
    by_file, by_folder = (
        succeed(reprise, "explain", *bodies, "--model", path)
        for path in (model.write(tmp_path / FILE), model.folder)
    )
    assert "token" in by_file
    assert by_file == by_folder
