"""The results of the three experiments: a summary with error bars, a figure and tables."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from equiqml._core import PNG, AbstractResult, Document, Table, replacing_run
from equiqml.papers._csv import write_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Rows = Sequence[Mapping[str, Any]]

_TITLES = {"regression": "(a) Regression", "dense": "(b) Dense network", "lenet": "(c) LeNet"}
FIGURE = "koopman.png"
FILES = {f"{name}.csv": rb"seed,(regulariser,)?epoch," for name in _TITLES} | {FIGURE: PNG}

# The paper does not say which of these it means by "generalization error".
_READINGS = {"gap": "|test − train| squared error", "test_error": "test squared error"}
# A curve has levelled off if its last three tests average within this of the three before.
_LEVEL = 0.002


@dataclasses.dataclass(frozen=True, repr=False)
class KoopmanExperiments(AbstractResult):
    """What `reproduce_koopman` measured. It prints as a summary.

    Attributes:
        rows: for each experiment, one row for each run and each epoch at which it was measured.
        data: where the MNIST digits came from, or None if none were needed.
    """

    rows: Mapping[str, Rows]
    data: str | None

    def to_dict(self) -> dict[str, Any]:
        """The summary. Each quantity has its `mean`, its `std` and its `values` over the seeds."""
        summaries = {
            name: {"runs": rows[-1]["seed"] + 1, "epochs": rows[-1]["epoch"]}
            | (_regression_summary(rows) if name == "regression" else _accuracy_summary(rows))
            for name, rows in self.rows.items()
        }
        return {"data": self.data, **summaries}

    def plot(self) -> "Figure":
        """The paper's Figure 1, with bands of one standard deviation over the seeds."""
        from matplotlib.figure import Figure

        panels = [
            (name, column)
            for name in self.rows
            for column in (_READINGS if name == "regression" else ["test_accuracy"])
        ]
        across = min(len(panels), 2)
        down = math.ceil(len(panels) / across)
        figure = Figure(figsize=(4.6 * across, 3.6 * down), layout="constrained")
        for number, (name, column) in enumerate(panels, start=1):
            axes = figure.add_subplot(down, across, number, title=_TITLES[name])
            plot = _plot_regression if name == "regression" else _plot_accuracy
            plot(axes, self.rows[name], column)
        return figure

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a CSV table for each experiment, and koopman.png, in place of an earlier run's."""
        with replacing_run(folder, FILES) as stage:
            for name, rows in self.rows.items():
                write_csv(stage / f"{name}.csv", rows)
            self.plot().savefig(stage / FIGURE, dpi=120)

    def _document(self) -> Document:
        summaries = self.to_dict()
        parts: list[Table | str] = [
            "arXiv 2509.21895, Figure 1" + (f". Digits: {self.data}" if self.data else "")
        ]
        header = ("over the seeds", "mean ± standard deviation (least, most)")
        for name in self.rows:
            summary = summaries[name]
            title = f"{_TITLES[name]}: runs {summary['runs']}, epochs {summary['epochs']}"
            rows = [(label, _spell(spread)) for label, spread in _labelled(summary)]
            if moving := [key for key, flat in summary.get("levelled_off", {}).items() if not flat]:
                rows.append(("not levelled off by the last epoch", ", ".join(moving)))
            parts.append(Table(title, header, rows))
        return parts


def _labelled(summary: Mapping[str, Any]) -> list[tuple[str, Mapping[str, Any]]]:
    if "correlation" in summary:
        return [
            ("correlation of r and the gap", summary["correlation"]),
            ("correlation of r and the test error", summary["test_error_correlation"]),
            ("final |w|, from 1", summary["final_scale"]),
            ("final test error", summary["test_error"]),
        ]
    return [
        *((f"test accuracy, {name}", s) for name, s in summary["test_accuracy"].items()),
        *((f"koopman minus {name}, seed by seed", s) for name, s in summary["gain_over"].items()),
    ]


def _spell(spread: Mapping[str, Any]) -> str:
    values = spread["values"]
    if len(values) < 2:
        return f"{values[0]:.4g}" if values else "needs three epochs"
    return f"{spread['mean']:.4g} ± {spread['std']:.2g} ({min(values):.4g}, {max(values):.4g})"


def _spread(values: Any) -> dict[str, Any]:
    return {
        "mean": float(np.mean(values)) if len(values) else None,
        "std": float(np.std(values, ddof=1)) if len(values) > 1 else None,
        "values": [float(value) for value in values],
    }


def _column(rows: Rows, name: str) -> np.ndarray:
    """Of shape (seeds, epochs)."""
    return np.reshape([row[name] for row in rows], (rows[-1]["seed"] + 1, -1))


def _by_regulariser(rows: Rows) -> dict[str, Rows]:
    names = dict.fromkeys(row["regulariser"] for row in rows)
    return {name: [row for row in rows if row["regulariser"] == name] for name in names}


def _regression_summary(rows: Rows) -> dict[str, Any]:
    def correlation(name: str) -> dict[str, Any]:
        pairs = zip(_column(rows, "r"), _column(rows, name), strict=True)
        return _spread([np.corrcoef(r, error)[0, 1] for r, error in pairs if len(r) > 2])

    return {
        "correlation": correlation("gap"),
        "test_error_correlation": correlation("test_error"),
        "final_scale": _spread(abs(_column(rows, "scale")[:, -1])),
        "test_error": _spread(_column(rows, "test_error")[:, -1]),
    }


def _accuracy_summary(rows: Rows) -> dict[str, Any]:
    curves = {name: _column(own, "test_accuracy") for name, own in _by_regulariser(rows).items()}
    final = {name: curve[:, -1] for name, curve in curves.items()}
    others = [name for name in final if name != "koopman"]
    return {
        "test_accuracy": {name: _spread(values) for name, values in final.items()},
        "gain_over": {name: _spread(final["koopman"] - final[name]) for name in others},
        "levelled_off": {name: _levelled_off(curve.mean(axis=0)) for name, curve in curves.items()},
    }


def _levelled_off(curve: np.ndarray) -> bool:
    return len(curve) >= 6 and bool(abs(curve[-3:].mean() - curve[-6:-3].mean()) < _LEVEL)


def _plot_regression(axes: "Axes", rows: Rows, column: str) -> None:
    r, error = _column(rows, "r"), _column(rows, column)
    axes.plot(r.T, error.T, color="lightgrey", lw=0.6, zorder=0)
    points = axes.scatter(r, error, c=_column(rows, "epoch"), s=6, cmap="viridis_r")
    axes.figure.colorbar(points, ax=axes, label="epoch")
    axes.ticklabel_format(axis="y", scilimits=(-2, 2))
    axes.set(xlabel="regulariser r", ylabel=_READINGS[column])


def _plot_accuracy(axes: "Axes", rows: Rows, column: str) -> None:
    for name, own in _by_regulariser(rows).items():
        epochs, accuracy = _column(own, "epoch")[0], _column(own, column)
        mean, std = accuracy.mean(axis=0), accuracy.std(axis=0, ddof=min(1, len(accuracy) - 1))
        (line,) = axes.plot(epochs, mean, ".-", label=name)
        axes.fill_between(epochs, mean - std, mean + std, color=line.get_color(), alpha=0.2, lw=0)
    axes.set(xlabel="epoch", ylabel="test accuracy")
    axes.legend(title="regulariser", loc="lower right")
