"""Operators that commute with S_n, written in Pauli strings."""

import math
from collections.abc import Sequence

import numpy as np

from equiqml.algebra._compact_blocks import _binomials, _krawtchouk, _spin_components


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
