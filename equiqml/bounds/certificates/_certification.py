"""What every certificate, and every way of getting one, has in common."""

import abc
import dataclasses
from typing import Any, ClassVar, NamedTuple, Self

from equiqml._core import (
    AbstractResult,
    Document,
    Record,
    check_count,
    check_interval,
    confidence,
    is_vacuous,
    record_kinds,
    rounded_up,
)
from equiqml.bounds.certificates._norms import check_norm
from equiqml.bounds.certificates._symmetry import check_symmetry
from equiqml.data import Dataset, delta_after_classes
from groups import Representation

# Ends the form of a certificate whose shots are those of a plan that averages them.
AVERAGED = "averaged shots"
# A share of δ that the 2√N in Maurer's inequality leaves unspent.
_SPARE_DELTA = 0.05


class AbstractCertificate(AbstractResult):
    """With probability at least 1 − `delta` over the sample, the true error is at most `risk`."""

    # Its name in a pickled classifier. It never changes.
    record_kind: ClassVar[str]

    risk: float
    form: str
    symmetry: str | None
    samples: int
    classes: int
    delta: float
    shots: int | None

    @property
    def vacuous(self) -> bool:
        """Whether the bound promises no more than guessing does."""
        return is_vacuous(self.risk, self.classes)

    def to_dict(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "vacuous": self.vacuous}  # type: ignore[call-overload]

    def to_record(self) -> Record:
        return {"kind": self.record_kind, "state": dataclasses.asdict(self)}  # type: ignore[call-overload]

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return record_kinds(cls)[record["kind"]](**record["state"])

    @property
    def subject(self) -> str:
        """What `risk` bounds."""
        margin, device = getattr(self, "margin", 0), getattr(self, "device", "")
        if self.shots:
            rule = "plan" if self.form.endswith(AVERAGED) else "majority vote"
            return f"the true error of a {self.shots}-shot {rule}{device}"
        return "the true error" + (f" at margin {margin:g}" if margin else "") + device

    @property
    def advice(self) -> str:
        """What to do about a vacuous certificate."""
        return ""

    def _document(self) -> Document:
        used = f"with {self.symmetry}" if self.symmetry else "without symmetry"
        verdict = " That is vacuous: no better than guessing." if self.vacuous else ""
        verdict = f"{verdict} {self.advice}".rstrip()
        return [
            f"Certificate ({self.form}, {used}, N = {self.samples}): with probability at least "
            f"{confidence(self.delta)}, {self.subject} is at most {rounded_up(self.risk)}.{verdict}"
        ]


class Request(NamedTuple):
    """The arguments of `certify`."""

    margin: float
    delta: float
    symmetry: bool | Representation
    unlabelled: Any
    shots: int | None
    scale: float | None = None
    norm: str | None = None

    def checked(self) -> Self:
        return self._replace(
            margin=check_interval("margin", self.margin, 0, 1, "[]"),
            delta=check_interval("delta", self.delta, 0, 1),
            symmetry=check_symmetry(self.symmetry),
            shots=None if self.shots is None else check_count("shots", self.shots),
            norm=check_norm(self.norm),
        )


class CertificateSet(NamedTuple):
    """The certificates of a report. `BoundComparison` describes the fields."""

    certificates: tuple[AbstractCertificate, ...] = ()
    without_symmetry: AbstractCertificate | None = None
    device: AbstractCertificate | None = None
    shots_needed: int | None = None


class AbstractCertification(abc.ABC):
    """The certificate that a model was made for, with all that is needed to check it.

    A model holds it as a static field, so it must compare and hash by value. It refuses any
    argument of a request that it cannot honour.
    """

    # Its name in a model file. It never changes.
    record_kind: ClassVar[str]
    reads_norm: ClassVar[bool] = False

    @abc.abstractmethod
    def certify(self, model: Any, data: Dataset, request: Request) -> AbstractCertificate: ...

    def of_run(
        self, predictor: Any, run: Any, data: Dataset, request: Request
    ) -> AbstractCertificate:
        """The certificate of a model or plan as `run` runs it, perhaps with shots or noise."""
        return run.certificate(data, request)

    def survey(self, model: Any, data: Dataset, request: Request) -> CertificateSet:
        """Every form of the certificate that a report shows."""
        return CertificateSet((self.certify(model, data, request),))

    def delta_after_classes(self, model: Any, data: Dataset, delta: float) -> float:
        """What is left of δ, if the list of classes was read off the sample."""
        return delta_after_classes(data, delta, _SPARE_DELTA)

    def fits(self, model: Any) -> bool:
        """Whether its arrays have the shapes that the model needs. `load` asks this."""
        return True

    def to_record(self) -> Record:
        return dataclasses.asdict(self)  # type: ignore[call-overload]

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**record)
