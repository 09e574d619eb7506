"""The expectation of an observable after a six-wire circuit, with no six-qubit matrix.

The circuit is cut in three. The observable is pulled back through its end, and the part before that
acts on three pairs of wires separately, which leaves a short sum Σ_ac A^a ⊗ B^ac ⊗ C^c. Leading
unitaries act on the state's 64 amplitudes. If there are none, its Pauli vector never changes.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from equiqml.algebra import from_paulis, to_paulis
from equiqml.engine import Gate, as_real_matrix
from equiqml.papers.figure3._blocks import Block
from equiqml.papers.figure3._matrices import (
    act,
    block_unitary,
    matrix_of,
    ptm_steps,
    pull_back,
)
from equiqml.papers.figure3._settings import QUBITS
from equiqml.papers.figure3._sheet import ONE, Sheet

_PAIR_PAULIS = from_paulis(4 * np.eye(16))


class Expectation(NamedTuple):
    """Its address, and the addresses that take `encode` of the states' coordinates (n, span)."""

    value: np.ndarray
    inputs: np.ndarray
    encode: Callable[[np.ndarray], np.ndarray]


class _Observable(NamedTuple):
    """Columns of Pauli coefficients: A^a, C^c, and what `through_middle` turns into B^ac."""

    first: np.ndarray
    last: np.ndarray
    mixing: np.ndarray
    through_middle: Callable[[np.ndarray], np.ndarray]


def expectation(
    sheet: Sheet, blocks: Sequence[Block], factors: Mapping[int, np.ndarray], basis: np.ndarray
) -> Expectation:
    """⟨ψ|φ†(M)|ψ⟩, for M with Pauli `factors` on some wires and ψ in the span of a real `basis`."""
    unitaries = list(itertools.takewhile(lambda block: block.span == block.wires, blocks))
    observable = _observable(sheet, ptm_steps(sheet, blocks[len(unitaries) :]), factors)
    if not unitaries:
        return _by_paulis(sheet, observable, basis)
    present = basis.any(axis=0)
    state = np.zeros((2, 2**QUBITS), int)
    state[0, present] = inputs = sheet.allocate(present.sum())
    state = state.reshape((2,) * (1 + QUBITS))
    for block in unitaries:
        state = act(sheet, block_unitary(sheet, block), state, [0, *(1 + w for w in block.wires)])
    value = _by_amplitudes(sheet, observable, state)
    return Expectation(value, inputs, lambda coordinates: coordinates @ basis[:, present])


def _observable(
    sheet: Sheet, steps: Sequence[Gate], factors: Mapping[int, np.ndarray]
) -> _Observable:
    separate = list(itertools.takewhile(lambda step: _within(step, 2), steps))
    end = steps[len(separate) :]

    def through_end(wires: range) -> np.ndarray:
        read = [wire for wire in factors if wire in wires]
        product = np.array([[ONE]])
        for wire in read:
            product = sheet.matmul(product, factors[wire][None]).reshape(-1, 1)
        return pull_back(sheet, product, read, [s for s in end if s.wires[0] in wires], wires)

    def through_pair(columns: np.ndarray, pair: tuple[int, int] = (2, 3)) -> np.ndarray:
        own = [step for step in separate if step.wires[0] in pair]
        return pull_back(sheet, columns, pair, own, pair).reshape(16, -1)

    first = last = mixing = np.eye(16, dtype=int)
    if all(_within(step, 3) for step in end):  # the two halves of the register stay apart
        first, last = (
            through_end(range(3)).reshape(16, 4),
            through_end(range(3, 6)).reshape(4, 16).T,
        )
    else:
        mixing = through_end(range(QUBITS)).reshape(16, 16, 16).swapaxes(0, 1).reshape(16, -1)
    return _Observable(
        through_pair(first, (0, 1)), through_pair(last, (4, 5)), mixing, through_pair
    )


def _within(step: Gate, width: int) -> bool:
    return len({wire // width for wire in step.wires}) == 1


def _by_paulis(sheet: Sheet, observable: _Observable, basis: np.ndarray) -> Expectation:
    """The Pauli vector's entries are quadratic forms in the coordinates. Most vanish or repeat."""
    products = np.einsum("ia,jb->ijab", basis, basis).reshape(len(basis) ** 2, 2**QUBITS, -1)
    forms = to_paulis(products + products.mT) / 2
    _, distinct, which = np.unique(forms.round(9), True, True, axis=0)
    inputs = sheet.allocate(len(distinct))
    paulis = inputs[which.ravel()] * forms.round(9).any(axis=1)
    forms = forms[distinct].T

    def encode(coordinates: np.ndarray) -> np.ndarray:
        return np.einsum("ni,nj->nij", coordinates, coordinates).reshape(-1, len(forms)) @ forms

    first, last, mixing, through_middle = observable
    reduced = sheet.matmul(first.T, paulis.reshape(16, -1)).reshape(-1, 16)
    middle = sheet.matmul(matrix_of(sheet, through_middle, 16), mixing).reshape(
        16, -1, last.shape[1]
    )
    value = sheet.dot(sheet.matmul(middle.T.reshape(last.shape[1], -1), reduced), last.T)
    return Expectation(value, inputs, encode)


def _by_amplitudes(sheet: Sheet, observable: _Observable, state: np.ndarray) -> np.ndarray:
    """A^a acts on the bra and C^c on the ket, which leaves a Hermitian ρ^ac on the middle pair.

    Re ρ + Im ρ holds all of it, and a factor 1 − i on the ket gives that sum directly.
    """

    def applied(columns: np.ndarray, factor: complex, pair: int) -> np.ndarray:
        operators = sheet.combine(as_real_matrix(factor * _PAIR_PAULIS).reshape(16, -1).T, columns)
        amplitudes = np.moveaxis(state.reshape(2, 4, 4, 4), pair, 1).reshape(8, 16)
        result = sheet.matmul(operators.T.reshape(-1, 8), amplitudes).reshape(-1, 2, 4, 4, 4)
        return np.moveaxis(result, 2, 1 + pair).transpose(0, 3, 1, 2, 4).reshape(-1, 32)

    first, last, mixing, through_middle = observable
    reduced = sheet.matmul(applied(first, 1, pair=1), applied(last, 1 - 1j, pair=3).T)
    packed = (_PAIR_PAULIS.real - _PAIR_PAULIS.imag).reshape(16, -1).T
    middle = sheet.combine(packed, through_middle(np.eye(16, dtype=int)))
    entries = reduced.reshape(first.shape[1], 4, -1, 4).transpose(1, 3, 0, 2).reshape(16, -1)
    return sheet.dot(sheet.matmul(middle.T, entries), mixing)
