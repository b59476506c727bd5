import shutil
from pathlib import Path

import pytest

from tests.e2e.harness import Process
from tests.e2e.mock_engine import Engines
from tests.gpu.tiny_models import write_tiny_model

TOOLS_TEMPLATE = Path(__file__).parent.parent / "actors/text/jinja/templates/tools.jinja"


@pytest.fixture(scope="module", autouse=True)
def hide_gpus():
    """These tests hold answers to the CPU's exactness, and start many workers on one machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield


@pytest.fixture
def engines():
    with Engines() as started:
        yield started


@pytest.fixture(scope="session")
def serve(reprise):
    """Starts `reprise serve` on a free port. Use the result in a `with` statement."""
    return lambda model, *flags, through=(): Process(
        [*through, reprise, "serve", "--port", 0, "--model", model, *flags]
    )


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, real_model):
    """Random weights that run in no time, with the real tokenizer and a template that knows tools."""
    folder = tmp_path_factory.mktemp("tiny")
    write_tiny_model("qwen3", folder, vocab_size=49152, max_position_embeddings=32768)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(real_model / name, folder / name)
    shutil.copyfile(TOOLS_TEMPLATE, folder / "chat_template.jinja")
    return folder


@pytest.fixture(scope="module")
def tiny(serve, tiny_model):
    with serve(tiny_model, "--threads", 1) as server:
        yield server.gateway()
