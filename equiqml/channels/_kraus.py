"""The fewest Kraus operators that a channel has."""

import numpy as np

from equiqml.algebra import kraus_to_choi


def choi_to_kraus(choi: np.ndarray, dims: tuple[int, int], noise: float = 0) -> np.ndarray:
    """One Kraus operator per eigenvalue above rounding and `noise`: (rank, d_out, d_in)."""
    weights, vectors = np.linalg.eigh(choi if choi.imag.any() else choi.real)
    kept = np.flatnonzero(_above_rounding(weights, len(choi)) & (weights > noise))[::-1]
    vectors = (vectors[:, kept] * np.sqrt(weights[kept])).T
    return np.ascontiguousarray(vectors.reshape(-1, *dims).transpose(0, 2, 1), dtype=complex)


def fewest_kraus(kraus: np.ndarray) -> np.ndarray:
    """As `choi_to_kraus`, but from any Kraus operators, and with no Choi matrix if they are few."""
    count, d_out, d_in = kraus.shape
    if count > d_in * d_out:
        return choi_to_kraus(kraus_to_choi(kraus), (d_in, d_out))
    vectors = kraus.reshape(count, -1)
    weights, mixing = np.linalg.eigh(vectors @ vectors.conj().T)
    kept = np.flatnonzero(_above_rounding(weights, count))[::-1]
    return (mixing[:, kept].conj().T @ vectors).reshape(-1, d_out, d_in)


def _above_rounding(eigenvalues: np.ndarray, size: int) -> np.ndarray:
    return eigenvalues > max(size, 1000) * np.finfo(float).eps * eigenvalues.max()
