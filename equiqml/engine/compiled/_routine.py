"""From unitary gates to the kernel's instructions, forward and by the adjoint method.

The memory is a row of cells, each one complex number for every lane. Each cell has a twin for its
cotangent. A gate costs what its positions say it must: zeros split it into smaller matrices, an
identity among those is skipped, and a gate such as CNOT only changes where the amplitudes are
looked for. Gates are fused by applying them to a small register that starts as the identity.
"""

import functools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from equiqml.engine._gates import Circuit, Gate, all_wires, gather_blocks, padded
from equiqml.engine.compiled._state_kernel import APPLY, APPLY_CONJUGATE, CELL, DIFFERENTIATE

# The time to start an instruction, in that of one complex multiplication.
_START_COST = 12


class Pass(NamedTuple):
    """One matrix on a register. Its amplitudes lie at origin + (offset xor any sum of steps)."""

    origin: int
    offsets: np.ndarray
    entries: np.ndarray
    steps: list[int]


class Code(NamedTuple):
    """What the kernel reads, the doubles of memory that it needs, and its work for one sample."""

    instructions: np.ndarray
    tables: np.ndarray
    size: int
    blank: int
    ones: int
    multiplications: int


class Routine:
    """The state on `circuit.outputs`, which are all its wires, and the cotangents of its inputs.

    `forward` takes (sample values, vectors) to the states. `backward` takes (sample values,
    states, their cotangents) to the cotangents of the sample values and of the vectors.
    """

    def __init__(self, circuit: Circuit, own: int) -> None:
        self._shared = shared = len(circuit.values)
        # The shared values come first, then their twins, then the other cells, then theirs.
        self._cells, self._ones = 2 * shared + own, [np.zeros(0, int)]
        self._building: list[Pass] = []
        self._built: dict[tuple[int, bytes], np.ndarray] = {}
        gates = [Gate(on, at + shared * (at >= shared)) for on, at in circuit.gates]
        wires = circuit.outputs
        for width in (1, 2):
            gates = [
                g for block in gather_blocks(gates, width) for g in self._fused(block, len(wires))
            ]
        self._spare = self._allocate(max((len(gate.entries[0]) for gate in gates), default=0) + 4)
        state = self._cells + np.arange(2 ** len(wires))
        passes, vector = self._register(gates, wires, circuit.inputs)

        given = [*self._ones, 2 * shared + np.arange(own)]
        forward = [(APPLY, each) for each in self._building + passes]
        self.forward = self._code(forward, self._cells, [*given, vector, state])
        self._passes = passes
        self._ports = [*given, state, self._twin(state), self._twin(given[-1]), self._twin(vector)]

    @functools.cached_property
    def backward(self) -> Code:
        program = [(APPLY, each) for each in self._building]
        for each in reversed(self._building + self._passes):
            program += self._undone(each)
        return self._code(program, self._twin(self._cells), self._ports)

    def _allocate(self, count: int) -> int:
        self._cells += count
        return self._cells - count

    def _twin(self, cells: Any) -> Any:
        return cells + np.where(cells < self._shared, self._shared, self._cells - 2 * self._shared)

    def _fused(self, block: list[Gate], qubits: int) -> list[Gate]:
        """The block as one gate, if that is cheaper."""
        if len(block) == 1:
            return block
        wires = all_wires(block)
        chain = np.stack([padded(gate, wires, 2) for gate in block])
        # Which entries can be other than 0 or 1, as the positions 0, 1 and 2.
        pattern = functools.reduce(lambda x, y: np.minimum(y @ x, 2), np.minimum(chain, 2))
        apart = sum(_cost(gate.entries[0], qubits) for gate in block)
        building = sum(_cost(gate.entries[0], 2 * len(wires)) for gate in block)
        key = (len(wires), chain.tobytes())
        if key not in self._built and _cost(pattern, qubits) + building >= apart:
            return block
        if key not in self._built:
            cells = self._cells + np.arange(pattern.size).reshape(pattern.shape)
            both = (*wires, *(-1 - wire for wire in wires))
            passes, start = self._register(block, both, both)
            self._building += passes
            self._ones.append(start.reshape(pattern.shape).diagonal())
            self._built[key] = np.where(pattern < 2, pattern, cells)
        return [Gate(wires, self._built[key][None])]

    def _register(
        self, gates: Sequence[Gate], wires: Sequence[int], inputs: Sequence[int]
    ) -> tuple[list[Pass], np.ndarray]:
        """The passes on new cells, and where the input must lie for the result to be in order."""
        origin, shift = self._allocate(2 ** len(wires)), 0
        masks = {wire: 1 << bit for bit, wire in enumerate(reversed(wires))}
        # Until its first gate a wire is in |0⟩, which halves the work.
        born = {w: i for i, gate in reversed(list(enumerate(gates))) for w in gate.wires}
        born |= dict.fromkeys(inputs, 0)
        passes = []
        for i, gate in reversed(list(enumerate(gates))):
            offsets, (entries,) = _span([masks[wire] for wire in gate.wires]), gate.entries
            images, parts = _structure(entries)
            if images is not None:
                shift ^= int(offsets[images[0]])
                for bit, wire in enumerate(reversed(gate.wires)):
                    masks[wire] = int(offsets[images[1 << bit]] ^ offsets[images[0]])
            steps = [masks[w] for w, first in born.items() if first <= i and w not in gate.wires]
            passes += [
                Pass(origin, offsets[part] ^ shift, entries[part[:, None], part], _echelon(steps))
                for part in parts
            ]
        return passes[::-1], origin + (_span([masks[wire] for wire in inputs]) ^ shift)

    def _undone(self, each: Pass) -> Iterator[tuple[int, Pass]]:
        """ψ → U†ψ, so that no state need be kept, and then the cotangents of U and of ψ."""
        transposed = each._replace(entries=each.entries.T)
        yield APPLY_CONJUGATE, transposed
        if each.entries.max() > 1:
            yield DIFFERENTIATE, each._replace(entries=self._twin(each.entries))
        yield APPLY, transposed._replace(origin=self._twin(each.origin))

    def _code(self, program: list[tuple[int, Pass]], cells: int, ports: list[np.ndarray]) -> Code:
        tables = [CELL * np.concatenate(ports)]
        at, rows = len(tables[0]), []
        for kind, (origin, offsets, entries, steps) in program:
            other = self._twin(origin) if kind == DIFFERENTIATE else self._spare
            rows.append([kind, len(offsets), CELL * origin, CELL * other, at, 2 ** len(steps)])
            tables.append(CELL * np.concatenate([offsets, entries.ravel(), [*steps, 0]]))
            at += len(tables[-1])
        instructions = np.array(rows, np.int64).reshape(-1, 6)
        work = int(instructions[:, 1] ** 2 @ instructions[:, 5])
        sizes = CELL * cells, 2 * CELL * self._shared, sum(map(len, self._ones))
        return Code(instructions, np.concatenate(tables, dtype=np.int64), *sizes, work)


