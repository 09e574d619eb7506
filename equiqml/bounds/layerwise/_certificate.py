"""A PAC-Bayes bound with a term for each layer and irrep, which is not vacuous."""

import dataclasses
import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from equiqml._core import (
    ACCUMULATED,
    Document,
    Table,
    check_interval,
    json_values,
)
from equiqml.algebra import Commutant
from equiqml.bounds.certificates._certification import (
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    Request,
)
from equiqml.bounds.layerwise._evidence import LayerEvidence, Samples
from equiqml.bounds.layerwise._formalisms import require_covered
from equiqml.bounds.layerwise._noise import Point, divergences, grid_kl, least_risk, least_samples
from equiqml.bounds.layerwise._stages import stages_of
from equiqml.data import Dataset

_CHECKED_ROWS = 16


class BlockTerm(NamedTuple):
    """What one block of one layer costs in a layer-wise certificate.

    Attributes:
        layer: Its number among the trainable layers, from 1.
        block: "bias", an irrep of the layer's input, or "all" where no symmetry splits it.
        entries: p, the real numbers in the block.
        weight: w, their squares summed, once the layers are rescaled.
        sigma: The scale of the noise on them.
        kl: The block's share of the divergence, in nats.
    """

    layer: int
    block: str
    entries: float
    weight: float
    sigma: float
    kl: float


@dataclasses.dataclass(frozen=True, repr=False)
class LayerwiseCertificate(AbstractCertificate):
    """With probability at least 1 − `delta` over the sample, the true error is at most `risk`.

    Attributes:
        risk: The bound, capped at 1.
        formalism: "equivariant" or "ptm".
        symmetry: The name of the group that was counted on, or None.
        samples: N.
        classes: K.
        delta: The failure probability.
        terms: A `BlockTerm` for each layer and irrep. Where the bound is 1, they are for the noise
            that would bring it below 0.5 soonest.
        kl: The sum of their divergences.
        choice_cost: C, the nats paid for choosing the noise.
        posterior_loss: q, the empirical loss of the noisy model.
        theta: The extra margin, in units of the noise.
        omega: The noise on a margin, over the first layer's part of it.
        margin: A sample whose margin is at most this counts as an error.
    """

    record_kind: ClassVar[str] = "layerwise"

    risk: float
    formalism: str
    symmetry: str | None
    samples: int
    classes: int
    delta: float
    terms: tuple[BlockTerm, ...]
    kl: float
    choice_cost: float
    posterior_loss: float
    theta: float
    omega: float
    # With the δ that was left once the list of classes was paid for.
    _evidence: tuple[LayerEvidence, float] = dataclasses.field(compare=False)
    _needed: dict[float, int | None] = dataclasses.field(default_factory=dict, compare=False)
    margin: float = 0.0
    shots: int | None = None

    @property
    def form(self) -> str:  # type: ignore[override]
        return f"layer-wise, {'PTM' if self.formalism == 'ptm' else self.formalism}"

    def samples_needed(self, target: float = 0.5) -> int | None:
        """The N at which the bound would fall below `target`, or None if no N would do.

        The model and the spread of its margins are held, and the noise is chosen anew. It does not
        predict what training on that many samples would give.
        """
        target = check_interval("target", target, 0, 1)
        if target not in self._needed:
            self._needed[target] = least_samples(*self._evidence, target)[0]
        return self._needed[target]

    def to_dict(self) -> dict[str, Any]:
        names = [field.name for field in dataclasses.fields(self) if field.name[0] != "_"]
        values = {name: getattr(self, name) for name in [*names, "form", "vacuous"]}
        values["terms"] = [term._asdict() for term in self.terms]
        return json_values(values | {"samples_needed": self.samples_needed()})

    def _document(self) -> Document:
        return [*super()._document(), terms_table(self)]


