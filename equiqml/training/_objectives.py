"""What `fit` minimises. Each objective holds its data, and may train a few scalars of its own."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from equiqml import bounds
from equiqml._core import Array, check_choice, check_interval, namespace
from equiqml.algebra import AbstractTwirledStates, Blocks, Commutant, take
from equiqml.data import Dataset
from equiqml.models import AbstractBatch, Model, gaps
from groups import Representation

Scalars: TypeAlias = dict[str, Array]

_DEFAULT_MARGIN = 0.1
_LOG_NOISE = -4.0
_LOG_SHARPNESS = 2.0
# At margin 0 the certificate ignores the scale of the effects, but a device pays for it in shots.
_SCALE_REWARD = 0.005
# Keeps gradients finite at the depolarising channel, where w = 0.
_LEAST_WEIGHT = 1e-8


class Settings(NamedTuple):
    """The checked arguments of `fit` that an objective may read."""

    objective: Any
    batch_size: int
    margin: float | None
    delta: float
    regularisation: float
    symmetry: bool | Representation
    unlabelled: Any
    norm: str | None


class AbstractObjective(eqx.Module):
    # The settings that have an effect.
    reads: ClassVar[tuple[str, ...]] = ()
    # Whether it honours `weights`, so that rows of weight 0 may be added.
    weighs: ClassVar[bool] = True

    @classmethod
    @abc.abstractmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self: ...

    def scalars(self) -> Scalars:
        """The starting values of the objective's own trainable numbers."""
        return {}

    def to_training(self, model: Model) -> Model:
        """The model in the coordinates in which this objective takes it."""
        return model

    def from_training(self, model: Model) -> Model:
        """Undo `to_training`."""
        return model

    @abc.abstractmethod
    def subset(self, rows: Any) -> Self:
        """The same objective, on these rows of its data."""

    @abc.abstractmethod
    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        """The loss when a share `progress` of the steps is done. The rows' `weights` sum to 1."""


class AbstractScoreObjective(AbstractObjective):
    """A loss that needs only the model's scores and the right answers."""

    batch: AbstractBatch
    answers: Array

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        batch = model.prepare(data.inputs, data.features, min(settings.batch_size, len(data)))
        return cls(batch, data.answers, *cls.constants(model, settings))

    @classmethod
    def constants(cls, model: Model, settings: Settings) -> tuple[Any, ...]:
        """The values of a subclass's own fields."""
        return ()

    def subset(self, rows: Any) -> Self:
        return dataclasses.replace(self, batch=take(self.batch, rows), answers=self.answers[rows])


class CrossEntropy(AbstractScoreObjective):
    """The mean of −ln f_y."""

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        probabilities = model.readout.probabilities(model.scores(self.batch))
        chosen = jnp.take_along_axis(probabilities, self.answers[:, None], axis=1)
        # Classical shadows may estimate a probability below 0.
        return -weights @ jnp.log(jnp.maximum(chosen[:, 0], 0) + 1e-12)


class SharpenedLogistic(AbstractScoreObjective):
    """The cross-entropy of softmax(T · scores), where the sharpness T is trained too.

    It stands in for `Logistic` where a model has no fixed effects, whose norm would give T.
    """

    def scalars(self) -> Scalars:
        return {"log_sharpness": np.array(_LOG_SHARPNESS)}

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        logits = jnp.exp(scalars["log_sharpness"]) * model.scores(self.batch)
        return weights @ optax.softmax_cross_entropy_with_integer_labels(logits, self.answers)


class BrierScore(AbstractScoreObjective):
    """The squared error of classes: the distance of the probabilities from certainty."""

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        probabilities = model.readout.probabilities(model.scores(self.batch))
        misses = probabilities - jax.nn.one_hot(self.answers, model.classes)
        return weights @ (misses**2).sum(axis=1)


class SquaredError(AbstractScoreObjective):
    """The mean of (prediction − target)².

    Adam moves every number at one pace, so `gain` and `bias` are trained in units of the targets'
    spread, the gain on a scale that grows exponentially.
    """

    spread: Array

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        batch = model.prepare(data.inputs, data.features, min(settings.batch_size, len(data)))
        spread = np.sqrt(data.targets.var(axis=0).mean()) or 1.0
        return cls(batch, data.targets, spread, *cls.constants(model, settings))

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
        return model.readout.predictions(self.from_training(model).scores(self.batch))

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        squares = (self.predictions(model) - self.answers).reshape(len(weights), -1) ** 2
        loss = weights @ squares.mean(axis=1)
        # The value is the loss, and the gradient is free of the targets' unit.
        return loss / self.spread**2 + jax.lax.stop_gradient(loss - loss / self.spread**2)


