import hashlib
import subprocess
from pathlib import Path

import pytest

from tests.apps.hub.mock_hub import MockHub


class User:
    """Runs the program with a home of its own, and no variables but those given."""

    def __init__(self, program, hub, home):
        self.program, self.hub, self.home = program, hub, home
        self.cache = home / ".cache/huggingface/hub"

    def start(self, model=None, text_only=False, **variables):
        return subprocess.Popen(
            [self.program, self.hub.model if model is None else model, *["text"] * text_only],
            env={"HOME": str(self.home), "HF_ENDPOINT": self.hub.url} | variables,
            cwd=self.home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, status, typed=None):
        try:
            output, self.log = process.communicate(typed, timeout=120)
        finally:
            process.kill()
        assert process.returncode == status, self.log
        return output.strip()

    def fetch(self, model=None, **variables):
        return Path(self.finish(self.start(model, **variables), 0))

    def error(self, model=None, **variables):
        self.finish(self.start(model, **variables), 1)
        return self.log.splitlines()[-1]

    def leave_partial_weights(self, content):
        blobs = self.cache / "models--owner--model/blobs"
        blobs.mkdir(parents=True)
        (blobs / f"{hashlib.sha256(self.hub.weights).hexdigest()}.incomplete").write_bytes(content)


@pytest.fixture
def user(driver, hub, tmp_path):
    return User(driver("fetch_model"), hub, tmp_path)


@pytest.fixture
def hub():
    mock = MockHub()
    yield mock
    mock.close()
