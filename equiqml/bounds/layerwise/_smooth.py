"""The layer-wise certificate with its grid made continuous, for training."""

import dataclasses
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from equiqml._core import Array, guessing_error, namespace
from equiqml.algebra import take
from equiqml.bounds.certificates._terms import normal_cdf
from equiqml.bounds.layerwise._evidence import LayerEvidence, Samples
from equiqml.bounds.layerwise._noise import (
    choice_cost,
    confidence_cost,
    divergences,
    divisor,
    least_risk,
    least_samples,
    variances,
)
from equiqml.bounds.layerwise._stages import Stage, stages_of
from equiqml.data import Dataset
from equiqml.models import Model
from groups import Representation

# ω is trained to cover the hidden noise at this t, on all but the worst few samples.
_TAIL, _POWER = 5.0, 8
# From this many blocks on, a σ for each costs more than it saves.
_MANY_BLOCKS = 8


class SmoothLayerwiseBound(eqx.Module):
    """Catoni's form of the bound, as a function of the model and of the numbers in `start`."""

    samples: Samples
    count: float
    delta: float
    nats: float
    stages: tuple[Stage, ...] = eqx.field(static=True)
    units: tuple[int, ...] = eqx.field(static=True, default=())
    start: dict[str, Any] = eqx.field(default_factory=dict)

    @classmethod
    def of(
        cls,
        model: Model,
        data: Dataset,
        formalism: str,
        delta: float,
        symmetry: bool | Representation,
    ) -> Self:
        stages = stages_of(model, formalism, symmetry)
        nats = choice_cost(stages, list(map(_is_tied, stages))) + confidence_cost(len(data), delta)
        return cls(Samples.of(model, stages, data), float(len(data)), delta, nats, stages)

    @property
    def is_split(self) -> bool:
        """Whether a symmetry splits the first layer into blocks."""
        return len(self.stages[0].sizes) > 1

    def standing(self, model: Model) -> tuple[float, float]:
        """The model's true certificate, or 1 if that is vacuous, and the N at which it is not."""
        evidence = LayerEvidence.collect(model, self.stages, self.samples)
        risk, guessing = least_risk(evidence, self.delta)[0], guessing_error(model.classes)
        needed, _ = least_samples(evidence, self.delta, guessing)
        return risk if risk < guessing else 1.0, float(needed or np.inf)

    def starting_at(self, model: Model) -> Self:
        """The same bound, with a noise that suits this model to start from."""
        evidence = LayerEvidence.collect(model, self.stages, self.samples)
        risk, point = least_risk(evidence, self.delta)
        if risk >= (
            guessing := guessing_error(model.classes)
        ):  # The best noise for a vacuous bound drowns the model.
            point = least_samples(evidence, self.delta, guessing)[1]
        units = tuple(layer.unit for layer in point.noise)
        moved = dataclasses.replace(self, units=units)
        scales = moved._scales(evidence, np.full(len(evidence.gaps), 1 / len(evidence.gaps)))
        logs = [
            np.log(layer.sigmas(stage) / scale)[: 2 if _is_tied(stage) else None]
            for layer, stage, scale in zip(point.noise, self.stages, scales, strict=True)
        ]
        start = {
            "log_sigmas": logs,
            "theta": np.array(max(point.theta, 1.0)),
            "log_c": np.array(0.0),
        }
        return dataclasses.replace(moved, start=start)

    def subset(self, rows: Any) -> Self:
        return dataclasses.replace(self, samples=take(self.samples, rows))

    def __call__(self, model: Model, free: dict[str, Any], weights: Array) -> Array:
        evidence = LayerEvidence.collect(model, self.stages, self.samples)
        sigmas = [
            scale * jnp.exp(jnp.pad(logs, (0, len(scale) - len(logs)), "edge"))
            for logs, scale in zip(free["log_sigmas"], self._scales(evidence, weights), strict=True)
        ]
        first, (level,) = variances(evidence, sigmas, np.array([[_TAIL]]))
        omega_sq = (weights @ (level / first) ** _POWER) ** (1 / _POWER)
        theta, c = jnp.abs(free["theta"]), jnp.exp(free["log_c"])
        excess = theta - evidence.gaps / jnp.sqrt(omega_sq * first)[:, None]
        charges = evidence.kappa * normal_cdf(excess).sum(axis=1)
        kl = sum(
            divergences(evidence, j, unit, own, _kl).sum()
            for j, (unit, own) in enumerate(zip(self.units, sigmas, strict=True))
        )
        nats, loss, share = kl + self.nats, c * (weights @ charges), divisor(evidence, theta)
        # A vacuous bound is least for a constant model, so train at an N where it is not vacuous.
        room = -jnp.log1p(jnp.expm1(-c) * share * guessing_error(model.classes)) - loss
        count = jnp.maximum(self.count, jax.lax.stop_gradient(nats / jnp.maximum(room, 1e-3)))
        return jnp.expm1(-loss - nats / count) / jnp.expm1(-c) / share

    def _scales(self, evidence: LayerEvidence, weights: Array) -> list[Array]:
        """Each σ is trained relative to these, so that it follows the size of the gaps."""
        xp = namespace(evidence.gaps)
        size = xp.sqrt(weights @ (evidence.gaps**2).mean(axis=1) + 1e-30)
        return [
            xp.append(size, stage.units[unit] * (1.0 if j else size))
            for j, (stage, unit) in enumerate(zip(self.stages, self.units, strict=True))
        ]


def _is_tied(stage: Stage) -> bool:
    return not 1 < len(stage.sizes) < _MANY_BLOCKS


def _kl(distances: Array, entries: np.ndarray) -> Array:
    """The divergence from the prior of the best width."""
    return entries / 2 * jnp.log1p(distances / np.maximum(entries, 1))
