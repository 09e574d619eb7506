"""Checks that an array describes a channel, which say by how much it fails to."""

import math
from typing import Any

import numpy as np
import scipy.linalg

from equiqml._core import check_count, is_traced

# By which a channel may miss complete positivity or the preservation of the trace. It admits
# entries typed to eight digits.
CHANNEL_DEFECT = 1e-7


def read_array(name: str, value: Any, ndim: int, expected: str) -> tuple[np.ndarray, float]:
    """A finite complex128 copy of `value`, and the error that its own precision excuses."""
    if is_traced(value):
        raise TypeError(
            "A `Channel` is checked as it is made, so it cannot be made under jax.grad or jax.jit. "
            "To differentiate a layer, use `layer.to_choi()`, `layer.push_forward(states)` or "
            "`Model([layer]).output_states(states)`. `fit` trains one on `target_states`."
        )
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"`{name}` must be {expected}, but its parts differ in shape.") from error
    if array.dtype.kind not in "biufc":
        raise TypeError(f"`{name}` must be {expected}, but got {type(value).__name__}.")
    if array.ndim != ndim or array.size == 0:
        raise ValueError(f"`{name}` must be {expected}, but has shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"`{name}` holds NaN or infinity. Every entry must be finite.")
    precision = np.float32 if array.dtype in (np.float32, np.complex64) else np.float64
    rounding = 50 * math.sqrt(array.shape[-1]) * float(np.finfo(precision).eps)
    return array.astype(complex, order="C"), max(rounding, CHANNEL_DEFECT)


def check_dims(name: str, dims: Any) -> tuple[int, int]:
    """Return (d_in, d_out), if both are dimensions of qubit registers."""
    if np.shape(dims) != (2,):
        raise ValueError(f"`{name}` must be the pair (d_in, d_out), but got {dims!r}.")
    d_in, d_out = (check_count(name, dim) for dim in dims)
    if d_in.bit_count() != 1 or d_out.bit_count() != 1:
        raise ValueError(
            f"`{name}` gives d_in = {d_in} and d_out = {d_out}, but a channel acts on qubits, "
            "so both must be powers of two."
        )
    return d_in, d_out


def check_pauli_shape(name: str, matrix: np.ndarray) -> tuple[int, int]:
    """Return (d_in, d_out) for a matrix whose rows and columns run over Pauli strings."""
    if any(size.bit_count() != 1 or size.bit_length() % 2 == 0 for size in matrix.shape):
        raise ValueError(
            f"`{name}` has shape {matrix.shape}, but its rows and columns run over Pauli strings, "
            "so both counts must be powers of four."
        )
    return math.isqrt(matrix.shape[1]), math.isqrt(matrix.shape[0])


def check_completely_positive(name: str, choi: np.ndarray, tolerance: float) -> None:
    """Check that a Choi matrix is Hermitian and positive semidefinite."""
    matrix = choi if choi.imag.any() else choi.real
    # Strip by strip, since transposing a large matrix at once misses the cache.
    strips = ((slice(row, row + 64), slice(row, None)) for row in range(0, len(matrix), 64))
    skew = max(np.abs(matrix[strip] - matrix.T[strip].conj()).max() for strip in strips)
    if skew > tolerance:
        raise ValueError(
            f"`{name}` is not completely positive: its Choi matrix is not Hermitian, "
            f"by {skew:.3g} in one entry."
        )
    shifted = matrix.copy()
    shifted[np.diag_indices_from(shifted)] += tolerance
    try:
        # A Cholesky factor costs a fraction of the eigenvalues, which only the message needs.
        scipy.linalg.cholesky(shifted.T, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        raise ValueError(
            f"`{name}` is not completely positive: its Choi matrix has the negative eigenvalue "
            f"{np.linalg.eigvalsh(matrix)[0]:.3g}, and rounding explains at most {tolerance:.1g}."
        ) from None
