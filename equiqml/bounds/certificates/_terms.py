"""The terms of the certificate, written once for training and for certifying.

The posterior adds Gaussian noise of scale σ to the centred effects. The noise has one more
setting, its level in [0, 15]: the prior's width r = 2^(level/2) when plain, and the cut-off
ε = 2^(−2 level) when shaped. The grid takes whole levels, and training any.
"""

import abc
import math
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np
import scipy.linalg
import scipy.special

from equiqml._core import Array, is_traced, namespace
from equiqml.algebra import AbstractTwirledStates, Blocks, Commutant, by_chunks, take
from equiqml.models import with_last
from groups import require_memory

SIGMAS = 2.0 ** (-np.arange(-8, 88) / 4)
LEVELS = np.arange(16.0)
THETAS = np.arange(13) / 4
GRID_SIZE = SIGMAS.size * LEVELS.size * THETAS.size

# Directions weaker than this are rounding noise. They keep their full noise, as if unseen.
_WEAKEST_DIRECTION = 1e-12
_ROWS = 2048


class AbstractNoise(eqx.Module):
    """The shape of the posterior and the prior, and what each sample sees of it."""

    shaped: ClassVar[bool] = False

    @abc.abstractmethod
    def variances(self, level: Array) -> Array:
        """(N,): s² / 2σ², where s is the deviation of a sample's f_y − f_k."""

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

    shaped: ClassVar[bool] = True

    # λ_i / λ_max, then ⟨e_i, φ(x)⟩² for each sample, then what is left of its purity.
    spectrum: Array
    overlaps: Array
    remainder: Array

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


def noise_of(
    states: AbstractTwirledStates, unlabelled: AbstractTwirledStates | None
) -> AbstractNoise:
    if unlabelled is None:
        return PlainNoise(states.purity(), float(states.commutant.dimension))
    return ShapedNoise.fitted(states, unlabelled)


def normal_cdf(values: Array) -> Array:
    return (jax.scipy.special if is_traced(values) else scipy.special).ndtr(values)


def standard_scores(gaps: Array, sigma: Array, variances: Array) -> Array:
    """(N, K − 1): each gap in units of its deviation s = σ √(2 variance)."""
    return gaps / (sigma * (2 * variances) ** 0.5)[:, None]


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
