"""A group of unitaries as permutations of finitely many points, which only phases leave alone."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from groups import _matrices
from groups._matrices import Matrix
from groups._unitaries import PAULIS, Unitary, WireUnitary, tolerance

MAX_POINTS = 50_000
_MAX_OPERATORS = 10_000
# Multiplications and stored numbers that one search may take: a few seconds, and 256 MiB.
_MAX_WORK = 2**33
_MAX_ENTRIES = 2**24
_MAX_DENSE = 64

Action = tuple[list[np.ndarray], list[int]]


def permutation_action(unitaries: Sequence[Unitary]) -> Action | None:
    """Each generator as a permutation, and points that only the identity fixes all of.

    It is None where the orbits do not close within the limits.
    """
    wired = [unitary for unitary in unitaries if isinstance(unitary, WireUnitary)]
    if len(wired) == len(unitaries):
        return _on_bloch_vectors(wired)
    return _on_paulis(unitaries) or _on_one_state(unitaries)


def bloch_matrix(unitary: WireUnitary) -> np.ndarray:
    """The real matrix of side 3n by which a unitary conjugates the X, Y and Z of each wire."""
    factors = unitary.factors
    turns = np.einsum("aij,wjk,bkl,wil->wab", PAULIS[1:], factors, PAULIS[1:], factors.conj())
    return _matrices.block_permutation(turns.real / 2, unitary.permutation)


def _on_bloch_vectors(unitaries: Sequence[WireUnitary]) -> Action | None:
    if all(unitary.only_moves_wires for unitary in unitaries):
        return [u.permutation for u in unitaries], list(range(len(unitaries[0].permutation)))
    matrices: list[Matrix] = [bloch_matrix(unitary) for unitary in unitaries]
    axes = np.eye(len(matrices[0]))
    probes = np.random.default_rng(0).standard_normal((4, len(axes)))
    moves = [matrix.__matmul__ for matrix in matrices]
    seeds = [*axes[::3], *axes[2::3]]
    return _orbits(seeds, moves, probes.__matmul__, tolerance(unitaries), _MAX_OPERATORS)


def _on_paulis(unitaries: Sequence[Unitary]) -> Action | None:
    """X and Z on each wire generate all operators, and Clifford gates keep their orbits short."""
    dim = unitaries[0].dim
    qubits, width = dim.bit_length() - 1, max(unitary.width for unitary in unitaries)
    if dim * width**2 > _MAX_ENTRIES // 16:
        return None
    words = [
        np.eye(qubits, dtype=int)[wire] * letter for wire in range(qubits) for letter in (1, 3)
    ]
    seeds = [WireUnitary(range(qubits), PAULIS[word]).matrix() for word in words]
    matrices = [unitary.matrix() for unitary in unitaries]
    if dim <= _MAX_DENSE:
        seeds, matrices = [*map(_matrices.dense, seeds)], [*map(_matrices.dense, matrices)]
    left, right = _probes(dim), _probes(dim, seed=1).T * np.sqrt(dim)
    moves = [_conjugation(matrix) for matrix in matrices]

    def fingerprint(operator: Matrix) -> np.ndarray:
        return (left @ (operator @ right)).ravel().view(float)

    return _orbits(seeds, moves, fingerprint, tolerance(unitaries), _MAX_OPERATORS)


def _conjugation(matrix: Matrix) -> Callable[[Matrix], Matrix]:
    adjoint = matrix.conj().T
    if not sparse.issparse(matrix):
        return lambda operator: matrix @ operator @ adjoint
    return lambda operator: _matrices.compact(matrix @ operator @ adjoint)


def _on_one_state(unitaries: Sequence[Unitary]) -> Action | None:
    """Only phases fix a random state. Its orbit is as long as the group, but cheap to follow."""
    dim = unitaries[0].dim
    matrices = [unitary.matrix() for unitary in unitaries]
    probes = _probes(dim) * np.sqrt(dim)

    def fingerprint(state: np.ndarray) -> np.ndarray:
        overlaps = probes @ state
        return np.outer(overlaps, overlaps.conj()).ravel().view(float)

    limit = min(MAX_POINTS, _MAX_WORK // sum(matrix.size for matrix in matrices))
    moves = [matrix.__matmul__ for matrix in matrices]
    return _orbits([_probes(dim, seed=1)[0]], moves, fingerprint, tolerance(unitaries), limit)


def _probes(dim: int, seed: int = 0) -> np.ndarray:
    """Three random vectors of about unit length."""
    return np.random.default_rng(seed).standard_normal((3, 2 * dim)).view(complex) / np.sqrt(
        2 * dim
    )


def _orbits(
    seeds: Sequence[Any],
    moves: Sequence[Callable[[Any], Any]],
    fingerprint: Callable[[Any], np.ndarray],
    precision: float,
    limit: int,
) -> Action | None:
    """Follow the seeds until their orbits close, or give up with None."""
    points: list[Any] = []
    cells: dict[int, list[tuple[np.ndarray, int]]] = {}

    def locate(point: Any) -> int:
        key = fingerprint(point)
        cell = round(key[0] / (20 * precision))
        for near in (cell, cell - 1, cell + 1):
            for known, index in cells.get(near, ()):
                if abs(known - key).max() < 10 * precision:
                    return index
        cells.setdefault(cell, []).append((key, len(points)))
        points.append(point)
        return len(points) - 1

    base = [locate(seed) for seed in seeds]
    images = []
    for point in points:
        if len(points) > min(limit, _MAX_ENTRIES // point.size):
            return None
        images.append([locate(move(point)) for move in moves])
    permutations = list(np.array(images).T)
    closed = all(len(np.unique(permutation)) == len(points) for permutation in permutations)
    return (permutations, base) if closed else None
