"""The split that `learn` remembers, and the bound from the rows that it held out."""

import dataclasses
from typing import Any, ClassVar, Self

from equiqml._core import Document, confidence, private_stream, rounded_up
from equiqml.bounds import (
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    HoldoutBound,
    Request,
)
from equiqml.data import Dataset, independent, split_rows, stale_in_split
from equiqml.devices import run_of
from equiqml.models import AbstractModel, matched

_ELSEWHERE = "For fresh samples, use `holdout_bound(model, test)`."


@dataclasses.dataclass(frozen=True, repr=False)
class SplitBound(AbstractCertificate):
    """The hold-out bound on the rows that `learn` kept out of training.

    Attributes:
        risk: With probability at least 1 − `delta`, the true error is at most this. For targets it
            bounds the true mean of min(1, (residual / `scale`)²).
        bounded: What `risk` bounds, in words, with any shots and noise.
        errors: The errors and ties on those rows, or the sum of that loss.
        samples: How many rows were held out, but for copies of training rows that it gets right.
        trained_on: How many others there were.
        candidates: How many models were compared on the held-out rows. Each had an equal share of
            `delta`.
        classes: K, the dimension of a target state, or None for real-valued targets.
        delta: The failure probability.
        symmetry: The name of the group that the model respects, or None.
        scale: The scale of the clipped loss, or None for classes.
        margin: A sample whose margin is at most this counts as an error.
        shots: The shots for each prediction, or None for exact probabilities.
    """

    record_kind: ClassVar[str] = "held-out"

    risk: float
    bounded: str
    errors: float
    samples: int
    trained_on: int
    candidates: int
    classes: Any
    delta: float
    symmetry: str | None
    scale: float | None
    margin: float
    shots: int | None
    form: str = "hold-out"

    @property
    def subject(self) -> str:
        return self.bounded

    def _document(self) -> Document:
        return [
            f"Hold-out bound ({self.samples} of {self.samples + self.trained_on} samples): with "
            f"probability at least {confidence(self.delta)}, {self.subject} is at most "
            f"{rounded_up(self.risk)}.{' That is vacuous: no better than guessing.' * self.vacuous}"
        ]


@dataclasses.dataclass(frozen=True)
class HeldOut(AbstractCertification):
    """A model or a plan that has seen only the training side of a split of some data."""

    record_kind: ClassVar[str] = "held-out"

    data_digest: str
    test_share: float
    seed: int
    candidates: int
    scale: float | None
    symmetry: str | None
    # The model's `checksum`, which shows whether it has changed since.
    checksum: float

    @classmethod
    def of(cls, model: AbstractModel, data: Dataset, **fields: Any) -> Self:
        return cls(data_digest=data.digest, checksum=_checksum(model, data)[0], **fields)

    def certify(self, model: AbstractModel, data: Dataset, request: Request) -> SplitBound:
        return self.of_run(model, run_of(model, request.shots, None), data, request)

    def survey(self, model: AbstractModel, data: Dataset, request: Request) -> CertificateSet:
        exact = self.certify(model, data, request._replace(shots=None))
        device = self.certify(model, data, request) if request.shots else None
        return CertificateSet((exact,), device=device)

    def of_run(self, predictor: Any, run: Any, data: Dataset, request: Request) -> SplitBound:
        if request.unlabelled is not None or request.norm or (request.margin and run.device):
            raise ValueError(
                "The bound of `learn` counts errors on held-out rows, so leave out `unlabelled` "
                "and `norm`, and with shots or noise also `margin`."
            )
        data = self._verified(predictor, data)
        scale = data.checked_scale(self.scale if request.scale is None else request.scale)
        if request.margin:
            losses = ~(predictor.margins(data) > request.margin)
        else:
            losses = run.losses(data, scale, self.seed)
        train, test = split_rows(data, self.test_share, self.seed)
        stale = stale_in_split(data, predictor.fingerprints(data), train, test)
        found = HoldoutBound.of_losses(
            losses[test], data, request.delta / self.candidates, scale, stale
        )
        at_margin = f"at margin {request.margin:g}" if request.margin else ""
        return SplitBound(
            risk=found.risk,
            bounded=f"{found.subject} {run.device or at_margin}".rstrip(),
            errors=found.errors,
            samples=found.samples,
            trained_on=len(train),
            candidates=self.candidates,
            classes=predictor.outcomes,
            delta=request.delta,
            symmetry=self.symmetry,
            scale=scale,
            margin=request.margin,
            shots=run.shots,
        )

    def delta_after_classes(self, model: AbstractModel, data: Dataset, delta: float) -> float:
        return delta  # The split leaves every class a training row.

    def fits(self, model: AbstractModel) -> bool:
        return 0 < self.test_share < 1 <= self.candidates

    def __str__(self) -> str:
        return f"{self.test_share:.0%} of its data held out"

    def _verified(self, predictor: Any, data: Dataset) -> Dataset:
        """The rows that were split, once they and the model are known to be the same."""
        model = predictor.model if predictor.shots else predictor
        data = predictor.aligned(data)
        if data.digest != self.data_digest:
            data = independent(data, model.commutant if model and model.can("effects") else None)
        if data.digest != self.data_digest:
            raise ValueError(
                "This model is bounded on the rows that `learn` held out, so it needs the very "
                f"data that `learn` was given, in the same order. {_ELSEWHERE}"
            )
        if model is not None:
            found, tolerance = _checksum(model, data)
            if not abs(found - self.checksum) <= tolerance:
                raise ValueError(
                    "The model has changed since `learn` made it, so it may have seen the rows "
                    f"that were held out. Call `learn` again. {_ELSEWHERE}"
                )
        return data


def _checksum(model: AbstractModel, data: Dataset) -> tuple[float, float]:
    """A generic mean of the scores, which outlives the layout of the parameters; its tolerance."""
    model, data = matched(model, data)
    scores = model.scores(model.prepare(data.inputs, data.features))
    weights = private_stream("checksum").bit_generator.random_raw(scores.shape) / 2.0**64
    return float((weights * scores).mean()), 1e-8 * scores.std() + 1e-13 * (1 + abs(scores).max())
