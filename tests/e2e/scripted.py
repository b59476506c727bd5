"""A server whose model says what the test tells it to, a byte to a token."""

import json
import subprocess
from itertools import pairwise

from tests.conftest import ROOT
from tests.e2e.harness import Process, eventually

BLOCK_TOKENS = 16


def tool_call(name, **arguments):
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>\n{call}\n</tool_call>"


def thought(text):
    return f"<think>\n{text}\n</think>\n\n"


class ScriptedServer(Process):
    def __init__(self, program, context_tokens, tenants=None):
        command = [program, context_tokens, *([tenants] if tenants else [])]
        super().__init__(command, stdin=subprocess.PIPE, cwd=ROOT)

    def will_say(self, *replies):
        """These are all the replies that there will be. Any later one is empty."""
        with self.process.stdin as script:
            script.write(b"".join(reply.encode() + b"\0" for reply in replies))

    def usages(self, count):
        """The prompt, cached and output tokens of each call, from the log. There must be `count` calls."""
        eventually(lambda: self.log().count("}\n") >= count, f"{count} calls in the log")
        calls = [json.loads(line) for line in self.log().splitlines() if line.startswith("{")]
        assert [call["status"] for call in calls] == ["completed"] * count
        return [(call["prompt_tokens"], call["cached_tokens"], call["output_tokens"]) for call in calls]


def assert_each_call_reuses_the_last(usages):
    """Takes the prompt, cached and output tokens of each call. A reply's last is never computed."""
    assert len(usages) > 1
    for (prompt, _, output), (_, cached, _) in pairwise(usages):
        assert cached == (prompt + output - 1) // BLOCK_TOKENS * BLOCK_TOKENS
