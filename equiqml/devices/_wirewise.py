"""Measuring every wire by itself."""

import functools

import numpy as np

from equiqml.algebra import by_chunks

# A product of this many wires' matrices balances arithmetic against passes through memory.
_WIRES_AT_ONCE = 4


def _to_z_axis(directions: np.ndarray) -> np.ndarray:
    """(..., 2, 2): RY(−θ) RZ(−φ), which turns the direction (θ, φ) to Z."""
    half_theta, half_phi = np.moveaxis(directions, -1, 0) / 2
    cos, sin, phase = np.cos(half_theta), np.sin(half_theta), np.exp(1j * half_phi)
    rows = [[cos * phase, sin / phase], [-sin * phase, cos / phase]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def wirewise_chances(states: np.ndarray, directions: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """(N, 2ⁿ): the chance of each bit string, along directions (n, 2) and then `flipped`."""
    unitaries = _to_z_axis(directions)

    def of_vectors(vectors: np.ndarray) -> np.ndarray:
        return abs(_on_bits(vectors, unitaries)) ** 2

    def of_matrices(matrices: np.ndarray) -> np.ndarray:
        for done, unitary in enumerate(unitaries):
            rest = 2 ** (len(unitaries) - done - 1)
            split = matrices.reshape(-1, 2, rest, 2, rest)
            matrices = np.einsum("bi,nirjs,bj->nbrs", unitary, split, unitary.conj(), optimize=True)
        return matrices.real.reshape(-1, states.shape[1])

    chances = of_vectors if states.ndim == 2 else of_matrices
    return flipped(by_chunks(states, 4 * states[0].size, chances), flips)


def _on_bits(rows: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """The tensor product of (n, 2, 2) matrices, applied to each row of length 2ⁿ."""
    result = rows
    for start in range(0, len(matrices), _WIRES_AT_ONCE):
        block = functools.reduce(np.kron, matrices[start : start + _WIRES_AT_ONCE])
        # The wires just done move to the end, so after the last block they are in order again.
        result = np.tensordot(result.reshape(len(rows), len(block), -1), block, (1, 1))
    return result.reshape(rows.shape)


def flipped(chances: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """Chances (N, 2ⁿ) of bit strings, after bit i flips with chance `flips[i, bit]`."""
    confusions = np.array([[[1 - up, down], [up, 1 - down]] for up, down in flips])
    return _on_bits(chances, confusions) if flips.any() else chances
