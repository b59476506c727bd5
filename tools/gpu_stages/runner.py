"""Runs stages one after another, each in a process group of its own, so that none can stop the next."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from .report import Row, Verdict
from .rig import FORKS, Rig
from .stages import Stage


def await_empty_group(group: int) -> None:
    """A server that is killed holds the GPU's memory for seconds more. One that nobody reaps never leaves."""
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
            """Beside the first stage. If this fails, the first that needs it tries again, and logs why."""
            if any(stage.needs_model for stage in stages):
                Rig(self._is_rehearsal, self._scratch, lambda *_: None).model()

        with process_group(prepare, Path(os.devnull)):
            for stage in stages:
                left_s = deadline - time.monotonic()
                self._run_stage(
                    stage,
                    left_s if stage is stages[-1] else min(left_s, stage.most_time_share * time_limit_s),
                )

    def _run_stage(self, stage: Stage, limit_s: float) -> None:
        log = self._logs / f"{stage.name}.log"
        print(f"==> {stage.name}: see {log}", flush=True)
        reported = FORKS.SimpleQueue()

        def report(check: str, verdict: Verdict, figures: str) -> None:
            print(f"==> {check}: {figures}\n", end="", flush=True)
            reported.put(Row(stage.name, check, verdict, figures[:300]))

        def work() -> None:
            rig = Rig(self._is_rehearsal, self._scratch, report)
            with rig.attempt("the rest of the stage"):
                stage.run(rig)

        started = time.monotonic()
        trouble: str | None = "interrupted"
        try:
            with process_group(work, log) as process:
                process.join(max(limit_s, 0))
                if process.exitcode is None:
                    trouble = f"out of time after {max(limit_s, 0):.0f} s"
                else:
                    trouble = (
                        f"its process ended with status {process.exitcode}" if process.exitcode else None
                    )
        finally:
            while not reported.empty():
                self.rows.append(reported.get())
            if trouble:
                self.rows.append(Row(stage.name, "the rest of the stage", Verdict.FAILED, trouble))
        print(f"    {time.monotonic() - started:.0f} s", flush=True)
