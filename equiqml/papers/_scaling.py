"""The claim of arXiv 2603.22964 at scale: polynomial with S_n, and exponential without."""

import dataclasses
import functools
import os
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
    check_count,
    replacing_run,
)
from equiqml.bounds import EVERY_ENTRY
from equiqml.datasets import rod_or_disc
from equiqml.layers import EquivariantLayer
from equiqml.models import Model
from equiqml.papers._csv import write_csv
from equiqml.papers._folder import claim_folder
from equiqml.report import compare_bounds
from equiqml.sweeps import sweep
from equiqml.training import fit
from groups import symmetric

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUBITS = (4, 6, 8, 10, 16, 24, 32, 50, 70, 100)
_LEAST_RANGE = 4
_TOO_FEW = (
    "To tell polynomial from exponential growth takes three sizes, the largest at least "
    f"{_LEAST_RANGE} times the smallest."
)
_FILES = {"scaling.csv": rb"qubits,samples,", "scaling.png": PNG}
_COUNTS = {"equivariant_entries": "Ξ, equivariant", "ptm_entries": "ξ, PTM"}
_PRINTED = {"equivariant_printed": "Theorem 6", "ptm_printed": "PTM bound"}
_RISKS = {
    "equivariant_sound": "Theorem 6, sound",
    "ptm_sound": "PTM bound, sound",
    "certificate": "certificate",
    "holdout": "hold-out bound",
}
_PANELS = {
    "entries of W": _COUNTS,
    "bounds as printed (no guarantee)": _PRINTED,
    "guarantees (vacuous where shaded)": _RISKS | {"test_error": "test error"},
}


@dataclasses.dataclass(frozen=True, repr=False)
class ScalingResults(AbstractResult):
    """One row for each number of qubits."""

    rows: list[dict[str, Any]]

    def values(self, name: str) -> np.ndarray:
        return np.array([row[name] for row in self.rows], float)

    def growth(self, name: str) -> str:
        """Whichever of aⁿ and nᵏ fits the logarithms of a column better."""
        qubits, logs = self.values("qubits"), np.log(self.values(name))
        fits = [np.polyfit(x, logs, 1, full=True) for x in (qubits, np.log(qubits))]
        (rate, _), (degree, _) = fits[0][0], fits[1][0]
        if fits[0][1] < fits[1][1]:
            return f"exponential ({np.exp(rate):.2f}^n)"
        return f"polynomial (n^{degree:.1f})"

    def to_dict(self) -> dict[str, Any]:
        return {"findings": self._findings(), "runs": self.rows}

    def plot(self) -> "Figure":
        """The counts, the printed bounds and the guarantees, against the number of qubits."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(13, 3.8), layout="constrained")
        for axes, (title, columns) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
            for (name, label), marker in zip(columns.items(), "ox^v.", strict=False):
                axes.plot(self.values("qubits"), self.values(name), marker=marker, label=label)
            axes.set(title=title, xlabel="qubits n", yscale="log")
            axes.legend()
        axes.set(yscale="linear", ylim=(0, 1.03))
        axes.axhspan(0.5, 1.03, color="tab:red", alpha=0.08)
        return figure

    def _findings(self) -> list[str]:
        last = self.rows[-1]
        summary = (
            f"On {last['qubits']} qubits, Theorem 6 is {last['equivariant_printed']:.3g} as "
            f"printed and the PTM bound {last['ptm_printed']:.3g}. The certificate is "
            f"{bound_text(last['certificate'], 2)}."
        )
        if len(self.rows) < 3 or last["qubits"] < _LEAST_RANGE * self.rows[0]["qubits"]:
            return [summary, _TOO_FEW]
        findings = [summary]
        for subject, columns in {"entries of W": _COUNTS, "printed bounds": _PRINTED}.items():
            ours, theirs = map(self.growth, columns)
            seen = ours.startswith("polynomial") and theirs.startswith("exponential")
            findings.append(
                f"For the {subject}, polynomial against exponential is "
                f"{'seen' if seen else 'not seen'}: growth is {ours} with the symmetry and "
                f"{theirs} without."
            )
        return findings

    def _document(self) -> Document:
        terms = _COUNTS | {"d_max": "d_max", "frobenius_sq": "F"}
        terms |= {name: f"{label}, as printed" for name, label in _PRINTED.items()}
        first = [[str(r["qubits"]), *(f"{r[name]:.3g}" for name in terms)] for r in self.rows]
        second = [
            [str(r["qubits"]), *(bound_text(r[n], 2) for n in _RISKS), f"{r['test_error']:.4f}"]
            for r in self.rows
        ]
        title = f"Rod or disc, N = {self.rows[0]['samples']}"
        counted = ", ".join(str(row["qubits"]) for row in self.rows if row["counts_every_entry"])
        return [
            *self._findings(),
            Table(f"{title}: terms, which are no guarantee", ["n", *terms.values()], first),
            Table(f"{title}: guarantees", ["n", *_RISKS.values(), "test error"], second),
            *([f"For n = {counted}: {EVERY_ENTRY}"] if counted else []),
        ]


def reproduce_scaling(
    qubits: Sequence[int] = QUBITS,
    *,
    samples: int = 1000,
    steps: int = 1000,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    executor: Executor | None = None,
) -> ScalingResults:
    """Train an S_n layer on point clouds of each size, and bound it in both formalisms.

    A quarter as many unlabelled states shape the certificate, and half as many test the model.
    With `out`, finished runs are kept there to resume from, beside the table and the plot.
    `force` starts afresh, in place of an earlier run there.
    """
    sizes = sorted({symmetric(check_count("qubits", size, 4)).qubits for size in qubits})
    if not sizes:
        raise ValueError("`qubits` must list at least one size.")
    run = functools.partial(
        _run,
        samples=check_count("samples", samples, 8),
        steps=check_count("steps", steps, 0),
        seed=check_count("seed", seed, 0),
    )
    if out is not None:
        claim_folder(out, _FILES, force)
    checkpoint = None if out is None else Path(out, "scaling.jsonl")
    results = ScalingResults(sweep(run, sizes, executor=executor, checkpoint=checkpoint))
    if out is not None:
        with replacing_run(out, _FILES) as stage:
            write_csv(stage / "scaling.csv", results.rows)
            results.plot().savefig(stage / "scaling.png", dpi=100)
    return results


def _run(qubits: int, *, samples: int, steps: int, seed: int) -> dict[str, Any]:
    train, test, unlabelled = (
        rod_or_disc(qubits, samples=samples // 2**k, seed=3 * seed + k) for k in range(3)
    )
    group = symmetric(qubits)
    start = Model([EquivariantLayer(group.natural(), group.trivial(1), seed=seed)])
    model = fit(start, train, unlabelled=unlabelled, steps=steps, seed=seed, progress=False)
    report = compare_bounds(model, train, test, unlabelled=unlabelled)
    if report.unavailable:
        raise ValueError(" ".join(report.unavailable.values()))
    certificate, holdout = report.guarantees.values()
    row: dict[str, Any] = {"qubits": qubits, "samples": samples, "seed": seed}
    for name, bound in report.layerwise.items():
        row |= {f"{name}_entries": bound.sparsity[0], f"{name}_printed": bound.printed}
        row[f"{name}_sound"] = bound.sound
    return row | {
        "d_max": report.layerwise["equivariant"].d_max,
        "frobenius_sq": report.layerwise["equivariant"].frobenius_sq,
        "counts_every_entry": report.layerwise["ptm"].counts_every_entry,
        "certificate": certificate,
        "holdout": holdout,
        "test_error": report.test_error,
    }
