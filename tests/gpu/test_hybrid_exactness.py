"""In hybrid and quantized models too, how a sequence is run has no bearing on any byte."""

import itertools
import random

import numpy as np
import pytest

from tests.gpu.hybrid_sequence import BLOCK_TOKENS, HybridSequence
from tests.gpu.quantized.quantized_cases import QUANTIZED_CASES, write_quantized_case
from tests.gpu.reference_cases import CPU_CASES, write_case

pytestmark = pytest.mark.usefixtures("each_kv_size")

POOL_PAGES = 1024
# Past the end of attention's first range by more than a short window.
LENGTH = 336


class Expected:
    """A sequence that is decoded token by token. Most tokens are the greedy choice, and so good drafts."""

    def __init__(self, engine, folder, rng, length=LENGTH):
        info = engine.open(folder, kv_tokens=POOL_PAGES * BLOCK_TOKENS)
        self.tokens, self.logprobs, self.greedy, self.checkpoints = [rng.randrange(203)] * length, [], [], {}
        sequence = HybridSequence(info, self.tokens, itertools.count())
        for end in range(1, length + 1):
            [row] = engine.step(sequence.next_slice(end, 1))
            assert np.isfinite(row).all()
            self.logprobs.append(row.tobytes())
            self.greedy.append(int(row.argmax()))
            if end < length:
                self.tokens[end] = self.greedy[-1] if rng.random() < 0.7 else rng.randrange(203)
            if end % BLOCK_TOKENS == 0:
                self.checkpoints[end] = engine.read_pages(sequence.pages_to_resume(end, sequence.state))


def open_dirty(engine, folder, threads, rng):
    """Gives the new engine's pages in a random order. They hold NaNs or noise."""
    info = engine.open(folder, threads, POOL_PAGES * BLOCK_TOKENS)
    pages = rng.sample(range(POOL_PAGES), POOL_PAGES)
    size = info["page_bytes"]
    engine.write_pages(pages, (b"\xff" * size + rng.randbytes(size)) * (POOL_PAGES // 2))
    return iter(pages)


class Move:
    """A random slice of a sequence, with drafts that may be wrong and a snapshot that may not be reached."""

    def __init__(self, sequence, expected, snapshot, rng):
        self.sequence, self.expected, self.snapshot = sequence, expected, snapshot
        begin = sequence.position
        end = min(begin + rng.choice([1, 1, 5, 9, 17, 70]), len(sequence.tokens))
        samples = min(rng.randrange(10), end - begin)
        self.slice = sequence.next_slice(end, samples, rng.choice([0, 0, 3]))
        self.first_sample = end - samples
        if samples > 1 and rng.random() < 0.3:
            wrong = rng.randrange(self.first_sample + 1, end)
            self.slice["tokens"][wrong - begin] = (expected.greedy[wrong - 1] + 1) % 203
        rejected = (
            draft
            for draft in range(self.first_sample + 1, end)
            if self.slice["tokens"][draft - begin] != expected.greedy[draft - 1]
        )
        sequence.position = next(rejected, end)

        block_ends = range((begin // BLOCK_TOKENS + 1) * BLOCK_TOKENS, end + 1, BLOCK_TOKENS)
        if block_ends:
            self.slice |= {"snapshot": snapshot, "snapshot_position": rng.choice(block_ends)}

    def check(self, engine, rows, old_snapshot):
        for position, row in enumerate(rows[: self.sequence.position - self.first_sample], self.first_sample):
            assert row.tobytes() == self.expected.logprobs[position], position
        position = self.slice.get("snapshot_position")
        if position and position <= self.sequence.position:
            pages = self.sequence.pages_to_resume(position, self.snapshot)
            assert engine.read_pages(pages) == self.expected.checkpoints[position], position
        else:
            assert engine.read_pages(self.snapshot) == old_snapshot


def run_in_random_batches(engine, sequences, expectations, rng):
    members = [
        (one, expected, one.new_state()) for one, expected in zip(sequences, expectations, strict=True)
    ]
    while running := [member for member in members if member[0].position < len(member[0].tokens)]:
        moves = [Move(*member, rng) for member in rng.sample(running, rng.randint(1, len(running)))]
        old_snapshots = [engine.read_pages(move.snapshot) for move in moves]
        rows = iter(engine.step(*(move.slice for move in moves)))
        for move, old_snapshot in zip(moves, old_snapshots, strict=True):
            move.check(engine, list(itertools.islice(rows, move.slice["samples"])), old_snapshot)
    for sequence, expected, _ in members:
        assert_at_its_end(engine, sequence, expected)


def assert_at_its_end(engine, sequence, expected):
    end = len(sequence.tokens)
    assert engine.read_pages(sequence.pages_to_resume(end, sequence.state)) == expected.checkpoints[end]


@pytest.fixture(params=[name for name in CPU_CASES if "widest" not in name] + list(QUANTIZED_CASES))
def folder(request, tmp_path):
    if request.param in QUANTIZED_CASES:
        return write_quantized_case(request.param, tmp_path).quantized
    return write_case(request.param, tmp_path)


def test_chunks_batches_drafts_and_snapshots_on_dirty_pages(each_engine, folder):
    rng = random.Random(1)
    expectations = [Expected(each_engine, folder, rng, length) for length in (LENGTH, 48, 96)]
    for threads in (1, 3):
        free_pages = open_dirty(each_engine, folder, threads, rng)
        sequences = [
            HybridSequence(each_engine.info, expected.tokens, free_pages) for expected in expectations
        ]
        run_in_random_batches(each_engine, sequences, expectations, rng)

        whole = HybridSequence(each_engine.info, expectations[0].tokens, free_pages)
        each_engine.step(whole.next_slice(min(each_engine.info["step_tokens"], LENGTH - 1), 0))
        assert each_engine.step(whole.next_slice(LENGTH, 1)).tobytes() == expectations[0].logprobs[-1]
        assert_at_its_end(each_engine, whole, expectations[0])


def test_forks_resume_from_a_checkpoint_of_another_engine(engine, folder):
    rng = random.Random(2)
    expected, position = Expected(engine, folder, rng), 272
    free_pages = open_dirty(engine, folder, 2, rng)
    cached, *forks = (HybridSequence(engine.info, expected.tokens, free_pages) for _ in range(3))
    shared = cached.pages_to_resume(position, cached.state)
    engine.write_pages(shared, expected.checkpoints[position])

    blocks = position // BLOCK_TOKENS
    for fork in forks:
        fork.pages[:blocks], fork.window[:blocks] = cached.pages[:blocks], cached.window[:blocks]
        fork.position, fork.input = position, cached.state
    rows = engine.step(*(fork.next_slice(position + 1, 1) for fork in forks))
    assert rows.tobytes() == 2 * expected.logprobs[position]
    run_in_random_batches(engine, forks, [expected] * 2, rng)
    assert engine.read_pages(shared) == expected.checkpoints[position]
