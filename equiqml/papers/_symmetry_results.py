"""The tables and the figure of the experiment on symmetry."""

import dataclasses
import itertools
import statistics
from typing import TYPE_CHECKING, Any

import numpy as np

from equiqml._core import AbstractResult, Document, Table, bound_text, guessing_error
from equiqml.report import effect

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = list[dict[str, Any]]

_PLOTTED = {
    "equivariant": "equivariant certificate",
    "ptm": "PTM certificate",
    "test_error": "test error",
}
_LAYERWISE = _PLOTTED | {"certificate": "end-to-end certificate", "holdout": "hold-out bound"}
_REFERENCE = {
    "compression": "compression certificate",
    "compression_holdout": "its hold-out bound",
    "compression_test_error": "its test error",
    "certificate": "PAC-Bayes certificate",
    "test_error": "its test error",
}


@dataclasses.dataclass(frozen=True, repr=False)
class SymmetryResults(AbstractResult):
    """The result of `reproduce_symmetry`.

    Attributes:
        rows: The models for reference: one row for each task, group, sample size and seed.
        layerwise: The models tuned on the layer-wise certificate: a row for each depth too.
    """

    rows: Rows
    layerwise: Rows

    def values(self, name: str, **where: Any) -> list[Any]:
        """A column of those `rows` that have these values."""
        return _values(self.rows, name, **where)

    def distinct(self, name: str, **where: Any) -> list[Any]:
        return list(dict.fromkeys(self.values(name, **where)))

    def to_dict(self) -> dict[str, Any]:
        findings = {task: self._finding(task) for task in self.distinct("task")}
        return {"findings": findings, "runs": self.rows, "layerwise": self.layerwise}

    def plot(self) -> "Figure":
        """Both certificates and the test error against N: means over the seeds, and their range."""
        from matplotlib.figure import Figure

        columns = list(itertools.product(self.distinct("task"), self._depths))
        figure = Figure(figsize=(1 + 3.4 * len(columns), 8.4), layout="constrained")
        grid = figure.subplots(
            len(_PLOTTED), len(columns), squeeze=False, sharex=True, sharey="row"
        )
        for (task, depth), panels in zip(columns, grid.T, strict=True):
            sizes, groups = (self.distinct(name, task=task) for name in ("samples", "group"))
            for name, axes in zip(_PLOTTED, panels, strict=True):
                for group in groups:
                    where = {"task": task, "group": group, "depth": depth}
                    runs = np.array(
                        [_values(self.layerwise, name, samples=n, **where) for n in sizes]
                    )
                    axes.plot(sizes, runs.mean(axis=1), "o-", markersize=4)
                    axes.fill_between(sizes, runs.min(axis=1), runs.max(axis=1), alpha=0.15)
                if name != "test_error":
                    guessing = guessing_error(max(self.values("classes", task=task)))
                    axes.axhspan(guessing, 1.03, color="tab:red", alpha=0.08)
                    axes.set_ylim(0, 1.03)
            panels[0].set_title(f"{task}, {depth} layer{'s' * (depth > 1)}")
            panels[-1].set(xscale="log", xlabel="samples N")
            panels[-1].set_xticks(sizes, list(map(str, sizes)))
            panels[-1].set_xticks([], minor=True)
            panels[-1].set_yscale("symlog", linthresh=1e-3)
            panels[-1].set_ylim(0, 1)
            if depth == self._depths[0]:
                for text in panels[-1].legend(panels[-1].lines, groups, fontsize=9).get_texts():
                    text.set_parse_math(False)
        for (name, label), axes in zip(_PLOTTED.items(), grid[:, 0], strict=True):
            axes.set_ylabel(label + "\n(vacuous where shaded)" * (name != "test_error"))
        return figure

    @property
    def _depths(self) -> list[int]:
        return sorted(set(_values(self.layerwise, "depth")))

    def _finding(self, task: str) -> str:
        samples, chain = max(self.values("samples", task=task)), self.distinct("group", task=task)
        where = {"task": task, "samples": samples, "depth": self._depths[0]}
        classes = max(self.values("classes", task=task))
        means = [
            statistics.fmean(_values(self.layerwise, name, group=group, **where))
            for name, group in [
                ("equivariant", chain[-1]),
                ("ptm", chain[-1]),
                ("equivariant", chain[0]),
            ]
        ]
        ours, theirs, smallest = (bound_text(mean, classes) for mean in means)
        other = f" A model tuned under {chain[0]} gets {smallest}." * (len(chain) > 1)
        return (
            f"On {task}, symmetry {effect(means[0], min(means[1:]), classes)}: at N = {samples} "
            f"and depth {where['depth']}, the mean equivariant certificate under {chain[-1]} is "
            f"{ours}, and the PTM's {theirs}.{other}"
        )

    def _document(self) -> Document:
        tasks = self.distinct("task")
        parts: list[Table | str] = list(map(self._finding, tasks))
        for task in tasks:
            parts.append(self._table(task, self.layerwise, _LAYERWISE, "tuned layer by layer"))
            parts.append(self._table(task, self.rows, _REFERENCE, "one layer, for reference"))
        return parts

    def _table(self, task: str, rows: Rows, columns: dict[str, str], what: str) -> Table:
        classes = max(self.values("classes", task=task))
        keys = {key: key for key in ("group", "depth") if key in rows[0]} | {"samples": "N"}

        def cell(name: str, where: dict[str, Any]) -> str:
            mean = statistics.fmean(_values(rows, name, task=task, **where))
            return f"{mean:.4f}" if name.endswith("test_error") else bound_text(mean, classes)

        settings = itertools.product(
            *(dict.fromkeys(_values(rows, key, task=task)) for key in keys)
        )
        cells = [
            [*map(str, one), *(cell(name, dict(zip(keys, one, strict=True))) for name in columns)]
            for one in settings
        ]
        title = f"{task}, {what}: means over {len(self.distinct('seed'))} seeds"
        return Table(title, [*keys.values(), *columns.values()], cells)


def _values(rows: Rows, name: str, **where: Any) -> list[Any]:
    return [row[name] for row in rows if where.items() <= row.items()]
