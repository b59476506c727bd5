"""A machine with no micromamba installs by py-rattler, which must read the pins alike."""

import re
from pathlib import Path

import pytest

from tools.deps.install_with_rattler import read_pin

DEPS = Path(__file__).parent.parent / "tools/deps"


@pytest.mark.parametrize("part", ["build", "cuda", "lint", "llama", "package", "torch"])
def test_py_rattler_reads_every_pin(part):
    pins = re.findall(r"^[^#\s]+", (DEPS / f"{part}.txt").read_text(), re.MULTILINE)
    assert pins
    for pin in pins:
        name, version, build = [*pin.split("="), None, None][:3]
        spec = read_pin(pin)
        assert (spec.name.normalized, spec.build) == (name, build)
        assert version is None or version in spec.version
