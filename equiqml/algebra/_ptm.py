"""The Pauli transfer matrix of a Choi matrix, or of Kraus operators."""

import math
from collections.abc import Callable

import numpy as np

from equiqml._core import Array, is_traced
from equiqml.algebra._pauli_transform import (
    from_pauli_rows,
    hadamard,
    strings,
    to_pauli_rows,
    y_counts,
)

# The PTM is computed in parts of this size, which stay in the processor's cache.
_PART_ENTRIES = 2**15


def choi_to_ptm(choi: Array, dims: tuple[int, int]) -> Array:
    """R(A, B) = Tr[σ_A φ(σ_B)] / √(d_in d_out): real, of shape (d_out², d_in²)."""
    d_in, d_out = dims
    runs, b = choi.reshape(-1, d_out), np.arange(d_out)

    def images(i: np.ndarray, j: np.ndarray) -> Array:
        part = runs.take((i[..., None] * d_out + b) * d_in + j[..., None], axis=0)
        return part.real + part.imag

    return _ptm(images, dims, choi.dtype, is_traced(choi))


def kraus_to_ptm(kraus: np.ndarray) -> np.ndarray:
    """As `choi_to_ptm`, for few Kraus operators, whose Choi matrix is never held whole."""
    real, imag = kraus.real.T, kraus.imag.T
    left = np.concatenate([real, imag], axis=2)
    right = np.concatenate([real - imag, real + imag], axis=2).mT.copy()
    return _ptm(lambda i, j: left[i] @ right[:, None], kraus.shape[:0:-1], kraus.dtype, False)


def _ptm(
    images: Callable[..., Array], dims: tuple[int, ...], dtype: np.dtype, whole: bool
) -> Array:
    """`images(i, j)` is Re + Im of φ(|i⟩⟨j|).

    Re J is symmetric and Im J antisymmetric. Each real string is one or the other, so it picks its
    own out of their sum, and one real transform does the work of a complex one.
    """
    d_in, d_out = dims
    factors = _factors((d_in, d_out), dtype)[y_counts(d_out**2)].T.copy()
    j, columns = np.arange(d_in)[:, None], strings(d_in)

    def columns_of(flips: np.ndarray) -> Array:
        """Row (z, x) is the PTM's column for XˣZᶻ, with x in `flips`."""
        part = hadamard(images(j ^ flips, j).reshape(1, d_in, -1)).reshape(-1, d_out**2)
        return to_pauli_rows(part, axis=1) * factors[np.bitwise_count(j & flips).ravel() % 4]

    if whole:
        return columns_of(np.arange(d_in))[np.argsort(columns.T, None)].T
    transposed = np.empty((d_in**2, d_out**2), factors.dtype)
    for flips in np.split(np.arange(d_in), np.clip(transposed.size // _PART_ENTRIES, 1, d_in)):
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
