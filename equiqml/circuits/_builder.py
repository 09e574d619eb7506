"""A circuit put together from PennyLane operations, which keep their gates, and from channels."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from equiqml import engine
from equiqml._core import DECOMPOSED, private_stream
from equiqml.channels import Channel
from equiqml.circuits._circuit import Circuit, CircuitGate
from equiqml.circuits._cost import require_buildable
from equiqml.circuits._dilation import Dilation, of_channel
from equiqml.circuits._sequence import GateStack
from equiqml.circuits._synthesis import gate_circuit
from equiqml.circuits._tapering import cheapest_circuit, on_wires


class Builder:
    """Collects `Rot` and `CNOT` gates. Noise and measurements act on ancillas of their own."""

    def __init__(self) -> None:
        self.operations: list[CircuitGate] = []
        self.fresh = itertools.count().__next__

    def register(self, labels: Sequence[Hashable] = (), wires: Sequence[int] = ()) -> dict:
        """Where each label's qubit is. A new label gets a new wire."""
        return defaultdict(self.fresh, zip(labels, wires, strict=True))

    def synthesise(self, dilation: Dilation, inputs: Sequence[int]) -> list[int]:
        """Apply an isometry, and give the wires of its output."""
        require_buildable(dilation, "gates")
        return self.append(cheapest_circuit(dilation), inputs)

    def append(self, part: Circuit, inputs: Sequence[int]) -> list[int]:
        """Apply a circuit without measurements, on fresh ancillas, and give its output's wires."""
        where = self.register(part.input_wires, inputs)
        self.operations += _moved(part.gates, where)
        return [where[wire] for wire in part.output_wires]

    def apply(self, qfunc: Callable[..., Any], argument: Any, where: dict) -> None:
        """Apply a quantum function, and keep `where` up to date."""
        import pennylane as qml

        bits: dict[Any, int] = {}
        for instruction in engine.record(qfunc, argument).instructions:
            (operation, conditions), labels = instruction, instruction.wires
            wires = [where[label] for label in labels]
            if isinstance(operation, qml.ops.MidMeasure):
                bits[operation], where[labels[0]] = wires[0], self.fresh()
                if not operation.reset:
                    self.operations.append(CircuitGate("CNOT", (wires[0], where[labels[0]])))
                continue
            if isinstance(operation, qml.operation.Channel) and not conditions:
                noise = of_channel(Channel.from_kraus(operation.kraus_matrices()))
                where.update(zip(labels, self.synthesise(noise, wires), strict=True))
                continue
            # Under these names no wire is taken for a work wire, which keeps its label.
            places = {f"wire {wire}": wire for wire in wires}
            placed = operation.map_wires(dict(zip(operation.wires, places, strict=True)))
            read = list(dict.fromkeys(m for value in conditions for m in value.measurements))
            controls = {f"wire {bits[m]}": bits[m] for m in read}
            for seen in itertools.product((0, 1), repeat=len(read)):
                if all(v.concretize(dict(zip(read, seen, strict=True))) for v in conditions):
                    gate = qml.ctrl(placed, [*controls], seen) if read else placed
                    self.operations += _checked_gates(gate, controls | places)

    def finish(self, method: str, inputs: Sequence[int], outputs: Sequence[int]) -> Circuit:
        """The circuit, with the ancillas numbered first."""
        used = {*outputs, *(wire for operation in self.operations for wire in operation.wires)}
        number = {wire: i for i, wire in enumerate([*sorted(used - {*inputs}), *inputs])}

        def renamed(wires: Sequence[int]) -> tuple[int, ...]:
            return tuple(number[wire] for wire in wires)

        gates = tuple(_moved(self.operations, number))
        return Circuit(method, tuple(number.values()), renamed(inputs), renamed(outputs), gates)


def _moved(gates: Sequence[CircuitGate], where: Any) -> list[CircuitGate]:
    return [gate._replace(wires=tuple(where[wire] for wire in gate.wires)) for gate in gates]


def _checked_gates(operation: Any, where: dict) -> list[CircuitGate]:
    """PennyLane's decomposition if it gives the operation's matrix, and else our own synthesis."""
    gates = _decomposed(operation, where)
    if len(where) == 1 or operation.name == "CNOT" or not operation.has_matrix:
        return gates
    matrix, wires = operation.matrix(), [where[label] for label in operation.wires]
    state = private_stream("gate probe").standard_normal((len(matrix), 2)) @ [1, 1j]
    found, expected = _applied(gates, state, wires), matrix @ state
    phase = np.exp(1j * np.angle(np.vdot(found, expected)))
    return gates if abs(phase * found - expected).max() < DECOMPOSED else _of_matrix(matrix, wires)


def _decomposed(operation: Any, where: dict) -> list[CircuitGate]:
    import pennylane as qml

    wires = tuple(where[label] for label in operation.wires)
    if operation.name == "CNOT":
        return [CircuitGate("CNOT", wires)]
    if len(wires) == 1 and operation.has_matrix:
        single = GateStack()
        single.single(np.asarray(operation.matrix(), complex), wires[0])
        return single.finish()
    # A simulator leaves work wires alone, so nothing says that they are in |0⟩.
    if isinstance(operation, qml.ops.Controlled) and operation.work_wires:
        operation = qml.ctrl(operation.base, operation.control_wires, operation.control_values)
    # PennyLane's own synthesis of a matrix is only approximate.
    if operation.has_decomposition and "QubitUnitary" not in operation.name:
        parts = [p for p in operation.decomposition() if p.name not in ("GlobalPhase", "Identity")]
        if all(label in where for part in parts for label in part.wires):
            return [gate for part in parts for gate in _decomposed(part, where)]
    if not operation.has_matrix:
        raise NotImplementedError(f"{operation.name} cannot be written with unitary gates.")
    return _of_matrix(operation.matrix(), wires)


def _of_matrix(unitary: np.ndarray, wires: Sequence[int]) -> list[CircuitGate]:
    dilation = of_channel(Channel.from_kraus([unitary]))
    require_buildable(dilation, "gates")
    return _moved(gate_circuit(dilation).gates, wires)


def _applied(gates: list[CircuitGate], state: np.ndarray, wires: list[int]) -> np.ndarray:
    import pennylane as qml

    state = state.reshape((2,) * len(wires))
    for name, on, parameters, *_ in gates:
        matrix = getattr(qml, name).compute_matrix(*parameters)
        state = on_wires(matrix, state, tuple(map(wires.index, on)))
    return state.ravel()
