"""The symmetries of a Hamiltonian, from its Pauli terms and without its matrix."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from groups import _generators, _matrices
from groups._families import cyclic, dihedral, su2, symmetric, u1
from groups._generating_set import GeneratingSet
from groups._group import Group
from groups._hermitian import Hermitian
from groups._limits import TooLargeError
from groups._pauli_strings import Span
from groups._search import Search
from groups._tolerances import ACCUMULATED, NEGLIGIBLE, ZERO_WEIGHT
from groups._uniform_rotations import uniform_rotations
from groups._unitaries import PAULI_LETTERS, PAULIS, WireUnitary

_NAME = "hamiltonian"
_WIDEST_MATRIX = 10
# The wires that a Pauli string acts on, each with its position in "IXYZ".
Word = frozenset[tuple[int, int]]


def symmetries_of(hamiltonian: Any, *, qubits: int | None = None) -> Group:
    """The group that three kinds of symmetry generate, each of which commutes with the operator.

    The kinds are permutations of wires, Pauli strings, and rotations U ⊗ … ⊗ U, continuous or not.
    A product whose factors are no symmetries by themselves, such as a translation with a spin flip
    in a staggered field, is not looked for. Coefficients are equal within a relative 1e-9.

    Args:
        hamiltonian: A PennyLane operator on wires numbered from 0. A term that is not made of Pauli
            operators, such as a `qml.Hermitian`, may span 10 wires.
        qubits: The size of the register, if the operator leaves its first or last wires alone.

    Examples:
        >>> import pennylane as qml
        >>> bonds = [p(i) @ p((i + 1) % 8) for i in range(8) for p in (qml.X, qml.Y, qml.Z)]
        >>> eq.symmetries_of(qml.sum(*bonds))
        Group(D8·SU(2) on 8 qubits)
    """
    if not _generators.is_operator(hamiltonian):
        raise TypeError(
            "`hamiltonian` must be a PennyLane operator, such as `qml.Z(0) @ qml.Z(1) + qml.X(0)` "
            f"or `qml.Hermitian(matrix, wires)`, but got {hamiltonian!r:.60}."
        )
    size = _generators.register_size({_NAME: hamiltonian}, qubits)
    _generators.wires_of(_NAME, hamiltonian, size)
    letters, weights = _pauli_terms(hamiltonian, size)
    axes, turns = uniform_rotations(letters, weights)
    strings = _pauli_strings(letters, axes)
    found = _permutations(letters, weights), strings, _turns(turns, letters), _rotations(axes, size)
    parts = [part for part in found if part is not None]
    if not parts:
        return Group(["I" * size], name="trivial")
    return Group._of(
        [gate for part in parts for gate in part._discrete],
        parts[-1]._continuous,
        "·".join(part.name for part in parts),
    )


def _pauli_terms(hamiltonian: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The letters (terms, wires) and weights of the distinct terms, without the identity."""
    sums: dict[Word, complex] = defaultdict(complex)
    for word, weight in _terms(hamiltonian):
        sums[word] += weight
    if not np.isfinite([*sums.values()]).all():
        raise ValueError("`hamiltonian` has a coefficient that is NaN or infinite.")
    sums.pop(frozenset(), None)
    letters, weights = np.zeros((len(sums), size), np.int8), np.array([*sums.values()], complex)
    for row, word in zip(letters, sums, strict=True):
        row[[wire for wire, _ in word]] = [letter for _, letter in word]
    is_present = abs(weights) > ZERO_WEIGHT * abs(weights).max(initial=0)
    return letters[is_present], weights[is_present]


def _terms(operator: Any) -> Iterator[tuple[Word, complex]]:
    kinds = {kind.__name__ for kind in type(operator).__mro__}
    if (sentence := getattr(operator, "pauli_rep", None)) is not None:
        for word, weight in sentence.items():
            pairs = ((int(wire), PAULI_LETTERS.index(p)) for wire, p in word.items() if p != "I")
            yield frozenset(pairs), complex(weight)
    elif "Sum" in kinds:
        for operand in operator.operands:
            yield from _terms(operand)
    elif "SProd" in kinds:
        yield from ((word, complex(operator.scalar) * c) for word, c in _terms(operator.base))
    else:
        yield from _matrix_terms(operator)


