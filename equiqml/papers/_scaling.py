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
from equiqml.bounds import EVERY_ENTRY, layerwise_certificate
from equiqml.data import Dataset
from equiqml.datasets import rod_or_disc
from equiqml.guarantees import holdout_bound
from equiqml.layers import EquivariantLayer
from equiqml.models import Model
from equiqml.papers._csv import write_csv
from equiqml.papers._folder import claim_folder
from equiqml.report import compare_bounds, count_text
from equiqml.sweeps import sweep
from equiqml.training import fit
from groups import symmetric

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_QUBITS = (4, 6, 8, 10, 16, 24, 32, 50, 70, 100)
_LEAST_RANGE = 4
_TOO_FEW = (
    "To tell polynomial from exponential growth takes three sizes, the largest at least "
    f"{_LEAST_RANGE} times the smallest."
)
_FILES = {"scaling.csv": rb"qubits,samples,", "scaling.png": PNG}
_COUNTS = {"equivariant_entries": "Ξ, equivariant", "ptm_entries": "ξ, PTM"}
_PRINTED = {"equivariant_printed": "Theorem 6", "ptm_printed": "PTM bound"}
_NEEDED = {"equivariant_samples_needed": "equivariant", "ptm_samples_needed": "PTM"}
_LAYERWISE = {
    "equivariant_layerwise": "equivariant",
    "ptm_layerwise": "PTM",
    "layerwise_holdout": "hold-out bound",
}
_RISKS = {
    "equivariant_sound": "Theorem 6, sound",
    "ptm_sound": "PTM bound, sound",
    "certificate": "certificate",
    "holdout": "hold-out bound",
}
_GROWING = {
    "N at which the layer-wise certificates fall below 0.5": _NEEDED,
    "entries of W": _COUNTS,
    "printed bounds": _PRINTED,
}
_PANELS = {
    "entries of W": _COUNTS,
    "the paper's bounds as printed (no guarantee)": _PRINTED,
    "layer-wise certificates: N to fall below 0.5": _NEEDED,
    "the same at this N (vacuous where shaded)": _LAYERWISE
    | {"layerwise_test_error": "test error"},
}


