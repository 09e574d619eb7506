"""The matrices of a circuit's rotations on a sheet, as functions of its parameters."""

from collections.abc import Callable

import numpy as np

from equiqml.algebra import choi_to_ptm, kraus_to_choi
from equiqml.engine import Gate, GateList, as_real_matrix
from equiqml.papers.figure3._sheet import ONE, ZERO, Sheet

# The entries of a rotation, controlled or not, and of its PTM are sums of these waves.
_FREQUENCIES = np.array([0.5, 1.0])
# Parameters this small tell a rotation's generator, since no angle wraps around.
_PROBE = 2.0**-8


class Rotations:
    """A circuit whose gates are each fixed, or exp(−i p H) for one of the parameters p."""

    def __init__(self, sheet: Sheet, read: Callable[[np.ndarray], GateList], count: int) -> None:
        self.sheet, self.circuit = sheet, read(_PROBE * (1 + np.arange(count)))
        # With every parameter equal an angle shows its scale, and otherwise also its index.
        level = read(np.full(count, _PROBE))
        self._parameters = np.full(len(self.circuit.values), -1)
        for gate, twin in zip(self.circuit.gates, level.gates, strict=True):
            if gate.entries.max() > ONE:
                index = _angle(self.circuit.values[gate.entries]) / _angle(
                    level.values[twin.entries]
                )
                self._parameters[gate.entries[gate.entries > ONE]] = round(index) - 1

    def parameter(self, gate: Gate) -> int:
        """The index of the gate's parameter, or −1 if it is fixed."""
        return int(self._parameters[gate.entries.max()])

    def matrix(self, *gates: Gate, ptm: bool) -> np.ndarray:
        """The PTM, or else the unitary in real form: of one gate, or of like ones lane by lane."""
        parameters, (unitary,) = (
            tuple(map(self.parameter, gates)),
            self.circuit.values[gates[0].entries],
        )
        turns, waves = np.zeros(5), np.full((2, 2), ZERO)
        angles = 4 * np.pi * np.arange(5) / 5
        phases, basis = np.linalg.eig(unitary)
        samples = np.array([unitary] * 5)
        if parameters[0] >= 0:
            turns = np.angle(phases) / _angle(unitary) / 2
            samples = basis * np.exp(1j * np.outer(angles, turns))[:, None] @ np.linalg.inv(basis)
        dims = unitary.shape
        forms = [
            choi_to_ptm(kraus_to_choi(u[None]), dims) if ptm else as_real_matrix(u) for u in samples
        ]
        fourier = [wave(f * angles) for f in _FREQUENCIES for wave in (np.cos, np.sin)]
        weights = np.stack(forms, axis=-1) @ np.linalg.inv([np.ones(5), *fourier])
        weights = weights.round(12) + 0.0  # exact zeros and ones, which the sheet exploits
        for i, frequency in enumerate(_FREQUENCIES):
            if weights[..., 1 + 2 * i : 3 + 2 * i].any():
                scale = round(2 * _angle(unitary) / (_PROBE * (1 + parameters[0])), 9)
                waves[i] = self.sheet.wave(parameters, scale * frequency)
        return self.sheet.combine(weights, np.append(ONE, waves))


def _angle(unitary: np.ndarray) -> float:
    return abs(np.angle(np.linalg.eigvals(unitary))).max()
