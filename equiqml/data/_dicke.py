"""States that every permutation of the wires leaves as they are."""

import dataclasses
from typing import Any, Self

import numpy as np
import scipy.special

from equiqml.algebra import density_matrices, letter_counts, orbit_sizes
from equiqml.data._compact import PAULIS, AbstractCompactInputs
from equiqml.data._inputs import DenseStates
from equiqml.data._rows import numeric_rows
from equiqml.data._states import normalise_vectors


@dataclasses.dataclass(frozen=True, eq=False)
class DickeStates(AbstractCompactInputs):
    """Amplitudes (N, n + 1) of the even superpositions of the strings with 0, …, n ones."""

    amplitudes: np.ndarray
    noun = "symmetric states"
    usual_weight = 4

    @classmethod
    def checked(cls, amplitudes: Any) -> Self:
        array = numeric_rows("amplitudes", amplitudes)
        if array.ndim != 2 or array.shape[1] < 2:
            raise ValueError(
                f"`amplitudes` must have shape (N, n + 1) for n qubits, but has {array.shape}."
            )
        normalise_vectors(array, "amplitudes")
        return cls(array)

    @property
    def qubits(self) -> int:
        return self.amplitudes.shape[1] - 1

    def spin_blocks(self) -> list[np.ndarray]:
        top = density_matrices(self.amplitudes)
        sides = range(self.qubits - 1, 0, -2)
        return [top, *(np.broadcast_to(0.0, (len(self), side, side)) for side in sides)]

    def permuted(self, sources: np.ndarray) -> Self:
        return self

    def pauli_sums(self, max_weight: int) -> np.ndarray:
        """All strings of an orbit agree."""
        words = [np.repeat([1, 2, 3], k)[None] for k in letter_counts(max_weight)]
        means = [self._expectations(word, word) for word in words]
        return np.hstack(means) * orbit_sizes(self.qubits, max_weight)[None]

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        """Only the number of each letter matters."""
        amplitudes, qubits = self.amplitudes, self.qubits
        kinds, which = np.unique(np.sort(letters, axis=1), axis=0, return_inverse=True)
        values = []
        for kind in kinds:
            operator = np.ones((1, 1), complex)
            for side, letter in enumerate(np.pad(kind, (0, qubits - len(kind))), 1):
                sin = np.sqrt(np.arange(1, side + 1) / side)
                roots, grown = (sin[::-1], sin), np.zeros((side + 1, side + 1), complex)
                for row, column in np.argwhere(PAULIS[letter]):
                    factors = PAULIS[letter, row, column] * np.outer(roots[row], roots[column])
                    grown[row : row + side, column : column + side] += factors * operator
                operator = grown
            values.append((amplitudes.conj() @ operator * amplitudes).sum(axis=1).real)
        return np.transpose(values)[:, which.ravel()]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"dicke": self.amplitudes}

    def _build(self) -> np.ndarray:
        strings = scipy.special.comb(self.qubits, np.arange(self.qubits + 1))
        return (self.amplitudes / np.sqrt(strings))[:, np.bitwise_count(np.arange(self._entries))]

    def _large_keys(self) -> np.ndarray:
        return DenseStates(self.amplitudes).keys()
