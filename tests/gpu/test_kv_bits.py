"""8-bit KV: its size, its format and its error. The exactness tests run with both sizes."""

import numpy as np
import pytest

from tests.gpu.hybrid_sequence import BLOCK_TOKENS
from tests.gpu.reference_cases import CPU_CASES, TINY_CASES, TINY_TOKENS, real_tokens, write_case
from tests.gpu.test_loading import assert_refused


def open_with(engine, folder, kv_bits, **options):
    engine.kv_bits = kv_bits
    return engine.open(folder, **options)


def divergence(engine, folder, tokens):
    """The KL divergence of 8-bit KV from 16-bit. It is the median, since any rounding can swap an expert."""
    logprobs = {}
    for bits in (16, 8):
        open_with(engine, folder, bits, kv_tokens=16_384)
        logprobs[bits] = engine.logprobs_at(tokens, range(23, 600, 24)).astype(np.float64)
    exact, rounded = (rows - np.log(np.exp(rows).sum(1, keepdims=True)) for rows in logprobs.values())
    result = np.median((np.exp(exact) * (exact - rounded)).sum(1))
    print(f"KL divergence {result:.2g}")
    return result


@pytest.mark.parametrize("name", TINY_CASES | CPU_CASES)
def test_the_error_of_a_tiny_model(each_engine, name, tmp_path):
    bound = 0.05 if name == "head_outliers" else 0.003
    assert 0 < divergence(each_engine, write_case(name, tmp_path), TINY_TOKENS) < bound


def test_the_error_of_a_real_model(engine, real_model):
    assert 0 < divergence(engine, real_model, real_tokens()) < 2e-4


def test_pages_are_half_the_size_and_have_their_own_format(engine, tmp_path):
    wide, narrow = (open_with(engine, write_case("qwen3", tmp_path), bits) for bits in (16, 8))
    assert narrow["page_bytes"] * (4 * 128 + 8) == wide["page_bytes"] * (2 * 128 + 8)
    assert narrow["format"] != wide["format"]
    assert (narrow["pages"], narrow["default_kv_tokens"]) == (wide["pages"], wide["default_kv_tokens"])


def test_a_recurrent_state_keeps_its_size(engine, tmp_path):
    folder = write_case("qwen3_5_widest_heads", tmp_path)
    wide, narrow = (open_with(engine, folder, bits, kv_tokens=BLOCK_TOKENS) for bits in (16, 8))
    wide_bytes, narrow_bytes = (info["state_pages"] * info["page_bytes"] for info in (wide, narrow))
    assert abs(wide_bytes - narrow_bytes) < wide["page_bytes"]
    assert narrow["pages"] == 1 + 3 * narrow["state_pages"]


@pytest.mark.parametrize("bits", [0, 4, 12, 32])
def test_other_sizes_are_refused(engine, tmp_path, bits):
    engine.kv_bits = bits
    assert_refused(engine, write_case("llama", tmp_path), f"--kv-bits must be 8 or 16, not {bits}")
