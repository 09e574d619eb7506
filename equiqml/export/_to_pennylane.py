"""Channels and models as PennyLane circuits."""

import dataclasses

from equiqml._core import check_choice
from equiqml.channels import Channel
from equiqml.export._circuit import Circuit
from equiqml.export._cost import CircuitCost, estimate, require_buildable
from equiqml.export._dense import kraus_circuit, unitary_circuit
from equiqml.export._dilation import dilate
from equiqml.export._synthesis import dynamic_circuit, gate_circuit
from equiqml.models import Model

_BUILDERS = {
    "unitary": unitary_circuit,
    "channel": kraus_circuit,
    "gates": gate_circuit,
    "dynamic": dynamic_circuit,
}


def to_pennylane(
    model_or_channel: Model | Channel,
    method: str = "unitary",
    *,
    as_measurement: bool | None = None,
) -> Circuit:
    """A quantum function that applies a channel, or gives a model's probabilities.

    >>> import pennylane as qml
    >>> damping = eq.Channel.from_kraus([[[1, 0], [0, 0.6]], [[0, 0.8], [0, 0]]])
    >>> circuit = eq.to_pennylane(damping, "gates")
    >>> @qml.qnode(qml.device("default.qubit"))
    ... def decay():
    ...     qml.BasisState([1], circuit.input_wires)
    ...     circuit()
    ...     return qml.probs(circuit.output_wires)
    >>> decay()
    array([0.64, 0.36])

    Args:
        model_or_channel: What to realise. A model's outcome b means class b mod K.
        method: "unitary" (one matrix, with ancillas), "channel" (Kraus operators, for
            `default.mixed`), "gates" (`Rot` and `CNOT`) or "dynamic" (those, with one ancilla,
            mid-circuit measurement and feed-forward).
        as_measurement: True realises a model as its K-outcome measurement, which is far cheaper
            and gives only the probabilities. False composes its layers and gives the output
            state too. By default only small models under "unitary" and "channel" are composed.

    Raises:
        TooLargeError: The circuit is too large to build. `circuit_cost` still gives its size.
    """
    dilation = dilate(model_or_channel, check_choice("method", method, _BUILDERS), as_measurement)
    require_buildable(dilation, method)
    classes = model_or_channel.classes if isinstance(model_or_channel, Model) else None
    return dataclasses.replace(_BUILDERS[method](dilation), _classes=classes)


def circuit_cost(
    model_or_channel: Model | Channel, method: str, *, as_measurement: bool | None = None
) -> CircuitCost:
    """Upper bounds on the size of `to_pennylane`'s circuit, without building it.

    The wires are exact, and so are the CNOTs unless the target has structure that saves some.

    >>> eq.circuit_cost(eq.Model([eq.ChannelLayer(3, 1, seed=0)]), "gates").cnots
    29
    """
    dilation = dilate(model_or_channel, check_choice("method", method, _BUILDERS), as_measurement)
    return estimate(dilation, method)
