"""The self-check and the engine's tests, plainly and under compute-sanitizer, all at once."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .child import Child
from .harness import Harness
from .report import Verdict

SELF_CHECKS = "Heads/CudaSelfCheck.*"
SMALL_TESTS = "CudaEngine*:CudaKernels.*:CudaSampler.*"
#: The self-check runs every kernel, and the slow tools get nothing else.
SANITIZED = {"memcheck": f"{SELF_CHECKS}:{SMALL_TESTS}", "racecheck": SELF_CHECKS, "synccheck": SELF_CHECKS}
SANITIZER_FLAGS = [
    *("--error-exitcode", 1),
    # Not cuBLAS's kernels, which would take minutes.
    *("--kernel-name", "kernel_substring=reprise"),
    # The engine checks every call itself, and expects some to fail.
    *("--report-api-errors", "no"),
]


def find_sanitizer() -> str | None:
    toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parent
    return shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)


def run_tests(harness: Harness, check: str, selection: str) -> None:
    harness.run_tests(check, [harness.program("cuda_test"), f"--gtest_filter={selection}"])


def run_sanitized(harness: Harness, tool: str) -> None:
    check = f"under {tool}"
    if harness.is_rehearsal:
        return harness.report(check, Verdict.SKIPPED, "the emulation has ASan and UBSan instead")
    if not (sanitizer := find_sanitizer()):
        return harness.report(
            check, Verdict.SKIPPED, "compute-sanitizer is neither on the path nor beside nvcc"
        )
    tests = [harness.program("cuda_test"), f"--gtest_filter={SANITIZED[tool]}"]
    return harness.run_tests(check, [sanitizer, "--tool", tool, *SANITIZER_FLAGS, *tests])


def check_families(harness: Harness) -> None:
    check = "each family against transformers"
    with harness.attempt(check):
        lines = Child(
            check, [sys.executable, "-m", "tests.gpu.check_logits", harness.program("engine_driver")]
        ).finish()
        models = sum("rms error" in line for line in lines)
        harness.check_that(
            check, models > 0, f"{models} small models within bf16's error of the recorded logits"
        )


def run(harness: Harness) -> None:
    with ThreadPoolExecutor(8) as pool:
        jobs = [
            pool.submit(run_tests, harness, "the self-check", SELF_CHECKS),
            pool.submit(run_tests, harness, "the engine against the CPU", f"{SMALL_TESTS}:RealGpu.*"),
            pool.submit(check_families, harness),
            *(pool.submit(run_sanitized, harness, tool) for tool in SANITIZED),
        ]
    for job in jobs:
        job.result()