@dataclasses.dataclass(frozen=True, repr=False)
class ScalingResults(AbstractResult):
    """One row for each number of qubits."""

    rows: list[dict[str, Any]]

    def values(self, name: str) -> np.ndarray:
        return np.array([row[name] for row in self.rows], float)

    def growth(self, name: str) -> str:
        """Whichever of aⁿ and nᵏ fits the logarithms of a column better."""
        known = np.isfinite(values := self.values(name))
        if known.sum() < 3:
            return "unknown"
        qubits, logs = self.values("qubits")[known], np.log(values[known])
        fits = [np.polyfit(x, logs, 1, full=True) for x in (qubits, np.log(qubits))]
        (rate, _), (degree, _) = fits[0][0], fits[1][0]
        if fits[0][1] < fits[1][1] and rate > 0:
            return f"exponential ({np.exp(rate):.2f}^n)"
        return f"polynomial (n^{degree:.1f})"

    def to_dict(self) -> dict[str, Any]:
        return {"findings": self._findings(), "runs": self.rows}

    def plot(self) -> "Figure":
        """The counts, the printed bounds and the certificates, against the number of qubits."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(16, 3.8), layout="constrained")
        for axes, (title, columns) in zip(figure.subplots(1, 4), _PANELS.items(), strict=True):
            for (name, label), marker in zip(columns.items(), "ox^v.", strict=False):
                axes.plot(self.values("qubits"), self.values(name), marker=marker, label=label)
            axes.set_title(title, fontsize=10)
            axes.set(xlabel="qubits n", yscale="log")
            axes.legend()
        axes.set(yscale="linear", ylim=(0, 1.03))
        axes.axhspan(0.5, 1.03, color="tab:red", alpha=0.08)
        return figure

    def _findings(self) -> list[str]:
        last = self.rows[-1]
        summary = (
            f"On {last['qubits']} qubits, the layer-wise certificate is "
            f"{bound_text(last['equivariant_layerwise'], 2)} in its equivariant form and "
            f"{bound_text(last['ptm_layerwise'], 2)} in the PTM's. As printed, Theorem 6 is "
            f"{last['equivariant_printed']:.3g} and the PTM bound {last['ptm_printed']:.3g}."
        )
        if len(self.rows) < 3 or last["qubits"] < _LEAST_RANGE * self.rows[0]["qubits"]:
            return [summary, _TOO_FEW]
        findings = [summary]
        for subject, columns in _GROWING.items():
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
        tuned = [
            [
                str(r["qubits"]),
                *(bound_text(r[name], 2) for name in _LAYERWISE),
                f"{r['layerwise_test_error']:.4f}",
                *(count_text(r[name]) for name in _NEEDED),
            ]
            for r in self.rows
        ]
        needed = [f"N for 0.5, {name}" for name in _NEEDED.values()]
        title = f"Rod or disc, N = {self.rows[0]['samples']}"
        counted = ", ".join(str(row["qubits"]) for row in self.rows if row["counts_every_entry"])
        return [
            *self._findings(),
            Table(
                f"{title}: layer-wise certificates, of a model tuned for them",
                ["n", *_LAYERWISE.values(), "test error", *needed],
                tuned,
            ),
            Table(f"{title}: terms, which are no guarantee", ["n", *terms.values()], first),
            Table(f"{title}: guarantees", ["n", *_RISKS.values(), "test error"], second),
            *([f"For n = {counted}: {EVERY_ENTRY}"] if counted else []),
        ]


def reproduce_scaling(
    qubits: Sequence[int] | None = None,
    *,
    samples: int = 1000,
    steps: int = 1000,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    executor: Executor | None = None,
) -> ScalingResults:
    """Train an S_n layer on point clouds of each size, and bound it in both formalisms.

    One model is tuned on the layer-wise certificate, and one on the end-to-end certificate, which a
    quarter as many unlabelled states shape. Half as many states test them.
    With `out`, finished runs are kept there to resume from, beside the table and the plot.
    `force` starts afresh, in place of an earlier run there.
    """
    sizes = sorted(
        {
            symmetric(check_count("qubits", size, 4)).qubits
            for size in (_QUBITS if qubits is None else qubits)
        }
    )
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
    rows = sweep(run, sizes, executor=executor, checkpoint=checkpoint)
    for row in rows:
        if "equivariant_layerwise" not in row:  # from a checkpoint of version 0.1.0
            row |= _layerwise(*_draws(row["qubits"], samples, seed)[:3], steps, seed)
    results = ScalingResults(rows)
    if out is not None:
        with replacing_run(out, _FILES) as stage:
            write_csv(stage / "scaling.csv", results.rows)
            results.plot().savefig(stage / "scaling.png", dpi=100)
    return results


def _draws(qubits: int, samples: int, seed: int) -> tuple[Model, Dataset, Dataset, Dataset]:
    """A fresh model, and the training, test and unlabelled samples."""
    group = symmetric(qubits)
    train, test, others = (
        rod_or_disc(qubits, samples=samples // 2**k, seed=3 * seed + k) for k in range(3)
    )
    return (
        Model([EquivariantLayer(group.natural(), group.trivial(1), seed=seed)]),
        train,
        test,
        others,
    )


def _layerwise(
    start: Model, train: Dataset, test: Dataset, steps: int, seed: int
) -> dict[str, Any]:
    model = fit(start, train, "layerwise", steps=steps, seed=seed, progress=False)
    holdout = holdout_bound(model, test)
    row: dict[str, Any] = {
        "layerwise_test_error": holdout.errors / holdout.samples,
        "layerwise_holdout": holdout.risk,
    }
    for name in ("equivariant", "ptm"):
        bound = layerwise_certificate(model, train, name)
        row |= {f"{name}_layerwise": bound.risk, f"{name}_samples_needed": bound.samples_needed()}
    return row


def _run(qubits: int, *, samples: int, steps: int, seed: int) -> dict[str, Any]:
    start, train, test, unlabelled = _draws(qubits, samples, seed)
    model = fit(start, train, unlabelled=unlabelled, steps=steps, seed=seed, progress=False)
    report = compare_bounds(model, train, test, unlabelled=unlabelled)
    if report.unavailable:
        raise ValueError(" ".join(report.unavailable.values()))
    certificate, holdout = report.guarantees.values()
    row: dict[str, Any] = {"qubits": qubits, "samples": samples, "seed": seed}
    for name, bound in report.layerwise.items():
        row |= {f"{name}_entries": bound.sparsity[0], f"{name}_printed": bound.printed}
        row[f"{name}_sound"] = bound.sound
    row |= _layerwise(start, train, test, steps, seed)
    return row | {
        "d_max": report.layerwise["equivariant"].d_max,
        "frobenius_sq": report.layerwise["equivariant"].frobenius_sq,
        "counts_every_entry": report.layerwise["ptm"].counts_every_entry,
        "certificate": certificate,
        "holdout": holdout,
        "test_error": report.test_error,
    }
