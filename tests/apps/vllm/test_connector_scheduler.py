"""The scheduler's side, with stand-ins for vLLM's requests and pool."""

import itertools
import os
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from apps.vllm.reprise_vllm.adapters import Adapters
from apps.vllm.reprise_vllm.client import KEY_BYTES, chain_keys, root_key
from apps.vllm.reprise_vllm.scheduler import ConnectorScheduler, EngineConfig
from tests.e2e.harness import eventually

PAGE_IDS = [9, 4, 7, 2]
NUMBERS = itertools.count()


def request_of(tokens=100, **fields):
    defaults = {
        "request_id": str(next(NUMBERS)),
        "all_token_ids": list(range(tokens)),
        "num_tokens": tokens,
        "num_computed_tokens": 0,
        "mm_features": [],
        "resumable": False,
        **dict.fromkeys(
            ["cache_salt", "lora_request", "prefill_stats", "prompt_embeds", "prompt_is_token_ids"]
        ),
    }
    return SimpleNamespace(**defaults | fields)


def image_at(offset):
    return SimpleNamespace(mm_position=SimpleNamespace(offset=offset))


def split(keys):
    return [keys[start : start + KEY_BYTES] for start in range(0, len(keys), KEY_BYTES)]


class Cluster:
    def __init__(self):
        self.held, self.count = set(), 1

    def shards(self):
        return self.count

    def lookup(self, keys):
        return len(list(itertools.takewhile(self.held.__contains__, split(keys))))


class Scheduler:
    """It is its own block pool, with pages of 32 tokens."""

    def __init__(self, cluster, adapters, ranks=1, **roles):
        self.cluster, self.blocks, self.pins, self.freed = cluster, range(10), Counter(), []
        self.connector = ConnectorScheduler(EngineConfig(32, ranks, 600, **roles), cluster, adapters, self)

    def touch(self, pages):
        self.pins.update(pages)

    def free_blocks(self, pages):
        for page in pages:
            self.pins -= Counter([page])
            self.freed.append(page)

    def match(self, request, local_tokens=0):
        eventually(lambda: self.connector.match(request, local_tokens) is not None, "the adapter's digest")
        return self.connector.match(request, local_tokens)

    def step(self, request, tokens):
        state = SimpleNamespace(get_block_ids=lambda _: (PAGE_IDS,))
        transfers = self.connector.plan({request.request_id: tokens}, state)
        request.num_computed_tokens += tokens
        for save in transfers.saves:
            self.cluster.held.update(split(save.blocks.keys))
        return transfers

    def serve(self, **fields):
        """Gives the tokens that it found."""
        request = request_of(**fields)
        found = self.match(request)
        self.step(request, request.num_tokens)
        return found


@pytest.fixture
def cluster():
    return Cluster()


@pytest.fixture
def adapters():
    with closing(Adapters("bfloat16", lambda _: True)) as opened:
        yield opened


@pytest.fixture
def scheduler(cluster, adapters):
    return Scheduler(cluster, adapters)


def write_adapter(folder, weights, name="x"):
    folder.mkdir(exist_ok=True)
    (folder / "adapter_config.json").write_text("{}")
    (folder / "new").write_text(weights)
    (folder / "new").replace(folder / "adapter_model.safetensors")
    return SimpleNamespace(lora_name=name, lora_path=str(folder))


def test_each_block_is_saved_once_by_the_step_that_fills_it(scheduler):
    request = request_of(cache_salt="salt")
    scheduler.match(request)
    (first,), none, (second,) = (scheduler.step(request, tokens).saves for tokens in (50, 10, 40))
    assert none == []
    assert (list(first.blocks.slots), first.blocks.depth) == ([18, 19, 8], 0)
    assert (list(second.blocks.slots), second.blocks.depth) == ([9, 14, 15], 3)
    assert first.blocks.keys + second.blocks.keys == chain_keys(root_key("", "salt"), range(100))
    assert first.keep_until_s == second.keep_until_s


def test_a_block_with_draft_tokens_waits_until_they_are_accepted(scheduler):
    request = request_of(30)
    scheduler.match(request)
    scheduler.step(request, 29)
    assert scheduler.step(request, 5).saves == []


def test_pages_are_held_until_every_rank_has_saved(cluster, adapters):
    scheduler, request = Scheduler(cluster, adapters, ranks=2), request_of()
    connector = scheduler.connector
    scheduler.match(request)
    (save,) = scheduler.step(request, 100).saves
    assert (connector.is_saving(), connector.will_free_pages()) == (True, False)
    connector.forget(request.request_id)
    connector.saved({save.ticket: 1})
    assert (set(scheduler.pins), connector.will_free_pages()) == ({9, 4, 7}, True)
    connector.saved({save.ticket: 1})
    assert (scheduler.freed, connector.is_saving()) == ([7, 4, 9], False)


