"""Runs stages one after another, each in a process group of its own, so that none can stop the next."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from .harness import FORKS, Harness
from .report import Row, Verdict
from .stages import Stage


def await_empty_group(group: int) -> None:
    """A killed server holds GPU memory for some seconds. A zombie stays, hence the limit."""
    deadline = time.monotonic() + 5
    with suppress(ProcessLookupError):
        while time.monotonic() < deadline:
            os.killpg(group, 0)
            time.sleep(0.05)


@contextmanager
def process_group(work: Callable[[], object], log: Path) -> Iterator[BaseProcess]:
    """Does `work` in a new process. On leaving, that is killed with all that it has started."""

    def main() -> None:
        os.setpgrp()
        with log.open("w") as output:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(output.fileno(), stream.fileno())
        work()

    process = FORKS.Process(target=main)
    process.start()
    assert process.pid
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()  # If it has no group yet.
        process.join()
        await_empty_group(process.pid)


class Runner:
    def __init__(self, is_rehearsal: bool, scratch: Path, logs: Path) -> None:
        self._is_rehearsal, self._scratch, self._logs = is_rehearsal, scratch, logs
        self.rows: list[Row] = []

    def run(self, stages: Sequence[Stage], time_limit_s: float) -> None:
        deadline = time.monotonic() + time_limit_s

        def prepare() -> None:
            """Writes the checkpoint early. On failure, the first stage that needs it retries and logs why."""
            if any(stage.needs_model for stage in stages):
                Harness(self._is_rehearsal, self._scratch, lambda *_: None).model()

        with process_group(prepare, Path(os.devnull)):
            for stage in stages:
                left_s = deadline - time.monotonic()
                share_s = stage.max_time_share * time_limit_s
                self._run_stage(stage, left_s if stage is stages[-1] else min(left_s, share_s))

    def _run_stage(self, stage: Stage, limit_s: float) -> None:
        log = self._logs / f"{stage.name}.log"
        print(f"==> {stage.name}: see {log}", flush=True)
        reported = FORKS.SimpleQueue()

        def report(check: str, verdict: Verdict, figures: str) -> None:
            print(f"==> {check}: {figures}\n", end="", flush=True)
            reported.put(Row(stage.name, check, verdict, figures[:300]))

        def work() -> None:
            harness = Harness(self._is_rehearsal, self._scratch, report)
            with harness.attempt("the rest of the stage"):
                stage.run(harness)

        started = time.monotonic()
        failure: str | None = "interrupted"
        try:
            with process_group(work, log) as process:
                process.join(max(limit_s, 0))
                if (status := process.exitcode) is None:
                    failure = f"out of time after {max(limit_s, 0):.0f} s"
                else:
                    failure = f"its process ended with status {status}" if status else None
        finally:
            while not reported.empty():
                self.rows.append(reported.get())
            if failure:
                self.rows.append(Row(stage.name, "the rest of the stage", Verdict.FAILED, failure))
        print(f"    {time.monotonic() - started:.0f} s", flush=True)
