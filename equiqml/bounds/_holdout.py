"""The hold-out bound."""

import dataclasses
from typing import Any, Self

import numpy as np

from equiqml._core import AbstractResult, Document, check_interval, confidence, rounded_up
from equiqml.bounds._binomial import binomial_bound
from equiqml.bounds._kl import kl_inverse
from equiqml.data import Dataset
from equiqml.models import losses


@dataclasses.dataclass(frozen=True, repr=False)
class HoldoutBound(AbstractResult):
    """`errors` mistakes in `samples`: with probability 1 − `delta` the true error is ≤ `risk`.

    For real-valued targets, `errors` is the sum of min(1, (residual / `scale`)²), and `risk` bounds
    the true mean of that loss. `device` names the shots and the noise, if the bound is for any.
    `loss` is "error", "clipped square", "share of wrong labels" or "infidelity".
    """

    risk: float
    errors: float
    samples: int
    delta: float
    scale: float | None = None
    device: str = ""
    loss: str = "error"

    @classmethod
    def from_predictions(
        cls, predictions: Any, labels: Any, delta: float = 0.05, *, scale: float | None = None
    ) -> Self:
        """The bound for predictions from anywhere, such as a device. Real values need `scale`.

        For several labels (N, L), it is on the share of wrong labels.
        Nothing can check here that the samples are independent and played no part in training.

        >>> eq.HoldoutBound.from_predictions([0, 1, 1, 1], [0, 1, 0, 1]).errors
        1
        """
        predictions, labels = np.asarray(predictions), np.asarray(labels)
        if not 0 < labels.ndim <= 2 or predictions.shape != labels.shape or labels.size == 0:
            raise ValueError(
                "`predictions` and `labels` must each list one class for every sample, but have "
                f"the shapes {predictions.shape} and {labels.shape}."
            )
        delta = check_interval("delta", delta, 0, 1)
        if scale is not None:
            scale = check_interval("scale", scale, 0, np.inf)
            found = losses(predictions.reshape(len(labels), -1), labels, scale)
            return cls._of(found.sum(), len(labels), delta, "clipped square", scale)
        kinds = {array.dtype.kind for array in (predictions, labels)}
        if kinds & set("US") and kinds & set("biuf"):
            raise TypeError("`predictions` and `labels` must both be words, or both be numbers.")
        if any(a.dtype.kind == "f" and (a % 1 > 0).any() for a in (predictions, labels)):
            raise ValueError("Classes are whole numbers or words. For real values, pass `scale`.")
        wrong = (predictions != labels).reshape(len(labels), -1)
        if wrong.shape[1] == 1:
            return cls._of(wrong.sum(), len(labels), delta)
        if len(values := np.unique(labels)) == 2 and ((labels == values[1]).sum(1) == 1).all():
            raise ValueError("`labels` are one-hot rows. Pass the `argmax(axis=1)` of both arrays.")
        return cls._of(wrong.mean(axis=1).sum(), len(labels), delta, "share of wrong labels")

    @property
    def subject(self) -> str:
        """What is bounded, in words."""
        own = f"the true {self.loss}" if self.scale is None else true_loss(self.scale)
        return f"{own} {self.device}".rstrip()

    def _document(self) -> Document:
        return [
            f"Hold-out bound ({self.samples} samples): with probability at least "
            f"{confidence(self.delta)}, {self.subject} is at most {rounded_up(self.risk)}."
        ]

    # The rest serves the other packages, and is no part of the public interface.

    @classmethod
    def of_losses(
        cls,
        losses: np.ndarray,
        data: Dataset,
        delta: float,
        scale: float | None,
        stale: Any = False,
    ) -> Self:
        """From the losses of fresh rows, which have answers of the kind that `data` has."""
        kinds = {
            "clipped square": data.targets is not None,
            "infidelity": data.labels is None,
            "share of wrong labels": np.ndim(data.labels) > 1,
        }
        # Some stale rows may be fresh after all, so their losses stay, as so many total misses.
        samples = int(np.where(stale, losses, 1).sum())
        loss = next(filter(kinds.get, kinds), "error")
        return cls._of(min(losses.sum(), samples), samples, delta, loss, scale)

    @classmethod
    def _of(
        cls, total: float, count: int, delta: float, loss: str = "error", scale: float | None = None
    ) -> Self:
        if loss == "error":
            return cls(binomial_bound(int(total), count, delta), int(total), count, delta)
        risk = kl_inverse(total / count, -np.log(delta) / count)
        return cls(float(risk), float(total), count, delta, scale, loss=loss)


def true_loss(scale: float | None) -> str:
    """What a bound is about, in words."""
    return (
        "the true error" if scale is None else f"the true mean of min(1, (residual / {scale:g})²)"
    )
