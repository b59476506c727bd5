"""Blocks between real processes and on a real disk.

The tiny model computes faster than any fetch, so the workers are told to fetch regardless.
"""

import random
import signal
import stat

import pytest

from tests.e2e.cluster import ClusterFile, free_ports, gateway_at, node_section, run
from tests.e2e.harness import Gateway, eventually

BLOCKS = 40


def prompt_of(seed):
    return random.Random(seed).choices(range(100, 5000), k=16 * BLOCKS + 1)


def ask(gateway, seed, **options):
    """The reply with its log-probabilities, and the tiers that gave any of its tokens."""
    reply = gateway.complete(prompt_of(seed), max_tokens=4, logprobs=2, **options)
    cached = {tier: tokens for tier, tokens in reply.reprise["cached"].items() if tokens}
    assert sum(cached.values()) == reply.usage.prompt_tokens_details.cached_tokens
    return reply.choices, cached


def block_files(folder):
    return sorted(folder.rglob("*.block"))


@pytest.fixture
def serve_with_cache(serve, tiny_model, tmp_path):
    def start(*flags, model=tiny_model):
        return serve(model, "--threads", 1, "--always-fetch", "--cache-dir", tmp_path / "cache", *flags)

    return start


def gateway_with_disk(server):
    gateway = server.gateway()
    eventually(lambda: gateway.metric("reprise_shard_used_bytes") > BLOCKS * 1000, "the folder's listing")
    return gateway


@pytest.fixture
def stored(serve_with_cache, tmp_path):
    """The cold reply to a prompt whose blocks were on disk when their server was killed."""
    with serve_with_cache() as server:
        reply, cached = ask(server.gateway(), 1)
        assert cached == {}
        eventually(lambda: len(block_files(tmp_path)) == BLOCKS, "the writes")
        assert server.interrupt(signal.SIGKILL) == -signal.SIGKILL
    return reply


def test_what_was_stored_is_used_after_a_kill_and_is_private(stored, serve_with_cache, tmp_path):
    with serve_with_cache() as server:
        gateway = gateway_with_disk(server)
        assert ask(gateway, 1, extra_body={"cache_salt": "another"})[1] == {}
        assert ask(gateway, 1) == (stored, {"disk": 16 * BLOCKS})
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "cache").rglob("*")}
    assert modes == {0o600, 0o700}


def test_a_clean_stop_writes_what_was_pending(serve_with_cache, tmp_path):
    with serve_with_cache() as server:
        ask(server.gateway(), 1)
        assert server.interrupt(signal.SIGTERM) == 0
    assert len(block_files(tmp_path)) == BLOCKS


def test_a_cache_size_of_zero_does_not_empty_the_folder(stored, serve_with_cache, tmp_path):
    with serve_with_cache("--cache-size", 0) as server:
        assert server.process.wait(60) == 1
    assert len(block_files(tmp_path)) == BLOCKS


def test_other_weights_find_nothing(stored, serve_with_cache, tiny_model, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    for file in tiny_model.iterdir():
        (other / file.name).write_bytes(file.read_bytes())
    with (other / "model.safetensors").open("r+b") as weights:
        last = weights.seek(-2, 2)
        flipped = weights.read(1)[0] ^ 1
        weights.seek(last)
        weights.write(bytes([flipped]))
    with serve_with_cache(model=other) as server:
        assert ask(gateway_with_disk(server), 1)[1] == {}


def test_damaged_files_are_misses_and_the_blocks_between_them_are_used(stored, serve_with_cache, tmp_path):
    with serve_with_cache() as server:
        gateway = gateway_with_disk(server)
        flipped, truncated, deleted, foreign, one, other = block_files(tmp_path)[3:33:5]
        contents = flipped.read_bytes()
        flipped.write_bytes(contents[:-1] + bytes([contents[-1] ^ 1]))
        truncated.write_bytes(truncated.read_bytes()[:200])
        deleted.unlink()
        foreign.write_bytes(b"not a block" * 1000)
        ones, others = one.read_bytes(), other.read_bytes()
        one.write_bytes(others)
        other.write_bytes(ones)

        assert ask(gateway, 1) == (stored, {"disk": 16 * (BLOCKS - 6)})
        eventually(lambda: gateway.metric("reprise_shard_damaged_blocks_total") == 6, "the counter")
        assert gateway.metric("reprise_worker_computed_prompt_tokens_total") == 6 * 16 + 1


def test_a_second_process_is_refused_the_folder(serve_with_cache):
    with serve_with_cache() as first:
        first.gateway()
        with serve_with_cache() as second:
            assert second.process.wait(60) == 1
            assert "another process" in second.log()


def test_a_small_pool_spills_to_the_host_tier(serve, tiny_model):
    with serve(tiny_model, "--threads", 1, "--kv-tokens", 1024) as server:
        gateway = server.gateway()
        cold = [ask(gateway, seed)[0] for seed in range(4)]
        for seed in range(4):
            assert ask(gateway, seed) == (cold[seed], {"host": 16 * BLOCKS})


def test_blocks_cross_processes_from_a_peer_and_from_a_shard(reprise, tiny_model, tmp_path):
    http, *ports = (f"127.0.0.1:{port}" for port in free_ports(5))
    worker = '{ type = "worker", threads = 1, kv_tokens = 704, host_tokens = 0, always_fetch = true }'
    text = (
        f'model = "{tiny_model}"\n'
        + node_section("front", ports[0], gateway_at(http), '{ type = "router", policy = "round_robin" }')
        + node_section("a", ports[1], worker)
        + node_section("b", ports[2], worker)
        + node_section("store", ports[3], '{ type = "shard", ram = "64 MB" }')
    )
    with ClusterFile([reprise], tmp_path / "cluster.toml", text) as cluster:
        cluster.await_mesh(4)
        gateway = Gateway(f"http://{http}")
        cold, _ = ask(gateway, 1)
        assert ask(gateway, 1) == (cold, {"peer": 16 * BLOCKS})
        eventually(lambda: gateway.metric("reprise_shard_stored_blocks_total") == BLOCKS, "the writes")
        for seed in (2, 3, 4, 5):
            ask(gateway, seed)
        assert ask(gateway, 1) == (cold, {"shard": 16 * BLOCKS})
        assert "of 61 MiB in RAM" in cluster.do("status")


@pytest.mark.parametrize(
    ("actor", "message"),
    [
        ('{ type = "shard", ram = 2 }', "a size with its unit"),
        ('{ type = "shard", ram = "2 gigs" }', "a number and a unit"),
        ('{ type = "shard", disk = "2GB" }', "needs a folder"),
        ('{ type = "shard", ram = "0" }', "could hold nothing"),
        ('{ type = "shard", dir = "c" }, { type = "shard", dir = "./c/" }', "give each shard its own"),
        ('{ type = "router", policy = "round-robin" }', 'did you mean "round_robin"?'),
        ('{ type = "router", fetch = false }', '"fetch" is not a key here'),
    ],
)
def test_check_names_a_mistake(reprise, tmp_path, actor, message):
    (tmp_path / "cluster.toml").write_text(node_section("a", "127.0.0.1:7401", actor))
    assert message in run(reprise, "check", tmp_path / "cluster.toml").stderr
