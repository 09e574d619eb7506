"""The data and group of a run: a built-in task, or a user's files."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from equiqml import datasets
from equiqml._core import check_choice, check_count, check_interval, private_stream, warn
from equiqml.data import Dataset, require_two_classes
from equiqml.io import load, read_dataset, read_inputs
from equiqml.models import Model
from groups import Group, dihedral, read_group, su2, symmetric


class Problem(NamedTuple):
    group: Group
    train: Dataset
    test: Dataset | None
    unlabelled: np.ndarray | None


class Task(NamedTuple):
    """A built-in task: its default size, its symmetry and its sampler, both by size."""

    qubits: int
    group: Callable[[int], Group]
    draw: Callable[..., Dataset]


def _board(qubits: int, *, samples: int, seed: int) -> Dataset:
    if qubits != 9:
        raise ValueError(f"Tic-tac-toe is played on 9 qubits, not {qubits}.")
    return datasets.tic_tac_toe(samples=samples, seed=seed)


TASKS = {
    "connectivity": Task(8, symmetric, datasets.graph_connectivity),
    "cluster": Task(6, dihedral, datasets.cluster_phases),
    "tic-tac-toe": Task(9, lambda _: datasets.tic_tac_toe_group(), _board),
    "heisenberg": Task(7, su2, datasets.heisenberg_dimers),
}


def built_in_problem(
    name: str, group: str | None, qubits: int | None, samples: int, unlabelled: int, seed: int
) -> Problem:
    """Independent training, test and unlabelled draws of a built-in task."""
    task = TASKS[check_choice("task", name, TASKS)]
    if group is None:
        symmetry = task.group(qubits or task.qubits)
    else:
        # A name such as S6 sets the size; one such as U1 takes the task's.
        sized = qubits is None and re.fullmatch(r"[scda]_?\d+", group.strip().lower())
        symmetry = read_group(group, None if sized else qubits or task.qubits)

    def draw(count: int, stream: int) -> Dataset:
        return task.draw(
            symmetry.qubits, samples=count, seed=3 * check_count("seed", seed, 0) + stream
        )

    others = draw(unlabelled, 2).states if unlabelled else None
    return Problem(symmetry, draw(samples, 0), draw(max(samples, 2000), 1), others)


def problem_from_files(
    data: Path,
    group: str,
    *,
    label: str | None,
    encoding: str | None,
    columns: Sequence[str] | None,
    test: Path | None,
    test_fraction: float,
    unlabelled: Path | None,
    seed: int,
    target: str | None = None,
) -> Problem:
    """A user's data. Without a test file, a random `test_fraction` of it is held out."""
    train = read_dataset(data, label=label, target=target, encoding=encoding, columns=columns)
    require_two_classes(train)
    symmetry = read_group(group, train.qubits)
    like: dict[str, Any] = {
        "label": label,
        "encoding": train.encoding,
        "columns": train.feature_names,
    }
    others = (
        None if unlabelled is None else read_inputs(unlabelled, **like | {"label": label or target})
    )
    if test is not None:
        return Problem(symmetry, train, read_dataset(test, target=target, **like), others)
    held = round(check_interval("test_fraction", test_fraction, 0, 1, "[)") * len(train))
    if held == 0:
        if test_fraction:
            warn(f"`test_fraction` = {test_fraction:g} of {len(train)} samples holds out none.")
        return Problem(symmetry, train, None, others)
    if held == len(train):
        raise ValueError(f"`test_fraction` = {test_fraction:g} leaves no samples for training.")
    tested = private_stream("hold-out split", seed).permutation(len(train)) < held
    return Problem(symmetry, train[~tested], train[tested], others)


def model_and_reading(
    path: Path, label: str | None, encoding: str | None, columns: Sequence[str] | None
) -> tuple[Model, dict[str, Any]]:
    """A saved model, and how to read a file with the encoding and columns of its training data.

    `columns` may give those columns other names, but not another number or order.
    """
    model = load(path)
    schema = model.schema
    trained = schema and schema.encoding
    if trained and encoding and encoding != trained:
        raise ValueError(f"The model was trained with the {trained} encoding, not {encoding}.")
    known = schema.feature_names if schema else None
    if schema and known and columns:
        old, new = ([name.casefold() for name in names] for names in (known, columns))
        if len(old) != len(new) or any(b in old and a != b for a, b in zip(old, new, strict=True)):
            raise ValueError(
                f"The model was trained on the columns {', '.join(known)}, in that order, not on "
                f"{', '.join(columns)}. Leave out --columns to find them by name."
            )
        renamed = dataclasses.replace(schema, feature_names=tuple(columns))
        model = model.remembering(renamed, model.certification, model.seen)
    return model, {"label": label, "encoding": encoding or trained, "columns": columns or known}
