"""From a sheet to the stream of instructions that the kernel reads.

The stream is made of 64-bit words of four fields. An instruction is (opcode, count), then count
words. A tile computes 2 × 2 or 4 × 4 entries of a product, so that each cell it loads serves
several multiplications. Its words list the left and then the right factors of each term. After them
come two words for every four entries: where they go, and what they are added to.

The words of any other instruction are (source, out, slope, lane).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from equiqml.engine import WIDTH, aligned_zeros
from equiqml.papers.figure3._sheet import (
    FIELD_BITS,
    LANES,
    SCRATCH,
    ZERO,
    Function,
    Opcode,
    Operation,
    Product,
    Sheet,
    overlap,
)

# The time of one word, by the side of its tile. A large tile fits only AVX-512's registers.
_WORD_COSTS = {2: 1.0, 4: 1.4} if WIDTH == LANES else {2: 1.0}


class Executable(NamedTuple):
    """Instructions, the cell of each address of the sheet, and the first cells' fixed values.

    `waves` and `frequencies` are the tables by which the kernel gives it the parameters.
    """

    code: np.ndarray
    cells: np.ndarray
    constants: np.ndarray
    waves: np.ndarray
    frequencies: np.ndarray

    def memory(self, parameters: np.ndarray) -> np.ndarray:
        """A memory (cells, LANES) of one's own."""
        memory = aligned_zeros((self.cells.max() + 1) * LANES).reshape(-1, LANES)
        memory[: len(self.constants)] = self.constants
        _kernel().set_parameters(memory, self.waves, self.frequencies, parameters)
        return memory

    def run(self, memory: np.ndarray) -> None:
        _kernel().execute(self.code, memory)

    def descend(self, memory: np.ndarray, start: np.ndarray, step_sizes: np.ndarray) -> np.ndarray:
        """Steps of Adam. The rows returned are the parameters, the gradient and its two moments."""
        state = np.pad(start[None], ((0, 3), (0, 0)))
        _kernel().descend(self.code, memory, self.waves, self.frequencies, state, step_sizes)
        return state


def _kernel() -> Any:
    from equiqml.papers.figure3 import _sheet_kernel  # numba is slow to import

    return _sheet_kernel


def link(sheet: Sheet, wanted: np.ndarray, *, gradient: bool = False) -> Executable:
    """The instructions that compute the `wanted` addresses, and nothing that they do not need.

    With `gradient` they also differentiate it by the parameters.
    An address that they never touch lives in the cell of SCRATCH.
    """
    waves = np.array(list(sheet.waves.values()), int).reshape(-1, 2)
    waves = np.hstack([waves, sheet.gradient(wanted, waves)]) if gradient else waves
    wanted = np.append(waves, wanted)
    operations = _needed(sheet, wanted)
    cells, fixed = _share_cells(operations, sheet.size, wanted)
    offsets, written = cells * LANES, np.zeros(sheet.size, bool)
    if offsets.max() >> FIELD_BITS:
        raise ValueError(f"The sheet needs {cells.max()} cells, more than a field can address.")
    fields = np.concatenate(
        [
            _product(op, offsets, written) if isinstance(op, Product) else _entrywise(op, offsets)
            for op in operations
        ]
    )
    code = np.bitwise_or.reduce(fields << FIELD_BITS * np.arange(4), axis=1).view(np.uint64)
    constants = np.zeros((fixed, LANES))
    for values, address in sheet.constants.items():
        constants[cells[address]] = values
    rows, frequencies = [], []
    for (parameters, frequency), own in zip(sheet.waves, cells[waves], strict=True):
        for lane, parameter in enumerate(parameters):
            rows.append([parameter, lane, lane + 1 if len(parameters) > 1 else LANES, *own])
            frequencies.append(frequency)
    return Executable(
        code,
        cells,
        constants,
        np.reshape(rows, (-1, 3 + waves.shape[1])).astype(int),
        np.array(frequencies),
    )


def _needed(sheet: Sheet, wanted: np.ndarray) -> list[Operation]:
    live = np.zeros(sheet.size, bool)
    live[wanted] = True
    kept: list[Operation] = []
    for operation in sheet.operations[::-1]:
        out = operation.writes * live[operation.writes]
        if not out.any():
            continue
        if isinstance(operation, Function):
            rows = out.any(axis=1)
            live[operation.reads[rows]] = True
            kept.append(Function(operation.opcode, operation.reads[rows], out[rows]))
        else:
            left = operation.left * (overlap(out, operation.right.T) > 0)
            right = operation.right * (overlap(operation.left.T, out) > 0)
            live[left] = live[right] = True
            kept.append(Product(left, right, out))
    return kept[::-1]


