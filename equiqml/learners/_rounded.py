"""The certificate of a model whose parameters lie on a grid: it pays for their bits."""

import dataclasses
import functools
import math
from typing import Any, ClassVar, Self

import jax
import numpy as np

from equiqml._core import guessing_error
from equiqml.bounds import (
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    CountedRows,
    Request,
    audited,
    binary_kl,
    loss_bound,
    true_loss,
)
from equiqml.data import Dataset, delta_after_classes
from equiqml.devices import run_of
from equiqml.models import AbstractModel, uncounted

# Rounding makes exact ties common, and floating point would decide them at random.
TIE = 1e-10
MOST_BITS = 12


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
        device: The shots and the noise in words, where they were simulated.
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
    device: str = ""

    @classmethod
    def of(cls, integers: np.ndarray, bits: int, losses: np.ndarray, **settings: Any) -> Self:
        length, total = description_length(integers, bits), float(losses.sum())
        cost = length - math.log(settings["delta"])
        return cls(
            risk=loss_bound(total, len(losses), cost, is_count=settings["scale"] is None),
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
        if self.scale is None and not self.device:
            return super().subject
        return f"{true_loss(self.scale)} {self.device}".rstrip()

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
        if not (run := run_of(model, request.shots, None)).follows_margins:
            return self._counted(run, model, data, request)
        integers, scale = self._checked(model, data, request)
        if request.shots:
            model.require("rounded shots", data)
        if scale is not None and request.margin:
            raise ValueError("`margin` belongs to classes, not to real-valued targets.")
        common = {"classes": model.classes, "scale": scale, "shots": request.shots}
        if scale is not None:
            losses = model.losses(data, scale)
            return RoundedCertificate.of(integers, self.bits, losses, delta=request.delta, **common)
        margins = model.margins(data)

        def at(margin: Any, delta: float) -> RoundedCertificate:
            wrong = ~(margins > np.maximum(margin, TIE))
            return RoundedCertificate.of(integers, self.bits, wrong, delta=delta, **common)

        counted = CountedRows(lambda *a: at(*a).risk, len(data), model.classes, data.digest)
        best = counted.at(request.margin, request.shots, request.delta)
        return dataclasses.replace(
            at(best.margin, best.delta),
            risk=min(best.risk, 1.0),
            margin=best.listed_margin,
            delta=request.delta,
        )

    def of_run(self, predictor: Any, run: Any, data: Dataset, request: Request) -> Any:
        if run.follows_margins:
            return run.certificate(data, request)
        model = predictor.model if predictor.shots else predictor
        return audited(functools.partial(self._counted, run), model, data, request)

    def survey(self, model: AbstractModel, data: Dataset, request: Request) -> CertificateSet:
        exact = self.certify(model, data, request._replace(shots=None))
        device = self.certify(model, data, request) if request.shots else None
        return CertificateSet((exact,), device=device)

    def delta_after_classes(self, model: AbstractModel, data: Dataset, delta: float) -> float:
        # Each coarse grid is listed again in the next finer one, which leaves this much unspent.
        return delta_after_classes(data, delta, 0.4 / (model.parameter_count + 1))

    def fits(self, model: AbstractModel) -> bool:
        has_scale = isinstance(self.scale, float) and self.scale > 0
        return self.bits in range(1, MOST_BITS + 1) and has_scale == (model.classes is None)

    def __str__(self) -> str:
        return f"rounded to {self.bits} bits"

    def _counted(self, run: Any, model: Any, data: Dataset, request: Request) -> RoundedCertificate:
        """The parameters fix all that the device does, so its simulated losses count like any."""
        integers, scale = self._checked(model, data, request)
        if request.margin:
            raise ValueError(
                "Simulated shots and noise leave no `margin` to ask for. Leave it out."
            )
        losses, answers = run.losses(data, scale, 0), {"classes": model.classes, "scale": scale}
        # As by the margins, a row errs if any of its labels is wrong.
        losses = np.ceil(losses) if scale is None else losses
        found = RoundedCertificate.of(integers, self.bits, losses, delta=request.delta, **answers)
        return dataclasses.replace(found, shots=run.shots, device=run.device)

    def _checked(self, model: Any, data: Dataset, request: Request) -> tuple[np.ndarray, Any]:
        """The parameters in steps of the grid, and the scale of the loss."""
        if reason := uncounted(model):
            raise ValueError(reason)
        steps, values = self.steps(model), model.flattened()
        integers = np.round(values / steps)
        if not np.array_equal(integers * steps, values):
            raise ValueError(
                "The model's parameters have changed since `quantise` rounded them, which voids "
                "their certificate. Call `quantise` again."
            )
        # It counts parameters, so a `symmetry` is of no account.
        if request.unlabelled is not None:
            raise ValueError("A rounded model's certificate needs no `unlabelled`. Leave it out.")
        return integers, model.scale_for(data, request.scale)


def wrapped(integers: np.ndarray, bits: int) -> np.ndarray:
    """The integers of the same angles in [−π, π)."""
    return (integers + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def description_length(integers: np.ndarray, bits: int) -> float:
    """L in nats, of the parameters 2π j / 2^bits. Over all distinct grid models, Σ exp(−L) ≤ 1.

    For P angles in [−π, π), s of them not zero, L = ln 12 + ln(P + 1) + ln C(P, s) + s ln(2^b − 1).
    That lists the all-zero model once for each b, and so leaves 11 / (12 (P + 1)) unspent. This
    pays for parameters outside [−π, π): for how many, which, and each one's k whole turns, which
    have the weight 1 / (2|k| (|k| + 1)).
    """
    count, inside = len(integers), wrapped(integers, bits)
    nonzero = np.count_nonzero(inside)
    length = math.log(MOST_BITS * (count + 1) * math.comb(count, nonzero))
    length += nonzero * math.log(2**bits - 1)
    turns = np.abs(integers - inside)[integers != inside] / 2**bits
    if len(turns):
        length -= math.log((MOST_BITS - 1) / (MOST_BITS * (count + 1)))
        length += math.log(count * math.comb(count, len(turns)))
        length += np.log(2 * turns * (turns + 1)).sum()
    return float(length)


def grid_units(model: AbstractModel, scale: float | None) -> np.ndarray:
    """(P,): 1, but `scale` for a gain and its bias, which have the unit of the targets."""
    units = jax.tree.map(lambda leaf: np.ones(np.shape(leaf)), model)
    if model.gain is not None and scale is not None:
        gain, bias = jax.tree.map(lambda ones: scale * ones, (units.gain, units.bias))
        units = units.with_fields(gain=gain, bias=bias)
    return units.flattened()
