"""The objectives that need only a model's scores and the right answers."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from equiqml import bounds
from equiqml._core import Array, check_interval, namespace
from equiqml.algebra import take
from equiqml.data import Dataset
from equiqml.models import AbstractBatch, Model, gaps
from equiqml.training._descent import AbstractObjective, Scalars, Schedule, Settings, descend

_DEFAULT_MARGIN = 0.1
_LOG_SHARPNESS = 2.0
# A gain is kept if it leaves less than this share of the targets' variance unexplained.
_USEFUL_GAIN = 0.9
# In standard deviations of the targets. The outputs of a fresh channel stay far from ±1.
_CHANNEL_GAIN = 4


class AbstractScoreObjective(AbstractObjective):
    """A loss that needs only the model's scores and the right answers."""

    batch: AbstractBatch
    answers: Array

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        batch = model.prepare(data.inputs, data.features, min(settings.batch_size, len(data)))
        model.scores(batch)  # a bad sample is refused here, and not in a compiled step
        return cls(batch, data.answers, *cls.constants(model, settings))

    @classmethod
    def constants(cls, model: Model, settings: Settings) -> tuple[Any, ...]:
        """The values of a subclass's own fields."""
        return ()

    def subset(self, rows: Any) -> Self:
        return dataclasses.replace(self, batch=take(self.batch, rows), answers=self.answers[rows])


class CrossEntropy(AbstractScoreObjective):
    """The mean of −ln f_y."""

    name: ClassVar[str] = "cross_entropy"

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        probabilities = model.readout.probabilities(model.scores(self.batch))
        chosen = jnp.take_along_axis(probabilities, self.answers[..., None], axis=-1)
        # Classical shadows may estimate a probability below 0.
        return -_mean(weights, jnp.log(jnp.maximum(chosen, 0) + 1e-12))


class SharpenedLogistic(AbstractScoreObjective):
    """The cross-entropy of softmax(T · scores), where the sharpness T is trained too.

    It stands in for `Logistic` where a model has no fixed effects, whose norm would give T.
    """

    name: ClassVar[str] = "logistic"

    def scalars(self) -> Scalars:
        return {"log_sharpness": np.array(_LOG_SHARPNESS)}

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        logits = jnp.exp(scalars["log_sharpness"]) * model.scores(self.batch)
        return _mean(weights, optax.softmax_cross_entropy_with_integer_labels(logits, self.answers))


class BrierScore(AbstractScoreObjective):
    """The squared error of classes: the distance of the probabilities from certainty."""

    name: ClassVar[str] = "squared_error"

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        probabilities = model.readout.probabilities(model.scores(self.batch))
        misses = probabilities - jax.nn.one_hot(self.answers, model.classes)
        return _mean(weights, (misses**2).sum(axis=-1))


class SquaredError(AbstractScoreObjective):
    """The mean of (prediction − target)².

    Adam moves every number at one pace, so `gain` and `bias` are trained in units of the targets'
    spread, the gain on a scale that grows exponentially.
    """

    name: ClassVar[str | None] = "squared_error"

    spread: Array

    @classmethod
    def serves(cls, model: Model, data: Dataset) -> bool:
        return data.targets is not None

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        batch = model.prepare(data.inputs, data.features, min(settings.batch_size, len(data)))
        spread = np.sqrt(data.targets.var(axis=0).mean()) or 1.0
        return cls(batch, data.targets, spread, *cls.constants(model, settings))

    @classmethod
    def train(cls, model: Model, data: Dataset, settings: Settings, schedule: Schedule) -> Model:
        objective = cls.of(model, data, settings)
        outputs = objective.batch.expectations(model)  # which refuses a bad sample
        if not schedule.steps:
            return model
        start = objective.to_training(_calibrated(model, outputs, data.targets))
        return objective.from_training(descend(start, objective, len(data), schedule, "Training"))

    def to_training(self, model: Model) -> Model:
        gain = jax.tree.map(lambda gain: np.arcsinh(gain / self.spread), model.gain)
        return model.with_fields(
            gain=gain, bias=jax.tree.map(lambda b: b / self.spread, model.bias)
        )

    def from_training(self, model: Model) -> Model:
        gain = jax.tree.map(lambda gain: namespace(gain).sinh(gain) * self.spread, model.gain)
        return model.with_fields(
            gain=gain, bias=jax.tree.map(lambda b: b * self.spread, model.bias)
        )

    def predictions(self, model: Model) -> Array:
        return self.from_training(model).scores(self.batch).reshape(self.answers.shape)

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        return self.without_unit(_mean(weights, (self.predictions(model) - self.answers) ** 2))

    def without_unit(self, loss: Array) -> Array:
        """The same value, with a gradient that small targets do not push below Adam's ε."""
        return loss / self.spread**2 + jax.lax.stop_gradient(loss - loss / self.spread**2)


