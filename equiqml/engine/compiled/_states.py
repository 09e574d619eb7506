"""The compiled back end as a function that NumPy can call and JAX can differentiate once."""

import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from equiqml._core import Array, is_traced
from equiqml.engine._gates import Circuit
from equiqml.engine.compiled._handler import call_kernel
from equiqml.engine.compiled._processor import CORES, WIDTH, aligned_zeros
from equiqml.engine.compiled._routine import Code, routine_of
from equiqml.engine.compiled._state_kernel import kernel

# Fewer multiplications than this take less time than waking a thread.
_WORK_OF_A_THREAD = 60_000


def compiled_states(circuit: Circuit, sample_values: Array, vectors: Array) -> Array:
    """(N, 2^n): the states on `circuit.outputs`, which must be all the wires.

    Traced arrays must be of double precision.
    """
    routine, width = routine_of(circuit, sample_values.shape[1]), 2 ** len(circuit.outputs)
    arguments = [array.astype(complex) for array in (circuit.values, sample_values, vectors)]
    if not is_traced(arguments):
        return _run(routine.forward, *arguments, width=width)

    def evolve(*arrays: Array) -> Array:
        return _run_traced(routine.forward, arrays, [width])[0]

    def keeping(values: Array, own: Array, vectors: Array) -> tuple[Array, Any]:
        states = evolve(values, own, vectors)
        return states, (values, own, states)

    def undo(kept: Any, slopes: Array) -> tuple[Array, ...]:
        widths, blank = [array.shape[1] for array in arguments[1:]], routine.backward.blank
        *found, memories = _run_traced(routine.backward, [*kept, slopes], widths)
        total = memories[:, blank // 2 : blank].reshape(len(memories), -1, 2, WIDTH).sum((0, 3))
        return jax.lax.complex(total[:, 0], total[:, 1]), *found

    function = jax.custom_vjp(evolve)
    function.defvjp(keeping, undo)
    return function(*arguments)


def _tables(code: Code, sources: Sequence[Array], widths: list[int]) -> tuple[list[Array], int]:
    """The kernel's first buffers, and among how many cores the samples are shared."""
    rows = len(sources[0])
    groups = -(-rows // WIDTH)
    parts = max(1, min(CORES, groups, groups * code.multiplications // _WORK_OF_A_THREAD))
    widths = [*(source.shape[1] for source in sources), *widths]
    sizes = len(code.instructions), code.blank, code.size, code.ones, len(sources), len(widths)
    return [np.array([parts, rows, *sizes, *widths], np.int64), *code[:2]], parts


def _run_traced(code: Code, arrays: Sequence[Array], widths: list[int]) -> list[Array]:
    """From the shared values and the sources to targets of these widths, and the memories."""
    if not jax.enable_x64.value:
        raise TypeError("The compiled kernel needs double precision.")
    tables, parts = _tables(code, arrays[1:], widths)
    results = [jax.ShapeDtypeStruct((len(arrays[1]), width), complex) for width in widths]
    memories = jax.ShapeDtypeStruct((parts, code.size), float)
    return call_kernel([*tables, *arrays], [*results, memories], parts)


def _run(code: Code, *arrays: Array, width: int) -> np.ndarray:
    tables, parts = _tables(code, arrays[1:], [width])
    states = np.empty((len(arrays[1]), width), complex)
    buffers = [*map(np.ascontiguousarray, (*tables, *arrays)), states]
    buffers.append(aligned_zeros(parts * code.size))
    addresses, run = np.array([buffer.ctypes.data for buffer in buffers], np.int64), kernel()

    def work(part: int, kept_alive: Any = buffers) -> None:
        run(addresses.ctypes.data, part)

    others = {_pool(os.getpid()).submit(work, part): part for part in range(1, parts)}
    work(0)
    for other, part in others.items():
        # On a busy machine, a part that no other core has begun is done sooner here.
        work(part) if other.cancel() else other.result()
    return states


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(CORES)
