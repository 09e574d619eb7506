"""Every bound of one model, side by side."""

import dataclasses
from typing import Any

import numpy as np

from equiqml._core import Document, check_count, check_interval, private_stream
from equiqml.bounds import (
    LayerwiseBound,
    Request,
    binary_kl,
    certificate_survey,
    certification_of,
    comparison_terms,
    layerwise_bound,
    layerwise_certificate,
    require_covered,
)
from equiqml.data import Dataset, Fingerprints, distinct, fresh_rows, independent
from equiqml.devices import run_of
from equiqml.models import Model, gaps, matched, require_model
from equiqml.report._findings import Findings
from equiqml.report._invariance import Invariance
from equiqml.report._provenance import Provenance
from equiqml.report._table import AbstractComparison
from equiqml.report._wording import layerwise_note, short_report, symmetry_note, verdict
from groups import Group, Representation

_MARGINS = 2.0 ** -np.arange(1, 13)


@dataclasses.dataclass(frozen=True, repr=False)
class BoundComparison(Findings, AbstractComparison):
    """The result of `compare_bounds`. Print it, or read its parts.

    Attributes:
        train_error: The share of the training samples that are misclassified or tied.
        layerwise_certificates: The results of `layerwise_certificate`, as "ptm" and, if the layers
            have a symmetry, "equivariant". Each has the whole of δ.
        uncertified: For each of those two that could not be computed, the reason.
        layerwise: The paper's own bound for each formalism in which it could be computed.
        unavailable: For each other formalism, the reason.
        terms: The paper's worst-case, uniform, Kraus and Stinespring quantities.
        certificates: Each form of the certificate that applies. They share δ equally, so that
            the best may be quoted. A QNode has none until it is rounded.
        without_symmetry: The first of them with the symmetry ignored, for comparison only.
        device: The certificate of a majority vote, at the shots asked for or else needed.
        shots_needed: The shots at which a majority vote costs about 0.02 in the certificate.
        invariance: Where a symmetry was given or the model has encoders: its `group`, and the
            `error` from `equivariance_error`, or None and the `reason` why it was not tested.
        holdout: The bound from the test data, if any was given.
        shots: The shots that were asked for. The verdict is then about `device`.
        scale: For targets, the scale of the clipped loss, whose mean the errors then are.
        vote_errors: With `shots`, the training and test error of one simulated vote on each sample.
    """

    @property
    def reports(self) -> dict[str, Findings]:
        return {"": self}

    @property
    def verdict(self) -> str:
        """One sentence on what is guaranteed."""
        return verdict(self)

    def to_dict(self) -> dict[str, Any]:
        layerwise = {
            name: bound.to_dict() | {"samples_needed": bound.samples_needed()._asdict()}
            for name, bound in self.layerwise.items()
        }
        return {
            "samples": self.samples,
            "parameters": self.model.parameter_count,
            "delta": self.delta,
            "train_error": self.train_error,
            "test_error": self.test_error,
            "certificate": self.certificate and self.certificate.risk,
            "certificates": [certificate.to_dict() for certificate in self.certificates],
            "without_symmetry": self.without_symmetry and self.without_symmetry.to_dict(),
            "device": self.device and self.device.to_dict(),
            "shots": self.shots,
            "scale": self.scale,
            "vote_errors": dict(self.vote_errors),
            "shots_needed": self.shots_needed,
            "holdout": self.holdout and dataclasses.asdict(self.holdout),
            "layerwise_certificate": {
                name: found.to_dict() for name, found in self.layerwise_certificates.items()
            },
            "invariance": self.invariance and self.invariance._asdict(),
            "uncertified": dict(self.uncertified),
            "layerwise": layerwise,
            "unavailable": dict(self.unavailable),
            "terms": [term._asdict() for term in self.terms],
            "symmetry": f"{symmetry_note(self)} {layerwise_note(self)}".strip(),
            "verdict": self.verdict,
            "provenance": dataclasses.asdict(self.provenance),
        }

    def _document(self) -> Document:
        note = "" if self.shots else symmetry_note(self)
        note = getattr(self.certificate or certification_of(self.model), "advice", "") or note
        if self.certificate is None and not note:
            other = "other " * bool(self.layerwise_certificates)
            note = f"This model has no {other}certificate until `quantise` rounds its parameters."
        closing = ["", "`details()` shows every term."]
        return short_report("Model", self.reports, self.reports, [note], closing)


