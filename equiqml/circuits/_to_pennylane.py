"""Channels and models as PennyLane circuits."""

import contextlib
import dataclasses
from typing import Any

from equiqml._core import check_choice
from equiqml.channels import Channel
from equiqml.circuits._chain import Chain
from equiqml.circuits._circuit import Circuit
from equiqml.circuits._cost import CircuitCost, estimate, require_buildable
from equiqml.circuits._dense import kraus_circuit, unitary_circuit
from equiqml.circuits._dilation import Dilation, dilate
from equiqml.circuits._own_gates import has_parts, layered_circuit
from equiqml.circuits._qnode import qnode_circuit
from equiqml.circuits._schur import spin_effects, vote_circuit
from equiqml.circuits._synthesis import dynamic_circuit
from equiqml.circuits._tapering import cheapest_circuit
from equiqml.models import AbstractModel, AbstractPredictor, Model, require_model
from groups import TooLargeError

# On fewer qubits the Schur circuit is never the cheaper one.
_SCHUR_QUBITS = 4

_BUILDERS = {
    "unitary": unitary_circuit,
    "channel": kraus_circuit,
    "gates": cheapest_circuit,
    "dynamic": dynamic_circuit,
}


def to_pennylane(
    model_or_channel: Any,
    method: str = "unitary",
    *,
    as_measurement: bool | None = None,
    input: Any = None,
    length: int | None = None,
    shift: int = 0,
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
        model_or_channel: What to realise. A model's outcome b means class b mod K. So it
            does for a QNode of `qml.probs`, or of one output that lies within ±1 and reads up to
            six wires. The outputs of any QNode follow from the circuit's `outcome_values`.
        method: "unitary" (one matrix, with ancillas), "channel" (Kraus operators, for
            `default.mixed`), "gates" (`Rot` and `CNOT`) or "dynamic" (those, with one ancilla,
            mid-circuit measurement and feed-forward). The last two take the Schur circuit for a
            model that is invariant under S_n, where that has fewer CNOTs.
        as_measurement: True realises a model as its K-outcome measurement, which is far cheaper
            and gives only the probabilities. False composes its layers and gives the output
            state too. By default only small models under "unitary" and "channel" are composed.
            Unless it is True, "gates" and "dynamic" keep the gates of the layers that have some.
        input: One sample, for a model that encodes it itself. Such a model always keeps its gates.
        length: For a model with a stride, the sites of the chain. By default those of training.
        shift: The site at which its first window starts. The circuit reads as many windows as fit
            side by side. `measurement_plan` has the circuits of all shifts, which together give
            the model's probabilities.

    Raises:
        TooLargeError: The circuit is too large to build. `circuit_cost` still gives its size.
    """
    model_or_channel = _unwrapped(model_or_channel)
    if chain := Chain.of(model_or_channel, length, shift):
        row, static = chain.row(shift), "gates" if method == "dynamic" else method
        window = to_pennylane(
            chain.model.window, static, as_measurement=as_measurement, input=input
        )
        return chain.circuit(window, row, method)
    circuit = _with_own_gates(model_or_channel, method, as_measurement, input)
    if circuit is None:
        dilation = dilate(model_or_channel, method, as_measurement)
        circuit = _schur_circuit(model_or_channel, dilation, method)
        try:
            require_buildable(dilation, method, circuit.cost if circuit else None)
        except TooLargeError:
            if isinstance(model_or_channel, Channel) or not model_or_channel.can("pauli plan"):
                raise
            raise TooLargeError(
                f"One circuit for a PauliReadout on {dilation.qubits_in} qubits is too large. "
                "`measurement_plan(model, shots)` (--shots) runs it with no CNOTs."
            ) from None
        circuit = circuit or _BUILDERS[method](dilation)
    classes = model_or_channel.classes if isinstance(model_or_channel, Model) else None
    return dataclasses.replace(circuit, _classes=classes)


def circuit_cost(
    model_or_channel: Any,
    method: str,
    *,
    as_measurement: bool | None = None,
    input: Any = None,
    length: int | None = None,
) -> CircuitCost:
    """Upper bounds on the size of `to_pennylane`'s circuit, without synthesising a whole model.

    The wires are exact, and so are the CNOTs unless the target has structure that saves some.
    The Schur circuit, a chain's, and one that keeps a model's own gates are counted exactly.

    >>> eq.circuit_cost(eq.Model([eq.ChannelLayer(3, 1, seed=0)]), "gates").cnots
    29
    """
    model_or_channel = _unwrapped(model_or_channel)
    if Chain.of(model_or_channel, length):
        options = {"as_measurement": as_measurement, "input": input, "length": length}
        return to_pennylane(model_or_channel, method, **options).cost
    circuit = _with_own_gates(model_or_channel, method, as_measurement, input)
    if circuit is not None:
        return circuit.cost
    dilation = dilate(model_or_channel, method, as_measurement)
    circuit = _schur_circuit(model_or_channel, dilation, method)
    return circuit.cost if circuit else estimate(dilation, method)


def _unwrapped(target: Any) -> Any:
    """The result of `learn` stands for its model. A plan has circuits of its own."""
    if isinstance(target, AbstractPredictor) and target.shots:
        target.require("circuit")
    return require_model(target) if hasattr(target, "predictor") else target


def _schur_circuit(model: Any, dilation: Dilation, method: str) -> Circuit | None:
    """The Schur circuit, for a measurement that commutes with S_n, if it has fewer CNOTs."""
    cnots = estimate(dilation, method).cnots
    if cnots is None or not dilation.is_measurement or dilation.qubits_in < _SCHUR_QUBITS:
        return None
    blocks = spin_effects(model)
    if blocks is None:
        return None
    circuit = vote_circuit(blocks, method)
    return circuit if (circuit.cost.cnots or 0) < cnots else None


def _with_own_gates(model: Any, method: str, as_measurement: Any, x: Any) -> Circuit | None:
    """The circuit that keeps the model's gates, or None if it is to be synthesised whole."""
    check_choice("method", method, _BUILDERS)
    if isinstance(model, AbstractModel) and (x is not None or not model.can("circuit")):
        model.require("circuit" if x is None else "sample circuit")
        if as_measurement or method == "channel":
            raise ValueError(
                "A model that encodes its data itself is exported as its gates. "
                'Use method "gates", without `as_measurement`.'
            )
        method = "dynamic" if method == "dynamic" else "gates"
        x = model.schema.conformed_sample(x) if model.schema else x
        if isinstance(model, Model):
            return layered_circuit(model, method, as_measurement, x)
        return qnode_circuit(model, method, x)
    if x is not None:
        raise ValueError(
            "`input` has no effect on a Channel. Prepare the state on `input_wires` instead."
        )
    is_kept = method in ("gates", "dynamic") and as_measurement in (None, False)
    if not (is_kept and isinstance(model, Model)):
        return None
    has_gates = [layer.as_program() is not None for layer in model.layers]
    with contextlib.suppress(TooLargeError, NotImplementedError):
        if any(map(has_parts, model.layers)):
            circuit = layered_circuit(model, method, as_measurement, None)
            if has_gates[0] and has_gates == sorted(has_gates, reverse=True):
                return circuit
            # A tile, or a layer before gates, needs its dilation, which may cost more than all.
            whole: Any = estimate(dilate(model, method, as_measurement), method)
            return circuit if circuit.cost.cnots <= whole.cnots else None
    return None
