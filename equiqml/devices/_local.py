"""Measurements without entangling gates: each wire is turned, and read."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from equiqml._core import ROUNDING
from equiqml.circuits import Circuit, CircuitGate
from equiqml.data import AbstractInputs
from equiqml.devices._collective import collective_chances, flipped_counts
from equiqml.devices._measurement import AbstractOutcomes, over_spin_blocks
from equiqml.devices._noise import QubitNoise, noisy_chances, noisy_readings
from equiqml.devices._wirewise import wirewise_chances

# (θ, φ) of X, Y and Z.
AXES = np.pi / 2 * np.array([[1, 0], [1, 1], [0, 0]])


@dataclasses.dataclass(frozen=True, eq=False)
class Wirewise(AbstractOutcomes):
    """Each wire along a direction (θ, φ) of its own: `directions` is (circuits, n, 2)."""

    record_kind: ClassVar[str] = "wirewise"

    qubits: int
    directions: np.ndarray

    @property
    def outcomes(self) -> int:
        return 2**self.qubits

    def __len__(self) -> int:
        return len(self.directions)

    def build(self) -> tuple[Circuit, ...]:
        return tuple(turning(np.broadcast_to(each, (self.qubits, 2))) for each in self.directions)

    def chances(self, inputs: AbstractInputs, noise: Any) -> Iterator[np.ndarray]:
        for index, reading in enumerate(self.readings(noise)):
            if reading is None:
                yield noisy_chances(self.circuits[index], noise, inputs)
            else:
                yield wirewise_chances(inputs.dense(), *np.split(reading, 2, axis=1))

    def readings(self, noise: Any) -> list[Any]:
        """For each circuit, what `noisy_readings` gives."""
        if not isinstance(noise, QubitNoise):
            return [noisy_readings(circuit, noise) for circuit in self.circuits]
        flips = np.full((self.qubits, 2), noise.flip)
        return [np.hstack([np.broadcast_to(each, flips.shape), flips]) for each in self.directions]


class Collective(Wirewise):
    """All wires along one direction, with the ones counted: `directions` is (circuits, 2)."""

    record_kind: ClassVar[str] = "collective"
    spelling: ClassVar[str] = "the number of ones in c"

    @property
    def outcomes(self) -> int:
        return self.qubits + 1

    def outcomes_of(self, bits: np.ndarray) -> np.ndarray:
        return bits.sum(axis=1)

    def chances(self, inputs: AbstractInputs, noise: Any) -> Iterator[np.ndarray]:
        readings = self.readings(noise)
        if any(each is None or np.ptp(each, axis=0).max() > ROUNDING for each in readings):
            # The noise tells the wires apart, so every string of bits needs a chance of its own.
            for chances in super().chances(inputs, noise):
                ones = np.bitwise_count(np.arange(chances.shape[1]))
                yield chances @ np.eye(self.outcomes)[ones]
            return
        directions, flips = np.split(np.array(readings)[:, 0], 2, axis=1)
        clean = over_spin_blocks(inputs, lambda blocks: collective_chances(blocks, directions))
        for chances, pair in zip(clean.swapaxes(0, 1), flips, strict=True):
            yield chances @ flipped_counts(self.qubits, *pair)


def unit_vectors(directions: np.ndarray) -> np.ndarray:
    """(L, 3), from polar angles (L, 2)."""
    theta, phi = directions.T
    return np.column_stack(
        [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
    )


def turning(directions: np.ndarray) -> Circuit:
    """RZ(−φ) and then RY(−θ) on each wire, for its row (θ, φ)."""
    # Even along Z a wire gets its gate, so that noise on gates treats all wires alike.
    wires, angles = tuple(range(len(directions))), enumerate(directions.tolist())
    gates = tuple(CircuitGate("Rot", (wire,), (-phi, -theta, 0.0)) for wire, (theta, phi) in angles)
    return Circuit("gates", wires, wires, wires, gates)