def _share_cells(
    operations: Sequence[Operation], size: int, wanted: np.ndarray
) -> tuple[np.ndarray, int]:
    """Each address's cell, and how many cells nothing writes. Reuse keeps the memory in cache."""
    first_write, last_use = np.full(size, -1), np.full(size, -1)
    for time, operation in reversed(list(enumerate(operations))):
        first_write[operation.writes] = time
    for time, operation in enumerate(operations):
        last_use[operation.writes] = last_use[operation.reads] = time
    last_use[wanted] = last_use[: SCRATCH + 1] = len(operations)
    first_write[: SCRATCH + 1] = -1

    cells = np.full(size, SCRATCH)
    fixed = np.flatnonzero((first_write < 0) & (last_use >= 0))
    cells[fixed] = np.arange(len(fixed))
    free = list(range(size, len(fixed) - 1, -1))
    for time in range(len(operations)):
        born = np.flatnonzero(first_write == time)
        cells[born] = [free.pop() for _ in born]
        free += cells[(last_use == time) & (first_write >= 0)][::-1].tolist()
    return cells, len(fixed)


def _entrywise(function: Function, offsets: np.ndarray) -> np.ndarray:
    opcode, reads, writes = function
    if opcode in (Opcode.SPREAD, Opcode.GATHER):
        reads, writes, lanes = np.broadcast_arrays(reads, writes, np.arange(LANES))
        body = np.stack([offsets[reads], offsets[writes], 0 * lanes, lanes], axis=2)[writes != ZERO]
    else:
        addresses = np.hstack([reads, np.where(writes == ZERO, SCRATCH, writes)])
        body = np.pad(offsets[addresses], ((0, 0), (0, 1)))
    return np.vstack([[opcode, len(body), 0, 0], body])


def _product(product: Product, offsets: np.ndarray, written: np.ndarray) -> np.ndarray:
    """The product in tiles of the cheaper size. Large ones waste work on sparse factors."""
    choices = {side: _tiles(product, side, offsets, written) for side in _WORD_COSTS}
    written[product.out] = True
    return choices[min(choices, key=lambda side: len(choices[side]) * _WORD_COSTS[side])]


def _tiles(product: Product, side: int, offsets: np.ndarray, written: np.ndarray) -> np.ndarray:
    left, right, out = (np.pad(matrix, (0, 1)) for matrix in product)
    rows, columns = _bundles(left, out, side), _bundles(right.T, out.T, side)
    left, right = left[rows], right.T[columns]
    out = out[rows[:, None, :, None], columns[None, :, None, :]]
    used = np.einsum("rcij,rik,cjk->rck", out != ZERO, left != ZERO, right != ZERO)

    # Tiles of equal length follow each other, so that the processor can predict their ends.
    counts = used.sum(axis=2)
    order = np.argsort(counts, axis=None, kind="stable")[(counts == 0).sum() :]
    row, column = np.unravel_index(order, counts.shape)
    out = out[row, column].reshape(len(order), -1, 4)
    head = np.zeros_like(out[:, :1])
    head[:, 0, 0] = Opcode.SMALL_TILE if side == 2 else Opcode.LARGE_TILE
    head[:, 0, 1] = counts[row, column] * side // 2
    body = np.concatenate([left[row], right[column]], axis=1).mT.reshape(len(order), -1, 4)
    tail = np.stack([np.where(out == ZERO, SCRATCH, out), _addends(out, written)], axis=2)
    tail = tail.reshape(len(order), -1, 4)
    keep = used[row, column].repeat(side // 2, axis=1)
    keep = np.pad(keep, ((0, 0), (1, tail.shape[1])), constant_values=True)
    return np.hstack([head, offsets[body], offsets[tail]])[keep]


def _addends(out: np.ndarray, written: np.ndarray) -> np.ndarray:
    """The first write to an address replaces what its cell holds, so nothing needs clearing."""
    first = np.zeros(out.shape, bool)
    first.flat[np.unique(out, return_index=True)[1]] = True
    return np.where(first & ~written[out], ZERO, out)


def _bundles(factor: np.ndarray, out: np.ndarray, size: int) -> np.ndarray:
    """The rows that have work, in bundles of like sparsity, filled up with the empty last row."""
    order = np.lexsort(np.concatenate([out, factor], axis=1).T != ZERO)
    order = order[out[order].any(axis=1)]
    return np.append(order, [-1] * (-len(order) % size)).astype(int).reshape(-1, size)
