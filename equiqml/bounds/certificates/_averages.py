"""The certificate of a plan whose totals are unbiased estimates of a model's probabilities.

Its shots are independent given the state. If they move the gap between two totals within ranges
r_i, Hoeffding's inequality treats the plan as it would a vote of 4 / Σ r_i² shots. That holds for
each model by itself, so the plan may depend on the data.
"""

import dataclasses
import functools
from typing import Any

import numpy as np

from equiqml._core import ACCUMULATED
from equiqml.bounds.certificates._certification import (
    AVERAGED,
    AbstractCertificate,
    AbstractCertification,
    Request,
)
from equiqml.bounds.certificates._shots import MARGINS, vote_error
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan, measurement_plan

# For a constant model, whose totals no shot moves.
_LEAST_SPAN = 1e-300
# Guesses at how much a certificate rises for each unit of training loss.
_LOSS_COSTS = (0.5, 1.5, 4)


def averaging_plan(model: Any, shots: int | None, noise: Any) -> MeasurementPlan | None:
    """The plan that these arguments speak of, if it is of this kind."""
    if isinstance(model, MeasurementPlan):
        return None if model.measurement.spans(model.scores) is None else model
    if getattr(model, "low_weight_space", None) is None or (shots is None and noise is None):
        return None
    if shots is None:
        raise ValueError("`noise` acts on the plan of a PauliReadout, which needs `shots` too.")
    return measurement_plan(model, shots)


def averaged_certificate(
    plan: MeasurementPlan, certification: AbstractCertification, data: Dataset, request: Request
) -> AbstractCertificate:
    shots, spans = plan.checked_shots(request.shots), plan.measurement.spans(plan.scores)
    assert plan.model is not None
    assert spans is not None
    widest = np.einsum("c,ckl->kl", np.array(plan.shots, float), np.square(spans)).max()
    tail = functools.partial(vote_error, shots=4 / max(widest, _LEAST_SPAN), classes=plan.classes)
    delta, margins = request.delta, [request.margin]
    if not request.margin:
        # The whole list is paid for, so the data may say which of it are worth a certificate.
        seen, tails = np.sort(plan.model.margins(data)), np.array([*map(tail, MARGINS)])
        losses = seen.searchsorted(MARGINS, "right") / len(seen)
        margins = sorted({float(MARGINS[(tails + cost * losses).argmin()]) for cost in _LOSS_COSTS})
        delta /= MARGINS.size

    def at(margin: float) -> Any:
        # The totals miss the probabilities by rounding, and that much is not counted on.
        exact = request._replace(margin=margin + ACCUMULATED, delta=delta, shots=None)
        found: Any = certification.certify(plan.model, data, exact)
        fields = {"risk": min(found.risk + tail(margin), 1.0), "margin": margin, "shots": shots}
        fields |= {"vote_error": tail(margin)} if hasattr(found, "vote_error") else {}
        form = f"{found.form}, {AVERAGED}"
        return dataclasses.replace(found, form=form, delta=request.delta, **fields)

    return min(map(at, margins), key=lambda certificate: certificate.risk)
