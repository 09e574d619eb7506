"""The spin blocks R_t of states that are not held as vectors, each of shape (N, side, side)."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import scipy.linalg

from groups import TooLargeError

_LARGEST_GRAPH = 32


def product_spin_blocks(bloch: np.ndarray) -> list[np.ndarray]:
    """Of Bloch vectors (N, n, 3), in O(n⁴) each. The map is linear in each qubit's matrix."""
    from equiqml.algebra._kernels import couple_qubits

    count, qubits, _ = bloch.shape
    sides = range(qubits + 1, 0, -2)
    flat = np.empty((count, sum(side**2 for side in sides)), complex)
    work = np.zeros((2, len(sides) + 1, qubits + 3, 2, qubits + 3))
    for vectors, out in zip(bloch, flat, strict=True):
        couple_qubits(np.array(vectors, float, order="C"), work[0], work[1], out)
    parts = np.split(flat, np.cumsum([side**2 for side in sides[:-1]]), axis=1)
    return [part.reshape(count, side, side) for part, side in zip(parts, sides, strict=True)]


def mps_spin_blocks(tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Of right-canonical tensors (N, χ, 2, χ'), in O(n⁴χ³) each."""

    def coupled(block: np.ndarray, tensor: np.ndarray, keep: int | None = None) -> list[np.ndarray]:
        """Add a site to the last (row, bond) of (N, ·, ·, m, χ), for spin up and down by ½."""
        side, flat = block.shape[3], block.reshape(len(block), -1, block.shape[4])
        zero, one = ((flat @ tensor[:, :, s]).reshape(*block.shape[:4], -1) for s in (0, 1))
        sin = np.sqrt(np.arange(1, side + 1) / side)[:, None]
        cos, parts = sin[::-1], []
        if keep != 1:
            parts.append(np.zeros((*zero.shape[:3], side + 1, zero.shape[4]), zero.dtype))
            parts[0][..., :-1, :] = cos * zero
            parts[0][..., 1:, :] += sin * one
        if keep != 0 and side > 1:
            parts.append(cos[1:] * one[..., :-1, :] - sin[:-1] * zero[..., 1:, :])
        return parts

    blocks = {0: np.ones((len(tensors[0]), 1, 1, 1, 1))}
    for tensor in tensors:
        grown: dict[int, np.ndarray] = {}
        for t, block in blocks.items():
            for step, half in enumerate(coupled(block, tensor.conj())):
                # The result is Hermitian, so its conjugate transpose serves as well.
                (whole,) = coupled(half.transpose(0, 3, 4, 1, 2).conj(), tensor.conj(), step)
                grown[t + step] = grown[t + step] + whole if t + step in grown else whole
        blocks = grown
    return [block[:, :, 0, :, 0] for block in blocks.values()]


def graph_spin_blocks(adjacency: np.ndarray) -> list[np.ndarray]:
    """Of graph states (N, n, n), from their 2ⁿ stabilisers."""
    from equiqml.algebra._kernels import sum_stabilisers

    count, qubits, _ = adjacency.shape
    if qubits > _LARGEST_GRAPH:
        raise TooLargeError(
            f"The full invariant features of a graph on {qubits} vertices take 2^{qubits} steps, "
            f"and the limit is {_LARGEST_GRAPH} vertices. A `PauliReadout` takes any size."
        )
    sums = np.zeros((count, *[qubits + 1] * 3))
    for matrix, out in zip(adjacency, sums, strict=True):
        joined = np.flatnonzero(matrix.any(axis=0))
        bits = 1 << np.arange(len(joined), dtype=np.uint64)
        sum_stabilisers(matrix[np.ix_(joined, joined)] @ bits, out)
        for _ in range(qubits - len(joined)):  # An isolated vertex has the stabilisers I and X.
            out[1:] = out[1:] + out[:-1]
    return orbit_sums_to_spin_blocks(sums)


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
