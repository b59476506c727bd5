"""The harness that gives a stage its sizes, model and server, and takes its results."""

import fcntl
import multiprocessing
import re
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.bench.client import Client
from tools.bench.processes import free_port

from .checkpoint import write_checkpoint
from .child import Child
from .report import Verdict
from .sizes import TINY, Sizes

#: The archive's folder.
HOME = Path(__file__).parents[2]
SERVER = HOME / "bin/reprise"
#: A worker keeps its steps short for a minute after an interactive request, which is the default class.
AS_AGENT = {"x-reprise-class": "agent"}
#: No process that forks has used CUDA or has threads.
FORKS = multiprocessing.get_context("fork")


@dataclass(frozen=True)
class Harness:
    is_rehearsal: bool
    #: Shared by all the stages.
    scratch: Path
    #: Adds a check's verdict and figures to the table.
    report: Callable[[str, Verdict, str], None]

    @property
    def sizes(self) -> Sizes:
        return TINY if self.is_rehearsal else Sizes()

    @property
    def device(self) -> str:
        """The device of the server and of PyTorch. Neither falls back to the CPU."""
        return "cpu" if self.is_rehearsal else "cuda:0"

    def program(self, name: str) -> Path:
        """A test or a benchmark that needs CUDA."""
        return HOME / ("emulated" if self.is_rehearsal else "bin") / name

    def check_that(self, check: str, is_right: bool, figures: str) -> None:
        self.report(check, Verdict.PASSED if is_right else Verdict.FAILED, figures)

    @contextmanager
    def attempt(self, check: str) -> Iterator[None]:
        """An error within fails this check, and the stage goes on."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.report(check, Verdict.FAILED, str(error) or repr(error))

    def run_tests(self, check: str, command: Sequence[object]) -> None:
        """Runs a GoogleTest program. The check fails if its filter selects no test."""
        with self.attempt(check):
            output = "\n".join(Child(check, command).finish())
            passed = re.search(r"^\[  PASSED  \] ([1-9]\d* tests?)", output, re.MULTILINE)
            self.check_that(check, passed is not None, passed[1] if passed else "no test ran")

    def model(self) -> Path:
        """The random checkpoint. The first to ask writes it, and any other waits."""
        folder = self.scratch / "model"
        with (self.scratch / "model.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                unfinished = folder.with_suffix(".unfinished")
                with ProcessPoolExecutor(1, FORKS) as writer:  # Its exit frees the GPU memory.
                    writer.submit(
                        write_checkpoint, unfinished, self.sizes.shape, HOME / "tokenizer", self.device
                    ).result()
                unfinished.rename(folder)
        return folder

    @contextmanager
    def serve(self) -> Iterator[Client]:
        """`reprise serve` on the checkpoint, with no host tier, as pinning one takes long."""
        port = free_port()
        flags = ["--device", self.device, "--model", self.model(), "--port", port, "--host-tokens", 0]
        gateway = Client(port)
        with Child("serve", [SERVER, "serve", *flags]) as server:
            await_condition(gateway.succeeds, [server])
            yield gateway


def await_condition(condition: Callable[[], bool], needed: Sequence[Child]) -> None:
    """Polls until the condition holds, and raises if a child exits. The stage's time limit ends the wait."""
    while True:
        for child in needed:
            child.require_running()
        if condition():
            return
        time.sleep(0.1)
