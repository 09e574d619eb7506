"""The certificate: a PAC-Bayes bound on the error of the trained model itself."""

import contextlib
import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from equiqml._core import private_stream
from equiqml.bounds.certificates._certification import (
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    Request,
)
from equiqml.bounds.certificates._exact_vote import exact_vote
from equiqml.bounds.certificates._grid import Evidence, GridPoint
from equiqml.bounds.certificates._norms import norm_of
from equiqml.bounds.certificates._shots import (
    BUDGETS,
    Majority,
    VoteBound,
    best_margin,
    shots_needed,
    vote_error,
)
from equiqml.data import Dataset
from equiqml.models import Model
from groups import TooLargeError


@dataclasses.dataclass(frozen=True, repr=False)
class Certificate(AbstractCertificate):
    """With probability at least 1 − `delta` over the sample, the true error is at most `risk`.

    Attributes:
        risk: The bound, capped at 1.
        form: "plain", "shaped noise", "learned prior" or "learned prior, shaped noise".
        symmetry: The name of the group that was counted on, or None.
        samples: N, the samples that count as evidence.
        classes: K.
        delta: The failure probability.
        margin: γ. Without `shots`, a sample whose margin is at most γ counts as an error.
        shots: S, if `risk` is that of the majority vote of S shots.
        vote_error: Hoeffding's term in `risk`. It is 0 for the exact vote, as `margin` is.
        posterior_loss: q, the empirical loss of the noisy model.
        kl: The divergence of the posterior from the prior.
        dimension: p, the dimension of the commutant. Where the classes move, that of the whole
            space of covariant effects, which takes the place of (K − 1) p.
        weight: w, the squared distance of the effects from the centre of the prior.
        purity: The mean of v, the purity of the twirled states. Where the classes move, it is
            half the variance of a gap, in units of σ².
        sigma: The scale of the noise at the best grid point, or 0 for the exact binomial bound
            on a model that is its own learned prior.
        theta: The extra margin there, in units of the noise.
        r: The width of the prior there, in units of `sigma`.
        epsilon: The cut-off of shaped noise there, or None.
        device: The noise and the twirl that `risk` is for, in words.
        norm: "frobenius" or "block", in which `weight` and `purity` are measured.
    """

    record_kind: ClassVar[str] = "pac-bayes"

    risk: float
    form: str
    symmetry: str | None
    samples: int
    classes: int
    delta: float
    margin: float
    shots: int | None
    vote_error: float
    posterior_loss: float
    kl: float
    dimension: int
    weight: float
    purity: float
    sigma: float
    theta: float
    r: float
    epsilon: float | None
    device: str = ""
    norm: str = "frobenius"


class PacBayes(AbstractCertification):
    """The default, which holds for every model that is linear in one fixed state."""

    reads_norm: ClassVar[bool] = True

    def certify(self, model: Model, data: Dataset, request: Request) -> Certificate:
        evidence = self._evidence(model, data, request.symmetry, request.unlabelled, request.norm)
        return _certificate(evidence, request.margin, request.delta, request.shots)

    def survey(self, model: Model, data: Dataset, request: Request) -> CertificateSet:
        if not (model.can("pac-bayes", data) or request.shots or request.unlabelled is not None):
            return CertificateSet()
        # From the plainest form to the one that the model was presumably trained for.
        forms = [self._evidence(model, data, request.symmetry, None)]
        if request.unlabelled is not None:
            forms.append(self._evidence(model, data, request.symmetry, request.unlabelled))
        share = request.delta / len(forms)
        certificates = tuple(_certificate(evidence, 0, share) for evidence in forms)
        control = None
        if certificates[0].symmetry is not None:
            with contextlib.suppress(TooLargeError):  # without the symmetry it needs state vectors
                control = _certificate(self._evidence(model, data, False, None), 0, share)
        return CertificateSet(certificates, control, *_on_a_device(forms[-1], request))

    def _evidence(self, model: Model, data: Dataset, *settings: Any) -> Evidence:
        model.require("pac-bayes", data)
        return Evidence.collect(model, data, *settings)


