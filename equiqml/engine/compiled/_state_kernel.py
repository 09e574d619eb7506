"""The loops that apply small matrices to state vectors, with one sample in each lane."""

import enum
import functools
import itertools
from collections.abc import Callable
from typing import Any

from equiqml.engine.compiled._native import Cell, Integer, compile_function, dot, loop
from equiqml.engine.compiled._processor import WIDTH

# The doubles of one complex number in every lane.
CELL = 2 * WIDTH
_FIELDS = 10
# In the kernel's settings: the number of parts, and where the ports' widths begin.
PARTS, _WIDTHS = 0, 8
# A step of SCALE moves the place in the state, and above this bit the place in its table.
TABLE_SHIFT = 32
_BITS_OF_ONE = 0x3FF << 52


class Kind(enum.IntEnum):
    """What an instruction does with its matrix M, the amplitudes x and their cotangents ∂x."""

    APPLY = 0  # x → M x
    APPLY_CONJUGATE = 1  # x → M̄ x
    DIFFERENTIATE = 2  # ∂M += ∂x xᵀ
    UNDO = 3  # x → M† x, then ∂M += ∂x xᵀ and ∂x → Mᵀ ∂x, in one visit
    READ = 4  # M = Σ x₀ x̄₁
    UNDO_READ = 5  # ∂x₀ += ∂M x̄₁, and the conjugate of ∂M x₀ is added to ∂x₁
    SCALE = 6  # x → d x, where each amplitude has its d in a table
    UNDO_SCALE = 7  # as UNDO


@functools.cache
def kernel() -> Callable[..., None]:
    """`_run`, compiled."""
    return compile_function(_run)


