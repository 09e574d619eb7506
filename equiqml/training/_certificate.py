"""The PAC-Bayes certificate as an objective, and the logistic loss that leads up to it."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from equiqml._core import Array
from equiqml.bounds import SmoothCertificate, exact_certificate
from equiqml.data import Dataset
from equiqml.models import Model
from equiqml.training._descent import AbstractObjective, Scalars, Schedule, Settings
from equiqml.training._span import descend_in_span

# At margin 0 the certificate ignores the scale of the effects, but a device pays for it in shots.
_SCALE_REWARD = 0.005


class Logistic(AbstractObjective):
    """A logistic loss that is blind to the scale of the effects, and so seeks a wide margin."""

    name: ClassVar[str] = "logistic"
    reads: ClassVar[tuple[str, ...]] = ("margin", "symmetry", "norm")

    smooth: SmoothCertificate

    @classmethod
    def serves(cls, model: Model, data: Dataset) -> bool:
        return data.labels is not None and model.can("pac-bayes", data)

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        return cls(SmoothCertificate.of(model, data, settings.request))

    @classmethod
    def train(cls, model: Model, data: Dataset, settings: Settings, schedule: Schedule) -> Model:
        if not (schedule.steps and trains_in_span(model, settings)):
            return super().train(model, data, settings, schedule)
        norms, found = list(SmoothCertificate.spaces(model, settings.request)), []
        for norm in norms if settings.objective == "certificate" else norms[:1]:
            asked, label = settings._replace(norm=norm), f"Training ({norm} norm)"
            objective = cls.of(model, data, asked)
            trained = descend_in_span(model, objective, len(data), schedule, label)
            found.append((trained, data, asked.request))
        # The certificate holds for all models at once, so the choice is free.
        return (
            min(found, key=lambda each: exact_certificate(*each).risk)[0] if found[1:] else trained
        )

    def changed(self, **fields: Any) -> Self:
        return dataclasses.replace(self, smooth=dataclasses.replace(self.smooth, **fields))

    def subset(self, rows: Any) -> Self:
        return dataclasses.replace(self, smooth=self.smooth.subset(rows))

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        excess, scale = self.smooth.excess_and_scale(model, model.centred_effects())
        return weights @ self.smooth.logistic(excess, scale) - _scale_reward(scale)


class CertificateLoss(Logistic):
    """The smooth form of the certificate.

    Minimised from a random start it collapses to a constant classifier, so for the share
    `warm_up` of the steps the logistic loss first finds a direction that separates the classes.
    """

    name: ClassVar[str] = "certificate"
    reads: ClassVar[tuple[str, ...]] = ("margin", "delta", "symmetry", "norm")

    warm_up: Array = 0.3

    def scalars(self) -> Scalars:
        return jax.tree.map(np.array, self.smooth.start)

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        effects = model.centred_effects()
        excess, scale = self.smooth.excess_and_scale(model, effects)
        first = weights @ self.smooth.logistic(excess, scale)
        bound = self.smooth.bound(effects, excess, scale, scalars, weights)
        return jnp.where(progress < self.warm_up, first, bound) - _scale_reward(scale)


def trains_in_span(model: Model, settings: Settings) -> bool:
    """Whether any symmetric effects are open to the model, and their scale is of no account."""
    if settings.margin or len(model.layers) > 1:
        return False
    spaces = model.commutant, *SmoothCertificate.spaces(model, settings.request).values()
    is_open = getattr(model.layers[0].block_form(), "has_full_rank", False)
    return is_open and all(space.in_spin_basis or space.moves for space in spaces)


def _scale_reward(scale: Array) -> Array:
    """Zero, with the gradient of a small multiple of ln √w: the reported loss stays the bound."""
    return _SCALE_REWARD * (jnp.log(scale) - jax.lax.stop_gradient(jnp.log(scale)))
