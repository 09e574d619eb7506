"""The commutant of S_n in the basis of total spin, which is the basis of the Schur circuit.

Block t = 0, …, n//2 has spin n/2 − t and side n + 1 − 2t. Its row a holds the states with t + a
ones. A state's block R_t has that spin's probability as its trace, so Tr[Mρ] = Σ Tr[M_t R_t].
"""

import functools
from collections.abc import Sequence

import numpy as np

from equiqml._core import Array, namespace
from equiqml.algebra._commutant import real_form
from equiqml.algebra._twirled import by_chunks


def spin_sides(qubits: int) -> range:
    return range(qubits + 1, 0, -2)


def spin_coordinates(blocks: Sequence[Array]) -> Array:
    """(..., p): Hermitian blocks side by side, so that a dot product is Σ Tr[M_t R_t]."""
    return namespace(blocks).concatenate([real_form(block) for block in blocks], axis=-1)


def spin_blocks(coordinates: Array, qubits: int) -> list[Array]:
    """Undo `spin_coordinates`."""
    blocks, start = [], 0
    for side in spin_sides(qubits):
        flat = coordinates[..., start : start + side**2].reshape(
            *coordinates.shape[:-1], side, side
        )
        blocks.append((flat * (1 + 1j) + flat.swapaxes(-1, -2) * (1 - 1j)) / 2)
        start += side**2
    return blocks


def spin_features(states: np.ndarray) -> np.ndarray:
    """(N, p): the coordinates of the blocks R_t of vectors (N, d) or density matrices (N, d, d)."""

    def of_vectors(vectors: np.ndarray) -> np.ndarray:
        return spin_coordinates([part.mT @ part.conj() for part in _schur_transform(vectors)])

    def of_matrices(matrices: np.ndarray) -> np.ndarray:
        blocks = []
        for copies in basis:
            images = (matrices @ copies.reshape(dim, -1)).reshape(
                len(matrices), -1, copies.shape[2]
            )
            blocks.append(copies.reshape(images.shape[1:]).T @ images)
        return spin_coordinates(blocks)

    dim = states.shape[1]
    if states.ndim == 2:
        return by_chunks(states, 4 * dim, of_vectors)
    basis = _schur_transform(np.eye(dim))
    return by_chunks(states, dim**2, of_matrices)


def spin_copy(qubits: int, t: int) -> np.ndarray:
    """(n + 1 − 2t, 2ⁿ): one copy of block t's basis, as t singlets beside the Dicke states."""
    rest = qubits - 2 * t
    dicke = np.bitwise_count(np.arange(2**rest)) == np.arange(rest + 1)[:, None]
    vectors = functools.reduce(np.kron, [np.array([[0, 1, -1, 0]])] * t, dicke)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _schur_transform(vectors: np.ndarray) -> list[np.ndarray]:
    """The amplitudes (N, copies, side) in each block, by coupling one qubit at a time."""
    count, dim = vectors.shape
    parts = [vectors.reshape(count, 1, 1, dim)]
    for _ in range(dim.bit_length() - 1):
        grown: list[list[np.ndarray]] = [[] for _ in range(len(parts) + 1)]
        for t, part in enumerate(parts):
            side = part.shape[2]
            split = part.reshape(*part.shape[:3], 2, -1)
            zero = np.pad(split[:, :, :, 0], ((0, 0), (0, 0), (0, 1), (0, 0)))
            one = np.pad(split[:, :, :, 1], ((0, 0), (0, 0), (1, 0), (0, 0)))
            sin = np.sqrt(np.arange(side + 1) / side)[:, None]
            cos = sin[::-1]
            grown[t].append(cos * zero + sin * one)
            if side > 1:
                grown[t + 1].append((cos * one - sin * zero)[:, :, 1:-1])
        parts = [np.concatenate(copies, axis=1) for copies in grown if copies]
    return [part[..., 0] for part in parts]
