"""Draining and rolling restarts, with real processes."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.e2e.cluster import ROUTER, WORKER, ClusterFile, free_ports, gateway_at, node_section, run, succeed
from tests.e2e.harness import TIMEOUT_S, Gateway, Process, eventually

SHARD = '{ type = "shard", ram = "256MiB" }'


def usage_of(gateway, prompt, streams):
    """A stream has a connection of its own, and the SDK keeps its connections alive."""
    if not streams:
        return gateway.complete(prompt, max_tokens=40, extra_body={"ignore_eos": True}).usage.model_dump()
    body = {
        "prompt": prompt,
        "max_tokens": 40,
        "ignore_eos": True,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    status, text = gateway.fetch("/v1/completions", json.dumps(body).encode())
    assert status == 200, text
    return json.loads(text.split("data: ")[-2])["usage"]


class Balancer:
    """Sends calls to the gateways in turn, except the one that is being restarted."""

    def __init__(self, gateways):
        self.gateways, self.withdrawn, self.calls = gateways, None, 0

    def run_agent(self, agent, is_running):
        """Gives the tokens that its turns found cached, and those that an unbounded cache would have had."""
        cached = ideal = 0
        prompt = []
        while is_running():
            ideal += len(prompt)
            prompt += [100 + agent] * 16 * (1 if prompt else 32)
            self.calls += 1
            ready = [gateway for gateway in self.gateways if gateway is not self.withdrawn]
            usage = usage_of(ready[self.calls % len(ready)], prompt, streams=agent % 2 == 0)
            assert usage["completion_tokens"] == 40
            cached += usage["prompt_tokens_details"]["cached_tokens"]
            if len(prompt) > 1500:
                prompt, agent = [], agent + 10
        return cached, ideal


def test_a_rolling_restart_of_every_node_fails_no_call_and_keeps_the_cache(reprise, tiny_model, tmp_path):
    ports = iter(free_ports(8))
    gateways = {name: Gateway(f"http://127.0.0.1:{next(ports)}") for name in ("left", "right")}
    probes = {name: Gateway(f"http://127.0.0.1:{next(ports)}") for name in ("a", "b")}
    text = f'model = "{tiny_model}"\n'
    for name, gateway in gateways.items():
        text += node_section(
            name, f"127.0.0.1:{next(ports)}", gateway_at(f"127.0.0.1:{gateway.port}"), ROUTER, SHARD
        )
    for name, probe in probes.items():
        text += node_section(
            name, f"127.0.0.1:{next(ports)}", WORKER, extra=f'health = "127.0.0.1:{probe.port}"'
        )
    cluster = ClusterFile([reprise], tmp_path / "c.toml", text)
    balancer, is_over = Balancer(list(gateways.values())), threading.Event()

    with ExitStack() as stack:

        def start(name):
            return stack.enter_context(Process([reprise, "node", cluster.path, name]))

        nodes = {name: start(name) for name in ("left", "a", "right", "b")}
        for endpoint in (gateways | probes).values():
            endpoint.await_health()
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(is_over.set)
        agents = [pool.submit(balancer.run_agent, agent, lambda: not is_over.is_set()) for agent in range(4)]
        for name, node in nodes.items():
            eventually(
                lambda enough=balancer.calls + 12: (
                    balancer.calls > enough or any(agent.done() for agent in agents)
                )
            )
            node.process.send_signal(signal.SIGTERM)
            endpoint = (gateways | probes)[name]
            eventually(lambda endpoint=endpoint: endpoint.fetch("/health")[0] != 200, "it to turn unready")
            balancer.withdrawn = endpoint
            assert node.process.wait(TIMEOUT_S) == 0
            assert "has drained" in node.log()
            start(name)
            endpoint.await_health()
            cluster.await_mesh(4)
            balancer.withdrawn = None
        is_over.set()
        cached, ideal = map(sum, zip(*(agent.result() for agent in agents), strict=True))
    print(f"{balancer.calls} calls reused {cached} of {ideal} tokens")
    assert cached >= 0.95 * ideal


def test_drain_moves_a_workers_cache_to_its_peer_and_ends_a_node(reprise, serve, tiny_model):
    with serve(tiny_model, "--workers", 2) as server:
        gateway = server.gateway()
        first = gateway.chat("Hello there. " * 50)
        worker = first.reprise["worker"]
        assert succeed(reprise, "drain", worker, "--url", gateway.url).endswith(f"{worker} has stopped\n")
        second = gateway.chat("Hello there. " * 50)
        assert second.reprise["worker"] != worker
        assert second.choices == first.choices
        assert second.reprise["cached"]["device"] > 140
        assert "no node or actor" in run(reprise, "drain", worker, "--url", gateway.url).stderr
        succeed(reprise, "drain", "local", "--url", gateway.url)
        assert server.process.wait(TIMEOUT_S) == 0
