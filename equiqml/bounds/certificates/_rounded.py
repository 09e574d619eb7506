"""The certificate of a model whose parameters lie on a grid: it pays for their bits."""

import dataclasses
import math
from typing import Any, ClassVar, Self

import jax
import numpy as np

from equiqml._core import Array, guessing_error, namespace
from equiqml.bounds._holdout import scale_for, true_loss
from equiqml.bounds._kl import binary_kl
from equiqml.bounds.certificates._certification import (
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    Request,
)
from equiqml.bounds.certificates._description import MOST_BITS, description_length, occam_bound
from equiqml.bounds.certificates._shots import Majority, counted_vote
from equiqml.data import Dataset
from equiqml.models import AbstractModel, AnyModel, Model

# Rounding makes exact ties common, and floating point would decide them at random.
TIE = 1e-10


@dataclasses.dataclass(frozen=True, repr=False)
class RoundedCertificate(AbstractCertificate):
    """With probability at least 1 − `delta`, the rounded model's true error is at most `risk`.

    Attributes:
        risk: The bound. For targets it is on the true mean of min(1, (residual / `scale`)²).
        training_loss: The share of errors and ties in the sample, or the mean of that loss.
        bits: b, for a grid of step 2π / 2^b.
        parameters: P, every fitted number.
        nonzero: How many of them are not zero.
        length: L, the length of their description in nats.
        samples: N.
        classes: K, or None for targets.
        delta: The failure probability.
        margin: A sample whose margin is at most this counts as an error.
        scale: The scale of the clipped loss, or None for classes.
    """

    record_kind: ClassVar[str] = "rounded"

    risk: float
    training_loss: float
    bits: int
    parameters: int
    nonzero: int
    length: float
    samples: int
    classes: Any
    delta: float
    margin: float = 0.0
    scale: float | None = None
    form: str = "rounded parameters"
    symmetry: str | None = None
    shots: int | None = None

    @classmethod
    def of(cls, integers: np.ndarray, bits: int, losses: np.ndarray, **settings: Any) -> Self:
        length, total = description_length(integers, bits), float(losses.sum())
        cost = length - math.log(settings["delta"])
        return cls(
            risk=occam_bound(total, len(losses), cost, is_count=settings["scale"] is None),
            training_loss=total / len(losses),
            bits=bits,
            parameters=len(integers),
            nonzero=int(np.count_nonzero(integers)),
            length=length,
            samples=len(losses),
            **settings,
        )

    @property
    def samples_needed(self) -> int | None:
        """An N at which this length and training loss would not be vacuous, if there is one."""
        goal = min(guessing_error(self.classes), 1 - 1e-6)
        if self.training_loss >= goal:
            return None
        cost = self.length - math.log(self.delta)
        return math.floor(cost / binary_kl(self.training_loss, goal)) + 1

    @property
    def subject(self) -> str:
        return super().subject if self.scale is None else true_loss(self.scale)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"samples_needed": self.samples_needed}

    @property
    def advice(self) -> str:
        """What to do about a vacuous certificate."""
        if not self.vacuous:
            return ""
        if self.samples_needed is None:
            return "No N would do at this training error."
        return (
            f"N = {self.samples} is too small to pay for the parameters: at this training error it "
            f"takes about {self.samples_needed}. The hold-out bound pays for none."
        )


