"""The processes: the nodes, and the single server that gives the reference answers."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools.bench.client import CallFailed, Client
from tools.bench.processes import free_port, free_ports

from .layout import NODES, cluster_file

RECOVERY_S = 120
CALL_TIMEOUT_S = 120


@contextmanager
def process_of(log: Path, *command: object) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts a process that dies with this one. It gets its own session, since the kernel sends SIGHUP
    to a group with a frozen member when the shell that started it exits."""
    words = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
    with log.open("ab") as output:
        process = subprocess.Popen(words, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        process.kill()  # No other signal ends one that is frozen.
        process.wait()


@contextmanager
def reference_server(program: Path, model: str, folder: Path) -> Iterator[Client]:
    client = Client(free_port(), CALL_TIMEOUT_S)
    log = folder / "reference.log"
    with process_of(log, program, "serve", "--model", model, "--threads", 1, "--port", client.port) as server:
        while not client.succeeds():  # With no deadline, since it may be downloading the model.
            if server.poll() is not None:
                raise SystemExit(f"the reference server has ended:\n{log.read_text()}")
            time.sleep(0.2)
        yield client


class Cluster(ExitStack):
    """The nodes' processes, which it can restart."""

    def __init__(self, program: Path, model: str, folder: Path) -> None:
        super().__init__()
        http_port, *ports = free_ports(1 + len(NODES))
        self.program, self.file = program, folder / "cluster.toml"
        self.gateway = Client(http_port, CALL_TIMEOUT_S)
        self.file.write_text(cluster_file(model, http_port, ports))
        #: Each node's processes, the current one last.
        self.incarnations: dict[str, list[subprocess.Popen[bytes]]] = {node: [] for node in NODES}
        self.is_healthy = False

    def start(self, node: str) -> None:
        log = self.file.with_name(f"{node}.log")
        self.incarnations[node].append(
            self.enter_context(process_of(log, self.program, "node", self.file, node))
        )

    def require_alive(self) -> None:
        for node, incarnations in self.incarnations.items():
            if (status := incarnations[-1].poll()) is not None:
                raise ChildProcessError(f"{node} ended by itself, with status {status}")

    def unready_nodes(self) -> set[str]:
        try:
            nodes = self.gateway.json("/admin/status")["nodes"]
        except (CallFailed, OSError):
            return set(NODES)
        return set(NODES) - {
            node["name"]
            for node in nodes
            if len(node["links"]) == len(NODES) - 1
            and node["actors"]
            and all(
                actor["load"]["pages"] > 0 and "state" not in actor["load"]
                for actor in node["actors"]
                if "load" in actor
            )
        }

    def await_ready(self) -> None:
        """Waits until every node is linked to every other, and the workers are warm."""
        deadline = time.monotonic() + RECOVERY_S
        while unready := self.unready_nodes():
            self.require_alive()
            if time.monotonic() > deadline:
                raise TimeoutError(f"not ready after {RECOVERY_S} s: {', '.join(sorted(unready))}")
            time.sleep(0.25)
        self.is_healthy = True
