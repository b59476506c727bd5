"""The nodes of the cluster, and its file."""

from collections.abc import Sequence

GATEWAY = "gateway"
NODE_GROUPS = tuple(tuple(f"{role}-{group}" for role in ("router", "worker", "shard")) for group in "ab")
NODES = (GATEWAY, *NODE_GROUPS[0], *NODE_GROUPS[1])
#: For each worker: so few that a small burst queues in the router.
SEQUENCES = 2


def role_of(node: str) -> str:
    return node.partition("-")[0]


def cluster_file(model: str, http_port: int, ports: Sequence[int]) -> str:
    """Every store is small enough to fill in the first minutes, and then to evict."""

    def section(node: str, port: int) -> str:
        settings = {
            "gateway": f', http = "127.0.0.1:{http_port}", session_memory = "128KiB"',
            "router": "",
            "worker": f", threads = 1, kv_tokens = 384, host_tokens = 256, max_sequences = {SEQUENCES}",
            "shard": f', ram = "8MiB", disk = "64MiB", dir = "{node}"',
        }
        actor = f'type = "{role_of(node)}"{settings[role_of(node)]}'
        return f'\n[nodes.{node}]\nlisten = "127.0.0.1:{port}"\nactors = [{{ {actor} }}]\n'

    return f'model = "{model}"\n' + "".join(map(section, NODES, ports))
