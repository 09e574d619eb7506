"""The certificate: a PAC-Bayes bound on the error of the trained model itself."""

import dataclasses
from typing import Any

from equiqml._checks import check_count, check_interval
from equiqml._rounding import confidence, rounded_up
from equiqml.bounds._certificate_grid import Evidence
from equiqml.bounds._shots import best_margin, vote_error
from equiqml.data._dataset import Dataset
from equiqml.models._model import Model
from groups import Representation


@dataclasses.dataclass(frozen=True)
class Certificate:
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
        vote_error: The part of `risk` that is due to finite shots.
        posterior_loss: q, the empirical loss of the noisy model.
        kl: The divergence of the posterior from the prior.
        dimension: p, the dimension of the commutant.
        weight: w, the squared distance of the effects from the centre of the prior.
        purity: The mean of v, the purity of the twirled states.
        sigma: The scale of the noise at the best grid point.
        theta: The extra margin there, in units of the noise.
        r: The width of the prior there, in units of `sigma`.
        epsilon: The cut-off of shaped noise there, or None.
    """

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

    @property
    def vacuous(self) -> bool:
        """Whether the bound promises no more than guessing does."""
        return self.risk >= 1 - 1 / self.classes

    def to_dict(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "vacuous": self.vacuous}

    def __str__(self) -> str:
        used = f"with {self.symmetry}" if self.symmetry else "without symmetry"
        subject = "the true error"
        if self.shots:
            subject += f" of a {self.shots}-shot majority vote"
        elif self.margin:
            subject += f" at margin {self.margin:g}"
        verdict = " That is vacuous: no better than guessing." if self.vacuous else ""
        return (
            f"Certificate ({self.form}, {used}, N = {self.samples}): with probability at least "
            f"{confidence(self.delta)}, {subject} is at most {rounded_up(self.risk)}.{verdict}"
        )


def certify(
    model: Model,
    data: Dataset,
    margin: float = 0,
    delta: float = 0.05,
    symmetry: bool | Representation = True,
    unlabelled: Any = None,
    shots: int | None = None,
) -> Certificate:
    """Bound the true error of `model` from its own training data.

    The samples must be independent draws, and the encoding, the symmetry and these arguments
    must be chosen without looking at them. To take the best of L certificates, divide `delta` by L.

    Args:
        model: Any model that does not re-upload its data. One with a learned prior needs the very
            data it was fitted on, and counts only the samples that the prior has not seen.
        data: The training data.
        margin: Count a sample as an error unless f_y exceeds every other f_k by more than this.
        delta: The probability, over the sample, that the bound fails.
        symmetry: True for the model's own, if its readout respects it; False to ignore it; or a
            `Representation` of the input register, with which the model must commute.
        unlabelled: States drawn independently of `data`, to shape the noise.
        shots: Bound the most frequent class in this many shots, instead of the exact model. With
            `margin=0` the margin is picked from a fixed list, which is paid for.

    >>> data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    >>> group = eq.symmetric(4)
    >>> model = eq.fit(eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))]), data)
    >>> eq.certify(model, data).risk < 0.2
    True
    """
    margin = check_interval("margin", margin, 0, 1, "[]")
    delta = check_interval("delta", delta, 0, 1)
    shots = None if shots is None else check_count("shots", shots)
    return certificate_from(
        Evidence.collect(model, data, symmetry, unlabelled), margin, delta, shots
    )


def certificate_from(
    evidence: Evidence, margin: float, delta: float, shots: int | None = None
) -> Certificate:
    if shots and not margin:
        margin, point = best_margin(evidence, shots, delta)
    else:
        point = evidence.best(margin, delta)
    tail = vote_error(margin, shots, evidence.classes) if shots else 0.0
    forms = ["learned prior"] * evidence.learned_prior + ["shaped noise"] * evidence.shaped
    decomposition = evidence.commutant.decomposition
    return Certificate(
        risk=min(point.bound + tail, 1.0),
        form=", ".join(forms) or "plain",
        symmetry=None if decomposition is None else decomposition.rep.group.name,
        samples=len(evidence.gaps),
        classes=evidence.classes,
        delta=delta,
        margin=margin,
        shots=shots,
        vote_error=tail,
        posterior_loss=point.posterior_loss,
        kl=point.kl,
        dimension=evidence.commutant.dimension,
        weight=evidence.weight,
        purity=evidence.purity,
        sigma=point.sigma,
        theta=point.theta,
        r=1.0 if evidence.shaped else 2 ** (point.level / 2),
        epsilon=4**-point.level if evidence.shaped else None,
    )
