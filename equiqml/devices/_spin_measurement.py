"""Measurements by the Schur circuit, whose outcomes are scored where a vote would count them."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from equiqml.circuits import Circuit, Registers
from equiqml.data import AbstractInputs
from equiqml.devices._collective import depolarised
from equiqml.devices._measurement import AbstractOutcomes, over_spin_blocks
from equiqml.devices._noise import QubitNoise, noisy_chances
from equiqml.devices._wirewise import flipped


@dataclasses.dataclass(frozen=True, eq=False)
class Schur(AbstractOutcomes):
    """A circuit for each list of one basis per spin block. Without any, one that reads t alone."""

    record_kind: ClassVar[str] = "schur"

    qubits: int
    bases: list[list[np.ndarray]]

    @property
    def outcomes(self) -> int:
        return 2 ** self.bits(0)

    def __len__(self) -> int:
        return len(self.bases) or 1

    def bits(self, circuit: int) -> int:
        wires = Registers.of(self.qubits)
        return len(wires.t) + len(wires.h) * bool(self.bases)

    def build(self) -> tuple[Circuit, ...]:
        return tuple(Registers.of(self.qubits).spin_circuit(bases) for bases in self._each)

    def chances(self, inputs: AbstractInputs, noise: Any) -> Iterator[np.ndarray]:
        if not isinstance(noise, QubitNoise):
            return (noisy_chances(circuit, noise, inputs) for circuit in self.circuits)
        turns = [
            bases and Registers.of(self.qubits).counter_unitaries(bases) for bases in self._each
        ]

        def of_blocks(blocks: list[np.ndarray]) -> np.ndarray:
            blocks = depolarised(blocks, noise.depolarising)
            return np.stack([self._chances(blocks, unitaries) for unitaries in turns], axis=1)

        every = over_spin_blocks(inputs, of_blocks).swapaxes(0, 1)
        return (
            flipped(chances, np.full((self.bits(0), 2), noise.readout_error)) for chances in every
        )

    @property
    def _each(self) -> list[Any]:
        return self.bases or [None]  # type: ignore[list-item]

    def _chances(self, blocks: list[np.ndarray], unitaries: Any) -> np.ndarray:
        counter = 1 if unitaries is None else unitaries.shape[1]
        chances = np.zeros((len(blocks[0]), self.outcomes // counter, counter))
        for t, block in enumerate(blocks):
            if unitaries is None:
                chances[:, t, 0] = block.trace(axis1=1, axis2=2).real
            else:
                rows = unitaries[None, t, :, t : t + block.shape[1]]
                chances[:, t] = ((rows @ block) * rows.conj()).sum(axis=2).real
        return chances.reshape(len(chances), -1)


def averaged_eigenvalues(effects: list[np.ndarray], shots: int) -> tuple[Schur, Any, np.ndarray]:
    """The circuits, shots and scores whose totals estimate effects with blocks (K, side, side)."""
    classes, qubits = len(effects[0]), effects[0].shape[1] - 1
    # The two effects of two classes share their eigenvectors.
    signs = np.array([[1, -1]]) if classes == 2 else np.eye(classes)
    if shots < len(signs):
        raise ValueError(f"{classes} classes take as many circuits, but `shots` is {shots}.")
    counts = np.diff(shots * np.arange(len(signs) + 1) // len(signs))
    spectra = [np.linalg.eigh(block[: len(signs)]) for block in effects]
    wires = Registers.of(qubits)
    values = np.zeros((len(signs), 2 ** len(wires.t), 2 ** len(wires.h)))
    for t, (eigenvalues, _) in enumerate(spectra):
        # The block of spin 0 is a number, and the circuit leaves h at will there.
        columns = slice(None) if 2 * t == qubits else slice(t, qubits + 1 - t)
        values[:, t, columns] = eigenvalues - 1 / classes
    bases = [[vectors[k] for _, vectors in spectra] for k in range(len(signs))]
    scores = values.reshape(len(signs), -1, 1) * (signs / counts[:, None])[:, None]
    return Schur(qubits, bases), counts, scores
