"""The engine is nearer to transformers in f32 than transformers in bf16 is."""

import json

import numpy as np
import pytest

from tests.gpu.reference_cases import POSITIONS, REFERENCES, TINY_CASES, TINY_TOKENS, real_tokens, write_case


def assert_within_bf16_error(name, logprobs):
    reference = json.loads(REFERENCES.read_text())[name]
    errors = np.take_along_axis(logprobs, np.array(reference["tokens"]), 1) - reference["logprobs"]
    rms_error = np.sqrt(np.mean(errors**2))
    print(f"{name}: rms error {rms_error:.4f}, bf16's {reference['bf16_rms_error']}")
    assert rms_error < reference["bf16_rms_error"]


@pytest.mark.parametrize("name", TINY_CASES)
def test_tiny_model(each_engine, name, tmp_path):
    each_engine.open(write_case(name, tmp_path))
    assert_within_bf16_error(name, each_engine.logprobs_at(TINY_TOKENS, POSITIONS))


def test_real_model(engine, real_model):
    engine.open(real_model, threads=2)
    assert_within_bf16_error("real", engine.logprobs_at(real_tokens(), POSITIONS))
