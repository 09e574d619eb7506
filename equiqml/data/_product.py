"""Product states, pure or mixed."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np

from equiqml._core import ROUNDING, SINGLE_PRECISION
from equiqml.algebra import (
    PAULIS,
    probes,
    product_expectations,
    product_spin_blocks,
    product_sums,
    product_windows,
)
from equiqml.data._compact import AbstractCompactInputs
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
        return product_windows(self.bloch, starts, width)

    def pauli_sums(self, max_weight: int) -> np.ndarray:
        return product_sums(self.bloch, max_weight)

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        return product_expectations(self.bloch, wires, letters)

    def _description(self) -> dict[str, np.ndarray]:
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
