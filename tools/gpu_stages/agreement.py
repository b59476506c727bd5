"""Whether two computations of the same thing agree."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

#: How many of the likeliest tokens are compared at each position.
TOP_TOKENS = 20
#: Between two of the server's own answers. Rounding comes to about 0.03 on the random checkpoint, and losing
#: half of the context to 0.25 or more.
TOLERANCE = 0.12


def rms(differences: Sequence[float]) -> float:
    return math.sqrt(fmean(difference**2 for difference in differences))


def distance(left: Sequence[Mapping[str, float]], right: Sequence[Mapping[str, float]]) -> float:
    """Between the likeliest tokens' log-probabilities in two greedy replies, for as long as they have the
    same context: near a tie, rounding may choose another token."""
    differences: list[float] = []
    for one, other in zip(left, right, strict=True):
        common = one.keys() & other.keys()
        if len(common) < TOP_TOKENS / 4:
            return math.inf
        differences += (one[token] - other[token] for token in common)
        if next(iter(one)) != next(iter(other)):
            break
    return rms(differences)