def routine_of(circuit: Circuit, own: int) -> Routine:
    """The last few routines are kept, since they do not depend on the values."""
    gates = tuple((on, entries.astype(np.int64).tobytes()) for on, entries in circuit.gates)
    return _arranged(len(circuit.values), gates, circuit.inputs, circuit.outputs, own)


@functools.lru_cache(4)
def _arranged(shared: int, packed: tuple, inputs: tuple, outputs: tuple, own: int) -> Routine:
    gates = [
        Gate(on, np.frombuffer(entries, np.int64).reshape(1, 2 ** len(on), -1))
        for on, entries in packed
    ]
    return Routine(Circuit(np.zeros(shared), gates, inputs, outputs), own)


def _span(masks: Collection[int]) -> np.ndarray:
    """The xor of each subset, with the first mask as the most significant bit."""
    sums = np.zeros(1, int)
    for mask in masks:
        sums = (sums[:, None] ^ [[0, mask]]).ravel()
    return sums


def _echelon(masks: list[int]) -> list[int]:
    """Masks of the same span that make the shortest steps, which the caches like."""
    basis: list[int] = []
    for mask in masks:
        for other in basis:
            mask = min(mask, mask ^ other)
        basis = [*(min(other, other ^ mask) for other in basis), mask]
    return sorted(basis)


def _cost(entries: np.ndarray, qubits: int) -> float:
    parts = _structure(entries)[1]
    each = {1: 2, 2: 5}
    work = sum(each.get(len(part), 1.7 * len(part) ** 2) for part in parts)
    return work * 2**qubits / len(entries) + _START_COST * len(parts)


def _structure(entries: np.ndarray) -> tuple[np.ndarray | None, list[np.ndarray]]:
    """The basis states' images if those are affine in the bits, or else the parts that act."""
    return _structure_of(np.minimum(entries, 2).astype(np.int8).tobytes(), len(entries))


@functools.lru_cache(256)
def _structure_of(packed: bytes, size: int) -> tuple[np.ndarray | None, list[np.ndarray]]:
    pattern = np.frombuffer(packed, np.int8).reshape(size, size)
    if (pattern.sum(0) == 1).all() and (pattern.sum(1) == 1).all():
        images = pattern.argmax(0)
        bits = size >> np.arange(1, size.bit_length())
        if (_span(images[bits] ^ images[0]) == images ^ images[0]).all():
            return images, []
    count, labels = connected_components(pattern, directed=False)
    parts = [np.flatnonzero(labels == label) for label in range(count)]
    if any(len(part) % 2 for part in parts if len(part) > 1):
        return None, [np.arange(size)]  # the kernel takes rows in pairs
    return None, [part for part in parts if len(part) > 1 or pattern[part[0], part[0]] != 1]
