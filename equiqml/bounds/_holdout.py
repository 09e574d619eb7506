"""The hold-out bound."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from equiqml._core import AbstractResult, Document, check_interval, confidence, rounded_up
from equiqml.bounds._binomial import binomial_bound
from equiqml.bounds._kl import kl_inverse
from equiqml.data import Dataset, Fingerprints, fresh_rows
from equiqml.models import AbstractModel, checked_scale, losses


@dataclasses.dataclass(frozen=True, repr=False)
class HoldoutBound(AbstractResult):
    """`errors` mistakes in `samples`: with probability 1 − `delta` the true error is ≤ `risk`.

    For real-valued targets, `errors` is the sum of min(1, (residual / `scale`)²), and `risk` bounds
    the true mean of that loss. `device` names the shots and the noise, if the bound is for any.
    """

    risk: float
    errors: float
    samples: int
    delta: float
    scale: float | None = None
    device: str = ""

    @classmethod
    def from_predictions(
        cls, predictions: Any, labels: Any, delta: float = 0.05, *, scale: float | None = None
    ) -> Self:
        """The bound for predictions from anywhere, such as a device. Real values need `scale`.

        Nothing can check here that the samples are independent and played no part in training.

        >>> eq.HoldoutBound.from_predictions([0, 1, 1, 1], [0, 1, 0, 1]).errors
        1
        """
        predictions, labels = np.asarray(predictions), np.asarray(labels)
        axes = 1 if scale is None else 2
        if not 0 < labels.ndim <= axes or predictions.shape != labels.shape or labels.size == 0:
            raise ValueError(
                "`predictions` and `labels` must each list one class for every sample, but have "
                f"the shapes {predictions.shape} and {labels.shape}."
            )
        delta = check_interval("delta", delta, 0, 1)
        if scale is not None:
            scale = check_interval("scale", scale, 0, np.inf)
            found = losses(predictions.reshape(len(labels), -1), labels, scale)
            return cls._of(found.sum(), len(labels), delta, scale)
        kinds = {array.dtype.kind for array in (predictions, labels)}
        if kinds & set("US") and kinds & set("biuf"):
            raise TypeError("`predictions` and `labels` must both be words, or both be numbers.")
        if any(a.dtype.kind == "f" and (a % 1 > 0).any() for a in (predictions, labels)):
            raise ValueError("Classes are whole numbers or words. For real values, pass `scale`.")
        return cls._of((predictions != labels).sum(), len(labels), delta)

    def _document(self) -> Document:
        subject = f"{true_loss(self.scale)} {self.device}".rstrip()
        return [
            f"Hold-out bound ({self.samples} samples): with probability at least "
            f"{confidence(self.delta)}, {subject} is at most {rounded_up(self.risk)}."
        ]

    @classmethod
    def _of(cls, total: float, count: int, delta: float, scale: float | None = None) -> Self:
        if scale is not None:
            risk = kl_inverse(total / count, -np.log(delta) / count)
            return cls(float(risk), float(total), count, delta, scale)
        return cls(binomial_bound(int(total), count, delta), int(total), count, delta)


def true_loss(scale: float | None) -> str:
    """What a bound is about, in words."""
    return (
        "the true error" if scale is None else f"the true mean of min(1, (residual / {scale:g})²)"
    )


def scale_for(model: AbstractModel, data: Dataset, scale: float | None) -> float | None:
    """The scale of the clipped loss: the one given, or else the one that `quantise` was given."""
    remembered = getattr(model.certification, "scale", None)
    return checked_scale(remembered if scale is None else scale, data)


def holdout_beyond(
    seen: Iterable[Fingerprints],
    model: Any,
    test: Dataset,
    delta: float,
    scale: float | None = None,
    *,
    losses: Callable[[Dataset, float | None], np.ndarray] | None = None,
) -> HoldoutBound:
    """`losses` stands in for the model's own, where a device runs it."""
    delta = check_interval("delta", delta, 0, 1)
    test = model.aligned(test, "test")
    scale = scale_for(model, test, scale)
    test, stale = fresh_rows(test, seen, model.fingerprints)
    found = (losses or model.losses)(test, scale)
    # Some stale rows may be fresh after all, so their losses stay, as so many total misses.
    samples = int((~stale).sum() + found[stale].sum())
    return HoldoutBound._of(min(found.sum(), samples), samples, delta, scale)


def stale_rows(seen: Iterable[Fingerprints], model: Any, test: Dataset) -> None:
    fresh_rows(test, seen, model.fingerprints)
