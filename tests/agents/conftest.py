"""These tests run real agents, so only `tools/test --agents` collects them."""

import os

import pytest

collect_ignore_glob = [] if os.environ.get("REPRISE_AGENTS") else ["test_*.py"]


@pytest.fixture
def home(tmp_path):
    """An agent's home folder, so that it neither reads nor changes the user's own settings."""
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def project(tmp_path):
    """The folder that an agent works in."""
    (tmp_path / "project").mkdir()
    (tmp_path / "project/note.txt").write_text("heron\n")
    return tmp_path / "project"
