"""The real Codex CLI. It is 175 MB to download, so these run only where `REPRISE_CODEX` names it."""

import json
import os
import subprocess

import pytest

from tests.e2e.harness import TIMEOUT_S
from tests.e2e.scripted import BLOCK_TOKENS, ScriptedServer, thought, tool_call

CODEX = os.environ.get("REPRISE_CODEX")
pytestmark = pytest.mark.skipif(
    not CODEX, reason="set REPRISE_CODEX to the codex binary; see docs/guides/clients.md"
)

# All that would reach beyond our port is off.
CONFIG = """
model = "toy"
model_provider = "reprise"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false

[model_providers.reprise]
name = "Reprise"
base_url = "{url}/v1"
wire_api = "responses"
"""


def run_codex(gateway, folder, prompt, *settings):
    """The events of one turn, with a throwaway home."""
    home, work = folder / "home", folder / "work"
    home.mkdir()
    work.mkdir()
    (home / "config.toml").write_text(CONFIG.format(url=gateway.url))
    (work / "note.txt").write_text("heron")
    done = subprocess.run(
        [
            CODEX,
            "exec",
            "--json",
            "--skip-git-repo-check",
            *(f"--config={each}" for each in settings),
            prompt,
        ],
        cwd=work,
        env={"HOME": str(home), "CODEX_HOME": str(home), "PATH": os.defpath},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
        check=False,
    )
    print(done.stdout, done.stderr)  # Shown if the test fails.
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_tool_turn_finds_its_first_call_cached(driver, tmp_path):
    replies = (thought("Read it.") + tool_call("exec_command", cmd="cat note.txt"), "It says heron.")
    with ScriptedServer(driver("scripted_server"), 131072) as server:
        server.will_say(*replies)
        gateway = server.gateway()
        events = run_codex(gateway, tmp_path, "What does note.txt say?")
        assert (gateway.metric("reprise_calls_total"), gateway.metric("reprise_sessions")) == (2, 1)

    items = {event["item"]["type"]: event["item"] for event in events if event["type"] == "item.completed"}
    assert items["command_execution"]["aggregated_output"].endswith("heron")
    assert items["agent_message"]["text"] == replies[1]
    # The totals of both calls. The second added only the tool's result to what the first had computed.
    usage = events[-1]["usage"]
    max_result_tokens = 400
    first_prompt = usage["cached_input_tokens"] - len(replies[0])
    second_prompt = usage["input_tokens"] - first_prompt
    assert first_prompt > 10_000
    assert second_prompt - usage["cached_input_tokens"] < max_result_tokens + BLOCK_TOKENS


def test_codex_recognizes_a_context_overflow_and_does_not_retry(driver, tmp_path):
    with ScriptedServer(driver("scripted_server"), 4096) as server:
        gateway = server.gateway()
        events = run_codex(gateway, tmp_path, "hi")
        assert gateway.metric("reprise_calls_total") == 1
    assert "ran out of room" in events[-1]["error"]["message"]
