"""The compiled loops: run a sheet's instructions, and train on them with Adam."""

import math
from typing import Any

import numpy as np
from numba import njit

from equiqml.papers.figure3._sheet import FIELD_BITS, LANES, ZERO, Opcode
from equiqml.papers.figure3._vectors import add, add_product, entry_point, load_cell, store


@njit
def _fields(word: Any) -> Any:
    mask, bits = np.uint64(2**FIELD_BITS - 1), np.uint64(FIELD_BITS)
    second, third = word >> bits, word >> bits >> bits
    fields = word & mask, second & mask, third & mask, third >> bits
    return np.int64(fields[0]), np.int64(fields[1]), np.int64(fields[2]), np.int64(fields[3])


@njit
def _cell(offset: int) -> Any:
    return np.uint64(offset) // np.uint64(LANES)


@njit(inline="always")
def _load(memory: Any, word: Any) -> Any:
    a, b, c, d = _fields(word)
    return load_cell(memory, a), load_cell(memory, b), load_cell(memory, c), load_cell(memory, d)


@njit(inline="always")
def _add_products(totals: Any, left: Any, right: Any) -> Any:
    return (
        add_product(totals[0], left[0], right[0]),
        add_product(totals[1], left[1], right[1]),
        add_product(totals[2], left[2], right[2]),
        add_product(totals[3], left[3], right[3]),
    )


@njit(inline="always")
def _store(memory: Any, outs: Any, addends: Any, totals: Any) -> None:
    outs, addends = _fields(outs), _fields(addends)
    for i in range(4):
        store(memory, outs[i], add(totals[i], load_cell(memory, addends[i])))


@njit(fastmath={"reassoc"})
def _move_lanes(opcode: int, words: np.ndarray, memory: np.ndarray) -> None:
    for word in words:
        source, out, _, chosen = _fields(word)
        source, out, chosen = _cell(source), _cell(out), np.uint64(chosen)
        if opcode == Opcode.SPREAD:
            value = memory[source, chosen]
            for lane in range(LANES):
                memory[out, lane] = value
        else:
            value = memory[source, 0]
            for lane in range(1, LANES):
                value += memory[source, lane]
            memory[out, chosen] = value


@njit(error_model="numpy")
def _apply(opcode: int, words: np.ndarray, memory: np.ndarray) -> None:
    for word in words:
        source, out, slope, _ = _fields(word)
        source, out, slope = _cell(source), _cell(out), _cell(slope)
        for lane in range(LANES):
            x = memory[source, lane]
            if opcode == Opcode.ABS:
                value, derivative = abs(x), 1.0 * (x > 0) - 1.0 * (x < 0)
            elif opcode == Opcode.SQRT:
                value = math.sqrt(x) if x > 0 else 0.0
                derivative = 0.5 / value if x > 0 else 0.0
            else:
                value, derivative = x, 0.0
            memory[out, lane], memory[slope, lane] = value, derivative


@entry_point(error_model="numpy")
def execute(code: np.ndarray, memory: np.ndarray) -> None:
    """Run the code of an `Executable`."""
    # Unsigned positions spare numba its test for negative indices.
    at, one, two = np.uint64(0), np.uint64(1), np.uint64(2)
    zeros = _load(memory, np.uint64(ZERO))
    while at < np.uint64(len(code)):
        opcode, count, _, _ = _fields(code[at])
        at += one
        end = at + np.uint64(count)
        if opcode == Opcode.SMALL_TILE:
            totals = zeros
            while at != end:
                a, b, c, d = _load(memory, code[at])
                totals = _add_products(totals, (a, a, b, b), (c, d, c, d))
                at += one
            _store(memory, code[at], code[at + one], totals)
            at += two
        elif opcode == Opcode.LARGE_TILE:
            rows = zeros, zeros, zeros, zeros
            while at < end:
                (a, b, c, d), right = _load(memory, code[at]), _load(memory, code[at + one])
                rows = (
                    _add_products(rows[0], (a, a, a, a), right),
                    _add_products(rows[1], (b, b, b, b), right),
                    _add_products(rows[2], (c, c, c, c), right),
                    _add_products(rows[3], (d, d, d, d), right),
                )
                at += two
            for i in range(4):
                _store(memory, code[at], code[at + one], rows[i])
                at += two
        elif opcode >= Opcode.SPREAD:
            _move_lanes(opcode, code[at:end], memory)
            at = end
        else:
            _apply(opcode, code[at:end], memory)
            at = end


@entry_point()
def set_parameters(
    memory: np.ndarray, waves: np.ndarray, frequencies: np.ndarray, parameters: np.ndarray
) -> None:
    """A row of `waves` is a parameter, a range of lanes, and the cells of cos and sin."""
    for row in range(len(waves)):
        angle = frequencies[row] * parameters[waves[row, 0]]
        cos, sin = math.cos(angle), math.sin(angle)
        for lane in range(waves[row, 1], waves[row, 2]):
            memory[waves[row, 3], lane], memory[waves[row, 4], lane] = cos, sin


@entry_point()
def read_gradient(
    memory: np.ndarray, waves: np.ndarray, frequencies: np.ndarray, gradient: np.ndarray
) -> None:
    """The mean over the lanes. `waves` ends with the cells of the derivatives by cos and sin."""
    for index in range(len(gradient)):
        gradient[index] = 0
    for row in range(len(waves)):
        by_cos = by_sin = 0.0
        for lane in range(waves[row, 1], waves[row, 2]):
            by_cos += memory[waves[row, 5], lane]
            by_sin += memory[waves[row, 6], lane]
        cos, sin = memory[waves[row, 3], waves[row, 1]], memory[waves[row, 4], waves[row, 1]]
        gradient[waves[row, 0]] += frequencies[row] * (by_sin * cos - by_cos * sin) / LANES


@entry_point(error_model="numpy")
def descend(
    code: np.ndarray,
    memory: np.ndarray,
    waves: np.ndarray,
    frequencies: np.ndarray,
    state: np.ndarray,
    step_sizes: np.ndarray,
) -> None:
    """PennyLane's Adam. The rows of `state` are the parameters, gradient and two moments."""
    parameters, gradient, mean, square = state[0], state[1], state[2], state[3]
    for step_size in step_sizes:
        set_parameters(memory, waves, frequencies, parameters)
        execute(code, memory)
        read_gradient(memory, waves, frequencies, gradient)
        for i in range(len(parameters)):
            mean[i] = 0.9 * mean[i] + 0.1 * gradient[i]
            square[i] = 0.999 * square[i] + 0.001 * gradient[i] * gradient[i]
            parameters[i] -= step_size * mean[i] / (math.sqrt(square[i]) + 1e-8)
