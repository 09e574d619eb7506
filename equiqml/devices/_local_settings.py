"""Settings without entangling gates, for a group of wire permutations and Pauli strings.

A setting is a direction for each wire. A plan runs all its images under the group equally often,
and scores alike the outcomes that the group maps onto each other, so it is exactly invariant.
"""

import functools
import itertools
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

from equiqml._core import ROUNDING
from equiqml.algebra import to_paulis
from equiqml.data import Dataset
from groups import Representation, letter_moves

# Strings are picked from the 4ⁿ Pauli expectations of each class's mean state.
_MOST_QUBITS = 10
_MOST_STRINGS = 12
_MOST_IMAGES = 32
# Sampling noise gives every Pauli some weight, and few of the many heavy ones matter.
_DISCOUNT = 0.5


class Move(NamedTuple):
    """Wire i goes to `wires[i]`, and its X, Y and Z get the `signs[i]`."""

    wires: np.ndarray
    signs: np.ndarray


def moves_of(rep: Representation) -> list[Move] | None:
    """One for each generator, or None unless all are made of permutations and Pauli strings."""
    found = letter_moves(rep)
    if found is None or any((abs(letters) != [[1, 2, 3]]).any() for _, letters in found):
        return None
    return [Move(wires, np.sign(letters)) for wires, letters in found]


class Setting(NamedTuple):
    """The directions (images, n, 2), and which score (images, outcomes) each outcome gets."""

    directions: np.ndarray
    score_of: np.ndarray

    @classmethod
    def of(cls, start: np.ndarray, moves: list[Move], side: int = 2) -> Self | None:
        """The orbit of the unit vectors (n, 3), or None if it is too long.

        Each wire has `side` outcomes, which the opposite direction gives in reverse order.
        """
        images = [start]
        steps: list[tuple] = []
        for source, image in enumerate(images):
            for wires, signs in moves:
                origins = np.argsort(wires)
                moved = (signs * image)[origins]
                overlaps = (np.array(images) * moved[None]).sum(axis=2)
                same = np.flatnonzero(abs(overlaps).min(axis=1) > 1 - ROUNDING)
                if same.size:
                    steps.append((source, origins, same[0], np.flatnonzero(overlaps[same[0]] < 0)))
                elif len(images) == _MOST_IMAGES:
                    return None
                else:
                    steps.append((source, origins, len(images), ()))
                    images.append(moved)
        states = np.arange(len(images) * side ** len(start)).reshape(-1, *(side,) * len(start))
        edges = [
            np.stack([np.flip(states[source].transpose(origins), tuple(flips)), states[target]])
            for source, origins, target, flips in steps
        ]
        x, y, z = np.moveaxis(np.array(images), 2, 0)
        directions = np.stack([np.arccos(z), np.arctan2(y, x)], axis=2)
        return cls(directions, _orbits(edges, states.size).reshape(len(images), -1))

    def pooled(self, chances: Iterable[np.ndarray]) -> np.ndarray:
        """(N, scores), from each image's chances (N, 2ⁿ)."""
        pools = scipy.sparse.eye_array(self.score_of.max() + 1, format="csr")
        parts = (each @ pools[scores] for scores, each in zip(self.score_of, chances, strict=True))
        return np.ascontiguousarray(sum(parts)) / len(self.score_of)


def telling_strings(data: Dataset, moves: list[Move], shots: int) -> list[np.ndarray]:
    """Strings (n,) of X, Y and Z as 0, 1, 2, whose orbits cover what sets the classes apart."""
    qubits = data.qubits
    if qubits > _MOST_QUBITS:
        return []
    pauli_orbit = _string_orbits(4, moves)
    means = to_paulis(np.array([_mean_state(data[data.labels == k]) for k in set(data.labels)]))
    signed = _signed_orbits(moves)
    sums = np.array([np.bincount(signed, np.append(mean, -mean)) for mean in means.T])
    worth = np.zeros(pauli_orbit.max() + 1)
    worth[pauli_orbit] = (sums / np.bincount(signed)[None]).var(axis=0)[signed[: 4**qubits]]
    strings = np.array(list(itertools.product(range(3), repeat=qubits)))
    orbit = _string_orbits(3, moves)
    allowed = np.bincount(orbit)[orbit] <= min(_MOST_IMAGES, max(shots // _MOST_STRINGS, 1))
    # The three uniform strings are collective settings already.
    allowed &= np.ptp(strings, axis=1) > 0
    # A wire's letter measures that Pauli, and the identity.
    covers = np.hstack([np.ones((3, 1)), _DISCOUNT * np.eye(3)])
    subsets = np.array(list(itertools.product((0, 1), repeat=qubits)))

    def cover(string: np.ndarray) -> None:
        worth[pauli_orbit[subsets @ ((string + 1) * 4 ** np.arange(qubits)[::-1])]] = 0

    for letter in range(3):
        cover(np.full(qubits, letter))
    chosen: list[np.ndarray] = []
    while len(chosen) < _MOST_STRINGS:
        gains = worth[pauli_orbit]
        for _ in range(qubits):
            gains = gains.reshape(4, -1).T @ covers.T
        gains = gains.ravel() * allowed
        if gains.max() < 1e-20:
            break
        cover(strings[gains.argmax()])
        chosen.append(strings[gains.argmax()])
    return chosen


def _mean_state(data: Dataset) -> np.ndarray:
    states = data.inputs.dense()
    return states.mean(axis=0) if states.ndim == 3 else states.T @ states.conj() / len(states)


def _string_orbits(letters: int, moves: list[Move]) -> np.ndarray:
    strings = np.arange(letters ** len(moves[0].wires)).reshape((letters,) * len(moves[0].wires))
    return _orbits([np.stack([strings, strings.transpose(p)]) for p, _ in moves], strings.size)


def _signed_orbits(moves: list[Move]) -> np.ndarray:
    """Of the 4ⁿ Pauli strings, and then of their negatives."""
    count, edges = 4 ** len(moves[0].wires), []
    strings = np.arange(count).reshape((4,) * len(moves[0].wires))
    for wires, signs in moves:
        negated = functools.reduce(np.multiply.outer, np.insert(signs, 0, 1, axis=1)) < 0
        images = strings.transpose(wires) + count * negated
        edges += [np.stack([strings + flip, (images + flip) % (2 * count)]) for flip in (0, count)]
    return _orbits(edges, 2 * count)


def _orbits(steps: list[np.ndarray], points: int) -> np.ndarray:
    """Number the orbits, where each step (2, ...) lists points and their images."""
    edges = np.concatenate([step.reshape(2, -1) for step in steps], axis=1)
    graph = scipy.sparse.coo_array((np.ones(edges.shape[1]), edges), shape=(points, points))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
