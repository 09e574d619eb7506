"""The tables and sentences of a comparison."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from equiqml._core import confidence, guessing_error, is_vacuous, rounded_up
from equiqml.bounds import AbstractCertificate, LayerwiseBound
from equiqml.report._tables import Document, Table

if TYPE_CHECKING:
    from equiqml.report._comparison import BoundComparison

FORMALISM_NAMES = {"equivariant": "equivariant", "ptm": "PTM", "pm": "PM"}
THEOREMS = {"equivariant": 6, "ptm": 4, "pm": 3}

ASSUMPTIONS = (
    "The bounds assume independent draws from one distribution (repeated rows are fine, augmented "
    "copies are not), a symmetry, encoding and preprocessing fixed before the data was seen, and "
    "no device noise beyond the model's own."
)

# A model tuned for one certificate flatters it a little, so a small gain is no evidence.
_NOTICEABLE = 0.75


def document(report: "BoundComparison") -> Document:
    reasons = [
        f"No {FORMALISM_NAMES[formalism]} bound: {reason}"
        for formalism, reason in report.unavailable.items()
    ]
    parts: list[Table | str | None] = [
        _summary(report),
        _layerwise_table(report),
        *reasons,
        _terms_table(report),
        _risk_table(report),
        f"{symmetry_note(report)} {_shots_note(report)}".strip(),
        ASSUMPTIONS,
        str(report.provenance),
        report.verdict,
    ]
    return [part for part in parts if part]


def bound_text(risk: float, classes: int) -> str:
    """A bound, marked if it promises no more than guessing does."""
    return rounded_up(risk) + (" (vacuous)" if is_vacuous(risk, classes) else "")


def verdict(report: "BoundComparison") -> str:
    guessing = guessing_error(report.model.classes)
    subject, fault = "the true error", "vacuous"
    # The source is fixed by the kind of model, so that no bound is picked for its value.
    if report.shots and report.device is not None:
        source, risk = "the certificate", report.device.risk
        subject += f" of a {report.shots}-shot majority vote"
    elif report.certificate is not None:
        source, risk = "the certificate", report.certificate.risk
    elif "ptm" in report.layerwise:
        source, risk = "the sound PTM bound", report.layerwise["ptm"].sound
    else:
        source, risk, fault = "the sound PTM bound", 1.0, "too large to compute"
    sure = f"probability at least {confidence(report.delta)}"
    # The test data was classified from exact probabilities, which says nothing of a vote.
    holdout = None if report.shots else report.holdout
    held_out = holdout and f"at most {bound_text(holdout.risk, report.model.classes)}"
    if risk < guessing:
        also = f", and separately {held_out} by the hold-out bound" if held_out else ""
        return f"With {sure}, {subject} is at most {rounded_up(risk)} by {source}{also}."
    about = f" about {subject}" if report.shots else ""
    also = f", but with {sure} the true error is {held_out} by the hold-out bound"
    return (
        f"The training data alone guarantees nothing{about}, since {source} is {fault}"
        f"{also if held_out else ''}."
    )


def effect(with_symmetry: float, without: float, classes: int) -> str:
    """What symmetry did to a certificate, as a verb."""
    helped = with_symmetry < min(_NOTICEABLE * without, guessing_error(classes))
    return "helped" if helped else "did not help noticeably"


def symmetry_note(report: "BoundComparison") -> str:
    """Whether the symmetry helped each kind of bound."""
    notes = []
    if report.without_symmetry is not None:
        used, ignored = report.certificates[0], report.without_symmetry
        notes.append(
            f"Symmetry {effect(used.risk, ignored.risk, used.classes)}: this model's certificate "
            f"is {_risk(used)} with it and {_risk(ignored)} without."
        )
    elif report.certificates:
        notes.append("The certificate counts on no symmetry.")
    if {"equivariant", "ptm"} <= report.layerwise.keys():
        ours, theirs = (report.layerwise[f].samples_needed().sound for f in ("equivariant", "ptm"))
        if ours and theirs:
            notes.append(
                f"The sound equivariant bound needs {ours / theirs:.2g} times the samples of the "
                f"sound PTM bound, so it is {'' if ours < theirs else 'not '}the tighter one."
            )
    return " ".join(notes)


def _summary(report: "BoundComparison") -> str:
    model = report.model
    widths = [model.qubits_in, *(layer.qubits_out for layer in model.trainable_layers)]
    rep = model.trainable_layers[0].rep_in
    names = report.provenance.class_names
    return (
        f"Model: {' → '.join(map(str, widths))} qubits"
        + (f" under {rep.group.name}" if rep else "")
        + f", {model.parameter_count} parameters, {model.classes} classes"
        + (f" ({', '.join(names)})" if names else "")
        + f", N = {report.samples}."
    )


def _layerwise_table(report: "BoundComparison") -> Table | None:
    if not report.layerwise:
        return None

    def needed(count: int | None) -> str:
        return "never" if count is None else rounded_up(count, 2)

    classes = report.model.classes
    cells: dict[str, Callable[[LayerwiseBound], str]] = {
        "β": lambda b: f"{b.beta:.4g}",
        "Ξ or sparsity ξ, per layer": lambda b: ", ".join(map(str, b.sparsity)),
        "‖W‖, per layer": lambda b: ", ".join(f"{norm:.4g}" for norm in b.norms),
        "F = Σ ‖W‖² (Frobenius)": lambda b: f"{b.frobenius_sq:.4g}",
        "d_max": lambda b: str(b.d_max or "–"),
        "as printed (no guarantee)": lambda b: bound_text(b.printed, classes),
        "sound": lambda b: bound_text(b.sound, classes),
        "N to fall below 0.5, as printed": lambda b: needed(b.samples_needed().printed),
        "N to fall below 0.5, sound": lambda b: needed(b.samples_needed().sound),
    }
    bounds = list(report.layerwise.values())
    first = bounds[0]
    return Table(
        f"Layer-wise bounds of arXiv 2603.22964 (γ = {first.margin:.3g}, "
        f"margin loss {first.margin_loss:.3g})",
        ["", *(f"{FORMALISM_NAMES[name]} (Theorem {THEOREMS[name]})" for name in report.layerwise)],
        [[name, *map(cell, bounds)] for name, cell in cells.items()],
    )


def _terms_table(report: "BoundComparison") -> Table:
    rows = []
    for name, value, is_bound, note in report.terms:
        if value is None:
            rows.append([name, "–", note])
        elif is_bound:
            rows.append([name, bound_text(value, report.model.classes), "sound"])
        else:
            rows.append([name, f"{value:.3g}", "not a bound: its constant is unknown"])
    return Table("What the paper compares them with", ["", "value", "kind"], rows)


def _risk_table(report: "BoundComparison") -> Table:
    def row(name: str, certificate: AbstractCertificate, kind: str = "certificate") -> list[str]:
        return [name, _risk(certificate), f"{kind}, δ = {rounded_up(certificate.delta)}"]

    rows = [["training error", f"{report.train_error:.4f}", "measured"]]
    if report.holdout is not None:
        rows.append(["test error", f"{report.test_error:.4f}", "measured"])
    rows += [row(f"certificate, {one.form}", one) for one in report.certificates]
    if (control := report.without_symmetry) is not None:
        rows.append(row(f"certificate, {control.form}, ignoring symmetry", control, "comparison"))
    if report.device is not None:
        rows.append(row(f"majority vote of {report.device.shots} shots", report.device))
    if report.holdout is not None:
        name = f"hold-out bound, {report.holdout.samples} test samples"
        risk = bound_text(report.holdout.risk, report.model.classes)
        rows.append([name, risk, f"sound, δ = {rounded_up(report.delta)}"])
    return Table("Error of the trained model", ["", "value", "kind"], rows)


def _shots_note(report: "BoundComparison") -> str:
    if report.model.reuploads:
        return "A re-uploading model has no certificate: it is not linear in one encoded state."
    if report.shots_needed is None:
        return ""
    return f"On a device the model needs about {report.shots_needed} shots for each prediction."


def _risk(certificate: AbstractCertificate) -> str:
    return bound_text(certificate.risk, certificate.classes)
