"""The long report: every term, and what each symbol means."""

from collections.abc import Mapping
from typing import Any

from equiqml._core import AbstractResult, Report, Table, bound_text, rounded_up
from equiqml.bounds import LayerwiseCertificate, terms_table
from equiqml.report._findings import Findings
from equiqml.report._wording import layerwise_note, layerwise_table, setting, symmetry_note

_SYMBOLS = {
    "N": "the number of training samples",
    "δ": "the probability, over the draw of the samples, that a bound fails",
    "KL": "what a block of a layer costs in a layer-wise certificate, in nats",
    "noise": "the scale of the Gaussian noise that the proof adds to a block",
    "γ": "the margin: the lead in probability that the right class must have",
    "margin loss": "the share of the training samples whose lead is at most γ",
    "W": "a layer's matrix, less that of the channel that forgets its input",
    "‖W‖": "its trace norm if equivariant, and else the sum of its moduli",
    "F": "the squared moduli of W, summed over all layers",
    "β": "how much the model amplifies a change in its layers",
    "Ξ, ξ": "the entries of W that the symmetry allows, and those that are not zero",
    "d_max": "the largest dimension of an irreducible representation",
    "PTM, PM": "a channel's Pauli transfer matrix and its process matrix",
    "as printed": "the paper's formula, whose proof has gaps",
    "sound": "a corrected form that is a guarantee",
}


def with_details(result: AbstractResult, reports: Mapping[str, Findings]) -> Report:
    """What `result` prints, and then everything about each of its models."""
    parts = list(result._document())
    for name, report in reports.items():
        parts += filter(None, _details(report, name))
    symbols = Table("Symbols", ["", "meaning"], list(_SYMBOLS.items()))
    return Report([*parts, symbols], result.to_dict())


def _details(report: Findings, name: str) -> list[Table | str | None]:
    classes, needed = report.model.outcomes, report.shots_needed
    terms = [
        [term, "–", note]
        if value is None
        else [term, bound_text(value, classes), "sound"]
        if is_bound
        else [term, f"{value:.3g}", "not a bound: its constant is unknown"]
        for term, value, is_bound, note in report.terms
    ]
    shots = f"On a device it needs about {needed} shots for each prediction." if needed else ""
    return [
        Table(f"The {name or 'trained'} model: {setting(report)}", *_risks(report)),
        *map(_terms, report.layerwise_certificates.values()),
        layerwise_table(report, name),
        Table("What the paper compares them with", ["", "value", "kind"], terms),
        " ".join(filter(None, [symmetry_note(report), layerwise_note(report), shots])),
        str(report.provenance),
    ]


def _terms(certificate: LayerwiseCertificate) -> Table:
    terms = terms_table(certificate)
    return terms._replace(title=f"Certificate ({certificate.form}): {terms.title}")


def _risks(report: Findings) -> tuple[list[str], list[list[str]]]:
    def row(name: str, bound: Any, kind: str = "certificate") -> list[str]:
        risk = bound_text(bound.risk, report.model.outcomes)
        return [name, risk, f"{kind}, δ = {rounded_up(bound.delta)}"]

    rows = [["training error", f"{report.train_error:.4f}", "measured"]]
    rows += [row(f"certificate, {one.form}", one) for one in report.certificates]
    if control := report.without_symmetry:
        rows.append(row(f"certificate, {control.form}, ignoring symmetry", control, "comparison"))
    if report.device:
        rows.append(row(f"majority vote of {report.device.shots} shots", report.device))
    if holdout := report.holdout:
        rows.insert(1, ["test error", f"{report.test_error:.4f}", "measured"])
        rows.append(row(f"hold-out bound, {holdout.samples} test samples", holdout, "sound"))
    return ["", "value", "kind"], rows
