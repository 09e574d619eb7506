"""The risk of a device that predicts the most frequent class of S shots.

By Hoeffding's inequality it is at most risk(γ) + (K − 1) exp(−S γ² / 2). The margin γ comes from
a fixed list that is paid for in δ, so the bound holds for every S at once.
"""

import bisect
import math
from collections.abc import Callable

import numpy as np

# From a margin γ and a δ to a bound on P[f_y ≤ γ + max f_k].
MarginBound = Callable[[float, float], float]

MARGINS = 2.0 ** (np.arange(-63, 1) / 4)

# What `shots_needed` gives up: this much to the margin, and this much again to the vote.
_ALLOWANCE = 0.01


def vote_error(margin: float, shots: int, classes: int) -> float:
    """A bound on the chance that the vote fails on a state whose margin exceeds `margin`."""
    return (classes - 1) * math.exp(-shots * margin**2 / 2)


def best_margin(bound: MarginBound, classes: int, shots: int, delta: float) -> tuple[float, float]:
    """The listed margin with the least bound on the vote's risk, and the bound at that margin."""
    tails = np.array([vote_error(margin, shots, classes) for margin in MARGINS])
    # Once the vote is all but certain, a larger margin only adds risk.
    last = min(int((tails > 1e-4).sum()), MARGINS.size - 1)
    least, best = math.inf, (0.0, 1.0)
    for margin, tail in zip(MARGINS[last::-1], tails[last::-1], strict=True):
        if least < math.inf and tail >= min(least, 1):
            break
        risk = bound(margin, delta / MARGINS.size)
        if risk + tail < least:
            least, best = risk + tail, (float(margin), risk)
    return best


def shots_needed(bound: MarginBound, classes: int, delta: float) -> int | None:
    """Shots that come within 0.02 of the bound for unlimited shots; None if that is vacuous."""

    def risk(margin: float) -> float:
        return bound(margin, delta / MARGINS.size)

    target = risk(MARGINS[0]) + _ALLOWANCE
    if target + _ALLOWANCE >= 1:
        return None
    margin = MARGINS[bisect.bisect_right(MARGINS, target, lo=1, key=risk) - 1]
    return math.ceil(2 * math.log((classes - 1) / _ALLOWANCE) / margin**2)
