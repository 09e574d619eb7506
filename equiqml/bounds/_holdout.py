"""The hold-out bound."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import scipy.special

from equiqml._core import check_interval, warn
from equiqml.data import Dataset, Fingerprints, copied_rows
from equiqml.models import Model, require_model

_FRESH = "A hold-out bound needs fresh samples."
_SOURCES = {"training": "the training data", "unlabelled": "the `unlabelled` states"}


@dataclasses.dataclass(frozen=True)
class HoldoutBound:
    """`errors` mistakes in `samples`: with probability 1 − `delta` the true error is ≤ `risk`."""

    risk: float
    errors: int
    samples: int
    delta: float

    @classmethod
    def from_predictions(cls, predictions: Any, labels: Any, delta: float = 0.05) -> Self:
        """The bound for predictions from anywhere, such as a device.

        Nothing can check here that the samples are independent and played no part in training.

        >>> eq.HoldoutBound.from_predictions([0, 1, 1, 1], [0, 1, 0, 1]).errors
        1
        """
        predictions, labels = np.asarray(predictions), np.asarray(labels)
        if predictions.ndim != 1 or predictions.shape != labels.shape or labels.size == 0:
            raise ValueError(
                "`predictions` and `labels` must each list one class for every sample, but have "
                f"the shapes {predictions.shape} and {labels.shape}."
            )
        kinds = {array.dtype.kind for array in (predictions, labels)}
        if kinds & set("US") and kinds & set("biuf"):
            raise TypeError("`predictions` and `labels` must both be words, or both be numbers.")
        return cls._counted(predictions == labels, check_interval("delta", delta, 0, 1))

    @classmethod
    def _counted(cls, right: np.ndarray, delta: float) -> Self:
        correct = int(right.sum())
        errors = len(right) - correct
        risk = scipy.special.betainccinv(errors + 1, correct, delta) if correct else 1.0
        # The inversion gives NaN for some δ below 1e-100.
        return cls(float(np.fmin(risk, 1.0)), errors, len(right), delta)


def holdout_bound(model: Model, test: Dataset, delta: float = 0.05) -> HoldoutBound:
    """The exact binomial (Clopper–Pearson) bound on the true error of any model.

    `test` must be independent draws that played no part in training or in choosing the model.
    A tie counts as an error. The model remembers the rows of every `fit`. Test data that repeats
    them far more than chance allows is refused; where only a few do, they earn no credit.
    """
    return holdout_beyond(require_model(model).seen, model, test, delta)


def holdout_beyond(
    seen: Iterable[Fingerprints], model: Model, test: Dataset, delta: float
) -> HoldoutBound:
    delta = check_interval("delta", delta, 0, 1)
    test = model.aligned(test, "test")
    stale = stale_rows(seen, model, test)
    right = model.margins(test) > 0
    if stale.any():
        warn(
            f"{stale.sum()} rows of `test` repeat what the model was trained on, far more than "
            "chance allows. Those that it gets right are left out of the hold-out bound.",
        )
    # Some of them may be fresh after all, so their errors stay.
    return HoldoutBound._counted(right[~(stale & right)], delta)


def stale_rows(seen: Iterable[Fingerprints], model: Model, test: Dataset) -> np.ndarray:
    """Which rows of `test` copy a `seen` sample. Raises if many do."""
    rows = model.fingerprints(test)
    stale = np.zeros(len(test), dtype=bool)
    for sample in seen:
        # The digest leaves out the features, in which alone re-uploaded samples may differ.
        if sample.digest == test.digest and not (model.reuploads and sample.keys):
            raise ValueError(f"`test` is the data that the model was fitted on. {_FRESH}")
        message = f"`test` repeats {_SOURCES[sample.role]} far more than chance allows. {_FRESH}"
        if sample.role == "training":
            stale |= copied_rows(sample.views(rows), message)[1]
        else:  # unlabelled states need not be independent draws, but the test data must
            stale |= copied_rows(rows.views(sample), message)[0]
    return stale
