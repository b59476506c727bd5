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
    #: Or the error.
    answer: Answer | str


@dataclass(frozen=True)
class Fault:
    node: str
    kind: Literal["kill", "freeze", "brief freeze"]
    length_s: float


@dataclass(frozen=True)
class InjectedFault:
    fault: Fault
    at_s: float
    #: Whether the worker was running calls or, for any other node, calls were queued.
    was_under_load: bool


@dataclass(frozen=True)
class Sample:
    at_s: float
    #: A node, or `cluster` for the gateway's metrics.
    source: str
    #: How often the node has been restarted.
    incarnation: int
    #: No fault was under way, and every link was up.
    is_healthy: bool
    values: dict[str, float]


@dataclass
class Run:
    began: float = field(default_factory=time.monotonic)
    duration_s: float = 0
    calls: list[Call] = field(default_factory=list)
    faults: list[InjectedFault] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    #: The gauges of work in flight, after the load has stopped.
    idle_gauges: dict[str, float] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def now_s(self) -> float:
        return time.monotonic() - self.began
