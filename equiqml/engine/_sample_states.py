"""Each sample's final state, in NumPy or plain JAX, where some gates differ among the samples.

In a circuit, a position p ≥ len(circuit.values) means `sample_values[n, p − len(circuit.values)]`.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from equiqml._core import Array, namespace
from equiqml.algebra import density_matrices, to_paulis
from equiqml.engine._contraction import Ends, Tensor, run_steps
from equiqml.engine._gates import Gate, GateList, all_wires, fuse, matrices, sample_matrices
from equiqml.engine._paulis import Step, pauli_steps
from equiqml.engine._simulation import carried

_ZERO_VECTOR = np.array([1, 0], np.float32)
# Blocks this wide balance arithmetic on state vectors against passes through memory.
_VECTOR_BLOCK = 4
# The same for gates that differ from sample to sample. On few wires each goes by itself.
_SAMPLE_BLOCK, _FEW_WIRES = 2, 3
# Real products are twice as fast as complex ones, so a further wire tells Re from Im.
_PART = -1


class ReadEntry(NamedTuple):
    """One entry of the reduced density matrix on some wires.

    The last `parity` of the wires count as one, whose bit is their parity.
    """

    wires: tuple[int, ...]
    row: int
    column: int
    parity: int = 0


def final_states(circuit: GateList, vectors: Array, sample_values: Array) -> Array:
    """(N, 2^n): what unitary gates make of state vectors. The outputs must be all the wires."""
    xp, wires = namespace(circuit.values, vectors, sample_values), (_PART, *circuit.outputs)
    values, gates, *_ = fuse(fuse(_marked(circuit, sample_values), 2), _VECTOR_BLOCK)
    shared, own = ([gate for gate in gates if gate.is_shared == kind] for kind in (True, False))
    unitaries = [*matrices(values, shared), *sample_matrices(values, sample_values, own)]
    found = {id(gate): each for gate, each in zip(shared + own, unitaries, strict=True)}

    def step(together: list[Gate]) -> Step:
        matrix = functools.reduce(_kron, (found[id(gate)][..., 0, :, :] for gate in together))
        on = (_PART, *(wire for gate in together for wire in gate.wires))
        return Step(on, as_real_matrix(matrix), is_own=not together[0].is_shared)

    width = _SAMPLE_BLOCK if len(circuit.outputs) > _FEW_WIRES else 1
    steps = [step(together) for together in _in_turns(gates, width)]
    start = xp.stack([vectors.real.T, vectors.imag.T])
    tensor = Tensor.of_columns(start, (_PART, *circuit.inputs), 2)
    real, imag = run_steps(tensor, steps, Ends(_ZERO_VECTOR, _ZERO_VECTOR, wires)).ordered(wires)
    return (real + 1j * imag).reshape(-1, len(vectors)).T


def final_traces(circuit: GateList, vectors: Array, sample_values: Array) -> Array:
    """(N, 4^m): the Pauli traces of what any gates make of state vectors, on the m outputs."""
    steps = pauli_steps(_marked(circuit, sample_values), sample_values)
    return carried(circuit, steps, to_paulis(density_matrices(vectors))).T


def as_real_matrix(matrix: Array) -> Array:
    """A complex matrix as a real one that acts on (real part, imaginary part)."""
    return namespace(matrix).block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])


def by_outcome(amplitudes: Array, wires: Sequence[int], on: Sequence[int]) -> Array:
    """(N, 2^n) on `wires` as (N, the outcomes on some of them, those on the others)."""
    axes, xp = [1 + wires.index(wire) for wire in on], namespace(amplitudes)
    moved = xp.moveaxis(amplitudes.reshape(-1, *(2,) * len(wires)), axes, range(1, 1 + len(on)))
    return moved.reshape(len(amplitudes), 2 ** len(on), -1)


def parities(bits: int) -> np.ndarray:
    return np.bitwise_count(np.arange(2**bits)) % 2


def read_entries(states: Array, wires: Sequence[int], readings: Sequence[ReadEntry]) -> Array:
    """(N, readings): those entries of the states' reduced density matrices."""
    found = []
    for (on, parity), alike in itertools.groupby(readings, lambda r: (r.wires, r.parity)):
        _, rows, columns, _ = map(list, zip(*alike, strict=True))
        ket = by_outcome(states, wires, on)
        if parity:
            split = ket.reshape(len(ket), -1, 2**parity, ket.shape[2])
            ket = split[:, :, np.argsort(parities(parity))].reshape(len(ket), 2 * len(split[0]), -1)
        found.append((ket[:, rows] * ket[:, columns].conj()).sum(2))
    return namespace(states).concatenate(found, 1)


def _marked(circuit: GateList, sample_values: Array) -> GateList:
    """With negative positions for the samples' values. A lone sample's gates may all be fused."""
    if len(sample_values) == 1 and namespace(circuit.values, sample_values) is np:
        return circuit._replace(values=np.concatenate([circuit.values, sample_values[0]]))
    count = len(circuit.values)
    gates = [Gate(on, np.where(at < count, at, count - 1 - at)) for on, at in circuit.gates]
    return circuit._replace(gates=gates)


def _in_turns(gates: Sequence[Gate], width: int) -> Iterator[list[Gate]]:
    """The samples' own gates, side by side on up to `width` wires, in turns with shared ones."""
    turns: list[int] = []
    latest: dict[int, int] = {}
    for gate in gates:
        turn = max(latest.get(wire, 0) for wire in gate.wires)
        turns.append(turn + (turn % 2 != gate.is_shared))
        latest |= dict.fromkeys(gate.wires, turns[-1])
    run: list[Gate] = []
    for gate in (gates[i] for i in np.argsort(turns, kind="stable")):
        used = all_wires(run)
        is_apart = len(used + gate.wires) <= width and not set(used) & set(gate.wires)
        if run and (gate.is_shared or run[0].is_shared or not is_apart):
            yield run
            run = []
        run.append(gate)
    yield from [run] * bool(run)


def _kron(left: Array, right: Array) -> Array:
    product = left[:, :, None, :, None] * right[:, None, :, None]
    return product.reshape(len(left), left.shape[1] * right.shape[1], -1)
