"""The Pauli transfer matrix of a Choi matrix, by Walsh–Hadamard transforms.

A Pauli string with y letters Y is iʸ XˣZᶻ, for bit strings x and z. The real matrix XˣZᶻ holds
(−1)^(z·j) at (j ⊕ x, j). So each x reads its own entries, and one transform serves every z.
"""

import functools
import math

import numpy as np
import scipy.linalg

from equiqml._core import Array, is_traced
from equiqml.algebra._pauli_transform import from_pauli_rows, y_counts

# The PTM is computed in parts of this size, which stay in the processor's cache.
_PART_ENTRIES = 2**15
# Larger blocks cost more arithmetic, and smaller ones more passes through memory.
_HADAMARD = scipy.linalg.hadamard(32)


def choi_to_ptm(choi: Array, dims: tuple[int, int]) -> Array:
    """R(A, B) = Tr[σ_A φ(σ_B)] / √(d_in d_out): real, of shape (d_out², d_in²)."""
    d_in, d_out = dims
    runs, columns = choi.reshape(-1, d_out), _strings(d_in)
    factors = _factors(dims, choi.dtype)[y_counts(d_out**2)].T.copy()
    j, b = np.arange(d_in)[:, None], np.arange(d_out)
    by_flip, by_string = ((b ^ b[:, None]) * d_out + b).ravel(), np.argsort(_strings(d_out), None)

    def columns_of(flips: np.ndarray) -> Array:
        """Row (z, x) is the PTM's column for XˣZᶻ, with x in `flips`."""
        part = runs.take(((j ^ flips)[..., None] * d_out + b) * d_in + j[..., None], axis=0)
        # Re J is symmetric and Im J antisymmetric. Each real string is one or the other, so it
        # picks its own out of their sum, and one real transform does the work of a complex one.
        images = _hadamard((part.real + part.imag).reshape(1, d_in, -1)).reshape(-1, d_out**2)
        traces = _hadamard(images.take(by_flip, axis=1).reshape(-1, d_out, 1))
        signs = factors[np.bitwise_count(j & flips).ravel() % 4]
        return traces.reshape(images.shape).take(by_string, axis=1) * signs

    if is_traced(choi):
        return columns_of(np.arange(d_in))[np.argsort(columns.T, None)].T
    transposed = np.empty((d_in**2, d_out**2), factors.dtype)
    for flips in np.split(np.arange(d_in), np.clip(choi.size // _PART_ENTRIES, 1, d_in)):
        transposed[columns[flips].T.ravel()] = columns_of(flips)
    return transposed.T


def ptm_to_choi(ptm: Array, dims: tuple[int, int]) -> Array:
    """Undo `choi_to_ptm`."""
    d_in, d_out = dims
    factors = _factors(dims, ptm.dtype)[y_counts(d_out**2)][:, y_counts(d_in**2)]
    by_input = from_pauli_rows(from_pauli_rows(ptm * factors).T)
    packed = by_input.reshape(d_in, d_in, d_out, d_out).transpose(0, 2, 1, 3)
    packed = packed.reshape(d_in * d_out, -1)
    return (0.5 + 0.5j) * packed + (0.5 - 0.5j) * packed.T


def _factors(dims: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """(Re iᵏ − Im iᵏ) / √(d_in d_out) at [y_A, y_B], where k = y_B − y_A."""
    signs = np.array([1, -1, -1, 1], np.finfo(np.promote_types(dtype, np.float32)).dtype)
    return signs[np.arange(4) - np.arange(4)[:, None]] / math.sqrt(math.prod(dims))


@functools.lru_cache(maxsize=8)
def _strings(dim: int) -> np.ndarray:
    """The number of the string XˣZᶻ, at [x, z]."""
    if dim == 1:
        return np.zeros((1, 1), int)
    rest = _strings(dim // 2)
    return np.block([[rest + rest.size * letter for letter in row] for row in ((0, 3), (1, 2))])


def _hadamard(array: Array) -> Array:
    """out[:, z] = Σ_j (−1)^(z·j) array[:, j], for an array of three axes."""
    batch, size, rest = shape = array.shape
    while size > 1:
        step = min(size, len(_HADAMARD))
        block, size = _HADAMARD[:step, :step].astype(array.dtype), size // step
        if size * rest == 1:
            array = array.reshape(-1, step) @ block
        else:
            array = block @ array.reshape(batch, step, -1)
        batch *= step
    return array.reshape(shape)
