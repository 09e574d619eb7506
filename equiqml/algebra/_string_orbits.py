"""The orbits of low-weight Pauli strings under a group of wire permutations."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from groups import Representation, TooLargeError

# A ring of 100 wires has 4.4 million strings of weight up to 3.
MAX_STRINGS = 5_000_000


class Strings(NamedTuple):
    """S strings of one weight w: rising `wires` and `letters` (S, w), and their `orbits` (S,)."""

    wires: np.ndarray
    letters: np.ndarray
    orbits: np.ndarray


@dataclasses.dataclass(frozen=True)
class StringOrbits:
    """Orbits in the order of their weight, and then of their first string. Orbit 0 is I.

    Strings are ordered by their wires, last wire first, and then by their letters, with 1, 2, 3
    for X, Y, Z. Model files rest on this order.
    """

    rep: Representation
    max_weight: int

    @property
    def is_full(self) -> bool:
        """Whether an orbit is all strings with so many X, Y and Z, which needs no list of them."""
        return self.rep.has_spin_blocks

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """(p,): the number of strings in each orbit."""
        if not self.is_full:
            return np.bincount(np.concatenate([part.ravel() for part in self._labels])) * 1.0
        return orbit_sizes(self.rep.qubits, self.max_weight)

    @property
    def exact_sizes(self) -> np.ndarray:
        """The `sizes` as Python's integers."""
        if self.is_full:
            return orbit_sizes(self.rep.qubits, self.max_weight, object)
        return self.sizes.astype(int).astype(object)

    @functools.cached_property
    def weights(self) -> np.ndarray:
        """(p,): the weight of each orbit's strings."""
        if self.is_full:
            return letter_counts(self.max_weight).sum(axis=1)
        ends = [part.max() + 1 for part in self._labels]
        return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))

    def strings(self, at_once: int = MAX_STRINGS) -> Iterator[Strings]:
        """Every string but I, about so many at a time, and those on the same wires together."""
        for weight, labels in enumerate(self._labels[1:], start=1):
            supports, words = subsets(self.rep.qubits, weight), _words(weight)
            step = max(1, at_once // len(words))
            for rows in (slice(start, start + step) for start in range(0, len(supports), step)):
                wires = supports[rows].repeat(len(words), axis=0)
                letters = np.tile(words + 1, (len(supports[rows]), 1))
                yield Strings(wires, letters, labels[rows].ravel())

    def names(self) -> list[str]:
        """The first string of each orbit, such as "X0 Z2"."""
        if self.is_full:
            firsts = [
                enumerate(np.repeat([1, 2, 3], k)) for k in letter_counts(self.max_weight)[1:]
            ]
        else:
            firsts = [
                zip(wires[row], letters[row], strict=True)  # type: ignore[misc]
                for wires, letters, orbits in self.strings()
                for row in np.unique(orbits, return_index=True)[1]
            ]
        return ["I", *(" ".join(f"{'IXYZ'[a]}{wire}" for wire, a in one) for one in firsts)]

    @functools.cached_property
    def _moves(self) -> tuple[np.ndarray, ...]:
        if (moves := self.rep.wire_permutations) is None:
            raise ValueError(
                f"A PauliReadout needs a group that only permutes wires, but {self.rep!r} also "
                "turns them. Use its subgroup of permutations, or an EquivariantLayer."
            )
        return moves

    @functools.cached_property
    def _labels(self) -> list[np.ndarray]:
        """For each weight, the orbit of each word on each support: (supports, 3ʷ)."""
        n, weights = self.rep.qubits, range(1, self.max_weight + 1)
        if (count := sum(math.comb(n, w) * 3**w for w in weights)) > MAX_STRINGS:
            raise TooLargeError(
                f"This needs a list of all {count:.3g} Pauli strings of weight up to "
                f"{self.max_weight} on {n} qubits, over the limit of {MAX_STRINGS:.3g}. "
                "Lower `max_weight`."
            )
        labels = [np.zeros((1, 1), np.int32)]
        for weight in weights:
            supports, words = subsets(n, weight), _words(weight)
            if self.is_full:
                found = np.unique(np.sort(words, axis=1), axis=0, return_inverse=True)[1].ravel()
                found = np.tile(found, len(supports))
            else:
                images = (_images(move[supports], words) for move in self._moves)
                found = _components(len(supports) * len(words), images)
            labels.append(found.astype(np.int32).reshape(len(supports), -1) + labels[-1].max() + 1)
        return labels


def letter_counts(max_weight: int) -> np.ndarray:
    """(p, 3): the numbers of X, Y and Z in each orbit of S_n."""
    words = (
        itertools.combinations_with_replacement(range(3), weight)
        for weight in range(max_weight + 1)
    )
    return np.array([[*map(word.count, range(3))] for word in itertools.chain(*words)])


def orbit_sizes(n: int, max_weight: int, dtype: type = float) -> np.ndarray:
    """(p,): the number of strings in each orbit of S_n."""
    counts = letter_counts(max_weight).tolist()
    sizes = [math.perm(n, sum(k)) // math.prod(map(math.factorial, k)) for k in counts]
    return np.array(sizes, dtype)


def subsets(n: int, size: int) -> np.ndarray:
    """(C(n, size), size): rising wires, ordered so that those below any wire come first."""
    found = np.zeros((1, 0), np.int32)
    for k in range(size):
        counts = [math.comb(last, k) for last in range(n)]
        starts = np.concatenate([found[:count] for count in counts])
        found = np.column_stack([starts, np.arange(n, dtype=np.int32).repeat(counts)])
    return found


def _words(weight: int) -> np.ndarray:
    return np.indices((3,) * weight, np.int8).reshape(weight, -1).T


def _images(moved: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The number of each string once its wires are `moved`, from that of its support."""
    weight = moved.shape[1]
    places = moved.argsort(axis=1).argsort(axis=1)
    below = np.array([[math.comb(w, k + 1) for k in range(weight)] for w in range(moved.max() + 1)])
    supports = below[moved, places].sum(axis=1, keepdims=True)
    return (supports * len(words) + 3 ** (weight - 1 - places) @ words.T).ravel()


def _components(size: int, permutations: Iterator[np.ndarray]) -> np.ndarray:
    """The orbit of each point, numbered as they first occur."""
    labels = np.arange(size)
    for images in permutations:
        differ = labels != labels[images]
        edges = (np.ones(differ.sum(), bool), (labels[differ], labels[images][differ]))
        graph = scipy.sparse.coo_array(edges, shape=(labels.max() + 1,) * 2)
        labels = connected_components(graph, directed=False)[1][labels]
    firsts = np.unique(labels, return_index=True)[1]
    return firsts.argsort().argsort()[labels]