def compare_bounds(
    model: Any,
    data: Dataset,
    test: Dataset | None = None,
    margin: float | None = None,
    delta: float = 0.05,
    *,
    symmetry: bool | Group | Representation = True,
    input_action: Any = None,
    unlabelled: Any = None,
    shots: int | None = None,
    scale: float | None = None,
) -> BoundComparison:
    """Set the equivariant and the PTM bound of one model side by side, with its certificate.

    Args:
        model: The trained model.
        data: Its training data.
        test: Fresh samples, for the test error and the hold-out bound.
        margin: γ of the layer-wise bounds, fixed before seeing the data. By default it is picked
            from 2⁻¹, …, 2⁻¹², and the bounds pay for that choice.
        delta: The probability with which each bound may fail.
        symmetry: As in `certify`. The report says whether the whole model, with its encoding, is
            invariant under it, and has an equivariant layer-wise bound only if so.
        input_action: How the group moves a sample, as in `equivariance_error`.
        unlabelled: Independent states, which add the certificate with shaped noise.
        shots: Certify the majority vote of this many shots, not of as many as the model needs.
        scale: For targets, the scale of the clipped loss, as in `certify`.
    """
    given = data
    data, test = checked_report_inputs(model, data, test, margin, delta, unlabelled, shots)
    model, data = matched(require_model(model), data)
    data = independent(data, model.commutant if model.can("effects") else None)
    scale = model.scale_for(data, scale)
    request = Request(0, delta, symmetry, unlabelled, shots, scale).checked()  # type: ignore[arg-type]
    delta, shots = request.delta, request.shots
    certificates = certificate_survey(model, given, request)
    # A PauliReadout's plan takes no vote, and the margin of a record says nothing of one.
    is_averaged = model.can("pauli plan") and not shots
    if is_averaged or data.inputs.kind == "shadows":
        certificates = certificates._replace(device=None, shots_needed=None)
    counted = request.symmetry
    if isinstance(counted, Representation) and model.can("effects"):
        counted = model.on_input(counted)
    invariance = Invariance.of(model, data, counted, input_action)
    counted = counted if invariance is None or invariance.holds else False
    terms: tuple[Any, ...]
    layerwise: dict[str, Any]
    try:
        model.require("layerwise", data)
        require_covered(model)
        layers, factor = model.layered(data)
    except ValueError as reason:
        layerwise, unavailable, terms = {}, {"ptm": str(reason)}, ()
    else:
        settings: dict[str, Any] = _layerwise_settings(factor * model.margins(data), margin)
        settings |= {"delta": delta}
        layerwise, unavailable = _layerwise_bounds(layers, counted, settings)
        terms = comparison_terms(layers, **settings, known=layerwise.values())
    return BoundComparison(
        model=model,
        samples=len(data),
        delta=delta,
        train_error=float(model.losses(data, scale).mean()),
        layerwise=layerwise,
        unavailable=unavailable,
        terms=terms,
        holdout=None
        if test is None
        else run_of(model, None, None).holdout(_seen(model, data, unlabelled), test, delta, scale),
        shots=shots,
        scale=scale,
        vote_errors={
            name: _vote_error(model, part, shots)
            for name, part in {"training error": data, "test error": test}.items()
            if shots and part is not None
        },
        **_layerwise_certificates(model, given, delta, counted),
        invariance=invariance,
        provenance=Provenance.of(model, data, test, delta),
        **certificates._asdict(),
    )