def _matrix_terms(operator: Any) -> Iterator[tuple[Word, complex]]:
    wires = _generators.wires_of(_NAME, operator)
    if len(wires) > _WIDEST_MATRIX:
        raise TooLargeError(
            f"`hamiltonian` has a term on {len(wires)} wires that is given by its matrix, over the "
            f"limit of {_WIDEST_MATRIX}. Write it as a sum of Pauli operators."
        )
    tensor = _matrices.dense(_generators.operator_matrix(_NAME, operator))
    tensor = tensor.reshape((2,) * 2 * len(wires))
    for left in range(len(wires), 0, -1):
        tensor = np.tensordot(tensor, PAULIS / 2, ((0, left), (2, 1)))
    for letters in np.argwhere(abs(tensor) > NEGLIGIBLE * abs(tensor).max()).tolist():
        pairs = zip(wires, letters, strict=True)
        yield frozenset(pair for pair in pairs if pair[1]), tensor[tuple(letters)]


def _permutations(letters: np.ndarray, weights: np.ndarray) -> Group | None:
    size, (terms, wires) = letters.shape[1], np.nonzero(letters)
    kinds = _alike(weights.real, abs(weights)) * len(weights) + _alike(weights.imag, abs(weights))
    present = {(kind, row.tobytes()) for kind, row in zip(kinds.tolist(), letters, strict=True)}
    acting = letters[terms, wires].astype(np.uint64)

    def keeps(images: np.ndarray) -> bool:
        moved = zip(kinds.tolist(), letters[:, images], strict=True)
        return all((kind, row.tobytes()) in present for kind, row in moved)

    def surroundings(colours: np.ndarray) -> np.ndarray:
        """Sums of hashes stand for sets. A collision would only lengthen the search."""
        of_terms, of_wires = _hashed(~kinds), np.zeros(size, np.uint64)
        np.add.at(of_terms, terms, _hashed(4 * colours[wires].astype(np.uint64) + acting))
        np.add.at(of_wires, wires, _hashed(of_terms[terms] + acting))
        return np.column_stack([colours, of_wires.view(np.int64)])

    generators, order = Search(surroundings, keeps).run(np.zeros(size, int))
    if not generators:
        return None
    for family, count in ((symmetric, math.factorial(size)), (dihedral, 2 * size), (cyclic, size)):
        if order == count and all(map(keeps, family(size).natural().wire_permutations or ())):
            return family(size)
    return Group(generators)


def _alike(values: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A number for each value, the same for those that differ by rounding alone."""
    order = np.argsort(values)
    limits = ACCUMULATED * scales[order] + ZERO_WEIGHT * scales.max(initial=0)
    is_new = np.diff(values[order]) > np.minimum(limits[1:], limits[:-1])
    return np.append(0, np.cumsum(is_new))[np.argsort(order)]


def _hashed(numbers: np.ndarray) -> np.ndarray:
    mixed = numbers.astype(np.uint64)
    for _ in range(3):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed


def _pauli_strings(letters: np.ndarray, axes: np.ndarray) -> Group | None:
    """Independent ones, without those that are continuous rotations."""
    size, uniform = letters.shape[1], _uniform_strings(letters)
    known = Span(row for row in uniform if len(axes) == 3 or _is_about(axes, row[0]))
    new = [row for row in [*uniform, *Span(letters).commuting(size)] if known.add(row)]
    return Group(["".join(PAULI_LETTERS[p] for p in row) for row in new]) if new else None


def _is_about(axes: np.ndarray, letter: int) -> bool:
    return np.flatnonzero(axes).tolist() == [letter - 1]


def _uniform_strings(letters: np.ndarray) -> list[np.ndarray]:
    """Those of XX…X, ZZ…Z and YY…Y that commute with every term."""
    kept = [p for p in (1, 3, 2) if not (((letters > 0) & (letters != p)).sum(axis=1) % 2).any()]
    return [np.full(letters.shape[1], p) for p in kept]


def _turns(turns: Rotation, letters: np.ndarray) -> Group | None:
    """Generators for the single rotations that are no products of Pauli strings."""
    known = [PAULIS[0], *(PAULIS[row[0]] for row in _uniform_strings(letters))]
    first = len(known)

    def order(factors: list[np.ndarray]) -> int:
        return GeneratingSet(tuple(WireUnitary([0], factor) for factor in factors), ()).order

    for *vector, scalar in turns.as_quat():
        factor = scalar * PAULIS[0] - 1j * np.tensordot(vector, PAULIS[1:], 1)
        known += [factor] * (order([*known, factor]) > order(known))
    gates = [WireUnitary(range(letters.shape[1]), factor) for factor in known[first:]]
    return Group._of(gates, (), None) if gates else None


def _rotations(axes: np.ndarray, size: int) -> Group | None:
    if len(axes) != 1:
        return su2(size) if len(axes) else None
    if _is_about(axes, 3):
        return u1(size)
    axis = axes[0] * np.sign(axes[0, axes[0].nonzero()[0][0]])
    term = np.tensordot(axis, PAULIS[1:], 1) / 2
    return Group._of((), [Hermitian(terms=np.tile(term, (size, 1, 1)))], None)
