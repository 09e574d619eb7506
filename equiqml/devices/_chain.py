"""A model with a stride on a device: each shot reads a row of windows, and all are averaged."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from equiqml._core import Record
from equiqml.bounds import vote_error
from equiqml.circuits import Chain, Circuit, to_pennylane
from equiqml.data import AbstractInputs, Dataset, as_inputs
from equiqml.devices._chain_counts import count_chances, has_counts
from equiqml.devices._measurement import AbstractAverages
from equiqml.devices._noise import QubitNoise
from equiqml.devices._shares import shared_shots
from equiqml.models import Model, gaps


@dataclasses.dataclass(frozen=True, eq=False)
class ChainAverages(AbstractAverages):
    """A tally counts, for each class, the windows that gave it."""

    record_kind: ClassVar[str] = "chain"

    model: Model
    qubits: int
    method: str

    def planned(self, shots: int) -> tuple[np.ndarray, np.ndarray]:
        """Shots and scores under which every window weighs the same."""
        sizes, classes = np.array(list(map(len, self._chain.rows))), self.model.classes
        counts = shared_shots(sizes, shots)
        centred = np.eye(classes) - 1 / classes
        return counts, centred[None] / (sizes.sum() * counts.astype(float))[:, None, None]

    def __len__(self) -> int:
        return len(self._chain.rows)

    def build(self) -> tuple[Circuit, ...]:
        window = to_pennylane(self.model.window, "gates")
        return tuple(self._chain.circuit(window, row, self.method) for row in self._chain.rows)

    def tally(self, circuit: int, bits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        windows, classes = len(self._chain.rows[circuit]), self.model.classes
        each = bits.reshape(len(bits), windows, -1)
        found = each @ 2 ** np.arange(each.shape[2])[::-1] % classes
        return np.bincount(found.ravel(), np.repeat(counts, windows), classes)

    def spans(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        one = np.array([np.ptp(table[:, :, None] - table[:, None], axis=0) for table in scores])
        return one * np.array(list(map(len, self._chain.rows)))[:, None, None]

    def states_of(self, samples: Any) -> AbstractInputs:
        inputs = as_inputs(samples)
        return as_inputs(getattr(inputs, "chains", inputs), self.qubits)

    def seen_as(self, data: Dataset) -> Dataset:
        return self.model.aligned(super().seen_as(data))

    def sampled_tallies(
        self, inputs: AbstractInputs, shots: Sequence[int], noise: Any, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        _refuse_noise(noise)
        if not self._is_simulated(inputs):
            raise ValueError(
                f"This plan's shots cannot be simulated for {inputs}. `holdout_bound` bounds them, "
                "and `plan.model.predict` gives the classes at unlimited shots."
            )
        effects = self.model.effects()
        for row, count in zip(self._chain.rows, shots, strict=True):
            tallies, chances = count_chances(inputs, effects, row)
            yield rng.multinomial(count, chances) @ tallies.astype(float)

    def drawn_losses(
        self, plan: Any, data: Dataset, noise: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """Where records are out of reach, a row errs with Hoeffding's bound on that chance."""
        if self._is_simulated(self.states_of(data)):
            return super().drawn_losses(plan, data, noise, rng)
        _refuse_noise(noise)
        leads = gaps(self.model.probabilities(data), data.labels).clip(0)
        chances = np.vectorize(vote_error)(leads, self.votes(plan), 2).sum(axis=1)
        return 1.0 * (rng.random(len(data)) < chances)

    def rule(self) -> dict[str, Any]:
        return {
            "rule": "Cut c into one equal part for each of the circuit's `windows`. Each part adds "
            "scores[outcome] to the totals. The first largest total wins.",
            "outcome": "the part as a binary number, with its first bit most significant, modulo "
            "the number of classes",
            "windows": [list(map(list, row)) for row in self._chain.rows],
        }

    def to_record(self) -> Record:
        return {"qubits": self.qubits, "method": self.method}

    @classmethod
    def from_record(cls, record: Record, model: Any) -> Self:
        return cls(model, **record)

    @functools.cached_property
    def _chain(self) -> Chain:
        return Chain(self.model, self.qubits)

    def _is_simulated(self, chains: AbstractInputs) -> bool:
        return all(has_counts(chains, self.model.classes, row) for row in self._chain.rows)


def _refuse_noise(noise: Any) -> None:
    if not isinstance(noise, QubitNoise):
        raise ValueError(
            "`noise` cannot be simulated on the circuit of a chain. Run the plan on a device or a "
            "sampling simulator, and use `HoldoutBound.from_predictions`."
        )
