"""Inflicts one fault at a moment when it can do harm, and sees the cluster recover."""

import signal
import time
from threading import Thread

from .cluster import Cluster
from .layout import SEQUENCES, role_of
from .metrics import Metrics
from .records import Fault, Run, Strike
from .traffic import Client, Traffic

AIMS = 3


def is_exposed(node: str, metrics: Metrics) -> bool:
    """A worker has calls to lose. Or calls are queued: in a router, with their fetches and writes to come."""
    if role_of(node) == "worker":
        return metrics.total("worker_sequences", f'worker="{node}/') > 0
    return metrics.total("queued_calls") > 0


def aim(node: str, cluster: Cluster, traffic: Traffic) -> bool:
    """Sends more long calls than the workers can take, and returns as soon as the node is exposed."""

    def burst() -> list[Thread]:
        return [traffic.add(Client.story) for _ in range(2 * SEQUENCES + 1)]

    for _ in range(AIMS):
        clients = burst()
        while any(client.is_alive() for client in clients):
            time.sleep(0.05)
            if is_exposed(node, Metrics(cluster.gateway)):
                return True
    burst()  # A tiny model's calls end before the metrics show them.
    return False


def inflict(fault: Fault, cluster: Cluster, traffic: Traffic, run: Run) -> None:
    cluster.is_calm = False
    was_aimed = aim(fault.node, cluster, traffic)
    cluster.require_alive()
    process = cluster.lives[fault.node][-1]
    process.send_signal(signal.SIGKILL if fault.kind == "kill" else signal.SIGSTOP)
    run.strikes.append(Strike(fault, run.now_s(), was_aimed))
    traffic.add(Client.agent)  # It comes before anyone has noticed.
    time.sleep(fault.length_s)
    if fault.kind == "kill":
        process.wait()
        cluster.start(fault.node)
    else:
        process.send_signal(signal.SIGCONT)
    cluster.await_whole()
