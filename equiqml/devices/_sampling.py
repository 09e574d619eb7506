"""Sampling a plan's circuits on a PennyLane device."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from equiqml import engine
from equiqml.circuits import Circuit
from equiqml.devices._twirl import RandomElement
from groups import Representation


def sampled_bits(
    circuit: Circuit,
    shots: int,
    device: Any,
    prepare: Callable[..., Any] | None,
    twirl: Representation | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """(shots, output wires)."""
    import pennylane as qml

    def shot(element: Circuit) -> Any:
        moves = dict(zip(circuit.input_wires, element.input_wires, strict=True))
        with engine.using_pennylane():
            moved = [operation.map_wires(moves) for operation in preparation]
        for operation in moved:
            qml.apply(operation)
        element()
        circuit()
        return qml.sample(wires=circuit.output_wires)

    preparation = _preparation(prepare, circuit)
    runs = [(dataclasses.replace(circuit, gates=()), shots)]
    if twirl is not None:
        runs = RandomElement(twirl).draws(shots, circuit.input_wires, rng)
    parts = [qml.QNode(shot, device, shots=count)(element) for element, count in runs]
    return np.concatenate([np.reshape(bits, (-1, len(circuit.output_wires))) for bits in parts])


def _preparation(prepare: Callable[..., Any] | None, circuit: Circuit) -> list[Any]:
    import pennylane as qml

    if prepare is None and not circuit.input_wires:
        return []
    if not callable(prepare):
        raise TypeError(
            "`prepare` must be a function, such as `lambda wires: qml.StatePrep(state, wires)`."
        )
    parameters, wires = inspect.signature(prepare).parameters, list(circuit.input_wires)
    script = qml.tape.make_qscript(prepare)
    if "wires" in parameters and parameters["wires"].kind != inspect.Parameter.POSITIONAL_ONLY:
        operations = script(wires=wires).operations
    elif any(each.default is each.empty for each in parameters.values()):
        operations = script(wires).operations
    else:
        operations = script().operations
    used = {wire for operation in operations for wire in operation.wires}
    if touched := used.intersection(circuit.wires).difference(wires):
        raise ValueError(
            f"`prepare` acts on the wires {sorted(touched)}, which must start in |0⟩. The state "
            f"belongs on {wires}: write `prepare(wires)`, and act on those."
        )
    if used and used.isdisjoint(wires):
        raise ValueError(f"`prepare` acts on none of the wires {wires}, where the state belongs.")
    return operations
