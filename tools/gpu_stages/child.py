"""A program that a stage runs."""

import os
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from queue import SimpleQueue


class Child(AbstractContextManager["Child"]):
    """A child process. Its output goes to the stage's log under its name, and is kept in `lines`."""

    def __init__(
        self, name: str, command: Sequence[object], settings: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.lines: list[str] = []
        #: The lines that `follow` has not yet given. `None` marks the end.
        self._unread: SimpleQueue[str | None] = SimpleQueue()
        self._log(" ".join(["$", *map(str, command)]))
        self._process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(settings or {})},
            text=True,
            errors="replace",
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __exit__(self, *failure: object) -> None:
        self.kill()
        self.wait()

    def kill(self) -> None:
        """Does not wait, since a process with pinned memory takes seconds to exit."""
        self._process.kill()

    def follow(self) -> Iterator[str]:
        """Its lines, as they come."""
        while (line := self._unread.get()) is not None:
            yield line

    def wait(self) -> int:
        self._reader.join()
        return self._process.wait()

    def finish(self) -> list[str]:
        """Waits for its lines, and raises an error unless it succeeds."""
        if self.wait() != 0:
            raise self._failure()
        return self.lines

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self._failure()

    def _failure(self) -> ChildProcessError:
        status = self.wait()
        last_line = next(filter(None, reversed(self.lines)), "no output")
        return ChildProcessError(f"{self.name} ended with status {status}: {last_line}")

    def _read(self) -> None:
        for line in map(str.rstrip, self._process.stdout or ()):
            self.lines.append(line)
            self._unread.put(line)
            self._log(line)
        self._unread.put(None)

    def _log(self, line: str) -> None:
        print(f"[{self.name}] {line}\n", end="", flush=True)
