"""A sheet of small sparse matrix products and their adjoints, which `_sheet_kernel` runs.

A value is an address in a memory whose cells hold `LANES` numbers side by side, and a tensor is a
NumPy array of addresses. Reshaping and transposing thus cost nothing at run time, and an entry
that is always zero costs nothing either. The adjoint of C = A B is two more products, so one
instruction serves both passes.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from equiqml._core import Array

LANES = 8
FIELD_BITS = 16
ZERO, ONE, SCRATCH = 0, 1, 2


class Opcode(IntEnum):
    SMALL_TILE = 0
    LARGE_TILE = 1
    ABS = 2
    SQRT = 3
    HOLD = 4  # the identity, with its gradient stopped
    SPREAD = 5
    GATHER = 6


class Product(NamedTuple):
    """out += left @ right, except where `out` is ZERO."""

    left: np.ndarray
    right: np.ndarray
    out: np.ndarray

    @property
    def reads(self) -> np.ndarray:
        return np.append(self.left, self.right)

    @property
    def writes(self) -> np.ndarray:
        return self.out


class Function(NamedTuple):
    """Any other operation, applied to each row of `reads` and `writes`.

    For ABS, SQRT and HOLD a row of `writes` is f(x) and f′(x). SPREAD copies each lane of a cell to
    all lanes of a cell of its own, and its adjoint GATHER sums those cells into one lane each.
    """

    opcode: Opcode
    reads: np.ndarray
    writes: np.ndarray


Operation = Product | Function


class Sheet:
    """Records operations on addresses. Asking twice for the same thing records it once."""

    def __init__(self) -> None:
        self.size = 3
        self.operations: list[Operation] = []
        self.constants: dict[tuple[float, ...], int] = {(0.0,) * LANES: ZERO, (1.0,) * LANES: ONE}
        self.waves: dict[tuple[tuple[int, ...], float], np.ndarray] = {}
        self._recorded: dict[tuple[object, ...], np.ndarray] = {}

    def allocate(self, *shape: int) -> np.ndarray:
        """Fresh addresses, which an operation or the caller will fill."""
        addresses = self.size + np.arange(np.prod(shape, dtype=int)).reshape(shape)
        self.size += addresses.size
        return addresses

    def constant(self, values: ArrayLike) -> np.ndarray:
        """Fixed numbers, the same in every lane."""
        distinct, where = np.unique(values, return_inverse=True)
        return self.lane_constant(np.repeat(distinct[:, None], LANES, axis=1))[where]

    def lane_constant(self, values: np.ndarray) -> np.ndarray:
        """Fixed numbers, with the lanes along the last axis."""
        cells = [tuple(cell) for cell in values.reshape(-1, LANES).tolist()]
        for cell in cells:
            if cell not in self.constants:
                self.constants[cell] = int(self.allocate())
        return np.reshape([self.constants[cell] for cell in cells], values.shape[:-1])

    def wave(self, parameters: tuple[int, ...], frequency: float) -> np.ndarray:
        """cos and sin of a multiple of a parameter: one for all lanes, or one for each lane."""
        if (parameters, frequency) not in self.waves:
            self.waves[parameters, frequency] = self.allocate(2)
        return self.waves[parameters, frequency]

    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The product of two matrices."""
        key = (left.shape, left.tobytes(), right.tobytes())
        if key not in self._recorded:
            terms = overlap(left, right)
            # A lone term with the factor 1 is the other factor itself, and needs no work.
            copied = (left == ONE) @ right.astype(float)
            copied += np.where(left == ONE, 0.0, left) @ (right == ONE)
            result = np.where(terms == 1, copied, ZERO).astype(int)
            computed = (terms > 0) & (result == ZERO)
            result[computed] = self.allocate(computed.sum())
            self.operations.append(Product(left, right, result * computed))
            self._recorded[key] = result
        return self._recorded[key]

    def dot(self, left: ArrayLike, right: ArrayLike) -> np.ndarray:
        """The sum of the products of corresponding entries."""
        return self.matmul(np.reshape(left, (1, -1)), np.reshape(right, (-1, 1)))[0, 0]

    def combine(self, weights: np.ndarray, values: Array) -> np.ndarray:
        """weights @ values for fixed real weights, with equal rows of weights computed once."""
        values = np.asarray(values)
        rows, where = np.unique(weights.reshape(-1, len(values)), axis=0, return_inverse=True)
        combined = self.matmul(self.constant(rows), values.reshape(len(values), -1))
        return combined[where.ravel()].reshape(weights.shape[:-1] + values.shape[1:])

    def apply(self, opcode: Opcode, source: np.ndarray) -> np.ndarray:
        """A function of each entry. All of them send zero to zero."""
        result, present = np.zeros_like(source), source != ZERO
        writes = self.allocate(np.sum(present), 2)
        result[present] = writes[:, 0]
        self.operations.append(Function(opcode, np.asarray(source)[present][:, None], writes))
        return result

    def spread(self, source: np.ndarray) -> np.ndarray:
        """The lanes as a new last axis. Work that is the same for all states is shared so."""
        key = (source.shape, source.tobytes())
        if key not in self._recorded:
            self._recorded[key] = result = self.allocate(*source.shape, LANES)
            rows = source.reshape(-1, 1), result.reshape(-1, LANES)
            self.operations.append(Function(Opcode.SPREAD, *rows))
        return self._recorded[key]

    def gradient(self, objective: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Record the adjoint, and give the derivatives of a value's sum over the lanes."""
        adjoint = np.zeros(self.size, int)
        adjoint[objective] = ONE

        def accumulate(left: np.ndarray, right: np.ndarray, targets: np.ndarray) -> None:
            reached = (overlap(left, right) > 0) & (targets > ONE)
            new = np.unique(targets[reached & (adjoint[targets] == ZERO)])
            adjoint[new] = self.allocate(len(new))
            self.operations.append(Product(left, right, adjoint[targets] * reached))

        for operation in self.operations[::-1]:
            incoming = adjoint[operation.writes]
            if isinstance(operation, Product):
                accumulate(incoming, operation.right.T, operation.left)
                accumulate(operation.left.T, incoming, operation.right)
            elif operation.opcode == Opcode.SPREAD:
                sums = self.allocate(len(incoming), 1) * incoming.any(axis=1, keepdims=True)
                self.operations.append(Function(Opcode.GATHER, incoming, sums))
                accumulate(sums, np.array([[ONE]]), operation.reads)
            else:
                accumulate(np.diag(incoming[:, 0]), operation.writes[:, 1:], operation.reads)
        return adjoint[sources]


def overlap(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each entry of left @ right, the number of its terms that are not always zero."""
    return (left != ZERO).astype(float) @ (right != ZERO).astype(float)