@dataclasses.dataclass(frozen=True)
class Rounded(AbstractCertification):
    """The parameters are whole multiples of 2π / 2^`bits`, in the units of `grid_units`.

    The bound holds for all such models at once, so it needs no record of how this one was found.
    """

    record_kind: ClassVar[str] = "rounded"

    bits: int
    scale: float | None

    def steps(self, model: AbstractModel) -> np.ndarray:
        """(P,): the grid's step for each parameter."""
        return grid_units(model, self.scale) * (2 * np.pi / 2**self.bits)

    def certify(self, model: AbstractModel, data: Dataset, request: Request) -> RoundedCertificate:
        steps, values = self.steps(model), flattened(model)
        integers = np.round(values / steps)
        if not np.array_equal(integers * steps, values):
            raise ValueError(
                "The model's parameters have changed since `quantise` rounded them, which voids "
                "their certificate. Call `quantise` again."
            )
        if request.unlabelled is not None or request.symmetry not in (True, False):
            raise ValueError(
                "`symmetry` and `unlabelled` have no part in the certificate of a rounded model, "
                "which counts parameters. Pass them with the unrounded model."
            )
        scale = scale_for(model, data, request.scale)
        if scale is not None and (request.margin or request.shots):
            raise ValueError("`margin` and `shots` belong to classes, not to real-valued targets.")
        if request.shots and not isinstance(model, Model):
            raise ValueError(
                "`shots` needs a `Model` of layers, where each shot votes for a class."
            )
        common = {"classes": model.classes, "scale": scale, "shots": request.shots}
        if scale is not None:
            losses = model.losses(data, scale)
            return RoundedCertificate.of(integers, self.bits, losses, delta=request.delta, **common)
        margins = model.margins(data)

        def at(margin: Any, delta: float) -> RoundedCertificate:
            wrong = ~(margins > np.maximum(margin, TIE))
            return RoundedCertificate.of(integers, self.bits, wrong, delta=delta, **common)

        vote = Majority(request.shots, model.classes, data.digest) if request.shots else None
        best = counted_vote(lambda *a: at(*a).risk, len(data), request.margin, vote, request.delta)
        return dataclasses.replace(
            at(best.margin, best.delta),
            risk=min(best.risk, 1.0),
            margin=best.listed_margin,
            delta=request.delta,
        )

    def survey(self, model: AbstractModel, data: Dataset, request: Request) -> CertificateSet:
        exact = self.certify(model, data, request._replace(shots=None))
        device = self.certify(model, data, request) if request.shots else None
        return CertificateSet((exact,), device=device)

    def fits(self, model: AbstractModel) -> bool:
        has_scale = isinstance(self.scale, float) and self.scale > 0
        return self.bits in range(1, MOST_BITS + 1) and has_scale == (model.classes is None)

    def __str__(self) -> str:
        return f"rounded to {self.bits} bits"


class Unrounded(AbstractCertification):
    """A model that only rounding can give a certificate."""

    advice: ClassVar[str] = (
        "The certificate does not cover QNodes, re-uploading models or real-valued targets until "
        "their parameters are rounded: call `rounded = quantise(model, data)`, and certify and use "
        "that model. `holdout_bound` needs no rounding."
    )

    def certify(self, model: AbstractModel, data: Dataset, request: Request) -> AbstractCertificate:
        raise ValueError(self.advice)

    def survey(self, model: AbstractModel, data: Dataset, request: Request) -> CertificateSet:
        if request.shots or request.unlabelled is not None:
            raise ValueError(f"`shots` and `unlabelled` belong to a certificate. {self.advice}")
        return CertificateSet()


def grid_units(model: AbstractModel, scale: float | None) -> np.ndarray:
    """(P,): 1, but `scale` for a gain and its bias, which have the unit of the targets."""
    units = jax.tree.map(lambda leaf: np.ones(np.shape(leaf)), model)
    if model.gain is not None and scale is not None:
        gain, bias = jax.tree.map(lambda ones: scale * ones, (units.gain, units.bias))
        units = units.with_fields(gain=gain, bias=bias)
    return flattened(units)


def flattened(model: AbstractModel) -> Array:
    """(P,): every fitted number."""
    xp = namespace(model)
    return xp.concatenate([xp.ravel(leaf) for leaf in jax.tree.leaves(model)], dtype=float)


def unflattened(model: AnyModel, values: Array) -> AnyModel:
    """`model` with these values, in the order of `flattened`."""
    leaves, structure = jax.tree.flatten(model)
    parts = namespace(values).split(values, np.cumsum([np.size(leaf) for leaf in leaves])[:-1])
    return jax.tree.unflatten(
        structure, [p.reshape(np.shape(leaf)) for p, leaf in zip(parts, leaves, strict=True)]
    )
