"""What a circuit does to effects, density matrices and state vectors, and its PTM and norm."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from equiqml._core import Array, namespace
from equiqml.engine._contraction import Ends, Tensor, run_steps
from equiqml.engine._gates import CONSTANTS, Gate, GateList, all_wires, fuse, light_cone, matrices
from equiqml.engine._paulis import Step, from_paulis, pauli_steps, to_paulis
from groups import require_memory

# The Pauli traces of |0⟩⟨0|, and the Pauli coefficients of the identity.
_ZERO_STATE = np.array([1, 0, 0, 1], np.float32)
_IDENTITY = np.array([1, 0, 0, 0], np.float32)
_ZERO_VECTOR = np.array([1, 0], np.float32)

# Blocks this wide balance arithmetic on state vectors against passes through memory.
_VECTOR_BLOCK = 4
# The same for gates that differ from sample to sample, whose products are taken for each.
_SAMPLE_BLOCK = 2
# Real products are twice as fast as complex ones, so a further wire tells Re from Im.
_PART = -1


class ReadEntry(NamedTuple):
    """One entry of the reduced density matrix on some wires, or the probability of their parity."""

    wires: tuple[int, ...]
    row: int
    column: int
    is_parity: bool = False


def pull_back(circuit: GateList, effects: Array) -> Array:
    """φ†(M) for Hermitian (K, d_out, d_out)."""
    d_in, d_out = 2 ** len(circuit.inputs), 2 ** len(circuit.outputs)
    require_memory("The effects on the circuit's input", len(effects) * d_in**2)
    steps = _adjoint(pauli_steps(circuit))
    start = _spread(to_paulis(effects) * (d_in / d_out), circuit.outputs, 4)
    end = run_steps(start, steps, Ends(_IDENTITY, _ZERO_STATE, circuit.inputs))
    return from_paulis(end.ordered(circuit.inputs).reshape(d_in**2, -1))


def push_forward(circuit: GateList, states: Array) -> Array:
    """φ(ρ) for (N, d_in, d_in)."""
    start = _spread(to_paulis(states), circuit.inputs, 4)
    end = run_steps(start, pauli_steps(circuit), Ends(_ZERO_STATE, _IDENTITY, circuit.outputs))
    return from_paulis(end.ordered(circuit.outputs).reshape(-1, len(states)))


def final_states(circuit: GateList, vectors: Array, sample_values: Array) -> Array:
    """(N, 2^n): what unitary gates make of state vectors. The outputs must be all the wires.

    A position p ≥ len(circuit.values) means `sample_values[n, p − len(circuit.values)]`.
    """
    xp, wires = namespace(circuit.values, vectors, sample_values), (_PART, *circuit.outputs)
    if len(vectors) == 1 and xp is np:
        circuit = circuit._replace(values=xp.concatenate([circuit.values, sample_values[0]]))
    tensor = _spread(xp.stack([vectors.real.T, vectors.imag.T]), (_PART, *circuit.inputs), 2)
    count = len(circuit.values)
    gates = [Gate(on, np.where(at < count, at, count - 1 - at)) for on, at in circuit.gates]
    values, gates, *_ = fuse(fuse(circuit._replace(gates=gates), 2), _VECTOR_BLOCK)
    unitaries = matrices(values, shared := [gate for gate in gates if gate.is_shared])
    steps = {
        id(gate): Step((_PART, *gate.wires), as_real_matrix(unitary))
        for gate, (unitary,) in zip(shared, unitaries, strict=True)
    }
    for own, shared in _stages(gates):
        for together in _side_by_side(own):
            tensor = _apply_each(tensor, together, values, sample_values)
        live = [w for w in wires if w in tensor.axes or w in all_wires(shared)]
        ends = Ends(_ZERO_VECTOR, _ZERO_VECTOR, live)
        tensor = run_steps(tensor, [steps[id(gate)] for gate in shared], ends)
    real, imag = run_steps(tensor, [], Ends(_ZERO_VECTOR, _ZERO_VECTOR, wires)).ordered(wires)
    return (real + 1j * imag).reshape(-1, len(vectors)).T


def _stages(gates: Sequence[Gate]) -> list[tuple[list[Gate], list[Gate]]]:
    """In turns, gates that differ from sample to sample and gates that all samples share."""
    turns: list[list[Gate]] = [[], []]
    latest: dict[int, int] = {}
    for gate in gates:
        turn = max(latest.get(wire, 0) for wire in gate.wires)
        turn += turn % 2 != gate.is_shared
        turns += [[], []] * (turn >= len(turns))
        turns[turn].append(gate)
        latest |= dict.fromkeys(gate.wires, turn)
    return list(zip(turns[::2], turns[1::2], strict=True))


def _side_by_side(gates: Sequence[Gate]) -> list[list[Gate]]:
    """Runs of gates that share no wire."""
    runs: list[list[Gate]] = []
    for gate in gates:
        used = all_wires(runs[-1]) if runs else gate.wires
        if len(used + gate.wires) > _SAMPLE_BLOCK or set(used) & set(gate.wires):
            runs.append([])
        runs[-1].append(gate)
    return runs


def _apply_each(tensor: Tensor, gates: list[Gate], values: Array, sample_values: Array) -> Tensor:
    """Each sample's own tensor product of the gates. A wire that the tensor lacks is in |0⟩."""
    xp, rows = namespace(tensor.array, values, sample_values), len(sample_values)

    def each(gate: Gate) -> Array:
        columns = gate.entries.reshape(-1, *(2,) * len(gate.wires))
        columns = columns[:, *(slice(1 + (wire in tensor.axes)) for wire in gate.wires)]
        at = columns.reshape(1, len(columns), -1)
        shared = (values if at.max() > 1 else CONSTANTS)[at.clip(0)]
        return xp.where(at < 0, sample_values[:, (~at[0]).clip(0)], shared)

    def kron(left: Array, right: Array) -> Array:
        product = left[:, :, None, :, None] * right[:, None, :, None]
        return product.reshape(rows, left.shape[1] * right.shape[1], -1)

    matrix = as_real_matrix(functools.reduce(kron, map(each, gates)))
    wires = [_PART, *(wire for gate in gates for wire in gate.wires)]
    met = ["batch", *(wire for wire in wires if wire in tensor.axes)]
    rest = [axis for axis in tensor.axes if axis not in met]
    require_memory("Simulating the circuit", rows << len(wires + rest), itemsize=8)
    image = matrix @ tensor.ordered(met).reshape(rows, matrix.shape[2], -1)
    return Tensor(image.reshape(rows, *(2,) * len(wires + rest)), ("batch", *wires, *rest))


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
    for (on, is_parity), alike in itertools.groupby(readings, lambda r: (r.wires, r.is_parity)):
        _, rows, columns, _ = map(list, zip(*alike, strict=True))
        ket = by_outcome(states, wires, on)
        if is_parity:
            ket = ket[:, np.argsort(parities(len(on)))].reshape(len(ket), 2, -1)
        found.append((ket[:, rows] * ket[:, columns].conj()).sum(2))
    return namespace(states).concatenate(found, 1)


