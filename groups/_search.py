"""The permutations that keep a structure on the wires, by individualisation and refinement."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Search(NamedTuple):
    """A structure, such as a graph, as the search sees it. The group is never listed.

    Attributes:
        surroundings: From a colour for each wire to a row for each wire, which starts with its
            colour and does not depend on how the wires are numbered.
        keeps: Whether a permutation maps the structure onto itself.
    """

    surroundings: Callable[[np.ndarray], np.ndarray]
    keeps: Callable[[np.ndarray], bool]

    def run(self, colours: np.ndarray) -> tuple[list[np.ndarray], int]:
        """Generators and the order. Wires are fixed until none can move, then freed, last first.

        Each freed wire needs one permutation for every target that those found cannot reach.
        """
        colours, path = self._refine(colours), []
        while len(cell := _target_cell(colours)):
            path.append((colours, cell))
            colours = self._individualise(colours, cell[0])
        generators, orbits, order = [], np.arange(len(colours)), 1
        for colours, (wire, *targets) in reversed(path):
            fixed = self._individualise(colours, wire)
            unreachable: list[int] = []
            for target in targets:
                if orbits[target] in orbits[[wire, *unreachable]]:
                    continue
                found = self._match(fixed, self._individualise(colours, target))
                if found is None:
                    unreachable.append(target)
                    continue
                generators.append(found)
                for start, end in enumerate(found):
                    orbits[orbits == orbits[end]] = orbits[start]
            order *= int((orbits == orbits[wire]).sum())
        return generators, order

    def _match(self, source: np.ndarray, target: np.ndarray) -> np.ndarray | None:
        """A symmetry that takes one colouring to the other, if there is any."""
        guess = np.empty(len(source), dtype=int)
        guess[np.argsort(source, kind="stable")] = np.argsort(target, kind="stable")
        if not np.array_equal(self.surroundings(source), self.surroundings(target)[guess]):
            return None
        if self.keeps(guess):
            return guess
        for wire in _target_cell(source)[:1]:
            fixed = self._individualise(source, wire)
            for image in np.flatnonzero(target == source[wire]).tolist():
                if (found := self._match(fixed, self._individualise(target, image))) is not None:
                    return found
        return None

    def _individualise(self, colours: np.ndarray, wire: int) -> np.ndarray:
        return self._refine(2 * colours + (np.arange(len(colours)) != wire))

    def _refine(self, colours: np.ndarray) -> np.ndarray:
        """Split colours until wires of one colour have the same surroundings."""
        while True:
            finer = np.unique(self.surroundings(colours), axis=0, return_inverse=True)[1].ravel()
            if np.array_equal(finer, colours):
                return colours
            colours = finer


def _target_cell(colours: np.ndarray) -> np.ndarray:
    """The wires of the first colour that several share."""
    shared = np.flatnonzero(np.bincount(colours) > 1)
    return np.flatnonzero(colours == shared[0]) if len(shared) else shared
