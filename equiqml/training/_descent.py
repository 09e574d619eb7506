"""The optimisation loop: Adam with a cosine decay, one compiled step."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from threadpoolctl import threadpool_limits

from equiqml._precision import Array, widen_leaves
from equiqml._progress import progress_bar
from equiqml.models._model import Model
from equiqml.training._objectives import AbstractObjective, Scalars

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


def descend(
    model: Model, objective: AbstractObjective, samples: int, schedule: Schedule, label: str
) -> Model:
    """Train the model and the objective's scalars on its `samples` rows, in double precision."""
    scalars = objective.scalars()
    # The threads of the many small factorisations cost more than they compute.
    with (
        jax.enable_x64(True),
        threadpool_limits(1, user_api="blas"),
        progress_bar(label, schedule.steps, show=schedule.progress) as advance,
    ):
        objective = jax.device_put(objective)
        # Copies, since each step reuses the memory of the one before.
        trained = jax.tree.map(jax.numpy.array, widen_leaves((model, scalars)))
        state = _ADAM.init(trained)
        for step in range(schedule.steps):
            rows = None
            if schedule.batch_size < samples:
                rows = schedule.rng.choice(samples, schedule.batch_size, replace=False)
            progress = step / schedule.steps
            trained, state, value = _step(
                trained, state, objective, rows, progress, schedule.learning_rate
            )
            if not math.isfinite(loss := float(value)):
                raise ValueError(
                    f"The loss is {loss} at step {step}. Check the model's parameters, "
                    "or lower `learning_rate`."
                )
            if schedule.callback is not None:
                schedule.callback(loss)
            advance(1)
        model = jax.tree.map(np.array, trained[0])
    return model._with(layers=tuple(layer._settled() for layer in model.layers))


@functools.partial(jax.jit, donate_argnums=(0, 1))
def _step(
    trained: tuple[Model, Scalars],
    state: optax.OptState,
    objective: AbstractObjective,
    rows: Array | None,
    progress: Array,
    rate: Array,
) -> tuple[tuple[Model, Scalars], optax.OptState, Array]:
    def loss(trained: tuple[Model, Scalars]) -> Array:
        return objective(*trained, slice(None) if rows is None else rows, progress)

    value, gradient = jax.value_and_grad(loss)(trained)
    (model_step, scalar_step), state = _ADAM.update(gradient, state)
    decay = optax.cosine_decay_schedule(1.0, 1)(progress)
    updates = (
        optax.tree.scale(-decay * rate, model_step),
        optax.tree.scale(-decay * _SCALAR_RATE, scalar_step),
    )
    return optax.apply_updates(trained, updates), state, value
