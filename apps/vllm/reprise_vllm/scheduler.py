"""The connector's scheduler side: it decides what to load and to save. It imports nothing from vLLM."""

import itertools
import time
import uuid
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .adapters import Adapter, Adapters
from .client import BLOCK_TOKENS, KEY_BYTES, Blocks, chain_keys, root_key
from .transfers import Load, Save, StepTransfers


class Index(Protocol):
    def shards(self) -> int: ...
    def lookup(self, keys: bytes) -> int | None: ...


@dataclass(frozen=True)
class EngineConfig:
    page_tokens: int
    ranks: int
    retention_s: float
    may_load: bool = True
    may_save: bool = True


def plain_tokens(request: Any) -> float:
    """How many leading positions are decided by their token ids alone."""
    if request.resumable:  # Its tokens are rewritten as more input streams in.
        return 0
    ends = [feature.mm_position.offset for feature in request.mm_features]
    if request.prompt_embeds is not None:
        ends.append([*(request.prompt_is_token_ids or ()), False].index(False))
    return min(ends, default=float("inf"))


@dataclass
class RequestState:
    """The block keys of one request, and how far they have been saved or loaded."""

    request: Any
    adapter: Adapter | None
    root: bytes
    shareable_tokens: float
    keys: bytearray = field(default_factory=bytearray)
    offered_blocks: int = 0
    # Shared by all its saves, so that no later block outlasts an earlier one.
    keep_until_s: float | None = None
    # A load has been tried since it last ran. If that failed, it now computes.
    has_loaded: bool = False
    # Where the load that was last proposed would begin.
    local_tokens: int = 0

    def blocks_in(self, tokens: int) -> int:
        return int(min(tokens, self.shareable_tokens)) // BLOCK_TOKENS

    def keys_of(self, first: int, end: int) -> bytes:
        known = len(self.keys) // KEY_BYTES
        if known < end:
            tokens = self.request.all_token_ids[known * BLOCK_TOKENS : end * BLOCK_TOKENS]
            self.keys += chain_keys(bytes(self.keys[-KEY_BYTES:]) or self.root, tokens)
        return bytes(self.keys[first * KEY_BYTES : end * KEY_BYTES])

    def is_shareable(self) -> bool:
        return self.adapter is None or self.adapter.current_scope() is not None


@dataclass
class PendingSave:
    """Pages that vLLM may not reuse until every rank has ended its save."""

    request_id: str
    pages: list[Any]
    ranks_left: int


class ConnectorScheduler:
    def __init__(self, engine: EngineConfig, index: Index, adapters: Adapters, pool: Any) -> None:
        self._engine = engine
        self._index = index
        self._adapters = adapters
        self._pool = pool
        self._page_parts = engine.page_tokens // BLOCK_TOKENS
        self._private_scope = ""
        self._states: dict[str, RequestState] = {}
        self._pending_saves: dict[int, PendingSave] = {}
        self._loads: list[Load] = []
        self._tickets = itertools.count(1)

    def match(self, request: Any, local_tokens: int) -> int | None:
        """The tokens after `local_tokens` that the shards hold. None means to ask again."""
        state = self._states.get(request.request_id) or self._open(request)
        if state is None:
            return None
        # The last token is computed in any case, for its logits.
        first, end = local_tokens // BLOCK_TOKENS, state.blocks_in(request.num_tokens - 1)
        if not self._engine.may_load or state.has_loaded or first >= end or not state.is_shareable():
            return 0
        state.local_tokens = local_tokens
        held = self._index.lookup(state.keys_of(first, end))
        return None if held is None else held * BLOCK_TOKENS

    def load(self, request: Any, page_ids: Sequence[int], tokens: int) -> None:
        """vLLM has taken the last match, and has pages for it."""
        state = self._states[request.request_id]
        state.has_loaded = True
        first = state.local_tokens // BLOCK_TOKENS
        blocks = self._blocks(state, page_ids, first, first + tokens // BLOCK_TOKENS)
        self._loads.append(Load(next(self._tickets), blocks, request.request_id))

    def plan(self, scheduled_tokens: Mapping[str, int], block_state: Any) -> StepTransfers:
        """For a step that is about to run, and is not yet in the requests' `num_computed_tokens`."""
        transfers = StepTransfers(loads=self._loads)
        self._loads = []
        may_save = self._engine.may_save and self._index.shards() > 0
        for request_id, tokens in scheduled_tokens.items():
            if (state := self._states.get(request_id)) is None:
                continue
            request = state.request
            if state.has_loaded:
                state.has_loaded = False
                self._count_what_arrived(state)
            # Beyond `num_tokens` are drafts, and tokens that are still being sampled.
            end = state.blocks_in(min(request.num_computed_tokens + tokens, request.num_tokens))
            if may_save and end > state.offered_blocks and state.is_shareable():
                transfers.saves.append(self._save(state, block_state.get_block_ids(request_id)[0], end))
        return transfers

    def saved(self, ranks_by_ticket: Mapping[int, int]) -> None:
        for ticket, ranks in ranks_by_ticket.items():
            pending = self._pending_saves[ticket]
            pending.ranks_left -= ranks
            if pending.ranks_left == 0:
                self._pool.free_blocks(reversed(self._pending_saves.pop(ticket).pages))

    def forget(self, request_id: str) -> None:
        self._states.pop(request_id, None)

    def is_saving(self) -> bool:
        return bool(self._pending_saves)

    def will_free_pages(self) -> bool:
        return any(pending.request_id not in self._states for pending in self._pending_saves.values())

    def stop_sharing(self) -> None:
        """The weights may have changed, so from now on blocks have keys that nobody else has used."""
        self._private_scope = f"private {uuid.uuid4()} "
        self._states.clear()

    def _open(self, request: Any) -> RequestState | None:
        adapter = None
        if lora := request.lora_request:
            adapter = self._adapters.find(lora.lora_name, lora.lora_path)
            if adapter is None:
                return None
        scope = (adapter.scope or "") if adapter else ""
        root = root_key(self._private_scope + scope, request.cache_salt or "")
        state = self._states[request.request_id] = RequestState(request, adapter, root, plain_tokens(request))
        return state

    def _blocks(self, state: RequestState, page_ids: Sequence[int], first: int, end: int) -> Blocks:
        parts = self._page_parts
        slots = array("I", (page_ids[block // parts] * parts + block % parts for block in range(first, end)))
        return Blocks(state.keys_of(first, end), slots, first)

    def _save(self, state: RequestState, page_ids: Sequence[int], end: int) -> Save:
        """A request's first save also offers its cache hits, which renews them on the shards."""
        first, state.offered_blocks = state.offered_blocks, end
        state.keep_until_s = state.keep_until_s or time.time() + self._engine.retention_s
        pinned_ids = page_ids[first // self._page_parts : (end - 1) // self._page_parts + 1]
        pages = [self._pool.blocks[page_id] for page_id in pinned_ids]
        self._pool.touch(pages)
        ticket = next(self._tickets)
        self._pending_saves[ticket] = PendingSave(state.request.request_id, pages, self._engine.ranks)
        return Save(ticket, self._blocks(state, page_ids, first, end), state.keep_until_s)

    @staticmethod
    def _count_what_arrived(state: RequestState) -> None:
        """vLLM has counted the whole match as cached, and leaves it so when a load fails halfway."""
        request = state.request
        stats = request.prefill_stats
        if stats is not None and stats.num_cached_tokens > request.num_computed_tokens:
            local = min(stats.num_local_cached_tokens, request.num_computed_tokens)
            stats.set(stats.num_prompt_tokens, local, request.num_computed_tokens - local)
