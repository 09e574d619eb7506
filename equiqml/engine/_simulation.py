"""What a circuit does to effects and density matrices, and its PTM and norm."""

import math
from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np

from equiqml._core import Array, namespace
from equiqml.engine._contraction import Ends, Tensor, run_steps
from equiqml.engine._gates import Gate, GateList, light_cone
from equiqml.engine._paulis import Step, from_paulis, pauli_steps, to_paulis
from groups import require_memory

# The Pauli traces of |0⟩⟨0|, and the Pauli coefficients of the identity.
_ZERO_STATE = np.array([1, 0, 0, 1], np.float32)
_IDENTITY = np.array([1, 0, 0, 0], np.float32)


def pull_back(circuit: GateList, effects: Array) -> Array:
    """φ†(M) for Hermitian (K, d_out, d_out)."""
    d_in, d_out = 2 ** len(circuit.inputs), 2 ** len(circuit.outputs)
    require_memory("The effects on the circuit's input", len(effects) * d_in**2)
    steps = _adjoint(pauli_steps(circuit))
    start = Tensor.of_columns(to_paulis(effects) * (d_in / d_out), circuit.outputs, 4)
    end = run_steps(start, steps, Ends(_IDENTITY, _ZERO_STATE, circuit.inputs))
    return from_paulis(end.ordered(circuit.inputs).reshape(d_in**2, -1))


def push_forward(circuit: GateList, states: Array) -> Array:
    """φ(ρ) for (N, d_in, d_in)."""
    return from_paulis(carried(circuit, pauli_steps(circuit), to_paulis(states)))


def carried(circuit: GateList, steps: Sequence[Step], traces: Array) -> Array:
    """From the Pauli traces (d_in², N) of states to those (d_out², N) after the circuit's steps."""
    start = Tensor.of_columns(traces, circuit.inputs, 4)
    end = run_steps(start, steps, Ends(_ZERO_STATE, _IDENTITY, circuit.outputs))
    return end.ordered(circuit.outputs).reshape(-1, traces.shape[1])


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


def _peeled(gates: Iterable[Gate], wires: Sequence[int]) -> list[Gate]:
    """The gates, without the unitaries that come first and act within `wires`."""
    exposed, kept = set(wires), []
    for gate in gates:
        if not (gate.is_unitary and exposed.issuperset(gate.wires)):
            exposed.difference_update(gate.wires)
            kept.append(gate)
    return kept
