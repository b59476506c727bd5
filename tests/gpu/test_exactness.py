"""However a sequence is run, its log-probabilities and its pages have the same bytes."""

import random

import numpy as np
import pytest

from tests.gpu.driven_engine import make_slice
from tests.gpu.hybrid_sequence import BLOCK_TOKENS, blocks_for
from tests.gpu.reference_cases import TINY_TOKENS, real_tokens, write_case

pytestmark = pytest.mark.usefixtures("each_kv_size")

POOL_PAGES = 256


class Sequence:
    def __init__(self, tokens, pages, position=0):
        self.tokens, self.pages, self.position = tokens, pages, position
        self.logprobs = {}

    def full_pages(self):
        return self.pages[: len(self.tokens) // BLOCK_TOKENS]


def advance(engine, plan):
    """Runs one step of (sequence, tokens, samples), and files each sample under its position."""
    slices, owners = [], []
    for sequence, tokens, samples in plan:
        end = min(sequence.position + tokens, len(sequence.tokens))
        samples = min(samples, end - sequence.position)
        slices.append(make_slice(sequence.tokens, sequence.position, end, sequence.pages, samples))
        owners += [(sequence, position) for position in range(end - samples, end)]
        sequence.position = end
    for (sequence, position), row in zip(owners, engine.step(*slices), strict=True):
        assert np.isfinite(row).all()
        sequence.logprobs[position] = row.tobytes()


def run_alone(engine, sequence, chunk, samples):
    while sequence.position < len(sequence.tokens):
        advance(engine, [(sequence, chunk, samples)])
    return sequence


def run_plainly(engine, folder, tokens):
    """The log-probabilities at every position and the full pages' bytes, from a new engine on one thread."""
    engine.open(folder)
    sequence = run_alone(engine, Sequence(tokens, list(range(blocks_for(len(tokens))))), 64, 64)
    return sequence.logprobs, engine.read_pages(sequence.full_pages())


def assert_same(engine, sequence, expected):
    logprobs, pages = expected
    assert sequence.logprobs
    assert [position for position, row in sequence.logprobs.items() if row != logprobs[position]] == []
    assert engine.read_pages(sequence.full_pages()) == pages


@pytest.fixture(params=["llama", "qwen3", "mistral_sharded_f32"])
def folder(request, tmp_path):
    return write_case(request.param, tmp_path)


@pytest.mark.parametrize(("chunk", "threads"), [(1, 1), (1, 3), (7, 2), (100, 8), (256, 1), (256, 2)])
def test_chunking_and_threads(each_engine, folder, chunk, threads):
    expected = run_plainly(each_engine, folder, TINY_TOKENS)
    each_engine.open(folder, threads)
    assert_same(
        each_engine, run_alone(each_engine, Sequence(TINY_TOKENS, list(range(38))), chunk, 1), expected
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_batches_on_scattered_dirty_pages(each_engine, folder, seed):
    rng = random.Random(seed)
    prompts = [[rng.randrange(203) for _ in range(size)] for size in (17, 257, 530, 600)]
    expected = [run_plainly(each_engine, folder, tokens) for tokens in prompts]

    pool_bytes = POOL_PAGES * each_engine.open(folder, threads=seed + 1)["page_bytes"]
    pages = rng.sample(range(POOL_PAGES), POOL_PAGES)
    each_engine.write_pages(pages, rng.randbytes(pool_bytes) if seed else b"\xff" * pool_bytes)  # NaN
    sequences = [Sequence(tokens, pages[index::4]) for index, tokens in enumerate(prompts)]
    while running := [sequence for sequence in sequences if sequence.position < len(sequence.tokens)]:
        batch = rng.sample(running, rng.randint(1, len(running)))
        advance(each_engine, [(member, rng.choice([1, 1, 5, 17, 64]), rng.randrange(9)) for member in batch])
    for sequence, plain in zip(sequences, expected, strict=True):
        assert_same(each_engine, sequence, plain)


def test_forks_of_a_prefix_copied_from_another_engine(each_engine, folder):
    prompts = [TINY_TOKENS[:330], TINY_TOKENS[:272] + TINY_TOKENS[400:458]]
    expected = [run_plainly(each_engine, folder, tokens) for tokens in prompts]

    page_bytes = each_engine.open(folder, threads=2)["page_bytes"]
    shared = list(range(100, 83, -1))
    each_engine.write_pages(shared, expected[0][1][: 17 * page_bytes])
    forks = [Sequence(tokens, shared + list(range(index, 8, 2)), 272) for index, tokens in enumerate(prompts)]
    for _ in range(2):
        advance(each_engine, [(fork, 29, 29) for fork in forks])
    for fork, plain in zip(forks, expected, strict=True):
        assert_same(each_engine, fork, plain)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_tree_of_forks_that_read_their_common_ranges_together(each_engine, folder, threads):
    """They diverge at each side of a range's end, and are more than one bundle of queries."""
    rng = random.Random(threads)
    fork_points = [0, 16, 240, 256, 256, 272, 496, 512, 512, 528]
    prompts = [TINY_TOKENS[:end] + [rng.randrange(203) for _ in range(48)] for end in fork_points]
    expected = [run_plainly(each_engine, folder, tokens) for tokens in prompts]

    each_engine.open(folder, threads)
    trunk = run_alone(each_engine, Sequence(TINY_TOKENS[:528], list(range(33))), 256, 0)
    forks = [
        Sequence(tokens, trunk.pages[: end // BLOCK_TOKENS] + [40 + index, 60 + index, 80 + index], end)
        for index, (tokens, end) in enumerate(zip(prompts, fork_points, strict=True))
    ]
    while running := [fork for fork in forks if fork.position < len(fork.tokens)]:
        rng.shuffle(running)
        advance(each_engine, [(fork, rng.choice([1, 1, 6, 20]), 6) for fork in running])
    for fork, plain in zip(forks, expected, strict=True):
        assert_same(each_engine, fork, plain)


def test_real_model(engine, real_model):
    tokens = real_tokens()[:272]
    engine.open(real_model)
    plain = run_alone(engine, Sequence(tokens, list(range(17))), 136, 1)
    expected = plain.logprobs, engine.read_pages(plain.full_pages())

    engine.open(real_model, threads=2)
    sequence, other = Sequence(tokens, list(range(40, 23, -1))), Sequence(tokens[::-1], list(range(17)))
    for chunk, samples in [(135, 0), (1, 1), (135, 0), (1, 1)]:
        advance(engine, [(other, 3, 1), (sequence, chunk, samples)])
    assert_same(engine, sequence, expected)
