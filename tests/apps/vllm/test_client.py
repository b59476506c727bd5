"""The C interface, against real shard processes."""

import hashlib
import itertools
import signal
import struct
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy
import pytest

from apps.vllm.reprise_vllm.client import KEY_BYTES, Blocks, Client, Pages, chain_keys, format_id, root_key
from apps.vllm.reprise_vllm.errors import RepriseError
from apps.vllm.reprise_vllm.layouts import layout_by_token
from apps.vllm.reprise_vllm.transfers import Load, Save
from apps.vllm.reprise_vllm.worker import ConnectorWorker
from tests.apps.vllm.shards import Shards, flip_a_bit, header_of
from tests.e2e.cluster import free_ports, node_section, run
from tests.e2e.harness import TIMEOUT_S, eventually

ROOT = Path(__file__).parents[3]
FORMAT = 0x0123_4567_89AB_CDEF
SLOTS = 48
CHAINS = itertools.count()


class Rank:
    """A client with pages of random bytes. `block` is [layer, head, token, byte]."""

    def __init__(self, shards, page_parts=1, token_bytes=32, block_format=FORMAT, timeout_s=TIMEOUT_S):
        self.page_parts = page_parts
        shape = (2, SLOTS // page_parts, 3, 16 * page_parts, token_bytes)
        self.cache = numpy.random.default_rng(next(CHAINS)).integers(256, size=shape, dtype=numpy.uint8)
        layout = layout_by_token(token_bytes, token_bytes)
        regions = [
            region
            for layer in self.cache
            for region in layout.regions(layer.ctypes.data, *layer.strides[:2], 3)
        ]
        self.pages = Pages(regions, SLOTS // page_parts, page_parts)
        self.client = Client(shards.file, "engine")
        shards.callback(lambda: self.client.close())  # Through `self`, so that the pages outlive it.
        self.client.attach(block_format, self.pages, timeout_s)
        self.client.mirror([block_format])

    def await_shards(self, count):
        eventually(lambda: self.client.shards() == count, f"{count} shards")
        return self

    def await_held(self, keys, count):
        eventually(lambda: self.client.lookup(keys) == count, f"{count} blocks in the mirror")

    def blocks(self, slots):
        tokens = [(slot // self.page_parts, slot % self.page_parts * 16) for slot in slots]
        return [self.cache[:, page, :, first : first + 16].tobytes() for page, first in tokens]

    def outcome(self):
        ((ticket, blocks),) = eventually(self.client.poll, "an outcome").items()
        assert ticket == 7
        return blocks

    def save(self, keys, slots, depth=0, keep_until_s=None):
        self.client.save(7, Blocks(keys, slots, depth), keep_until_s or time.time())
        return self.outcome()

    def load(self, keys, slots):
        self.client.load(7, Blocks(keys, slots))
        return self.outcome()


def new_keys(blocks):
    return chain_keys(root_key("", str(next(CHAINS))), range(16 * blocks))


def key_at(keys, block):
    return keys[block * KEY_BYTES : (block + 1) * KEY_BYTES]


@pytest.fixture(scope="module")
def program(build_folder):
    return build_folder / "apps/reprise/reprise"


@pytest.fixture(scope="module")
def pool(program, tmp_path_factory):
    """Two shards that stay up."""
    with Shards(program, tmp_path_factory.mktemp("pool"), count=2) as shards:
        shards.start(0)
        shards.start(1)
        yield shards


@pytest.fixture(scope="module")
def writer(pool):
    return Rank(pool).await_shards(2)


@pytest.fixture(scope="module")
def reader(pool):
    return Rank(pool, page_parts=4).await_shards(2)


def test_keys_are_reprises_own():
    root = hashlib.sha256(b"\0" + struct.pack("<Q", 7) + b"adapter" + b"s\0lt").digest()[:16]
    first = hashlib.sha256(b"\1" + root + struct.pack("<16I", *range(16))).digest()[:16]
    second = hashlib.sha256(b"\1" + first + struct.pack("<16I", *range(16, 32))).digest()[:16]
    assert root_key("adapter", "s\0lt") == root
    assert chain_keys(root, range(47)) == first + second
    assert format_id("text") == int.from_bytes(hashlib.sha256(b"\2text").digest()[:8], "little")
    assert root_key("", "\ud800") != root_key("", "\ud801")


def test_blocks_saved_from_small_pages_load_into_large_ones(writer, reader):
    keys, sources, targets = new_keys(20), range(40, 0, -2), range(5, 25)
    others = [slot for slot in range(SLOTS) if slot not in targets]
    before = reader.blocks(others)
    reader.await_held(keys, 0)
    assert writer.save(keys, sources) == 20
    reader.await_held(keys + new_keys(3), 20)
    assert reader.load(keys, targets) == 20
    assert reader.blocks(targets) == writer.blocks(sources)
    assert reader.blocks(others) == before


def test_a_shard_is_sent_only_what_it_lacks(writer):
    keys = new_keys(10)
    assert writer.save(keys[: 4 * KEY_BYTES], range(4)) == 4
    assert writer.save(keys, range(10)) == 6


def test_a_lookup_and_a_load_end_at_a_gap(writer, reader):
    keys = new_keys(9)
    writer.save(keys[: 3 * KEY_BYTES], range(3))
    writer.save(keys[4 * KEY_BYTES :], range(4, 9), depth=4)
    reader.await_held(keys[4 * KEY_BYTES :], 5)
    reader.await_held(keys, 3)
    assert reader.load(keys, range(9)) == 3
    assert reader.load(b"", []) == 0


def test_a_prefix_is_held_only_as_far_as_every_rank_has_it(pool, writer):
    keys = new_keys(6)
    other_rank = Rank(pool, block_format=FORMAT + 1).await_shards(2)
    writer.save(keys, range(6))
    assert other_rank.load(keys, range(6)) == 0
    other_rank.save(keys[: 2 * KEY_BYTES], range(2))
    with closing(Client(pool.file, "scheduler")) as scheduler:
        scheduler.mirror([FORMAT, FORMAT + 1])
        eventually(lambda: scheduler.lookup(keys) == 2, "the snapshots")


def test_a_long_chain_moves_in_many_runs(pool):
    keys = new_keys(SLOTS)
    source, target = (Rank(pool, token_bytes=8192, block_format=5) for _ in range(2))
    assert source.await_shards(2).save(keys, range(SLOTS)) == SLOTS
    assert target.await_shards(2).load(keys, range(SLOTS)) == SLOTS
    assert numpy.array_equal(source.cache, target.cache)


def test_blocks_of_another_size_are_never_placed(pool, writer):
    keys = new_keys(4)
    writer.save(keys, range(4))
    mismatched = Rank(pool, token_bytes=16).await_shards(2)
    before = mismatched.cache.copy()
    assert mismatched.load(keys, range(4)) == 0
    assert numpy.array_equal(mismatched.cache, before)


def test_each_of_a_flood_of_transfers_ends_once(writer):
    keys, ended = new_keys(1), []
    for ticket in range(1500):
        writer.client.save(ticket, Blocks(keys, [0]), time.time())
    eventually(lambda: ended.extend(writer.client.poll()) or len(ended) >= 1500, "every outcome")
    assert sorted(ended) == list(range(1500))


def test_a_worker_saves_after_the_step_and_names_the_pages_that_did_not_load(writer, reader):
    keys, is_computed = new_keys(12), False
    saver, loader = ConnectorWorker(writer.client, 16), ConnectorWorker(reader.client, 64)
    saver.save([Save(1, Blocks(keys[: 6 * KEY_BYTES], range(6)), time.time())], lambda: is_computed)
    assert saver.collect().ended_saves == []
    assert reader.load(keys, range(12)) == 0
    is_computed = True
    assert eventually(lambda: saver.collect().ended_saves, "the save") == [1]

    loader.load([Load(2, Blocks(keys, range(8, 20)), "request")])
    results = eventually(lambda: (ended := loader.collect()).loaded_requests and ended, "the load")
    assert (results.loaded_requests, results.invalid_pages) == ({"request"}, {3, 4})

    replica = ConnectorWorker(writer.client, 16, is_replica=True)
    replica.save([Save(3, Blocks(keys, range(12)), time.time())], lambda: False)
    assert (replica.collect().ended_saves, replica.collect().ended_saves) == ([3], [])


def test_a_format_is_announced_for_as_long_as_its_client_lives(pool):
    connectors = pool.watch_connectors()
    rank = Rank(pool)
    rank.client.announce("org/model")
    assert eventually(connectors) == {"engine/connector-0123456789abcdef": "org/model"}
    rank.client.close()
    eventually(lambda: not connectors())


def test_a_shard_that_joins_later_is_found_though_the_file_lacks_it(program, tmp_path):
    with Shards(program, tmp_path) as shards:
        shards.start()
        rank = Rank(shards).await_shards(1)
        late = node_section("late", f"127.0.0.1:{free_ports(1)[0]}", '{ type = "shard", ram = "1MiB" }')
        shards.file.write_text(shards.file.read_text() + late)
        shards.start_node("late")
        rank.await_shards(2)


def test_a_damaged_block_is_a_miss_and_is_saved_anew(program, tmp_path):
    with Shards(program, tmp_path, on_disk=True) as shards:
        shards.start()
        rank, keys = Rank(shards).await_shards(1), new_keys(8)
        rank.save(keys, range(8), depth=3, keep_until_s=1_000_000_000)
        eventually(lambda: len(shards.block_files()) == 8, "the files")
        file = shards.block_files()[FORMAT, key_at(keys, 5)]
        assert struct.unpack_from("<q4xI", header_of(file), 64) == (10**18, 8)
        flip_a_bit(file)
        # Until the shard hears that a write has ended, it answers from memory.
        eventually(lambda: rank.load(keys, range(10, 18)) == 5, "the miss")
        assert rank.blocks(range(10, 15)) == rank.blocks(range(5))
        rank.await_held(keys, 5)
        assert rank.save(keys, range(8)) == 1
        eventually(lambda: rank.load(keys, range(10, 18)) == 8, "the new copy")


def test_a_second_copy_outlives_a_shard_and_no_cluster_is_an_empty_one(program, tmp_path):
    with Shards(program, tmp_path, count=2, copies=2) as shards:
        rank, keys = Rank(shards), new_keys(16)
        assert (rank.save(keys, range(16)), rank.load(keys, range(16)), rank.client.lookup(keys)) == (0, 0, 0)
        first, second = shards.start(0), shards.start(1)
        assert rank.await_shards(2).save(keys, range(16)) == 32
        first.kill()
        assert rank.load(keys, range(16, 32)) == 16
        assert rank.blocks(range(16, 32)) == rank.blocks(range(16))
        rank.await_held(keys, 16)
        second.kill()
        rank.await_held(keys, 0)
        assert rank.load(keys, range(16)) == 0


def test_a_frozen_shard_is_given_up_and_its_late_answer_is_not_placed(program, tmp_path):
    with Shards(program, tmp_path) as shards:
        shard = shards.start()
        writer, short_timeout, keys = Rank(shards), Rank(shards, timeout_s=0.2), new_keys(4)
        writer.await_shards(1).save(keys, range(4))
        before = short_timeout.await_shards(1).blocks(range(4))
        shard.send_signal(signal.SIGSTOP)
        eventually(lambda: is_stopped(shard.pid), "the shard to stop")
        assert short_timeout.load(keys, range(4)) == 0
        assert short_timeout.save(new_keys(4), range(4)) == 0
        shard.send_signal(signal.SIGCONT)
        eventually(lambda: short_timeout.load(keys, range(4, 8)) == 4, "the shard's return")
        assert short_timeout.blocks(range(4)) == before


def is_stopped(process_id):
    return all("(stopped)" in task.read_text() for task in Path(f"/proc/{process_id}/task").glob("*/status"))


def test_mistakes_are_errors(pool, writer, tmp_path):
    (tmp_path / "alone.toml").write_text('[nodes.a]\nactors = [{ type = "shard" }]\n')
    bare = pool.enter_context(closing(Client(pool.file, "bare")))
    pages, region = writer.pages, writer.pages.regions[0]
    for error, mistake in {
        "missing.toml": lambda: Client(tmp_path / "missing.toml", "name"),
        "listen": lambda: Client(tmp_path / "alone.toml", "name"),
        "no slash": lambda: Client(pool.file, "a/b"),
        "no mirror": lambda: bare.lookup(new_keys(1)),
        "needs a format": lambda: bare.mirror([]),
        "no pages": lambda: bare.load(1, Blocks(new_keys(1), [0])),
        "a timeout": lambda: bare.attach(1, pages, float("nan")),
        "no slots": lambda: bare.attach(1, replace(pages, page_parts=0), 1),
        "from 1 to": lambda: bare.attach(1, replace(pages, regions=[]), 1),
        "is empty": lambda: bare.attach(1, replace(pages, regions=[replace(region, runs=0)]), 1),
        "may have at most": lambda: bare.attach(1, replace(pages, regions=[replace(region, runs=2**31)]), 1),
        "GPU|NVIDIA|CUDA": lambda: bare.attach(1, replace(pages, gpu=999), 1),
        "pages already": lambda: writer.client.attach(1, pages, 1),
        "mirror already": lambda: writer.client.mirror([1]),
        "slot 48 is beyond": lambda: writer.client.load(1, Blocks(new_keys(1), [SLOTS])),
        "not the keys": lambda: writer.client.load(1, Blocks(new_keys(1), [0, 1])),
        "Unix time": lambda: writer.client.save(1, Blocks(new_keys(1), [0]), float("nan")),
    }.items():
        with pytest.raises(RepriseError, match=error):
            mistake()
    bare.close()
    with pytest.raises(RepriseError, match="no client"):
        bare.shards()
    assert writer.client.poll() == {}


def test_the_host_process_keeps_its_signals_its_mmap_and_its_forks(pool):
    result = run(sys.executable, "-m", "tests.apps.vllm.host_process", pool.file, cwd=ROOT)
    assert (result.returncode, result.stdout) == (0, "unharmed\n"), result.stderr
