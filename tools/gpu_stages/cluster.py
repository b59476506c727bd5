"""A gateway, a shard, and two workers on one device, each in a process of its own."""

import itertools
import json
import re
import time
from collections import defaultdict
from contextlib import ExitStack

from tools.bench.client import Client
from tools.bench.processes import free_ports

from .child import Child
from .harness import AS_AGENT, SERVER, Harness, await_condition

NODES = ("front", "store", "a", "b")
WORKERS = ("a", "b")
CLUSTER_FILE = """
model = {model}

[nodes.front]
listen = "127.0.0.1:{ports[0]}"
actors = [{{ type = "gateway", http = "127.0.0.1:{http_port}" }}, {{ type = "router", policy = "session" }}]

[nodes.store]
listen = "127.0.0.1:{ports[1]}"
actors = [{{ type = "shard", ram = "{shard_bytes}B" }}]

[nodes.a]
listen = "127.0.0.1:{ports[2]}"
actors = [{{ {worker}, host_tokens = {host_tokens} }}]

[nodes.b]
listen = "127.0.0.1:{ports[3]}"
actors = [{{ {worker}, host_tokens = 0 }}]
"""
WORKER = 'type = "worker", device = "{}", kv_tokens = {}, always_fetch = true, draft_tokens = 0, threads = 1'
#: UCX then prints a table for each way that it finds to send (`rndv`) or fetch (`rendezvous`) bulk memory.
NAME_TRANSPORTS = {"UCX_PROTO_INFO": "*r*nd*v*", "UCX_LOG_FILE": "stderr"}


class Cluster(ExitStack):
    """The running nodes. The shard and the host tier (only `a` has one) each hold two KV pools' worth."""

    def __init__(self, harness: Harness, pool_tokens: int) -> None:
        super().__init__()
        http_port, *ports = free_ports(1 + len(NODES))
        self.gateway = Client(http_port)
        self.nodes: dict[str, Child] = {}
        self._file = harness.scratch / "cluster.toml"
        text = CLUSTER_FILE.format(
            model=json.dumps(str(harness.model()), ensure_ascii=False),
            ports=ports,
            http_port=http_port,
            worker=WORKER.format(harness.device, pool_tokens),
            host_tokens=2 * pool_tokens,
            # With room for its bookkeeping.
            shard_bytes=round(2.25 * pool_tokens * harness.sizes.shape.kv_bytes_per_token),
        )
        self._file.write_text(text, encoding="utf-8")

    def start(self) -> None:
        for name in NODES:
            self.nodes[name] = self.enter_context(
                Child(name, [SERVER, "node", self._file, name], NAME_TRANSPORTS)
            )
        await_condition(lambda: self.gateway.has_members(len(WORKERS), shards=1), list(self.nodes.values()))

    def sessions(self, count: int) -> dict[str, list[str]]:
        """For each worker, `count` session ids that the router sends there."""
        names = map("session-{}".format, itertools.count())

        def find(wanted: int) -> dict[str, list[str]]:
            found: dict[str, list[str]] = defaultdict(list)
            while any(len(found[worker]) < wanted for worker in WORKERS):
                name = next(names)
                found[self.gateway.complete([1], 1, AS_AGENT | {"x-reprise-session": name}).node].append(name)
            return found

        find(1)  # Until both are warm, the router sends all to one.
        return find(count)

    def transports(self, node: str, operation: str) -> set[str]:
        """The transports in the UCX tables on this node's log whose titles match `operation`."""
        tables = "\n".join(self.nodes[node].lines).split("ucp_context_")
        rows = "\n".join(table for table in tables if re.search(operation, table))
        return set(re.findall(r"\| (\w+)/[^|\n]*\|$", rows, re.MULTILINE))

    def await_shard(self, blocks: int) -> None:
        """Waits until the workers have written this many blocks to the shard, or have stopped writing."""
        stalled_s = 3
        stored, stored_at = 0.0, time.monotonic()
        while stored < blocks and time.monotonic() < stored_at + stalled_s:
            time.sleep(0.1)
            if (latest := self.gateway.metrics().total("shard_stored_blocks_total")) > stored:
                stored, stored_at = latest, time.monotonic()
