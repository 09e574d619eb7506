"""A model's own measurement on a device, where each shot votes for a class."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from equiqml._core import Record
from equiqml.bounds import (
    AbstractCertificate,
    Request,
    effects_certificate,
    exact_certificate,
)
from equiqml.circuits import Circuit, to_pennylane
from equiqml.data import AbstractInputs, Dataset, independent
from equiqml.devices._measurement import AbstractOutcomes
from equiqml.devices._noise import QubitNoise, dense_expectations, noisy_effects
from equiqml.devices._twirl import RandomElement
from equiqml.models import ClassReadout, Model, with_last
from groups import BoundWarning, Representation, representation_of, require_memory, warn


@dataclasses.dataclass(frozen=True, eq=False)
class Vote(AbstractOutcomes):
    """The circuit of `to_pennylane`, after a random element of `twirl` if that is given."""

    record_kind: ClassVar[str] = "vote"
    kind: ClassVar[str] = "vote"
    spelling: ClassVar[str] = f"{AbstractOutcomes.spelling}, modulo the number of classes"

    model: Model
    method: str
    twirl: Representation | None = None

    @property
    def qubits(self) -> int:  # type: ignore[override]
        return self.model.qubits_in

    @property
    def outcomes(self) -> int:
        return self.model.classes

    def __len__(self) -> int:
        return 1

    def build(self) -> tuple[Circuit, ...]:
        return (to_pennylane(self.model, self.method),)

    def outcomes_of(self, bits: np.ndarray) -> np.ndarray:
        return super().outcomes_of(bits) % self.outcomes

    def chances(self, inputs: AbstractInputs, noise: Any) -> Iterator[np.ndarray]:
        # No vote is trained for a `QubitNoise`.
        noise = None if isinstance(noise, QubitNoise) else noise
        own = self.model.commutant.decomposition
        if noise is None and self.twirl in (None, own and own.rep):
            yield self.model.probabilities(inputs)
        else:
            centred = dense_expectations(self.centred_effects(noise), inputs)
            yield with_last(centred, axis=1) + 1 / self.outcomes

    def centred_effects(self, noise: Any) -> np.ndarray:
        """(K − 1, d, d): M_k − I/K as a device with this `NoiseModel` has them."""
        model = self.model
        wires: tuple[int, ...] = ()
        require_memory(f"A noisy or twirled effect on {self.qubits} qubits", 4**self.qubits)
        if noise is None:
            effects = model.centred_operators()
        else:
            # Noise reaches the spare outcomes too, and a vote reads them modulo K.
            (circuit,), readout = self.circuits, ClassReadout(self.outcomes)
            observables = readout.observables(self.bits(0))
            effects, wires = noisy_effects(circuit, noise, observables), circuit.input_wires
        if self.twirl is None:
            return effects
        return RandomElement(self.twirl).averaged(effects, noise, wires)

    def certificate(
        self, plan: Any, noise: Any, model: Any, rows: Dataset, request: Request
    ) -> AbstractCertificate:
        if noise is None and self.twirl is None:
            return exact_certificate(model, rows, request)
        asked = None if getattr(request.symmetry, "is_trivial", False) else request.symmetry or None
        if asked is not True and asked != self.twirl:
            raise ValueError(
                "The plan's `twirl` is the symmetry that counts, so leave out `symmetry`."
            )
        rows = independent(rows, self.twirl) if self.twirl else rows
        if (own := model.certification) is not None:
            warn(
                f"The model's own certificate ({own}) does not cover noise or a twirl, so this is "
                "the PAC-Bayes certificate. `holdout_bound` may be far tighter.",
                BoundWarning,
            )
        effects, kept = self.centred_effects(noise), self.twirl
        if self.twirl is not None and noise is not None:
            kept = RandomElement(self.twirl).surviving(noise, self.circuits[0].input_wires)
        found = effects_certificate(effects, rows, request._replace(symmetry=kept or False))
        return dataclasses.replace(found, device=plan.conditions(noise))

    def to_record(self) -> Record:
        return {"method": self.method, "twirl": self.twirl and self.twirl.to_record()}

    @classmethod
    def from_record(cls, record: Record, model: Any) -> Self:
        twirl = record["twirl"] and Representation.from_record(record["twirl"])
        return cls(model, record["method"], twirl)


def vote_of(model: Any, twirl: Representation | None = None, method: str = "gates") -> Vote:
    if twirl is not None:
        twirl = representation_of(twirl, "twirl")
        if model.commutant.moves and twirl == model.commutant.symmetry:
            raise ValueError(
                "The model's classes move with this group, so a random element before each shot "
                "would scramble them. Leave `twirl` out, or pass a subgroup that fixes the classes."
            )
        RandomElement(twirl).require_on(model.qubits_in)
    return Vote(model, method, twirl)
