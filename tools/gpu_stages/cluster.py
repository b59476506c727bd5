"""A gateway, a shard, and two workers on one device, each in a process of its own."""

import itertools
import json
import re
import time
from collections import defaultdict
from contextlib import ExitStack

from serving import Gateway, free_ports

from .child import Child
from .rig import AS_AGENT, SERVER, Rig, await_condition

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
    """The shard holds twice as much as each pool, and so does the host tier, which only `a` has."""

    def __init__(self, rig: Rig, pool_tokens: int) -> None:
        super().__init__()
        http_port, *ports = free_ports(1 + len(NODES))
        self.gateway = Gateway(http_port)
        self.nodes: dict[str, Child] = {}
        self._file = rig.scratch / "cluster.toml"
        text = CLUSTER_FILE.format(
            model=json.dumps(str(rig.model()), ensure_ascii=False),
            ports=ports,
            http_port=http_port,
            worker=WORKER.format(rig.device, pool_tokens),
            host_tokens=2 * pool_tokens,
            # With room for its bookkeeping.
            shard_bytes=round(2.25 * pool_tokens * rig.sizes.shape.kv_bytes_per_token),
        )
        self._file.write_text(text, encoding="utf-8")

    def start(self) -> None:
        for name in NODES:
            self.nodes[name] = self.enter_context(
                Child(name, [SERVER, "node", self._file, name], NAME_TRANSPORTS)
            )
        await_condition(lambda: self.gateway.has_members(len(WORKERS), shards=1), list(self.nodes.values()))

    def sessions(self, count: int) -> dict[str, list[str]]:
        """So many names for each worker, of sessions that the router sends there."""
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
        """Those in the tables that UCX has printed on this node, whose titles match a pattern."""
        tables = "\n".join(self.nodes[node].lines).split("ucp_context_")
        rows = "\n".join(table for table in tables if re.search(operation, table))
        return set(re.findall(r"\| (\w+)/[^|\n]*\|$", rows, re.MULTILINE))

    def await_shard(self, blocks: int) -> None:
        """Until the workers have written so many to it in the background, or have stopped writing."""
        stalled_s = 3
        stored, stored_at = 0.0, time.monotonic()
        while stored < blocks and time.monotonic() < stored_at + stalled_s:
            time.sleep(0.1)
            if (latest := sum(self.gateway.values("shard_stored_blocks_total"))) > stored:
                stored, stored_at = latest, time.monotonic()
