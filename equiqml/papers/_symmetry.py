"""The experiment that arXiv 2603.22964 lacks: errors and bounds along a chain of subgroups."""

import dataclasses
import functools
import itertools
import os
import statistics
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from equiqml._core import (
    PNG,
    AbstractResult,
    Document,
    Table,
    bound_text,
    check_choice,
    check_count,
    guessing_error,
    is_vacuous,
    replacing_run,
)
from equiqml.compare import built_in_problem, compressed_model, equivariant_model
from equiqml.guarantees import certify, holdout_bound
from equiqml.papers._csv import write_csv
from equiqml.papers._folder import claim_folder
from equiqml.report import compare_bounds, effect
from equiqml.sweeps import sweep
from equiqml.training import fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The cluster states are symmetric already, and only under the ring's own group.
CHAINS = {"connectivity": ("trivial", "Cn", "Dn", "Sn"), "cluster": ("trivial", "Cn", "Dn")}
SAMPLES = (100, 300, 1000, 3000)
QUANTITIES = {
    "test_error": "test error",
    "gap": "test − training error",
    "compression": "compression certificate",
    "certificate": "PAC-Bayes certificate",
    "equivariant_printed": "equivariant bound, as printed",
    "ptm_printed": "PTM bound, as printed",
}
_FILES = {"symmetry.csv": rb"task,group,samples,seed,", "symmetry.png": PNG}
_TABLES = (
    {
        "compression_test_error": "compression model's test error",
        "compression": "its certificate",
        "compression_holdout": "its hold-out bound",
    },
    {
        "test_error": "fitted model's test error",
        "gap": "gap",
        "certificate": "PAC-Bayes certificate",
    },
    {
        "equivariant_printed": "equivariant, as printed",
        "ptm_printed": "PTM, as printed",
        "equivariant_sound": "equivariant, sound",
        "ptm_sound": "PTM, sound",
    },
)


@dataclasses.dataclass(frozen=True, repr=False)
class SymmetryResults(AbstractResult):
    """One row for each task, group, sample size and seed."""

    rows: list[dict[str, Any]]

    def values(self, name: str, **where: Any) -> list[Any]:
        return [row[name] for row in self.rows if where.items() <= row.items()]

    def distinct(self, name: str, **where: Any) -> list[Any]:
        return list(dict.fromkeys(self.values(name, **where)))

    def to_dict(self) -> dict[str, Any]:
        return {"findings": self._findings(), "runs": self.rows}

    def plot(self) -> "Figure":
        """Each quantity against N: the mean over the seeds, with their range."""
        from matplotlib.figure import Figure

        tasks = self.distinct("task")
        figure = Figure(figsize=(18, 3.1 * len(tasks)), layout="constrained")
        grid = figure.subplots(len(tasks), len(QUANTITIES), squeeze=False)
        for task, row in zip(tasks, grid, strict=True):
            sizes = self.distinct("samples", task=task)
            for (name, title), axes in zip(QUANTITIES.items(), row, strict=True):
                for group in self.distinct("group", task=task):
                    runs = np.array(
                        [self.values(name, task=task, group=group, samples=n) for n in sizes]
                    )
                    axes.plot(sizes, runs.mean(axis=1), "o-", label=group, markersize=4)
                    axes.fill_between(sizes, runs.min(axis=1), runs.max(axis=1), alpha=0.15)
                printed = name.endswith("printed")
                axes.set(xscale="log", yscale="log" if printed else "linear", xlabel="samples N")
                classes = max(self.values("classes", task=task))
                vacuous = printed and is_vacuous(min(self.values(name, task=task)), classes)
                if name in ("certificate", "compression"):
                    axes.axhspan(guessing_error(classes), 1, color="tab:red", alpha=0.08)
                    title += "\n(vacuous where shaded)"
                axes.set_title(title + " (vacuous)" * vacuous, fontsize=10)
            row[0].set_ylabel(task)
            row[0].legend()
        return figure

    def _findings(self) -> dict[str, str]:
        findings = {}
        for task in self.distinct("task"):
            samples, chain = (
                max(self.values("samples", task=task)),
                self.distinct("group", task=task),
            )
            means = {
                (name, group): statistics.fmean(
                    self.values(name, task=task, group=group, samples=samples)
                )
                for name in ("compression", "certificate")
                for group in (chain[0], chain[-1])
            }
            full = means["compression", chain[-1]]
            without = min(means["compression", chain[0]], means["certificate", chain[0]])
            classes = max(self.values("classes", task=task))
            findings[task] = (
                f"On {task}, symmetry {effect(full, without, classes)}: "
                f"at N = {samples} the mean compression certificate is {bound_text(full, classes)} "
                f"with {chain[-1]}, and the best without symmetry {bound_text(without, classes)}."
            )
        return findings

    def _document(self) -> Document:
        tables = [
            self._table(task, columns) for task in self.distinct("task") for columns in _TABLES
        ]
        return [*self._findings().values(), *tables, "Printed bounds are no guarantee."]

    def _table(self, task: str, columns: dict[str, str]) -> Table:
        classes = max(self.values("classes", task=task))

        def cell(name: str, **where: Any) -> str:
            mean = statistics.fmean(self.values(name, task=task, **where))
            return (
                f"{mean:.4f}" if name.endswith(("test_error", "gap")) else bound_text(mean, classes)
            )

        rows = [
            [group, str(samples), *(cell(name, group=group, samples=samples) for name in columns)]
            for group in self.distinct("group", task=task)
            for samples in self.distinct("samples", task=task)
        ]
        title = f"{task}: means over {len(self.distinct('seed'))} seeds"
        return Table(title, ["group", "N", *columns.values()], rows)


