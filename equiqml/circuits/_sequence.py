"""A run of one-qubit gates and CNOTs, collected from its end to its start."""

import cmath
import math

import numpy as np

from equiqml._core import NEGLIGIBLE
from equiqml.circuits._circuit import CircuitGate

HADAMARD = np.array([[1, 1], [1, -1]]) / math.sqrt(2)


def rz(angle: float) -> np.ndarray:
    """exp(−i angle Z / 2)."""
    phase = cmath.exp(0.5j * angle)
    return np.array([[phase.conjugate(), 0], [0, phase]])


def ry(angles: np.ndarray | float) -> np.ndarray:
    """exp(−i angle Y / 2) for each angle: (..., 2, 2)."""
    cos, sin = np.cos(np.divide(angles, 2)), np.sin(np.divide(angles, 2))
    return np.moveaxis(np.array([[cos, -sin], [sin, cos]]), (0, 1), (-2, -1))


class GateStack:
    """Each call puts a gate before all the others. Neighbouring one-qubit gates are merged."""

    def __init__(self, outcomes: tuple[int, ...] = ()) -> None:
        self._outcomes = outcomes
        self._reversed: list[CircuitGate] = []
        self._pending: dict[int, np.ndarray] = {}

    def single(self, matrix: np.ndarray, wire: int) -> None:
        """A one-qubit unitary, up to its phase."""
        self._pending[wire] = self._pending[wire] @ matrix if wire in self._pending else matrix

    def cnot(self, control: int, target: int) -> None:
        """A CNOT."""
        self._flush(control)
        self._flush(target)
        self._reversed.append(CircuitGate("CNOT", (control, target), (), self._outcomes))

    def cz(self, control: int, target: int) -> None:
        """A CZ, as a CNOT between Hadamards."""
        self.single(HADAMARD, target)
        self.cnot(control, target)
        self.single(HADAMARD, target)

    def finish(self) -> list[CircuitGate]:
        """The gates, in the order in which they run."""
        for wire in list(self._pending):
            self._flush(wire)
        return self._reversed[::-1]

    def _flush(self, wire: int) -> None:
        if wire not in self._pending:
            return
        (a, b), (c, d) = self._pending.pop(wire).tolist()
        if abs(c) + abs(a - d) < NEGLIGIBLE:
            return
        # Rot(φ, θ, ω) has the first column (e^(−i(φ+ω)/2) cos θ/2, e^(−i(φ−ω)/2) sin θ/2).
        phase = cmath.sqrt(a * d - b * c)
        upper, lower = cmath.phase(a / phase), cmath.phase(c / phase)
        angles = (-upper - lower, 2 * math.atan2(abs(c), abs(a)), lower - upper)
        self._reversed.append(CircuitGate("Rot", (wire,), angles, self._outcomes))
