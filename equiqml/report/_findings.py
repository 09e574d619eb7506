"""Every number about one model, from which its sentences, tables and plot are made."""

import dataclasses

from equiqml.bounds import (
    AbstractCertificate,
    ComparisonTerm,
    HoldoutBound,
    LayerwiseBound,
    LayerwiseCertificate,
)
from equiqml.models import Model
from equiqml.report._invariance import Invariance
from equiqml.report._provenance import Provenance

FORMALISM_NAMES = {"equivariant": "equivariant", "ptm": "PTM", "pm": "PM"}


@dataclasses.dataclass(frozen=True, repr=False)
class Findings:
    """`BoundComparison` describes the fields."""

    model: Model
    samples: int
    delta: float
    train_error: float
    layerwise: dict[str, LayerwiseBound]
    unavailable: dict[str, str]
    terms: tuple[ComparisonTerm, ...]
    certificates: tuple[AbstractCertificate, ...]
    without_symmetry: AbstractCertificate | None
    device: AbstractCertificate | None
    shots_needed: int | None
    holdout: HoldoutBound | None
    provenance: Provenance
    shots: int | None = None
    scale: float | None = None
    vote_errors: dict[str, float] = dataclasses.field(default_factory=dict)
    layerwise_certificates: dict[str, LayerwiseCertificate] = dataclasses.field(
        default_factory=dict
    )
    invariance: Invariance | None = None
    uncertified: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def certificate(self) -> AbstractCertificate | None:
        """The best of `certificates`, which holds with probability at least 1 − δ."""
        return min(self.certificates, key=lambda certificate: certificate.risk, default=None)

    @property
    def test_error(self) -> float | None:
        return self.holdout.errors / self.holdout.samples if self.holdout else None

    @property
    def errors(self) -> dict[str, float | None]:
        """The measured errors by name: those of the vote, if shots were asked for."""
        exact = {"training error": self.train_error, "test error": self.test_error}
        return {name: self.vote_errors.get(name) for name in exact} if self.shots else exact

    @property
    def guarantees(self) -> dict[str, float | None]:
        """The same for the bounds. The hold-out bound says nothing of a vote."""
        quoted = (self.device, None) if self.shots else (self.certificate, self.holdout)
        risks = (bound.risk if bound else None for bound in quoted)
        return dict(zip(("certificate", "hold-out bound"), risks, strict=True))