def ptm(circuit: GateList) -> Array:
    """The PTM, of shape (d_out², d_in²)."""
    return _ptm(pauli_steps(circuit), circuit.inputs, circuit.outputs)


def factors(circuit: GateList) -> list[Array]:
    """The PTMs of the parts of the circuit that share no wire, by their lowest wire."""
    steps = pauli_steps(circuit)
    graph = nx.empty_graph(circuit.inputs + circuit.outputs)
    for step in steps:
        nx.add_path(graph, step.wires)
    return [
        _ptm(
            [step for step in steps if step.wires[0] in part],
            [wire for wire in circuit.inputs if wire in part],
            [wire for wire in circuit.outputs if wire in part],
        )
        for part in sorted(nx.connected_components(graph), key=min)
    ]


def without_outer_unitaries(circuit: GateList) -> GateList:
    """Drop the unitaries that act last on outputs or first on inputs: they keep the PTM's norm."""
    gates = _peeled(reversed(light_cone(circuit).gates), circuit.outputs)
    return circuit._replace(gates=_peeled(reversed(gates), circuit.inputs))


def frobenius_sq(circuit: GateList) -> Array:
    """‖W‖_F², where W is the PTM without its first row.

    A factor's first row has the squared norm b = d_in/d_out, and its other rows w. So
    ‖W‖_F² = Π (b + w) − Π b, here in a form that does not cancel when every w is small.
    """
    parts = factors(without_outer_unitaries(circuit))
    xp = namespace(parts)
    ratios = [(part[1:] ** 2).sum() * math.sqrt(len(part) / part.shape[1]) for part in parts]
    first_row = 2.0 ** (len(circuit.inputs) - len(circuit.outputs))
    return first_row * xp.expm1(xp.log1p(xp.stack(ratios)).sum())


def _ptm(steps: Sequence[Step], inputs: Sequence[int], outputs: Sequence[int]) -> Array:
    require_memory(
        f"The matrix of a circuit from {len(inputs)} to {len(outputs)} qubits",
        4 ** (len(inputs) + len(outputs)),
    )
    ends = Ends(_IDENTITY, _ZERO_STATE, inputs, free=outputs)
    end = run_steps(Tensor(np.ones(()), ()), _adjoint(steps), ends)
    matrix = end.ordered([*(("free", wire) for wire in outputs), *inputs])
    return matrix.reshape(4 ** len(outputs), -1) * 2 ** ((len(inputs) - len(outputs)) / 2)


def _adjoint(steps: Sequence[Step]) -> list[Step]:
    return [Step(step.wires, step.matrix.conj().mT) for step in reversed(steps)]


def as_real_matrix(matrix: Array) -> Array:
    """A complex matrix as a real one that acts on (real part, imaginary part)."""
    return namespace(matrix).block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])


def _spread(columns: Array, wires: Sequence[int], base: int) -> Tensor:
    return Tensor(columns.reshape((base,) * len(wires) + (-1,)), (*wires, "batch"))


def _peeled(gates: Iterable[Gate], wires: Sequence[int]) -> list[Gate]:
    """The gates, without the unitaries that come first and act within `wires`."""
    exposed, kept = set(wires), []
    for gate in gates:
        if not (gate.is_unitary and exposed.issuperset(gate.wires)):
            exposed.difference_update(gate.wires)
            kept.append(gate)
    return kept
