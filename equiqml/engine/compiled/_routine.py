"""From unitary gates to the kernel's instructions, forward and by the adjoint method.

The memory is a row of cells, each one complex number for every lane. Each cell has a twin for its
cotangent. A gate costs what its positions say it must: zeros split it into smaller matrices, an
identity among those is skipped, and a gate such as CNOT only changes where the amplitudes are
looked for. Gates are fused by applying them to a small register that starts as the identity.
Diagonal gates on several wires are merged likewise, into a table of phases that starts as ones.
"""

import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from equiqml.engine._gates import (
    Gate,
    GateList,
    Structure,
    all_wires,
    diagonal_runs,
    gather_blocks,
    padded,
)
from equiqml.engine._sample_states import ReadEntry
from equiqml.engine.compiled._state_kernel import CELL, Kind
from equiqml.engine.compiled._stretches import Placed, Sliced, span, stretches

# The time to start an instruction, in that of one complex multiplication.
_START_COST = 12
# A table of phases has at most so many wires, and so many fewer than the state.
_WIDEST_TABLE, _SMALLER_TABLE = 8, 3
# Cells that lie 4 KiB apart compete for one set of the cache. So each high bit of a place also
# flips low ones, by the powers of x modulo a primitive polynomial, and a slice meets every set.
_LOW_BITS = (2**12 // (8 * CELL)).bit_length() - 1
_POLYNOMIAL = {5: 0b100101, 6: 0b1000011}[_LOW_BITS]


class Application(NamedTuple):
    """One matrix on the register that begins at the cell `origin`."""

    kind: Kind
    origin: int
    matrix: Sliced


Stretch = list[Application]


class Code(NamedTuple):
    """What the kernel reads, the doubles of memory that it needs, and its work for one sample."""

    stretches: np.ndarray
    instructions: np.ndarray
    tables: np.ndarray
    size: int
    blank: int
    ones: int
    multiplications: int


class Routine:
    """The state on `circuit.outputs`, which are all its wires, or else some `readings` of it.

    `forward` takes (sample values, vectors) to that result. `backward` takes those and the result's
    cotangent to their own cotangents. It runs the gates again, since that costs less than keeping
    every sample's state, and then undoes them.
    """

    def __init__(self, circuit: GateList, own: int, readings: tuple[ReadEntry, ...] = ()) -> None:
        self._shared = shared = len(circuit.values)
        # The shared values come first, then their twins, then the other cells, then theirs.
        self._cells, self._ones = 2 * shared + own, [np.zeros(0, int)]
        self._gates: list[Stretch] = []
        self._built: dict[Hashable, np.ndarray] = {}
        gates = [Gate(on, at + shared * (at >= shared)) for on, at in circuit.gates]
        wires = circuit.outputs
        gates = self._all_fused(gates, 1, len(wires))
        runs = diagonal_runs(gates, min(len(wires) - _SMALLER_TABLE, _WIDEST_TABLE))
        gates = [gate for run in runs for gate in self._tabled(run, len(wires))]
        gates = self._all_fused(gates, 2, len(wires))
        self._spare = self._allocate(max((len(gate.entries[0]) for gate in gates), default=0) + 4)
        result, origin = self._allocate(len(readings)) + np.arange(len(readings)), self._cells
        vector, masks = self._register(gates, wires, circuit.inputs), _masks(wires)
        self._reads = [
            Application(Kind.READ, origin, _reading(masks, reading, cell))
            for reading, cell in zip(readings, result.tolist(), strict=True)
        ]
        self._result = result if readings else origin + span(masks.values())
        self._sources = [2 * shared + np.arange(own), vector]
        self.width = len(self._result)

    @functools.cached_property
    def forward(self) -> Code:
        ports = [*self._sources, self._result]
        return self._code([*self._gates, self._reads], self._cells, ports)

    @functools.cached_property
    def backward(self) -> Code:
        undone = [
            [step for each in reversed(stretch) for step in self._undone(each)]
            for stretch in reversed([*self._gates, self._reads])
        ]
        ports = [*self._sources, *map(self._twin, [self._result, *self._sources])]
        return self._code([*self._gates, *undone], self._twin(self._cells), ports)

    def _allocate(self, count: int) -> int:
        self._cells += count
        return self._cells - count

    def _twin(self, cells: Any) -> Any:
        return cells + np.where(cells < self._shared, self._shared, self._cells - 2 * self._shared)

    def _all_fused(self, gates: list[Gate], width: int, qubits: int) -> list[Gate]:
        return [gate for b in gather_blocks(gates, width) for gate in self._fused(b, qubits)]

    def _tabled(self, run: list[Gate], qubits: int) -> list[Gate]:
        """Diagonal gates as one whose entries are only its diagonal, if that is cheaper."""
        wires = all_wires(run)
        apart, building = (sum(_cost(g.entries[0], n) for g in run) for n in (qubits, len(wires)))
        if len(run) == 1 or len(wires) <= 2 or building + _cost(np.array([[2]]), qubits) >= apart:
            return run
        key = tuple((*map(wires.index, on), entries.tobytes()) for on, entries in run)
        if key not in self._built:
            self._built[key] = self._cells + span(_masks(wires).values())
            self._ones.append(self._register(run, wires, wires))
        return [Gate(wires, self._built[key][None])]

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
            both = (*wires, *(-1 - wire for wire in wires))
            cells = self._cells + span(_masks(both).values()).reshape(pattern.shape)
            start = self._register(block, both, both)
            self._ones.append(start.reshape(pattern.shape).diagonal())
            self._built[key] = np.where(pattern < 2, pattern, cells)
        return [Gate(wires, self._built[key][None])]

    def _register(
        self, gates: Sequence[Gate], wires: Sequence[int], inputs: Sequence[int]
    ) -> np.ndarray:
        """Add the gates on new cells. Give where the input must lie to end at the wires' masks."""
        origin, shift, masks = self._allocate(2 ** len(wires)), 0, _masks(wires)
        # Until its first gate a wire is in |0⟩, which halves the work.
        born = {w: i for i, gate in reversed(list(enumerate(gates))) for w in gate.wires}
        born |= dict.fromkeys(inputs, 0)
        placed = []
        for i, (on, (entries,)) in reversed(list(enumerate(gates))):
            own, live = [masks[wire] for wire in on], [w for w in born if born[w] <= i]
            if entries.ndim == 1:
                in_table = _masks(on)
                moves = [in_table.get(wire, 0) for wire in live]
                placed.append(Placed(entries[:1], [], [masks[w] for w in live], shift, moves))
                continue
            images, parts = _structure(entries)
            if images is not None:
                offsets = span(own)[images].tolist()
                shift ^= offsets[0]
                masks |= {w: offsets[1 << bit] ^ offsets[0] for bit, w in enumerate(reversed(on))}
            elif parts:
                placed.append(Placed(entries, own, [masks[w] for w in live if w not in on], shift))
        self._gates += [
            [each for gate in stretch for each in _applications(gate, origin)]
            for stretch in stretches(placed[::-1])
        ]
        return origin + (span([masks[wire] for wire in inputs]) ^ shift)

    def _undone(self, each: Application) -> Iterator[Application]:
        """ψ → U†ψ, so that no state need be kept, and the cotangents of U and of ψ."""
        kind, origin, matrix = each
        transposed = matrix._replace(entries=matrix.entries.T)
        if kind == Kind.READ:
            yield each._replace(kind=Kind.UNDO_READ)
        elif kind == Kind.SCALE:
            yield each._replace(kind=Kind.UNDO_SCALE)
        elif len(matrix.offsets) <= 2:
            yield each._replace(kind=Kind.UNDO)
        else:
            yield Application(Kind.APPLY_CONJUGATE, origin, transposed)
            if matrix.entries.max() > 1:
                yield each._replace(kind=Kind.DIFFERENTIATE)
            yield Application(Kind.APPLY, self._twin(origin), transposed)

    def _code(self, program: list[Stretch], cells: int, ports: list[np.ndarray]) -> Code:
        tables = [np.concatenate([*self._ones, *ports])]
        rows: list[list[int]] = []
        at, bounds, work = len(tables[0]), [], 0
        for stretch in filter(None, program):
            bounds.append([len(rows), len(rows) + len(stretch), len(stretch[0].matrix.jumps)])
            for kind, origin, (entries, offsets, steps, jumps) in stretch:
                is_product = kind in (Kind.APPLY, Kind.APPLY_CONJUGATE)
                other = self._spare if is_product else self._twin(origin)
                pieces = offsets, entries, self._twin(entries), [*steps, 0], jumps
                tables += [np.ravel(piece).astype(np.int64) for piece in pieces]
                *starts, at = np.cumsum([at, *map(np.size, pieces)]).tolist()
                count = 2 ** len(steps)
                rows.append([kind, len(offsets), count, CELL * origin, CELL * other, *starts])
                work += entries.size * count << len(jumps)
        arrays = np.array(bounds, np.int64), np.array(rows, np.int64), CELL * np.concatenate(tables)
        return Code(*arrays, CELL * cells, 2 * CELL * self._shared, sum(map(len, self._ones)), work)


@functools.lru_cache(8)
def routine_of(
    structure: Structure, shared: int, own: int, readings: tuple[ReadEntry, ...]
) -> Routine:
    """For so many shared values and values of each sample. It does not depend on what they are."""
    return Routine(structure.with_values(np.zeros(shared)), own, readings)


def _masks(wires: Sequence[int]) -> dict[int, int]:
    """What each wire adds to a basis state's place, after the last gate."""
    masks, low = [], 1
    for bit in range(len(wires)):
        masks.append(1 << bit | low)
        low = 2 * low ^ _POLYNOMIAL * (2 * low >> _LOW_BITS)
    return dict(zip(wires, reversed(masks), strict=True))


def _reading(masks: dict[int, int], reading: ReadEntry, cell: int) -> Sliced:
    own = [masks[wire] for wire in reading.wires]
    steps = [mask for wire, mask in masks.items() if wire not in reading.wires]
    if reading.parity:  # flipping two of its wires keeps it
        steps += [mask ^ own[-1] for mask in own[-reading.parity : -1]]
        own = [*own[: -reading.parity], own[-1]]
    return Sliced(np.array([cell]), span(own)[[reading.row, reading.column]], sorted(steps), [])


def _applications(gate: Sliced, origin: int) -> Iterator[Application]:
    if gate.entries.ndim == 1:
        yield Application(Kind.SCALE, origin, gate)
        return
    for part in _structure(gate.entries)[1]:
        own = gate._replace(entries=gate.entries[part[:, None], part], offsets=gate.offsets[part])
        yield Application(Kind.APPLY, origin, own)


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
        if (span(images[bits] ^ images[0]) == images ^ images[0]).all():
            return images, []
    count, labels = connected_components(pattern, directed=False)
    parts = [np.flatnonzero(labels == label) for label in range(count)]
    if any(len(part) % 2 for part in parts if len(part) > 1):
        return None, [np.arange(size)]  # the kernel takes rows in pairs
    return None, [part for part in parts if len(part) > 1 or pattern[part[0], part[0]] != 1]
