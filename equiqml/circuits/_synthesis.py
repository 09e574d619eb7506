"""An isometry as one-qubit gates and CNOTs, with or without feed-forward (arXiv 1609.08103).

The halves of an isometry factor as V₀ = Q₀ cos(θ/2) W and V₁ = Q₁ sin(θ/2) W. So a round applies
the unitary W to the register and turns an ancilla by θ, and Q_b is left to do when the ancilla
holds b. "gates" takes a new ancilla each round, and controls the later rounds on it. "dynamic"
measures and reuses one ancilla, and chooses the later rounds by the outcome.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from equiqml.circuits._circuit import Circuit, CircuitGate
from equiqml.circuits._dense import complete_to_unitary
from equiqml.circuits._dilation import Dilation
from equiqml.circuits._multiplexers import (
    Wires,
    cosine_sine,
    exact_unitary,
    multiplexed_ry,
    multiplexer,
)
from equiqml.circuits._sequence import GateStack


def gate_circuit(dilation: Dilation) -> Circuit:
    """The dilation, with an ancilla for each round."""
    wires = tuple(range(dilation.width))
    register = wires[-dilation.qubits_in :]
    sequence = GateStack()
    builder = Rounds(register, wires[: -len(register)], dilation.is_measurement)
    builder.controlled(sequence, dilation.isometry()[None], exact=True)
    return Circuit("gates", wires, register, tuple(dilation.output_wires), tuple(sequence.finish()))


def product_gates(factors: list[np.ndarray], wires: Wires) -> tuple[CircuitGate, ...]:
    """The tensor product of these unitaries, on as many of the first wires as it takes."""
    sequence = GateStack()
    for factor in factors:
        width = len(factor).bit_length() - 1
        exact_unitary(sequence, factor.astype(complex), wires[:width])
        wires = wires[width:]
    return tuple(sequence.finish())


def dynamic_circuit(dilation: Dilation) -> Circuit:
    """The dilation, with wire 0 measured and reset after each round that no output wire keeps."""
    rounds, wires = dilation.measured_rounds, tuple(range(dilation.dynamic_width))
    register = wires[-dilation.qubits_in :]
    kept_ancillas = wires[: dilation.width - dilation.qubits_in - rounds]
    builder = Rounds(register, kept_ancillas, dilation.is_measurement)
    by_round: list[list[CircuitGate]] = [[] for _ in range(rounds + 1)]
    builder.measured(by_round, dilation.isometry(), ())
    gates = by_round[0]
    for branches in by_round[1:]:
        gates += [CircuitGate("measure", (0,)), *branches]
    outputs = wires[-dilation.qubits_out :]
    if dilation.is_measurement:
        outputs = (*wires[1 : rounds + 1], 0)
        gates += _write_outcomes(outputs[:-1], register)
    return Circuit("dynamic", wires, register, outputs, tuple(gates))


@dataclass(frozen=True)
class Rounds:
    """Builds from the last round back. Unless `exact`, a call returns the diagonal that it owes."""

    register: Wires
    ancillas: Wires
    is_measurement: bool

    def controlled(self, sequence: GateStack, isometries: np.ndarray, exact: bool) -> np.ndarray:
        """Put down isometries[c], where the ancillas of the earlier rounds spell c."""
        branches, rows, dim = isometries.shape
        controls = self.ancillas[: branches.bit_length() - 1]
        if rows == dim:
            # A measurement's outcome is in the ancillas by now, so the register no longer matters.
            if self.is_measurement:
                return np.ones((branches, dim))
            return self._unitaries(sequence, isometries, controls, exact)
        halves, angles, unitaries = map(
            np.array, zip(*map(split_isometry, isometries), strict=True)
        )
        owed = self.controlled(sequence, halves.reshape(2 * branches, -1, dim), exact=False)
        ancilla = self.ancillas[len(controls)]
        owed = multiplexed_ry(sequence, angles, owed, controls + self.register, ancilla)
        # The ancilla starts in |0⟩, so only that half of the diagonal is ever applied.
        return self._unitaries(sequence, owed[:, 0, :, None] * unitaries, controls, exact)

    def measured(
        self, by_round: list[list[CircuitGate]], isometry: np.ndarray, outcomes: tuple[int, ...]
    ) -> np.ndarray:
        """Add to `by_round` the gates that are left to do after these outcomes."""
        sequence, exact = GateStack(outcomes), not outcomes
        if len(outcomes) == len(by_round) - 1:
            owed = self.controlled(sequence, isometry[None], exact)
        else:
            halves, angles, unitary = split_isometry(isometry)
            owed = np.array([self.measured(by_round, halves[b], (*outcomes, b)) for b in (0, 1)])
            owed = multiplexed_ry(sequence, angles[None], owed, self.register, 0)
            owed = self._unitaries(sequence, owed[:, 0, :, None] * unitary, (), exact)
        by_round[len(outcomes)] += sequence.finish()
        return owed

    def _unitaries(
        self, sequence: GateStack, unitaries: np.ndarray, controls: Wires, exact: bool
    ) -> np.ndarray:
        if not exact:
            return multiplexer(sequence, unitaries, controls, self.register)
        exact_unitary(sequence, unitaries[0], self.register)
        return np.ones(unitaries.shape[:2])


def split_isometry(isometry: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(Q, θ, W) of one round. The QR step keeps each Q_b an isometry at deficient rank too."""
    dim = isometry.shape[1]
    bases, squares = np.linalg.qr(isometry.reshape(2, -1, dim))
    left, angles, right = cosine_sine(complete_to_unitary(squares.reshape(-1, dim)))
    return bases @ left, angles, right[0]


def _write_outcomes(wires: Wires, register: Wires) -> list[CircuitGate]:
    """Copy the measured bits onto wires, so that the whole class can be read from the state."""
    gates = [CircuitGate("reset", (wire,)) for wire in wires if wire in register]
    for known, wire in enumerate(wires):
        earlier = itertools.product((0, 1), repeat=known)
        gates += [CircuitGate("PauliX", (wire,), (), (*bits, 1)) for bits in earlier]
    return gates