@dataclasses.dataclass(frozen=True, eq=False)
class LearnedPrior(PacBayes):
    """A model M0 trained on some rows of a dataset alone. Only the other rows are evidence."""

    record_kind: ClassVar[str] = "learned-prior"

    # The blocks of the centred effects of M0, one (K − 1, m, m) array for each irrep.
    effects: Sequence[np.ndarray]
    # Earlier releases listed the rows. Now `drawn_rows` draws `count` of them again.
    rows: np.ndarray | None
    seed: int
    data_digest: str
    # Earlier releases spent all of δ on the grid.
    binomial_share: float = 0.0
    count: int = 0

    def _evidence(self, model: Model, data: Dataset, *settings: Any) -> Evidence:
        if data.digest != self.data_digest:
            raise ValueError(
                "This model has a learned prior, so its certificate holds only on the very data "
                "that `fit` was given, in the same order. For other data use `holdout_bound`, or "
                "forget the prior with `fit(model, data, steps=0)`."
            )
        rows = self.drawn_rows(data, self.count, self.seed) if self.rows is None else self.rows
        unseen = np.setdiff1d(np.arange(len(data)), rows)
        evidence = Evidence.collect(model, data, *settings, prior=self.effects, rows=unseen)
        return dataclasses.replace(evidence, binomial_share=self.binomial_share)

    @staticmethod
    def drawn_rows(data: Dataset, count: int, seed: int) -> np.ndarray:
        """The rows on which a prior is learned."""
        order = private_stream("rows of a prior", seed, data.digest).permutation(len(data))
        return np.sort(order[:count])

    def fits(self, model: Model) -> bool:
        shapes = [block.shape for block in model.commutant.unstack(model.centred_effects())]
        is_shaped = [np.shape(block) for block in self.effects] == shapes
        has_rows = self.count > 0 if self.rows is None else np.ndim(self.rows) == 1
        return is_shaped and has_rows and 0 <= self.binomial_share < 1

    def __str__(self) -> str:
        return f"prior learned from {self.count if self.rows is None else len(self.rows)} samples"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LearnedPrior) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @functools.cached_property
    def _digest(self) -> str:
        arrays = b"".join(np.asarray(a, complex).tobytes() for a in (self.rows, *self.effects))
        settings = f"{self.seed} {self.data_digest} {self.binomial_share} {self.count}"
        return hashlib.sha256(arrays + settings.encode()).hexdigest()


def _on_a_device(evidence: Evidence, request: Request) -> tuple[Certificate | None, int | None]:
    """The certificate at the shots asked for or else needed, and the shots needed."""

    @functools.cache
    def point(shots: int, delta: float) -> GridPoint:
        return exact_vote(evidence, Majority(shots, evidence.classes, evidence.digest), delta)

    delta = request.delta
    needed = shots_needed(lambda *a: point(*a).bound, evidence.bound, delta)
    if request.shots:
        return _certificate(evidence, 0, delta, request.shots), needed
    if needed is None:
        return None, None
    return _at_point(evidence, point(needed, delta / len(BUDGETS)), 0, delta, needed), needed


def _certificate(
    evidence: Evidence, margin: float, delta: float, shots: int | None = None
) -> Certificate:
    if margin or not shots:
        return _at_point(evidence, evidence.best(margin, delta), margin, delta, shots)
    # The exact vote and Hoeffding's form each get half of δ.
    vote = Majority(shots, evidence.classes, evidence.digest)
    point = exact_vote(evidence, vote, delta / 2)
    best = best_margin(evidence.bound, vote, delta / 2, VoteBound(point.bound, 0.0, delta / 2, 0.0))
    point = evidence.best(best.margin, best.delta) if best.margin else point
    return _at_point(evidence, point, best.margin, delta, shots)


def _at_point(
    evidence: Evidence, point: GridPoint, margin: float, delta: float, shots: int | None
) -> Certificate:
    tail = vote_error(margin, shots, evidence.classes) if shots and margin else 0.0
    forms = ["learned prior"] * evidence.learned_prior + ["shaped noise"] * evidence.shaped
    space = evidence.commutant
    return Certificate(
        risk=min(point.bound + tail, 1.0),
        form=", ".join(forms) or "plain",
        symmetry=None if space.symmetry is None else space.symmetry.group.title,
        samples=len(evidence.gaps),
        classes=evidence.classes,
        delta=delta,
        margin=margin,
        shots=shots,
        vote_error=tail,
        posterior_loss=point.posterior_loss,
        kl=point.kl,
        dimension=(space.moves or space).dimension,
        weight=evidence.weight,
        purity=evidence.purity,
        sigma=point.sigma,
        theta=point.theta,
        r=1.0 if evidence.shaped else 2 ** (point.level / 2),
        epsilon=4**-point.level if evidence.shaped else None,
        norm=norm_of(space),
    )
