"""The plot of one or more comparisons."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from equiqml._core import bound_text, guessing_error, is_vacuous
from equiqml.report._findings import FORMALISM_NAMES, Findings

_COLOURS = {"measured": "0.55", "bound": "tab:blue", "vacuous": "tab:red"}
_FORMALISMS = {"equivariant": "tab:green", "ptm": "tab:orange", "pm": "tab:purple"}
_TARGETS = (0.9, 0.5, 0.2, 0.08, 0.03)
_MOST_TERMS = 12


def plot_comparisons(reports: Mapping[str, Findings]) -> Figure:
    """Bars for every report, by name, and the layer-wise bounds of the first with a symmetry."""
    # The one that the table of layer-wise certificates leads with.
    name, lead = max(
        reports.items(),
        key=lambda item: (len(item[1].layerwise_certificates), item[0] == "equivariant"),
    )
    rows = [row for key, one in reports.items() for row in _bars(key, one, one is lead)]
    has_terms = bool(lead.layerwise_certificates)
    figure = Figure(figsize=(12 + 5 * has_terms, max(4.6, len(rows) / 4)), layout="constrained")
    axes, *costs, curves = figure.subplots(1, 2 + has_terms)
    labels, values, texts, kinds = zip(*rows, strict=True)
    bars = axes.barh(range(len(rows)), values, color=[_COLOURS[kind] for kind in kinds])
    axes.bar_label(bars, texts, padding=3, fontsize=9)
    axes.set_yticks(range(len(rows)), labels, fontsize=9, parse_math=False)
    axes.invert_yaxis()
    sizes = ", ".join(dict.fromkeys(str(report.samples) for report in reports.values()))
    axes.set(xlim=(0, 1.45), xticks=np.linspace(0, 1, 5), xlabel="error", title=f"At N = {sizes}")
    for panel in costs:
        _draw_costs(panel, name, lead)
    _draw_curves(curves, name, lead)
    return figure


def _bars(name: str, report: Findings, leads: bool) -> Iterator[tuple[str, float, str, str]]:
    classes, model = report.model.outcomes, f"{name}: " if name else ""
    vote = f", {report.shots} shots" if report.shots else ""
    for label, error in report.errors.items():
        if error is not None:
            yield model + label + vote, error, f"{error:.3f}", "measured"
    bounds = {label + vote: risk for label, risk in reversed(report.guarantees.items())}
    if leads or report.model.certification is None:  # Others were made for another guarantee.
        bounds |= {one.form: one.risk for one in report.layerwise_certificates.values()}
    for label, risk in bounds.items():
        if risk is not None:
            kind = "vacuous" if is_vacuous(risk, classes) else "bound"
            yield model + label, risk, bound_text(risk, classes), kind


def _draw_costs(axes: Axes, name: str, report: Findings) -> None:
    """One bar for each term. Of very many irreps, the cheapest of a layer share one."""
    labels: list[str] = []
    for formalism, certificate in report.layerwise_certificates.items():
        costs: dict[str, float] = collections.defaultdict(float)
        dearest = sorted(certificate.terms, key=lambda term: -term.kl)[:_MOST_TERMS]
        for term in certificate.terms:
            costs[f"layer {term.layer}, {term.block if term in dearest else 'the rest'}"] += term.kl
        label = f"{FORMALISM_NAMES[formalism]}: {bound_text(certificate.risk, certificate.classes)}"
        places = len(labels) + np.arange(len(costs))
        bars = axes.barh(places, list(costs.values()), color=_FORMALISMS[formalism], label=label)
        axes.bar_label(bars, fmt="%.3g", padding=3, fontsize=9)
        labels += costs
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    axes.invert_yaxis()
    axes.set(xscale="log", xlabel="KL, in nats")
    axes.set_xlim(0.5, 5 * axes.get_xlim()[1])
    axes.set_title(f"What the {name or 'trained'} model pays", parse_math=False)
    axes.legend(fontsize=9)


def _draw_curves(axes: Axes, name: str, report: Findings) -> None:
    needed = [n for bound in report.layerwise.values() for n in bound.samples_needed() if n]
    counts = np.geomspace(report.samples, 100.0 * max([10**6, *needed]), 120)
    for formalism, certificate in report.layerwise_certificates.items():
        points = [(n, risk) for risk in _TARGETS if (n := certificate.samples_needed(risk))]
        label = f"{FORMALISM_NAMES[formalism]}, layer-wise"
        axes.loglog(
            *np.array(points, float).reshape(-1, 2).T, "o-", c=_FORMALISMS[formalism], label=label
        )
    for formalism, bound in report.layerwise.items():
        sound = [dataclasses.replace(bound, samples=int(count)).sound for count in counts]
        label = f"{FORMALISM_NAMES[formalism]}, the paper's (sound)"
        axes.loglog(counts, sound, "--", c=_FORMALISMS[formalism], label=label)
    if report.certificate is not None:
        axes.loglog(report.samples, report.certificate.risk, "k*", ms=11, label="end to end")
    guessing = guessing_error(report.model.outcomes)
    top = max(2, axes.get_ylim()[1])
    axes.axhspan(guessing, top, color=_COLOURS["vacuous"], alpha=0.08, label="vacuous")
    axes.set_title(f"The {name or 'trained'} model, held fixed", parse_math=False)
    axes.set(xlabel="samples N", ylabel="bound on the error", ylim=(None, top))
    axes.legend(fontsize=8, loc="lower right")