def terms_table(certificate: LayerwiseCertificate) -> Table:
    terms = certificate.terms
    rows = [[str(t.layer), t.block, *(f"{value:.3g}" for value in t[2:])] for t in terms]
    kl, choice = certificate.kl, certificate.choice_cost
    title = f"KL = {kl:.4g} nats, and {choice:.3g} for choosing the noise"
    header = ["layer", "block", "entries", "weight", "noise", "KL"]
    return Table(title, header, rows)


@dataclasses.dataclass(frozen=True)
class Layerwise(AbstractCertification):
    """It holds for all trained values, so no model has to remember it."""

    formalism: str = "equivariant"

    def certify(self, model: Any, data: Dataset, request: Request) -> LayerwiseCertificate:
        if request.shots or request.unlabelled is not None:
            raise ValueError(
                "The layer-wise certificate takes neither `shots` nor `unlabelled`. Leave them "
                "out, or for shots certify `quantise(model, data)`."
            )
        require_covered(model)
        (layers, factor), states = model.layered(data), model.layer_inputs(data)
        margins = factor * model.margins(data[:_CHECKED_ROWS])
        stages = stages_of(layers, self.formalism, request.symmetry)
        evidence = LayerEvidence.collect(layers, stages, Samples.of(layers, stages, states))
        if not np.allclose(evidence.gaps[:_CHECKED_ROWS].min(axis=1), margins, 0, ACCUMULATED):
            raise ValueError(
                "The model's outputs are not those of its layers in sequence, so it has no "
                "layer-wise certificate. Use `holdout_bound`."
            )
        evidence = dataclasses.replace(evidence, gaps=evidence.gaps - factor * request.margin)
        found = certified(evidence, self.formalism, request.delta)
        return dataclasses.replace(found, margin=request.margin)

    def survey(self, model: Any, data: Dataset, request: Request) -> CertificateSet:
        try:
            return super().survey(model, data, request)
        except ValueError:  # The report gives the reason, beside its own layer-wise certificates.
            if request.shots or request.unlabelled is not None:
                raise
            return CertificateSet()


def certified(evidence: LayerEvidence, formalism: str, delta: float) -> LayerwiseCertificate:
    risk, point = least_risk(evidence, delta)
    counted = [s.counted.decomposition for s in evidence.stages if s.counted.decomposition]
    return LayerwiseCertificate(
        risk=risk,
        formalism=formalism,
        symmetry=counted[0].rep.group.title if counted else None,
        samples=len(evidence.gaps),
        classes=evidence.gaps.shape[1] + 1,
        delta=delta,
        terms=_terms(evidence, point),
        kl=point.kl,
        choice_cost=point.choice_cost,
        posterior_loss=point.loss,
        theta=point.theta,
        omega=math.sqrt(point.omega_sq),
        _evidence=(evidence, delta),
    )


def _terms(evidence: LayerEvidence, point: Point) -> tuple[BlockTerm, ...]:
    terms = []
    for j, (stage, noise) in enumerate(zip(evidence.stages, point.noise, strict=True)):
        layer, sigmas = evidence.layers[j], noise.sigmas(stage)
        columns = (
            stage.rows * np.append(1, stage.sizes),
            np.append(layer.bias, layer.blocks[noise.unit]),
            sigmas,
            divergences(evidence, j, noise.unit, sigmas, grid_kl),
        )
        rows = zip(["bias", *_block_names(stage.counted)], np.transpose(columns), strict=True)
        terms += [BlockTerm(j + 1, name, *row.tolist()) for name, row in rows]
    return tuple(terms)


def _block_names(space: Commutant) -> list[str]:
    sides = [(mu, math.isqrt(size)) for mu, size in space.segments]
    if space.is_spin:
        return [f"spin {(m - 1) / 2:g}" for _, m in sides]
    if len(sides) == 1:
        return ["all"]
    return [f"irrep {mu} (d = {space.dims[mu]}, m = {m})" for mu, m in sides]
