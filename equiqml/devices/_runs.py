"""What the arguments `shots` and `noise` ask a bound to be about."""

import dataclasses
import functools
from typing import Any

import numpy as np

from equiqml._core import DECOMPOSED, ROUNDING, check_interval, private_stream
from equiqml.bounds import AbstractCertificate, HoldoutBound, Request, model_certificate
from equiqml.data import Dataset, fresh_rows
from equiqml.devices._model_plan import check_shots, measurement_plan
from equiqml.devices._noise_rules import check_noise
from equiqml.devices._plan import MeasurementPlan
from equiqml.devices._simulator import Simulator, noisy_tapes
from equiqml.devices._twirl import twirl_under_noise
from equiqml.models import gaps, losses, matched
from groups import Representation

_CHECKED_ROWS = 4


@dataclasses.dataclass(frozen=True)
class Run:
    """A model without noise: exact, or as the majority vote of `shots`."""

    predictor: Any
    shots: int | None
    noise: Any = None

    @property
    def device(self) -> str:
        """The shots and the noise, in words."""
        return f"at {self.shots} shots" if self.shots else ""

    @property
    def follows_margins(self) -> bool:
        """Whether the model's exact margins bound its errors, with no simulation."""
        return True

    def require(self, data: Any) -> None:
        """Refuse a kind of data that cannot be run with these shots or this noise."""
        if self.device and isinstance(data, Dataset):
            self.predictor.require("shots" if self.noise is None else "noise", data)

    def certificate(self, data: Dataset, request: Request) -> AbstractCertificate:
        return model_certificate(self.predictor, data, request._replace(shots=self.shots))

    def losses(self, data: Dataset, scale: float | None, seed: int) -> np.ndarray:
        """(N,), on aligned data. A row with its drawn shots is one independent sample."""
        if self.shots is None:
            return self.predictor.losses(data, scale)
        rng = private_stream("records", seed, data.digest)
        chances = self.predictor.probabilities(data)
        votes = rng.multinomial(check_shots(self.shots), chances / chances.sum(1, keepdims=True))
        return losses(votes, data.labels, None)

    def holdout(
        self, seen: Any, test: Dataset, delta: float, scale: float | None, seed: int = 0
    ) -> HoldoutBound:
        """The bound on the rows of `test` that are fresh beside the `seen` samples."""
        self.require(test)
        delta = check_interval("delta", delta, 0, 1)
        test = self.predictor.aligned(test, "test")
        scale = self.predictor.scale_for(test, scale)
        test, stale = fresh_rows(test, seen, self.predictor.fingerprints)
        bound = HoldoutBound.of_losses(self.losses(test, scale, seed), test, delta, scale, stale)
        return dataclasses.replace(bound, device=self.device)


class QNodeRun(Run):
    """A QNode as PennyLane runs it, with these shots and with the noise on its own gates."""

    @property
    def device(self) -> str:
        under = "" if self.noise is None else " under the given noise"
        return f"at {self.shots or 'unlimited'} shots{under}"

    @property
    def follows_margins(self) -> bool:
        return False

    def certificate(self, data: Dataset, request: Request) -> Any:
        self.predictor.require("certified shots" if self.noise is None else "certified noise")

    def losses(self, data: Dataset, scale: float | None, seed: int) -> np.ndarray:
        model, data = matched(self.predictor, data)
        some = data[:_CHECKED_ROWS]
        exact = model.scores(model.prepare(some.inputs, some.features))
        if not np.allclose(model.scores_on(Simulator(), None, some), exact, DECOMPOSED, DECOMPOSED):
            raise ValueError(
                "The QNode's device changes its result, so its shots cannot be simulated. Put "
                "the device's noise into `noise`, or use `HoldoutBound.from_predictions`."
            )
        device = Simulator(self.shots, private_stream("records", seed, data.digest))
        with_noise = None if self.noise is None else functools.partial(noisy_tapes, self.noise)
        has_run = False

        def execute(tape: Any) -> Any:
            nonlocal has_run
            has_run = True
            return device(tape)

        scores = model.scores_on(execute, with_noise, data)
        if not has_run:
            raise ValueError("The function calls no QNode, so `shots` and `noise` act on nothing.")
        # Noise can leave a lead that is all rounding, and that is a tie.
        return losses(scores.round(12) if scale is None else scores, data.answers, scale)


class PlanRun(Run):
    """A plan's circuits. `shots` repeats the plan's own, or is None for a vote without end."""

    @property
    def device(self) -> str:
        return f"at {self.shots or 'unlimited'} shots{self.predictor.conditions(self.noise)}"

    @property
    def follows_margins(self) -> bool:
        plan = self.predictor
        return self.noise is None and plan.twirl is None and plan.can("pac-bayes")

    def certificate(self, data: Dataset, request: Request) -> AbstractCertificate:
        return self.predictor.certificate(data, request._replace(shots=self.shots), self.noise)

    def losses(self, data: Dataset, scale: float | None, seed: int) -> np.ndarray:
        if self.shots:
            return self.predictor.losses(data, scale, noise=self.noise, seed=seed)
        (chances,) = self.predictor.measurement.chances(data.inputs, self.noise)  # type: ignore[attr-defined]
        # Noise can leave a lead that is all rounding, and that is a tie.
        return 1.0 - (gaps(chances, data.labels).min(axis=1) > ROUNDING)


class ChainRun(Run):
    """The plan of a model with a stride, for chains as long as those of the data."""

    def certificate(self, data: Dataset, request: Request) -> AbstractCertificate:
        return self._plan(data).certificate(data, request, None)

    def losses(self, data: Dataset, scale: float | None, seed: int) -> np.ndarray:
        return self._plan(data).losses(data, scale, seed=seed)

    def _plan(self, data: Dataset) -> MeasurementPlan:
        length = self.predictor.aligned(data).inputs.chains.qubits
        return measurement_plan(self.predictor, self.shots or 1, length=length)


def run_of(
    predictor: Any, shots: int | None, noise: Any, symmetry: bool | Representation = True
) -> Run:
    """Without `shots`, a plan and a QNode run as many as they were written with."""
    check_noise(noise)
    if predictor.shots:
        return PlanRun(predictor, predictor.checked_shots(shots), noise)
    if shots is None and (shots := predictor.own_shots) and not predictor.can("shots"):
        raise ValueError(
            f"A layer was made from a QNode of {shots} shots, which no bound on this model covers. "
            "Make it from `qnode.func` for exact values, or use `from_qnode`."
        )
    if noise is None and shots is None:
        return Run(predictor, None)
    if noise is not None:
        predictor.require("noise")
    if hasattr(predictor, "scores_on"):
        return QNodeRun(predictor, shots, noise)
    if predictor.can("pauli plan"):
        if shots is None:
            raise ValueError("`noise` acts on the plan of a PauliReadout, which needs `shots` too.")
        return PlanRun(measurement_plan(predictor, shots), shots, noise)
    if noise is None:
        return (ChainRun if predictor.stride else Run)(predictor, shots)
    twirl = twirl_under_noise(predictor, symmetry)
    return PlanRun(measurement_plan(predictor, shots or 1, twirl=twirl), shots, noise)