def _run(buffers: Integer, part: Integer) -> None:
    """Run a `Routine` on one part of the rows.

    `buffers` holds the addresses of the settings, the stretches, the instructions, the tables, the
    shared values, the ports, and a memory for each part. A port is a matrix with a row for each
    sample: first the sources, then the targets. `tables` begins with the places of the ones and of
    the ports' columns. The memory before `blank` holds the shared values, and then their twins.
    """
    settings, stretches, instructions, tables, values = (buffers[i] for i in range(5))
    parts, rows, count, blank, size, ones, sources, ports = (settings[i] for i in range(_WIDTHS))
    memory, groups = buffers[ports + 5].at(part * size), (rows + (WIDTH - 1)) // WIDTH
    start, stop = (groups * (part + i) // parts * WIDTH for i in (0, 1))

    def fill(place: Integer, value: Any) -> None:
        for lane in range(WIDTH):
            memory[place + lane] = value

    def clear(first: Integer, last: Integer) -> None:
        loop(first, last, lambda at: Cell(at.code).store(memory.at(at)), step=CELL)

    def run_stretch(index: Integer) -> None:
        first, last, bits = (stretches[index * 3 + i] for i in range(3))

        def run_slice(number: Integer) -> None:
            def run(i: Integer) -> None:
                _Instruction(instructions.at(i * _FIELDS), tables, memory, number, bits).run()

            loop(first, last, run)

        loop(0, Integer(part.code, 1) << bits, run_slice)

    def group(row: Integer) -> None:
        lanes = (rows - row).at_most(WIDTH)

        def copy(is_source: bool, port: Integer, places: Integer) -> list[Integer]:
            array, width = buffers[port + 5], settings[port + _WIDTHS]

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
        loop(0, count, run_stretch)
        loop(sources, ports, functools.partial(copy, False), *places)

    loop(0, blank // CELL, lambda i: fill(i * WIDTH, values[i]))
    clear(blank // 2, blank)
    loop(start, stop, group, step=WIDTH)


class _Instruction:
    """One matrix on a slice. `other` is the register's cotangent, or else some spare cells."""

    def __init__(
        self, fields: Integer, tables: Integer, memory: Integer, number: Integer, bits: Integer
    ) -> None:
        self.kind, self.size, self.count, origin, other = (fields[i] for i in range(5))
        self.offsets, self.entries, self.twins, self.steps, jumps = (
            tables.at(fields[i]) for i in range(5, _FIELDS)
        )
        self.memory, self.state, self.other = memory, memory.at(origin), memory.at(other)
        self.code, self.flip = fields.code, self.kind.test("==", Kind.APPLY_CONJUGATE)

        def jump(bit: Integer, base: Integer) -> list[Integer]:
            return [base ^ jumps[bit] * (number >> bit & 1)]

        (self.base,) = loop(0, bits, jump, Integer(self.code, 0))

    def run(self) -> None:
        def has(kind: Kind, size: int | None = None) -> Any:
            is_kind = self.kind.test("==", kind)
            return self.code.and_(is_kind, self.size.test("==", size)) if size else is_kind

        cases = [
            (has(Kind.APPLY, 2), lambda: self._apply_small(2)),
            (has(Kind.UNDO, 2), lambda: self._undo_small(2)),
            (has(Kind.APPLY, 1), lambda: self._apply_small(1)),
            (has(Kind.UNDO, 1), lambda: self._undo_small(1)),
            (has(Kind.SCALE), lambda: self._scale(is_undone=False)),
            (has(Kind.UNDO_SCALE), lambda: self._scale(is_undone=True)),
            (has(Kind.DIFFERENTIATE), self._differentiate),
            (has(Kind.READ), self._read),
            (has(Kind.UNDO_READ), self._undo_read),
        ]
        done = self.code.append_basic_block()
        for holds, write in cases:
            with self.code.if_then(holds):
                write()
                self.code.branch(done)
        self._visit_all(self._apply_large)
        self.code.branch(done)
        self.code.position_at_end(done)

    def _visit_all(self, body: Callable[..., Any], *carried: Cell) -> list[Cell]:
        """A Gray code visits the other wires' basis states, with one step for each wire."""

        def visit(n: Integer, base: Integer, *cells: Cell) -> list[Any]:
            return [base ^ self.steps[n.trailing_zeros()], *(body(base, *cells) or ())]

        return loop(1, self.count + 1, visit, self.base, *carried)[1:]

    def _entry(self, row: Any, column: Any) -> Integer:
        return self.memory.at(self.entries[self.size * row + column])

    def _add_to_twin(self, row: Any, column: Any, total: Cell) -> None:
        """A twin may stand in a matrix twice, so each sum starts at 0 and is added at its end."""
        place = self.memory.at(self.twins[self.size * row + column])
        (total + Cell.load(place)).store(place)

    def _apply_small(self, size: int) -> None:
        """The matrix stays in the processor's registers."""
        rows = [[Cell.load(self._entry(i, j)) for j in range(size)] for i in range(size)]
        offsets = [self.offsets[i] for i in range(size)]

        def apply(base: Integer) -> None:
            places = [self.state.at(base ^ offset) for offset in offsets]
            before = list(map(Cell.load, places))
            for row, place in zip(rows, places, strict=True):
                dot(*zip(row, before, strict=True)).store(place)

        self._visit_all(apply)

    def _undo_small(self, size: int) -> None:
        columns = [[Cell.load(self._entry(i, j)) for i in range(size)] for j in range(size)]
        offsets = [self.offsets[i] for i in range(size)]

        def undo(base: Integer, *totals: Cell) -> list[Cell]:
            places = [base ^ offset for offset in offsets]
            after = [Cell.load(self.state.at(place)) for place in places]
            slopes = [Cell.load(self.other.at(place)) for place in places]
            before = [dot(*zip(each, after, strict=True), conjugate=True) for each in columns]
            for column, value, place in zip(columns, before, places, strict=True):
                value.store(self.state.at(place))
                dot(*zip(column, slopes, strict=True)).store(self.other.at(place))
            pairs = itertools.product(slopes, before)
            return [dot(pair, onto=total) for pair, total in zip(pairs, totals, strict=True)]

        for k, total in enumerate(self._visit_all(undo, *[Cell(self.code)] * size**2)):
            self._add_to_twin(*divmod(k, size), total)

    def _scale(self, is_undone: bool) -> None:
        table, twins, offset = self._entry(0, 0), self.memory.at(self.twins[0]), self.offsets[0]

        def scale(base: Integer) -> None:
            place, index = (base ^ offset) & (2**TABLE_SHIFT - 1), (base ^ offset) >> TABLE_SHIFT
            factor = Cell.load(table.at(index))
            value = dot((factor, Cell.load(self.state.at(place))), conjugate=is_undone)
            value.store(self.state.at(place))
            if is_undone:
                slope, twin = Cell.load(self.other.at(place)), twins.at(index)
                dot((factor, slope)).store(self.other.at(place))
                dot((slope, value), onto=Cell.load(twin)).store(twin)

        self._visit_all(scale)

    def _read(self) -> None:
        offsets = self.offsets[1], self.offsets[0]

        def add(base: Integer, total: Cell) -> list[Cell]:
            bra, ket = (Cell.load(self.state.at(base ^ offset)) for offset in offsets)
            return [total + dot((bra, ket), conjugate=True)]

        self._visit_all(add, Cell(self.code))[0].store(self._entry(0, 0))

    def _undo_read(self) -> None:
        slope, offsets = Cell.load(self.memory.at(self.twins[0])), [self.offsets[i] for i in (0, 1)]
        factors = slope, slope.conjugate_if(self.kind.test("==", Kind.UNDO_READ))

        def add(base: Integer) -> None:
            for factor, own, other in zip(factors, offsets, offsets[::-1], strict=True):
                value, place = Cell.load(self.state.at(base ^ other)), self.other.at(base ^ own)
                dot((value, factor), conjugate=True, onto=Cell.load(place)).store(place)

        self._visit_all(add)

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

    def _differentiate(self) -> None:
        """In tiles of 2 × 2 entries."""

        def tile(row: Integer, column: Integer) -> None:
            rows, columns = ([self.offsets[k + i] for i in (0, 1)] for k in (row, column))

            def add(base: Integer, *totals: Cell) -> list[Cell]:
                slopes = [Cell.load(self.other.at(base ^ offset)) for offset in rows]
                values = [Cell.load(self.state.at(base ^ offset)) for offset in columns]
                pairs = itertools.product(slopes, values)
                return [dot(pair, onto=total) for pair, total in zip(pairs, totals, strict=True)]

            for k, total in enumerate(self._visit_all(add, *[Cell(self.code)] * 4)):
                self._add_to_twin(row + k // 2, column + k % 2, total)

        loop(0, self.size, lambda r: loop(0, self.size, lambda c: tile(r, c), step=2), step=2)
