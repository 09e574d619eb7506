"""A circuit put together from PennyLane operations, which keep their gates, and from channels."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from equiqml import engine
from equiqml.channels import Channel
from equiqml.circuits._circuit import Circuit, Operation
from equiqml.circuits._cost import require_buildable
from equiqml.circuits._dilation import Dilation, of_channel
from equiqml.circuits._sequence import Sequence as Run
from equiqml.circuits._synthesis import gate_circuit


class Builder:
    """Collects `Rot` and `CNOT` gates. Noise and measurements act on ancillas of their own."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.fresh = itertools.count().__next__

    def register(self, labels: Sequence[Hashable] = (), wires: Sequence[int] = ()) -> dict:
        """Where each label's qubit is. A new label gets a new wire."""
        return defaultdict(self.fresh, zip(labels, wires, strict=True))

    def synthesise(self, dilation: Dilation, inputs: Sequence[int]) -> list[int]:
        """Apply an isometry, and give the wires of its output."""
        require_buildable(dilation, "gates")
        part = gate_circuit(dilation)
        where = self.register(part.input_wires, inputs)
        for name, wires, parameters, *_ in part._gates:
            self.operations.append(Operation(name, tuple(where[w] for w in wires), parameters))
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
                    self.operations.append(Operation("CNOT", (wires[0], where[labels[0]])))
                continue
            placed = operation.map_wires(dict(zip(operation.wires, wires, strict=True)))
            if isinstance(operation, qml.operation.Channel) and not conditions:
                noise = of_channel(Channel.from_kraus(operation.kraus_matrices()))
                where.update(zip(labels, self.synthesise(noise, wires), strict=True))
            elif not conditions:
                self._unitary(placed)
            read = list(dict.fromkeys(m for value in conditions for m in value.measurements))
            for seen in itertools.product((0, 1), repeat=len(read)) if read else ():
                if all(v.concretize(dict(zip(read, seen, strict=True))) for v in conditions):
                    self._unitary(qml.ctrl(placed, [bits[m] for m in read], seen))

    def _unitary(self, operation: Any) -> None:
        wires = tuple(operation.wires)
        if operation.name == "CNOT":
            self.operations.append(Operation("CNOT", wires))
        elif len(wires) == 1 and operation.has_matrix:
            run = Run()
            run.single(np.asarray(operation.matrix(), complex), wires[0])
            self.operations += run.finish()
        # PennyLane's own synthesis of a matrix is only approximate.
        elif operation.has_decomposition and "QubitUnitary" not in operation.name:
            for part in operation.decomposition():
                if part.name not in ("GlobalPhase", "Identity"):
                    self._unitary(part)
        elif operation.has_matrix:
            self.synthesise(of_channel(Channel.from_kraus([operation.matrix()])), wires)
        else:
            raise NotImplementedError(f"{operation.name} cannot be written with unitary gates.")

    def finish(self, method: str, inputs: Sequence[int], outputs: Sequence[int]) -> Circuit:
        """The circuit, with the ancillas numbered first."""
        used = {*outputs, *(wire for operation in self.operations for wire in operation.wires)}
        number = {wire: i for i, wire in enumerate([*sorted(used - {*inputs}), *inputs])}

        def renamed(wires: Sequence[int]) -> tuple[int, ...]:
            return tuple(number[wire] for wire in wires)

        gates = tuple(each._replace(wires=renamed(each.wires)) for each in self.operations)
        return Circuit(method, tuple(number.values()), renamed(inputs), renamed(outputs), gates)
