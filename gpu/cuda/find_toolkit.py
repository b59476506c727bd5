#!/usr/bin/env python3
"""For meson: find_toolkit.py NVCC HOST_COMPILER FLAG...

Prints the toolkit's folders of headers and of libraries, if nvcc can build a kernel with that compiler and
those flags, and has cuBLAS. Otherwise it says why not, and fails.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PROBE = """
#include <array>
#include <functional>
#if __CUDACC_VER_MAJOR__ < 12
#error CUDA 12 or later is needed
#endif
__global__ void kernel() {}
int main() { kernel<<<1, 1>>>(); }
"""


def folder_with(name: str, folders: list[str]) -> Path:
    for folder in folders:
        if Path(folder, name).exists():
            return Path(folder).resolve()
    sys.exit(f"its toolkit has no {name}")


def main(nvcc: str, compiler: str, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "probe.cu").write_text(PROBE)
        command = [nvcc, "--verbose", "-ccbin", compiler, *flags, "probe.cu"]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    if result.returncode != 0:
        messages = [line for line in result.stderr.splitlines() if not line.startswith("#")]
        errors = [line for line in messages if re.search("error|fatal|cannot|undefined", line)]
        sys.exit(next(iter(errors + messages), f"it failed with status {result.returncode}"))

    # nvcc names its own folders in its report. Debian's uses the system's.
    headers = [*re.findall(r'"-I([^"]+)"', result.stderr), "/usr/include"]
    libraries = [*re.findall(r'"-L([^"]+)"', result.stderr), *map(str, Path("/usr/lib").glob("*-linux-gnu"))]
    include = folder_with("cuda_runtime.h", headers)
    folder_with("cublas_v2.h", [str(include)])
    print(include, folder_with("libcudart_static.a", libraries), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
