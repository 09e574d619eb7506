"""The PAC-Bayes certificate as a differentiable function of a model."""

import dataclasses
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from equiqml._core import Array, check_interval
from equiqml.algebra import AbstractTwirledStates, Blocks, Commutant, take
from equiqml.bounds.certificates import _terms as terms
from equiqml.bounds.certificates._certification import Request
from equiqml.bounds.certificates._norms import grid_share, in_norms, norm_of
from equiqml.bounds.certificates._symmetry import certified_commutant
from equiqml.data import Dataset, checked_unlabelled
from equiqml.models import Model, gaps

_LOG_NOISE = -4.0
# Keeps gradients finite at the depolarising channel, where w = 0.
_LEAST_WEIGHT = 1e-8


class SmoothCertificate(eqx.Module):
    """An upper bound on the certificate, which meets it at the best values of its scalars."""

    start: ClassVar = {"log_noise": _LOG_NOISE, "theta": 1.0, "log_c": 0.0, "level": 0.5}

    states: AbstractTwirledStates
    labels: Array
    purity: Array
    noise: terms.AbstractNoise
    margin: Array
    samples: Array
    delta: Array
    # The effects of a learned prior.
    centre: Blocks | None = None

    @staticmethod
    def spaces(model: Model, request: Request) -> dict[str, Commutant]:
        """What the certificate counts on, in each norm that it tries. `of` takes the first."""
        commutant = certified_commutant(model, request.symmetry)
        return {norm_of(one): one for one in in_norms(commutant, model.commutant, request.norm)}

    @classmethod
    def of(cls, model: Model, data: Dataset, request: Request) -> Self:
        space, *_ = cls.spaces(model, request).values()
        states = data.inputs.twirled(space)
        noise = plain = terms.noise_of(states, data.labels, None)
        if (others := checked_unlabelled(request.unlabelled, data, states)) is not None:
            noise = terms.noise_of(states, data.labels, others)
        if space != model.commutant and not space.block_norm:
            states = data.inputs.twirled(model.commutant)
        margin = check_interval("margin", request.margin, 0, 1, "[)")
        delta = request.delta * grid_share(space, norms=1)
        return cls(states, data.labels, plain.variances(0.0), noise, margin, 1.0 * len(data), delta)

    def subset(self, rows: Any) -> Self:
        parts = take({"states": self.states, "labels": self.labels, "purity": self.purity}, rows)
        return dataclasses.replace(self, noise=self.noise.rows(rows), **parts)

    def excess_and_scale(self, model: Model, effects: Blocks) -> tuple[Array, Array]:
        """The gaps less the margin, and √w."""
        scores = model.readout.scores(self.states.expectations(effects))
        scale = jnp.sqrt(terms.weight(self.states.commutant, effects) + _LEAST_WEIGHT)
        return gaps(scores, self.labels) - self.margin, scale

    def logistic(self, excess: Array, scale: Array) -> Array:
        """(N,): a logistic loss on the gaps, in units of the noise at σ = e⁻⁴ √w."""
        scores = terms.standard_scores(excess, np.exp(_LOG_NOISE) * scale, self.purity)
        # The logistic curve of slope 1.7 is the closest to the normal distribution function.
        return jax.nn.softplus(-1.7 * (scores - 1)).sum(axis=1)

    def bound(
        self,
        effects: Blocks,
        excess: Array,
        scale: Array,
        scalars: dict[str, Array],
        weights: Array,
    ) -> Array:
        """Catoni's form, whose minimum over the scalar C is the inverse of the relative entropy."""
        sigma, classes = jnp.exp(scalars["log_noise"]) * scale, excess.shape[1] + 1
        distance = terms.weight(self.states.commutant, effects, self.centre) / sigma**2
        level = self.noise.training_level(distance, classes, scalars["level"])
        theta, c = jnp.abs(scalars["theta"]), jnp.exp(scalars["log_c"])
        scores = terms.standard_scores(excess, sigma, self.noise.variances(level))
        divergence = self.noise.divergence(level, distance, classes)
        exponent = c * (weights @ self.noise.losses(scores, theta))
        exponent += terms.budget(divergence, self.samples, self.delta)
        return jnp.expm1(-exponent) / jnp.expm1(-c) / terms.normal_cdf(theta)
