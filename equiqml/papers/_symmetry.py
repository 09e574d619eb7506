"""The experiment that arXiv 2603.22964 lacks: its two bounds against N, depth and group."""

import functools
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from equiqml._core import PNG, check_choice, check_count, private_stream, replacing_run
from equiqml.bounds import layerwise_certificate
from equiqml.compare import built_in_problem, compressed_model, equivariant_model
from equiqml.data import Dataset, independent, split
from equiqml.guarantees import certify, holdout_bound
from equiqml.papers._csv import write_csv
from equiqml.papers._folder import claim_folder
from equiqml.papers._symmetry_results import SymmetryResults
from equiqml.report import compare_bounds
from equiqml.sweeps import sweep
from equiqml.training import fit
from groups import Group, read_group

# The cluster states are symmetric already, and only under the ring's own group.
_CHAINS = {"connectivity": ("trivial", "Cn", "Dn", "Sn"), "cluster": ("trivial", "Cn", "Dn")}
_SAMPLES, _DEPTHS, _QUBITS = (100, 300, 1000, 3000), (1, 2, 3), 6
_HIDDEN_QUBITS, _TEST_SHARE = 2, 0.2
_FILES = {
    "symmetry.csv": rb"task,group,samples,seed,",
    "layerwise.csv": rb"task,group,samples,seed,depth,",
    "symmetry.png": PNG,
}

# The task, the group, N and the seed.
Item = tuple[str, str | Group, int, int]


def reproduce_symmetry(
    tasks: Sequence[str] | None = None,
    *,
    data: Dataset | None = None,
    groups: Sequence[str | Group] | None = None,
    qubits: int | None = None,
    samples: Sequence[int] | None = None,
    depths: Sequence[int] | None = None,
    runs: int = 3,
    steps: int = 500,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    executor: Executor | None = None,
) -> SymmetryResults:
    """Tune a model on its layer-wise certificate for each group, N, depth and seed.

    For reference, each group, N and seed also gets one layer trained on its end-to-end certificate,
    and a compression model.

    Args:
        tasks: "connectivity" or "cluster". Without `data` the default is both.
        data: Your own samples, in place of a task. Each seed holds out another fifth of them.
        groups: From the smallest to the largest, as groups or in the notation of `read_group`.
            For a task the default is a chain from the trivial group to the task's own.
        qubits: The size of a task, by default 6.
        samples: The values of N: by default 100, 300, 1000 and 3000, or what `data` has of them.
        depths: The numbers of layers, by default 1, 2 and 3. Hidden registers have two qubits.
        runs: The number of seeds.
        steps: The number of training steps.
        out: A folder for the tables, the plot, and finished runs to resume from.
        force: Start afresh, in place of an earlier run in `out`.
        executor: Where to run, as for `sweep`.
    """
    shared: dict[str, Any] = {"steps": check_count("steps", steps, 0)}
    sizes = sorted({check_count("samples", size, 2) for size in samples or _SAMPLES})
    depths = sorted({check_count("depths", depth) for depth in depths or _DEPTHS})
    if data is None:
        shared["qubits"] = check_count("qubits", _QUBITS if qubits is None else qubits, 3)
        names = (check_choice("task", task, _CHAINS) for task in tasks or _CHAINS)
        chains = {name: groups or _CHAINS[name] for name in names}
    else:
        if tasks or qubits or not groups or not isinstance(data, Dataset) or not data.classes:
            raise ValueError(
                "`data` must be a Dataset with labels. It needs `groups`, as in `--group C6 "
                "--group S6`, and takes neither `tasks` nor `qubits`."
            )
        chains, shared["qubits"] = {"data": groups}, data.qubits
    for chain in chains.values():
        found = [_group(group, shared["qubits"]) for group in chain]
        if len({group.name for group in found}) < len(found) and groups:
            raise ValueError("Two of the `groups` have one name. Leave one out, or name it anew.")
    if data is not None:
        shared["data"] = data = functools.reduce(independent, found, data)
        most = len(data) - round(_TEST_SHARE * len(data))
        if samples and sizes[-1] > most:
            raise ValueError(
                f"`samples` can be at most {most}, since a fifth of `data` is held out."
            )
        sizes = sorted({min(size, most) for size in sizes})
    items = [
        (task, group, size, seed)
        for seed, task in itertools.product(range(check_count("runs", runs)), chains)
        for group, size in itertools.product(chains[task], sizes)
    ]

    checkpoints: list[Any] = [None, None]
    if out is not None:
        checkpoints = [Path(out, folder, "symmetry.jsonl") for folder in ("", "layerwise")]
        claim_folder(out, _FILES, force, layerwise=checkpoints[1])
    run = functools.partial(_run, **shared)
    rows = sweep(run, items, executor=executor, checkpoint=checkpoints[0])
    # A checkpoint of version 0.1.0 may lack the compression models.
    rows = [
        row if "compression" in row else row | _compression(item, shared["qubits"], data)
        for row, item in zip(rows, items, strict=True)
    ]
    deep = [(*item, depth) for item, depth in itertools.product(items, depths)]
    run = functools.partial(_layerwise_run, **shared)
    results = SymmetryResults(rows, sweep(run, deep, executor=executor, checkpoint=checkpoints[1]))
    if out is not None:
        with replacing_run(out, _FILES) as stage:
            write_csv(stage / "symmetry.csv", results.rows)
            write_csv(stage / "layerwise.csv", results.layerwise)
            results.plot().savefig(stage / "symmetry.png", dpi=100)
    return results


