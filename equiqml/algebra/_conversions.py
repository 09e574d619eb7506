"""Conversions between the forms of a channel, as plain array functions, and one check.

The conversions can be traced by JAX. Choi matrices must be Hermitian.
"""

import numpy as np

from equiqml._core import Array
from equiqml.algebra._pauli_transform import from_pauli_rows, to_pauli_rows, y_counts


def kraus_to_choi(kraus: Array) -> Array:
    """J = Σ |K⟩⟩⟨⟨K| with ⟨i, a|K⟩⟩ = K[a, i], from operators of shape (count, d_out, d_in)."""
    vectors = kraus.transpose(0, 2, 1).reshape(len(kraus), -1)
    return vectors.T @ vectors.conj()


def renormalise(kraus: np.ndarray) -> np.ndarray:
    """K (Σ K†K)^(−1/2), for operators that preserve the trace up to rounding."""
    stacked = kraus.reshape(-1, kraus.shape[-1])
    # Each step of Newton's iteration squares the error.
    for _ in range(3):
        excess = stacked.conj().T @ stacked - np.eye(stacked.shape[1])
        if np.abs(excess).max() < 1e-14:
            break
        stacked = stacked - stacked @ excess / 2
    return stacked.reshape(kraus.shape)


def choi_to_process_matrix(choi: Array) -> Array:
    """χ with φ(ρ) = Σ χ(A, B) σ_A ρ σ_B, for d_in = d_out. It has trace 1."""
    phases = _y_phases(len(choi), choi.dtype)
    half = phases.conj() * to_pauli_rows(choi.T)
    return phases / len(choi) * to_pauli_rows(half.T)


def process_matrix_to_choi(process_matrix: Array) -> Array:
    """Undo `choi_to_process_matrix`."""
    phases = _y_phases(len(process_matrix), process_matrix.dtype)
    half = from_pauli_rows(phases * process_matrix.T)
    return from_pauli_rows(phases.conj() * half.T)


def _y_phases(strings: int, dtype: np.dtype) -> np.ndarray:
    """The column of the iʸ in σ = iʸ τ."""
    powers = np.array([1, 1j, -1, -1j], np.promote_types(dtype, np.complex64))
    return powers[y_counts(strings), None]


def check_trace_preserving(name: str, effect: np.ndarray, tolerance: float, hint: str = "") -> None:
    """Check that `effect`, which is Σ K†K or its transpose, is the identity."""
    miss = np.abs(effect - np.eye(len(effect))).max()
    if not miss <= tolerance:
        raise ValueError(
            f"`{name}` is not trace preserving: Σ K†K misses the identity by {miss:.3g}, "
            f"and rounding explains at most {tolerance:.1g}. {hint}".strip()
        )
