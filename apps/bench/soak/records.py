"""What a run observes. Times are seconds since its load began."""

import time
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Answer:
    text: str
    #: None if the client hung up first.
    tokens: int | None
    #: Only Chat Completions gives them.
    logprobs: tuple[float, ...] = ()


@dataclass(frozen=True)
class Call:
    kind: str
    api: str
    session: str
    began_s: float
    ended_s: float
    reference: Answer
    #: Or why there is none.
    answer: Answer | str


@dataclass(frozen=True)
class Fault:
    node: str
    kind: Literal["kill", "freeze", "brief freeze"]
    length_s: float


@dataclass(frozen=True)
class Strike:
    fault: Fault
    at_s: float
    #: Whether calls were seen on the worker that was struck, or queued when another node was.
    was_aimed: bool


@dataclass(frozen=True)
class Sample:
    at_s: float
    #: A node, or `cluster` for the gateway's metrics.
    source: str
    #: How often the node has been restarted.
    life: int
    #: No fault was under way, and every link was up.
    is_calm: bool
    values: dict[str, float]


@dataclass
class Run:
    began: float = field(default_factory=time.monotonic)
    duration_s: float = 0
    calls: list[Call] = field(default_factory=list)
    strikes: list[Strike] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    #: The gauges of work under way, once the load has stopped.
    at_rest: dict[str, float] = field(default_factory=dict)
    mishaps: list[str] = field(default_factory=list)

    def now_s(self) -> float:
        return time.monotonic() - self.began
