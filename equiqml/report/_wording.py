"""The sentences and tables of the short report."""

from collections.abc import Mapping, Sequence
from typing import Any

from equiqml._core import Document, Table, bound_text, confidence, is_vacuous, rounded_up
from equiqml.bounds import true_loss
from equiqml.report._findings import FORMALISM_NAMES, Findings

_THEOREMS = {"equivariant": 6, "ptm": 4, "pm": 3}

_TERMS = (
    "A certificate bounds the error on new samples from the training data alone, and the hold-out "
    "bound from the test data. Each holds on its own: for the best of L, use δ/L. Vacuous means no "
    "better than guessing."
)
_PTM = "The PTM (Pauli transfer matrix) form ignores any symmetry."
ASSUMPTIONS = (
    "The bounds assume independent draws, a symmetry, encoding and preprocessing fixed before the "
    "data was seen, and no device noise beyond the model's own."
)

# A model tuned for one certificate flatters it a little, so a small gain is no evidence.
_NOTICEABLE = 0.75


def short_report(
    title: str,
    reports: Mapping[str, Findings],
    layered: Mapping[str, Findings],
    notes: Sequence[str],
    closing: Sequence[str],
) -> Document:
    """The first of `reports`' guarantee, the certificates of `layered`, and then every error.

    `notes` explain the tables. The assumptions go after the first of the `closing` sentences.
    """
    (name, first), lead = next(iter(reports.items())), next(iter(layered.values()))
    certificates = certificates_table(layered)
    parts = [
        verdict(first, name),
        certificates,
        f"{lead.invariance or ''} {certificates_note(lead)}".strip(),
        errors_table(f"{title}: {setting(lead)}", reports),
        " ".join(filter(None, [*notes, _TERMS, _PTM if certificates else ""])),
        " ".join(filter(None, [closing[0], ASSUMPTIONS, *closing[1:]])),
    ]
    return [part for part in parts if part]


def verdict(report: Findings, name: str = "") -> str:
    """One sentence on what is guaranteed, of the model that a table calls `name`.

    It quotes one bound, and the kind of model says which. To fall back on another when that one
    turns out vacuous would be a choice between the two, which holds only at 2δ.
    """
    subject = "the true infidelity" if report.model.gives_states else true_loss(report.scale)
    subject += f" of a {report.shots}-shot majority vote" if report.shots else ""
    subject += f" of the {name} model" if name else ""
    about = f" about {subject}" if report.shots or name else ""
    given = [(source, risk) for source, risk in report.guarantees.items() if risk is not None]
    if not given and not report.shots and "ptm" in report.layerwise_certificates:
        given = [("layer-wise PTM certificate", report.layerwise_certificates["ptm"].risk)]
    if not given:
        return f"Nothing is guaranteed{about}, since there is no certificate and no test data."
    source, risk = given[0]
    if is_vacuous(risk, report.model.outcomes):
        data = "test data" if source == "hold-out bound" else "training data alone"
        return f"The {data} guarantees nothing{about}, since the {source} is vacuous."
    if source == "certificate" and report.certificate and report.certificate.form == "hold-out":
        source = "hold-out bound of `learn`"
    return (
        f"With probability at least {confidence(report.delta)}, {subject} is at most "
        f"{rounded_up(risk)} by the {source}."
    )


def effect(with_symmetry: float, without: float, classes: int | None) -> str:
    """What symmetry did to a certificate, as a verb."""
    helped = with_symmetry < _NOTICEABLE * without and not is_vacuous(with_symmetry, classes)
    return "helped" if helped else "did not help noticeably"


def symmetry_note(report: Findings) -> str:
    """Whether counting on the symmetry helped the certificate of exact probabilities."""
    if report.without_symmetry is None:
        unused = report.certificate and not report.certificate.symmetry
        return "The certificate counts on no symmetry." if unused else ""
    risks, classes = (
        (report.certificates[0].risk, report.without_symmetry.risk),
        report.model.outcomes,
    )
    used, ignored = (bound_text(risk, classes) for risk in risks)
    return (
        f"Symmetry {effect(*risks, classes)}: this model's certificate is {used} with it and "
        f"{ignored} without."
    )


def certificates_table(reports: Mapping[str, Findings]) -> Table | None:
    """A row for each model, with its layer-wise certificate in both formalisms."""
    shown = {name: r for name, r in reports.items() if r.layerwise_certificates}
    held = {formalism for r in shown.values() for formalism in r.layerwise_certificates}
    formalisms = [formalism for formalism in FORMALISM_NAMES if formalism in held]
    if not formalisms:
        return None
    names = [FORMALISM_NAMES[formalism] for formalism in formalisms]
    header = ["model", *names, *(f"N for 0.5, {name}" for name in names)]
    rows = []
    for name, report in shown.items():
        found = [report.layerwise_certificates.get(formalism) for formalism in formalisms]
        risks = [bound_text(one.risk, one.classes) if one else "–" for one in found]
        rows.append(
            [name, *risks, *(count_text(one.samples_needed()) if one else "–" for one in found)]
        )
    start = 0 if any(shown) else 1
    exact = ", with exact probabilities" * any(report.shots for report in shown.values())
    title = f"Layer-wise certificates{exact}, and the N at which each falls below 0.5"
    return Table(title, header[start:], [row[start:] for row in rows])


