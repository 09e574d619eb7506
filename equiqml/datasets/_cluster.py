"""Ground states and phases of H = Σ_i (Z_i − J1 X_i X_{i+1} − J2 X_{i−1} Z_i X_{i+1}) on a ring.

H is quadratic in Jordan–Wigner fermions. Its ground state of even parity is
Π_k (cos a_k + sin a_k B_k) |1…1⟩ over k = π/n, 3π/n, … < π, where B_k makes the pair (k, −k).
"""

import functools
import itertools

import numpy as np

from equiqml._core import check_count, frozen
from equiqml.data import Dataset
from equiqml.datasets._sampling import start_task
from groups import require_memory


def cluster_phases(qubits: int = 6, *, samples: int = 1000, seed: int = 0) -> Dataset:
    """Ground states of the cluster Hamiltonian on an even ring, labelled by their phase.

    H = Σ_i (Z_i − J1 X_i X_{i+1} − J2 X_{i−1} Z_i X_{i+1}), with (J1, J2) uniform on [−4, 4]² and
    kept as the features. The classes are trivial (0), ferromagnetic (1), antiferromagnetic (2)
    and symmetry-protected topological (3). Each state is itself invariant under
    `dihedral(qubits)`, so this is a task in which symmetry buys next to nothing.

    >>> eq.datasets.cluster_phases(6, samples=100, seed=0)
    Dataset(100 state vectors on 6 qubits, 4 classes)
    """
    qubits = check_count("qubits", qubits, 4)
    if qubits % 2:
        raise ValueError(f"`qubits` must be even for the cluster ring, but got {qubits}.")
    samples, rng = start_task(qubits, samples, seed)
    couplings = rng.uniform(-4, 4, (samples, 2))
    return Dataset(cluster_states(couplings, qubits), cluster_phase(couplings), features=couplings)


def cluster_phase(couplings: np.ndarray) -> np.ndarray:
    """The phase (...) of couplings (..., 2), numbered as in `cluster_phases`."""
    j1, j2 = np.moveaxis(np.asarray(couplings), -1, 0)
    return np.where(abs(j1) > abs(1 + j2), np.where(j1 > 0, 1, 2), np.where(abs(j2) > 1, 3, 0))


def cluster_states(couplings: np.ndarray, qubits: int = 6) -> np.ndarray:
    """The real ground states (..., 2^n) of couplings (..., 2)."""
    basis = cluster_basis(qubits)
    return cluster_coefficients(couplings, qubits) @ basis


def cluster_coefficients(couplings: np.ndarray, qubits: int = 6) -> np.ndarray:
    """The ground states' coordinates (..., 2^(n/2)) in `cluster_basis`."""
    j1, j2 = np.split(np.asarray(couplings), 2, axis=-1)
    coefficients = np.ones(j1.shape)
    for k in _momenta(qubits):
        angle = np.angle(1 + j1 * np.exp(1j * k) + j2 * np.exp(2j * k)) / 2
        coefficients = np.concatenate(
            [coefficients * np.cos(angle), coefficients * np.sin(angle)], axis=-1
        )
    return coefficients


@functools.lru_cache(maxsize=1)
def cluster_basis(qubits: int = 6) -> np.ndarray:
    """Orthonormal real rows (2^(n/2), 2^n) whose span holds every ground state."""
    require_memory(
        f"The cluster ground states on {qubits} qubits",
        2 ** (qubits + qubits // 2),
        remedy="Use at most 16 qubits.",
    )
    columns = np.zeros((2**qubits, 1))
    columns[-1] = 1
    for k in _momenta(qubits):
        columns = np.hstack([columns, _make_pair(k, columns, qubits)])
    return frozen(columns.T)


def _momenta(qubits: int) -> np.ndarray:
    return np.arange(1, qubits, 2) * np.pi / qubits


def _make_pair(k: float, columns: np.ndarray, qubits: int) -> np.ndarray:
    """Apply B_k = (2/n) Σ_{i<j} sin(k(j−i)) s_i Z_{i+1} … Z_{j−1} s_j, with s = |0⟩⟨1|."""
    occupied = np.flatnonzero(columns.any(axis=1))
    result = np.zeros_like(columns)
    for i, j in itertools.combinations(range(qubits), 2):
        high, low = 1 << (qubits - 1 - i), 1 << (qubits - 1 - j)
        source = occupied[occupied & (high | low) == high | low]
        signs = (-1.0) ** np.bitwise_count(source & (high - 2 * low))
        weights = signs * np.sin(k * (j - i)) * 2 / qubits
        result[source ^ (high | low)] += weights[:, None] * columns[source]
    return result
