"""Runs the real binary, on loopback."""

import re
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import openai

TIMEOUT_S = 120
CAP_BYTES = 1 << 30
# Runs a server with so little memory that each of its budgets is the minimum, 64 MiB.
CAPPED = ["prlimit", f"--data={CAP_BYTES}"]


def eventually(probe, what="the condition", timeout_s=TIMEOUT_S):
    """Polls until `probe` gives something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


class Gateway:
    """An HTTP and OpenAI client for one gateway."""

    def __init__(self, url):
        self.url = url
        self.port = int(url.rpartition(":")[2])
        self.client = openai.OpenAI(
            base_url=f"{url}/v1",
            api_key="none",
            max_retries=0,
            timeout=TIMEOUT_S,
            _strict_response_validation=True,
        )

    def fetch(self, path, body=None):
        """The status and the text of a response; status 0 if nothing listens."""
        try:
            with urllib.request.urlopen(self.url + path, body, timeout=TIMEOUT_S) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError as error:
            return 0, str(error)

    def await_health(self):
        eventually(lambda: self.fetch("/health")[0] == 200, "/health")

    def metric(self, name):
        """The sum of a metric over its labels."""
        return sum(
            map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", self.fetch("/metrics")[1], re.MULTILINE))
        )

    def chat(self, messages, **options):
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        defaults = {"model": "any", "temperature": 0, "max_tokens": 12}
        return self.client.chat.completions.create(messages=messages, **defaults | options)

    def complete(self, prompt, **options):
        return self.client.completions.create(prompt=prompt, **{"model": "any", "temperature": 0} | options)


class Process:
    """A `reprise` that the test has started, and kills if it must."""

    def __init__(self, command, **options):
        self.output = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115 (closed on exit)
        self.process = subprocess.Popen([str(word) for word in command], stderr=self.output, **options)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.kill()
        self.process.wait()
        print(self.log())  # Shown if the test has failed.
        self.output.close()

    def log(self):
        return Path(self.output.name).read_text(errors="replace")

    def await_log(self, pattern, timeout_s=TIMEOUT_S):
        def probe():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not ended, self.log()
            return match

        return eventually(probe, pattern, timeout_s)

    def gateway(self):
        gateway = Gateway(self.await_log(r"serving on (\S+)")[1])
        gateway.await_health()
        return gateway

    def interrupt(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(TIMEOUT_S)
