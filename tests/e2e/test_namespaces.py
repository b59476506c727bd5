"""Four nodes in network namespaces of their own serve the real model through faults."""

import ctypes
import os
import shutil
import signal
from contextlib import ExitStack, contextmanager

import pytest

from tests.conftest import REAL_MODEL
from tests.e2e.cluster import ROUTER, WORKER, ClusterFile, gateway_at, node_section, run, succeed
from tests.e2e.harness import Gateway, Process

IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin")
PREFIX = f"reprise-{os.getpid()}-"
# From the range that is kept for documentation. Nothing connects these namespaces to the machine's network.
HOSTS = {"front": "192.0.2.1", "middle": "192.0.2.2", "a": "192.0.2.3", "b": "192.0.2.4"}
QUESTION = "Tell me a long stream_reply about a lighthouse."


def ip(namespace, words):
    succeed(IP, "-n", PREFIX + namespace, *words.split())


@contextmanager
def inside(namespace):
    """Sockets that this thread opens meanwhile belong to the namespace."""
    setns = ctypes.CDLL(None).setns
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{PREFIX}{namespace}") as away:
        assert setns(away.fileno(), 0) == 0
        try:
            yield
        finally:
            setns(home.fileno(), 0)


@pytest.fixture(scope="module")
def network():
    if not IP or run(IP, "netns", "add", PREFIX + "switch").returncode != 0:
        pytest.skip("needs root, and ip from iproute2")
    try:
        ip("switch", "link add name bridge0 up type bridge")
        for name, host in HOSTS.items():
            succeed(IP, "netns", "add", PREFIX + name)
            ip(
                "switch",
                f"link add name to-{name} up master bridge0 type veth peer name eth0 netns {PREFIX}{name}",
            )
            for words in (f"address add {host}/24 dev eth0", "link set eth0 up", "link set lo up"):
                ip(name, words)
        yield
    finally:
        for name in ("switch", *HOSTS):
            run(IP, "netns", "delete", PREFIX + name)


class Cluster:
    def __init__(self, reprise, folder, stack):
        (folder / "secret").write_text(os.urandom(16).hex())
        actors = {
            "front": [gateway_at("192.0.2.1:8080"), ROUTER],
            "middle": [ROUTER],
            "a": [WORKER],
            "b": [WORKER],
        }
        text = f'model = "{REAL_MODEL}"\nsecret_file = "secret"\n' + "".join(
            node_section(name, f"{HOSTS[name]}:7400", *actors[name]) for name in HOSTS
        )
        self.reprise, self.stack, self.nodes = reprise, stack, {}
        self.file = ClusterFile([IP, "netns", "exec", PREFIX + "front", reprise], folder / "c.toml", text)
        for name in reversed(HOSTS):
            self.start(name)
        self.gateway = Gateway(self.nodes["front"].await_log(r"serving on (\S+)")[1])

    def start(self, name):
        settings = os.environ | {"HF_HUB_OFFLINE": "1"}
        command = [IP, "netns", "exec", PREFIX + name, self.reprise, "node", self.file.path, name]
        self.nodes[name] = self.stack.enter_context(Process(command, env=settings))

    def stream_reply(self, inject=None):
        """The tokens and log-probabilities of a stream, and its worker. `inject` is called in mid-stream."""
        self.file.await_mesh(4)
        options = {
            "temperature": 0.8,
            "seed": 1,
            "max_tokens": 100,
            "logprobs": True,
            "extra_body": {"ignore_eos": True},
        }
        logprobs = []
        with inside("front"):
            for chunk in self.gateway.chat(
                QUESTION, stream=True, stream_options={"include_usage": True}, **options
            ):
                for choice in chunk.choices:
                    logprobs += [(entry.token, entry.logprob) for entry in choice.logprobs.content]
                if inject and len(logprobs) >= 10:
                    inject = inject()
        return logprobs, chunk.reprise["worker"]

    def busy_worker(self):
        (name,) = (
            name
            for name, node in self.file.nodes().items()
            if node["actors"][0].get("load", {}).get("sequences")
        )
        return name

    def kill(self, name):
        self.nodes[name].process.kill()
        return lambda: self.start(name)

    def freeze(self, name):
        self.nodes[name].process.send_signal(signal.SIGSTOP)
        return lambda: self.nodes[name].process.send_signal(signal.SIGCONT)

    def partition(self, name):
        ip("switch", f"link set to-{name} nomaster")
        return lambda: ip("switch", f"link set to-{name} master bridge0")


@pytest.fixture(scope="module")
def cluster(reprise, real_model, network, tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(reprise, tmp_path_factory.mktemp("namespaces"), stack)


@pytest.fixture(scope="module")
def undisturbed(cluster):
    logprobs, _ = cluster.stream_reply()
    assert len(logprobs) == 100
    return logprobs


@pytest.mark.parametrize("fault", [Cluster.kill, Cluster.freeze, Cluster.partition])
def test_a_stream_survives_its_worker_which_then_comes_back(cluster, undisturbed, fault):
    faults = {}

    def inject():
        victim = cluster.busy_worker()
        faults[victim] = fault(cluster, victim)

    logprobs, worker = cluster.stream_reply(inject)
    ((victim, recover),) = faults.items()
    recover()
    assert logprobs == undisturbed
    assert worker != f"{victim}/worker-0"
    assert all("tcp" in link["medium"] for link in cluster.file.await_mesh(4)[victim]["links"])


def test_no_call_is_lost_with_a_router(cluster, undisturbed):
    cluster.file.await_mesh(4)
    resume = cluster.freeze("middle")
    with inside("front"):
        # The frozen router is not yet seen as down, so about half of these flows are sent to it first.
        replies = [
            cluster.gateway.chat("What is the capital of France?", user=f"user-{number}")
            for number in range(8)
        ]
    resume()
    assert {reply.choices[0].message.content for reply in replies} == {"The capital of France is Paris."}
    assert cluster.stream_reply()[0] == undisturbed


def test_admin_routes_need_the_secret_beyond_loopback(cluster):
    with inside("front"):
        assert cluster.gateway.fetch("/admin/status")[0] == 403
    assert "cluster's secret" in run(*cluster.file.command, "status", "--url", cluster.gateway.url).stderr