def reproduce_symmetry(
    tasks: Sequence[str] = tuple(CHAINS),
    *,
    qubits: int = 6,
    samples: Sequence[int] = SAMPLES,
    runs: int = 3,
    steps: int = 500,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    executor: Executor | None = None,
) -> SymmetryResults:
    """Train on the certificate under each group of a chain, for each N and each of `runs` seeds.

    With `out`, finished runs are kept there to resume from, beside the table and the plot.
    `force` starts afresh, in place of an earlier run there.
    """
    tasks = [check_choice("task", task, CHAINS) for task in dict.fromkeys(tasks)]
    sizes = sorted({check_count("samples", size, 2) for size in samples})
    items = [
        (task, group, size, seed)
        for seed, task in itertools.product(range(check_count("runs", runs)), tasks)
        for group, size in itertools.product(CHAINS[task], sizes)
    ]
    run = functools.partial(
        _run, qubits=check_count("qubits", qubits, 3), steps=check_count("steps", steps, 0)
    )
    if out is not None:
        claim_folder(out, _FILES, force)
    checkpoint = None if out is None else Path(out, "symmetry.jsonl")
    rows = sweep(run, items, executor=executor, checkpoint=checkpoint)
    # A checkpoint of version 0.1.0 lacks the compression models.
    pairs = zip(rows, items, strict=True)
    results = SymmetryResults(
        [row if "compression" in row else row | _compression(item, qubits) for row, item in pairs]
    )
    if out is None:
        return results
    with replacing_run(out, _FILES) as stage:
        write_csv(stage / "symmetry.csv", results.rows)
        results.plot().savefig(stage / "symmetry.png", dpi=100)
    return results


def _run(item: tuple[str, str, int, int], *, qubits: int, steps: int) -> dict[str, Any]:
    task, name, samples, seed = item
    group, train, test, _ = built_in_problem(task, name, qubits, samples, 0, seed)
    start = equivariant_model(train, group, seed)
    report = compare_bounds(fit(start, train, steps=steps, seed=seed, progress=False), train, test)
    assert report.test_error is not None
    row = {
        "task": task,
        "group": group.name,
        "samples": samples,
        "seed": seed,
        "classes": start.classes,
        "parameters": start.parameter_count,
        "train_error": report.train_error,
        "test_error": report.test_error,
        "gap": report.test_error - report.train_error,
        "certificate": report.certificates[0].risk,
    }
    for formalism in ("equivariant", "ptm"):
        if formalism in report.unavailable:
            raise ValueError(report.unavailable[formalism])
        bound = report.layerwise[formalism]
        row |= {f"{formalism}_printed": bound.printed, f"{formalism}_sound": bound.sound}
    return row | _compression(item, qubits)


def _compression(item: tuple[str, str, int, int], qubits: int) -> dict[str, float]:
    task, name, samples, seed = item
    group, train, test, _ = built_in_problem(task, name, qubits, samples, 0, seed)
    assert test is not None
    model = compressed_model(train, group.natural(), seed)
    holdout = holdout_bound(model, test)
    return {
        "compression": certify(model, train).risk,
        "compression_test_error": holdout.errors / holdout.samples,
        "compression_holdout": holdout.risk,
    }