class MarginLoss(AbstractScoreObjective):
    """The hinge loss at margin γ, plus λ β √F."""

    name: ClassVar[str] = "margin"
    reads: ClassVar[tuple[str, ...]] = ("margin", "regularisation")

    margin: Array
    regularisation: Array
    formalism: str = eqx.field(static=True)

    @classmethod
    def serves(cls, model: Model, data: Dataset) -> bool:
        return data.labels is not None and bool(getattr(model, "layers", ()))

    @classmethod
    def constants(cls, model: Model, settings: Settings) -> tuple[Any, ...]:
        margin = _DEFAULT_MARGIN if settings.margin is None else settings.margin
        equivariant = all(layer.block_form() is not None for layer in model.trainable_layers)
        formalism = "equivariant" if equivariant else "ptm"
        return check_interval("margin", margin, 0, 1, "(]"), settings.regularisation, formalism

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        margins = gaps(model.scores(self.batch), self.answers).min(axis=1)
        hinge = weights @ jax.nn.relu(1 - margins / self.margin)
        return hinge + self.regularisation * bounds.complexity(model, self.formalism).value


class FunctionObjective(AbstractScoreObjective):
    """A user's `function(probabilities, labels)`, or one of the model's own outputs."""

    name: ClassVar[None] = None
    reads: ClassVar[tuple[str, ...]] = ("objective_takes",)
    weighs: ClassVar[bool] = False

    function: Callable[[Array, Array], Array] = eqx.field(static=True)

    @classmethod
    def constants(cls, model: Model, settings: Settings) -> tuple[Any, ...]:
        readout = model.readout
        read = readout.raw if settings.objective_takes == "outputs" else readout.probabilities
        # A new function for each fit, so that no compiled step holds old values of its globals.
        return (lambda scores, labels: settings.objective(read(scores), labels),)

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        return _own_loss(self.function, model.scores(self.batch), self.answers)


class TargetFunctionObjective(SquaredError):
    """A user's `function(predictions, targets)`."""

    name: ClassVar[None] = None
    weighs: ClassVar[bool] = False

    function: Callable[[Array, Array], Array] = eqx.field(static=True)

    @classmethod
    def constants(cls, model: Model, settings: Settings) -> tuple[Any, ...]:
        return (lambda *arguments: settings.objective(*arguments),)  # as in `FunctionObjective`

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        return self.without_unit(_own_loss(self.function, self.predictions(model), self.answers))


def _mean(weights: Array, losses: Array) -> Array:
    """The weighted mean over the rows, whose several labels or targets count equally."""
    return weights @ losses.reshape(len(weights), -1).mean(axis=1)


def _calibrated(model: Model, outputs: np.ndarray, targets: np.ndarray) -> Model:
    """A gain that spans the targets, unless it is of use already, and the bias that centres it."""
    targets = targets.reshape(outputs.shape)

    def pooled(columns: np.ndarray, like: np.ndarray) -> np.ndarray:
        return columns.reshape(like.shape) if like.size > 1 else np.full(like.shape, columns.mean())

    if model.gain is not None:
        centred = targets if model.bias is None else targets - targets.mean(axis=0)[None]
        misses = centred - outputs * model.gain.reshape(1, -1)
        left = (misses**2).mean(axis=0) if model.bias is None else misses.var(axis=0)
        total = (centred**2).mean(axis=0)
        is_channel = model.can("effects")
        span = _CHANNEL_GAIN * np.sqrt(total) if is_channel else np.abs(centred).max(axis=0)
        is_useful = pooled(left - _USEFUL_GAIN * total, model.gain) < 0
        model = model.with_fields(gain=np.where(is_useful, model.gain, pooled(span, model.gain)))
    if model.bias is None:
        return model
    shift = (targets - model.calibrated(outputs)).mean(axis=0)
    return model.with_fields(bias=np.asarray(model.bias + pooled(shift, model.bias)))


def _own_loss(function: Callable[[Array, Array], Array], outputs: Array, answers: Array) -> Array:
    try:
        loss = function(outputs, answers)
    except jax.errors.JAXTypeError as error:
        raise TypeError(
            "`objective` is differentiated by JAX, so it must compute with `jax.numpy`, "
            "and not with NumPy or with Python's `if` and `float`."
        ) from error
    if not isinstance(loss, jax.core.Tracer) or loss.shape or jnp.iscomplexobj(loss):
        raise TypeError(
            "`objective` must return one real number that depends on the probabilities, such "
            f"as a mean, but gave {getattr(loss, 'aval', loss)}."
        )
    return loss
