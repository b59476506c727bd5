"""The real Codex CLI, on a built-in worker whose model is scripted."""

from tests.agents.programs import Codex
from tests.e2e.scripted import ScriptedServer, assert_each_call_reuses_the_last, thought, tool_call

PATCH = """*** Begin Patch
*** Update File: note.txt
@@
-heron
+grey heron, "Ardea cinerea" ✓
*** End Patch
"""


def completed_items(events):
    return {event["item"]["type"]: event["item"] for event in events if event["type"] == "item.completed"}


def test_codex_runs_a_command_and_is_resumed_with_every_later_call_cached(driver, home, project):
    replies = (
        thought("Read it.") + tool_call("exec_command", cmd="cat note.txt"),
        "It says heron.",
        "A bird.",
    )
    with ScriptedServer(driver("scripted_server"), 131072) as server:
        server.will_say(*replies)
        gateway = server.gateway()
        codex = Codex(gateway, home, project)
        first = completed_items(codex.ask("What does note.txt say?"))
        second = completed_items(codex.follow_up("What is that?"))
        assert_each_call_reuses_the_last(server.usages(len(replies)))
        assert gateway.metric("reprise_sessions") == 1
    assert first["command_execution"]["aggregated_output"].endswith("heron\n")
    assert (first["agent_message"]["text"], second["agent_message"]["text"]) == replies[1:]


def test_codex_edits_a_file_with_its_custom_tool(driver, home, project):
    replies = (tool_call("apply_patch", input=PATCH), tool_call("exec_command", cmd="cat note.txt"), "Done.")
    # Codex offers the tool only to the models that it knows.
    settings = ('model="gpt-5.5"', 'sandbox_mode="workspace-write"')
    with ScriptedServer(driver("scripted_server"), 131072) as server:
        server.will_say(*replies)
        items = completed_items(Codex(server.gateway(), home, project, *settings).ask("Name the species."))
        assert_each_call_reuses_the_last(server.usages(len(replies)))
    assert items["file_change"]["status"] == "completed"
    assert (project / "note.txt").read_text() == 'grey heron, "Ardea cinerea" ✓\n'
    assert "Ardea" in items["command_execution"]["aggregated_output"]
    assert items["agent_message"]["text"] == replies[-1]


def test_codex_recognizes_a_context_overflow_and_does_not_retry(driver, home, project):
    with ScriptedServer(driver("scripted_server"), 4096) as server:
        gateway = server.gateway()
        events = Codex(gateway, home, project).ask("hi")
        assert gateway.metric("reprise_calls_total") == 1
    assert "ran out of room" in events[-1]["error"]["message"]
