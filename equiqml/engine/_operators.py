"""The Kraus operators of one recorded instruction."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from equiqml.algebra import check_trace_preserving, renormalise
from equiqml.engine._labels import Wires, wires_of
from equiqml.engine._tape import MEASUREMENTS, Instruction
from groups import TooLargeError, require_memory

# What PennyLane itself accepts from a `QubitChannel`.
_TOLERANCE = 1e-5
_MAX_OUTCOMES_IN_CONDITION = 16
_HINT = "Every operation of `qfunc` must be unitary or a channel, with finite parameters."


class Step(NamedTuple):
    """Kraus operators on some wires, for each outcome of some measurements.

    `kraus` has one axis of length 2 per measurement, then (count, d, d).
    """

    kraus: np.ndarray
    wires: Wires
    measurements: tuple[Any, ...] = ()


def to_step(instruction: Instruction) -> Step:
    """The instruction's operators, or an error if they are not a channel's."""
    operation, conditions = instruction
    wires = instruction.wires
    require_memory(f"The matrix of {operation.name} on {len(wires)} wires", 4 ** len(wires))
    if isinstance(operation, MEASUREMENTS):
        return Step(_projectors(operation)[:, None], wires, (operation,))
    kraus = _kraus(operation)
    if kraus.shape[-1] != 2 ** len(wires):
        raise ValueError(
            f"`qfunc` applies {operation.name} of dimension {kraus.shape[-1]} to the wires "
            f"{list(wires)}, but every wire must be a qubit."
        )
    if not conditions:
        return Step(kraus, wires)
    measurements = tuple(dict.fromkeys(m for value in conditions for m in value.measurements))
    if len(measurements) > _MAX_OUTCOMES_IN_CONDITION:
        raise TooLargeError(
            f"`qfunc` conditions {operation.name} on {len(measurements)} measurements at once, "
            f"over the limit of {_MAX_OUTCOMES_IN_CONDITION}. Split the condition."
        )
    require_memory(f"The branches of {operation.name}", kraus.size << len(measurements))
    idle = np.zeros_like(kraus)
    idle[0] = np.eye(kraus.shape[-1])
    holds = _truth_table(conditions, measurements)[..., None, None, None]
    return Step(np.where(holds, kraus, idle), wires, measurements)


def _truth_table(conditions: tuple[Any, ...], measurements: tuple[Any, ...]) -> np.ndarray:
    records = (
        dict(zip(measurements, bits, strict=True))
        for bits in itertools.product((0, 1), repeat=len(measurements))
    )
    table = [all(value.concretize(record) for value in conditions) for record in records]
    return np.reshape(table, (2,) * len(measurements))


def _projectors(measurement: Any) -> np.ndarray:
    if getattr(measurement, "reset", False):
        return np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]])
    word = getattr(measurement, "pauli_word", "Z")
    pauli = qml.pauli.PauliWord(dict(enumerate(word))).to_mat(wire_order=range(len(word)))
    return np.array([np.eye(len(pauli)) + pauli, np.eye(len(pauli)) - pauli]) / 2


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