def _group(group: str | Group, qubits: int) -> Group:
    found = group if isinstance(group, Group) else read_group(group, qubits)
    if found.qubits != qubits:
        raise ValueError(
            f"{found.name} acts on {found.qubits} qubits, but the states have {qubits}."
        )
    return found


def _problem(item: Item, qubits: int, data: Dataset | None) -> tuple[Group, Dataset, Any]:
    task, group, samples, seed = item
    if data is None:
        _, train, test, _ = built_in_problem(task, None, qubits, samples, 0, seed)
    else:
        train, test = split(data, _TEST_SHARE, seed=seed)
        train = train[private_stream("sample sizes", seed, data.digest).permutation(len(train))]
    return _group(group, qubits), train[:samples], test


def _layerwise_run(
    item: tuple[Any, ...], *, qubits: int, steps: int, data: Dataset | None = None
) -> dict[str, Any]:
    task, _, samples, seed, depth = item
    group, train, test = _problem(item[:4], qubits, data)
    start = equivariant_model(train, group, seed, hidden=[_HIDDEN_QUBITS] * (depth - 1))
    model = fit(start, train, "layerwise", steps=steps, seed=seed, progress=False)
    row = {"task": task, "group": group.name, "samples": samples, "seed": seed, "depth": depth}
    for formalism in ("equivariant", "ptm"):
        bound = layerwise_certificate(model, train, formalism)
        row |= {formalism: bound.risk, f"{formalism}_samples_needed": bound.samples_needed()}
    holdout = holdout_bound(model, test)
    return row | {
        "certificate": certify(model, train).risk,
        "test_error": float(model.losses(test).mean()),
        "holdout": holdout.risk,
        "classes": model.classes,
    }


def _run(item: Item, *, qubits: int, steps: int, data: Dataset | None = None) -> dict[str, Any]:
    task, _, samples, seed = item
    group, train, test = _problem(item, qubits, data)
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
        bound = report.layerwise.get(formalism)
        row[f"{formalism}_printed"] = bound and bound.printed
        row[f"{formalism}_sound"] = bound and bound.sound
    return row | _compression(item, qubits, data)


def _compression(item: Item, qubits: int, data: Dataset | None) -> dict[str, float]:
    group, train, test = _problem(item, qubits, data)
    model = compressed_model(train, group.natural(), item[3])
    holdout = holdout_bound(model, test)
    return {
        "compression": certify(model, train).risk,
        "compression_test_error": holdout.errors / holdout.samples,
        "compression_holdout": holdout.risk,
    }
