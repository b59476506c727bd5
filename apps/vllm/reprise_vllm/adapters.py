"""The cache scope of each LoRA adapter, which covers its weights.

vLLM does not tell a connector when it loads an adapter, and its own prefix cache outlives a reload from the
same path. So the files identify the weights only if they have not changed since before vLLM could load
them. Any other adapter has no scope, and its blocks are neither saved nor loaded.
"""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .digests import digest_of, last_change_ns, locate, stamp_of, weight_files
from .errors import RepriseError

logger = logging.getLogger("vllm.reprise")


@dataclass
class Adapter:
    name: str
    scope: str | None
    stamps: dict[Path, tuple[int, ...]]

    def current_scope(self) -> str | None:
        try:
            is_unchanged = all(stamp_of(file) == stamp for file, stamp in self.stamps.items())
        except OSError:
            is_unchanged = False
        if not is_unchanged:
            logger.warning("Reprise no longer keeps blocks of the adapter %r, whose files changed", self.name)
            self.scope, self.stamps = None, {}
        return self.scope


class Adapters:
    def __init__(self, numerics: str, is_old_enough: Callable[[int], bool]) -> None:
        """`is_old_enough` takes the Unix time of a file's last change, in nanoseconds."""
        self._numerics = numerics
        self._is_old_enough = is_old_enough
        self._reader = ThreadPoolExecutor(1, "reprise-adapters")
        self._known: dict[tuple[str, str], Future[Adapter]] = {}

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)

    def find(self, name: str, path: str) -> Adapter | None:
        """None while its files are being read."""
        if (name, path) not in self._known:
            self._known[name, path] = self._reader.submit(self._read, name, path)
        reading = self._known[name, path]
        return reading.result() if reading.done() else None

    def _read(self, name: str, path: str) -> Adapter:
        try:
            folder = locate(path)
            files = [folder / "adapter_config.json", *weight_files(folder)]
            stamps = {file: stamp_of(file) for file in files}
            if not self._is_old_enough(last_change_ns(folder, files)):
                raise RepriseError(
                    'its files are newer than the engine; set "immutable_adapters" if no path is reused'
                )
            return Adapter(name, f"lora {digest_of(files)} {self._numerics} {name}", stamps)
        except (OSError, RepriseError) as error:
            logger.warning("Reprise keeps no blocks of the adapter %r: %s", name, error)
            return Adapter(name, None, {})
