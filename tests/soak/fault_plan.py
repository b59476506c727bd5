"""Plans which node gets which fault, and in what order."""

import random

from .layout import NODE_GROUPS
from .records import Fault

#: A link goes down after 2.5 to 2.75 s of silence. A freeze outlasts that, and a brief one does not.
LENGTHS_S = {"kill": (1, 5), "freeze": (4, 8), "brief freeze": (0.5, 2)}


def plan_faults(count: int, rng: random.Random) -> list[Fault]:
    """A restart would hide a leak, so one group is killed only in the first half, and the other only in the
    second. From 12 faults on, every node is both killed and frozen; from 14, some freezes are brief."""

    def half(length: int, killed: tuple[str, ...], frozen: tuple[str, ...]) -> list[Fault]:
        faults: list[Fault] = []
        while len(faults) < length:
            faults += [
                *(Fault(node, "kill", rng.uniform(*LENGTHS_S["kill"])) for node in killed),
                *(Fault(node, "freeze", rng.uniform(*LENGTHS_S["freeze"])) for node in frozen),
                Fault(rng.choice(killed + frozen), "brief freeze", rng.uniform(*LENGTHS_S["brief freeze"])),
            ]
        return rng.sample(faults[:length], length)

    first, second = rng.sample(NODE_GROUPS, 2)
    return half(count // 2, first, second) + half(count - count // 2, second, first)
