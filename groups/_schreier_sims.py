"""The order and the defining relations of a permutation group, without listing it."""

import math
from collections.abc import Sequence

import numpy as np

# Letters in the order in which they are applied. Letter 2k is generator k, and 2k + 1 its inverse.
Word = list[int]


class StabiliserChain:
    """The Schreier–Sims algorithm, for a group in which only the identity fixes all of `base`.

    Attributes:
        definitions: The generators that were added to the given ones, as words in earlier ones.
        relators: Words that equal the identity, and from which all other such words follow.
    """

    def __init__(self, permutations: Sequence[np.ndarray], base: Sequence[int]) -> None:
        self.definitions: list[Word] = []
        self.relators: list[Word] = []
        self._base = np.array(base)
        self._letters: list[np.ndarray] = []
        # For each base point: the letters that fix all earlier base points; its orbit under them,
        # with the letter that first reached each point; and the edges that are yet to be followed.
        self._generators: list[list[int]] = [[] for _ in base]
        self._trees: list[dict[int, int]] = [{point: -1} for point in base]
        self._pending: list[list[tuple[int, int]]] = [[] for _ in base]
        for permutation in permutations:
            self._add(permutation, range(1))
        while levels := [level for level, edges in enumerate(self._pending) if edges]:
            self._sift(levels[-1], *self._pending[levels[-1]].pop())

    @property
    def order(self) -> int:
        return math.prod(len(tree) for tree in self._trees)

    def _add(self, permutation: np.ndarray, levels: range) -> None:
        """Add a generator, and grow the orbits breadth first to keep words short."""
        new = len(self._letters)
        self._letters += [permutation, np.argsort(permutation)]
        for level in levels:
            tree, generators = self._trees[level], self._generators[level]
            generators.append(new)
            edges = [(point, new) for point in tree]
            for point, letter in edges:
                image = int(self._letters[letter][point])
                if image in tree:
                    self._pending[level].append((point, letter))
                else:
                    tree[image] = letter
                    edges += [(image, generator) for generator in generators]

    def _inverse_transversal(self, level: int, point: int) -> Word:
        """The word that takes `point` to the level's base point."""
        word = []
        while (letter := self._trees[level][point]) >= 0:
            word.append(letter ^ 1)
            point = int(self._letters[letter ^ 1][point])
        return word

    def _sift(self, level: int, point: int, letter: int) -> None:
        """Sift the Schreier generator of one edge, into a relator or a new generator."""
        word = [*invert(self._inverse_transversal(level, point)), letter]
        images = _apply(self._letters, word, self._base)
        while len(moved := np.flatnonzero(images != self._base)):
            depth = int(moved[0])
            if int(images[depth]) not in self._trees[depth]:
                self.definitions.append(word)
                everything = np.arange(len(self._letters[0]))
                self._add(_apply(self._letters, word, everything), range(level + 1, depth + 1))
                return
            back = self._inverse_transversal(depth, int(images[depth]))
            word, images = word + back, _apply(self._letters, back, images)
        self.relators.append(word)


def _apply(letters: Sequence[np.ndarray], word: Word, points: np.ndarray) -> np.ndarray:
    for letter in word:
        points = letters[letter][points]
    return points


def invert(word: Word) -> Word:
    return [letter ^ 1 for letter in reversed(word)]
