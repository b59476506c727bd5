"""The Codex and Claude Code that `tools/setup agents` installs, set to reach only our port."""

import json
import os
import subprocess

from tests.conftest import ROOT
from tests.e2e.harness import TIMEOUT_S

PROGRAMS = ROOT / ".deps/agents/bin"
CODEX_CONFIG = """
model = "local"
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


class Program:
    """Each `ask` is one run of the program, which prints a line of JSON for each event."""

    def __init__(self, home, project, environment):
        self.project = project
        self.environment = {"HOME": str(home), "PATH": os.defpath} | environment

    def run(self, name, *arguments):
        done = subprocess.run(
            [PROGRAMS / name, *arguments],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
            check=False,
        )
        print(done.stdout, done.stderr)  # Shown if the test fails.
        return [json.loads(line) for line in done.stdout.splitlines()]


class Codex(Program):
    def __init__(self, gateway, home, project, *settings):
        super().__init__(home, project, {"CODEX_HOME": str(home)})
        (home / "config.toml").write_text(CODEX_CONFIG.format(url=gateway.url))
        self.flags = ["--json", "--skip-git-repo-check", *(f"--config={each}" for each in settings)]

    def ask(self, prompt):
        return self.run("codex", "exec", *self.flags, prompt)

    def follow_up(self, prompt):
        return self.run("codex", "exec", *self.flags, "resume", "--last", prompt)


class ClaudeCode(Program):
    def __init__(self, gateway, home, project, *flags, **variables):
        settings = {
            "ANTHROPIC_BASE_URL": gateway.url,
            "ANTHROPIC_AUTH_TOKEN": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        super().__init__(home, project, settings | variables)
        self.flags = ["--output-format", "stream-json", "--verbose", *flags]

    def ask(self, prompt):
        return self.run("claude", "--print", prompt, *self.flags)

    def follow_up(self, prompt):
        return self.run("claude", "--print", prompt, "--continue", *self.flags)
