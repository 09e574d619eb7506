"""What a circuit does to effects, density matrices and state vectors, and its PTM and norm."""

import math
from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np

from equiqml._core import Array, namespace
from equiqml.engine._contraction import Ends, Tensor, run_steps
from equiqml.engine._gates import Gate, GateList, fuse, light_cone, matrices
from equiqml.engine._paulis import Step, from_paulis, pauli_steps, to_paulis
from groups import require_memory

# The Pauli traces of |0⟩⟨0|, and the Pauli coefficients of the identity.
_ZERO_STATE = np.array([1, 0, 0, 1], np.float32)
_IDENTITY = np.array([1, 0, 0, 0], np.float32)
_ZERO_VECTOR = np.array([1, 0], np.float32)

# Blocks this wide balance arithmetic on state vectors against passes through memory.
_VECTOR_BLOCK = 4
# Real products are twice as fast as complex ones, so a further wire tells Re from Im.
_PART = -1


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


def final_states(circuit: GateList, vectors: Array) -> Array:
    """(N, 2^n): what unitary gates make of state vectors. The outputs must be all the wires."""
    values, gates, inputs, outputs = fuse(fuse(circuit, 2), _VECTOR_BLOCK)
    steps = [
        Step((_PART, *gate.wires), real_form(unitary))
        for gate, (unitary,) in zip(gates, matrices(values, gates), strict=True)
    ]
    parts, wires = namespace(vectors).stack([vectors.real.T, vectors.imag.T]), (_PART, *outputs)
    ends = Ends(_ZERO_VECTOR, _ZERO_VECTOR, wires)
    real, imag = run_steps(_spread(parts, (_PART, *inputs), 2), steps, ends).ordered(wires)
    return (real + 1j * imag).reshape(-1, len(vectors)).T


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


def real_form(matrix: Array) -> Array:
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
