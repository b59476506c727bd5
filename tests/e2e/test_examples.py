"""The tutorial: installs Reprise, builds apps/examples against that outside the tree, and runs them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.e2e.cluster import ClusterFile, free_ports, run, succeed
from tests.e2e.harness import Gateway


@pytest.fixture(scope="module")
def installed(build_folder, tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    succeed("meson", "install", "-C", build_folder, "--no-rebuild", "--destdir", stage)
    (program,) = stage.rglob("bin/reprise")
    return program


@pytest.fixture(scope="module")
def examples(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(ROOT / "apps/examples", folder, dirs_exist_ok=True)
    settings = os.environ | {"PKG_CONFIG_PATH": str(installed.parent.parent / "lib/pkgconfig")}
    for command in (["meson", "setup", "build", "--werror"], ["meson", "compile", "-C", "build"]):
        subprocess.run(command, cwd=folder, env=settings, check=True)
    return folder


def test_an_installation_needs_nothing_of_the_checkout(installed):
    prefix = installed.parent.parent
    for file in (
        installed,
        prefix / "lib/libreprise_connector.so",
        prefix / "lib/reprise/ucx/libuct_cma.so.0",
    ):
        listing = succeed("ldd", file)
        libraries = [Path(path).resolve() for path in re.findall(r"=> (/\S+)", listing)]
        assert "not found" not in listing
        assert any(path.is_relative_to(prefix) for path in libraries)
        assert [path for path in libraries if path.is_relative_to((ROOT / ".deps").resolve())] == []


def test_the_agent_uses_its_tool_while_blocks_follow_it_and_the_ledger_counts(
    installed, examples, real_model
):
    text = (examples / "cluster.toml").read_text()
    ports = dict(zip(("7401", "7402", "7403", "8080"), free_ports(4), strict=True))
    text = re.sub("|".join(ports), lambda match: str(ports[match[0]]), text)
    with ClusterFile([installed], examples / "test.toml", text) as cluster:
        cluster.await_mesh(3)
        output = succeed(examples / "build/agent", cluster.path, "What is 37 times 43?")
        print(output)
        first, tool, second, bill = output.splitlines()
        assert first.startswith("model: CALCULATE 37 * 43")
        assert tool == "tool:  1591"
        assert second.startswith("model: The answer is 1591.")
        assert re.search(r"\[(\S+):", first)[1] != re.search(r"\[(\S+):", second)[1]
        assert int(re.search(r"(\d+) from a peer", second)[1]) > 100
        assert re.fullmatch(r"ledger: 2 calls, cost 0\.\d+, [1-9]\d+ blocks stored, at most 1 at once", bill)

        gateway = Gateway(f"http://127.0.0.1:{ports['8080']}")
        computed, fetched = (gateway.chat("Name a colour. " * 30, logprobs=True) for _ in range(2))
        assert fetched.reprise["cached"]["peer"] > 100
        assert fetched.choices == computed.choices
        assert "ledger: 6 calls" in succeed(examples / "build/agent", cluster.path, "What is 2 plus 2?")


def test_the_plugins_run_in_the_simulator(installed, examples):
    def workers_of_one_agent(*flags):
        log = examples / "calls.jsonl"
        succeed(installed, "sim", "--sessions", 1, "--duration", 900, "--calls", log, *flags)
        calls = [json.loads(line) for line in log.read_text().splitlines()]
        return {call["worker"] for call in calls if call["session"] == calls[0]["session"]}

    assert len(workers_of_one_agent("--fleet", examples / "fleet.toml")) == 4
    assert len(workers_of_one_agent("--fleet", examples / "fleet.toml", "--policy", "reprise")) == 1
    assert len(workers_of_one_agent("--plugin", examples / "build/libspread.so", "--policy", "spread")) > 4


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            "price_per_token",
            "price_per_tokn",
            ':9: "price_per_tokn" is not a key here; did you mean "price_per_token"?',
        ),
        ("min_fetch_tokens = 32", "min_fetch_tokens = -1", ':8: "min_fetch_tokens" is -1; it must be from 0'),
        ('"ledger",', '"leger",', 'did you mean "ledger"?'),
        ('"build/libspread.so"', '"build/libspread.so", "copy.so"', 'registers "spread", which is taken'),
    ],
)
def test_check_knows_a_plugins_own_settings(installed, examples, right, wrong, message):
    shutil.copyfile(examples / "build/libspread.so", examples / "copy.so")
    (examples / "wrong.toml").write_text((examples / "cluster.toml").read_text().replace(right, wrong))
    assert message in run(installed, "check", examples / "wrong.toml").stderr
