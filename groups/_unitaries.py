"""The two forms of a group element: wire by wire, or as a matrix."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from groups import _matrices
from groups._limits import require_memory
from groups._matrices import Matrix
from groups._tolerances import ACCUMULATED, NEGLIGIBLE, SINGLE_PRECISION
from groups._value import AbstractValue, Record, read_only

PAULI_LETTERS = "IXYZ"
PAULIS = read_only([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class WireUnitary(AbstractValue):
    """A phase, a 2×2 factor on each wire w, and then a move of wire w to `permutation[w]`.

    Permutations, Pauli strings and global rotations have this form, at any number of qubits.
    """

    permutation: np.ndarray
    factors: np.ndarray
    phase: complex
    noise = 0.0

    def __init__(self, permutation: Any, factors: Any = None, phase: complex = 1) -> None:
        factors = np.broadcast_to(
            PAULIS[0] if factors is None else factors, (len(permutation), 2, 2)
        )
        # The first large entry of each factor is made positive, so that equal unitaries match.
        lead = np.where(abs(factors[:, 0, 0]) > 0.6, factors[:, 0, 0], factors[:, 0, 1])
        lead = lead / abs(lead)
        factors = factors * lead.conj()[:, None, None]
        self._set(
            permutation=read_only(permutation, np.int64),
            factors=read_only(np.where(abs(factors) < NEGLIGIBLE, 0, factors)),
            phase=complex(phase * lead.prod()),
        )

    @property
    def dim(self) -> int:
        return 2 ** len(self.permutation)

    @property
    def width(self) -> int:
        """The number of entries in a row of the matrix."""
        return 2 ** int(self.factors.all(axis=(1, 2)).sum())

    @cached_property
    def only_moves_wires(self) -> bool:
        return bool(abs(self.factors - PAULIS[0]).max(initial=0) < NEGLIGIBLE)

    @property
    def is_phase(self) -> bool:
        return self.only_moves_wires and bool((np.diff(self.permutation) == 1).all())

    def matrix(self) -> Matrix:
        require_memory(f"A matrix on {len(self.permutation)} qubits", self.dim * self.width)
        if self.width == 1:
            return self._monomial
        spread = self.width > _matrices.DENSE_FRACTION * self.dim
        factors = self.factors if spread else map(sparse.csr_array, self.factors)
        # From the last wire, so that NumPy's innermost loop runs over the large factor.
        product = np.array([[self.phase]])
        for factor in reversed(list(factors)):
            product = _matrices.kron(factor, product)
        return product[self._sources()]

    @cached_property
    def _monomial(self) -> Matrix:
        """The matrix, when it has one entry in each row."""
        columns, values = np.zeros(1, dtype=int), np.array([self.phase])
        for factor in self.factors:
            columns = np.add.outer(2 * columns, abs(factor).argmax(axis=1)).ravel()
            values = np.outer(values, factor.sum(axis=1)).ravel()
        rows = self._sources()
        return sparse.csr_array(
            (values[rows], columns[rows], np.arange(self.dim + 1)), shape=(self.dim, self.dim)
        )

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        if self.width == 1:
            return self._monomial @ vectors
        result = self.phase * vectors
        for wire, factor in enumerate(self.factors):
            result = factor @ result.reshape(2**wire, 2, -1)
        return result.reshape(vectors.shape)[self._sources()]

    def conj(self) -> "WireUnitary":
        return self._unnormalised(self.permutation, self.factors.conj(), self.phase.conjugate())

    def _sources(self) -> np.ndarray:
        """For each basis state, the one that the move of wires turns into it."""
        states = np.arange(self.dim).reshape((2,) * len(self.permutation))
        return states.transpose(np.argsort(self.permutation)).ravel()

    @classmethod
    def _unnormalised(cls, permutation: Any, factors: Any, phase: complex) -> "WireUnitary":
        """Skip the normalisation, which would change the last bits of normalised factors."""
        unitary = cls.__new__(cls)
        unitary._set(
            permutation=read_only(permutation, np.int64), factors=read_only(factors), phase=phase
        )
        return unitary

    def to_record(self) -> Record:
        return {
            "permutation": self.permutation,
            "factors": self.factors,
            "phase": np.array([self.phase]),
        }


class MatrixUnitary(AbstractValue):
    """Any other unitary, of any dimension."""

    _matrix: Matrix

    def __init__(self, matrix: Matrix) -> None:
        self._set(_matrix=_matrices.compact(matrix))

    @property
    def dim(self) -> int:
        return self._matrix.shape[0]

    @property
    def width(self) -> int:
        """The mean number of entries in a row of the matrix."""
        return int((self._matrix != 0).sum()) // self.dim

    @cached_property
    def noise(self) -> float:
        """The largest entry of U†U − I, which tells how precisely U was given."""
        gram = self._matrix.conj().T @ self._matrix
        defect = float(abs(gram - _matrices.identity(self.dim)).max())
        # In single precision, a rotation's angle can be further off than its length shows.
        single = (
            defect > NEGLIGIBLE and not abs(self._matrix - self._matrix.astype(np.complex64)).max()
        )
        return max(defect, single * SINGLE_PRECISION)

    @property
    def is_phase(self) -> bool:
        scalar = self._matrix[0, 0] * _matrices.identity(self.dim)
        return bool(abs(self._matrix - scalar).max() < 10 * max(NEGLIGIBLE, self.noise))

    def matrix(self) -> Matrix:
        return self._matrix

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        return self._matrix @ vectors

    def conj(self) -> "MatrixUnitary":
        return MatrixUnitary(self._matrix.conj())

    def to_record(self) -> Record:
        return {"matrix": _matrices.matrix_to_record(self._matrix)}


Unitary = WireUnitary | MatrixUnitary


def unitary_from_record(record: Record) -> Unitary:
    if "matrix" in record:
        return MatrixUnitary(_matrices.matrix_from_record(record["matrix"]))
    return WireUnitary._unnormalised(
        record["permutation"], record["factors"], complex(record["phase"][0])
    )


def compose(last: Unitary, first: Unitary) -> Unitary:
    """The product last · first."""
    if isinstance(last, WireUnitary) and isinstance(first, WireUnitary):
        moved = first.permutation
        factors = last.factors[moved] @ first.factors
        return WireUnitary(last.permutation[moved], factors, last.phase * first.phase)
    return MatrixUnitary(last.matrix() @ first.matrix())


def tensor_product(left: Unitary, right: Unitary) -> Unitary:
    """left ⊗ right."""
    if isinstance(left, WireUnitary) and isinstance(right, WireUnitary):
        return WireUnitary(
            np.concatenate([left.permutation, right.permutation + len(left.permutation)]),
            np.concatenate([left.factors, right.factors]),
            left.phase * right.phase,
        )
    return MatrixUnitary(_matrices.kron(left.matrix(), right.matrix()))


def wire_permutations(unitaries: Sequence[Unitary]) -> tuple[np.ndarray, ...] | None:
    """Where each unitary sends the wires, if they all do nothing else."""
    moves = [u.permutation for u in unitaries if isinstance(u, WireUnitary) and u.only_moves_wires]
    return tuple(moves) if len(moves) == len(unitaries) else None


def tolerance(unitaries: Sequence[Unitary]) -> float:
    """How far apart two numbers computed from these unitaries may lie, and still be equal."""
    return max(ACCUMULATED, 100 * max(unitary.noise for unitary in unitaries))


def simplest_form(matrix: Matrix) -> Unitary:
    """The unitary wire by wire, if it has that form, and otherwise as a matrix."""
    whole = MatrixUnitary(matrix)
    qubits = whole.dim.bit_length() - 1
    if whole.dim != 2**qubits:
        return whole
    guess = _read_wires(whole.matrix(), qubits)
    if guess is None or abs(abs(guess.phase) - 1) > NEGLIGIBLE or guess.width > 2 * whole.width:
        return whole
    return guess if abs(guess.matrix() - whole.matrix()).max() < 10 * NEGLIGIBLE else whole


def _read_wires(matrix: Matrix, qubits: int) -> WireUnitary | None:
    """Find the only wire-by-wire unitary that could equal `matrix`."""
    bits = 1 << np.arange(qubits)[::-1]
    columns = _matrices.dense(matrix[:, [0, *bits]]) if qubits else np.ones((1, 1))
    row = int(abs(columns[:, 0]).argmax())
    # Around its largest entry, a product's 2×2 minor is singular unless input wire w feeds
    # output wire v. That minor is then a multiple of the wire's factor.
    permutation, factors = [], []
    for wire in range(qubits):
        minors = columns[np.array([row & ~bits, row | bits]).T][:, :, [0, wire + 1]]
        target = int(abs(np.linalg.det(minors)).argmax())
        permutation.append(target)
        factors.append(minors[target] / max(np.linalg.norm(minors[target, :, 0]), NEGLIGIBLE))
    stack = np.reshape(factors, (qubits, 2, 2))
    grams = stack @ stack.conj().transpose(0, 2, 1)
    if len(set(permutation)) < qubits or abs(grams - PAULIS[0]).max(initial=0) > 10 * NEGLIGIBLE:
        return None
    shape = WireUnitary(permutation, stack)
    output_bits = (row & bits[shape.permutation] > 0).astype(int)
    entry = shape.factors[np.arange(qubits), output_bits, 0].prod()
    return WireUnitary._unnormalised(permutation, shape.factors, complex(matrix[row, 0] / entry))
