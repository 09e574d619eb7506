"""The loops that apply small matrices to state vectors, with one sample in each lane.

They are one function, because numba compiles that fastest.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from equiqml.engine.compiled._processor import WIDTH
from equiqml.engine.compiled._vectors import (
    add,
    add_product,
    conjugate_if,
    entry_point,
    loader,
    store,
)

# The doubles of one complex number in every lane.
CELL = 2 * WIDTH
# What an instruction does with its matrix M: x → M x, x → M̄ x, or ∂M += ∂x xᵀ.
APPLY, APPLY_CONJUGATE, DIFFERENTIATE = range(3)

_load = loader(2, WIDTH)
_trailing_zeros: Any = trailing_zeros


@entry_point(_nrt=False, no_cfunc_wrapper=True)
def run(
    instructions: np.ndarray,
    tables: np.ndarray,
    memory: np.ndarray,
    blank: int,
    sources: tuple[np.ndarray, ...],
    targets: tuple[np.ndarray, ...],
    start: int,
    stop: int,
) -> None:
    """Run a `Plan` on the rows from `start` to `stop` of the sources and targets.

    Those hold complex numbers as pairs. `tables` begins with the address of each of their columns.
    Each pass first clears the memory from `blank` on. Before that lies what all samples share.
    """
    zero = _load(memory, 0)
    while start < stop:
        for address in range(blank, len(memory), CELL):
            store(memory, address, zero)
        at, lanes = 0, min(WIDTH, stop - start)
        for source in sources:
            for column in range(source.shape[1]):
                for lane in range(lanes):
                    memory[tables[at] + lane] = source[start + lane, column]
                at += 1

        for i in range(len(instructions)):
            kind, size = instructions[i, 0], instructions[i, 1]
            origin, slope, offsets = instructions[i, 2], instructions[i, 3], instructions[i, 4]
            entries, flip = offsets + size, kind == APPLY_CONJUGATE
            steps, end = np.uint64(entries + size * size), instructions[i, 5] + 1
            # A Gray code visits the other wires' basis states, with one step for each wire.
            if kind == DIFFERENTIATE:
                for row in range(0, size, 2):
                    for column in range(0, size, 2):
                        last, base = min(size - 1, 1), 0
                        p, q = tables[offsets + row], tables[offsets + row + last]
                        r, s = tables[offsets + column], tables[offsets + column + last]
                        a = b = c = d = zero
                        for n in range(1, end):
                            x, u = (
                                _load(memory, origin + (base ^ r)),
                                _load(memory, slope + (base ^ p)),
                            )
                            a = add_product(a, u, x)
                            if last:
                                y = _load(memory, origin + (base ^ s))
                                b = add_product(b, u, y)
                                u = _load(memory, slope + (base ^ q))
                                c, d = add_product(c, u, x), add_product(d, u, y)
                            base ^= tables[steps + _trailing_zeros(np.uint64(n))]
                        top = entries + row * size + column
                        bottom = top + last * size
                        for entry, x in (top, a), (top + last, b), (bottom, c), (bottom + last, d):
                            store(memory, tables[entry], add(x, _load(memory, tables[entry])))
                continue
            a, p = conjugate_if(flip, _load(memory, tables[entries])), tables[offsets]
            if size == 1:
                for n in range(1, end):
                    store(memory, origin + p, add_product(None, a, _load(memory, origin + p)))
                    p ^= tables[steps + _trailing_zeros(np.uint64(n))]
            elif size == 2:
                b = conjugate_if(flip, _load(memory, tables[entries + 1]))
                c = conjugate_if(flip, _load(memory, tables[entries + 2]))
                d = conjugate_if(flip, _load(memory, tables[entries + 3]))
                across = p ^ tables[offsets + 1]
                for n in range(1, end):
                    q = p ^ across
                    x, y = _load(memory, origin + p), _load(memory, origin + q)
                    store(memory, origin + p, add_product(add_product(None, a, x), b, y))
                    store(memory, origin + q, add_product(add_product(None, c, x), d, y))
                    p ^= tables[steps + _trailing_zeros(np.uint64(n))]
            else:
                # M̄ x is the conjugate of M x̄. `slope` is the address of some spare cells.
                base = 0
                for n in range(1, end):
                    for column in range(size):
                        x = _load(memory, origin + (base ^ tables[np.uint64(offsets + column)]))
                        store(memory, slope + column * CELL, conjugate_if(flip, x))
                    for row in range(0, size, 2):
                        a = b = zero
                        for column in range(size):
                            x, top = (
                                _load(memory, slope + column * CELL),
                                entries + row * size + column,
                            )
                            a = add_product(a, _load(memory, tables[np.uint64(top)]), x)
                            b = add_product(b, _load(memory, tables[np.uint64(top + size)]), x)
                        p, q = (
                            tables[np.uint64(offsets + row)],
                            tables[np.uint64(offsets + row + 1)],
                        )
                        store(memory, origin + (base ^ p), conjugate_if(flip, a))
                        store(memory, origin + (base ^ q), conjugate_if(flip, b))
                    base ^= tables[steps + _trailing_zeros(np.uint64(n))]

        for target in targets:
            for column in range(target.shape[1]):
                for lane in range(lanes):
                    target[start + lane, column] = memory[tables[at] + lane]
                at += 1
        start += WIDTH
