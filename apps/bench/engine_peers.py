"""Builds the engines that engine_speed.py compares, and installs the peers, pinned, into .deps."""

import ctypes.util
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PEERS = ROOT / ".deps/peers"

LLAMA_CPP = ["llama-cpp-python==0.3.38", "gguf==0.19.0", "huggingface_hub==2.8.0"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def pip_install(python: Path, *arguments: str) -> None:
    command = [str(python), "-m", "pip", "install", "--disable-pip-version-check", *arguments]
    subprocess.run(command, check=True, stdout=sys.stderr)


def environment(name: str, pins: list[str], install: Callable[[Path], None]) -> Path:
    """The Python of a virtual environment, which is made again unless it was completed for these pins."""
    folder = PEERS / name
    stamp, wanted = folder / ".stamp", " ".join([str(folder), *pins])
    if not stamp.exists() or stamp.read_text() != wanted:
        output_of(sys.executable, "-m", "venv", "--clear", folder)
        install(folder / "bin/python")
        stamp.write_text(wanted)
    return folder / "bin/python"


def build(program: str) -> str:
    """The path of one of this folder's programs."""
    script = """cd "$0"; source tools/deps/common.sh; source tools/deps/build.sh; tools/setup caf build
        build "apps/bench/$1"; echo "$REPRISE_BUILD/apps/bench/$1" """
    return output_of("bash", "-c", script, ROOT, program)


def install_llama_cpp() -> Path:
    # The package is source, and its build targets the CPU that it runs on.
    return environment("llama.cpp", LLAMA_CPP, lambda python: pip_install(python, *LLAMA_CPP))


def install_vllm() -> Path:
    output_of(ROOT / "tools/setup", "vllm")
    return ROOT / ".deps/vllm/bin/python"


def vllm_preloads(python: Path) -> str:
    """The two libraries that vLLM asks to have preloaded, where they are to be had."""
    openmp = python.parent.parent / "lib/libiomp5.so"
    libraries = [ctypes.util.find_library("tcmalloc_minimal"), str(openmp) if openmp.exists() else None]
    if not libraries[0]:
        print("vLLM is faster with tcmalloc: install libtcmalloc-minimal4", file=sys.stderr)
    # PyTorch would load the system's C++ library first, which is too old for this Python's own modules.
    return ":".join(filter(None, [str(ROOT / ".deps/build/lib/libstdc++.so.6"), *libraries]))


def download_model(python: Path, name: str) -> str:
    patterns = ["*.json", "model.safetensors"]
    script = (
        f"import huggingface_hub as hub; print(hub.snapshot_download({name!r}, allow_patterns={patterns}))"
    )
    return output_of(python, "-c", script)
