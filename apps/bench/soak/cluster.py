"""The processes: the nodes, and the lone server that gives the reference answers."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from serving import Gateway, free_ports

from .layout import NODES, cluster_file

RECOVERY_S = 120


@contextmanager
def process_of(log: Path, *command: object) -> Iterator["subprocess.Popen[bytes]"]:
    """It ends with this process, even if that is killed. It has a session of its own, since the kernel hangs
    up on a group with a frozen member when the shell that started it exits."""
    words = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
    with log.open("ab") as output:
        process = subprocess.Popen(words, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        process.kill()  # No other signal ends one that is frozen.
        process.wait()


@contextmanager
def lone_server(program: Path, model: str, folder: Path) -> Iterator[int]:
    """Gives its port."""
    (port,) = free_ports(1)
    log = folder / "reference.log"
    with process_of(log, program, "serve", "--model", model, "--threads", 1, "--port", port) as server:
        while not Gateway(port).is_healthy():  # With no deadline, since it may be downloading the model.
            if server.poll() is not None:
                raise SystemExit(f"the reference server has ended:\n{log.read_text()}")
            time.sleep(0.2)
        yield port


class Cluster(ExitStack):
    def __init__(self, program: Path, model: str, folder: Path) -> None:
        super().__init__()
        http_port, *ports = free_ports(1 + len(NODES))
        self.program, self.file, self.gateway = program, folder / "cluster.toml", Gateway(http_port)
        self.file.write_text(cluster_file(model, http_port, ports))
        #: Each node's processes, the present one last.
        self.lives: dict[str, list[subprocess.Popen[bytes]]] = {node: [] for node in NODES}
        self.is_calm = False

    def __enter__(self) -> "Cluster":
        try:
            for node in NODES:
                self.start(node)
        except BaseException:
            self.close()
            raise
        return self

    def start(self, node: str) -> None:
        log = self.file.with_name(f"{node}.log")
        self.lives[node].append(self.enter_context(process_of(log, self.program, "node", self.file, node)))

    def require_alive(self) -> None:
        for node, lives in self.lives.items():
            if (status := lives[-1].poll()) is not None:
                raise ChildProcessError(f"{node} ended by itself, with status {status}")

    def unready_nodes(self) -> set[str]:
        try:
            with self.gateway.response("/admin/status") as response:
                nodes = json.load(response).get("nodes", [])
        except OSError:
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

    def await_whole(self) -> None:
        """Until every node is linked to every other, and the workers are warm."""
        deadline = time.monotonic() + RECOVERY_S
        while unready := self.unready_nodes():
            self.require_alive()
            if time.monotonic() > deadline:
                raise TimeoutError(f"not ready after {RECOVERY_S} s: {', '.join(sorted(unready))}")
            time.sleep(0.25)
        self.is_calm = True
