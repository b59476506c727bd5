"""The real Claude Code, on a built-in worker whose model is scripted."""

from tests.agents.programs import ClaudeCode
from tests.e2e.scripted import (
    BLOCK_TOKENS,
    ScriptedServer,
    assert_each_call_reuses_the_last,
    thought,
    tool_call,
)


def test_claude_code_writes_a_file_and_is_resumed_with_every_later_call_cached(driver, home, project):
    copy, text = project / "copy.txt", 'heron\n"Ardea" ✓\n'
    replies = (
        thought("Read it first.") + tool_call("Read", file_path=str(project / "note.txt")),
        "Copying.\n" + tool_call("Write", file_path=str(copy), content=text),
        "Done.",
        "A bird.",
    )
    with ScriptedServer(driver("scripted_server"), 131072) as server:
        server.will_say(*replies)
        gateway = server.gateway()
        claude = ClaudeCode(gateway, home, project, "--allowed-tools", "Read,Write")
        answers = (claude.ask("Copy the note.")[-1], claude.follow_up("What is that?")[-1])
        assert_each_call_reuses_the_last(server.usages(len(replies)))
        assert gateway.metric("reprise_sessions") == 1
    assert copy.read_text() == text
    assert tuple(answer["result"] for answer in answers) == replies[2:]


def test_claude_code_edits_a_file_with_all_before_the_edit_cached(driver, home, project):
    note = project / "note.txt"
    replies = (
        tool_call("Read", file_path=str(note)),
        tool_call("Edit", file_path=str(note), old_string="heron", new_string="grey heron"),
        "Done.",
    )
    with ScriptedServer(driver("scripted_server"), 131072) as server:
        server.will_say(*replies)
        ClaudeCode(server.gateway(), home, project, "--allowed-tools", "Read,Edit").ask("Name the species.")
        _, (edit_prompt, _, _), (_, cached_after_edit, _) = server.usages(len(replies))
    assert note.read_text() == "grey heron\n"
    # It sends the call back with `"replace_all": false` in front, so the arguments are computed again.
    assert cached_after_edit >= edit_prompt // BLOCK_TOKENS * BLOCK_TOKENS


def test_claude_code_recognizes_a_context_overflow(driver, home, project):
    with ScriptedServer(driver("scripted_server"), 4096) as server:
        result = ClaudeCode(server.gateway(), home, project).ask("hi")[-1]
    assert result["is_error"]
    assert result["result"].startswith("Prompt is too long")
