"""The layer-wise certificate as an objective."""

import dataclasses
from typing import Any, ClassVar, Self

import jax.numpy as jnp

from equiqml._core import Array
from equiqml.bounds import SmoothLayerwiseBound
from equiqml.data import Dataset
from equiqml.models import Model
from equiqml.training._certificate import CertificateLoss, Logistic, trains_in_span
from equiqml.training._descent import AbstractObjective, Scalars, Schedule, Settings, descend
from equiqml.training._objectives import SharpenedLogistic
from equiqml.training._span import descend_in_span

# The share of the steps on the logistic loss alone, and of the others in which it fades
# out from the weight `_GUARD`.
_WARM_UP = 0.3
_GUARD = 0.1
# Rows that the readout does not see have to travel all the way to zero.
_HASTE = 3
# The end-to-end certificate collapses unless N is several times what keeps it from being vacuous.
_ROOM = 4


class LayerwiseLoss(AbstractObjective):
    """A smooth stand-in for `layerwise_certificate`.

    It has no pull on a sample that is far on the wrong side, so by itself it collapses to a
    constant classifier. The logistic loss first separates the classes, and then keeps them apart.
    """

    name: ClassVar[str] = "layerwise"
    reads: ClassVar[tuple[str, ...]] = ("formalism", "delta", "symmetry")

    bound: SmoothLayerwiseBound
    logistic: AbstractObjective

    @classmethod
    def serves(cls, model: Model, data: Dataset) -> bool:
        return model.can("layerwise objective", data)

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        formalism = "equivariant" if settings.formalism is None else settings.formalism
        bound = SmoothLayerwiseBound.of(model, data, formalism, settings.delta, settings.symmetry)
        logistic: Any = Logistic if Logistic.serves(model, data) else SharpenedLogistic
        return cls(bound, logistic.of(model, data, Settings("logistic", settings.batch_size)))

    @classmethod
    def train(cls, model: Model, data: Dataset, settings: Settings, schedule: Schedule) -> Model:
        loss = cls.of(model, data, settings)
        if not schedule.steps:
            return model
        alike = Settings("certificate", settings.batch_size, delta=settings.delta)
        first = dataclasses.replace(schedule, steps=round(_WARM_UP * schedule.steps))
        rest = dataclasses.replace(schedule, steps=schedule.steps - first.steps)
        if loss.bound.is_split and Logistic.serves(model, data) and trains_in_span(model, alike):
            # For one layer the two bounds differ in little but their constants.
            smooth = CertificateLoss.of(model, data, alike._replace(norm="block")).smooth
            model = descend_in_span(model, Logistic(smooth), len(data), first, "Training")
            before = loss.bound.standing(model)
            smooth = dataclasses.replace(
                smooth, samples=max(smooth.samples, _ROOM * min(before[1], 1e12))
            )
            tuned = descend_in_span(model, CertificateLoss(smooth), len(data), rest, "Tuning")
            return tuned if loss.bound.standing(tuned) < before else model
        model = descend(model, loss.logistic, len(data), first, "Training")
        rest = dataclasses.replace(rest, learning_rate=_HASTE * schedule.learning_rate)
        loss = cls(loss.bound.starting_at(model), loss.logistic)
        return descend(model, loss, len(data), rest, "Tuning")

    def scalars(self) -> Scalars:
        return self.bound.start | self.logistic.scalars()

    def subset(self, rows: Any) -> Self:
        return type(self)(self.bound.subset(rows), self.logistic.subset(rows))

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        guard = self.logistic(model, scalars, weights, progress)
        share = _GUARD * jnp.maximum(1 - progress / _WARM_UP, 0)
        return self.bound(model, scalars, weights) + share * guard
