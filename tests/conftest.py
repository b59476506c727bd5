"""Fixtures that all the Python tests share."""

import os
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, snapshot_download

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("REPRISE_BUILD", ROOT / "build"))
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def build_folder():
    return BUILD


@pytest.fixture(scope="session")
def reprise(build_folder):
    return build_folder / "apps/reprise/reprise"


@pytest.fixture(scope="session")
def driver():
    """Gives the path of a program in the `test_drivers` table of tests/meson.build."""
    return lambda name: BUILD / "tests" / name


@pytest.fixture(scope="session")
def hub_file():
    """Gives the path of one file of a public model, from the hub cache."""
    return lambda model, name: Path(hf_hub_download(model, name))


@pytest.fixture(scope="session")
def real_model():
    """The folder of the quick start's model."""
    return Path(snapshot_download(REAL_MODEL, allow_patterns=["*.json", "model.safetensors"]))
