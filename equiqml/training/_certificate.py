"""The PAC-Bayes certificate as an objective, and the logistic loss that leads up to it."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from equiqml import bounds
from equiqml._core import Array, check_interval
from equiqml.algebra import AbstractTwirledStates, Blocks, Commutant, take
from equiqml.data import Dataset
from equiqml.models import Model, gaps
from equiqml.training._descent import AbstractObjective, Scalars, Schedule, Settings
from equiqml.training._span import descend_in_span

_LOG_NOISE = -4.0
# At margin 0 the certificate ignores the scale of the effects, but a device pays for it in shots.
_SCALE_REWARD = 0.005
# Keeps gradients finite at the depolarising channel, where w = 0.
_LEAST_WEIGHT = 1e-8


class _EffectsObjective(AbstractObjective):
    """A loss that sees a model through its effects alone."""

    @classmethod
    def serves(cls, model: Model, data: Dataset) -> bool:
        return data.labels is not None and model.can("pac-bayes", data)

    @classmethod
    def train(cls, model: Model, data: Dataset, settings: Settings, schedule: Schedule) -> Model:
        if not (schedule.steps and trains_in_span(model, settings)):
            return super().train(model, data, settings, schedule)
        models, norms = {}, [bounds.norm_of(one) for one in _certified_commutants(model, settings)]
        for norm in norms if settings.objective == "certificate" else norms[:1]:
            objective = cls.of(model, data, settings._replace(norm=norm))
            label = f"Training ({norm} norm)"
            models[norm] = descend_in_span(model, objective, len(data), schedule, label)
        if len(models) == 1:
            return models[norm]
        # The certificate holds for all models at once, so the choice is free.
        request = bounds.Request(0, settings.delta, settings.symmetry, settings.unlabelled, None)
        risks = {
            norm: bounds.PacBayes().certify(trained, data, request._replace(norm=norm)).risk
            for norm, trained in models.items()
        }
        return models[min(risks, key=risks.__getitem__)]


class Logistic(_EffectsObjective):
    """A logistic loss on the gaps f_y − f_k, in units of the noise at σ = e^log_noise √w.

    It is blind to the scale of the effects, so it seeks a wide margin for their norm.
    """

    name: ClassVar[str] = "logistic"
    reads: ClassVar[tuple[str, ...]] = ("margin", "symmetry", "norm")

    states: AbstractTwirledStates
    labels: Array
    purity: Array
    margin: Array

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        states = _certified_states(model, data, settings)
        return cls.counting_on(
            states, bounds.noise_of(states, data.labels, None), model, data, settings
        )

    @classmethod
    def counting_on(
        cls,
        states: AbstractTwirledStates,
        plain: bounds.AbstractNoise,
        model: Model,
        data: Dataset,
        settings: Settings,
    ) -> Self:
        own = model.commutant
        is_own = states.commutant == own or states.commutant.block_norm
        seen = states if is_own else data.inputs.twirled(own)
        margin = check_interval("margin", settings.margin or 0, 0, 1, "[)")
        return cls(seen, data.labels, plain.variances(0.0), margin)

    def subset(self, rows: Any) -> Self:
        return type(self)(*take((self.states, self.labels, self.purity), rows), self.margin)

    def seeing(self, states: AbstractTwirledStates) -> Self:
        """The same objective, for effects that are given in the coordinates of these states."""
        return dataclasses.replace(self, states=states)

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        excess, scale = self.excess_and_scale(model, model.centred_effects())
        return weights @ self.losses(excess, scale) - _scale_reward(scale)

    def excess_and_scale(self, model: Model, effects: Blocks) -> tuple[Array, Array]:
        """The gaps less the margin, and √w."""
        scores = model.readout.scores(self.states.expectations(effects))
        scale = jnp.sqrt(bounds.weight(self.states.commutant, effects) + _LEAST_WEIGHT)
        return gaps(scores, self.labels) - self.margin, scale

    def losses(self, excess: Array, scale: Array) -> Array:
        scores = bounds.standard_scores(excess, np.exp(_LOG_NOISE) * scale, self.purity)
        # The logistic curve of slope 1.7 is the closest to the normal distribution function.
        return jax.nn.softplus(-1.7 * (scores - 1)).sum(axis=1)


class CertificateLoss(_EffectsObjective):
    """A smooth upper bound on the certificate, which meets it at the best value of its scalar C.

    Minimised from a random start it collapses to a constant classifier, so for the share
    `warm_up` of the steps the logistic loss first finds a direction that separates the classes.
    """

    name: ClassVar[str] = "certificate"
    reads: ClassVar[tuple[str, ...]] = ("margin", "delta", "symmetry", "norm")

    logistic: Logistic
    noise: bounds.AbstractNoise
    samples: Array
    delta: Array
    warm_up: Array = 0.3
    centre: Blocks | None = None

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        states = _certified_states(model, data, settings)
        noise = bounds.noise_of(states, data.labels, None)
        logistic = Logistic.counting_on(states, noise, model, data, settings)
        if (others := bounds.checked_unlabelled(settings.unlabelled, data, states)) is not None:
            noise = bounds.noise_of(states, data.labels, others)
        delta = settings.delta * bounds.grid_share(states.commutant, norms=1)
        return cls(logistic, noise, float(len(data)), delta)

    @property
    def states(self) -> AbstractTwirledStates:
        return self.logistic.states

    def seeing(self, states: AbstractTwirledStates) -> Self:
        return dataclasses.replace(self, logistic=self.logistic.seeing(states))

    def scalars(self) -> Scalars:
        start = {"log_noise": _LOG_NOISE, "theta": 1.0, "log_c": 0.0, "level": 0.5}
        return jax.tree.map(np.array, start)

    def subset(self, rows: Any) -> Self:
        parts = {"logistic": self.logistic.subset(rows), "noise": self.noise.rows(rows)}
        return dataclasses.replace(self, **parts)  # type: ignore[arg-type]

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        effects, noise = model.centred_effects(), self.noise
        excess, scale = self.logistic.excess_and_scale(model, effects)
        sigma = jnp.exp(scalars["log_noise"]) * scale
        distance = bounds.weight(self.states.commutant, effects, self.centre) / sigma**2
        level = noise.training_level(distance, model.classes, scalars["level"])
        theta, c = jnp.abs(scalars["theta"]), jnp.exp(scalars["log_c"])
        scores = bounds.standard_scores(excess, sigma, noise.variances(level))
        divergence = noise.divergence(level, distance, model.classes)
        exponent = c * (weights @ noise.losses(scores, theta))
        exponent += bounds.budget(divergence, self.samples, self.delta)
        bound = jnp.expm1(-exponent) / jnp.expm1(-c) / bounds.normal_cdf(theta)
        first = weights @ self.logistic.losses(excess, scale)
        return jnp.where(progress < self.warm_up, first, bound) - _scale_reward(scale)


def trains_in_span(model: Model, settings: Settings) -> bool:
    """Whether any symmetric effects are open to the model, and their scale is of no account."""
    if settings.margin or len(model.layers) > 1:
        return False
    spaces = model.commutant, _certified_commutants(model, settings)[0]
    is_open = getattr(model.layers[0].block_form(), "has_full_rank", False)
    return is_open and all(space.in_spin_basis or space.moves for space in spaces)


def _certified_commutants(model: Model, settings: Settings) -> tuple[Commutant, ...]:
    """What the certificate counts on, in each norm that it tries. Objectives take the first."""
    commutant = bounds.certified_commutant(model, settings.symmetry)
    return bounds.in_norms(commutant, model.commutant, settings.norm)


def _certified_states(model: Model, data: Dataset, settings: Settings) -> AbstractTwirledStates:
    return data.inputs.twirled(_certified_commutants(model, settings)[0])


def _scale_reward(scale: Array) -> Array:
    """Zero, with the gradient of a small multiple of ln √w: the reported loss stays the bound."""
    return _SCALE_REWARD * (jnp.log(scale) - jax.lax.stop_gradient(jnp.log(scale)))
