"""All that a device needs to classify a state: circuits, shots and a rule."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from equiqml._core import Record, private_stream, record_kinds
from equiqml.algebra import probes, spin_coordinates
from equiqml.bounds import AbstractCertificate, Request, audited
from equiqml.circuits import Circuit, CircuitCost, program
from equiqml.data import Dataset, Fingerprints, Schema
from equiqml.devices._measurement import AbstractMeasurement, over_spin_blocks
from equiqml.devices._noise import QubitNoise
from equiqml.devices._noise_rules import check_noise
from equiqml.devices._records import read_record
from equiqml.devices._sampling import sampled_bits
from equiqml.devices._twirl import RandomElement
from equiqml.models import AbstractPredictor, remembering
from groups import Representation


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MeasurementPlan(AbstractPredictor):
    """Circuits to run on copies of one state, and the rule that turns their bits into its class.

    Every shot adds a score to the total of each class. The class with the largest total wins, and
    the first of them in a tie. `measurement_plan` and `fit_measurement` make plans.

    Attributes:
        shots: How often to run each of `circuits`.
        scores: For each circuit, (outcomes, K). `rule` says how a shot's bits spell its outcome.
        model: The model that the plan was made from, or None if it was trained itself.
        trained_for: The `depolarising` and `readout_error` under which its shots are simulated.
    """

    measurement: AbstractMeasurement
    shots: tuple[int, ...]
    scores: Sequence[np.ndarray]
    schema: Schema | None
    model: Any = None
    trained_for: QubitNoise = dataclasses.field(default_factory=QubitNoise)
    # The certificate that it was made for: its model's, if it has one.
    certification: Any = None

    @property
    def circuits(self) -> tuple[Circuit, ...]:
        """One quantum function for each entry of `shots`, as from `to_pennylane`."""
        return self.measurement.circuits

    @property
    def twirl(self) -> Representation | None:
        """The symmetry of which a random element precedes every shot, if there is one."""
        return self.measurement.twirl

    @property
    def cost(self) -> CircuitCost:
        """The size of the largest circuit."""
        return self.measurement.cost()

    @property
    def qubits_in(self) -> int:
        return self.measurement.qubits

    @property
    def classes(self) -> int:
        return self.model.classes if self.model else self.scores[0].shape[1]

    def at(self, x: Any) -> "MeasurementPlan":
        """For the plan of a QNode: that of one sample, which its circuits encode."""
        x = self.schema.conformed_sample(x) if self.schema else x
        measurement, shots, scores = self.measurement.at(x, sum(self.shots))
        counts = tuple(map(int, shots))
        return dataclasses.replace(self, measurement=measurement, shots=counts, scores=scores)

    def decide(self, samples: Any, *, bit_order: str | None = None) -> Any:
        """The class of one state, spelled as the labels were, from a record for each circuit.

        Args:
            samples: For each circuit, its bits of shape (shots, output wires), as `qml.sample`
                gives them, or its counts, such as `{"01": 7, "11": 3}`.
            bit_order: "pennylane" if the first bit is the first output wire, or "qiskit" if the
                last is. Counts need it, since it cannot be told from them.
        """
        return self.spelled(np.array([self.class_number(samples, bit_order)])).tolist()[0]

    def sample(
        self, device: Any, prepare: Callable[..., Any] | None = None, *, seed: int | None = None
    ) -> list[np.ndarray]:
        """Run the circuits on a PennyLane device, and return the bits that `decide` takes.

        Args:
            device: Any PennyLane device with the circuits' wires.
            prepare: `prepare(wires)` applies the gates that put the state on those wires. Without
                an argument, it must act on the circuits' `input_wires`. `at`'s plans need none.
            seed: Fixes the random elements of `twirl`. Bounds need fresh ones for each state,
                as the default draws them.
        """
        if seed is not None and self.twirl is None:
            raise ValueError("`seed` fixes a `twirl`, which this plan lacks. Seed the device.")
        rng = np.random.default_rng() if seed is None else private_stream("group elements", seed)
        runs = zip(self.circuits, self.shots, strict=True)
        return [sampled_bits(*run, device, prepare, self.twirl, rng) for run in runs]

    def run(
        self, device: Any, prepare: Callable[..., Any] | None = None, *, seed: int | None = None
    ) -> Any:
        """The class of the state that `prepare` makes: `decide` on the bits from `sample`."""
        return self.decide(self.sample(device, prepare, seed=seed))

    def predict(self, states: Any, *, noise: Any = None, seed: int = 0) -> np.ndarray:
        """(N,): the class of each state, from one simulated record each.

        The records have the noise of `trained_for`, or in its place that of `noise`, a PennyLane
        `NoiseModel`.
        """
        states = self.schema.conformed(states) if self.schema else states
        digest = Dataset.of_samples(self.measurement.states_of(states)).digest
        rng = private_stream("records", seed, digest)
        totals = self.measurement.sampled_totals(self, states, self._noise(noise), rng)
        return self.spelled(totals.argmax(axis=-1))

    def to_openqasm(self) -> list[str]:
        """One program for each circuit, as from `to_openqasm`."""
        return [program(circuit) for circuit in self.circuits]

    def rule(self) -> dict[str, Any]:
        """The rule as plain lists and numbers, ready for JSON and for any other language."""
        element = self.twirl and RandomElement(self.twirl)
        return self.measurement.rule() | {
            "classes": self.spelled(np.arange(self.classes)).tolist(),
            "before_each_shot": element and element.instruction(self.circuits[0].input_wires),
            "circuits": [
                {
                    "shots": shots,
                    "input_wires": list(circuit.input_wires),
                    "output_wires": list(circuit.output_wires),
                    "scores": scores.tolist(),
                }
                for circuit, shots, scores in zip(
                    self.circuits, self.shots, self.scores, strict=True
                )
            ],
        }

    def __repr__(self) -> str:
        count = self.measurement.circuit_count
        twirl = f", twirled by {self.twirl.group.title}" if self.twirl else ""
        takes = f"{self.qubits_in} qubits" if self.qubits_in else "a QNode"
        return (
            f"MeasurementPlan({takes} → {self.classes} classes, "
            f"{sum(self.shots)} shots of {count} circuit{'s' * (count > 1)}{twirl})"
        )

    # The rest serves the other packages, and is no part of the public interface.

    @property
    def kind(self) -> str:
        return self.measurement.kind

    @property
    def seen(self) -> tuple[Fingerprints, ...]:
        """Every sample that the plan is known to depend on."""
        source = self.model or self.schema
        return source.seen if source else ()

    def fingerprints(self, data: Dataset) -> Fingerprints:
        """The rows' keys, and keys that also agree wherever their wires are only relabelled."""
        if self.model is not None:
            return self.model.fingerprints(data)

        def relabelled(blocks: list[np.ndarray]) -> np.ndarray:
            features = spin_coordinates(blocks)
            return features @ probes("spin blocks", features.shape[1]).real

        keys = data.inputs.views | {"twirled": over_spin_blocks(data.inputs, relabelled)}
        return Fingerprints("training", data.digest, keys)

    def aligned(self, data: Dataset, name: str = "data") -> Dataset:
        """`data` with this plan's class numbers, once it is known to fit the plan."""
        self.require("predict", require_labelled(data, name))
        data = self.measurement.seen_as(data)
        data = self.schema.aligned(data) if self.schema else data.numbered_for(self.classes)
        if data.classes > self.classes:
            raise ValueError(f"`{name}` has {data.classes} classes, but the plan {self.classes}.")
        return data

    @property
    def size(self) -> str:
        """The shots, circuits and gates, in words."""
        count = self.measurement.circuit_count
        circuits = f"{count} circuits, each with at most" if count > 1 else "one circuit with"
        return f"{sum(self.shots):,} shots of {circuits} {self.cost}"

    def with_memory(self, schema: Schema, certification: Any) -> "MeasurementPlan":
        """The same plan, with this memory of its training. Its model keeps the rows it has seen."""
        model = self.model and remembering(self.model, schema, certification, self.seen)
        return dataclasses.replace(self, schema=schema, model=model, certification=certification)

    def to_record(self) -> Record:
        """All but its model, its schema and the certificate that it was made for."""
        return {
            "kind": self.measurement.record_kind,
            "state": self.measurement.to_record(),
            "shots": self.shots,
            "scores": list(self.scores),
            "trained_for": self.trained_for._asdict(),
        }

    @classmethod
    def from_record(cls, record: Record, model: Any, schema: Schema | None, made_for: Any) -> Self:
        kind = record_kinds(AbstractMeasurement)[record["kind"]]
        measurement, shots = kind.from_record(record["state"], model), tuple(record["shots"])
        noise = QubitNoise(**record["trained_for"])
        return cls(measurement, shots, record["scores"], schema, model, noise, made_for)

    @property
    def is_consistent(self) -> bool:
        """Whether it has shots and scores for each circuit. `load` asks this."""
        tables = all(np.ndim(each) == 2 and np.isfinite(each).all() for each in self.scores)
        counts = all(isinstance(each, int) and each > 0 for each in self.shots)
        return tables and counts and len(self.shots) == len(self.scores) == len(self.measurement)

    def class_number(self, samples: Any, bit_order: str | None) -> Any:
        samples = [samples] if isinstance(samples, Mapping) else samples
        if not isinstance(samples, Sequence | np.ndarray) or len(samples) != len(self.shots):
            raise ValueError(
                f"There must be a list of one record for each of the plan's {len(self.shots)} "
                "circuits, in their order."
            )
        totals = np.zeros(self.scores[0].shape[1])
        for index, (record, shots) in enumerate(zip(samples, self.shots, strict=True)):
            name = f"The record of circuit {index}"
            bits, counts = read_record(name, record, self.circuits[index], bit_order)
            if counts.sum() != shots:
                raise ValueError(
                    f"{name} holds {counts.sum()} shots, but the plan's rule and its bounds are "
                    f"for {shots}. Run each circuit as often as `shots` says."
                )
            totals += self.measurement.tally(index, bits, counts.astype(int)) @ self.scores[index]
        return self.measurement.class_scores(totals).argmax(axis=-1).tolist()

    def certificate(self, data: Dataset, request: Request, noise: Any) -> AbstractCertificate:
        self.require("certified shots" if noise is None else "certified noise")
        self.aligned(data)
        certify = functools.partial(self.measurement.certificate, self, noise)
        return audited(certify, self.model, data, request)

    def losses(
        self, data: Dataset, scale: float | None = None, *, noise: Any = None, seed: int = 0
    ) -> np.ndarray:
        """(N,): 1 for each error or tie, from one simulated record each."""
        data = self.aligned(data)
        data.checked_scale(scale)
        rng = private_stream("records", seed, data.digest)
        return self.measurement.drawn_losses(self, data, self._noise(noise), rng)

    def conditions(self, noise: Any) -> str:
        """How the device runs, as a clause that follows what is bounded."""
        under = "the given noise" if noise is not None else str(self.trained_for)
        words = f" under {under}" if under else ""
        if self.twirl is None:
            return words
        return f"{words}, with a random element of {self.twirl.group.title} before each shot,"

    def checked_shots(self, shots: int | None) -> int:
        """The plan's own, which an argument `shots` may only repeat."""
        if shots not in (None, sum(self.shots)):
            raise ValueError(f"The plan runs {sum(self.shots)} shots, so leave out `shots`.")
        return sum(self.shots)

    def _noise(self, given: Any) -> Any:
        return self.trained_for if check_noise(given) is None else given


def require_labelled(data: Any, name: str) -> Dataset:
    if not isinstance(data, Dataset):
        raise TypeError(
            f"`{name}` must be a Dataset(states, labels), but got {type(data).__name__}."
        )
    if data.labels is None:
        raise ValueError(f"A plan tells classes apart, but `{name}` has real-valued targets.")
    return data
