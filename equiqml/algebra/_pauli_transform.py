"""The fast Pauli transform, in real arithmetic.

A Pauli string with y letters Y is σ = iʸ τ, where τ = XˣZᶻ for bit strings x and z. This real
matrix holds (−1)^(z·j) at (j ⊕ x, j). So each x reads its own entries, and one Walsh–Hadamard
transform serves every z. The powers of i are left to the caller.
"""

import functools
import math

import numpy as np
import scipy.linalg

from equiqml._core import Array

# Larger blocks cost more arithmetic, and smaller ones more passes through memory.
_HADAMARD = scipy.linalg.hadamard(32).astype(np.float32)


def to_pauli_rows(matrix: Array, axis: int = 0) -> Array:
    """out[P] = Σ_ij τ_P[i, j] matrix[(i, j)], along an axis of length 4ⁿ."""
    return _transform(matrix, axis, *_orders(math.isqrt(matrix.shape[axis]))[:2])


def from_pauli_rows(matrix: Array) -> Array:
    """out[(i, j)] = Σ_P τ_P[i, j] matrix[P], which undoes `to_pauli_rows` up to a factor 2ⁿ."""
    return _transform(matrix, 0, *_orders(math.isqrt(len(matrix)))[2:])


def to_paulis(operators: Array) -> Array:
    """Tr[σ_P H] for Hermitian operators: (K, d, d) to (d², K)."""
    packed = (operators.real + operators.imag).reshape(len(operators), -1).T
    return to_pauli_rows(packed) * _signs(len(packed))


def from_paulis(traces: Array) -> Array:
    """Undo `to_paulis`."""
    dim = math.isqrt(len(traces))
    packed = from_pauli_rows(traces * _signs(len(traces))).T.reshape(-1, dim, dim) / (2 * dim)
    return (1 + 1j) * packed + (1 - 1j) * packed.mT


def y_counts(strings: int) -> np.ndarray:
    """The number of letters Y in each of the 4ⁿ Pauli strings, modulo 4."""
    index = np.arange(strings)
    low_bits = (strings - 1) // 3
    return np.bitwise_count((index >> 1) & ~index & low_bits).astype(int) % 4


def strings(dim: int) -> np.ndarray:
    """The number of the string XˣZᶻ, at [x, z]."""
    if dim == 1:
        return np.zeros((1, 1), int)
    rest = strings(dim // 2)
    return np.block([[rest + rest.size * letter for letter in row] for row in ((0, 3), (1, 2))])


def hadamard(array: Array) -> Array:
    """out[:, z] = Σ_j (−1)^(z·j) array[:, j], for an array of three axes."""
    batch, size, _ = shape = array.shape
    while size > 1:
        step = min(size, len(_HADAMARD))
        array = _HADAMARD[None, :step, :step].astype(array.dtype) @ array.reshape(batch, step, -1)
        batch, size = batch * step, size // step
    return array.reshape(shape)


@functools.lru_cache(maxsize=8)
def _orders(dim: int) -> tuple[np.ndarray, ...]:
    """From (i, j) to (j, x), and from (z, x) to the strings. Then the two ways back."""
    j = np.arange(dim)[:, None]
    by_flip, numbers = ((j ^ j.T) * dim + j).ravel(), strings(dim).T.ravel()
    # JAX remembers how it converted a long-lived array, and int32 suits both of its precisions.
    orders = by_flip, np.argsort(numbers), numbers, np.argsort(by_flip)
    return tuple(order.astype(np.int32) for order in orders)


def _transform(matrix: Array, axis: int, before: np.ndarray, after: np.ndarray) -> Array:
    blocks = (math.prod(matrix.shape[:axis]), math.isqrt(len(before)), -1)
    summed = hadamard(matrix.take(before, axis, mode="clip").reshape(blocks))
    return summed.reshape(matrix.shape).take(after, axis, mode="clip")


def _signs(strings: int) -> np.ndarray:
    """Re H + Im H meets a real Pauli string with this sign, set by its number of letters Y."""
    return np.array([1, 1, -1, -1], np.float32)[y_counts(strings), None]
