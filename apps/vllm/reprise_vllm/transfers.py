"""The saves and loads that the scheduler sends to every rank."""

from dataclasses import dataclass, field

from .client import Blocks


@dataclass(frozen=True)
class Save:
    ticket: int
    blocks: Blocks
    keep_until_s: float


@dataclass(frozen=True)
class Load:
    ticket: int
    blocks: Blocks
    request_id: str


@dataclass
class StepTransfers:
    """One step's transfers. The blocks to save are complete once its forward pass has run."""

    saves: list[Save] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