class MarginLoss(AbstractScoreObjective):
    """The hinge loss at margin γ, plus λ β √F."""

    reads: ClassVar[tuple[str, ...]] = ("margin", "regularisation")

    margin: Array
    regularisation: Array
    formalism: str = eqx.field(static=True)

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
    """A user's `function(probabilities, labels)`."""

    weighs: ClassVar[bool] = False

    function: Callable[[Array, Array], Array] = eqx.field(static=True)

    @classmethod
    def constants(cls, model: Model, settings: Settings) -> tuple[Any, ...]:
        # A new function for each fit, so that no compiled step holds old values of its globals.
        return (lambda *arguments: settings.objective(*arguments),)

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        return _own_loss(
            self.function, model.readout.probabilities(model.scores(self.batch)), self.answers
        )


class TargetFunctionObjective(SquaredError):
    """A user's `function(predictions, targets)`."""

    weighs: ClassVar[bool] = False

    function: Callable[[Array, Array], Array] = eqx.field(static=True)

    @classmethod
    def constants(cls, model: Model, settings: Settings) -> tuple[Any, ...]:
        return FunctionObjective.constants(model, settings)

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        return _own_loss(self.function, self.predictions(model), self.answers)


class Logistic(AbstractObjective):
    """A logistic loss on the gaps f_y − f_k, in units of the noise at σ = e^log_noise √w.

    It is blind to the scale of the effects, so it seeks a wide margin for their norm.
    """

    reads: ClassVar[tuple[str, ...]] = ("margin", "symmetry", "norm")

    states: AbstractTwirledStates
    labels: Array
    purity: Array
    margin: Array

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        return cls.counting_on(_certified_states(model, data, settings), model, data, settings)

    @classmethod
    def counting_on(
        cls, states: AbstractTwirledStates, model: Model, data: Dataset, settings: Settings
    ) -> Self:
        own = model.commutant
        is_own = states.commutant == own or states.commutant.block_norm
        seen = states if is_own else data.inputs.twirled(own)
        margin = check_interval("margin", settings.margin or 0, 0, 1, "[)")
        return cls(seen, data.labels, states.purity(), margin)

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


class CertificateLoss(AbstractObjective):
    """A smooth upper bound on the certificate, which meets it at the best value of its scalar C.

    Minimised from a random start it collapses to a constant classifier, so for the share
    `warm_up` of the steps the logistic loss first finds a direction that separates the classes.
    """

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
        logistic = Logistic.counting_on(states, model, data, settings)
        others = bounds.checked_unlabelled(settings.unlabelled, data, states)
        delta = settings.delta * bounds.grid_share(states.commutant, norms=1)
        return cls(logistic, bounds.noise_of(states, others), float(len(data)), delta)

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
        exponent = c * (weights @ bounds.posterior_losses(scores, theta))
        exponent += bounds.budget(divergence, self.samples, self.delta)
        bound = jnp.expm1(-exponent) / jnp.expm1(-c) / bounds.normal_cdf(theta)
        first = weights @ self.logistic.losses(excess, scale)
        return jnp.where(progress < self.warm_up, first, bound) - _scale_reward(scale)


_NAMED: dict[str, type[AbstractObjective]] = {
    "certificate": CertificateLoss,
    "cross_entropy": CrossEntropy,
    "logistic": Logistic,
    "margin": MarginLoss,
    "squared_error": BrierScore,
}


def default_objective(model: Model) -> str:
    if model.classes is None:
        return "squared_error"
    return "certificate" if model.is_linear_classifier else "logistic"


def objective_class(objective: Any, model: Model) -> type[AbstractObjective]:
    if callable(objective):
        return FunctionObjective if model.classes else TargetFunctionObjective
    kind = _NAMED[check_choice("objective", objective, _NAMED)]
    if model.classes is None and objective != "squared_error":
        raise ValueError(
            f"The objective {objective!r} is for classes. Real-valued targets need "
            "'squared_error' or a function; for their certificate, `quantise` the trained model."
        )
    if model.classes is None:
        return SquaredError
    return SharpenedLogistic if model.reuploads and kind is Logistic else kind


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


def certified_commutants(model: Model, settings: Settings) -> tuple[Commutant, ...]:
    """What the certificate counts on, in each norm that it tries. Objectives take the first."""
    commutant = bounds.certified_commutant(model, settings.symmetry)
    return bounds.in_norms(commutant, model.commutant, settings.norm)


def _certified_states(model: Model, data: Dataset, settings: Settings) -> AbstractTwirledStates:
    return data.inputs.twirled(certified_commutants(model, settings)[0])


def _scale_reward(scale: Array) -> Array:
    """Zero, with the gradient of a small multiple of ln √w: the reported loss stays the bound."""
    return _SCALE_REWARD * (jnp.log(scale) - jax.lax.stop_gradient(jnp.log(scale)))
