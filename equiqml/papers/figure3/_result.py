"""The runs of one panel of Figure 3: their correlations, as text, as JSON and as a plot."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from equiqml._core import AbstractResult, Document, Table
from equiqml.papers.figure3._settings import ARCHITECTURES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each kind of gap, with its column and its name.
GAPS = {
    "squared": ("loss_gap", "gap in squared loss"),
    "zero-one": ("error_gap", "gap in 0-1 error"),
}
_RESAMPLES, _BATCH = 2000, 50


class Correlation(NamedTuple):
    """Pearson's r and its 95% bootstrap interval. All are None if a column never varies."""

    r: float | None
    low: float | None
    high: float | None

    def __str__(self) -> str:
        if self.r is None:
            return "r is undefined"
        return f"r = {self.r:.3f}, 95% interval {self.low:.2f} to {self.high:.2f}"


@dataclasses.dataclass(frozen=True, repr=False)
class Figure3Result(AbstractResult):
    """What `reproduce_figure3` found. `rows` holds one mapping for each run, as in the CSV file."""

    architecture: str
    mode: str
    gap: str
    regularise: bool
    rows: tuple[Mapping[str, float], ...]
    seconds_per_run: float

    @property
    def pearson_r(self) -> float | None:
        """The correlation between the complexity term and the chosen gap."""
        return self.correlations[self.gap].r

    @functools.cached_property
    def correlations(self) -> dict[str, Correlation]:
        """For the gaps "squared" and "zero-one", and for a QCNN also "figure-f1"."""
        pairs = {gap: ("complexity", column) for gap, (column, _) in GAPS.items()}
        if "rescaled_complexity" in self.rows[0]:
            pairs["figure-f1"] = ("rescaled_complexity", GAPS[self.gap][0])
        return {name: _correlation(*map(self._column, pair)) for name, pair in pairs.items()}

    def plot(self, *, rescaled: bool = False) -> "Figure":
        """The density of the runs. `rescaled` draws Figure F.1, which only the QCNN has."""
        from matplotlib.figure import Figure

        if rescaled and "figure-f1" not in self.correlations:
            raise ValueError('`rescaled` draws Figure F.1, which needs the architecture "qcnn".')
        column, label = GAPS[self.gap]
        x = self._column("rescaled_complexity" if rescaled else "complexity")
        figure = Figure(figsize=(6, 4.4), layout="constrained")
        axes = figure.subplots()
        cells = axes.hexbin(x, self._column(column), gridsize=40, bins="log", mincnt=1, vmin=1)
        figure.colorbar(cells, label="runs")
        scaling = r" / (d_\mathrm{in} d_\mathrm{out})" if rescaled else ""
        correlation = self.correlations["figure-f1" if rescaled else self.gap]
        axes.set(
            xlabel=rf"complexity term $\beta\,(\sum_j \|W_j\|_F^2{scaling})^{{1/2}}$",
            ylabel=label,
            title=f"{self._title}\n{correlation}",
        )
        return figure

    def to_dict(self) -> dict[str, Any]:
        """The settings and the summary, as values that JSON can hold."""
        return {
            "architecture": self.architecture,
            "mode": self.mode,
            "gap": self.gap,
            "regularise": self.regularise,
            "runs": len(self.rows),
            "first_seed": self.rows[0]["seed"],
            "pearson_r": self.pearson_r,
            "confidence_interval": list(self.correlations[self.gap][1:]),
            "paper_r": ARCHITECTURES[self.architecture].paper_r,
            "correlations": {name: found._asdict() for name, found in self.correlations.items()},
            "median_complexity": float(np.median(self._column("complexity"))),
            "seconds_per_run": self.seconds_per_run,
        }

    def _document(self) -> Document:
        labels = {gap: label for gap, (_, label) in GAPS.items()} | {"figure-f1": "Figure F.1"}
        rows = []
        for name, correlation in self.correlations.items():
            as_in_paper = (
                self.regularise and (self.gap if name == "figure-f1" else name) == "squared"
            )
            paper = f" (paper: {ARCHITECTURES[self.architecture].paper_r})" if as_in_paper else ""
            rows.append((labels[name], f"{correlation}{paper}"))
        title = f"{self._title}, {1000 * self.seconds_per_run:.3g} ms each"
        return [Table(title, ("complexity against", "correlation"), rows)]

    @property
    def _title(self) -> str:
        control = "" if self.regularise else ", no regulariser"
        name = ARCHITECTURES[self.architecture].title
        return f"{name} as {self.mode}{control}: {len(self.rows)} runs"

    def _column(self, name: str) -> np.ndarray:
        return np.array([row[name] for row in self.rows])


def _correlation(x: np.ndarray, y: np.ndarray) -> Correlation:
    """A few runs of high complexity dominate r, so an interval from normal theory is too narrow."""
    points, rng = np.stack([x, y]), np.random.default_rng(0)
    if not np.ptp(points, axis=1).all():
        return Correlation(None, None, None)
    batches = (rng.integers(len(x), size=(_BATCH, len(x))) for _ in range(_RESAMPLES // _BATCH))
    resampled = np.concatenate([_pearson(points[:, batch]) for batch in batches])
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return Correlation(_pearson(points[:, None]).item(), low, high)


def _pearson(samples: np.ndarray) -> np.ndarray:
    """r for each of the samples (2, count, n) in which both coordinates vary."""
    samples = samples[:, np.ptp(samples, axis=2).all(axis=0)]
    centred = samples - samples.mean(axis=2, keepdims=True)
    x, y = centred / np.linalg.norm(centred, axis=2, keepdims=True)
    return np.vecdot(x, y).clip(-1, 1)
