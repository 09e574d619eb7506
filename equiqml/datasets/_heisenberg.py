"""The task of telling which bonds of a Heisenberg chain are the strong ones."""

import itertools
import math
from collections.abc import Iterable

import numpy as np
import scipy.linalg
import scipy.sparse

from equiqml._core import check_count
from equiqml.data import Dataset
from equiqml.datasets._sampling import start_task
from groups import require_memory


def heisenberg_dimers(qubits: int = 7, *, samples: int = 1000, seed: int = 0) -> Dataset:
    """Ground states of an open Heisenberg chain whose bonds alternate in strength.

    H = Σ_i (1 + (−1)^i δ) S_i · S_{i+1}, with δ uniform on [−1, 1] and kept as the feature. The
    class is 0 if the first bond is a strong one (δ > 0), else 1, and is invariant under
    `su2(qubits)`. An even chain's ground state is a singlet. An odd chain's has spin 1/2, which
    points in a uniformly random direction.

    >>> eq.datasets.heisenberg_dimers(5, samples=100, seed=0)
    Dataset(100 state vectors on 5 qubits, 2 classes)
    """
    qubits = check_count("qubits", qubits, 3)
    samples, rng = start_task(qubits, samples, seed)
    alternations = rng.uniform(-1, 1, samples)
    states = _ground_states(alternations, qubits)
    if qubits % 2:
        spinors = rng.normal(size=(samples, 4)).view(np.complex128)
        spinors /= np.linalg.norm(spinors, axis=1, keepdims=True)
        # Flipping every qubit reverses a vector, and turns spin up into spin down.
        states = spinors[:, :1] * states + spinors[:, 1:] * states[:, ::-1]
    return Dataset(states, alternations <= 0, features=alternations[:, None])


def _ground_states(alternations: np.ndarray, qubits: int) -> np.ndarray:
    """By the Lieb–Mattis theorem the ground state has the lowest total spin: look only there."""
    size = math.comb(qubits, qubits // 2)
    require_memory(
        f"Diagonalising the Heisenberg chain on {qubits} qubits",
        4 * size**2,
        itemsize=8,
        remedy="Use at most 14 qubits.",
    )
    sector = np.flatnonzero(np.bitwise_count(np.arange(2**qubits)) == qubits // 2)
    # S_i · S_j = SWAP_ij / 2 − 1/4, so the sum of all swaps is S² up to a constant.
    total_spin = _swaps(itertools.combinations(range(qubits), 2), sector).toarray()
    lowest = size - math.comb(qubits, qubits // 2 - 1)
    _, basis = scipy.linalg.eigh(total_spin, subset_by_index=(0, lowest - 1))
    bonds = list(itertools.pairwise(range(qubits)))
    even, odd = (basis.T @ (_swaps(bonds[first::2], sector) @ basis) for first in (0, 1))
    hamiltonians = ((1 + delta) * even + (1 - delta) * odd for delta in alternations)
    grounds = [scipy.linalg.eigh(h, subset_by_index=(0, 0))[1][:, 0] for h in hamiltonians]
    states = np.zeros((len(alternations), 2**qubits))
    states[:, sector] = np.array(grounds) @ basis.T
    neel = int("01" * (qubits // 2) + "0" * (qubits % 2), 2)
    return states * np.copysign(1, states[:, [neel]])


def _swaps(pairs: Iterable[tuple[int, int]], sector: np.ndarray) -> scipy.sparse.csr_array:
    """The sum of the swaps of some pairs of wires, on the basis states in `sector`."""
    last_wire, size = int(sector[-1]).bit_length() - 1, len(sector)
    total = scipy.sparse.csr_array((size, size))
    for i, j in pairs:
        both = 1 << (last_wire - i) | 1 << (last_wire - j)
        swapped = np.where(np.bitwise_count(sector & both) == 1, sector ^ both, sector)
        entries = (np.ones(size), (np.searchsorted(sector, swapped), np.arange(size)))
        total += scipy.sparse.csr_array(entries, shape=total.shape)
    return total
