"""The Kraus operators of one recorded instruction."""

from typing import Any

import numpy as np
import pennylane as qml

from equiqml.algebra import check_trace_preserving, renormalise
from equiqml.engine._labels import wires_of
from groups import require_memory

# What PennyLane itself accepts from a `QubitChannel`.
_TOLERANCE = 1e-5
_HINT = "Every operation of `qfunc` must be unitary or a channel, with finite parameters."


def kraus_of(operation: Any) -> np.ndarray:
    """(count, D, D), or an error if the operation is no channel."""
    wires = wires_of(operation)
    require_memory(f"The matrix of {operation.name} on {len(wires)} wires", 4 ** len(wires))
    if isinstance(operation, qml.ops.PauliMeasure):
        # The outcome is written on a fresh wire, which comes first.
        word = qml.pauli.PauliWord(dict(enumerate(operation.pauli_word)))
        pauli, one = word.to_mat(wire_order=range(len(wires))), np.eye(2 ** len(wires))
        return np.block([[one + pauli, one - pauli], [one - pauli, one + pauli]])[None] / 2
    kraus = _kraus(operation)
    if kraus.shape[-1] != 2 ** len(wires):
        raise ValueError(
            f"`qfunc` applies {operation.name} of dimension {kraus.shape[-1]} to the wires "
            f"{list(wires)}, but every wire must be a qubit."
        )
    return kraus


def _kraus(operation: Any) -> np.ndarray:
    """Checked, and freed of rounding error so that it cannot add up over a long circuit."""
    dim = 2 ** len(operation.wires)
    name = f"{operation.name}(wires={list(wires_of(operation))})"
    if isinstance(operation, qml.StatePrep):
        # The wires are known to be in |0⟩, so one column is enough.
        state = _exact(name, np.reshape(operation.state_vector(), (1, dim, 1)))
        return np.pad(state, ((0, 0), (0, 0), (0, dim - 1)))
    if isinstance(operation, qml.QubitDensityMatrix):
        require_memory(f"The Kraus operators of {name}", dim**4)
        weights, vectors = np.linalg.eigh(np.asarray(operation.data[0]))
        states = vectors * np.sqrt(weights.clip(0))
        return _exact(name, np.einsum("ak,ji->kjai", states, np.eye(dim)).reshape(-1, dim, dim))
    if isinstance(operation, qml.ThermalRelaxationError):
        hint = (
            "PennyLane's operators lose accuracy where T2 > T1 and the gate time is far above T2."
        )
        return _exact(name, operation.kraus_matrices(), hint)
    if isinstance(operation, qml.operation.Channel):
        return _exact(name, operation.kraus_matrices())
    return _exact(name, [operation.matrix()])


def _exact(name: str, operators: Any, hint: str = _HINT) -> np.ndarray:
    kraus = np.array(operators, dtype=complex)
    stacked = kraus.reshape(-1, kraus.shape[-1])
    check_trace_preserving(name, stacked.conj().T @ stacked, _TOLERANCE, hint)
    return renormalise(kraus)
