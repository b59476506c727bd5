"""The engine is nearer to transformers in f32 than transformers in bf16 is."""

import pytest

from tests.gpu.check_logits import assert_within_bf16_error, check_tiny_model
from tests.gpu.reference_cases import POSITIONS, TINY_CASES, real_tokens


@pytest.mark.parametrize("name", TINY_CASES)
def test_tiny_model(each_engine, name, tmp_path):
    check_tiny_model(each_engine, name, tmp_path)


def test_real_model(engine, real_model):
    engine.open(real_model, threads=2)
    assert_within_bf16_error("real", engine.logprobs_at(real_tokens(), POSITIONS))
