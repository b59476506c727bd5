"""The engine is nearer to transformers in f32 than transformers in bf16 is."""

import os

import pytest
from huggingface_hub import snapshot_download

from tests.gpu.check_logits import assert_within_bf16_error, check_tiny_model
from tests.gpu.reference_cases import (
    CPU_CASES,
    POSITIONS,
    REAL_MODELS,
    TINY_CASES,
    TINY_TOKENS,
    real_tokens,
    write_case,
)


@pytest.mark.parametrize("name", TINY_CASES)
def test_tiny_model(each_engine, name, tmp_path):
    check_tiny_model(each_engine, name, tmp_path)


@pytest.mark.parametrize("name", CPU_CASES)
def test_tiny_model_that_only_the_cpu_runs(each_engine, name, tmp_path):
    """A window that is off by one token can hide within bf16's error, so the bound is tighter.

    MXFP4's products round their inputs to 8 bits, and `gpt_oss` checks the same layers without that.
    """
    each_engine.open(write_case(name, tmp_path))
    times = 1 if name == "gpt_oss_mxfp4" else 0.1
    assert_within_bf16_error(name, each_engine.logprobs_at(TINY_TOKENS, POSITIONS), times)


def test_real_model(engine, real_model):
    engine.open(real_model, threads=2)
    assert_within_bf16_error("real", engine.logprobs_at(real_tokens(), POSITIONS))


@pytest.mark.skipif(
    "REPRISE_LARGE_MODELS" not in os.environ, reason="downloads 6 GB; set REPRISE_LARGE_MODELS"
)
def test_real_smollm3(engine):
    name = "real_smollm3"
    engine.open(
        snapshot_download(REAL_MODELS[name], allow_patterns=["*.json", "model*.safetensors"]), threads=2
    )
    assert_within_bf16_error(name, engine.logprobs_at(real_tokens(name), POSITIONS), times=0.1)
