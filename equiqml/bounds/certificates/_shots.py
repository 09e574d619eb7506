"""The risk of a device that predicts the most frequent class of S shots.

By Hoeffding's inequality it is at most risk(γ) + (K − 1) exp(−S γ² / 2). The margin γ comes from
a fixed list that is paid for in δ, so the bound holds for every S at once.
"""

import bisect
import math

import numpy as np

from equiqml.bounds.certificates._grid import Evidence, GridPoint

MARGINS = 2.0 ** (np.arange(-63, 1) / 4)

# What `shots_needed` gives up: this much to the margin, and this much again to the vote.
_ALLOWANCE = 0.01


def vote_error(margin: float, shots: int, classes: int) -> float:
    """A bound on the chance that the vote fails on a state whose margin exceeds `margin`."""
    return (classes - 1) * math.exp(-shots * margin**2 / 2)


def best_margin(evidence: Evidence, shots: int, delta: float) -> tuple[float, GridPoint]:
    """The listed margin with the least bound on the vote's risk, and its grid point."""
    tails = np.array([vote_error(margin, shots, evidence.classes) for margin in MARGINS])
    # Once the vote is all but certain, a larger margin only adds risk.
    last = min(int((tails > 1e-4).sum()), MARGINS.size - 1)
    best: tuple[float, float, GridPoint] | None = None
    for margin, tail in zip(MARGINS[last::-1], tails[last::-1], strict=True):
        if best is not None and tail >= min(best[0], 1):
            break
        point = evidence.best(margin, delta / MARGINS.size)
        if best is None or point.bound + tail < best[0]:
            best = point.bound + tail, float(margin), point
    assert best is not None
    return best[1:]


def shots_needed(evidence: Evidence, delta: float) -> int | None:
    """Shots that come within 0.02 of the bound for unlimited shots; None if that is vacuous."""

    def bound(margin: float) -> float:
        return evidence.best(margin, delta / MARGINS.size).bound

    target = bound(MARGINS[0]) + _ALLOWANCE
    if target + _ALLOWANCE >= 1:
        return None
    margin = MARGINS[bisect.bisect_right(MARGINS, target, lo=1, key=bound) - 1]
    return math.ceil(2 * math.log((evidence.classes - 1) / _ALLOWANCE) / margin**2)
