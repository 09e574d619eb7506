"""Pauli strings up to phases, as vectors over GF(2): a bit for X and one for Z on each wire."""

from collections.abc import Iterable, Sequence

import numpy as np

from groups._tolerances import ROUNDING
from groups._unitaries import PAULIS, Unitary, WireUnitary

# Letters are positions in "IXYZ". The bits (x, z) of each, and the letter of each 2x + z.
_BITS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], bool)
_LETTERS = np.array([0, 3, 1, 2])


class Span:
    """The products of some Pauli strings."""

    def __init__(self, strings: Iterable[np.ndarray] = ()) -> None:
        # By its highest bit, each element of a basis.
        self._basis: dict[int, int] = {}
        for letters in strings:
            self.add(letters)

    def __len__(self) -> int:
        """The number of independent strings."""
        return len(self._basis)

    def add(self, letters: np.ndarray) -> bool:
        """Take in a string, and say whether it was new."""
        vector = int.from_bytes(np.packbits(_BITS[letters], bitorder="little").tobytes(), "little")
        while vector and (top := vector.bit_length() - 1) in self._basis:
            vector ^= self._basis[top]
        if vector:
            self._basis[top] = vector
        return bool(vector)

    def commuting(self, qubits: int) -> list[np.ndarray]:
        """A basis of the strings that commute with all of these."""
        found = []
        for free in sorted(set(range(2 * qubits)) - self._basis.keys()):
            vector = 1 << free
            for top, row in sorted(self._basis.items()):
                vector |= ((row & vector).bit_count() % 2) << top
            # The vector is orthogonal to every row, so with X and Z exchanged it commutes.
            found.append(_LETTERS[[vector >> 2 * wire & 3 for wire in range(qubits)]])
        return found


def letters_of(unitary: Unitary) -> np.ndarray | None:
    """The Pauli string that a unitary applies before it moves wires, if it applies one."""
    if not isinstance(unitary, WireUnitary):
        return None
    overlaps = abs(np.einsum("pij,wji->wp", PAULIS, unitary.factors)) / 2
    return overlaps.argmax(axis=1) if ((overlaps > ROUNDING).sum(axis=1) == 1).all() else None


def closure(strings: list[np.ndarray], permutations: Sequence[np.ndarray]) -> Span:
    """The span of the strings and of all their images under the permutations."""
    span, queue = Span(), list(strings)
    for letters in queue:
        if span.add(letters):
            queue += [letters[permutation] for permutation in permutations]
    return span
