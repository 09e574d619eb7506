"""The plan of a QNode, whose circuits encode the sample and so differ from one to the next."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from equiqml import engine
from equiqml._core import Record
from equiqml.circuits import Circuit, CircuitCost, qnode_bases, tape_bases
from equiqml.data import ClassicalInputs, Dataset
from equiqml.devices._function_circuits import FunctionCircuits
from equiqml.devices._measurement import AbstractMeasurement, AbstractOutcomes
from equiqml.devices._noise import QubitNoise, read_out
from equiqml.devices._shares import shared_shots
from equiqml.devices._simulator import Simulator
from groups import require_memory

Scores = Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class EachSample(AbstractMeasurement):
    """A circuit for each basis of each call of a QNode. They share the shots equally."""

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

    @functools.cached_property
    def circuit_count(self) -> int:
        return len(self._runs(self.model.example(), None)[0])

    def at(self, x: Any, shots: int | None) -> tuple["OneSample", Any, Any]:
        """The circuits of one sample, their shots and their scores."""
        bases, counts, tables, scores = self._runs(x, shots)
        return OneSample(tuple(basis.circuit() for basis in bases), scores), counts, tables

    def states_of(self, samples: Any) -> ClassicalInputs:
        return ClassicalInputs.checked(self.model.samples_of(samples))

    def seen_as(self, data: Dataset) -> Dataset:
        return self.model.aligned(data)

    def sampled_totals(
        self, plan: Any, samples: Any, noise: Any, rng: np.random.Generator
    ) -> np.ndarray:
        found = []
        for x in self.states_of(samples).array:
            *runs, scores = self._runs(x, sum(plan.shots))
            parts = zip(*runs, strict=True)
            totals = np.sum([rng.multinomial(n, _chances(b, noise)) @ t for b, n, t in parts], 0)
            found.append(scores(totals) if scores else totals)
        return np.array(found)

    def tally(self, *_: Any, **__: Any) -> NoReturn:
        self.build()

    sampled_tallies = rule = tally

    def to_record(self) -> Record:
        return {}

    @classmethod
    def from_record(cls, record: Record, model: Any) -> Self:
        return cls(model)

    def _runs(self, x: Any, shots: int | None) -> tuple[list[Any], Any, list[Any], Scores | None]:
        """The bases, their shots, what a shot adds to the totals, and the totals' class scores."""
        is_affine = self.model.program.is_qnode and self.model.readout.labels == 1
        bases, scores = (_affine_bases if is_affine else _bases_of_function)(self.model, x)
        counts = shared_shots(np.ones(len(bases)), shots or len(bases))
        return bases, counts, [b.values / n for b, n in zip(bases, counts, strict=True)], scores


@dataclasses.dataclass(frozen=True, eq=False)
class OneSample(AbstractOutcomes):
    """The circuits that `EachSample` has for one sample. They take no state."""

    record_kind: ClassVar[str] = "one-sample"
    kind: ClassVar[str] = "samples"
    qubits = 0

    given: tuple[Circuit, ...]
    # None where the totals are the classes' scores already.
    scores: Scores | None

    @property
    def outcomes(self) -> int:
        return 2 ** self.bits(0)

    def __len__(self) -> int:
        return len(self.given)

    def build(self) -> tuple[Circuit, ...]:
        return self.given

    def tally(self, circuit: int, bits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.bincount(self.outcomes_of(bits), counts, 2 ** self.bits(circuit))

    def class_scores(self, totals: np.ndarray) -> np.ndarray:
        return self.scores(totals) if self.scores else totals

    def rule(self) -> dict[str, Any]:
        words = (
            "Each shot adds scores[outcome] to the totals, which estimate the results of the "
            "QNodes in the order of their calls. `plan.decide` gives them to the model's function."
        )
        return super().rule() | ({"rule": words} if self.scores else {})

    def seen_as(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "This is the plan of one sample. To predict, bound or save, use the one it came from."
        )

    chances = sampled_totals = states_of = to_record = seen_as


def _affine_bases(model: Any, x: Any) -> tuple[list[Any], None]:
    """Bases whose mean values add up to the scores. Each brings its part of the offset."""
    found = []
    for image, matrix in zip(*model.images(x), strict=True):
        for basis in (bases := qnode_bases(model, image)):
            outputs = model.calibrated(len(bases) * basis.values) @ matrix / len(bases)
            found.append(basis._replace(values=model.readout.scores(outputs)))
    return found, None


def _bases_of_function(model: Any, x: Any) -> tuple[list[Any], Scores]:
    """Bases whose mean values add up to the results of all the calls, side by side."""
    images, matrices = model.images(x)
    calls = [FunctionCircuits.of(model, image) for image in images]
    groups = [tape_bases(tape) for call in calls for tape in call.tapes]
    ends = np.cumsum([0, *(bases[0].values.shape[1] for bases in groups)]).tolist()
    outcomes = sum(len(basis.values) for bases in groups for basis in bases)
    require_memory("The tables of outcomes", outcomes * ends[-1], itemsize=8)
    found = [
        basis._replace(values=np.pad(basis.values, ((0, 0), (start, ends[-1] - stop))))
        for bases, (start, stop) in zip(groups, itertools.pairwise(ends), strict=True)
        for basis in bases
    ]
    return found, functools.partial(_scores_of_function, model, calls, matrices)


def _scores_of_function(model: Any, calls: list[Any], matrices: Any, totals: Any) -> np.ndarray:
    parts = np.split(totals, np.cumsum([call.width for call in calls])[:-1])
    outputs = np.array([call.outputs(part) for call, part in zip(calls, parts, strict=True)])
    mean = np.einsum("gm,gmk->k", model.calibrated(outputs), matrices)
    return model.readout.scores(mean[None])[0]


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
