"""The connector's worker side, one for each rank: it starts a step's transfers and collects their results."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .client import BLOCK_TOKENS, Client
from .transfers import Load, Save

logger = logging.getLogger("vllm.reprise")


@dataclass
class Results:
    loaded_requests: set[str] = field(default_factory=set)
    # The pages of those requests that are not all there, which vLLM then computes.
    invalid_pages: set[int] = field(default_factory=set)
    ended_saves: list[int] = field(default_factory=list)


class ConnectorWorker:
    def __init__(self, client: Client, page_tokens: int, is_replica: bool = False) -> None:
        """A replica has the same blocks as another rank, which saves them."""
        self._client = client
        self._page_parts = page_tokens // BLOCK_TOKENS
        self._is_replica = is_replica
        self._loads: dict[int, Load] = {}
        self._computing: deque[tuple[Callable[[], bool], Sequence[Save]]] = deque()
        self._skipped_saves: list[int] = []

    def load(self, loads: Sequence[Load]) -> None:
        for load in loads:
            self._client.load(load.ticket, load.blocks)
            self._loads[load.ticket] = load

    def save(self, saves: Sequence[Save], is_computed: Callable[[], bool]) -> None:
        """They begin once `is_computed` says that the device has run their step."""
        if self._is_replica:
            self._skipped_saves += [save.ticket for save in saves]
        else:
            self._computing.append((is_computed, saves))
            self._begin_saves()

    def collect(self) -> Results:
        self._begin_saves()
        results = Results(ended_saves=self._skipped_saves)
        self._skipped_saves = []
        for ticket, blocks in self._client.poll().items():
            if (load := self._loads.pop(ticket, None)) is None:
                results.ended_saves.append(ticket)
                continue
            results.loaded_requests.add(load.request_id)
            if missing := load.blocks.slots[blocks:]:
                logger.warning(
                    "Reprise loaded %d of %d blocks; the rest are computed", blocks, len(load.blocks.slots)
                )
                results.invalid_pages.update(slot // self._page_parts for slot in missing)
        return results

    def _begin_saves(self) -> None:
        while self._computing and self._computing[0][0]():
            for save in self._computing.popleft()[1]:
                self._client.save(save.ticket, save.blocks, save.keep_until_s)
