"""A circuit that realises a channel or a model."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from equiqml.circuits._cost import CircuitCost


class CircuitGate(NamedTuple):
    """A PennyLane operation by name, or "measure" (which records and resets), or "reset".

    It is applied if the first recorded outcomes equal `outcomes`; or, with `ones`, if just so many
    of the outcomes so far are 1.
    """

    name: str
    wires: tuple[int, ...]
    parameters: tuple[Any, ...] = ()
    outcomes: tuple[int, ...] = ()
    ones: int | None = None


@dataclass(frozen=True, eq=False)
class Circuit:
    """A PennyLane quantum function without arguments, made by `to_pennylane`.

    Prepare the input on `input_wires`, leave the other wires in |0⟩, call the circuit, and read
    `output_wires`.

    Attributes:
        method: How the circuit was made.
        wires: Every wire, numbered from 0.
        input_wires: The input register, most significant first.
        output_wires: The output register. A model's outcome b on it means class b mod K.
        gates: The operations, in order.
        outcome_values: For a QNode's model, (outcomes, outputs). The mean of row b over the shots'
            outcomes b is the model's outputs, with its gain and bias.
        windows: For a model with a stride, the sites that each readout sees. `output_wires` then
            holds one output register for each of them, in this order.
    """

    method: str
    wires: tuple[int, ...]
    input_wires: tuple[int, ...]
    output_wires: tuple[int, ...]
    gates: tuple[CircuitGate, ...] = field(repr=False)
    # The number of classes, if the circuit realises a model.
    _classes: int | None = field(default=None, repr=False)
    outcome_values: Any = field(default=None, repr=False)
    windows: tuple[tuple[int, ...], ...] = field(default=(), repr=False)

    # PennyLane's transforms read the name of the function that they wrap.
    __name__ = "circuit"

    def __call__(self) -> None:
        """Apply the circuit's operations."""
        import pennylane as qml

        measured: list[Any] = []

        def apply(gates: list[CircuitGate]) -> None:
            for name, wires, parameters, *_ in gates:
                if name == "measure":
                    measured.append(qml.measure(wires[0], reset=True))
                elif name == "reset":
                    qml.measure(wires[0], reset=True)
                else:
                    getattr(qml, name)(*parameters, wires=wires)

        if any(gate.ones is not None for gate in self.gates):
            # PennyLane's tree traversal knows only the wires in use before the first measurement.
            qml.Identity(self.wires)
        for outcomes, gates in self._blocks():
            if outcomes:
                agreeing = sum(m if b else 1 - m for m, b in zip(measured, outcomes, strict=False))
                qml.cond(agreeing == len(outcomes), apply)(gates)
            elif gates[0].ones is not None:
                qml.cond(sum(measured) == gates[0].ones, apply)(gates)
            else:
                apply(gates)

    @property
    def cost(self) -> CircuitCost:
        """The wires, depth and gate counts of this circuit, on its most costly branch."""
        rounds = max((len(gate.outcomes) for gate in self.gates), default=0)
        blocks: list[tuple[tuple[int, ...], list[CircuitGate]]] = []
        for counted, group in itertools.groupby(self._blocks(), lambda b: b[1][0].ones is not None):
            run = list(group)
            # A shot takes one of the neighbouring blocks that depend on the number of ones.
            blocks += [max(run, key=lambda block: _count(block[1])[2:0:-1])] if counted else run
        shots = (
            [
                gate
                for outcomes, gates in blocks
                if outcomes == record[: len(outcomes)]
                for gate in gates
            ]
            for record in itertools.product((0, 1), repeat=rounds)
        )
        depth, gates, cnots, measurements = map(max, zip(*map(_count, shots), strict=True))
        return CircuitCost(
            wires=len(self.wires),
            depth=depth,
            gates=gates,
            cnots=cnots if self.method in ("gates", "dynamic") else None,
            measurements=measurements,
            program_gates=len(self.gates) - measurements,
        )

    def _blocks(self) -> list[tuple[tuple[int, ...], list[CircuitGate]]]:
        """Runs of gates under one condition."""
        runs = itertools.groupby(self.gates, lambda gate: (gate.outcomes, gate.ones))
        return [(outcomes, list(gates)) for (outcomes, _), gates in runs]


def _count(shot: list[CircuitGate]) -> tuple[int, int, int, int]:
    """Depth, gates, CNOTs and measurements. A conditional gate waits for its measurements."""
    depths: Counter[int] = Counter()
    measured_at = 0
    for gate in shot:
        waits = gate.outcomes or gate.ones is not None
        depth = 1 + max(measured_at if waits else 0, *(depths[w] for w in gate.wires))
        for wire in gate.wires:
            depths[wire] = depth
        if gate.name == "measure":
            measured_at = depth
    names = Counter(gate.name for gate in shot)
    measurements = names["measure"] + names["reset"]
    return max(depths.values(), default=0), len(shot) - measurements, names["CNOT"], measurements
