"""Training towards parameters that are cheap to describe. It cannot affect a bound's validity."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.special

from equiqml._core import Array
from equiqml.data import Dataset
from equiqml.models import AbstractModel, Model
from equiqml.training._descent import Scalars, Schedule, descend
from equiqml.training._objectives import AbstractScoreObjective

_SHAKE_STEPS, _SHAKE_RATE = 300, 0.8
_SETTLING = 150, 0.08
_SPARSE_STEPS, _SPARSE_RATE = 200, 0.03
_REPAIR_STEPS, _REPAIR_RATE = 25, 0.01
_NEGLIGIBLE = 0.03
# The shares of the parameters that are on the grid after each stage of rounding.
_STAGES = (0.35, 0.6, 0.75, 0.87, 0.95, 1)
_BATCH = 256
_SHARPNESSES = 2.0 ** np.arange(0, 6.5, 0.5)


class _TuningLoss(AbstractScoreObjective):
    """A smooth form of the certified loss, plus Σ `penalties` · (sin²(θ/2) + 10⁻⁴)^¼.

    It takes the model in the units of the grid, and moves only the `free` parameters.
    """

    sharpness: Array
    units: Array
    penalties: Array
    free: Array

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        values = model.flattened()
        values = jnp.where(self.free, values, jax.lax.stop_gradient(values))
        scores = self.sharpness * model.unflattened(values * self.units).scores(self.batch)
        if model.classes is None:
            misses = scores - self.sharpness * self.answers.reshape(scores.shape)
            # Flat far out like the clipped loss, but never without a slope.
            losses = jnp.log1p(misses**2).mean(axis=1)
        else:
            losses = optax.softmax_cross_entropy_with_integer_labels(scores, self.answers)
            losses = losses.reshape(len(weights), -1).sum(axis=1)
        return weights @ losses + self.penalties @ (jnp.sin(values / 2) ** 2 + 1e-4) ** 0.25


@dataclasses.dataclass(frozen=True)
class Tuner:
    """Its methods take and give all the parameters as one vector, in the units of the grid."""

    model: Any
    loss: _TuningLoss
    scores: Callable[[np.ndarray], np.ndarray]
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        model: AbstractModel,
        data: Dataset,
        scale: float | None,
        units: np.ndarray,
        scores: Callable[..., Array],
    ) -> Self:
        batch = model.prepare(data.inputs, data.features, min(len(data), _BATCH))
        sharpness = np.float64(1 / (scale or 1))
        loss = _TuningLoss(batch, data.answers, sharpness, units, 0 * units, units > 0)
        return cls(model, loss, scores, np.random.default_rng(0))

    def shaken(self, values: np.ndarray) -> np.ndarray:
        """Trained with steps large enough to leave a local minimum, and then settled."""
        return self._trained(self._trained(values, _SHAKE_STEPS, _SHAKE_RATE), *_SETTLING)

    def sparsened(self, values: np.ndarray, strength: float) -> np.ndarray:
        """Trained with a pull towards 0, and with the parameters that got there set to 0."""
        others = jax.tree.map(np.zeros_like, {"gain": self.model.gain, "bias": self.model.bias})
        pulled = jax.tree.map(np.ones_like, self.model).with_fields(**others).flattened()
        penalties = pulled * strength / len(self.loss.answers)
        values = self._trained(values, _SPARSE_STEPS, _SPARSE_RATE, penalties=penalties)
        return np.where(
            pulled * (np.abs(np.sin(values / 2)) < _NEGLIGIBLE / 2), _nearest(values, 0), values
        )

    def onto_grid(self, values: np.ndarray, bits: int) -> np.ndarray:
        """Round those nearest to the grid first, and let the others make up for it."""
        free = values != 0
        count = free.sum()
        for share in _STAGES:
            nearest = _nearest(values, bits)
            order = np.argsort(np.where(free, -np.abs(values - nearest), np.inf))
            free = np.isin(np.arange(len(free)), order[: round((1 - share) * count)])
            values = np.where(free, values, nearest)
            if free.any():
                values = self._trained(values, _REPAIR_STEPS, _REPAIR_RATE, free=free)
        return values

    def _trained(self, values: np.ndarray, steps: int, rate: float, **fields: Any) -> np.ndarray:
        if self.model.classes:
            fields["sharpness"] = _sharpness(self.scores(values), self.loss.answers)
        loss = dataclasses.replace(self.loss, **fields)
        schedule = Schedule(steps, rate, _BATCH, self.rng, progress=False, callback=None)
        # Zeros can make a layer singular, and the other candidates are still there.
        with contextlib.suppress(ValueError):
            model = self.model.unflattened(values)
            return descend(model, loss, len(loss.answers), schedule, "Tuning").flattened()
        return values


def _nearest(values: np.ndarray, bits: int) -> np.ndarray:
    step = 2 * np.pi / 2**bits
    return np.round(values / step) * step


def _sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """The factor on the scores that gives the least cross-entropy, within a fixed range."""
    scores, labels = scores.reshape(labels.size, -1), labels.ravel()
    factors = _SHARPNESSES / (np.ptp(scores, axis=1).mean() or 1) / 2
    logits = scipy.special.log_softmax(factors[:, None, None] * scores[None], axis=2)
    return factors[logits[:, np.arange(len(labels)), labels].sum(axis=1).argmax()]