def checked_report_inputs(
    model: Model,
    data: Dataset,
    test: Dataset | None,
    margin: float | None,
    delta: float,
    unlabelled: Any,
    shots: int | None,
) -> tuple[Dataset, Dataset | None]:
    """Check the arguments of `compare_bounds`, and number the classes as the model does."""
    check_interval("delta", delta, 0, 1)
    if margin is not None:
        check_interval("margin", margin, 0, 1, "(]")
    if shots is not None:
        check_count("shots", shots)
    model = require_model(model)
    data = model.aligned(data)
    if shots is not None and data.inputs.kind == "shadows":
        raise ValueError("`shots` has no meaning for shadows, which are measured already.")
    if len(data) < 2:
        raise ValueError("`data` has one sample, but the layer-wise bounds need at least 2.")
    if test is None:
        return data, None
    test = model.aligned(test, "test")
    if model.schema is None:
        test = matched(model, data)[0].schema_of(data, None).aligned(test)
    fresh_rows(test, _seen(model, data, unlabelled), model.fingerprints)
    return data, test


def _seen(model: Model, data: Dataset, unlabelled: Any) -> tuple[Fingerprints, ...]:
    """What the model remembers, and what the caller says that it was trained on."""
    samples = [model.fingerprints(data), *model.seen]
    if unlabelled is not None and model.can("pac-bayes"):
        inputs = model.inputs_of(unlabelled)
        samples.append(Fingerprints.of("unlabelled", model.commutant, inputs))
    return distinct(samples)


def _vote_error(model: Model, data: Dataset, shots: int) -> float:
    chances = model.probabilities(data)
    chances = chances / chances.sum(axis=1, keepdims=True)
    votes = private_stream("simulated votes", 0, data.digest).multinomial(
        min(shots, 2**62), chances
    )
    return float((gaps(votes, data.labels).min(axis=1) <= 0).mean())


def _layerwise_certificates(
    model: Model, data: Dataset, delta: float, symmetry: bool | Representation
) -> dict[str, Any]:
    """The fields `layerwise_certificates` and `uncertified`."""
    found, reasons = {}, {}
    for formalism in ("equivariant", "ptm"):
        try:
            bound = layerwise_certificate(model, data, formalism, delta=delta, symmetry=symmetry)
        except ValueError as refusal:
            reasons[formalism] = str(refusal)
            continue
        if bound.symmetry is None:  # then the two are one
            found["ptm"] = dataclasses.replace(bound, formalism="ptm")
            break
        found[formalism] = bound
    return {"layerwise_certificates": found, "uncertified": reasons}


def _layerwise_settings(margins: np.ndarray, margin: float | None) -> dict[str, Any]:
    listed = _MARGINS if margin is None else np.array([float(margin)])
    losses = np.array([(margins <= gamma).mean() for gamma in listed])
    # The samples that bring a sound bound to 0.5 are inversely proportional to this.
    best = np.argmax(listed**2 * binary_kl(np.minimum(losses, 0.5), 0.5))
    return {
        "samples": len(margins),
        "margin": float(listed[best]),
        "margin_loss": float(losses[best]),
        "margins_tried": len(listed),
    }


def _layerwise_bounds(
    model: Model, symmetry: bool | Representation, settings: dict[str, Any]
) -> tuple[dict[str, LayerwiseBound], dict[str, str]]:
    given = symmetry if isinstance(symmetry, Representation) else None
    formalisms = ({"equivariant": given} if symmetry else {}) | {"ptm": None}
    if all(layer.qubits_in == layer.qubits_out for layer in model.trainable_layers):
        formalisms["pm"] = None
    bounds, reasons = {}, {}
    for formalism, rep in formalisms.items():
        try:
            bounds[formalism] = layerwise_bound(model, formalism, symmetry=rep, **settings)
        except ValueError as refusal:  # no symmetry to use, or too large
            reasons[formalism] = str(refusal)
    return bounds, reasons
