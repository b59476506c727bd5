"""The command line. tools/gpu has its help."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from .harness import HOME
from .report import Verdict, table
from .runner import Runner
from .stages import STAGES, TIME_LIMIT_S


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/gpu", add_help=False)
    parser.add_argument("--stage", action="append", choices=[stage.name for stage in STAGES])
    parser.add_argument("--logs", type=Path, default=Path("gpu-logs"), metavar="FOLDER")
    parser.add_argument("--time-limit", type=float, default=TIME_LIMIT_S, metavar="SECONDS")
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    if not 0 < options.time_limit <= 86_400:
        parser.error("--time-limit must be over 0 seconds, and at most a day")
    try:
        options.logs.mkdir(parents=True, exist_ok=True)
        (options.logs / "report.md").write_text("")
    except OSError as error:
        parser.error(f"cannot write logs to {options.logs}: {error.strerror}")
    return options


def describe_machine(is_rehearsal: bool) -> str:
    if is_rehearsal:
        return "A rehearsal with tiny sizes, on the CPU and the emulation. No figure is a GPU's"
    if not shutil.which("nvidia-smi"):
        return "A machine with no nvidia-smi"
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    return "; ".join(subprocess.run(query, stdout=subprocess.PIPE, text=True).stdout.splitlines())


def main() -> int:
    options = parse_options()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)
    stages = [stage for stage in STAGES if not options.stage or stage.name in options.stage]
    machine = describe_machine(options.rehearse)
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="reprise-gpu-") as scratch:
        runner = Runner(options.rehearse, Path(scratch), options.logs)
        with suppress(KeyboardInterrupt):
            runner.run(stages, options.time_limit)
        version = (HOME / "VERSION").read_text().strip()
        heading = f"{machine}. Reprise {version}, in {time.monotonic() - started:.0f} s."
        report = f"{heading}\n\n{table(runner.rows, options.rehearse)}"
        (options.logs / "report.md").write_text(report)
        print(f"\n{report}", end="", flush=True)
    return int(not runner.rows or any(row.verdict is Verdict.FAILED for row in runner.rows))


if __name__ == "__main__":
    sys.exit(main())
