"""The compression certificate, which is verified by picking the rows again."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from equiqml._core import Record
from equiqml.bounds import (
    BUDGETS,
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    Majority,
    Request,
    VoteBound,
    by_drawn_margins,
    counted_vote,
    shots_needed,
)
from equiqml.data import Dataset
from equiqml.learners._picking import Recipe, Stop, pick
from equiqml.models import Model
from groups import Representation

# How far, in operator norm, the model's effects may lie from those of the second run.
_TOLERANCE = 1e-9
_FORGET = "For the PAC-Bayes certificate, forget the picks with `fit(model, data, steps=0)`."


@dataclasses.dataclass(frozen=True, repr=False)
class CompressionCertificate(AbstractCertificate):
    """With probability at least 1 − `delta` over the sample, the true error is at most `risk`.

    Attributes:
        risk: The bound, capped at 1.
        form: "compression".
        symmetry: The name of the group that the learner used, or None.
        samples: n, the samples that count as evidence: all but those for pre-training.
        classes: K.
        delta: The failure probability.
        margin: γ. Without `shots`, a sample whose margin is at most γ counts as an error.
        shots: S, if `risk` is that of the majority vote of S shots.
        vote_error: Hoeffding's term in `risk`. It is 0 for the exact vote, as `margin` is.
        picks: How many of the n samples the learner was given.
        violations: How many of the others count as errors.
        share: The share of `delta` that this stop of the picking had.
    """

    record_kind: ClassVar[str] = "compression"

    risk: float
    form: str
    symmetry: str | None
    samples: int
    classes: int
    delta: float
    margin: float
    shots: int | None
    vote_error: float
    picks: int
    violations: int
    share: float


@dataclasses.dataclass(frozen=True)
class Compression(AbstractCertification):
    """How `pick_to_learn` made a model, and the rows that it picked."""

    record_kind: ClassVar[str] = "compression"

    recipe: Recipe
    picks: tuple[int, ...]
    data_digest: str

    def certify(self, model: Model, data: Dataset, request: Request) -> CompressionCertificate:
        return self._verified(model, data, request).certificate(request)

    def survey(self, model: Model, data: Dataset, request: Request) -> CertificateSet:
        run = self._verified(model, data, request)
        exact = request._replace(margin=0.0, shots=None)
        needed = shots_needed(lambda *a: run.vote(*a).risk, run.bound, request.delta)
        device = run.certificate(request._replace(margin=0.0)) if request.shots else None
        if needed and not device:
            paid = run.vote(needed, request.delta / len(BUDGETS))
            device = run.certificate(request._replace(shots=needed), paid)
        return CertificateSet((run.certificate(exact),), None, device, needed)

    def __str__(self) -> str:
        free = self.recipe.pretrain_rows
        return f"{len(self.picks)} picks" + f" after pre-training on {free} samples" * bool(free)

    def to_record(self) -> Record:
        return vars(self) | {"recipe": self.recipe._asdict()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(Recipe(**record["recipe"]), tuple(record["picks"]), record["data_digest"])

    def _verified(self, model: Model, data: Dataset, request: Request) -> "_VerifiedRun":
        _refuse_unusable(model, request)
        if data.digest != self.data_digest:
            raise ValueError(
                "The compression certificate holds only on the very data that `pick_to_learn` "
                f"was given, in the same order. For other data use `holdout_bound`. {_FORGET}"
            )
        commutant = model.commutant
        stop = pick(commutant, data, model.classes, self.recipe)
        pairs = zip(
            stop.effects(commutant), commutant.unstack(model.centred_effects()), strict=True
        )
        # Summed over the classes, this also bounds the miss of the last effect.
        spectra = commutant.spectra([a[:-1] - b for a, b in pairs])
        miss = max(np.abs(values).max(axis=1).sum() for values in spectra)
        if tuple(stop.picks) != self.picks or not miss <= _TOLERANCE:
            raise ValueError(
                "Running `pick_to_learn` again does not give this model, so the compression "
                f"certificate does not hold for it. Were its parameters changed? {_FORGET}"
            )
        return _VerifiedRun(model, stop, model.margins(data)[stop.others])


@dataclasses.dataclass(frozen=True)
class _VerifiedRun:
    model: Model
    stop: Stop
    margins: np.ndarray

    def violations(self, margin: Any) -> int:
        # The margins of the two runs differ by at most twice the tolerance. Allowing for that
        # twice, here and on fresh samples, makes the bound hold for the model as it is.
        return int((self.stop.violated | (self.margins <= margin + 4 * _TOLERANCE)).sum())

    def bound(self, margin: Any, delta: float) -> float:
        return self.stop.bound(self.violations(margin), delta)

    def vote(self, shots: int, delta: float) -> VoteBound:
        # The picks never depend on the draws, so it is all one which rows they are dealt to.
        vote = Majority(shots, self.model.classes)
        return by_drawn_margins(self.bound, len(self.margins), vote, delta)

    def certificate(
        self, request: Request, found: VoteBound | None = None
    ) -> CompressionCertificate:
        shots, classes = request.shots, self.model.classes
        vote, rows = Majority(shots, classes) if shots else None, len(self.margins)
        found = found or counted_vote(self.bound, rows, request.margin, vote, request.delta)
        decomposition = self.model.commutant.decomposition
        return CompressionCertificate(
            risk=min(found.risk, 1.0),
            form="compression",
            symmetry=None if decomposition is None else decomposition.rep.group.title,
            samples=self.stop.samples,
            classes=classes,
            delta=request.delta,
            margin=found.listed_margin,
            shots=shots,
            vote_error=found.tail,
            picks=len(self.stop.picks),
            violations=self.violations(found.margin),
            share=self.stop.share,
        )


def _refuse_unusable(model: Model, request: Request) -> None:
    if request.unlabelled is not None:
        raise ValueError(f"The compression certificate has no use for `unlabelled`. {_FORGET}")
    if request.scale is not None:
        raise ValueError("`scale` is for real-valued targets, but this model has classes.")
    asked = request.symmetry
    if isinstance(asked, Representation) and not asked.is_trivial:
        is_own = asked == model.layers[0].rep_in
    else:
        is_own = model.commutant.decomposition is None or (
            not isinstance(asked, Representation) and bool(asked)
        )
    if not is_own:
        raise ValueError(
            "The compression certificate counts on the symmetry that `pick_to_learn` was given, "
            f"so `symmetry` cannot name another. Pass that one to `pick_to_learn`. {_FORGET}"
        )
