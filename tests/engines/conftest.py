"""These tests run real engines, so only `tools/test --engines` collects them."""

import os

import pytest

from tests.engines.engines import write_tools_model

collect_ignore_glob = [] if os.environ.get("REPRISE_ENGINES") else ["test_*.py"]


@pytest.fixture(scope="session")
def tools_model(tmp_path_factory, real_model):
    return write_tools_model(real_model, tmp_path_factory.mktemp("tools"))
