"""Compares the CUDA engine's logits with transformers'. For a machine without pytest:

python -m tests.gpu.check_logits ENGINE_DRIVER
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.gpu.driven_engine import DrivenEngine
from tests.gpu.reference_cases import POSITIONS, REFERENCES, TINY_CASES, TINY_TOKENS, write_case


def assert_within_bf16_error(name, logprobs, times=1):
    reference = json.loads(REFERENCES.read_text())[name]
    errors = np.take_along_axis(logprobs, np.array(reference["tokens"]), 1) - reference["logprobs"]
    rms_error = np.sqrt(np.mean(errors**2))
    print(f"{name}: rms error {rms_error:.4f}, bf16's {reference['bf16_rms_error']}")
    assert rms_error < times * reference["bf16_rms_error"]


def check_tiny_model(engine, name, folder):
    engine.open(write_case(name, folder))
    # The CUDA engine rounds wider weights to bf16, as transformers did, which leaves the two about level.
    rounds_weights = engine.instruction_set == "cuda" and "dtype" in TINY_CASES[name][1]
    assert_within_bf16_error(name, engine.logprobs_at(TINY_TOKENS, POSITIONS), 1.5 if rounds_weights else 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        driven = DrivenEngine([sys.argv[1]], Path(scratch, "exchange"), "cuda")
        for case in TINY_CASES:
            check_tiny_model(driven, case, Path(scratch, case))
        driven.close()
