"""The PAC-Bayes certificate of a vote, whose loss is averaged over the vote's random margin U."""

import functools
import itertools

import numpy as np

from equiqml.bounds._kl import kl_inverse
from equiqml.bounds.certificates import _terms as terms
from equiqml.bounds.certificates._grid import Evidence, GridPoint
from equiqml.bounds.certificates._shots import Majority

_MOVES = list(itertools.product((-1, 0, 1), repeat=3))
_GAPS_AT_ONCE = 4096


def exact_vote(evidence: Evidence, vote: Majority, delta: float) -> GridPoint:
    """The bound at a locally best point of the grid, all of which is paid for."""
    # One draw of U for each row is cheap enough for the whole grid, and shows where to look.
    start = evidence.best(vote.drawn_margins(len(evidence.gaps)), delta)
    if start.sigma == 0:  # the binomial bound of a learned prior, which has its own share of δ
        return start
    sigmas, share = evidence.grid(delta)
    margins, chances = vote.margins()

    @functools.cache
    def loss(sigma: float, level: float, theta: float) -> float:
        variances = evidence.noise.variances(level)
        parts = np.array_split(margins[:, None, None], 1 + evidence.gaps.size // _GAPS_AT_ONCE)
        scores = (terms.standard_scores(evidence.gaps - u, sigma, variances) for u in parts)
        return chances @ np.hstack([evidence.noise.losses(s, theta).mean(axis=1) for s in scores])

    @functools.cache
    def point(*index: int) -> GridPoint:
        sigma, level, theta = (axis[i] for axis, i in zip(axes, index, strict=True))
        kl = evidence.noise.divergence(level, evidence.weight / sigma**2, evidence.classes)
        q = loss(sigma, level if evidence.shaped else 0.0, theta)
        bound = kl_inverse(q, terms.budget(kl, len(evidence.gaps), share)) / terms.normal_cdf(theta)
        return GridPoint(*map(float, (bound, q, kl, sigma, level, theta)))

    axes = (sigmas, terms.LEVELS, terms.THETAS)
    here = tuple(
        int(abs(axis - value).argmin()) for axis, value in zip(axes, start[3:], strict=True)
    )
    while True:
        near = np.clip(np.add(here, _MOVES), 0, [axis.size - 1 for axis in axes]).tolist()
        best = min(near, key=lambda index: point(*index).bound)
        if not point(*best).bound < point(*here).bound:
            return point(*here)
        here = tuple(best)
