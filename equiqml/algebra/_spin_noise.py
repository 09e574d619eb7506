"""Depolarising every wire of a state that is held as spin blocks."""

import functools
import math

import numpy as np
import scipy  # Its `stats` is slow to import, and loads at the first use.
from scipy import sparse

from equiqml._core import NEGLIGIBLE
from equiqml.algebra._spin import spin_sides


def depolarise(
    coordinates: np.ndarray, qubits: int, kept: float, adjoint: bool = False
) -> np.ndarray:
    """The (N, p) `spin_coordinates` after ρ ↦ `kept` ρ + (1 − `kept`) I/2 on every wire.

    That is the fate of a state whose wires are mixed at random, a Poisson number of times. Each
    step is a channel, so rounding never grows. The `adjoint` acts on effects.
    """
    if kept == 1:
        return coordinates
    add, discard = _one_wire(qubits)
    last, first = (discard.T, add.T) if adjoint else (add, discard)
    steps = scipy.stats.poisson(-qubits * math.log(max(kept, NEGLIGIBLE)))
    term, total = coordinates.T, np.zeros(coordinates.T.shape)
    for chance in steps.pmf(np.arange(steps.isf(NEGLIGIBLE) + 1)):
        total += chance * term
        term = last @ (first @ term)
    return total.T


@functools.lru_cache(maxsize=2)
def _one_wire(qubits: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The maps on coordinates that add a fully mixed wire to n − 1 others, and discard one of n."""
    smaller = spin_sides(qubits - 1)
    parts: list[list[sparse.sparray | None]] = [[None] * len(smaller) for _ in spin_sides(qubits)]
    for t, m in enumerate(smaller):
        # The Clebsch–Gordan coefficients of the new wire's |0⟩ and |1⟩, by the row that they reach.
        rising = np.sqrt(np.arange(1, m + 1) / m)
        parts[t][t] = _mixture((rising[::-1], 0), (rising, -1), shape=(m + 1, m))
        if m > 1:
            parts[t + 1][t] = _mixture((rising[:-1], 1), (rising[-2::-1], 0), shape=(m - 1, m))
    add = sparse.block_array(parts, format="csr")
    # A spin's copies come from two spins on n − 1 wires, in proportion to their own copies.
    before, after = (sparse.diags_array(_copies(n)) for n in (qubits - 1, qubits))
    return add, sparse.csr_array(2 * before @ add.T @ after.power(-1))


def _mixture(*diagonals: tuple[np.ndarray, int], shape: tuple[int, int]) -> sparse.sparray:
    """R ↦ ½ Σ U R Uᵀ, where each U has one diagonal."""
    maps = [sparse.diags_array(values, offsets=k, shape=shape) for values, k in diagonals]
    return sum(sparse.kron(one, one, format="csr") for one in maps) / 2


def _copies(qubits: int) -> np.ndarray:
    """(p,): the d_t of each coordinate's block."""
    sides = np.array(spin_sides(qubits))
    dims = [math.comb(qubits, t) * int(m) / (qubits + 1 - t) for t, m in enumerate(sides)]
    return np.repeat(dims, sides**2)
