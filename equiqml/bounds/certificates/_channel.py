"""The certificate of a channel that was trained for its output states.

Both bounds hold for all equivariant channels at once, whatever their depth and training, since the
loss 1 − Tr[Π φ(ρ)] is linear in the channel. docs/moving-outputs.md states and derives them.
"""

import dataclasses
import math
from typing import Any, ClassVar

import numpy as np
import scipy.special

from equiqml._core import DECOMPOSED, private_stream
from equiqml.algebra import Commutant
from equiqml.bounds._best_channel import best_channel, row_scales
from equiqml.bounds.certificates._certification import (
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    Request,
)
from equiqml.data import Dataset, independent
from equiqml.layers import AbstractLayer, fidelity_blocks
from groups import LayerDecomposition, Representation, acts_alike, cyclic, decompose_layer

_RATES = 2.0 ** np.arange(-7, 3)
_SIGN_VECTORS = 8
# The fit to random signs is a bound after any number of steps. A step costs Σ m³ over the blocks.
_SIGN_TOLERANCE, _SIGN_STEPS, _SIGN_WORK = 1e-4, 200, 2**29
_LEAST_STEPS = 20


@dataclasses.dataclass(frozen=True, repr=False)
class ChannelCertificate(AbstractCertificate):
    """With probability at least 1 − `delta` over the sample, the true infidelity is at most `risk`.

    Attributes:
        risk: The lower of the two bounds, which share `delta` equally, capped at 1.
        form: Which that is: "matrix concentration" or "random signs".
        symmetry: The name of the group that it counts on, or None.
        samples: N.
        delta: The failure probability.
        training_loss: The mean infidelity on the samples.
        kappa: κ = Σ m_μ over the input's irreps, which is its dimension without a group.
        by_concentration: The bound whose cost grows with κ.
        by_signs: The bound from how well any such channel fits random signs. It is None where the
            blocks are too large, and the other then has all of `delta`.
        guessing: The infidelity of a fully mixed output, from which on a bound is vacuous.
    """

    record_kind: ClassVar[str] = "channel"

    risk: float
    form: str
    symmetry: str | None
    samples: int
    delta: float
    training_loss: float
    kappa: int
    by_concentration: float
    by_signs: float | None
    guessing: float
    classes: Any = None
    shots: None = None

    @property
    def subject(self) -> str:
        return "the true infidelity"

    @property
    def vacuous(self) -> bool:
        return self.risk >= self.guessing


