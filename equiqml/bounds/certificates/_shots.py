"""The risk of a device that predicts the most frequent class of S shots.

The vote fails with a chance F(g) that falls as the margin g grows. So its risk is P[g ≤ U], for a
random U with P[U ≥ g] = F(g), and a bound on margins gives one on the vote in two ways:

- The exact vote uses U itself. It holds for one S, fixed beforehand.
- Hoeffding's inequality gives risk(γ) + (K − 1) exp(−S γ² / 2), for γ from a fixed list.
"""

import bisect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from equiqml._core import private_stream
from equiqml.bounds._binomial import binomial_tail

# From a margin γ, or one for each row, and a δ to a bound on P[f_y ≤ γ + max f_k].
MarginBound = Callable[[Any, float], float]

MARGINS = 2.0 ** (np.arange(-63, 1) / 4)
# A report picks its count of shots from these, and pays for that.
BUDGETS = (1, 3, 5, 7, *(n * 10**power for power in range(10) for n in (10, 15, 20, 30, 50, 70)))

# What `shots_needed` gives up against unlimited shots.
_ALLOWANCE = 0.02
# The values that U is rounded up to, in units of 1/√S.
_STEPS = np.arange(-72, 113) / 16
# Beyond this the binomial tail loses its digits.
_MOST_EXACT_SHOTS = 10**12


class Majority(NamedTuple):
    """The majority vote of `shots` shots among `classes` classes. A tie is an error.

    `digest` is that of the data. It keys the draws, so that they vary from sample to sample.
    """

    shots: int
    classes: int
    digest: str

    def failure(self, margins: np.ndarray) -> np.ndarray:
        """F. For two classes it is exact, and else Chernoff's bound for each rival."""
        if self.classes == 2 and self.shots <= _MOST_EXACT_SHOTS:
            return binomial_tail(self.shots // 2, self.shots, (1 + margins) / 2)
        with np.errstate(divide="ignore"):
            each = np.exp(self.shots / 2 * np.log1p(-(margins.clip(0) ** 2)))
        return np.minimum((self.classes - 1) * each, 1)

    def margins(self) -> tuple[np.ndarray, np.ndarray]:
        """The values of U, rounded up and rising to ∞, and their chances."""
        values = np.unique((_STEPS / math.sqrt(self.shots)).clip(-1, 1))
        chances = -np.diff(np.minimum.accumulate([1, *self.failure(values), 0]))
        return np.append(values, np.inf)[chances > 0], chances[chances > 0]

    def drawn_margins(self, rows: int) -> np.ndarray:
        """A U for each row. A row and its U are one independent sample."""
        values, chances = self.margins()
        draws = private_stream("votes", 0, self.digest).random(rows)
        return values[chances.cumsum()[:-1].searchsorted(draws)]


class VoteBound(NamedTuple):
    """`bound(margin, delta) + tail` bounds the risk of a vote."""

    risk: float
    margin: Any
    delta: float
    tail: float

    @property
    def listed_margin(self) -> float:
        """γ, or 0 for the exact vote."""
        return 0.0 if np.ndim(self.margin) else self.margin


def vote_error(margin: float, shots: float, classes: int) -> float:
    """A bound on the chance that the vote fails on a state whose margin exceeds `margin`."""
    return (classes - 1) * math.exp(-shots * margin**2 / 2)


def at_margin(bound: MarginBound, margin: float, vote: Majority | None, delta: float) -> VoteBound:
    """Hoeffding's form at one margin, or without a `vote` the bound itself."""
    tail = vote_error(margin, vote.shots, vote.classes) if vote else 0.0
    return VoteBound(bound(margin, delta) + tail, margin, delta, tail)


def best_margin(bound: MarginBound, vote: Majority, delta: float, rival: VoteBound) -> VoteBound:
    """Hoeffding's form at the best listed margin, unless `rival` is no larger."""
    tails = np.array([vote_error(margin, vote.shots, vote.classes) for margin in MARGINS])
    # Once the vote is all but certain, a larger margin only adds risk.
    last = min(int((tails > 1e-4).sum()), MARGINS.size - 1)
    floor, best = bound(0.0, delta / MARGINS.size), rival
    for margin, tail in zip(MARGINS[last::-1], tails[last::-1], strict=True):
        if floor + tail >= min(best.risk, 1):
            break
        found = at_margin(bound, float(margin), vote, delta / MARGINS.size)
        best = found if found.risk < best.risk else best
    return best


class CountedRows(NamedTuple):
    """A `bound` that counts which of so many `rows` of some data have too low a margin."""

    bound: MarginBound
    rows: int
    classes: int
    digest: str

    def at(self, margin: float, shots: int | None, delta: float) -> VoteBound:
        """The form that the arguments of `certify` ask for. Of two, each gets half of δ."""
        vote = Majority(shots, self.classes, self.digest) if shots else None
        if margin or not vote:
            return at_margin(self.bound, margin, vote, delta)
        return best_margin(self.bound, vote, delta / 2, self._exact(vote.shots, delta / 2))

    def at_needed_shots(self, delta: float) -> tuple[int | None, VoteBound | None]:
        """`shots_needed`, and the bound there, which pays for that choice."""
        shots = shots_needed(lambda *a: self._exact(*a).risk, self.bound, delta)
        return shots, self._exact(shots, delta / len(BUDGETS)) if shots else None

    def _exact(self, shots: int, delta: float) -> VoteBound:
        margins = Majority(shots, self.classes, self.digest).drawn_margins(self.rows)
        return VoteBound(self.bound(margins, delta), margins, delta, 0.0)


def shots_needed(
    risk: Callable[[int, float], float], bound: MarginBound, delta: float
) -> int | None:
    """Listed shots whose `risk` comes within 0.02 of the `bound` for unlimited ones, if any.

    Both are taken at δ / len(BUDGETS), which pays for the choice.
    """
    share = delta / len(BUDGETS)
    if (target := bound(0.0, share) + _ALLOWANCE) >= 1:
        return None
    index = bisect.bisect_left(BUDGETS, True, key=lambda shots: risk(shots, share) <= target)
    return BUDGETS[index] if index < len(BUDGETS) else None
