"""The plot of one or more comparisons."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from equiqml._core import guessing_error
from equiqml.report._wording import FORMALISM_NAMES, bound_text

if TYPE_CHECKING:
    from equiqml.report._comparison import BoundComparison

_COLOURS = {"measured": "0.55", "bound": "tab:blue", "vacuous": "tab:red"}


def plot_comparisons(reports: Mapping[str, "BoundComparison"]) -> Figure:
    """Bars for every report, by name, and the layer-wise bounds of the first against N."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    bars, curves = figure.subplots(1, 2)
    _draw_bars(bars, reports)
    _draw_curves(curves, *next(iter(reports.items())))
    return figure


def _draw_bars(axes: Axes, reports: Mapping[str, "BoundComparison"]) -> None:
    rows = [
        (f"{name}: {label}" if name else label, *rest)
        for name, report in reports.items()
        for label, *rest in _bars(report)
    ]
    labels, values, texts, kinds = zip(*rows, strict=True)
    bars = axes.barh(range(len(rows)), values, color=[_COLOURS[kind] for kind in kinds])
    axes.bar_label(bars, texts, padding=3, fontsize=9)
    axes.set_yticks(range(len(rows)), labels, fontsize=9)
    axes.invert_yaxis()
    samples = next(iter(reports.values())).samples
    axes.set(xlim=(0, 1.45), xticks=np.linspace(0, 1, 5), xlabel="error", title=f"At N = {samples}")


def _bars(report: "BoundComparison") -> list[tuple[str, float, str, str]]:
    errors = {"training error": report.train_error, "test error": report.test_error}
    bounds = {
        "hold-out bound": report.holdout.risk if report.holdout else None,
        "certificate": report.certificate.risk if report.certificate else None,
        f"certificate, {report.shots} shots": report.device.risk
        if report.shots and report.device
        else None,
        **{f"sound {FORMALISM_NAMES[f]} bound": b.sound for f, b in report.layerwise.items()},
    }
    rows = [(name, x, f"{x:.3f}", "measured") for name, x in errors.items() if x is not None]
    for name, risk in bounds.items():
        if risk is not None:
            text = bound_text(risk, report.model.classes)
            rows.append((name, risk, text, "vacuous" if "vacuous" in text else "bound"))
    return rows


def _draw_curves(axes: Axes, name: str, report: "BoundComparison") -> None:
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
    title = f"The {name} model, held fixed" if name else "The model, held fixed"
    axes.set(xlabel="samples N", ylabel="bound on the error", ylim=(None, top), title=title)
    axes.legend(fontsize=9)
