"""The plot of one or more comparisons."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from equiqml._core import bound_text, guessing_error, is_vacuous
from equiqml.report._findings import FORMALISM_NAMES, Findings

_COLOURS = {"measured": "0.55", "bound": "tab:blue", "vacuous": "tab:red"}


def plot_comparisons(reports: Mapping[str, Findings]) -> Figure:
    """Bars for every report, by name, and the layer-wise bounds of the first against N."""
    rows = [row for name, report in reports.items() for row in _bars(name, report)]
    figure = Figure(figsize=(12, max(4.2, len(rows) / 4)), layout="constrained")
    axes, curves = figure.subplots(1, 2)
    labels, values, texts, kinds = zip(*rows, strict=True)
    bars = axes.barh(range(len(rows)), values, color=[_COLOURS[kind] for kind in kinds])
    axes.bar_label(bars, texts, padding=3, fontsize=9)
    axes.set_yticks(range(len(rows)), labels, fontsize=9, parse_math=False)
    axes.invert_yaxis()
    sizes = ", ".join(dict.fromkeys(str(report.samples) for report in reports.values()))
    axes.set(xlim=(0, 1.45), xticks=np.linspace(0, 1, 5), xlabel="error", title=f"At N = {sizes}")
    _draw_curves(curves, *next(iter(reports.items())))
    return figure


def _bars(name: str, report: Findings) -> Iterator[tuple[str, float, str, str]]:
    classes, model = report.model.classes, f"{name}: " if name else ""
    vote = f", {report.shots} shots" if report.shots else ""
    for label, error in report.errors.items():
        if error is not None:
            yield model + label + vote, error, f"{error:.3f}", "measured"
    bounds = {label + vote: risk for label, risk in reversed(report.guarantees.items())}
    bounds |= {f"sound {FORMALISM_NAMES[f]} bound": b.sound for f, b in report.layerwise.items()}
    for label, risk in bounds.items():
        if risk is not None:
            kind = "vacuous" if is_vacuous(risk, classes) else "bound"
            yield model + label, risk, bound_text(risk, classes), kind


def _draw_curves(axes: Axes, name: str, report: Findings) -> None:
    needed = [n for bound in report.layerwise.values() for n in bound.samples_needed() if n]
    counts = np.geomspace(report.samples, 100.0 * max([10**6, *needed]), 120)
    for colour, (formalism, bound) in enumerate(report.layerwise.items()):
        resized = [dataclasses.replace(bound, samples=int(count)) for count in counts]
        label = FORMALISM_NAMES[formalism]
        axes.loglog(counts, [b.sound for b in resized], f"C{colour}", label=f"{label}, sound")
        printed = [b.printed for b in resized]
        axes.loglog(counts, printed, f"C{colour}--", label=f"{label}, as printed")
    if report.certificate is not None:
        axes.loglog(report.samples, report.certificate.risk, "k*", ms=11, label="certificate")
    guessing = guessing_error(report.model.classes)
    top = max(2, axes.get_ylim()[1])
    axes.axhspan(guessing, top, color=_COLOURS["vacuous"], alpha=0.08, label="vacuous")
    axes.set_title(f"The {name or 'trained'} model, held fixed", parse_math=False)
    axes.set(xlabel="samples N", ylabel="bound on the error", ylim=(None, top))
    axes.legend(fontsize=9)
