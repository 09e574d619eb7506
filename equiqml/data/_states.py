"""Checking state vectors, density matrices, and the states that a channel should put out."""

from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from equiqml._core import ROUNDING, SINGLE_PRECISION, frozen
from equiqml.data._rows import RowError, chunks, numeric_rows, refuse_rows


def check_states(states: Any, qubits: int | None = None) -> np.ndarray:
    """Return a read-only copy of N state vectors (N, d) or N density matrices (N, d, d).

    An array with two axes is always N vectors, also when N = d. Errors of rounding are
    normalised away. The copy is float64 if every entry is real, else complex128.
    """
    array = numeric_rows("states", states)
    _check_shape(array.shape, qubits)
    if array.ndim == 2:
        normalise_vectors(array, "states")
    else:
        _normalise_matrices(array)
    return frozen(array)


def _check_shape(shape: tuple[int, ...], qubits: int | None) -> None:
    dim = shape[1]
    if shape[2:] not in ((), (dim,)):
        raise ValueError(
            "`states` must have shape (N, d) for vectors or (N, d, d) for density matrices, "
            f"but has shape {shape}."
        )
    if qubits is not None and dim != 2**qubits:
        raise ValueError(
            f"`states` have dimension {dim} from row 0 on, but {qubits} qubits need {2**qubits}."
        )
    if dim < 2 or dim & (dim - 1):
        raise ValueError(
            f"`states` have dimension {dim} from row 0 on, but a register of qubits needs a power "
            "of two, at least 2. Pad them with zeros, and keep one state per row."
        )


def normalise_vectors(vectors: np.ndarray, name: str) -> None:
    """Refuse rows whose norm is not 1, and remove its rounding errors in place."""
    parts = vectors.view(np.float64)
    norms = np.sqrt(np.einsum("ni,ni->n", parts, parts))

    def fault(row: int) -> str:
        if norms[row] == 0:
            return "is the zero vector, which is no state. Correct or remove that sample."
        return f"has norm {norms[row]:.6g}, but a state's is 1. Normalise each state."

    refuse_rows(name, abs(norms - 1) > SINGLE_PRECISION, fault)
    _rescale(vectors, norms[:, None])


def _normalise_matrices(matrices: np.ndarray) -> None:
    skew = np.empty(len(matrices))
    for rows in chunks(matrices):
        adjoint = matrices[rows].conj().swapaxes(1, 2)
        skew[rows] = abs(matrices[rows] - adjoint).max(axis=(1, 2))
        matrices[rows] = (matrices[rows] + adjoint) / 2
    refuse_rows(
        "states",
        skew > SINGLE_PRECISION,
        lambda row: f"is no density matrix: it misses being Hermitian by {skew[row]:.3g}.",
    )
    traces = np.einsum("nii->n", matrices).real
    refuse_rows(
        "states",
        abs(traces - 1) > SINGLE_PRECISION,
        lambda row: f"has trace {traces[row]:.6g}, but a state's is 1. Normalise each state.",
    )
    _rescale(matrices, traces[:, None, None])
    _check_positive(matrices)


def _check_positive(matrices: np.ndarray) -> None:
    # ρ + εI has a Cholesky factor just when no eigenvalue is below −ε, at a tenth of their cost.
    cholesky = get_lapack_funcs("potrf", (matrices,))
    shift = SINGLE_PRECISION * np.eye(matrices.shape[1])
    for row, matrix in enumerate(matrices):
        _, failed = cholesky((matrix + shift).T, overwrite_a=True, clean=False)
        if failed:
            lowest = np.linalg.eigvalsh(matrix)[0]
            raise RowError(
                "states", row, f"is not positive semidefinite: it has eigenvalue {lowest:.3g}."
            )


def _rescale(states: np.ndarray, sizes: np.ndarray) -> None:
    # The others are left alone, so that checking twice changes no bit.
    inexact = abs(sizes - 1) > ROUNDING
    if inexact.any():
        states /= np.where(inexact, sizes, 1)


def checked_target_states(states: Any, samples: int) -> np.ndarray:
    """Unit vectors (N, d), or operators 0 ⪯ Π ⪯ I (N, d, d) that are no mixed states."""
    array = numeric_rows("target_states", states)
    dim = array.shape[1]
    if array.shape not in ((samples, dim), (samples, dim, dim)) or dim < 2 or dim & (dim - 1):
        raise ValueError(
            f"`target_states` must hold a vector for each of the {samples} samples, whose length "
            f"is a power of two, or a matrix of that side. It has shape {array.shape}."
        )
    if array.ndim == 2:
        normalise_vectors(array, "target_states")
        return frozen(array)
    skew = abs(array - array.conj().mT).max(axis=(1, 2))
    values, vectors = np.linalg.eigh(array)
    excess = np.maximum(skew, abs(values - 0.5).max(axis=1) - 0.5)
    refuse_rows(
        "target_states",
        excess > SINGLE_PRECISION,
        "is no Hermitian matrix with eigenvalues from 0 to 1. Give a pure state's vector.",
    )
    refuse_rows(
        "target_states",
        np.maximum(values[:, -1] + SINGLE_PRECISION, values.sum(axis=1) - SINGLE_PRECISION) < 1,
        "is a mixed state, whose fidelity is not linear in the channel. Give a pure state, such as "
        "one drawn from the mixture.",
    )
    # A loss must lie in [0, 1]. Matrices that are exact keep their bits, and so their digest.
    if excess.max() > ROUNDING:
        array = (vectors * values.clip(0, 1)[:, None]) @ vectors.conj().mT
    return frozen(array)
