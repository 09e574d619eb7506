"""The orbits of low-weight Pauli strings under a group that takes each to ± another."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from groups import Representation, TooLargeError, letter_moves

# A ring of 100 wires has 4.4 million strings of weight up to 3.
MAX_STRINGS = 5_000_000


class Strings(NamedTuple):
    """S strings of one weight w: rising `wires` and `letters` (S, w).

    `orbits` (S,) numbers their orbits, and `signs` (S,) are the ±1 with which they occur there.
    """

    wires: np.ndarray
    letters: np.ndarray
    orbits: np.ndarray
    signs: np.ndarray


@dataclasses.dataclass(frozen=True)
class StringOrbits:
    """Orbits in the order of their weight, and then of their first string. Orbit 0 is I.

    Strings are ordered by their wires, last wire first, and then by their letters, with 1, 2, 3
    for X, Y, Z. Model files rest on this order. A string that some element takes to its own
    negative has no orbit.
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
            return (
                np.bincount(np.concatenate([abs(part[part != 0]) for part in self._labels]) - 1)
                * 1.0
            )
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
        ends = np.maximum.accumulate([part.max() for part in self._labels])
        return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))

    def strings(self, at_once: int = MAX_STRINGS) -> Iterator[Strings]:
        """Every string but I, about so many at a time, and those on the same wires together."""
        for weight, labels in enumerate(self._labels[1:], start=1):
            supports, words = subsets(self.rep.qubits, weight), _words(weight)
            step = max(1, at_once // len(words))
            for rows in (slice(start, start + step) for start in range(0, len(supports), step)):
                wires = supports[rows].repeat(len(words), axis=0)
                letters = np.tile(words + 1, (len(supports[rows]), 1))
                found = labels[rows].ravel()
                if (kept := np.flatnonzero(found)).size:
                    found = found[kept]
                    yield Strings(wires[kept], letters[kept], abs(found) - 1, np.sign(found))

    def sources(
        self, other: "StringOrbits", move: tuple[np.ndarray, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each orbit, that of `other` which one of `letter_moves` takes over it, and a factor.

        The factor is the product of the two orbits' unit vectors, after the move.
        """
        found, signs = np.zeros(len(self.sizes), int), np.eye(1, len(self.sizes))[0]
        for weight in range(1, self.max_weight + 1):
            numbers, odd = _images(*move, subsets(self.rep.qubits, weight), _words(weight))
            theirs, ours = other._labels[weight].ravel(), self._labels[weight].ravel()[numbers]
            kept = (theirs != 0) & (ours != 0)
            found[abs(ours[kept]) - 1] = abs(theirs[kept]) - 1
            signs[abs(ours[kept]) - 1] = (np.sign(theirs) * np.sign(ours) * (1 - 2 * odd))[kept]
        return found, signs * np.sqrt(self.sizes / other.sizes[found])

    def names(self) -> list[str]:
        """The first string of each orbit, such as "X0 Z2"."""
        if self.is_full:
            firsts = [
                enumerate(np.repeat([1, 2, 3], k)) for k in letter_counts(self.max_weight)[1:]
            ]
        else:
            firsts = [
                zip(wires[row], letters[row], strict=True)  # type: ignore[misc]
                for wires, letters, orbits, _ in self.strings()
                for row in np.unique(orbits, return_index=True)[1]
            ]
        return ["I", *(" ".join(f"{'IXYZ'[a]}{wire}" for wire, a in one) for one in firsts)]

    @functools.cached_property
    def _moves(self) -> list[tuple[np.ndarray, np.ndarray]]:
        if (moves := letter_moves(self.rep)) is None:
            raise ValueError(
                "A PauliReadout needs a group that only permutes wires and Pauli letters, such as "
                f"one of permutations and Pauli strings, but {self.rep!r} also turns them. Use its "
                "subgroup of permutations, an EquivariantLayer or `equivariant_qcnn`."
            )
        return moves

    @functools.cached_property
    def _labels(self) -> list[np.ndarray]:
        """For each weight (supports, 3ʷ): each string's sign times its orbit from 1, or 0."""
        n, weights = self.rep.qubits, range(1, self.max_weight + 1)
        if (count := sum(math.comb(n, w) * 3**w for w in weights)) > MAX_STRINGS:
            raise TooLargeError(
                f"This needs a list of all {count:.3g} Pauli strings of weight up to "
                f"{self.max_weight} on {n} qubits, over the limit of {MAX_STRINGS:.3g}. "
                "Lower `max_weight`."
            )
        labels, used = [np.ones((1, 1), np.int32)], 1
        for weight in weights:
            supports, words = subsets(n, weight), _words(weight)
            if self.is_full:
                found = np.unique(np.sort(words, axis=1), axis=0, return_inverse=True)[1].ravel()
                found = np.tile(found + 1, len(supports))
            else:
                found = _signed_orbits(self._moves, supports, words)
            found = found + used * np.sign(found)
            labels.append(found.astype(np.int32).reshape(len(supports), -1))
            used = max(used, found.max())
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


def _signed_orbits(
    moves: list[tuple[np.ndarray, np.ndarray]], supports: np.ndarray, words: np.ndarray
) -> np.ndarray:
    """For each string, its sign times its orbit from 1, or 0 if it is its own negative's image."""
    size, images = len(supports) * len(words), (_images(*m, supports, words) for m in moves)
    if all(letters.min() > 0 for _, letters in moves):
        return _components(size, (numbers for numbers, _ in images)) + 1
    # Point 2s is string s, and point 2s + 1 its negative.
    doubled = (((2 * numbers + odd)[:, None] ^ np.arange(2)).ravel() for numbers, odd in images)
    plus, minus = _components(2 * size, doubled).reshape(-1, 2).T
    signs, found = np.sign(minus - plus), np.zeros(size, int)
    found[signs != 0] = np.unique(np.minimum(plus, minus)[signs != 0], return_inverse=True)[1] + 1
    return signs * found


def _images(
    wires: np.ndarray, letters: np.ndarray, supports: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The number of each string after one of `letter_moves`, and whether it changes its sign."""
    moved, weight = wires[supports], supports.shape[1]
    places = moved.argsort(axis=1).argsort(axis=1)
    below = np.array([[math.comb(w, k + 1) for k in range(weight)] for w in range(len(wires))])
    numbers, odd = below[moved, places].sum(axis=1, keepdims=True) * len(words), np.False_
    for own, place, word in zip(supports.T, places.T, words.T, strict=True):
        turned = letters[own]
        numbers = numbers + (3 ** (weight - 1 - place[:, None]) * (abs(turned) - 1))[:, word]
        odd = odd ^ (turned < 0)[:, word]
    return numbers.ravel(), odd.ravel()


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
