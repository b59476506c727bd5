"""The stages, the most important first."""

from collections.abc import Callable
from dataclasses import dataclass

from . import answers, kernels, speed, traffic, transfers
from .harness import Harness

#: For a whole run, which leaves time to unpack the archive and to print the table within 8 minutes.
TIME_LIMIT_S = 465


@dataclass(frozen=True)
class Stage:
    name: str
    run: Callable[[Harness], None]
    #: The part of the time limit after which it is ended. The parts add up to more than the whole, so that a
    #: stage may be slower than expected, and one that hangs still leaves time for others.
    max_time_share: float
    needs_model: bool = True


STAGES = (
    Stage("kernels", kernels.run, 0.16, needs_model=False),
    Stage("answers", answers.run, 0.35),
    Stage("traffic", traffic.run, 0.3),
    Stage("transfers", transfers.run, 0.3),
    Stage("speed", speed.run, 0.3),
)
