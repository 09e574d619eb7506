"""The plan of a QNode, whose circuits encode the sample and so differ from one to the next."""

import dataclasses
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from equiqml import engine
from equiqml._core import Record
from equiqml.circuits import Circuit, CircuitCost, qnode_bases
from equiqml.data import ClassicalInputs, Dataset
from equiqml.devices._measurement import AbstractMeasurement, AbstractOutcomes
from equiqml.devices._noise import QubitNoise, read_out
from equiqml.devices._shares import shared_shots
from equiqml.devices._simulator import Simulator


@dataclasses.dataclass(frozen=True, eq=False)
class EachSample(AbstractMeasurement):
    """A circuit for each basis that the QNode measures in. They share the shots equally."""

    record_kind: ClassVar[str] = "qnode"
    kind: ClassVar[str] = "samples"

    model: Any

    @property
    def qubits(self) -> int:  # type: ignore[override]
        return 0

    def __len__(self) -> int:
        return 1

    def build(self) -> NoReturn:
        raise ValueError(
            "A QNode's circuits encode the sample. Take the plan of one sample first, as in "
            "`plan.at(x).run(device)` or `plan.at(x).to_openqasm()`."
        )

    def cost(self) -> CircuitCost:
        return self.at(self.model.example(), None)[0].cost()

    def at(self, x: Any, shots: int | None) -> tuple["OneSample", Any, Any]:
        """The circuits of one sample, their shots and their scores."""
        bases = qnode_bases(self.model, x)
        circuits = tuple(basis.circuit() for basis in bases)
        return OneSample(circuits), *self._scored(bases, shots or len(bases))

    def states_of(self, samples: Any) -> ClassicalInputs:
        if isinstance(samples, Dataset):
            samples = self.model.prepare(samples.inputs, samples.features).inputs
        return ClassicalInputs.checked(samples)

    def seen_as(self, data: Dataset) -> Dataset:
        return self.model.aligned(data)

    def sampled_totals(
        self, plan: Any, samples: Any, noise: Any, rng: np.random.Generator
    ) -> np.ndarray:
        found = []
        for x in self.states_of(samples).array:
            bases = qnode_bases(self.model, x)
            parts = zip(bases, *self._scored(bases, sum(plan.shots)), strict=True)
            found.append(
                sum(rng.multinomial(n, _chances(b, noise)) @ table for b, n, table in parts)
            )
        return np.array(found)

    def tally(self, *_: Any, **__: Any) -> NoReturn:
        self.build()

    sampled_tallies = rule = tally

    def to_record(self) -> Record:
        return {}

    @classmethod
    def from_record(cls, record: Record, model: Any) -> Self:
        return cls(model)

    def _scored(self, bases: list[Any], shots: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """The scores are affine in the outputs, so each basis brings its part of the offset."""
        counts, model = shared_shots(np.ones(len(bases)), shots), self.model
        tables = [model.readout.scores(model.calibrated(len(bases) * b.values)) for b in bases]
        return counts, [table / (len(bases) * n) for table, n in zip(tables, counts, strict=True)]


@dataclasses.dataclass(frozen=True, eq=False)
class OneSample(AbstractOutcomes):
    """The circuits that `EachSample` has for one sample. They take no state."""

    record_kind: ClassVar[str] = "one-sample"
    kind: ClassVar[str] = "samples"
    qubits = 0

    given: tuple[Circuit, ...]

    @property
    def outcomes(self) -> int:
        return 2 ** self.bits(0)

    def __len__(self) -> int:
        return len(self.given)

    def build(self) -> tuple[Circuit, ...]:
        return self.given

    def tally(self, circuit: int, bits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.bincount(self.outcomes_of(bits), counts, 2 ** self.bits(circuit))

    def seen_as(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "This is the plan of one sample. To predict, bound or save, use the one it came from."
        )

    chances = sampled_totals = states_of = to_record = seen_as


def _chances(basis: Any, noise: Any) -> np.ndarray:
    import pennylane as qml

    # Without noise the QNode's own gates give the same chances, and need no synthesis.
    gates, wires = basis.gates, basis.wires
    if not isinstance(noise, QubitNoise):
        circuit = basis.circuit()
        gates, wires = read_out(circuit, noise), circuit.output_wires
    with engine.using_pennylane():
        chances = Simulator()(qml.tape.QuantumScript(gates, [qml.probs(wires=wires)])).clip(0)
    return chances / chances.sum()