def test_with_no_shard_no_page_is_held_and_the_save_comes_later(scheduler, cluster):
    request, cluster.count = request_of(), 0
    scheduler.match(request)
    assert (scheduler.step(request, 99).saves, scheduler.pins) == ([], Counter())
    cluster.count = 1
    assert len(scheduler.step(request, 1).saves[0].blocks.slots) == 6


def test_a_match_follows_the_local_hit_and_leaves_a_token_to_compute(scheduler):
    scheduler.serve()
    assert [scheduler.match(request_of(tokens)) for tokens in (1, 16, 17, 96, 97, 120)] == [
        0,
        0,
        16,
        80,
        96,
        96,
    ]
    request = request_of()
    assert scheduler.match(request, 64) == 32
    scheduler.connector.load(request, PAGE_IDS, 32)
    (load,) = scheduler.connector.plan({}, None).loads
    assert (load.request_id, list(load.blocks.slots)) == (request.request_id, [14, 15])
    assert load.blocks.keys == chain_keys(root_key("", ""), range(100))[4 * KEY_BYTES :]
    assert scheduler.connector.plan({}, None).loads == []


def test_a_failed_load_is_not_tried_again_until_the_request_has_run(scheduler):
    scheduler.serve()
    request = request_of()
    scheduler.connector.load(request, PAGE_IDS, scheduler.match(request))
    assert scheduler.match(request) == 0
    scheduler.step(request, 10)
    assert scheduler.match(request) == 96


def test_only_what_arrived_counts_as_cached(scheduler):
    scheduler.serve()
    counts = []
    stats = SimpleNamespace(num_prompt_tokens=100, num_cached_tokens=96, num_local_cached_tokens=32)
    stats.set = lambda *tokens: counts.append(tokens)
    request = request_of(prefill_stats=stats)
    scheduler.connector.load(request, PAGE_IDS, scheduler.match(request, 32))
    request.num_computed_tokens = 64
    scheduler.step(request, 36)
    assert counts == [(100, 32, 32)]


@pytest.mark.parametrize(
    ("fields", "shared_tokens"),
    [
        ({"mm_features": [image_at(70), image_at(47)]}, 32),
        ({"prompt_embeds": object()}, 0),
        ({"prompt_embeds": object(), "prompt_is_token_ids": [True] * 48 + [False] + [True] * 51}, 48),
        ({"resumable": True}, 0),
    ],
)
def test_nothing_is_shared_from_the_first_position_that_is_not_a_token(scheduler, fields, shared_tokens):
    scheduler.serve(**fields)
    assert scheduler.serve() == shared_tokens
    assert scheduler.serve(**fields) == shared_tokens


def test_a_role_may_only_save_or_only_load(cluster, adapters):
    consumer, producer = (
        Scheduler(cluster, adapters, may_save=False),
        Scheduler(cluster, adapters, may_load=False),
    )
    assert [each.serve() for each in (consumer, consumer, producer, producer, consumer)] == [0, 0, 0, 0, 96]


def test_after_its_weights_may_have_changed_an_engine_shares_with_nobody(scheduler, cluster, adapters):
    scheduler.serve()
    scheduler.connector.stop_sharing()
    assert [scheduler.serve(), scheduler.serve(), scheduler.serve(cache_salt="new")] == [0, 96, 0]
    assert Scheduler(cluster, adapters).serve(cache_salt="new") == 0


def test_an_adapter_is_known_by_its_weights(scheduler, tmp_path):
    folders = {"first": "one", "copy": "one", "retrained": "two"}
    loras = [write_adapter(tmp_path / folder, weights) for folder, weights in folders.items()]
    assert scheduler.serve() == 0
    assert [scheduler.serve(lora_request=lora) for lora in loras] == [0, 96, 0]


def test_an_adapter_that_is_rewritten_is_neither_loaded_nor_saved(scheduler, cluster, tmp_path):
    lora = write_adapter(tmp_path, "one")
    running = request_of(lora_request=lora)
    scheduler.match(running)
    scheduler.step(running, 40)
    write_adapter(tmp_path, "two")
    scheduler.step(running, 60)
    assert (scheduler.serve(lora_request=lora), len(cluster.held)) == (0, 2)


def test_an_adapter_that_is_newer_than_the_engine_or_unreadable_has_no_blocks(cluster, tmp_path, caplog):
    lora = write_adapter(tmp_path, "one")
    started_ns = os.stat(tmp_path / "adapter_config.json").st_ctime_ns
    with closing(Adapters("bfloat16", lambda changed_ns: changed_ns < started_ns)) as adapters:
        for each in (lora, SimpleNamespace(lora_name="y", lora_path=str(tmp_path / "missing"))):
            Scheduler(cluster, adapters).serve(lora_request=each)
    assert cluster.held == set()
    assert "immutable_adapters" in caplog.text
    assert "neither a path" in caplog.text
