"""A model's evidence, and the grid point that makes the most of it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from equiqml.algebra import Blocks, Commutant, take
from equiqml.bounds._binomial import binomial_bound
from equiqml.bounds._kl import kl_ceiling, kl_inverse
from equiqml.bounds.certificates import _terms as terms
from equiqml.bounds.certificates._norms import grid_share, in_norms, sigmas_for
from equiqml.bounds.certificates._symmetry import certified_commutant
from equiqml.data import Dataset, checked_unlabelled
from equiqml.models import Model, gaps, with_last
from groups import Representation

# Effects this close to those of the prior, in Frobenius norm, are the prior up to rounding.
_AT_PRIOR = 1e-10
# Only picks the norm. The bound holds whichever is picked.
_CHOOSING_DELTA = 0.05


class GridPoint(NamedTuple):
    bound: float
    posterior_loss: float
    kl: float
    sigma: float
    level: float
    theta: float


@dataclasses.dataclass(frozen=True)
class Evidence:
    """All that the certificate needs to know of a model and its sample."""

    gaps: np.ndarray
    noise: terms.AbstractNoise
    weight: float
    commutant: Commutant
    purity: float
    learned_prior: bool
    # That of the data, which keys the draws of a vote.
    digest: str
    # How many norms were tried.
    norms: int = 1
    # The share of δ that pays for the exact binomial bound on the prior itself.
    binomial_share: float = 0.0

    @classmethod
    def collect(
        cls,
        model: Model,
        data: Dataset,
        symmetry: bool | Representation,
        unlabelled: Any,
        norm: str | None = None,
        *,
        prior: Sequence[np.ndarray] | None = None,
        rows: Any = slice(None),
    ) -> Self:
        """The evidence in these `rows`, for a prior centred on these blocks or else on I/K."""
        centre = None if prior is None else model.commutant.stack(prior)
        tried = in_norms(certified_commutant(model, symmetry, centre), model.commutant, norm)
        found = [cls._in_norm(one, model, data, unlabelled, centre, rows) for one in tried]
        if len(found) == 1:
            return found[0]
        paid = (dataclasses.replace(evidence, norms=len(found)) for evidence in found)
        return min(paid, key=lambda evidence: evidence.bound(0, _CHOOSING_DELTA))

    @classmethod
    def _in_norm(
        cls,
        commutant: Commutant,
        model: Model,
        data: Dataset,
        unlabelled: Any,
        centre: Blocks | None,
        rows: Any,
    ) -> Self:
        own, effects = model.commutant, model.centred_effects()
        states = data.inputs.twirled(commutant)
        # Against all of the data, since a copy of it is harder to tell from a part.
        others = checked_unlabelled(unlabelled, data, states)
        seen = states if commutant == own or commutant.block_norm else data.inputs.twirled(own)
        scores, states = with_last(seen.expectations(effects), axis=1)[rows], take(states, rows)
        noise = terms.noise_of(states, data.labels[rows], others)
        return cls(
            gaps=gaps(scores, data.labels[rows]),
            noise=noise,
            weight=float(terms.weight(seen.commutant, effects, centre)),
            commutant=commutant,
            purity=float(np.mean(noise.variances(0.0) if commutant.moves else states.purity())),
            learned_prior=centre is not None,
            digest=data.digest,
        )

    @property
    def classes(self) -> int:
        return self.gaps.shape[1] + 1

    @property
    def shaped(self) -> bool:
        return self.noise.shaped

    def bound(self, margin: float, delta: float) -> float:
        return self.best(margin, delta).bound

    def best(self, margin: Any, delta: float) -> GridPoint:
        """The least bound on P[f_y ≤ margin + max f_k] of all candidates, not yet capped at 1.

        `margin` may also hold one for each row, drawn independently of the data.
        """
        point = self._best_on_grid(margin, delta)
        if not self.binomial_share or self.weight > _AT_PRIOR**2:
            return point
        # The two models' margins differ by at most 2 _AT_PRIOR, here and on fresh samples.
        wrong = self.gaps.min(axis=1) <= margin + 4 * _AT_PRIOR
        bound = binomial_bound(int(wrong.sum()), len(wrong), self.binomial_share * delta)
        return min(point, GridPoint(bound, float(wrong.mean()), 0.0, 0.0, 0.0, 0.0))

    def grid(self, delta: float) -> tuple[np.ndarray, float]:
        """The values of σ, and the δ to give `terms.budget` on them."""
        share = (1 - self.binomial_share) * grid_share(self.commutant, self.norms)
        return sigmas_for(self.commutant), share * delta

    def _best_on_grid(self, margin: Any, delta: float) -> GridPoint:
        sigmas, delta = self.grid(delta)
        distances = self.weight / sigmas**2
        divergences = np.array(
            [self.noise.divergence(level, distances, self.classes) for level in terms.LEVELS]
        )
        variances = [self.noise.variances(level) for level in terms.LEVELS]
        ceiling, factors, rows, losses = np.inf, terms.normal_cdf(terms.THETAS), [], []
        for sigma, kls in zip(sigmas, divergences.T, strict=True):
            # Plain noise has the same q at every level, so only its least KL can win.
            levels = np.arange(kls.size) if self.shaped else kls.argmin(keepdims=True)
            budgets = terms.budget(kls, len(self.gaps), delta)
            # No loss can bring a point below kl⁻¹(0, c) = 1 − e^(−c).
            for level in levels[~(-np.expm1(-budgets[levels]) >= ceiling)]:
                rows.append((budgets[level], kls[level], sigma, level))
                losses.append(self._losses(margin, sigma, variances[level]))
                ceiling = min(ceiling, (kl_ceiling(losses[-1], budgets[level]) / factors).min())
        bounds = kl_inverse(losses, np.array(rows)[:, :1]) / factors
        i, j = np.unravel_index(bounds.argmin(), bounds.shape)
        return GridPoint(*map(float, (bounds[i, j], losses[i][j], *rows[i][1:], terms.THETAS[j])))

    def _losses(self, margin: Any, sigma: float, variances: np.ndarray) -> np.ndarray:
        scores = terms.standard_scores(self.gaps - np.reshape(margin, (-1, 1)), sigma, variances)
        return self.noise.losses(scores[None], terms.THETAS[:, None, None]).mean(axis=1)
