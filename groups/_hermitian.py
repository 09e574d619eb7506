"""Hermitian generators of continuous groups, and the rotations that they generate."""

import functools
import math
from functools import cached_property

import numpy as np
import scipy.linalg
from scipy import sparse

from groups import _matrices
from groups._limits import require_memory
from groups._matrices import Matrix
from groups._tolerances import NEGLIGIBLE
from groups._unitaries import Unitary, WireUnitary, simplest_form
from groups._value import AbstractValue, Record, read_only

# Incommensurate with π, so that the powers of one rotation are dense among all its angles. It is
# also small enough that a rotation of up to 16 qubits determines its generator.
_ANGLE = 1 / math.sqrt(29)


class Hermitian(AbstractValue):
    """H as a sum of one 2×2 term for each wire (`terms`), or else as a matrix."""

    terms: np.ndarray | None
    _matrix: Matrix

    def __init__(self, *, terms: np.ndarray | None = None, matrix: Matrix = None) -> None:
        self._set(
            terms=None if terms is None else read_only(terms),
            _matrix=None if matrix is None else _matrices.compact(matrix),
        )

    @property
    def dim(self) -> int:
        return self._matrix.shape[0] if self.terms is None else 2 ** len(self.terms)

    @cached_property
    def time(self) -> float:
        """The t for which exp(itH) stands for all the rotations that H generates."""
        if self.terms is not None:
            scale = np.ptp(np.linalg.eigvalsh(self.terms), axis=1).max()
        else:
            scale = np.ptp(self.spectrum()) / max(1, math.log2(self.dim))
        # Rounded, so that it does not depend on the last bits of an eigenvalue.
        return _ANGLE / float(f"{scale:.6g}") if scale > NEGLIGIBLE else _ANGLE

    def matrix(self) -> Matrix:
        if self.terms is None:
            return self._matrix
        require_memory(f"A matrix on {len(self.terms)} qubits", self.dim * (len(self.terms) + 1))
        return sparse.csr_array(functools.reduce(lambda a, b: sparse.kronsum(b, a), self.terms))

    def spectrum(self) -> np.ndarray:
        """Eigenvalues, whose differences generate the same lattice as those of H."""
        if self.terms is not None:
            return np.append(np.ptp(np.linalg.eigvalsh(self.terms), axis=1), 0)
        return np.concatenate([values.ravel() for _, values, _ in self._eigenblocks])

    def rotation(self, time: float) -> Unitary:
        """exp(i · time · H)."""
        if self.terms is not None:
            return WireUnitary(range(len(self.terms)), _exp(*np.linalg.eigh(self.terms), time))
        blocks = [b for _, *eigen in self._eigenblocks for b in _exp(eigen[0], eigen[1], time)]
        back = np.argsort(np.concatenate([parts.ravel() for parts, _, _ in self._eigenblocks]))
        matrix = sparse.block_diag([sparse.coo_array(block) for block in blocks])
        return simplest_form(sparse.csr_array(matrix)[back][:, back])

    @cached_property
    def _eigenblocks(self) -> list[tuple[np.ndarray, ...]]:
        stacks = _matrices.components([self._matrix])
        for parts in stacks:
            _matrices.require_eigenproblem("A Hermitian generator", parts.shape[1])
        return [(p, *np.linalg.eigh(_matrices.diagonal_blocks(self._matrix, p))) for p in stacks]

    def to_record(self) -> Record:
        if self.terms is not None:
            return {"terms": self.terms}
        return {"matrix": _matrices.matrix_to_record(self._matrix)}

    @classmethod
    def from_record(cls, record: Record) -> "Hermitian":
        if "terms" in record:
            return cls(terms=record["terms"])
        return cls(matrix=_matrices.matrix_from_record(record["matrix"]))


def simplest_hermitian(matrix: Matrix) -> Hermitian:
    """H as a sum over wires, if it is one, and otherwise as a matrix."""
    whole = Hermitian(matrix=matrix)
    qubits = whole.dim.bit_length() - 1
    if whole.dim != 2**qubits or not qubits:
        return whole
    matrix = whole.matrix()
    corners = [_matrices.dense(matrix[[0, 1 << bit]][:, [0, 1 << bit]]) for bit in range(qubits)]
    shift = matrix[0, 0] * (1 - 1 / qubits) * np.eye(2)
    guess = Hermitian(terms=np.array([corner - shift for corner in reversed(corners)]))
    return guess if abs(guess.matrix() - matrix).max() <= NEGLIGIBLE * abs(matrix).max() else whole


def logarithm(rotation: np.ndarray, time: float) -> np.ndarray:
    """The smallest H with exp(i · time · H) = rotation."""
    diagonal, vectors = scipy.linalg.schur(rotation, output="complex")
    return (vectors * np.angle(diagonal.diagonal()) / time) @ vectors.conj().T


def _exp(values: np.ndarray, vectors: np.ndarray, time: float) -> np.ndarray:
    return (vectors * np.exp(1j * time * values)[:, None, :]) @ _matrices.adjoint(vectors)
