"""Installs llama.cpp, and makes the GGUF files that it and Reprise both run."""

import argparse
import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

from tools.bench.processes import DEPS, MODEL, ROOT, model_folder, output_of
from tools.bench.rivals.shapes import SHAPES

LLAMA_CPP_PINS = ["llama-cpp-python==0.3.38", "gguf==0.19.0", "huggingface_hub==2.8.0"]
#: For llama.cpp's virtual environments and, by default, the models' files.
SCRATCH = DEPS.resolve() / "engine_speed"
REAL_MODELS = {
    "smollm2-135m": MODEL,
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "smollm3-3b": "HuggingFaceTB/SmolLM3-3B",
}
FLOAT_TYPES = ["F16", "BF16", "F32"]
QUANTIZED_TYPES = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "IQ4_NL", "IQ4_XS"]
#: Reprise asks the kernel for huge pages. With this, llama.cpp's buffers get them too.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def add_file_options(parser: argparse.ArgumentParser, with_shapes: bool = False) -> None:
    add = parser.add_argument
    add(
        "--model",
        nargs="+",
        choices=[*REAL_MODELS, *(SHAPES if with_shapes else ())],
        default=["smollm2-135m"],
    )
    add("--weights", nargs="+", choices=[*QUANTIZED_TYPES, *FLOAT_TYPES], default=["Q4_K_M", "Q8_0"])
    add("--models", type=Path, default=SCRATCH, metavar="FOLDER", help="keeps MODEL/WEIGHTS.gguf for reuse")
    add("--no-build", action="store_true", help="use Reprise as it was last built")


def has_openblas() -> bool:
    return ctypes.util.find_library("openblas") is not None


def install_llama_cpp(with_openblas: bool = False) -> Path:
    """Gives the Python of a virtual environment with llama.cpp, which pip compiles for this CPU."""
    folder = SCRATCH / ("llama.cpp-openblas" if with_openblas else "llama.cpp")
    python, stamp, wanted = folder / "bin/python", folder / ".stamp", " ".join([str(folder), *LLAMA_CPP_PINS])
    if not stamp.exists() or stamp.read_text() != wanted:
        output_of(sys.executable, "-m", "venv", "--clear", folder)
        # pip's cache would give one build's wheel to the other.
        install = [str(python), "-m", "pip", "install", "--disable-pip-version-check", "--no-cache-dir"]
        variables = {"CMAKE_ARGS": "-DGGML_BLAS=ON -DGGML_BLAS_VENDOR=OpenBLAS"} if with_openblas else {}
        subprocess.run([*install, *LLAMA_CPP_PINS], check=True, stdout=sys.stderr, env=os.environ | variables)
        stamp.write_text(wanted)
    return python


def run_with_llama_cpp(module: str, *arguments: object, with_openblas: bool = False) -> str:
    """Runs a module of this folder where it can import `llama_cpp` and `gguf`."""
    return output_of(
        install_llama_cpp(with_openblas), "-m", f"tools.bench.rivals.{module}", *arguments, cwd=ROOT
    )


def checkpoint_of(model: str, models: Path) -> Path:
    """Downloads a real model, or fills a shape with random weights."""
    if model in REAL_MODELS:
        return model_folder(install_llama_cpp(), REAL_MODELS[model])
    folder = models.resolve() / model
    if not (folder / "config.json").exists():
        run_with_llama_cpp("make_random_model", model, folder)
    return folder


def gguf_of(model: str, weights: str, models: Path) -> Path:
    path = models.resolve() / model / f"{weights}.gguf"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    if weights in FLOAT_TYPES:
        run_with_llama_cpp("make_gguf", checkpoint_of(model, models), weights, path)
    else:
        run_with_llama_cpp("llama_cpp_files", "quantize", gguf_of(model, "BF16", models), weights, path)
    return path
