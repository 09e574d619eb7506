"""The share of one core's peak that the state kernel reaches, on the circuit of `qnodes.py`.

Both are counted in vector multiplications, fused with an addition or not, per second of CPU time.
The peak is that of a loop of independent ones that touches no memory, timed in the same run.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
from scipy.stats import unitary_group

from equiqml.engine._gates import Gate, GateList, light_cone
from equiqml.engine._sample_states import ReadEntry
from equiqml.engine.compiled import _launch
from equiqml.engine.compiled._native import Cell, Integer, compile_function, dot, loop
from equiqml.engine.compiled._processor import WIDTH
from equiqml.engine.compiled._routine import Code, Routine
from equiqml.engine.compiled._state_kernel import CELL, Kind

SUMS, TURNS, ROUNDS = 6, 2**21, 15


def spin(memory: Integer, turns: Integer) -> None:
    x, y, *sums = (Cell.load(memory.at(CELL * i)) for i in range(2 + SUMS))
    totals = loop(0, turns, lambda _, *cells: [dot((x, y), onto=each) for each in cells], *sums)
    for i, total in enumerate(totals):
        total.store(memory.at(CELL * i))


def multiplications(code: Code) -> int:
    """For one group of lanes. A complex product takes four, and undoing a gate takes three."""
    kinds, sizes, counts = code.instructions.T[:3]
    special = [kinds == kind for kind in (Kind.UNDO, Kind.READ, Kind.UNDO_READ)]
    each = 4 * counts * np.select(special, [3 * sizes**2, 1, 2], sizes**2)
    return sum(int(each[first:last].sum()) << bits for first, last, bits in code.stretches.tolist())


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wires", type=int, nargs="+", default=[7, 10, 14, 17])
    _launch.CORES, peak, memory = 1, compile_function(spin), np.zeros(CELL * (2 + SUMS))
    values = np.append([0, 1], unitary_group.rvs(2, random_state=0))
    for wires in parser.parse_args().wires:
        layer = [Gate((w,), np.arange(2, 6).reshape(1, 2, 2)) for w in range(wires)]
        cnot = np.eye(4, dtype=int)[None, [0, 1, 3, 2]]
        layer += [Gate((w, (w + 1) % wires), cnot) for w in range(wires)]
        circuit = light_cone(GateList(values, layer * 4, (), (0,)))
        readings = ReadEntry((0,), 0, 0), ReadEntry((0,), 1, 1)
        routine = Routine(circuit._replace(outputs=tuple(range(wires))), 0, readings)
        groups = max(2, 2**17 >> wires)
        own, vectors, slopes = (np.ones((groups * WIDTH, width), complex) for width in (0, 1, 2))
        work = groups * (multiplications(routine.forward) + multiplications(routine.backward))
        rates = []
        for _ in range(ROUNDS):
            spent = seconds(_launch.run_forward, routine, values, own, vectors)
            spent += seconds(_launch.run_backward, routine, values, own, vectors, slopes)
            rates.append(
                [work / spent, 4 * SUMS * TURNS / seconds(peak, memory.ctypes.data, TURNS)]
            )
        ours, most = 2 * WIDTH * np.median(rates, axis=0) / 1e9
        print(f"{wires} wires: {ours:.0f} of {most:.0f} GFLOP/s, {ours / most:.0%}")


if __name__ == "__main__":
    main()
