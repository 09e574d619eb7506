"""The optimisation loop: Adam with a cosine decay, one compiled step."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from threadpoolctl import threadpool_limits

from equiqml import engine
from equiqml._core import Array, progress_bar, widen_leaves
from equiqml.models import Model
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
    in_batches = schedule.batch_size < samples
    size = schedule.batch_size if in_batches else samples
    padded = size if in_batches or not objective.weighs else _padded(size)
    if padded > size:
        objective = objective.subset(np.arange(padded) % size)
    # The threads of the many small factorisations cost more than they compute.
    with (
        jax.enable_x64(True),
        engine.first_derivatives_only(True),
        threadpool_limits(1, user_api="blas"),
        progress_bar(label, schedule.steps, show=schedule.progress) as advance,
    ):
        start = widen_leaves((model, objective.scalars()))
        state = optax.ScaleByAdamState(np.int32(0), *jax.tree.map(np.zeros_like, [start] * 2))
        # Copies, since each step reuses the memory of the one before.
        trained, state = jax.device_put(jax.tree.map(np.array, (start, state)))
        objective, weights = jax.device_put((objective, (np.arange(padded) < size) / size))
        take_step = _circuit_step if model.reuploads else _layer_step
        for step in range(schedule.steps):
            rows = schedule.rng.choice(samples, size, replace=False) if in_batches else None
            progress = step / schedule.steps
            trained, state, value = take_step(
                trained, state, objective, rows, weights, progress, schedule.learning_rate
            )
            if not math.isfinite(loss := float(value)):
                raise ValueError(
                    f"The loss is {loss} at step {step}. Check the model's parameters, "
                    "or lower `learning_rate`."
                )
            if schedule.callback is not None:
                schedule.callback(loss)
            advance(1)
    # A compiled step hands back the static fields of the first equal model that it saw.
    leaves = map(np.array, jax.tree.leaves(trained[0]))
    model = jax.tree.unflatten(jax.tree.structure(model), leaves)
    return model.with_valid_parameters()


def _padded(samples: int) -> int:
    """At most an eighth more rows, so that nearly equal datasets share one compiled step."""
    grain = max(8, 2 ** (samples.bit_length() - 4))
    return -(-samples // grain) * grain


def _step(
    trained: tuple[Model, Scalars],
    state: optax.OptState,
    objective: AbstractObjective,
    rows: Array | None,
    weights: Array,
    progress: Array,
    rate: Array,
) -> tuple[tuple[Model, Scalars], optax.OptState, Array]:
    def loss(trained: tuple[Model, Scalars]) -> Array:
        return (objective if rows is None else objective.subset(rows))(*trained, weights, progress)

    value, gradient = jax.value_and_grad(loss)(trained)
    (model_step, scalar_step), state = _ADAM.update(gradient, state)
    decay = optax.cosine_decay_schedule(1.0, 1)(progress)
    updates = (
        optax.tree.scale(-decay * rate, model_step),
        optax.tree.scale(-decay * _SCALAR_RATE, scalar_step),
    )
    return optax.apply_updates(trained, updates), state, value


_layer_step = jax.jit(_step, donate_argnums=(0, 1))
_circuit_step = jax.jit(_step, donate_argnums=(0, 1), compiler_options=engine.QUICK_COMPILATION)
