"""Runs clang-tidy for tools/lint, from the project's root: tidy.py DEPS BUILD FILE...

Most of clang-tidy's time goes to the libraries' headers, so each folder is checked as one file that includes
all of its own. A folder is skipped if nothing that it read has changed since it last passed.
"""

import functools
import hashlib
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

ROOT = Path.cwd()
# These need a rival's headers, so they are checked only where the build has found them.
OPTIONAL_SOURCES = {"xgrammar_masks.cpp"}


def portable_flags(command: str, directory: Path) -> Iterator[str]:
    """The flags of a g++ command that say what the code means, with absolute paths."""
    for word in shlex.split(command.replace("-isystem ", "-isystem")):
        if word.startswith(("-D", "-U", "-std=")):
            yield word
        elif match := re.fullmatch("(-I|-isystem)(.+)", word):
            yield match[1] + os.path.normpath(directory / match[2])


def flags_by_folder(build: Path) -> dict[Path, list[str]]:
    """For each folder, the flags of every command that compiles one of its files."""
    flags: dict[Path, list[str]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        directory = Path(entry["directory"])
        sources = [directory / entry["file"]]
        if re.search(r"-unity\d+\.cpp$", entry["file"]):
            sources = [directory / name for name in re.findall("#include ?<(.*)>", sources[0].read_text())]
        for folder in {source.resolve().parent for source in sources}:
            flags[folder] += portable_flags(entry["command"], directory)
    return flags


def unity_text(files: list[Path]) -> str:
    lines = []
    mains = 0
    for file in sorted(files, key=lambda file: (file.suffix, file.name)):
        text = file.read_text()
        # A header that is meant to be read many times makes sense only where its sources include it.
        if file.suffix == ".hpp" and "#pragma once" not in text:
            continue
        if re.search(r"^int main\(", text, re.MULTILINE):
            mains += 1
            if mains > 1:
                lines += ["#undef main", f"#define main main_{mains}"]
        lines.append(f'#include "{file}"')
    return "\n".join(lines) + "\n"


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else "absent"


class FolderCheck:
    def __init__(self, files: list[Path], flags: Iterable[str], deps: Path, build: Path) -> None:
        self.name = files[0].parent.relative_to(ROOT)
        self.deps = deps
        self.text = unity_text(files)
        self.unity = build / "tidy" / self.name / "unity.cpp"
        self.depfile = self.unity.with_suffix(".d")
        self.record = self.unity.with_name("passed.json")
        target = f"{platform.machine()}-conda-linux-gnu"
        self.command = [
            str(deps / "lint/bin/clang-tidy"),
            "--quiet",
            f"--config-file={ROOT / '.clang-tidy'}",
            f"--header-filter=^{re.escape(str(ROOT))}/",
            f"--exclude-header-filter=^{re.escape(str(build))}/",
            # A test's constant that throws fails the test, as it should.
            *(
                ["--checks=-bugprone-throwing-static-initialization"]
                if self.name.is_relative_to("tests")
                else []
            ),
            str(self.unity),
            "--",
            *dict.fromkeys(flags),
            f"-isystem{deps / 'build/include'}",
            f"--target={target}",
            f"--sysroot={deps / 'build' / target / 'sysroot'}",
            f"--gcc-toolchain={deps / 'build'}",
            f"-Wp,-MMD,{self.depfile}",
        ]

    def state(self, inputs: Iterable[str]) -> dict[str, object]:
        """All that the result depends on. The stamps stand for the tools and the libraries."""
        return {
            "command": self.command,
            "text": self.text,
            "settings": digest_of(ROOT / ".clang-tidy"),
            "pins": [digest_of(self.deps / part / ".stamp") for part in ("build", "caf", "valijson", "lint")],
            "inputs": {name: digest_of(Path(name)) for name in inputs},
        }

    def passed_before(self) -> bool:
        try:
            record = json.loads(self.record.read_text())
        except (FileNotFoundError, json.JSONDecodeError):
            return False
        return bool(record == self.state(record["inputs"]))

    def run(self) -> tuple[bool, str]:
        """Whether it passed, and the text to print."""
        started = time.monotonic()
        self.unity.parent.mkdir(parents=True, exist_ok=True)
        self.unity.write_text(self.text)
        result = subprocess.run(self.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if result.returncode != 0:
            return False, f"{self.name}: failed\n{result.stdout}"
        names = self.depfile.read_text().replace("\\\n", " ").split()[1:]
        self.record.write_text(json.dumps(self.state(name for name in names if name != str(self.unity))))
        return True, f"{self.name}: passed in {time.monotonic() - started:.0f} s"


def main(deps: Path, build: Path, files: list[Path]) -> int:
    files_by_folder = defaultdict(list)
    commands = (build / "compile_commands.json").read_text()
    for file in files:
        if file.name in OPTIONAL_SOURCES and file.name not in commands:
            continue
        files_by_folder[file.parent].append(file)
        digest_of(file)  # Now, so that an edit during the run is not recorded as having passed.

    flags = flags_by_folder(build)
    all_flags = [flag for folder_flags in flags.values() for flag in folder_flags]
    checks = [
        FolderCheck(own_files, flags.get(folder, all_flags), deps, build)
        for folder, own_files in files_by_folder.items()
    ]
    due = [check for check in checks if not check.passed_before()]
    print(f"{len(due)} of {len(checks)} folders to check", flush=True)

    all_passed = True
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for finished in as_completed(pool.submit(check.run) for check in due):
            passed, report = finished.result()
            print(report, flush=True)
            all_passed &= passed
    finally:
        pool.shutdown(cancel_futures=True)
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), [ROOT / name for name in sys.argv[3:]]))
