"""Keeping trained noise probabilities in range."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from equiqml._core import Array, double_precision

# How many of the leading arguments of each PennyLane channel are probabilities.
_PROBABILITIES = {
    "AmplitudeDamping": 1,
    "BitFlip": 1,
    "DepolarizingChannel": 1,
    "GeneralizedAmplitudeDamping": 2,
    "PauliError": 1,
    "PhaseDamping": 1,
    "PhaseFlip": 1,
    "ResetError": 2,
    "ThermalRelaxationError": 1,
}

# Kraus operators hold square roots of probabilities, which have no gradient at the very edge.
_EDGE = 1e-13
_NEWTON_STEPS = 50


def clipped(name: str, data: Sequence[Array]) -> list[Array]:
    """The arguments of the operation `name`, with its probabilities clipped to their range."""
    count = _PROBABILITIES.get(name, 0)
    probabilities = [_clip(p) for p in data[:count]]
    if name == "ResetError":
        total = probabilities[0] + probabilities[1]
        scale = jnp.where(total > 1, total * (1 + 4 * jnp.finfo(total.dtype).eps), 1)
        probabilities = [p / scale for p in probabilities]
    return [*probabilities, *data[count:]]


@double_precision
def into_range(recording_at: Callable[[Any], Any], params: Any) -> Any:
    """Move `params` just enough for the circuit's probabilities to be the clipped ones."""
    flat, unravel = ravel_pytree(params)

    def excess(point: Array) -> Array:
        misses = [jnp.zeros(())]
        for operation, _ in recording_at(unravel(point)).instructions:
            name, data = getattr(operation, "base", operation).name, operation.data
            targets = jax.lax.stop_gradient(clipped(name, data))[: _PROBABILITIES.get(name, 0)]
            misses += [jnp.where(p == q, 0, p - q) for p, q in zip(data, targets, strict=False)]
        return jnp.stack(misses)

    linearised = jax.jit(lambda point: (jax.jacrev(excess)(point), excess(point)))
    for _ in range(_NEWTON_STEPS):
        jacobian, miss = jax.device_get(linearised(flat))
        if not (np.abs(miss).max() > _EDGE / 1000 and np.isfinite(jacobian).all()):
            break
        flat = flat - np.linalg.lstsq(jacobian, miss)[0]
    return unravel(flat)


def _clip(probability: Array) -> Array:
    """Unlike `jnp.clip`, this keeps the whole gradient at 0 and at 1."""
    fixed = jax.lax.stop_gradient(probability)
    moving = jnp.where((fixed >= 0) & (fixed <= 1), probability - fixed, 0)
    return jnp.clip(fixed, _EDGE, 1 - _EDGE) + moving
