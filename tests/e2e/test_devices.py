"""Choosing devices, and serving from GPUs. These are emulated: tests/gpu/emulation/emulation.hpp."""

import os
import re
import subprocess

import pytest

from tests.e2e.harness import TIMEOUT_S, Process

SWAPPED_FRAGMENTS = 1
CUDA_SUCCESS, CUDA_ERROR_NO_DEVICE, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 0, 100, 803


@pytest.fixture
def serve_on(driver, tiny_model):
    def start(gpus, *flags, fault=0):
        command = [driver("emulated_reprise"), "serve", "--port", 0, "--model", tiny_model, *flags]
        machine = {"REPRISE_EMULATED_GPUS": str(gpus), "REPRISE_EMULATED_FAULT": str(fault)}
        return Process(command, env=os.environ | machine)

    return start


def gpus_and_pools(server):
    found = re.findall(r"a worker for .* on cuda:(\d+) .* (\d+) KV tokens", server.log())
    return [(int(gpu), int(tokens)) for gpu, tokens in found]


def test_without_a_gpu_it_says_why_it_uses_the_cpu(serve, tiny_model):
    with serve(tiny_model) as server:
        assert server.gateway().chat("Hello").usage.completion_tokens > 0
        assert re.search("using the CPU, as .*(NVIDIA driver|no CUDA support)", server.log())


@pytest.fixture
def serve_with_driver(reprise, tiny_model, tmp_path):
    """The real program, with a driver that can do nothing but give this status as it starts."""

    def start(status, *flags):
        source = f'extern "C" int cuInit(unsigned) {{ return {status}; }}'
        compile_it = [
            os.environ.get("CXX", "c++"),
            "-shared",
            "-fPIC",
            "-xc++",
            "-",
            "-o",
            tmp_path / "libcuda.so.1",
        ]
        subprocess.run(compile_it, input=source, text=True, check=True)
        command = [reprise, "serve", "--port", 0, "--model", tiny_model, *flags]
        return Process(command, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})

    return start


@pytest.mark.parametrize("status", [CUDA_SUCCESS, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH])
def test_a_gpu_that_cannot_be_used_is_an_error(serve_with_driver, status):
    with serve_with_driver(status) as server:
        assert server.process.wait(TIMEOUT_S) == 1
        assert re.search("cannot use this machine's GPU: .+ pass --device cpu", server.log())


@pytest.mark.parametrize(
    ("status", "flags"), [(CUDA_SUCCESS, ["--device", "cpu"]), (CUDA_ERROR_NO_DEVICE, [])]
)
def test_the_cpu_serves_if_it_is_asked_for_or_the_driver_has_no_gpu(serve_with_driver, status, flags):
    with serve_with_driver(status, *flags) as server:
        assert server.gateway().chat("Hello").usage.completion_tokens > 0


def test_it_needs_no_library_of_cuda_to_start(reprise):
    libraries = subprocess.check_output(["ldd", reprise], text=True)
    assert "libreprise" in libraries
    assert not re.search("libcuda|libcublas", libraries)


def test_each_gpu_gets_a_worker_with_what_memory_is_free(serve_on):
    with serve_on(2, "--host-tokens", 0, "--max-sequences", 1) as server:
        server.gateway()
        (first, tokens), second = gpus_and_pools(server)
        assert (first, second) == (0, (1, tokens))
        assert tokens > 100_000


@pytest.mark.parametrize(
    ("flags", "gpus"),
    [
        (["--workers", 1], [0]),
        (["--workers", 3], [0, 1, 0]),
        (["--device", "cuda:1"], [1]),
        (["--device", "cpu"], []),
    ],
)
def test_flags_place_the_workers(serve_on, flags, gpus):
    with serve_on(2, "--kv-tokens", 64, "--host-tokens", 0, *flags) as server:
        server.gateway()
        assert gpus_and_pools(server) == [(gpu, 64) for gpu in gpus]


def test_it_answers_as_the_cpu_does_also_from_its_pinned_host_tier(serve_on, tiny):
    def first_logprobs(gateway, start):
        reply = gateway.complete(list(range(start, start + 70)), max_tokens=3, logprobs=1)
        return reply.choices[0].logprobs.token_logprobs[0], reply.model_extra["reprise"]["cached"]

    expected, _ = first_logprobs(tiny, 100)
    with serve_on(1, "--kv-tokens", 96, "--host-tokens", 512, "--always-fetch") as server:
        gateway = server.gateway()
        computed, _ = first_logprobs(gateway, 100)
        first_logprobs(gateway, 200)
        restored, cached = first_logprobs(gateway, 100)
        assert cached["host"] > 0
        assert [computed, restored] == pytest.approx([expected] * 2, abs=0.15)
        assert server.interrupt() == 0


@pytest.mark.parametrize(
    ("flags", "fault", "words"),
    [
        ([], SWAPPED_FRAGMENTS, "cannot serve on cuda:0: the GPU failed its self-check: its paged attention"),
        (["--device", "cuda:3"], 0, "cannot use cuda:3: this machine's usable GPUs are cuda:0"),
        (["--kv-tokens", 2**21], 0, "cannot serve on cuda:0: --kv-tokens 2097152 needs 2176 MiB"),
    ],
)
def test_it_refuses_to_serve(serve_on, flags, fault, words):
    with serve_on(1, *flags, fault=fault) as server:
        assert server.process.wait(TIMEOUT_S) == 1
        assert words in server.log()
