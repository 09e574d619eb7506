"""Running a routine on the processor's cores: from NumPy at once, or as a call within XLA."""

import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from equiqml._core import Array, is_traced, namespace
from equiqml.engine.compiled._handler import call_kernel
from equiqml.engine.compiled._processor import CORES, WIDTH, aligned_zeros
from equiqml.engine.compiled._routine import Code, Routine
from equiqml.engine.compiled._state_kernel import kernel

# Fewer multiplications than this take less time than waking a thread.
_WORK_OF_A_THREAD = 60_000
# The doubles that all threads together may take, unless one alone needs more.
_MOST_MEMORY = 2**28


def run_forward(routine: Routine, values: Array, own: Array, vectors: Array) -> list[Array]:
    """The routine's result, as a list of one array."""
    return _run(routine.forward, [values, own, vectors], [routine.width])[:1]


def run_backward(routine: Routine, *arrays: Array) -> list[Array]:
    """From the three arguments of `run_forward` and the result's cotangent to their cotangents."""
    code = routine.backward
    *found, memories = _run(code, arrays, [array.shape[1] for array in arrays[1:3]])
    twins = memories[:, code.blank // 2 : code.blank].reshape(len(memories), -1, 2, WIDTH)
    real, imag = twins.sum((0, 3)).T
    return [real + 1j * imag, *found]


def _run(code: Code, arrays: Sequence[Array], widths: list[int]) -> list[Array]:
    """From the shared values and the sources to targets of these widths, and the memories."""
    arrays = [namespace(arrays).asarray(array, complex) for array in arrays]
    rows, sources = len(arrays[1]), [source.shape[1] for source in arrays[1:]]
    groups = -(-rows // WIDTH)
    worthwhile = groups * code.multiplications // _WORK_OF_A_THREAD
    parts = max(1, min(CORES, groups, worthwhile, _MOST_MEMORY // code.size))
    sizes = len(code.stretches), code.blank, code.size, code.ones, len(sources)
    settings = np.array([parts, rows, *sizes, len(sources + widths), *sources, *widths], np.int64)
    arguments = [settings, code.stretches, code.instructions, code.tables, *arrays]
    if is_traced(arrays):
        results = [jax.ShapeDtypeStruct((rows, width), complex) for width in widths]
        memories = jax.ShapeDtypeStruct((parts, code.size), float)
        return call_kernel(arguments, [*results, memories], parts)
    targets: list[Array] = [np.empty((rows, width), complex) for width in widths]
    targets.append(aligned_zeros(parts * code.size).reshape(parts, -1))
    _run_threads([*map(np.ascontiguousarray, arguments), *targets], parts)
    return targets


def _run_threads(buffers: list[np.ndarray], parts: int) -> None:
    addresses, run = np.array([buffer.ctypes.data for buffer in buffers], np.int64), kernel()

    def work(part: int, kept_alive: Any = buffers) -> None:
        run(addresses.ctypes.data, part)

    others = {_pool(os.getpid()).submit(work, part): part for part in range(1, parts)}
    work(0)
    for other, part in others.items():
        # On a busy machine, a part that no other core has begun is done sooner here.
        work(part) if other.cancel() else other.result()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(CORES)
