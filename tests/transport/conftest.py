import contextlib
import os
import queue
import subprocess
import threading

import pytest

TIMEOUT_S = 60


class Node:
    """A link_node process, and the lines that it has printed."""

    def __init__(self, command, env):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("UCX_")}
        self.process = subprocess.Popen(
            command, env=inherited | env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self.unclaimed = []
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()
        self.first_line = self.expect("")
        self.address = self.first_line.removeprefix("listening ")

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line.rstrip("\n"))
        self._lines.put(None)

    def tell(self, line):
        print(line, file=self.process.stdin)

    def expect(self, start):
        """The earliest line that begins so, and that no other call has given."""
        while not (found := [line for line in self.unclaimed if line.startswith(start)]):
            line = self._lines.get(timeout=TIMEOUT_S)
            assert line is not None, f"it ended with status {self.process.wait()} after {self.unclaimed}"
            self.unclaimed.append(line)
        self.unclaimed.remove(found[0])
        return found[0]

    def has_stable_link_to(self, peer):
        """Whether the link to `peer` works, and has never gone down."""
        self.tell("ping")
        self.expect(f"pong {peer}")
        return not any(line.startswith(f"down {peer}") for line in self.unclaimed)

    def stop(self):
        self.process.stdin.close()
        return self.process.wait(TIMEOUT_S)


@pytest.fixture
def start_node(driver):
    nodes = []

    def start(name, address="127.0.0.1:0", env=None, prefix=()):
        nodes.append(Node([*prefix, driver("link_node"), name, address], env or {}))
        return nodes[-1]

    yield start
    for node in nodes:
        node.process.kill()
        with contextlib.suppress(BrokenPipeError):
            node.stop()


class Bridge:
    """Network namespaces, joined by a bridge that is in a namespace of its own."""

    def __init__(self):
        self._namespaces = []

    def add_namespace(self, name):
        subprocess.run(["ip", "netns", "add", self._namespace(name)], check=True, capture_output=True)
        self._namespaces.append(self._namespace(name))
        self.ip(name, "link set lo up")

    def add_host(self, name, address):
        """Returns the command prefix that runs a program in the new namespace."""
        self.add_namespace(name)
        self.ip("hub", f"link add to-{name} type veth peer name cable netns {self._namespace(name)}")
        self.ip("hub", f"link set to-{name} master bridge0 up")
        self.ip(name, f"address add {address} dev cable" + (" nodad" if ":" in address else ""))
        self.ip(name, "link set cable up")
        return ["ip", "netns", "exec", self._namespace(name)]

    def cut_off(self, name):
        self.ip("hub", f"link set to-{name} nomaster")

    def heal(self, name):
        self.ip("hub", f"link set to-{name} master bridge0")

    def ip(self, name, command):
        subprocess.run(["ip", "-n", self._namespace(name), *command.split()], check=True)

    def remove(self):
        for namespace in self._namespaces:
            subprocess.run(["ip", "netns", "delete", namespace], check=True)

    def _namespace(self, name):
        return f"reprise-links-{os.getpid()}-{name}"


@pytest.fixture
def bridge():
    bridge = Bridge()
    try:
        bridge.add_namespace("hub")
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this needs `ip` and the right to make network namespaces")
    try:
        bridge.ip("hub", "link add bridge0 up type bridge")
        yield bridge
    finally:
        bridge.remove()
