"""Finds the C library, and loads it beside whatever the process has loaded already."""

import ctypes
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from .errors import RepriseError

NAME = "libreprise_connector.so.0"
VARIABLE = "REPRISE_CONNECTOR_LIBRARY"
# UCX reads these as it loads. Without them it would take the signals of faults, and patch `mmap` and CUDA's
# allocator for the whole process. Reprise registers its own pools, and needs none of that.
UCX_SETTINGS = {"UCX_ERROR_SIGNALS": "", "UCX_MEM_EVENTS": "n"}


def source_folder() -> Path:
    """The folder that pip installed this package from, or else the one that it is in."""
    with suppress(metadata.PackageNotFoundError):
        origin = json.loads(metadata.distribution("reprise-vllm").read_text("direct_url.json") or "{}")
        if "dir_info" in origin:
            return Path(url2pathname(urlparse(origin["url"]).path))
    return Path(__file__).resolve().parent.parent


def places() -> Iterator[Path]:
    if named := os.environ.get(VARIABLE):
        yield Path(named)
        return
    if program := shutil.which("reprise"):
        yield Path(program).resolve().parent.parent / "lib" / NAME
    yield Path(os.environ.get("REPRISE_BUILD", source_folder().parent.parent / "build")) / "apps/vllm" / NAME


def find_library() -> Path:
    tried = list(places())
    for path in tried:
        if path.is_file():
            return path.resolve()
    raise RepriseError(
        f"cannot find {NAME}; looked for {' and '.join(map(str, tried))}. Build meson's target "
        f"reprise_connector, put an installed `reprise` on the PATH, or set {VARIABLE} to the library's path"
    )


def linker_report(library: Path, preloads: list[str]) -> str:
    environment = {**os.environ, "LD_PRELOAD": ":".join(preloads), "LC_ALL": "C"}
    try:
        result = subprocess.run(["ldd", library], env=environment, capture_output=True, text=True)
    except OSError:
        return ""
    return result.stdout + result.stderr


def newer_libraries(library: Path) -> list[str]:
    """The dependencies of `library` of which this process has already loaded too old a version.

    A process has one library of each name, and PyTorch brings in the system's C++ library first.
    """
    own = dict(re.findall(r"^\s*(\S+) => (/.*) \(0x", linker_report(library, []), re.MULTILINE))
    mapped = set(re.findall(r" (/.*\.so[.\d]*)$", Path("/proc/self/maps").read_text(), re.MULTILINE))
    loaded = {
        path: os.path.normpath(own[name])
        for path in sorted(mapped)
        for name in own
        if f"{Path(path).name}.".startswith(f"{name}.") and path != os.path.realpath(own[name])
    }
    errors = linker_report(library, list(loaded)) if loaded else ""
    return [newer for path, newer in loaded.items() if f"{path}: version `" in errors]


def preload_in_children() -> None:
    """Lets the processes that this one spawns load the library, as vLLM's engine and workers must."""
    with suppress(RepriseError):
        present = re.findall(r"[^:\s]+", os.environ.get("LD_PRELOAD", ""))
        if missing := [path for path in newer_libraries(find_library()) if path not in present]:
            os.environ["LD_PRELOAD"] = ":".join(present + missing)


@contextmanager
def ucx_hooks_disabled() -> Iterator[None]:
    """Sets `UCX_SETTINGS` only during the load, so that no other UCX in the process or a child sees them."""
    unset = {name: value for name, value in UCX_SETTINGS.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


def load_library() -> ctypes.CDLL:
    path = find_library()
    try:
        with ucx_hooks_disabled():
            return ctypes.CDLL(str(path))
    except OSError as error:
        newer = ":".join(newer_libraries(path))
        remedy = (
            f". This process has loaded older libraries; start it with LD_PRELOAD={newer}" if newer else ""
        )
        raise RepriseError(f"cannot load {path}: {error}{remedy}") from None
