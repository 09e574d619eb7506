"""The certificate of totals that are unbiased estimates of a model's probabilities.

The shots are independent given the state. If they move the gap between two totals within ranges
r_i, Hoeffding's inequality treats them as it would a vote of 4 / Σ r_i² shots. That holds for each
model by itself, so the ranges may depend on the data.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from equiqml._core import ACCUMULATED
from equiqml.bounds.certificates._certification import AbstractCertificate, Request
from equiqml.bounds.certificates._shots import MARGINS, vote_error
from equiqml.data import Dataset

# Guesses at how much a certificate rises for each unit of training loss.
_LOSS_COSTS = (0.5, 1.5, 4)


def averaged_certificate(
    exact: Callable[[Request], Any], model: Any, data: Dataset, request: Request, votes: float
) -> AbstractCertificate:
    """For `request.shots` that are worth so many `votes`, from the `exact` model's certificates."""
    tail = functools.partial(vote_error, shots=votes, classes=model.classes)
    delta, margins = request.delta, [request.margin]
    if not request.margin:
        # The whole list is paid for, so the data may say which of it are worth a certificate.
        seen, tails = np.sort(model.margins(data)), np.array([*map(tail, MARGINS)])
        losses = seen.searchsorted(MARGINS, "right") / len(seen)
        margins = sorted({float(MARGINS[(tails + cost * losses).argmin()]) for cost in _LOSS_COSTS})
        delta /= MARGINS.size

    def at(margin: float) -> Any:
        # The totals miss the probabilities by rounding, and that much is not counted on.
        found = exact(request._replace(margin=margin + ACCUMULATED, delta=delta, shots=None))
        fields = {"risk": min(found.risk + tail(margin), 1.0), "margin": margin}
        fields |= {"vote_error": tail(margin)} if hasattr(found, "vote_error") else {}
        return dataclasses.replace(found, delta=request.delta, shots=request.shots, **fields)

    return min(map(at, margins), key=lambda certificate: certificate.risk)
