"""Circuits of one large operation, for simulators."""

import numpy as np

from equiqml._core import frozen
from equiqml.circuits._circuit import Circuit, CircuitGate
from equiqml.circuits._dilation import Dilation


def complete_to_unitary(isometry: np.ndarray) -> np.ndarray:
    """A unitary whose first columns are the isometry's."""
    unitary = np.linalg.qr(isometry, mode="complete").Q
    unitary[:, : isometry.shape[1]] = isometry
    return unitary


def unitary_circuit(dilation: Dilation) -> Circuit:
    """One `QubitUnitary` on the ancillas and the input."""
    wires = tuple(range(dilation.width))
    gate = CircuitGate("QubitUnitary", wires, (frozen(complete_to_unitary(dilation.isometry())),))
    return Circuit(
        "unitary", wires, wires[-dilation.qubits_in :], tuple(dilation.output_wires), (gate,)
    )


def kraus_circuit(dilation: Dilation) -> Circuit:
    """One `QubitChannel`, with the operators padded to the square shape that it demands."""
    kraus = dilation.isometry()[None] if dilation.is_measurement else dilation.operators()
    count, d_out, d_in = kraus.shape
    dim = max(d_in, d_out)
    square = np.zeros((count + (d_in < dim), dim, dim), complex)
    square[:count, :d_out, :d_in] = kraus
    # Inputs with a fresh wire out of |0⟩ never occur, but the trace must be preserved on them too.
    square[-1, range(d_in, dim), range(d_in, dim)] = 1
    wires = tuple(range(dim.bit_length() - 1))
    outputs = dilation.output_wires if dilation.is_measurement else wires[-dilation.qubits_out :]
    gate = CircuitGate("QubitChannel", wires, (tuple(frozen(square)),))
    return Circuit("channel", wires, wires[-dilation.qubits_in :], tuple(outputs), (gate,))
