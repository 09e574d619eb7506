"""Product states, pure or mixed."""

import dataclasses
import functools
from typing import Any, Self

import jax
import numpy as np

from equiqml._core import ROUNDING, SINGLE_PRECISION
from equiqml.algebra import probes
from equiqml.data._compact import PAULIS, AbstractCompactInputs, shorter_strings
from equiqml.data._encodings import (
    amplitude_encode,
    angle_encode,
    check_features,
)
from equiqml.data._inputs import AbstractInputs, as_inputs
from equiqml.data._rows import numeric_rows, refuse_rows
from groups import require_memory


@dataclasses.dataclass(frozen=True, eq=False)
class ProductStates(AbstractCompactInputs):
    """Bloch vectors (N, n, 3), and the angles (N, n) of RY if that made them."""

    bloch: np.ndarray
    angles: np.ndarray | None = None
    noun = "product states"
    usual_weight = 4
    is_product = True

    @classmethod
    def checked(cls, vectors: Any) -> Self:
        bloch = numeric_rows("vectors", vectors)
        if bloch.shape[2:] != (3,) or np.iscomplexobj(bloch):
            raise ValueError(
                f"`vectors` must be real, of shape (N, n, 3), but has shape {bloch.shape} and "
                f"dtype {bloch.dtype}."
            )
        lengths = np.hypot.reduce(bloch, axis=2)
        refuse_rows(
            "vectors",
            lengths.max(axis=1) > 1 + SINGLE_PRECISION,
            lambda row: (
                f"has length {lengths[row].max():.6g} on wire {lengths[row].argmax()}, but a "
                "Bloch vector's is at most 1. Normalise each vector, or scale them all alike."
            ),
        )
        rounded = (lengths > 1 - SINGLE_PRECISION) & (abs(lengths - 1) > ROUNDING)
        return cls(bloch / np.where(rounded, lengths, 1)[..., None])

    @classmethod
    def of_angles(cls, angles: np.ndarray) -> Self:
        require_memory(f"A table of shape {angles.shape}", 3 * angles.size, itemsize=8)
        return cls(np.stack([np.sin(angles), np.zeros_like(angles), np.cos(angles)], 2), angles)

    @property
    def qubits(self) -> int:
        return self.bloch.shape[1]

    @functools.cached_property
    def _is_pure(self) -> bool:
        return bool(np.linalg.norm(self.bloch, axis=2).min() > 1 - 2 * ROUNDING)

    @property
    def _is_encoded(self) -> bool:
        return self.angles is not None

    def spin_blocks(self) -> list[np.ndarray]:
        return product_spin_blocks(self.bloch)

    def averaged_windows(self, starts: np.ndarray, width: int) -> np.ndarray:
        """The mean over the starts is one product of the two halves."""
        bloch = self.bloch
        paulis = np.insert(bloch, 0, 1, axis=2)[:, window_wires(starts, width, bloch.shape[1])]

        def strings(wires: np.ndarray) -> np.ndarray:
            product = np.ones((*wires.shape[:2], 1))
            for wire in np.moveaxis(wires, 2, 0):
                product = (product[..., None] * wire[:, :, None]).reshape(*wires.shape[:2], -1)
            return product

        left, right = map(strings, np.split(paulis, [width // 2], axis=2))
        return from_strings((left.mT @ right).reshape(len(bloch), -1) / len(starts), width)

    def permuted(self, sources: np.ndarray) -> Self:
        return type(self)(*jax.tree.map(lambda array: array[:, sources], self._fields()))

    def pauli_sums(self, max_weight: int) -> np.ndarray:
        shorter = shorter_strings(max_weight)
        sums = np.zeros((shorter.shape[1] + 1, len(self.bloch)))
        sums[0] = 1
        for vectors in self.bloch.transpose(1, 2, 0):
            sums[:-1] += (sums[shorter] * vectors[:, None]).sum(axis=0)
        return sums[:-1].T.copy()

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        components, out = (
            self.bloch.reshape(len(self.bloch), -1),
            np.ones((len(self.bloch), len(wires))),
        )
        for column in (3 * wires + letters - 1).T:
            out *= components.take(column, axis=1)
        return out

    def arrays(self) -> dict[str, np.ndarray]:
        return {"bloch": self.bloch} if self.angles is None else {"angles": self.angles}

    def _build(self) -> np.ndarray:
        if self.angles is not None:
            return angle_encode(self.angles)
        if not self._is_pure:
            return product_matrices(self.bloch)
        x, y, z = self.bloch.T
        half = np.arctan2(np.hypot(x, y), z) / 2
        phases = np.where(y == 0, np.copysign(1, x + 0.0), np.exp(1j * np.arctan2(y, x)))
        factors = np.stack([np.cos(half), phases * np.sin(half)], axis=2)
        return _tensor_product(factors[..., None])[..., 0]

    def _twirlable(self, part: Self) -> np.ndarray:
        return part.dense() if self._is_pure else product_matrices(part.bloch)

    def _small_keys(self) -> np.ndarray:
        if self._is_pure:
            return super()._small_keys()
        vectors = probes("states", 2**self.qubits)
        images = vectors[None]
        for wire, matrices in enumerate(_qubit_matrices(self.bloch)):
            images = matrices[:, None] @ images.reshape(len(images), 2**wire, 2, -1)
        return (images.reshape(len(self), *vectors.shape) * vectors.conj()[None]).sum(axis=1).real


def product_matrices(bloch: np.ndarray) -> np.ndarray:
    """(N, d, d): the tensor products of (I + r·σ)/2."""
    return _tensor_product(_qubit_matrices(bloch))


def encode_features(features: Any, encoding: str) -> AbstractInputs:
    """A real table (N, F) in the "angle" or the "amplitude" encoding."""
    if encoding == "angle":
        return ProductStates.of_angles(check_features(features))
    return as_inputs(amplitude_encode(features))


def _qubit_matrices(bloch: np.ndarray) -> np.ndarray:
    return (PAULIS[0] + np.tensordot(bloch.swapaxes(0, 1), PAULIS[1:], 1)) / 2


def _tensor_product(factors: np.ndarray) -> np.ndarray:
    """Of (n, N, rows, columns), over the first axis."""
    product = factors[-1]
    for factor in factors[-2::-1]:
        grown = factor[:, :, None, :, None] * product[:, None, :, None, :]
        product = grown.reshape(len(grown), 2 * product.shape[1], -1)
    return product


def product_spin_blocks(bloch: np.ndarray) -> list[np.ndarray]:
    """Of Bloch vectors (N, n, 3), in O(n⁴) each. The map is linear in each qubit's matrix."""
    from equiqml.data._kernels import couple_qubits

    count, qubits, _ = bloch.shape
    sides = range(qubits + 1, 0, -2)
    flat = np.empty((count, sum(side**2 for side in sides)), complex)
    work = np.zeros((2, len(sides) + 1, qubits + 3, 2, qubits + 3))
    for vectors, out in zip(bloch, flat, strict=True):
        couple_qubits(np.array(vectors, float, order="C"), work[0], work[1], out)
    parts = np.split(flat, np.cumsum([side**2 for side in sides[:-1]]), axis=1)
    return [part.reshape(count, side, side) for part, side in zip(parts, sides, strict=True)]


def window_wires(starts: np.ndarray, width: int, length: int) -> np.ndarray:
    return (starts[:, None] + np.arange(width)) % length


def on_each_wire(tables: np.ndarray, matrix: np.ndarray, width: int) -> np.ndarray:
    """Each row times the tensor power of `matrix`. A wire that is done moves to the end."""
    for _ in range(width):
        tables = tables.reshape(len(tables), len(matrix), -1).mT @ matrix
    return tables.reshape(len(tables), -1)


def from_strings(expectations: np.ndarray, width: int) -> np.ndarray:
    """The states with these expectations (N, 4ʷ) of the Pauli strings."""
    entries = on_each_wire(expectations, PAULIS.reshape(4, 4) / 2, width)
    axes = 0, *range(1, 2 * width, 2), *range(2, 2 * width + 1, 2)
    return entries.reshape(-1, *(2, 2) * width).transpose(axes).reshape(-1, 2**width, 2**width)
