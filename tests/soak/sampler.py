"""Samples each process's resource use from /proc, and the cluster's gauges from /metrics."""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

from tools.bench.client import Metrics

from .cluster import Cluster
from .records import Run, Sample
from .verdict import TIERS, WORK_GAUGES

PERIOD_S = 2
IDLE_TIMEOUT_S = 30


def read_process(pid: int) -> dict[str, float]:
    folder = Path(f"/proc/{pid}")
    status = dict(re.findall(r"^(\w+):\s+(\d+)", (folder / "status").read_text(), re.MULTILINE))
    user_ticks, system_ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    return {
        "resident_mib": int(status["VmRSS"]) / 1024,
        "anonymous_mib": int(status["RssAnon"]) / 1024,
        "shared_mappings": len(re.findall(r"^\S+ ...s ", (folder / "maps").read_text(), re.MULTILINE)),
        "descriptors": len(os.listdir(folder / "fd")),
        "threads": int(status["Threads"]),
        "cpu_s": (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK"),
    }


def read_cluster(metrics: Metrics) -> dict[str, float]:
    gauges = {name: metrics.total(name) for name in ("sessions", "idle_flows", *WORK_GAUGES)}
    return gauges | {tier: metrics.total("reused_tokens_total", f'tier="{tier}"') for tier in TIERS}


class Sampler:
    def __init__(self, cluster: Cluster, run: Run) -> None:
        self.cluster, self.run = cluster, run
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.keep_sampling, daemon=True)

    def __enter__(self) -> "Sampler":
        self.thread.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self.stopping.set()
        self.thread.join(PERIOD_S)

    def keep_sampling(self) -> None:
        try:
            while not self.stopping.wait(PERIOD_S):
                self.sample()
        except Exception as error:
            self.run.errors.append(f"sampling failed: {error!r}")

    def sample(self) -> None:
        at_s, is_healthy = self.run.now_s(), self.cluster.is_healthy
        for node, incarnations in self.cluster.incarnations.items():
            *earlier, process = incarnations
            with suppress(OSError, KeyError):  # It has been killed.
                if process.returncode is None:
                    values = read_process(process.pid)
                    self.run.samples.append(Sample(at_s, node, len(earlier), is_healthy, values))
        values = read_cluster(self.cluster.gateway.metrics())
        self.run.samples.append(Sample(at_s, "cluster", 0, is_healthy, values))

    def await_idle(self) -> dict[str, float]:
        """Waits until the gauges of work in flight are all zero, or for a timeout, and gives them."""
        deadline = time.monotonic() + IDLE_TIMEOUT_S
        while True:
            time.sleep(PERIOD_S)
            metrics = self.cluster.gateway.metrics()
            if missing := [name for name in ("sessions", *WORK_GAUGES) if not metrics.series(name)]:
                self.run.errors.append(f"/metrics lacks {', '.join(missing)}")
            gauges = {name: metrics.total(name) for name in WORK_GAUGES}
            if missing or not any(gauges.values()) or time.monotonic() > deadline:
                return gauges
