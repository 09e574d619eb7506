"""The compiled back end as a function that NumPy can call and JAX can differentiate once."""

import functools
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from equiqml._core import Array, is_traced
from equiqml.engine._gates import Circuit
from equiqml.engine.compiled._plan import Code, Plan
from equiqml.engine.compiled._processor import CORES, WIDTH, aligned_zeros
from equiqml.engine.compiled._state_kernel import kernel

# Fewer multiplications than this take less time than waking a thread.
_WORK_OF_A_THREAD = 60_000


def compiled_states(circuit: Circuit, sample_values: Array, vectors: Array) -> Array:
    """(N, 2^n): the states on `circuit.outputs`, which must be all the wires."""
    plan = Plan(circuit, sample_values.shape[1])
    shape = (len(vectors), 2 ** len(circuit.outputs))
    arguments = [array.astype(complex) for array in (circuit.values, sample_values, vectors)]

    def evolve(_: Any, states: Array, values: Array, own: Array, vectors: Array) -> None:
        _run(plan.forward, plan.ones, values, [own, vectors], [states])

    def undo(_: Any, slopes: Sequence[Array], values: Array, *sources: Array) -> None:
        memories = _run(plan.backward, plan.ones, values, sources, slopes[1:])
        blank = plan.backward.blank
        total = sum(memory[blank // 2 : blank] for memory in memories).reshape(-1, WIDTH)
        np.dot(total, np.ones(WIDTH), out=np.asarray(slopes[0]).view(float))

    if not is_traced(arguments):
        states = np.empty(shape, complex)
        evolve(None, states, *arguments)
        return states

    # `pure_callback` would copy its arguments on XLA's threads, and wait for ever if none is free.
    forward = buffer_callback(
        evolve, jax.ShapeDtypeStruct(shape, complex), vmap_method="sequential"
    )
    backward = buffer_callback(undo, [jax.ShapeDtypeStruct(x.shape, complex) for x in arguments])
    function = jax.custom_vjp(lambda *arrays: forward(*arrays))

    def keeping(values: Array, own: Array, vectors: Array) -> tuple[Array, Any]:
        states = forward(values, own, vectors)
        return states, (values, own, states)

    function.defvjp(keeping, lambda kept, slopes: tuple(backward(*kept, slopes)))
    return function(*arguments)


def _run(
    code: Code, ones: int, values: Array, sources: Sequence[Array], targets: Sequence[Array]
) -> list[np.ndarray]:
    """Share the samples among the cores, and give the memory that each has used."""
    count, run = targets[0].shape[0], kernel()
    given = [np.ones((count, ones), complex), *map(np.ascontiguousarray, sources)]
    given = [np.asarray(array).view(float) for array in (*given, *targets)]
    ports = np.array([(_address(array), array.shape[1]) for array in given], np.int64)
    shared = np.ascontiguousarray(values).view(float).repeat(WIDTH)
    program = _address(code.instructions), len(code.instructions), _address(code.tables)
    fixed = *program, code.blank, code.size, _address(ports), 1 + len(sources), len(ports)

    def part(start: int, stop: int) -> np.ndarray:
        memory = aligned_zeros(code.size)
        memory[: len(shared)] = shared
        run(*fixed, _address(memory), start, stop)
        return memory

    groups = -(-count // WIDTH)
    threads = max(1, min(CORES, groups, groups * code.multiplications // _WORK_OF_A_THREAD))
    cuts = [min(count, groups * i // threads * WIDTH) for i in range(threads + 1)]
    first, *rest = itertools.pairwise(cuts)
    others = {_pool(os.getpid()).submit(part, *rows): rows for rows in rest}
    try:
        # On a busy machine, a part that no other core has begun is done sooner here.
        return [part(*first), *(part(*r) if f.cancel() else f.result() for f, r in others.items())]
    finally:
        for other in others:
            other.cancel() or other.exception()  # waits, since the buffers are freed after this


def _address(array: np.ndarray) -> int:
    return array.ctypes.data


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(CORES)
