"""What a plan measures: its circuits, and what it keeps of their bits."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from equiqml._core import SINGLE_PRECISION, Record
from equiqml.algebra import by_chunks, spin_sides
from equiqml.bounds import (
    AVERAGED,
    AbstractCertificate,
    Request,
    averaged_certificate,
    exact_certificate,
)
from equiqml.circuits import Circuit, CircuitCost
from equiqml.data import AbstractInputs, Dataset, as_inputs
from equiqml.models import losses
from groups import Representation

# For a constant model, whose totals no shot moves.
_LEAST_SPAN = 1e-300


class AbstractMeasurement(abc.ABC):
    """Circuits on copies of one state. The shots of each are summed up in a tally of F numbers.

    A subclass is a dataclass. `noise` is a `QubitNoise` or a PennyLane `NoiseModel`.
    """

    # Its name in a plan's file. It never changes.
    record_kind: ClassVar[str]
    # Its row in the table of what combines.
    kind: ClassVar[str] = "trained"

    qubits: int
    twirl: Representation | None = None

    @abc.abstractmethod
    def __len__(self) -> int:
        """The number of circuits."""

    @abc.abstractmethod
    def build(self) -> tuple[Circuit, ...]: ...

    @abc.abstractmethod
    def tally(self, circuit: int, bits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(F,), from rows (R, output wires) of bits that came up `counts` times each."""

    @abc.abstractmethod
    def sampled_tallies(
        self, inputs: AbstractInputs, shots: Sequence[int], noise: Any, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """For each circuit, (N, F): the tally of a simulated record of each state."""

    @abc.abstractmethod
    def rule(self) -> dict[str, Any]:
        """How shots add to the totals of the classes: words under "rule", and any JSON values."""

    @functools.cached_property
    def circuits(self) -> tuple[Circuit, ...]:
        return self.build()

    @functools.cached_property
    def circuit_count(self) -> int:
        """How many run for one prediction."""
        return len(self)

    def bits(self, circuit: int) -> int:
        return len(self.circuits[circuit].output_wires)

    def cost(self) -> CircuitCost:
        """The size of the largest circuit."""
        return max((each.cost for each in self.circuits), key=lambda cost: (cost.cnots, cost.gates))

    def at(self, x: Any, shots: int) -> tuple["AbstractMeasurement", Any, Any]:
        """For circuits that encode a sample: their measurement, shots and scores."""
        raise ValueError("This plan's circuits take a state, so they are the same for all samples.")

    def class_scores(self, totals: np.ndarray) -> np.ndarray:
        """What one record's totals come to, of which the largest wins."""
        return totals

    def states_of(self, samples: Any) -> AbstractInputs:
        """What the circuits are run on."""
        return as_inputs(samples, self.qubits)

    def seen_as(self, data: Dataset) -> Dataset:
        """`data` as the plan's bounds see it, once its states are known to fit."""
        self.states_of(data)
        return data

    def drawn_losses(
        self, plan: Any, data: Dataset, noise: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """(N,): 1 for each error or tie. A state with its record is one independent sample."""
        return losses(self.sampled_totals(plan, data, noise, rng), data.labels, None)

    def sampled_totals(
        self, plan: Any, samples: Any, noise: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """(N, K): the totals of one independent record for each state."""
        tallies = self.sampled_tallies(self.states_of(samples), plan.shots, noise, rng)
        return np.sum([tally @ table for tally, table in zip(tallies, plan.scores, strict=True)], 0)

    def certificate(
        self, plan: Any, noise: Any, model: Any, rows: Dataset, request: Request
    ) -> AbstractCertificate:
        """That of the `plan` which measures this. `request.shots` is None for unlimited shots."""
        raise NotImplementedError

    def to_record(self) -> Record:
        return dataclasses.asdict(self)  # type: ignore[call-overload]

    @classmethod
    def from_record(cls, record: Record, model: Any) -> Self:
        """`model` is the one that the plan was made from, or None."""
        return cls(**record)


class AbstractAverages(AbstractMeasurement):
    """The totals are unbiased estimates of a model's probabilities, less 1/K."""

    kind: ClassVar[str] = "averages"

    @abc.abstractmethod
    def spans(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """(circuits, K, K): within how wide a range a shot moves the gap between two totals."""

    def votes(self, plan: Any) -> float:
        """The shots of a majority vote that Hoeffding's inequality treats alike."""
        squares = np.einsum("c,ckl->kl", np.array(plan.shots, float), self.spans(plan.scores) ** 2)
        return 4 / max(squares.max(), _LEAST_SPAN)

    def certificate(
        self, plan: Any, noise: Any, model: Any, rows: Dataset, request: Request
    ) -> AbstractCertificate:
        exact = functools.partial(exact_certificate, model, rows)
        found: Any = averaged_certificate(exact, model, rows, request, self.votes(plan))
        return dataclasses.replace(found, form=f"{found.form}, {AVERAGED}")


class AbstractOutcomes(AbstractMeasurement):
    """Each shot has one of a few outcomes, and the tally counts them."""

    spelling: ClassVar[str] = "c as a binary number, with c[0] most significant"

    @property
    @abc.abstractmethod
    def outcomes(self) -> int: ...

    @abc.abstractmethod
    def chances(self, inputs: AbstractInputs, noise: Any) -> Iterator[np.ndarray]:
        """For each circuit, (N, outcomes)."""

    def outcomes_of(self, bits: np.ndarray) -> np.ndarray:
        """(R,), from rows of bits with the first output wire first."""
        return bits @ 2 ** np.arange(bits.shape[1])[::-1]

    def tally(self, circuit: int, bits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.bincount(self.outcomes_of(bits), counts, self.outcomes)

    def sampled_tallies(
        self, inputs: AbstractInputs, shots: Sequence[int], noise: Any, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        for chances, count in zip(self.chances(inputs, noise), shots, strict=True):
            if chances.min() < -100 * SINGLE_PRECISION:
                raise ValueError(
                    f"A plan's shots cannot be simulated from {inputs}, which only estimate states."
                )
            chances = chances.clip(0)
            yield rng.multinomial(count, chances / chances.sum(axis=1, keepdims=True))

    def rule(self) -> dict[str, Any]:
        return {
            "rule": "Each shot adds scores[outcome] to the totals. The first largest total wins.",
            "outcome": self.spelling,
        }


def over_spin_blocks(
    inputs: AbstractInputs, function: Callable[[list[np.ndarray]], np.ndarray]
) -> np.ndarray:
    """`function` of the states' spin blocks, a few rows at a time."""
    size = sum(side**2 for side in spin_sides(inputs.qubits))
    return by_chunks(inputs, size, lambda part: function(part.spin_blocks()))
