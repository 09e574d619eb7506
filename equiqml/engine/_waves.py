"""A standard gate's matrix as a sum of cosines and sines of its angles.

XLA compiles that several times faster than PennyLane's own formulas. PennyLane is loaded with this
module, so import it inside a function.
"""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from equiqml._core import ROUNDING, Array
from equiqml.engine._symbols import is_unknown, stack

_FREQUENCIES = np.array([0, 0.5, 1, -1, -0.5])


class Waves(NamedTuple):
    """The distinct entries are c + [cos φ, sin φ] @ `weights`, with φ = angles @ `frequencies`.

    `positions` (D, D) counts them from 2, after the numbers 0 and 1.
    """

    frequencies: np.ndarray
    weights: np.ndarray
    constant: np.ndarray
    positions: np.ndarray

    def values(self, operations: list[Any]) -> Array:
        """(operations, distinct entries)."""
        angles = stack([data for each in operations for data in each.data if is_unknown(data)])
        phases = angles.reshape(len(operations), -1) @ self.frequencies
        waves = jnp.concatenate([jnp.cos(phases), jnp.sin(phases)], axis=1)
        parts = waves @ np.hstack([self.weights.real, self.weights.imag])
        found = jax.lax.complex(*jnp.split(parts, 2, axis=1))
        return found + self.constant[None] if self.constant.any() else found


def waves_of(operation: Any) -> Waves | None:
    """By a Fourier transform over the unknown angles, if that also gives the matrix in between."""
    count = sum(map(is_unknown, operation.data))
    grid = np.array(list(itertools.product(_FREQUENCIES, repeat=count)))
    points = np.vstack([grid * (8 * np.pi / len(_FREQUENCIES)), 0.7 + 0.4 * np.arange(count)])
    samples = _matrices(operation, points)
    flat, transform = samples.reshape(len(points), -1), np.exp(1j * points @ grid.T)
    terms = transform[:-1].conj().T @ flat[:-1] / len(grid)
    if np.abs(transform[-1] @ terms - flat[-1]).max() > ROUNDING:
        return None
    # Each frequency joins its negative, which leaves a cosine and a sine.
    negative = (grid[:, None] == -grid).all(axis=2).argmax(axis=1)
    is_present = (np.abs(terms) + np.abs(terms[negative]) > ROUNDING).any(axis=1)
    kept = is_present & (np.arange(len(grid)) < negative)
    up, down = terms[kept], terms[negative[kept]]
    table = np.vstack([terms[0], up + down, 1j * (up - down)])
    for part in (table.real, table.imag):
        near = np.round(4 * part) / 4 + 0.0
        np.copyto(part, near, where=np.abs(part - near) < ROUNDING)
    is_bit = ~table[1:].any(axis=0) & np.isin(table[0], (0, 1))
    if is_bit.all():
        return None
    distinct, which = np.unique(table[:, ~is_bit], return_inverse=True, axis=1)
    positions = table[0].real.astype(np.int32)
    positions[~is_bit] = 2 + which
    return Waves(grid[kept].T, distinct[1:], distinct[0], positions.reshape(samples.shape[1:]))


def _matrices(operation: Any, points: np.ndarray) -> np.ndarray:
    def matrix(unknowns: np.ndarray) -> np.ndarray:
        given = iter(unknowns)
        data = [next(given) if is_unknown(x) else np.asarray(x) for x in operation.data]
        return qml.ops.functions.bind_new_parameters(operation, data).matrix()

    with jax.enable_x64(True), jax.core.eval_context():
        if operation.name in ("Rot", "CRot", "U3"):  # PennyLane takes all their points at once
            return np.asarray(matrix(points.T), complex)
        return np.array(list(map(matrix, points)), complex)
