"""8-bit KV in every tier, and beside workers with 16 bits."""

import re
import signal

import pytest

from tests.e2e.cluster import ROUTER, ClusterFile, free_ports, gateway_at, node_section, run, succeed
from tests.e2e.harness import Gateway, eventually
from tests.e2e.test_tiers import BLOCKS, ask, block_files, gateway_with_disk, prompt_of

IN_TURNS = '{ type = "router", policy = "round_robin" }'


def worker(kv_bits, role="mixed", kv_tokens=704):
    return (
        '{ type = "worker", threads = 1, host_tokens = 0, always_fetch = true, '
        f'kv_tokens = {kv_tokens}, kv_bits = {kv_bits}, role = "{role}" }}'
    )


@pytest.fixture
def cluster_of(reprise, tiny_model, tmp_path):
    """Makes a cluster with a node for each of `nodes`' actors, and gives it with its gateway's URL."""

    def make(router, **nodes):
        http, front, *ports = (f"127.0.0.1:{port}" for port in free_ports(2 + len(nodes)))
        text = f'model = "{tiny_model}"\n' + node_section("front", front, gateway_at(http), router)
        for (name, actors), port in zip(nodes.items(), ports, strict=True):
            text += node_section(name, port, *actors)
        return ClusterFile([reprise], tmp_path / "cluster.toml", text), f"http://{http}"

    return make


def test_the_pool_and_the_host_tier_take_half_the_memory(serve, tiny_model):
    megabytes = {}
    for bits in (16, 8):
        with serve(tiny_model, "--kv-bits", bits, "--kv-tokens", 1024, "--host-tokens", 500_000) as server:
            gateway = server.gateway()
            cold = [ask(gateway, seed)[0] for seed in range(3)]
            assert ask(gateway, 0) == (cold[0], {"host": 16 * BLOCKS})
            assert ("8-bit KV" in server.log()) == (bits == 8)
            megabytes[bits] = int(re.search(r"host tier of 500000 tokens in (\d+) MB", server.log())[1])
    assert 0.5 < megabytes[8] / megabytes[16] < 0.57


def test_one_folder_keeps_each_size_apart(serve, tiny_model, tmp_path):
    def start(bits):
        return serve(tiny_model, "--kv-bits", bits, "--always-fetch", "--cache-dir", tmp_path / "cache")

    replies = {}
    for bits in (16, 8):
        with start(bits) as server:
            replies[bits], cached = ask(gateway_with_disk(server) if replies else server.gateway(), 1)
            assert cached == {}
            assert server.interrupt(signal.SIGTERM) == 0
    sizes = sorted(file.stat().st_size for file in block_files(tmp_path))
    assert sizes == [sizes[0]] * BLOCKS + [sizes[-1]] * BLOCKS
    assert sizes[0] < 0.6 * sizes[-1]
    for bits, reply in replies.items():
        with start(bits) as server:
            assert ask(gateway_with_disk(server), 1) == (reply, {"disk": 16 * BLOCKS})


def test_workers_fetch_only_blocks_of_their_own_size(cluster_of):
    store = ['{ type = "shard", ram = "64 MB" }']
    cluster, url = cluster_of(IN_TURNS, a=[worker(8), worker(16)], b=[worker(8), worker(16)], store=store)
    with cluster:
        cluster.await_mesh(4)
        gateway = Gateway(url)
        answers = [ask(gateway, 1) for _ in range(4)]
        cold = [reply for reply, cached in answers if not cached]
        assert len(cold) == 2
        assert cold[0] != cold[1]
        for reply in cold:
            assert answers.count((reply, {"peer": 16 * BLOCKS})) == 1

        eventually(lambda: gateway.metric("reprise_shard_stored_blocks_total") == 2 * BLOCKS, "the writes")
        for seed in range(2, 10):
            ask(gateway, seed)
        answers = [ask(gateway, 1) for _ in range(4)]
        for reply in cold:
            assert (reply, {"shard": 16 * BLOCKS}) in answers


def test_a_draining_worker_hands_its_blocks_to_one_of_its_own_size(cluster_of, reprise):
    nodes = {name: [worker(bits, kv_tokens=4096)] for name, bits in {"a": 8, "b": 16, "c": 8}.items()}
    cluster, url = cluster_of(IN_TURNS, **nodes)
    with cluster:
        cluster.await_mesh(4)
        gateway = Gateway(url)

        def route(seed):
            reply = gateway.complete(prompt_of(seed), max_tokens=1)
            return reply.reprise["worker"], reply.usage.prompt_tokens_details.cached_tokens

        seeds = {route(seed)[0]: seed for seed in range(3)}
        succeed(reprise, "drain", "a/worker-0", cluster.path)
        cached = dict(route(seeds["a/worker-0"]) for _ in range(2))
        assert cached == {"b/worker-0": 0, "c/worker-0": 16 * BLOCKS}


@pytest.mark.parametrize(("prefill_bits", "is_remote"), [(8, True), (16, False)])
def test_a_remote_prefill_needs_the_same_size(cluster_of, prefill_bits, is_remote):
    cluster, url = cluster_of(ROUTER, a=[worker(8, "decode")], b=[worker(prefill_bits, "prefill")])
    with cluster:
        cluster.await_mesh(3)
        gateway = Gateway(url)
        ask(gateway, 1)
        assert (gateway.metric("reprise_worker_delegated_tokens_total") > 0) == is_remote


@pytest.mark.parametrize(("bits", "message"), [(4, "must be 8 or 16, not 4"), ('"fp8"', "a whole number")])
def test_check_refuses_other_sizes(reprise, tmp_path, bits, message):
    (tmp_path / "cluster.toml").write_text(node_section("a", "127.0.0.1:7401", worker(bits)))
    error = run(reprise, "check", tmp_path / "cluster.toml").stderr
    assert "kv_bits" in error
    assert message in error
