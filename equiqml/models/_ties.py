"""The gains and biases of real-valued outputs that keep a model equivariant.

An element of the group that turns one output into ± another must find the same gain on both, and
the biases must be a vector that the group leaves alone.
"""

import dataclasses
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from equiqml._core import ACCUMULATED, Array, private_stream
from groups import Representation

Matrix = tuple[tuple[float, ...], ...]


@dataclasses.dataclass(frozen=True)
class Ties:
    """The projectors (M, M) onto the gains and onto the biases that are allowed."""

    gains: Matrix
    biases: Matrix

    @classmethod
    def of(cls, rep: Representation, observables: np.ndarray) -> Self:
        """For (M, d, d) orthogonal observables with the eigenvalues ±1, on which `rep` acts."""
        values, vectors = np.linalg.eigh(_overlaps(observables, rep.twirl(observables)))
        invariant = vectors[:, values > ACCUMULATED]
        links = abs(_overlaps(observables, _stirred(rep, observables))) > ACCUMULATED
        orbits = connected_components(links, directed=False)[1]
        together = orbits[:, None] == orbits[None]
        return cls.from_arrays(together / together.sum(axis=1)[None], invariant @ invariant.T)

    @classmethod
    def from_arrays(cls, gains: np.ndarray, biases: np.ndarray) -> Self:
        return cls(*(tuple(map(tuple, np.asarray(one).tolist())) for one in (gains, biases)))

    def applied(self, gain: Array, bias: Array) -> tuple[Array, Array]:
        return gain @ np.array(self.gains), bias @ np.array(self.biases)


def _overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("iab,jba->ij", first, second).real / first.shape[1]


def _stirred(rep: Representation, observables: np.ndarray) -> np.ndarray:
    """For each observable, a generic sum of its images under words in the generators."""
    rng = private_stream("tied outputs")
    # Long enough to cross the wires that are not read, and to turn a letter on the way.
    for _ in range(rep.qubits - len(observables) + 3):
        images = (rng.uniform(0.5, 1) * u @ observables @ u.conj().T for u in rep.matrices)
        observables = observables + sum(images)
    return observables / abs(observables).max()
