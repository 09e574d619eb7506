"""Operators that commute with S_n, written in Pauli strings."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import scipy.linalg


def pauli_coefficients(blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, list[int]]:
    """The c (K, p) in M = Σ c_P P for each orbit of strings, and the p sizes of the orbits.

    `blocks` are the Hermitian (K, m, m) spin blocks. This undoes `orbit_sums_to_spin_blocks`, and
    loses only about 10⁻¹⁶ ‖M‖_op / √size in each coefficient.
    """
    count, qubits = len(blocks[0]), blocks[0].shape[1] - 1
    dims = np.diff(_binomials(qubits)[: len(blocks)], prepend=0)
    padded = np.zeros((len(blocks), count, qubits + 1, qubits + 1), complex)
    for t, block in enumerate(blocks):
        inside = slice(t, qubits + 1 - t)
        padded[t, :, inside, inside] = block * math.sqrt(dims[t] / 2.0**qubits)
    units = np.zeros((count, *[qubits + 1] * 3), complex)
    for r, s in np.ndindex(qubits + 1, qubits + 1):
        d, vectors = _spin_components(qubits, r, s)
        units[:, s - d, r - d, d] = (vectors @ padded[: len(d), :, r, s]).T
    parts, sizes = [], []
    for m in range(qubits + 1):  # the strings with m letters X or Y
        y, rest = np.arange(m + 1), qubits - m
        turn = (_krawtchouk(m) * np.array([1, 1j, -1, -1j])[y % 4]).T
        parts.append((turn @ units[:, m - y, y, : rest + 1] @ _krawtchouk(rest)).reshape(count, -1))
        ys, zs = ([math.comb(k, j) for j in range(k + 1)] for k in (m, rest))
        places = math.comb(qubits, m)
        sizes += [places * a * b for a in ys for b in zs]
    return np.concatenate(parts, axis=1).real / np.sqrt(np.array(sizes, float))[None], sizes


def orbit_sums_to_spin_blocks(sums: np.ndarray) -> list[np.ndarray]:
    """Of sums[:, x, y, z], the summed expectations of the strings with x X's, y Y's and z Z's.

    The map is unitary between normalised bases, but amplifies rounding by the root of an irrep's
    dimension: to 3e-11 at 50 qubits, and to 3e-4 at 100.
    """
    count, qubits = len(sums), sums.shape[1] - 1
    # units[:, b, c, d] belongs to the products with b of |0⟩⟨1|, c of |1⟩⟨0| and d of |1⟩⟨1|.
    units = np.zeros(sums.shape, complex)
    for m in range(qubits + 1):
        y, rest = np.arange(m + 1), qubits - m
        strings = np.outer(_binomials(m), _binomials(rest)) * float(math.comb(qubits, m) << qubits)
        normalised = sums[:, m - y, y, : rest + 1] / np.sqrt(strings)
        phases = np.array([1, -1j, -1, 1j])[y % 4]
        units[:, m - y, y, : rest + 1] = _krawtchouk(m) * phases @ normalised @ _krawtchouk(rest).T
    padded = np.zeros((qubits // 2 + 1, count, qubits + 1, qubits + 1), complex)
    for r in range(qubits + 1):
        for s in range(qubits + 1):
            d, vectors = _spin_components(qubits, r, s)
            padded[: len(d), :, r, s] = vectors.T @ units[:, s - d, r - d, d].T
    dims = np.diff(_binomials(qubits)[: len(padded)], prepend=0)
    return [
        block[:, t : qubits + 1 - t, t : qubits + 1 - t] * math.sqrt(dims[t])
        for t, block in enumerate(padded)
    ]


def _binomials(m: int) -> np.ndarray:
    return np.array([math.comb(m, k) for k in range(m + 1)], float)


@functools.cache
def _krawtchouk(m: int) -> np.ndarray:
    """The orthogonal matrix of the coefficients [h, w] of s^h in (1 − s)^w (1 + s)^(m − w)."""
    columns = [np.array([math.comb(m, h) for h in range(m + 1)], object)]
    for _ in range(m):  # Multiply by (1 − s)/(1 + s), in exact integers.
        signs = (-1) ** np.arange(m + 1)
        columns.append(signs * np.cumsum(signs * np.diff(columns[-1], prepend=0)))
    binomials = _binomials(m)
    return np.array(columns, float).T * np.sqrt(binomials / binomials[:, None] / 2.0**m)


@functools.lru_cache(maxsize=2048)
def _spin_components(qubits: int, r: int, s: int) -> tuple[np.ndarray, np.ndarray]:
    """Between strings of r and s ones: their overlaps d, and [d, t], the eigenvectors of J²."""
    d = np.arange(max(0, r + s - qubits), min(r, s) + 1)
    a, b, c = qubits - r - s + d, s - d, r - d
    diagonal, beside = a * d + b * c + 0.0, -np.sqrt((a + 1.0) * (d + 1) * b * c)
    values, vectors = scipy.linalg.eigh_tridiagonal(diagonal, beside[:-1])
    # The last entry is to be positive, but may drown in rounding: recur from it to the largest.
    exact = np.zeros((len(d) + 1, len(d)))
    exact[-2] = 1
    for k in range(len(d) - 1, 0, -1):
        exact[k - 1] = ((values - diagonal[k]) * exact[k] - beside[k] * exact[k + 1]) / beside[
            k - 1
        ]
    largest = abs(vectors).argmax(axis=0), np.arange(len(d))
    return d, vectors * np.sign(vectors[largest] * exact[largest])
