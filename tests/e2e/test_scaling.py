"""Scalers, with real processes."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.cluster import ROUTER, WORKER, ClusterFile, free_ports, gateway_at, node_section, run, succeed
from tests.e2e.harness import Gateway, eventually

SHARD = '{ type = "shard", ram = "256MiB" }'


def scale_of(cluster):
    return next(actor for actor in cluster.nodes()["front"]["actors"] if actor["type"] == "scaler").get(
        "scale", {}
    )


def test_a_scaler_starts_a_local_node_for_a_call_and_ends_it_when_idle(reprise, tiny_model, tmp_path):
    ports = free_ports(3)
    scaler = '{ type = "scaler", min = 0, nodes = ["a"], rise_s = 1, hold_s = 2 }'
    text = (
        f'model = "{tiny_model}"\n'
        + node_section(
            "front", f"127.0.0.1:{ports[0]}", gateway_at(f"127.0.0.1:{ports[2]}"), ROUTER, SHARD, scaler
        )
        + node_section("a", f"127.0.0.1:{ports[1]}", WORKER.replace(" }", ", always_fetch = true }"))
    )
    with ClusterFile([reprise], tmp_path / "c.toml", text) as cluster:
        assert "a: managed by the scaler" in cluster.started
        gateway = Gateway(f"http://127.0.0.1:{ports[2]}")
        gateway.await_health()
        assert gateway.chat("Hello there. " * 50).reprise["worker"] == "a/worker-0"
        eventually(lambda: "a" not in cluster.nodes(), "the node to go")
        assert "target 0 replicas (min 0, max 1)" in cluster.do("status")
        assert gateway.chat("Hello there. " * 50).usage.prompt_tokens_details.cached_tokens > 140


def cluster_with_scale_command(reprise, tiny_model, tmp_path, settings):
    """Its scaler's command fails until there is a file `calls`, to which it then writes its arguments."""
    ports = free_ports(3)
    (tmp_path / "worker.toml").write_text(
        f'model = "{tiny_model}"\nlog_dir = "logs"\njoin = ["127.0.0.1:{ports[0]}"]\n'
        + node_section("any", "127.0.0.1:1", WORKER)
    )
    (tmp_path / "scale.py").write_text(f"""#!{sys.executable}
import os, pathlib, sys
here = pathlib.Path(__file__).parent
if not (here / "calls").exists():
    sys.exit("out of quota")
with (here / "calls").open("a") as calls:
    print(*sys.argv[1:], file=calls)
if sys.argv[2] == "start":
    flags = ["--as", sys.argv[3], "--listen", "127.0.0.1:{ports[1]}", "--detach"]
    os.execl("{reprise}", "reprise", "node", here / "worker.toml", "any", *flags)
""")
    (tmp_path / "scale.py").chmod(0o755)
    scaler = f'{{ type = "scaler", nodes = ["w"], command = ["./scale.py", "a;b"], {settings} }}'
    text = f'model = "{tiny_model}"\n' + node_section(
        "front", f"127.0.0.1:{ports[0]}", gateway_at(f"127.0.0.1:{ports[2]}"), ROUTER, scaler
    )
    return ClusterFile([reprise], tmp_path / "c.toml", text)


def test_a_scaler_acts_through_a_command_and_shows_its_failure(reprise, tiny_model, tmp_path):
    with (
        cluster_with_scale_command(reprise, tiny_model, tmp_path, "min = 0, hold_s = 2") as cluster,
        ThreadPoolExecutor() as pool,
    ):
        gateway = Gateway(cluster.started.split()[-1])
        reply = pool.submit(gateway.chat, "Hello")
        eventually(lambda: "out of quota" in scale_of(cluster).get("failure", ""))
        assert gateway.metric("reprise_scaler_wanted_replicas") == 1
        (tmp_path / "calls").touch()
        assert reply.result().reprise["worker"] == "w/worker-0"
        eventually(lambda: (tmp_path / "calls").read_text() == "a;b start w\na;b stop w\n")


def test_down_stops_and_releases_what_a_scalers_command_has_started(reprise, tiny_model, tmp_path):
    with cluster_with_scale_command(reprise, tiny_model, tmp_path, "min = 1") as cluster:
        (tmp_path / "calls").touch()
        eventually(lambda: scale_of(cluster).get("serving"))
    assert cluster.stopped.stdout == "front: stopped\nw: stopped\n"
    assert (tmp_path / "calls").read_text() == "a;b start w\na;b stop w\n"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("min = 1", "no ceiling"),
        ("min = 3, max = 2", "is 3; it must be from 0 to 2"),
        ('nodes = ["b"]', "the file has no [nodes.b]"),
        ('nodes = ["front"]', "no built-in worker"),
        ('nodes = ["a", "a"]', "has a twice"),
        ("max = 2, command = []", "is empty"),
        ('max = 2, command = ["./absent"]', "cannot run"),
        ("max = 2, pool_share = nan", "from 0.01 to 1"),
        ("max = 2, hold = 5", "hold_s"),
    ],
)
def test_a_mistake_in_a_scaler_is_named(reprise, tmp_path, keys, words):
    text = 'model = "some/model"\n' + node_section("front", "127.0.0.1:1", f'{{ type = "scaler", {keys} }}')
    (tmp_path / "c.toml").write_text(text + node_section("a", "127.0.0.1:2", WORKER))
    assert words in run(reprise, "check", tmp_path / "c.toml").stderr


def test_a_simulated_scaler_costs_less_than_its_ceiling(reprise):
    flags = ["--generate", "bursty", "--duration", 1500, "--min-workers", 1, "--json"]
    assert 1 < json.loads(succeed(reprise, "sim", *flags))["workers"] < 8
    assert "above the maximum" in run(reprise, "sim", "--min-workers", 9).stderr
