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
from equiqml.engine.compiled._state_kernel import run

# Fewer multiplications than this take less time than waking a thread.
_WORK_OF_A_THREAD = 60_000


def compiled_states(circuit: Circuit, sample_values: Array, vectors: Array) -> Array:
    """(N, 2^n): the states on `circuit.outputs`, which must be all the wires."""
    plan = Plan(circuit, sample_values.shape[1])
    shape = (len(vectors), 2 ** len(circuit.outputs))
    arguments = [array.astype(complex) for array in (circuit.values, sample_values, vectors)]

    def evolve(_: Any, states: Array, values: Array, own: Array, vectors: Array) -> None:
        nothing = np.empty((len(vectors := np.asarray(vectors)), 0), complex)
        _run(plan.forward, plan.ones, values, [own, vectors, nothing], [states, nothing])

    def undo(_: Any, slopes: Sequence[Array], values: Array, *sources: Array) -> None:
        memories = _run(plan.backward, plan.ones, values, sources, slopes[1:])
        blank = plan.backward.blank
        total = sum(memory[blank // 2 : blank] for memory in memories).reshape(-1, WIDTH)
        np.dot(total, np.ones(WIDTH), out=np.asarray(slopes[0]).view(float))

    if not is_traced(arguments):
        states = np.empty(shape, complex)
        evolve(None, states, *arguments)
        return states

    if not run.signatures:  # numba compiles on another core while XLA does
        empty = np.empty((0, 0), complex)
        _pool(os.getpid()).submit(_run, plan.forward, 0, empty, [empty] * 3, [empty] * 2)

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
    targets = tuple(np.asarray(array).view(float) for array in targets)
    count = len(targets[0])
    given = [np.ones((count, ones), complex), *sources]
    sources = tuple(np.ascontiguousarray(array).view(float) for array in given)
    for source in sources:
        source.flags.writeable = False
    shared = np.repeat(np.ascontiguousarray(values).view(float), WIDTH)

    def part(start: int, stop: int) -> np.ndarray:
        memory = aligned_zeros(code.size)
        memory[: len(shared)] = shared
        run(code.instructions, code.tables, memory, code.blank, sources, targets, start, stop)
        return memory

    groups = -(-count // WIDTH)
    threads = max(1, min(CORES, groups, groups * code.multiplications // _WORK_OF_A_THREAD))
    cuts = [min(count, groups * i // threads * WIDTH) for i in range(threads + 1)]
    first, *rest = itertools.pairwise(cuts)
    others = [_pool(os.getpid()).submit(part, *rows) for rows in rest]
    try:
        return [part(*first), *(other.result() for other in others)]
    finally:
        for other in others:
            other.exception()  # waits, since XLA frees the buffers once this returns


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(CORES)
