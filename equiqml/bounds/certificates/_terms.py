"""The terms of the certificate, written once for training and for certifying.

The posterior adds Gaussian noise of scale σ to the centred effects. The noise has one more
setting, its level in [0, 15]: the prior's width r = 2^(level/2) when plain, and the cut-off
ε = 2^(−2 level) when shaped. The grid takes whole levels, and training any.
"""

import abc
import math
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np
import scipy.linalg
import scipy.special

from equiqml._core import Array, is_traced, namespace
from equiqml.algebra import (
    AbstractTwirledStates,
    Blocks,
    Commutant,
    CoordinateStates,
    by_chunks,
    take,
)
from equiqml.models import gaps, with_last
from groups import require_memory

SIGMAS = 2.0 ** (-np.arange(-8, 88) / 4)
LEVELS = np.arange(16.0)
THETAS = np.arange(13) / 4
GRID_SIZE = SIGMAS.size * LEVELS.size * THETAS.size

# Directions weaker than this are rounding noise. They keep their full noise, as if unseen.
_WEAKEST_DIRECTION = 1e-12
_ROWS = 2048
# Below this share of a state's features, two classes tie in every model, up to rounding.
_TIED = 1e-12


class AbstractNoise(eqx.Module):
    """The shape of the posterior and the prior, and what each sample sees of it."""

    @property
    def shaped(self) -> bool:
        return False

    @abc.abstractmethod
    def variances(self, level: Array) -> Array:
        """(N,), or (N, K − 1): s² / 2σ², where s is the deviation of a sample's f_y − f_k."""

    def losses(self, scores: Array, theta: Array) -> Array:
        """(..., N): at least each sample's loss under the posterior, from its standard scores."""
        return posterior_losses(scores, theta)

    @abc.abstractmethod
    def divergence(self, level: Array, distance: Array, classes: int) -> Array:
        """KL(posterior ‖ prior), where `distance` is w / σ²."""

    def training_level(self, distance: Array, classes: int, free: Array) -> Array:
        """The level to train at, where `free` is a real number that training moves."""
        return LEVELS[-1] * jax.nn.sigmoid(free)

    @abc.abstractmethod
    def rows(self, rows: Any) -> Self:
        """The same noise, for some of the samples."""


class PlainNoise(AbstractNoise):
    """The same noise in each of the p directions of the commutant."""

    purity: Array
    dimension: float = eqx.field(static=True)

    def variances(self, level: Array) -> Array:
        return self.purity

    def divergence(self, level: Array, distance: Array, classes: int) -> Array:
        r_sq = 2.0**level
        widening = 1 / r_sq - 1 + level * math.log(2)
        return ((classes - 1) * self.dimension * widening + distance / r_sq) / 2

    def training_level(self, distance: Array, classes: int, free: Array) -> Array:
        """The level of least divergence: r² = 1 + w / (σ² (K − 1) p)."""
        xp = namespace(distance)
        return xp.minimum(xp.log2(1 + distance / ((classes - 1) * self.dimension)), LEVELS[-1])

    def rows(self, rows: Any) -> Self:
        return type(self)(self.purity[rows], self.dimension)


class ShapedNoise(AbstractNoise):
    """Less noise along the directions e_i in which unlabelled states vary."""

    # λ_i / λ_max, then ⟨e_i, φ(x)⟩² for each sample, then what is left of its purity.
    spectrum: Array
    overlaps: Array
    remainder: Array

    @property
    def shaped(self) -> bool:
        return True

    @classmethod
    def fitted(cls, states: AbstractTwirledStates, unlabelled: AbstractTwirledStates) -> Self:
        dimension, count = states.commutant.dimension, len(unlabelled)
        require_memory(
            f"Shaping the noise of {len(states)} samples with {count} unlabelled states",
            min(dimension, count) * max(2 * min(dimension, count), len(states)),
            itemsize=8,
            remedy="Pass fewer `unlabelled` states.",
        )
        if dimension <= count:
            moments = np.zeros((dimension, dimension))
            for start in range(0, count, _ROWS):
                vectors = take(unlabelled, slice(start, start + _ROWS)).coordinates()
                moments += vectors.T @ vectors
            values, directions = _leading_eigenpairs(moments)
            projections = by_chunks(states, dimension, lambda part: part.coordinates() @ directions)
        else:
            values, mixtures = _leading_eigenpairs(unlabelled.kernel(unlabelled))
            projections = states.kernel(unlabelled) @ (mixtures / np.sqrt(values))
        overlaps = projections**2
        remainder = np.maximum(states.purity() - overlaps.sum(axis=1), 0)
        return cls(values / values.max(), overlaps, remainder)

    def variances(self, level: Array) -> Array:
        return self.overlaps @ self._shrinkage(level) + self.remainder

    def divergence(self, level: Array, distance: Array, classes: int) -> Array:
        shrinkage = self._shrinkage(level)
        narrowing = (shrinkage - 1 - namespace(shrinkage).log(shrinkage)).sum()
        return ((classes - 1) * narrowing + distance) / 2

    def rows(self, rows: Any) -> Self:
        return type(self)(self.spectrum, self.overlaps[rows], self.remainder[rows])

    def _shrinkage(self, level: Array) -> Array:
        return 1 / (1 + self.spectrum * 4.0**level)


