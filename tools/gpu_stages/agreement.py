"""Measures how far apart two sets of logprobs are."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

#: How many of the likeliest tokens are compared at each position.
TOP_TOKENS = 20
#: The distance allowed between two of the server's own answers. On the random checkpoint, rounding gives
#: about 0.03, and losing half of the context gives 0.25 or more.
TOLERANCE = 0.12


def rms(differences: Sequence[float]) -> float:
    return math.sqrt(fmean(difference**2 for difference in differences))


def distance(left: Sequence[Mapping[str, float]], right: Sequence[Mapping[str, float]]) -> float:
    """The RMS difference of two greedy replies' top logprobs. It stops where the replies diverge, since
    near a tie, rounding may choose another token."""
    differences: list[float] = []
    for one, other in zip(left, right, strict=True):
        common = one.keys() & other.keys()
        if len(common) < TOP_TOKENS / 4:
            return math.inf
        differences += (one[token] - other[token] for token in common)
        if next(iter(one)) != next(iter(other)):
            break
    return rms(differences)
