"""The tasks of telling an ordered magnet from one that follows its field."""

import math

import numpy as np
import scipy.linalg
import scipy.sparse

from equiqml._core import check_count
from equiqml.data import Dataset
from equiqml.datasets._sampling import start_task
from groups import require_memory

_LARGEST_RING = 14
# The rows are the bras of the outcomes 0 and 1, for X, Y and Z.
_BASES = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], [[2**0.5, 0], [0, 2**0.5]]]) / 2**0.5


def lmg_phases(qubits: int = 100, *, samples: int = 2000, seed: int = 0) -> Dataset:
    """Ground states of the Lipkin–Meshkov–Glick model: ordered (class 0) or polarised (class 1).

    H = −(2/n)(Jx² + γJy²) − 2hJz, with h uniform on [0, 2] and γ on [0, 0.9], both kept as the
    features. The state is the lowest with an even number of ones, and the class is h > 1. It is
    invariant under `symmetric(qubits)`.

    >>> eq.datasets.lmg_phases(100, samples=10)
    Dataset(10 symmetric states on 100 qubits, 2 classes)
    """
    n = check_count("qubits", qubits, 2)
    samples, rng = start_task(n, samples, seed, n + 1)
    fields, anisotropies = rng.uniform(0, 2, samples), rng.uniform(0, 0.9, samples)
    ones = np.arange(0.0, n + 1, 2)
    jz, k = n / 2 - ones, ones[:-1]
    # Jx² + γJy² = (1 + γ)(J² − Jz²)/2 + (1 − γ)(J₊² + J₋²)/4.
    planar = n / 2 * (n / 2 + 1) - jz**2
    raising = np.sqrt((k + 1) * (k + 2) * (n - k) * (n - k - 1))
    amplitudes = np.zeros((samples, n + 1))
    for row, h, gamma in zip(amplitudes, fields, anisotropies, strict=True):
        bands = -(1 + gamma) * planar / n - 2 * h * jz, -(1 - gamma) * raising / (2 * n)
        ground = scipy.linalg.eigh_tridiagonal(*bands, select="i", select_range=(0, 0))[1]
        row[::2] = abs(ground[:, 0])  # No entry off the diagonal is positive, so one sign serves.
    features = np.stack([fields, anisotropies], axis=1)
    return Dataset(Dataset.from_dicke(amplitudes, fields > 1).inputs, fields > 1, features=features)


def ising_shadows(
    qubits: int = 8, *, samples: int = 1000, seed: int = 0, snapshots: int = 500
) -> Dataset:
    """Classical shadows of an Ising ring's ground states: ordered (class 0) or polarised (class 1).

    H = −Σ Z_i Z_{i+1} − h Σ X_i, with h uniform on [0.2, 1.8] and kept as the feature. The class
    is h > 1, and is invariant under `dihedral(qubits)`.

    >>> eq.datasets.ising_shadows(4, samples=10, snapshots=50)
    Dataset(10 shadows of 50 snapshots on 4 qubits, 2 classes)
    """
    n, snapshots = check_count("qubits", qubits, 3), check_count("snapshots", snapshots)
    if n > _LARGEST_RING:
        raise ValueError(f"The ring is simulated, on up to {_LARGEST_RING} qubits, but not {n}.")
    samples, rng = start_task(n, samples, seed, math.ceil(snapshots * n / 8))
    require_memory(f"{snapshots} snapshots on {n} qubits", snapshots << n)
    fields = rng.uniform(0.2, 1.8, samples)
    basis, bonds, flips = _symmetric_sector(n)
    recipes = rng.integers(3, size=(samples, snapshots, n), dtype=np.uint8)
    bits = []
    for h, bases in zip(fields, recipes, strict=True):
        ground = scipy.linalg.eigh(-bonds - h * flips, subset_by_index=(0, 0))[1][:, 0]
        bits.append(_measured(basis @ ground, bases, rng))
    shadows = Dataset.from_shadows(bits, recipes, fields > 1)
    return Dataset(shadows.inputs, shadows.labels, features=fields[:, None])


def _symmetric_sector(n: int) -> tuple[scipy.sparse.csr_array, np.ndarray, np.ndarray]:
    """A basis of the states fixed by turns and by flipping all spins; Σ ZZ and Σ X in it."""
    strings, full = np.arange(2**n), 2**n - 1
    turned = np.array([(strings << k | strings >> (n - k)) & full for k in range(n)])
    least = np.minimum(turned, turned ^ full).min(axis=0)
    firsts, orbits, sizes = np.unique(least, return_inverse=True, return_counts=True)
    basis = scipy.sparse.csr_array((sizes[orbits] ** -0.5, (strings, orbits)))
    bonds = n - 2.0 * np.bitwise_count(firsts ^ turned[1, firsts])
    flips = sum((basis.T @ basis[strings ^ 1 << k]).toarray() for k in range(n))
    return basis, np.diag(bonds), np.asarray(flips)


def _measured(state: np.ndarray, recipes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The outcomes (snapshots, n), wire by wire. Snapshots that agree so far share one state."""
    states, which, bits = state[None], np.zeros(len(recipes), int), []
    for bases in recipes.T:
        cases, which = np.unique(3 * which + bases, return_inverse=True)
        branches = _BASES[cases % 3] @ states[cases // 3].reshape(len(cases), 2, -1)
        weights = (branches.real**2 + branches.imag**2).sum(axis=2)
        bits.append(rng.random(len(which)) < (weights[:, 1] / weights.sum(axis=1))[which])
        states, which = branches.reshape(2 * len(cases), -1), 2 * which + bits[-1]
    return np.transpose(bits)
