"""Settings without entangling gates, for a group of wire permutations that is smaller than S_n.

A setting is a direction for each wire. A plan runs all its images under the group equally often,
and scores alike the outcomes that the group maps onto each other, so it is exactly invariant.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

from equiqml.data import Dataset
from equiqml.engine import to_paulis

AXES = np.array([[np.pi / 2, 0], [np.pi / 2, np.pi / 2], [0, 0]])

# Strings are picked from the 4ⁿ Pauli expectations of each class's mean state.
_MOST_QUBITS = 10
_MOST_STRINGS = 12
_MOST_IMAGES = 32
# Sampling noise gives every Pauli some weight, and few of the many heavy ones matter.
_DISCOUNT = 0.5


class Setting(NamedTuple):
    """The directions (images, n, 2), and which score (images, 2ⁿ) each bit string gets."""

    directions: np.ndarray
    score_of: np.ndarray

    @classmethod
    def of(cls, images: np.ndarray, axes: np.ndarray, generators: np.ndarray) -> "Setting":
        """For a whole orbit (images, n) of strings, whose letters are rows of `axes`."""
        count, qubits = images.shape
        place = {image.tobytes(): index for index, image in enumerate(images)}
        states = np.arange(count * 2**qubits).reshape(count, *(2,) * qubits)
        moves = []
        for sources in np.argsort(generators, axis=1):
            targets = [place[image[sources].tobytes()] for image in images]
            moves.append(np.stack([states.transpose(0, *sources + 1), states[targets]]))
        return cls(axes[images], _orbits(moves, states.size).reshape(count, -1))

    def pooled(self, chances: Iterable[np.ndarray]) -> np.ndarray:
        """(N, scores), from each image's chances (N, 2ⁿ)."""
        pools = scipy.sparse.eye_array(self.score_of.max() + 1, format="csr")
        parts = (each @ pools[scores] for scores, each in zip(self.score_of, chances, strict=True))
        return np.ascontiguousarray(sum(parts)) / len(self.score_of)


def telling_strings(data: Dataset, generators: np.ndarray, shots: int) -> list[np.ndarray]:
    """Orbits (images, n) of strings of X, Y and Z that cover what sets the classes' means apart."""
    qubits = data.qubits
    if qubits > _MOST_QUBITS:
        return []
    pauli_orbit = _string_orbits(4, generators)
    sizes = np.bincount(pauli_orbit)
    means = to_paulis(np.array([_mean_state(data[data.labels == k]) for k in set(data.labels)]))
    twirled = np.array([np.bincount(pauli_orbit, mean) / sizes for mean in means.T])
    worth = twirled.var(axis=0)
    strings = np.array(list(itertools.product(range(3), repeat=qubits)))
    orbit = _string_orbits(3, generators)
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
        chosen.append(strings[orbit == orbit[gains.argmax()]])
    return chosen


def _mean_state(data: Dataset) -> np.ndarray:
    states = data.inputs.dense()
    return states.mean(axis=0) if states.ndim == 3 else states.T @ states.conj() / len(states)


def _string_orbits(letters: int, generators: np.ndarray) -> np.ndarray:
    strings = np.arange(letters ** generators.shape[1]).reshape((letters,) * generators.shape[1])
    return _orbits([np.stack([strings, strings.transpose(p)]) for p in generators], strings.size)


def _orbits(moves: list[np.ndarray], points: int) -> np.ndarray:
    """Number the orbits, where each move (2, ...) lists points and their images."""
    edges = np.concatenate([move.reshape(2, -1) for move in moves], axis=1)
    graph = scipy.sparse.coo_array((np.ones(edges.shape[1]), edges), shape=(points, points))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
