"""Real shard processes, for the connector's tests."""

import json
import struct
from contextlib import ExitStack

from tests.e2e.cluster import free_ports, gateway_at, node_section
from tests.e2e.harness import Gateway, Process

BLOCK_HEADER_BYTES = 96


class Shards(ExitStack):
    """Nodes of one shard each, none of which runs until it is started. On disk, they have no room in RAM."""

    def __init__(self, program, folder, count=1, copies=1, on_disk=False):
        super().__init__()
        self.program, self.folder, self.file = program, folder, folder / "cluster.toml"
        text = f"shard_copies = {copies}\n"
        front, *ports = free_ports(count + 1)
        for number, port in enumerate(ports):
            sizes = f'ram = "1KiB", disk = "1GiB", dir = "disk{number}"' if on_disk else 'ram = "64MiB"'
            text += node_section(f"store{number}", f"127.0.0.1:{port}", f'{{ type = "shard", {sizes} }}')
        self.file.write_text(text + node_section("front", f"127.0.0.1:{front}", gateway_at("127.0.0.1:0")))

    def start(self, number=0):
        return self.start_node(f"store{number}").process

    def start_node(self, name):
        # tools/sanitize preloads ASan for Python's sake, and the program has its own.
        return self.enter_context(Process(["env", "-u", "LD_PRELOAD", self.program, "node", self.file, name]))

    def watch_connectors(self):
        """Starts a gateway. Gives a function that asks it for each connector's model, by name."""
        front = self.start_node("front")
        gateway = Gateway(front.await_log(r"serving on (\S+)")[1])

        def connectors():
            nodes = json.loads(gateway.fetch("/admin/status")[1])["nodes"]
            actors = [actor for node in nodes for actor in node["actors"]]
            return {actor["name"]: actor["model"] for actor in actors if actor["type"] == "connector"}

        return connectors

    def block_files(self, number=0):
        """By format and key."""
        files = (self.folder / f"disk{number}/reprise.blocks").glob("*.block")
        return {struct.unpack_from("<Q16s", header_of(file), 16): file for file in files}


def header_of(file):
    with file.open("rb") as stream:
        return stream.read(BLOCK_HEADER_BYTES)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[BLOCK_HEADER_BYTES + 5] ^= 1
    file.write_bytes(content)
