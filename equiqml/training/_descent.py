"""What an objective is, and the loop that minimises one: Adam with a cosine decay."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import equinox as eqx
import jax
import numpy as np
import optax
from threadpoolctl import threadpool_limits

from equiqml import engine
from equiqml._core import Array, progress_bar, widen_leaves
from equiqml.bounds import Request
from equiqml.data import Dataset
from equiqml.models import Model
from groups import Representation

Scalars: TypeAlias = dict[str, Array]

_ADAM = optax.scale_by_adam(b2=0.99)
_SCALAR_RATE = 0.05


@dataclasses.dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    batch_size: int
    rng: np.random.Generator
    progress: bool
    callback: Callable[[float], Any] | None


class Settings(NamedTuple):
    """The checked arguments of `fit` that an objective may read, with their defaults."""

    objective: Any
    batch_size: int
    margin: float | None = None
    delta: float = 0.05
    regularisation: float = 0.001
    symmetry: bool | Representation = True
    unlabelled: Any = None
    norm: str | None = None
    formalism: str | None = None
    objective_takes: str = "probabilities"

    @property
    def request(self) -> Request:
        """What `certify` would be asked."""
        asked = self.margin or 0, self.delta, self.symmetry, self.unlabelled
        return Request(*asked, shots=None, norm=self.norm)


class AbstractObjective(eqx.Module):
    """A loss with its data. `fit` finds it by its line in `_table.OBJECTIVES`."""

    # What `fit` is given to ask for it. None stands for a user's function.
    name: ClassVar[str | None]
    # The settings that have an effect.
    reads: ClassVar[tuple[str, ...]] = ()
    # Whether it honours `weights`, so that rows of weight 0 may be added.
    weighs: ClassVar[bool] = True

    @classmethod
    def serves(cls, model: Model, data: Dataset) -> bool:
        """Whether it can train this model on such data."""
        return data.labels is not None

    @classmethod
    @abc.abstractmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self: ...

    @classmethod
    def train(cls, model: Model, data: Dataset, settings: Settings, schedule: Schedule) -> Model:
        """The trained model. An objective that trains in stages overrides this."""
        return descend(model, cls.of(model, data, settings), len(data), schedule, "Training")

    def scalars(self) -> Scalars:
        """The starting values of the objective's own trainable numbers."""
        return {}

    @abc.abstractmethod
    def subset(self, rows: Any) -> Self:
        """The same objective, on these rows of its data."""

    @abc.abstractmethod
    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        """The loss when a share `progress` of the steps is done. The rows' `weights` sum to 1."""


def descend(
    model: Model, objective: AbstractObjective, samples: int, schedule: Schedule, label: str
) -> Model:
    """Train the model and the objective's scalars on its `samples` rows, in double precision."""
    in_batches = schedule.batch_size < samples
    size = schedule.batch_size if in_batches else samples
    padded = size if in_batches or not objective.weighs else _padded(size)
    if padded > size:
        objective = objective.subset(np.arange(padded) % size)
    # The threads of the many small factorisations cost more than they compute.
    with (
        jax.enable_x64(True),
        threadpool_limits(1, user_api="blas"),
        progress_bar(label, schedule.steps, show=schedule.progress) as advance,
    ):
        start = widen_leaves((model, objective.scalars()))
        state = optax.ScaleByAdamState(np.int32(0), *jax.tree.map(np.zeros_like, [start] * 2))
        # Copies, since each step reuses the memory of the one before.
        moving, layout = jax.tree.flatten(jax.device_put(jax.tree.map(np.array, (start, state))))
        fixed, kind = jax.tree.flatten(
            jax.device_put((objective, (np.arange(padded) < size) / size))
        )
        take_step = _circuit_step if model.compiler_options else _layer_step
        for step in range(schedule.steps):
            rows = schedule.rng.choice(samples, size, replace=False) if in_batches else None
            pace = np.array([step / schedule.steps, schedule.learning_rate])
            moving, values = take_step(layout, kind, moving, fixed, rows, pace)
            loss, slope = np.asarray(values).tolist()
            _require_finite(loss, slope, step)
            if schedule.callback is not None:
                schedule.callback(loss)
            advance(1)
    (model, _), _ = jax.tree.unflatten(layout, map(np.array, moving))
    return model.with_valid_parameters()


def _require_finite(loss: float, slope: float, step: int) -> None:
    if not math.isfinite(loss):
        remedy = "Lower `learning_rate`." if step else "Check the objective, and the parameters."
        raise ValueError(f"The loss is {loss} at step {step}. {remedy}")
    if not math.isfinite(slope):
        raise ValueError(
            f"The gradient is {slope} at step {step}, though the loss is finite. The circuit or "
            "the objective has no derivative at these parameters, like a square root at 0, or "
            "rotations by 0 that `qml.compile` merges. Start from other ones, such as small "
            "random angles."
        )


def _padded(samples: int) -> int:
    """At most an eighth more rows, so that nearly equal datasets share one compiled step."""
    grain = max(8, 2 ** (samples.bit_length() - 4))
    return -(-samples // grain) * grain


def _step(
    layout: Any, kind: Any, moving: list[Array], fixed: list[Array], rows: Array | None, pace: Array
) -> tuple[list[Array], Array]:
    """It takes leaves, since taking a model apart is a good share of a small step's time."""
    (trained, state), (objective, weights) = layout.unflatten(moving), kind.unflatten(fixed)
    progress, rate = pace

    def loss(trained: tuple[Model, Scalars]) -> Array:
        return (objective if rows is None else objective.subset(rows))(*trained, weights, progress)

    value, gradient = jax.value_and_grad(loss)(trained)
    (model_step, scalar_step), state = _ADAM.update(gradient, state)
    decay = optax.cosine_decay_schedule(1.0, 1)(progress)
    updates = (
        optax.tree.scale(-decay * rate, model_step),
        optax.tree.scale(-decay * _SCALAR_RATE, scalar_step),
    )
    values = jax.numpy.stack([value, optax.tree.sum(gradient)])
    return jax.tree.leaves((optax.apply_updates(trained, updates), state)), values


_compiled = functools.partial(jax.jit, _step, static_argnums=(0, 1), donate_argnums=2)
_layer_step, _circuit_step = _compiled(), _compiled(compiler_options=engine.QUICK_COMPILATION)