class MovingNoise(AbstractNoise):
    """Noise on the space V of effects that move with the classes.

    Each gap is one functional on V, as the only gap of two invariant classes is, and `each` is that
    noise. The gaps of a sample have the covariance σ²C, which may have entries of either sign.
    """

    each: AbstractNoise
    # (N,): whether no entry of C is negative, and whether one on its diagonal is zero.
    is_aligned: Array
    is_tied: Array

    @property
    def shaped(self) -> bool:
        return self.each.shaped

    @classmethod
    def of(cls, states: Any, labels: np.ndarray, unlabelled: AbstractTwirledStates | None) -> Self:
        moves = states.commutant.moves
        gram = moves.gram(states)
        covariances = _differences(_differences(gram, labels).mT, labels)
        variances = covariances.diagonal(0, 1, 2)
        ties = variances <= _TIED * gram.trace(0, 1, 2)[:, None]
        if unlabelled is None:
            each = PlainNoise(np.where(ties, 1, variances / 2), float(moves.dimension))
            return cls(each, (covariances >= 0).all(axis=(1, 2)), ties.any(axis=1))
        # Less their mean over the classes, the features lie in V.
        others = moves.features(unlabelled)
        others -= others.mean(axis=1, keepdims=True)
        pairs = _differences(moves.features(states), labels) / 2**0.5
        space = _Coordinates(pairs.shape[2])
        flat = (CoordinateStates(a.reshape(-1, *space), space) for a in (pairs, others))  # type: ignore[arg-type]
        fitted = ShapedNoise.fitted(*flat)
        overlaps = fitted.overlaps.reshape(*ties.shape, -1)
        shaped = ShapedNoise(fitted.spectrum, overlaps, fitted.remainder.reshape(ties.shape) + ties)
        # The signs of C would depend on the level, so the union bound serves throughout.
        return cls(shaped, np.zeros(len(ties), bool), ties.any(axis=1))

    def variances(self, level: Array) -> Array:
        return self.each.variances(level)

    def losses(self, scores: Array, theta: Array) -> Array:
        xp, misses = namespace(scores, theta), normal_cdf(theta - scores)
        union, product = xp.minimum(misses.sum(axis=-1), 1), 1 - (1 - misses).prod(axis=-1)
        is_aligned, is_tied = (
            xp.broadcast_to(a, union.shape) for a in (self.is_aligned, self.is_tied)
        )
        return xp.where(is_tied, 1, xp.where(is_aligned, product, union))

    def divergence(self, level: Array, distance: Array, classes: int) -> Array:
        return self.each.divergence(level, distance, 2)

    def training_level(self, distance: Array, classes: int, free: Array) -> Array:
        return self.each.training_level(distance, 2, free)

    def rows(self, rows: Any) -> Self:
        return type(self)(self.each.rows(rows), self.is_aligned[rows], self.is_tied[rows])


class _Coordinates(NamedTuple):
    """Stands in for the commutant of plain vectors."""

    dimension: int


def _differences(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`gaps`, along the second axis of (N, K, M)."""
    count, classes, width = values.shape
    found = gaps(values.mT.reshape(-1, classes), labels.repeat(width))
    return found.reshape(count, width, -1).mT


def noise_of(
    states: AbstractTwirledStates, labels: np.ndarray, unlabelled: AbstractTwirledStates | None
) -> AbstractNoise:
    if states.commutant.moves:
        return MovingNoise.of(states, labels, unlabelled)
    if unlabelled is None:
        return PlainNoise(states.purity(), float(states.commutant.dimension))
    return ShapedNoise.fitted(states, unlabelled)


def normal_cdf(values: Array) -> Array:
    return (jax.scipy.special if is_traced(values) else scipy.special).ndtr(values)


def standard_scores(gaps: Array, sigma: Array, variances: Array) -> Array:
    """(N, K − 1): each gap in units of its deviation s = σ √(2 variance)."""
    return gaps / (sigma * (2 * variances) ** 0.5).reshape(len(variances), -1)


def posterior_losses(scores: Array, theta: Array) -> Array:
    """(N,). By Slepian's inequality their mean q is at least the posterior's empirical loss."""
    return 1 - normal_cdf(scores - theta).prod(axis=-1)


def budget(divergence: Array, samples: Array, delta: Array) -> Array:
    """The right side of Maurer's inequality, with a union over the grid."""
    log = namespace(samples, delta).log
    return (divergence + log(2 * samples**0.5 * GRID_SIZE) - log(delta)) / samples


def weight(commutant: Commutant, effects: Blocks, centre: Blocks | None = None) -> Array:
    """w = Σ_k ‖M_k − M0_k‖_F² over all K classes, where M0 is I/K without a `centre`."""
    if centre is not None:
        effects = tuple(block - origin for block, origin in zip(effects, centre, strict=True))
    return commutant.norm_sq(tuple(with_last(block, axis=0) for block in effects))


def _leading_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = scipy.linalg.eigh(matrix, overwrite_a=True, driver="evd")
    kept = values > _WEAKEST_DIRECTION * values[-1]
    return values[kept], vectors[:, kept]