def certificates_note(report: Findings) -> str:
    """Why a layer-wise certificate is missing, where such a model and such data may have one."""
    if not report.model.can("layerwise certificate"):
        return ""
    if len(reasons := set(report.uncertified.values())) < len(report.uncertified):
        return f"No layer-wise certificate: {reasons.pop()}"
    return " ".join(
        f"No {FORMALISM_NAMES[name]} certificate: {why}" for name, why in report.uncertified.items()
    )


def count_text(samples: int | None) -> str:
    """A number of samples, rounded up."""
    if samples is None:
        return "never"
    text = rounded_up(samples, 2)
    return f"{float(text):,.0f}" if samples < 10**7 else text


def layerwise_note(report: Findings) -> str:
    """Which of the paper's two bounds is the tighter, or why one is missing."""
    if len(report.unavailable) > 1 and not report.layerwise and report.model.can("pauli plan"):
        return "The paper's layer-wise bounds need the layer's matrix, which is too large here."
    if report.unavailable:
        return " ".join(
            f"No {FORMALISM_NAMES[name]} bound: {why}" for name, why in report.unavailable.items()
        )
    if "equivariant" not in report.layerwise:
        return ""
    ours, theirs = (report.layerwise[f].samples_needed().sound for f in ("equivariant", "ptm"))
    if not (ours and theirs):
        return ""
    return (
        f"The sound equivariant bound needs {ours / theirs:.2g} times the samples of the sound PTM "
        f"bound, so it is {'' if ours < theirs else 'not '}the tighter one."
    )


def setting(report: Findings) -> str:
    model, names = report.model, report.provenance.class_names
    task = f"{model.classes} classes" if model.classes else "real targets"
    task = "target states, whose error is the infidelity" if model.gives_states else task
    task += f" ({', '.join(map(str, names))})" if names else ""
    if not hasattr(model, "layers"):
        return f"a QNode, {task}"
    widths = [model.qubits_in, *(layer.qubits_out for layer in model.trainable_layers)]
    rep = model.trainable_layers[0].rep_in
    under = f" under {rep.group.title}" if rep else ""
    windows = f"windows at stride {model.stride}, " if model.stride else ""
    return f"{windows}{' → '.join(map(str, widths))} qubits{under}, {task}"


def errors_table(title: str, reports: Mapping[str, Findings]) -> Table:
    """A row for each model. A setting that all of them share goes into the title."""
    rows: list[dict[str, Any]] = [
        {"model": name, "N": r.samples, "δ": r.delta, "shots of the majority vote": r.shots}
        | {"parameters": r.model.parameter_count}
        | {key: error is not None and f"{error:.4f}" for key, error in r.errors.items()}
        | {key: risk and bound_text(risk, r.model.outcomes) for key, risk in r.guarantees.items()}
        for name, r in reports.items()
    ]
    header = [key for key in rows[0] if any(row[key] for row in rows)]
    for key in list(rows[0])[1:4]:
        if key in header and len({row[key] for row in rows}) == 1:
            header.remove(key)
            title += f", {key} = {rows[0][key]}"
    return Table(title, header, [[str(row[key] or "–") for key in header] for row in rows])


def _layerwise_cells(report: Findings, formalism: str) -> dict[str, str]:
    bound, classes = report.layerwise[formalism], report.model.outcomes
    printed, sound = map(count_text, bound.samples_needed())
    return {
        "γ, margin loss": f"{bound.margin:.3g}, {bound.margin_loss:.3g}",
        "β": f"{bound.beta:.4g}",
        "Ξ or sparsity ξ, per layer": ", ".join(map(str, bound.sparsity)),
        "‖W‖, per layer": ", ".join(f"{norm:.4g}" for norm in bound.norms),
        "F = Σ ‖W‖² (Frobenius)": f"{bound.frobenius_sq:.4g}",
        "d_max": str(bound.d_max or "–"),
        "as printed (no guarantee)": bound_text(bound.printed, classes),
        "sound": bound_text(bound.sound, classes),
        "N to fall below 0.5, as printed": printed,
        "N to fall below 0.5, sound": sound,
    }


def layerwise_table(report: Findings, name: str) -> Table | None:
    columns = [_layerwise_cells(report, formalism) for formalism in report.layerwise]
    if not columns:
        return None
    return Table(
        "The paper's own layer-wise bounds (arXiv 2603.22964)"
        + (f", for the {name} model" if name else "")
        + (", with exact probabilities" if report.shots else ""),
        ["", *(f"{FORMALISM_NAMES[f]} (Theorem {_THEOREMS[f]})" for f in report.layerwise)],
        [[row, *(column[row] for column in columns)] for row in columns[0]],
    )
