"""The loops that apply small matrices to state vectors, with one sample in each lane."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from equiqml.engine.compiled._native import Cell, Integer, compile_function, dot, loop
from equiqml.engine.compiled._processor import WIDTH

# The doubles of one complex number in every lane.
CELL = 2 * WIDTH
# What an instruction does with its matrix M: x → M x, x → M̄ x, or ∂M += ∂x xᵀ.
APPLY, APPLY_CONJUGATE, DIFFERENTIATE = range(3)
_FIELDS = 6
# In the kernel's settings: the number of parts, and where the ports' widths begin.
PARTS, _WIDTHS = 0, 8
_BITS_OF_ONE = 0x3FF << 52


@functools.cache
def kernel() -> Callable[..., None]:
    """`_run`, compiled."""
    return compile_function(_run)


def _run(buffers: Integer, part: Integer) -> None:
    """Run a `Routine` on one part of the rows.

    `buffers` holds the addresses of the settings, the instructions, the tables, the shared values,
    the ports, and a memory for each part. A port is a matrix with a row for each sample: first the
    sources, then the targets. `tables` begins with the places of the ones and of the ports'
    columns. The memory before `blank` holds the shared values, and then their twins.
    """
    settings, instructions, tables, values = (buffers[i] for i in range(4))
    parts, rows, count, blank, size, ones, sources, ports = (settings[i] for i in range(_WIDTHS))
    memory, groups = buffers[ports + 4].at(part * size), (rows + (WIDTH - 1)) // WIDTH
    start, stop = (groups * (part + i) // parts * WIDTH for i in (0, 1))

    def fill(place: Integer, value: Any) -> None:
        for lane in range(WIDTH):
            memory[place + lane] = value

    def clear(first: Integer, last: Integer) -> None:
        loop(first, last, lambda at: Cell(at.code).store(memory.at(at)), step=CELL)

    def group(row: Integer) -> None:
        lanes = (rows - row).at_most(WIDTH)

        def copy(is_source: bool, port: Integer, places: Integer) -> list[Integer]:
            array, width = buffers[port + 4], settings[port + _WIDTHS]

            def move_row(lane: Integer) -> None:
                own, first = array.at((row + lane) * width * 2), memory.at(lane)

                def move(column: Integer) -> None:
                    inner, outer = first.at(places[column]), own.at(column * 2)
                    for half in (0, 1):
                        if is_source:
                            inner[half * WIDTH] = outer[half]
                        else:
                            outer[half] = inner[half * WIDTH]

                loop(0, width, move)

            loop(0, lanes, move_row)
            return [places.at(width)]

        clear(blank, size)
        loop(0, ones, lambda i: fill(tables[i], _BITS_OF_ONE))
        places = loop(0, sources, functools.partial(copy, True), tables.at(ones))
        loop(0, count, lambda i: _Instruction(instructions.at(i * _FIELDS), tables, memory).run())
        loop(sources, ports, functools.partial(copy, False), *places)

    loop(0, blank // CELL, lambda i: fill(i * WIDTH, values[i]))
    clear(blank // 2, blank)
    loop(start, stop, group, step=WIDTH)


class _Instruction:
    """One matrix on a register. `other` is the register's cotangent, or else some spare cells."""

    def __init__(self, fields: Integer, tables: Integer, memory: Integer) -> None:
        self.kind, self.size, origin, other, at, self.count = (fields[i] for i in range(_FIELDS))
        self.memory, self.state, self.other = memory, memory.at(origin), memory.at(other)
        self.offsets, self.flip = tables.at(at), self.kind.test("==", APPLY_CONJUGATE)
        self.entries = self.offsets.at(self.size)
        self.steps = self.entries.at(self.size * self.size)
        self.zero = Integer(fields.code, 0)

    def run(self) -> None:
        branch, is_phase = self.zero.code.if_else, self.size.test("==", 1)
        with branch(self.kind.test("==", DIFFERENTIATE)) as (slope, product):
            with slope, branch(is_phase) as (one, more):
                with one:
                    self._differentiate(1)
                with more:
                    self._differentiate(2)
            with product, branch(is_phase) as (one, more):
                with one:
                    self._apply_small(1)
                with more, branch(self.size.test("==", 2)) as (two, many):
                    with two:
                        self._apply_small(2)
                    with many:
                        self._visit_all(self._apply_large)

    def _visit_all(self, body: Callable[..., Any], *carried: Cell) -> list[Cell]:
        """A Gray code visits the other wires' basis states, with one step for each wire."""

        def visit(n: Integer, base: Integer, *cells: Cell) -> list[Any]:
            return [base ^ self.steps[n.trailing_zeros()], *(body(base, *cells) or ())]

        return loop(1, self.count + 1, visit, self.zero, *carried)[1:]

    def _entry(self, row: Any, column: Any) -> Integer:
        return self.memory.at(self.entries[self.size * row + column])

    def _apply_small(self, size: int) -> None:
        """The matrix stays in the processor's registers."""
        span = range(size)
        rows = [[Cell.load(self._entry(i, j)).conjugate_if(self.flip) for j in span] for i in span]
        offsets = [self.offsets[i] for i in span]

        def apply(base: Integer) -> None:
            places = [self.state.at(base ^ offset) for offset in offsets]
            before = list(map(Cell.load, places))
            for row, place in zip(rows, places, strict=True):
                dot(*zip(row, before, strict=True)).store(place)

        self._visit_all(apply)

    def _apply_large(self, base: Integer) -> None:
        """Two rows at a time. M̄ x is the conjugate of M x̄."""

        def place(index: Integer) -> Integer:
            return self.state.at(base ^ self.offsets[index])

        def keep(column: Integer) -> None:
            Cell.load(place(column)).conjugate_if(self.flip).store(self.other.at(column * CELL))

        def two_rows(row: Integer) -> None:
            def add(column: Integer, *totals: Cell) -> list[Cell]:
                x = Cell.load(self.other.at(column * CELL))
                entries = [Cell.load(self._entry(row + i, column)) for i in (0, 1)]
                return [dot((m, x), onto=t) for m, t in zip(entries, totals, strict=True)]

            for i, total in enumerate(loop(0, self.size, add, *[Cell(base.code)] * 2)):
                total.conjugate_if(self.flip).store(place(row + i))

        loop(0, self.size, keep)
        loop(0, self.size, two_rows, step=2)

    def _differentiate(self, side: int) -> None:
        """In square tiles. An entry's twin may stand in a tile twice, so each sum starts at 0."""

        def tile(row: Integer, column: Integer) -> None:
            rows, columns = ([self.offsets[k + i] for i in range(side)] for k in (row, column))

            def add(base: Integer, *totals: Cell) -> list[Cell]:
                slopes = [Cell.load(self.other.at(base ^ offset)) for offset in rows]
                values = [Cell.load(self.state.at(base ^ offset)) for offset in columns]
                pairs = itertools.product(slopes, values)
                return [dot(pair, onto=total) for pair, total in zip(pairs, totals, strict=True)]

            for k, total in enumerate(self._visit_all(add, *[Cell(row.code)] * side**2)):
                place = self._entry(row + k // side, column + k % side)
                (total + Cell.load(place)).store(place)

        loop(0, self.size, lambda r: loop(0, self.size, lambda c: tile(r, c), step=side), step=side)
