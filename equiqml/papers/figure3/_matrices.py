"""The matrices of blocks of gates on a sheet, and their action on tensors with an axis per wire.

A step is a `Gate` whose entries are the addresses of a PTM.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from equiqml.engine import Gate
from equiqml.papers.figure3._blocks import Block
from equiqml.papers.figure3._sheet import LANES, ONE, Sheet


def ptm_steps(sheet: Sheet, blocks: Sequence[Block]) -> list[Gate]:
    """The blocks' PTMs, with those that follow each other on a single wire multiplied together."""
    coins = [block for block in blocks if block.span != block.wires]
    tossed = (
        ptm for i in range(0, len(coins), LANES) for ptm in _coin_ptms(sheet, coins[i : i + LANES])
    )

    def ptm(block: Block) -> np.ndarray:
        if block.span != block.wires:
            return next(tossed)
        steps = [Gate(gate.wires, block.rotations.matrix(gate, ptm=True)) for gate in block.gates]
        return _product(sheet, steps, block.wires)

    return _fused(sheet, (Gate(tuple(block.wires), ptm(block)) for block in blocks))


def matrix_of(sheet: Sheet, linear: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray:
    """The matrix of a map on columns that is the same for all states, a column in each lane."""
    pattern = linear(np.eye(size, dtype=int))
    varies = pattern > ONE
    if size < LANES:
        return pattern
    # From here on `pattern` only shows which entries are 0 or 1, so its products are never run.
    columns = np.diag(varies.any(axis=0)).reshape(size, -1, LANES)
    shared = sheet.spread(linear(sheet.lane_constant(columns))).reshape(pattern.shape)
    return np.where(varies, shared, pattern)


def pull_back(
    sheet: Sheet,
    paulis: np.ndarray,
    outputs: Sequence[int],
    steps: Sequence[Gate],
    wires: Sequence[int],
) -> np.ndarray:
    """Pull observables back: Pauli coefficients (4^outputs, n) to (4, …, 4, n) on `wires`."""
    order = [*outputs, *(wire for wire in wires if wire not in outputs)]
    padded = np.zeros((len(paulis), 4 ** (len(wires) - len(outputs)), paulis.shape[1]), int)
    padded[:, 0] = paulis
    tensor = padded.reshape((4,) * len(wires) + (-1,))
    for step in reversed(steps):
        tensor = act(sheet, step.entries.T, tensor, [order.index(wire) for wire in step.wires])
    return tensor.transpose([*(order.index(wire) for wire in wires), len(wires)])


def block_unitary(sheet: Sheet, block: Block) -> np.ndarray:
    """The unitary U of a block without an ancilla, as [[Re U, −Im U], [Im U, Re U]]."""
    span = block.span
    size = 2 ** len(span)
    columns = np.eye(2 * size, size, dtype=int).reshape((2,) * (1 + len(span)) + (size,))
    for gate in block.gates:
        axes = [0, *(1 + span.index(wire) for wire in gate.wires)]
        columns = act(sheet, block.rotations.matrix(gate, ptm=False), columns, axes)
    real, imag = columns.reshape(2, size, size)
    return np.block([[real, sheet.combine(-np.ones(1), [imag])], [imag, real]])


def act(sheet: Sheet, matrix: np.ndarray, tensor: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """Multiply the given axes of a tensor, taken together, by a square matrix."""
    front = np.moveaxis(tensor, axes, range(len(axes)))
    product = sheet.matmul(matrix, front.reshape(len(matrix), -1))
    return np.moveaxis(product.reshape(front.shape), range(len(axes)), axes)


def _product(sheet: Sheet, steps: Iterable[Gate], wires: Sequence[int]) -> np.ndarray:
    steps = _fused(sheet, steps)

    def adjoint(columns: np.ndarray) -> np.ndarray:
        return pull_back(sheet, columns, wires, steps, wires).reshape(len(columns), -1)

    return matrix_of(sheet, adjoint, 4 ** len(wires)).T


def _coin_ptms(sheet: Sheet, blocks: Sequence[Block]) -> np.ndarray:
    """The PTMs of blocks that differ only in wires and parameters, computed one in each lane.

    Their ancilla is a coin. It shows 1 with probability (1 − ⟨Z⟩)/2, and then the wire is turned.
    """
    toss: list[Gate] = []
    turn: list[Gate] = []
    for alike in zip(*(block.gates for block in blocks), strict=True):
        targets = [gate._replace(entries=gate.entries[:, -2:, -2:]) for gate in alike]
        ptm = blocks[0].rotations.matrix(*targets, ptm=True)
        (toss if len(alike[0].wires) == 1 else turn).append(Gate((0,), ptm))
    odds = sheet.combine(np.array([[1, 1], [1, -1]]) / 2, [ONE, _product(sheet, toss, [0])[3, 3]])
    outcomes = np.stack([np.eye(4, dtype=int), _product(sheet, turn, [0])])[:, 1:, 1:]
    ptms = np.tile(np.eye(4, dtype=int), (LANES, 1, 1))
    mixed = sheet.matmul(odds[None], outcomes.reshape(2, 9))
    ptms[:, 1:, 1:] = sheet.spread(mixed.ravel()).T.reshape(LANES, 3, 3)
    return ptms


def _fused(sheet: Sheet, steps: Iterable[Gate]) -> list[Gate]:
    fused: list[Gate] = []
    latest: dict[int, int] = {}
    for wires, ptm in steps:
        before = latest.get(wires[0])
        if before is not None and len(wires) == len(fused[before].wires) == 1:
            fused[before] = Gate(wires, sheet.matmul(ptm, fused[before].entries))
        else:
            latest.update(dict.fromkeys(wires, len(fused)))
            fused.append(Gate(wires, ptm))
    return fused
