"""What the arguments `shots` and `noise` ask a bound to be about."""

import dataclasses
from typing import Any

import numpy as np

from equiqml._core import ROUNDING
from equiqml.bounds import AbstractCertificate, Request, model_certificate
from equiqml.circuits import has_stride
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan, check_noise, measurement_plan, twirl_under_noise
from equiqml.models import gaps
from groups import Representation


@dataclasses.dataclass(frozen=True)
class ModelRun:
    """A model without noise: exact, or as the majority vote of `shots`."""

    model: Any
    shots: int | None

    @property
    def device(self) -> str:
        return f"at {self.shots} shots" if self.shots else ""

    def certificate(self, data: Dataset, request: Request) -> AbstractCertificate:
        return model_certificate(self.model, data, request)

    def losses(self, data: Dataset, scale: float | None, seed: int) -> np.ndarray:
        if self.shots is None:
            return self.model.losses(data, scale)
        return measurement_plan(self.model, self.shots).losses(data, scale, seed=seed)


@dataclasses.dataclass(frozen=True)
class PlanRun:
    """A plan's circuits. `shots` repeats the plan's own, or is None for a vote without end."""

    plan: MeasurementPlan
    shots: int | None
    noise: Any

    @property
    def device(self) -> str:
        return f"at {self.shots or 'unlimited'} shots{self.plan.conditions(self.noise)}"

    def certificate(self, data: Dataset, request: Request) -> AbstractCertificate:
        return self.plan.certificate(data, request._replace(shots=self.shots), self.noise)

    def losses(self, data: Dataset, scale: float | None, seed: int) -> np.ndarray:
        if self.shots:
            return self.plan.losses(data, scale, noise=self.noise, seed=seed)
        self.plan.require("noise", data)
        (chances,) = self.plan.measurement.chances(data.inputs, self.noise)  # type: ignore[attr-defined]
        # Noise can leave a lead that is all rounding, and that is a tie.
        return 1.0 - (gaps(chances, data.labels).min(axis=1) > ROUNDING)


@dataclasses.dataclass(frozen=True)
class ChainRun:
    """The plan of a model with a stride, for chains as long as those of the data."""

    model: Any
    shots: int

    @property
    def device(self) -> str:
        return f"at {self.shots} shots"

    def certificate(self, data: Dataset, request: Request) -> AbstractCertificate:
        return self._plan(data).certificate(data, request, None)

    def losses(self, data: Dataset, scale: float | None, seed: int) -> np.ndarray:
        return self._plan(data).losses(data, scale, seed=seed)

    def _plan(self, data: Dataset) -> MeasurementPlan:
        length = self.model.aligned(data).inputs.chains.qubits
        return measurement_plan(self.model, self.shots, length=length)


def run_of(
    predictor: Any, shots: int | None, noise: Any, symmetry: bool | Representation = True
) -> ModelRun | PlanRun | ChainRun:
    check_noise(noise)
    if predictor.shots:
        return PlanRun(predictor, predictor.checked_shots(shots), noise)
    if predictor.can("pauli plan") and (shots or noise is not None):
        if shots is None:
            raise ValueError("`noise` acts on the plan of a PauliReadout, which needs `shots` too.")
        return PlanRun(measurement_plan(predictor, shots), shots, noise)
    if noise is None and shots and has_stride(predictor, None):
        return ChainRun(predictor, shots)
    if noise is None:
        return ModelRun(predictor, shots)
    predictor.require("noise")
    twirl = twirl_under_noise(predictor, symmetry)
    return PlanRun(measurement_plan(predictor, shots or 1, twirl=twirl), shots, noise)
