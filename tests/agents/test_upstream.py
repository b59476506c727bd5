"""The real Codex CLI and Claude Code, through a gateway to a scripted upstream that takes only text."""

import base64
import json
import sys

import pytest

from tests.agents.programs import ClaudeCode, Codex
from tests.e2e import mcp_server
from tests.e2e.harness import Process
from tests.e2e.mock_engine import Engine, Engines

TASK, SUB_TASK, SUB_ANSWER = "Survey the marsh.", "Look at the reeds.", "Two bitterns."
PDF = b"""%PDF-1.1
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj
trailer<</Root 1 0 R>>
%%EOF
"""


class ScriptedEngine(Engine):
    """The main agent makes `calls`, one to a turn. A sub-agent answers at once."""

    def __init__(self, calls):
        super().__init__(context_tokens=200_000)
        self.calls, self.turns = list(calls), []

    def refusal_of(self, body):
        return "mock is not a multimodal model" if '"image_url"' in json.dumps(body["messages"]) else None

    def deltas_for(self, body):
        history = json.dumps(body["messages"])
        if TASK not in history or not body.get("tools"):
            return [{"content": SUB_ANSWER if SUB_TASK in history else "x"}]
        self.turns.append(body)
        if not self.calls:
            return [{"content": "Done."}]
        ending, arguments = self.calls.pop(0)
        (name,) = [
            tool["function"]["name"] for tool in body["tools"] if tool["function"]["name"].endswith(ending)
        ]
        function = {"name": name, "arguments": json.dumps(arguments)}
        return [
            {"tool_calls": [{"index": 0, "id": f"functions.{name}:{len(self.turns)}", "function": function}]}
        ]


@pytest.fixture
def play(reprise, project):
    """Calls `run(gateway)` against the scripted engine, and gives the engine's last conversation."""

    def play(calls, run):
        (project / "shot.png").write_bytes(base64.b64decode(mcp_server.PIXEL))
        (project / "paper.pdf").write_bytes(PDF)
        with Engines() as engines:
            engine = engines.start(kind=ScriptedEngine, calls=calls)
            with Process([reprise, "serve", "--port", 0, "--upstream", engine.url]) as server:
                run(server.gateway())
                assert '"status":"failed"' not in server.log()
        assert engine.calls == []
        return json.dumps(engine.turns[-1]["messages"])

    return play


@pytest.mark.parametrize("model", ["local", "gpt-5.5"])
def test_codex_searches_for_a_tool_views_an_image_and_delegates(play, home, project, model):
    settings = [
        f'model="{model}"',
        "features.multi_agent_v2=true",
        f'mcp_servers.birds={{command="{sys.executable}", args=["{mcp_server.__file__}"]}}',
        'mcp_servers.birds.default_tools_approval_mode="approve"',
    ]
    calls = [
        *([("tool_search", {"query": "count birds"})] if model != "local" else []),
        ("count_birds", {}),
        ("view_image", {"path": str(project / "shot.png")}),
        ("spawn_agent", {"task_name": "reeds", "message": SUB_TASK, "fork_turns": "none"}),
        ("wait_agent", {}),
    ]

    def run(gateway):
        events = Codex(gateway, home, project, *settings).ask(TASK)
        assert events[-1]["type"] == "turn.completed"

    seen = play(calls, run)
    assert "17 herons" in seen
    assert seen.count("An image is left out") == 2
    assert SUB_ANSWER in seen


def test_claude_code_searches_for_a_tool_reads_a_pdf_and_an_image_and_delegates(play, home, project):
    calls = [
        ("ToolSearch", {"query": "select:mcp__birds__count_birds"}),
        ("count_birds", {}),
        ("Read", {"file_path": str(project / "shot.png")}),
        ("Read", {"file_path": str(project / "paper.pdf")}),
        ("Agent", {"description": "Reeds", "prompt": SUB_TASK, "run_in_background": False}),
    ]
    servers = {"mcpServers": {"birds": {"command": sys.executable, "args": [mcp_server.__file__]}}}

    def run(gateway):
        flags = ["--mcp-config", json.dumps(servers), "--allowed-tools", "Read,Agent,mcp__birds"]
        events = ClaudeCode(gateway, home, project, *flags, ENABLE_TOOL_SEARCH="true").ask(TASK)
        assert events[-1]["result"] == "Done."

    seen = play(calls, run)
    assert "17 herons" in seen
    assert seen.count("An image is left out") == 2
    assert "such as a PDF, is left out" in seen
    assert SUB_ANSWER in seen
