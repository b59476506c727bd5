"""Injects one fault while its node is under load, and waits for the cluster to recover."""

import signal
import time
from threading import Thread

from tools.bench.client import Metrics

from .cluster import Cluster
from .layout import SEQUENCES, role_of
from .records import Fault, InjectedFault, Run
from .traffic import Traffic, User

MAX_BURSTS = 3


def is_under_load(node: str, metrics: Metrics) -> bool:
    """For a worker, whether it runs calls. For a router or a shard, whether any call is queued."""
    if role_of(node) == "worker":
        return metrics.total("worker_sequences", f'worker="{node}/') > 0
    return metrics.total("queued_calls") > 0


def load_node(node: str, cluster: Cluster, traffic: Traffic) -> bool:
    """Sends more long calls than the workers can take, and returns as soon as the node is under load."""

    def burst() -> list[Thread]:
        return [traffic.add(User.story) for _ in range(2 * SEQUENCES + 1)]

    for _ in range(MAX_BURSTS):
        clients = burst()
        while any(client.is_alive() for client in clients):
            time.sleep(0.05)
            if is_under_load(node, cluster.gateway.metrics()):
                return True
    burst()  # A tiny model's calls end before the metrics show them.
    return False


def inject(fault: Fault, cluster: Cluster, traffic: Traffic, run: Run) -> None:
    cluster.is_healthy = False
    was_under_load = load_node(fault.node, cluster, traffic)
    cluster.require_alive()
    process = cluster.incarnations[fault.node][-1]
    process.send_signal(signal.SIGKILL if fault.kind == "kill" else signal.SIGSTOP)
    run.faults.append(InjectedFault(fault, run.now_s(), was_under_load))
    traffic.add(User.agent)  # It arrives before the fault is detected.
    time.sleep(fault.length_s)
    if fault.kind == "kill":
        process.wait()
        cluster.start(fault.node)
    else:
        process.send_signal(signal.SIGCONT)
    cluster.await_ready()
