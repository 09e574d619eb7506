"""The errors that a device would make, for the hold-out bound."""

from typing import Any

import numpy as np

from equiqml._core import ROUNDING
from equiqml.bounds.certificates._averages import averaging_plan
from equiqml.bounds.certificates._certification import conditions
from equiqml.bounds.certificates._symmetry import device_symmetry
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan, check_noise, measurement_plan
from equiqml.models import gaps, losses


def on_device(model: Any, shots: int | None, noise: Any) -> tuple[MeasurementPlan, bool]:
    """The plan that runs a model, and whether its shots are finite."""
    check_noise(noise)
    model = averaging_plan(model, shots, noise) or model
    if isinstance(model, MeasurementPlan):
        model.checked_shots(shots)
        return model, True
    plan = measurement_plan(model, 1 if shots is None else shots, method="gates")
    if noise is not None and (twirl := device_symmetry(model, True)) is not None:
        plan = measurement_plan(model, sum(plan.shots), method="gates", twirl=twirl)
    return plan, shots is not None


def device_losses(
    plan: MeasurementPlan, counts_shots: bool, test: Dataset, noise: Any, seed: int
) -> tuple[np.ndarray, str]:
    """(N,): 1 for each error or tie; and in words, what made them."""
    under = "the given noise" if noise is not None else str(plan.trained_for)
    words = conditions(under, plan.twirl.group.title if plan.twirl else None)
    if counts_shots:
        # A state with its record is one independent sample.
        found = losses(plan.sampled_totals(test.inputs, noise, seed), test.labels, None)
        return found, f"at {sum(plan.shots)} shots{words}"
    (chances,) = plan.measurement.chances(test.inputs, noise)  # type: ignore[attr-defined]
    # Noise can leave a lead that is all rounding, and that is a tie.
    return 1.0 - (gaps(chances, test.labels).min(axis=1) > ROUNDING), f"at unlimited shots{words}"