@dataclasses.dataclass(frozen=True)
class ChannelBounds(AbstractCertification):
    """What a model of target states gets, however it was trained."""

    def certify(self, model: Any, data: Dataset, request: Request) -> ChannelCertificate:
        if not model.can("effects"):
            raise ValueError(
                "The certificate of a channel does not cover a re-uploading model, whose circuit "
                "changes with each sample. Call `holdout_bound(model, test)`, or `learn`."
            )
        if request.margin or request.unlabelled is not None:
            raise ValueError("`margin` and `unlabelled` are for classes. Leave them out.")
        if request.shots:
            model.require("certified shots", data)
        irreps = _irreps(model.layers, request.symmetry)
        # Images under the model's own group are copies, whichever symmetry the bound counts on.
        data = independent(data, model.layers[0].commutants[0])
        data = (
            independent(data, Commutant.of(irreps.input)) if irreps.input.rep.dim <= 2**12 else data
        )
        loss, samples = float(model.losses(data).mean()), len(data)
        steps = min(_SIGN_STEPS, _SIGN_WORK // sum(m**3 for m in irreps.multiplicities))
        has_signs = steps >= _LEAST_STEPS
        delta, kappa = request.delta / (1 + has_signs), sum(irreps.input.multiplicities)
        cost = math.log(sum(irreps.multiplicities) / delta) - _entropy(model.layers, irreps)
        first = concentration_bound(loss, samples, kappa, cost)
        second = _sign_bound(irreps, data, loss, delta, steps) if has_signs else None
        is_first = second is None or first <= second
        rep, targets = irreps.input.rep, data.target_states
        traces = 1 if targets.ndim == 2 else targets.trace(axis1=1, axis2=2).real.mean()
        return ChannelCertificate(
            risk=min(1.0, first, second or 1.0),
            form="matrix concentration" if is_first else "random signs",
            symmetry=None if irreps.rep.is_trivial else rep.group.title,
            samples=samples,
            delta=request.delta,
            training_loss=loss,
            kappa=kappa,
            by_concentration=first,
            by_signs=second,
            guessing=float(1 - traces / targets.shape[1]),
        )

    def survey(self, model: Any, data: Dataset, request: Request) -> CertificateSet:
        own = self.certify(model, data, request)
        control = (
            self.certify(model, data, request._replace(symmetry=False)) if own.symmetry else None
        )
        return CertificateSet((own,), control)


def concentration_bound(loss: float, samples: int, kappa: int, cost: float) -> float:
    """For `cost` = ln(n/δ) − S, the best of ten rates c, which are paid for.

    >>> round(concentration_bound(0.25, 2000, 2, math.log(7 / 0.05)), 8)
    0.30986627
    """
    exponents = _RATES * loss / kappa + (cost + math.log(len(_RATES))) / samples
    return float((float(kappa) * np.expm1(-exponents) / np.expm1(-_RATES)).min())


def _sign_bound(
    irreps: LayerDecomposition, data: Dataset, loss: float, delta: float, steps: int
) -> float:
    count = len(data)
    signs = private_stream("signs of a channel", 0, data.digest).choice(
        (-1, 1), (_SIGN_VECTORS, count)
    )
    blocks = fidelity_blocks(irreps, data.inputs, data.target_states, signs / count)
    fits = [best_channel(irreps, own, _SIGN_TOLERANCE, steps) for own in zip(*blocks, strict=True)]
    complexity = np.mean([fit.upper_bound for fit in fits]) - signs.mean() / 2
    deviation = math.sqrt(-2 * (1 + 1 / _SIGN_VECTORS) * math.log(delta) / count)
    return float(loss + 2 * complexity + deviation)


def _entropy(layers: tuple[AbstractLayer, ...], irreps: LayerDecomposition) -> float:
    """S of a single layer's blocks. For others it is taken as 0, which only costs."""
    form, side = layers[0].block_form(), irreps.output.rep.dim
    if len(layers) == 1 and form is not None and form.irreps is irreps:
        blocks = [block + np.eye(len(block)) / side for block in form.blocks]
    elif len(layers) == 1 and irreps.rep.is_trivial and irreps.rep.dim <= 2**10:
        blocks = [layers[0].to_choi()]
    else:
        return 0.0
    pairs = zip(blocks, row_scales(irreps), strict=True)
    values = np.concatenate([np.linalg.eigvalsh(block * np.outer(s, s)) for block, s in pairs])
    return float(scipy.special.entr(values.clip(0) / sum(irreps.input.multiplicities)).sum())


def _irreps(layers: tuple[AbstractLayer, ...], asked: bool | Representation) -> LayerDecomposition:
    """Those of the symmetry that the layers were built for, from the first input to the output."""
    ends = _symmetry(layers) if asked else None
    if isinstance(asked, Representation) and not (ends and acts_alike(asked, ends[0])):
        raise ValueError(
            "The certificate of a channel counts on the symmetry that its layers were built with, "
            "which also says how the output moves. Leave `symmetry` out, or pass False."
        )
    if ends is None:
        nothing = cyclic(1)
        ends = nothing.trivial(layers[0].qubits_in), nothing.trivial(layers[-1].qubits_out)
    elif len(layers) == 1 and (form := layers[0].block_form()) is not None:
        return form.irreps
    return decompose_layer(*ends)


def _symmetry(layers: tuple[Any, ...]) -> tuple[Representation, Representation] | None:
    first: Any = layers[0].rep_in
    arriving = first
    for index, layer in enumerate(layers):
        if index and arriving.is_trivial:  # Nothing that follows can undo an invariance.
            return first, arriving.group.trivial(layers[-1].qubits_out)
        if None in (layer.rep_in, layer.rep_out) or not acts_alike(arriving, layer.rep_in):
            return None
        arriving = layer.rep_out
        if layer.tiling.layer.block_form() is None:
            choi = layer.to_choi()
            if abs(layer.rep_in.conj().tensor(arriving).twirl(choi) - choi).max() > DECOMPOSED:
                raise ValueError(
                    f"`layers[{index}]` does not commute with the symmetry that it declares. Pass "
                    "`symmetry=False`, or use `holdout_bound`."
                )
    return first, arriving
