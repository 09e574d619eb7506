"""The data and group of a run: a built-in task, or a user's files."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from equiqml import datasets
from equiqml._core import check_choice, check_count, check_interval, refuse_options
from equiqml.data import AbstractInputs, Dataset, independent, split
from equiqml.io import DataFile, read_dataset
from groups import DataWarning, Group, dihedral, read_group, su2, symmetric, warn

_NAME_WITH_SIZE = re.compile(r"[scda]_?\d+", re.IGNORECASE)
_TEST_FRACTION = 0.2


class Problem(NamedTuple):
    group: Group
    train: Dataset
    test: Dataset | None
    unlabelled: AbstractInputs | Dataset | None

    def class_action(self, text: str | None) -> Any:
        """Permutations such as "1,0,2; 1,2,0", or "wires" for classes that move as the wires do."""
        if text is None:
            return None
        if text.strip().lower() == "wires":
            if (moves := self.group.natural().wire_permutations) is None:
                raise ValueError(
                    f"{self.group.name} does more than move wires, so list a permutation of the "
                    "classes for each generator, as in `--class-action '0,1; 1,0'`."
                )
            return moves
        rows = [row.replace(",", " ").split() for row in re.split(r"[][;]", text)]
        if not all(number.isdecimal() for row in rows for number in row):
            raise ValueError(
                "--class-action is `wires`, or for each generator the class numbers to which it "
                f"takes 0, 1, 2, …, as in `--class-action '1,0,2; 1,2,0'`. It is {text!r}."
            )
        return [list(map(int, row)) for row in rows if row]


class _BuiltInTask(NamedTuple):
    """A built-in task: its default size, its symmetry and its sampler, both by size."""

    qubits: int
    group: Callable[[int], Group]
    draw: Callable[..., Dataset]


def _board(qubits: int, *, samples: int, seed: int) -> Dataset:
    if qubits != 9:
        raise ValueError(f"Tic-tac-toe is played on 9 qubits, not {qubits}.")
    return datasets.tic_tac_toe(samples=samples, seed=seed)


def _graphs(qubits: int, *, samples: int, seed: int) -> Dataset:
    """Beyond 14 vertices, hardly any graph with the usual share of edges is disconnected."""
    sparse = {"edge_probability": max(3.2, math.log(qubits)) / qubits} if qubits > 14 else {}
    return datasets.graph_connectivity(qubits, samples=samples, seed=seed, **sparse)


TASKS = {
    "connectivity": _BuiltInTask(8, symmetric, _graphs),
    "cluster": _BuiltInTask(6, dihedral, datasets.cluster_phases),
    "tic-tac-toe": _BuiltInTask(9, lambda _: datasets.tic_tac_toe_group(), _board),
    "heisenberg": _BuiltInTask(7, su2, datasets.heisenberg_dimers),
    "rod-or-disc": _BuiltInTask(50, symmetric, datasets.rod_or_disc),
    "lmg": _BuiltInTask(50, symmetric, datasets.lmg_phases),
    "ising-shadows": _BuiltInTask(8, dihedral, datasets.ising_shadows),
}


def chosen_problem(
    data: Path | None,
    group: str | None,
    *,
    task: str | None = None,
    qubits: int | None = None,
    samples: int | None = None,
    unlabelled: str | None = None,
    test_fraction: float | None = None,
    seed: int = 0,
    **reading: Any,
) -> Problem:
    """What a command's options ask for: the user's files, or without `data` a built-in task."""
    if test_fraction is not None and (data is None or reading.get("test")):
        reason = "without DATA" if data is None else "with --test"
        warn(f"--test-fraction has no effect {reason}.", DataWarning)
    if data is None:
        refuse_options("need DATA", **reading)
        if not (unlabelled or "0").isdecimal():
            raise ValueError("Without DATA, --unlabelled is the number of states to draw.")
        others = int(unlabelled or 0)
        return built_in_problem(
            task or "connectivity", group, qubits, samples or 2000, others, seed
        )
    if group is None:
        raise ValueError("DATA needs its symmetry, as in `--group S6` or `--group XX,ZZ`.")
    refuse_options("describe a built-in task, not DATA", task=task, qubits=qubits, samples=samples)
    share = _TEST_FRACTION if test_fraction is None else test_fraction
    states = Path(unlabelled) if unlabelled else None
    return problem_from_files(
        data, group, test_fraction=share, unlabelled=states, seed=seed, **reading
    )


def built_in_problem(
    name: str, group: str | None, qubits: int | None, samples: int, unlabelled: int, seed: int
) -> Problem:
    """Independent training, test and unlabelled draws of a built-in task."""
    task = TASKS[check_choice("task", name, TASKS)]
    if group is None:
        symmetry = task.group(qubits or task.qubits)
    else:
        # A name such as S6 sets the size; one such as U1 takes the task's.
        sized = qubits is None and _NAME_WITH_SIZE.fullmatch(group.strip())
        symmetry = read_group(group, None if sized else qubits or task.qubits)

    def draw(count: int, stream: int) -> Dataset:
        return task.draw(
            symmetry.qubits, samples=count, seed=3 * check_count("seed", seed, 0) + stream
        )

    others = draw(unlabelled, 2).inputs if unlabelled else None
    return Problem(symmetry, draw(samples, 0), draw(max(samples, 2000), 1), others)


def problem_from_files(
    data: Path,
    group: str,
    *,
    label: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
    test: Path | None = None,
    test_fraction: float = _TEST_FRACTION,
    unlabelled: Path | None = None,
    seed: int = 0,
    target: str | None = None,
    pad_to: int | None = None,
    classes: Sequence[str] | None = None,
) -> Problem:
    """A user's data. Without a test file, a random `test_fraction` of it is held out."""
    file = DataFile(data, label or target, encoding)
    if unasked := pad_to is None and len(file.graph_sizes()) > 1:
        pad_to = _size_for_padding(group)
    like: dict[str, Any] = {"label": label, "pad_to": pad_to}
    reading: dict[str, Any] = {"encoding": encoding, "columns": columns, "class_names": classes}
    train = read_dataset(data, target=target, **reading, **like)
    train.require_two_classes()
    if unasked:
        message = f"The graphs have mixed sizes, so isolated vertices fill each up to {pad_to}."
        warn(message, DataWarning)
    symmetry = read_group(group, train.qubits)
    like |= {"encoding": train.encoding, "columns": train.feature_names}
    unread: dict[str, Any] = like | {"label": label or target}
    others = DataFile(unlabelled, **unread).samples() if unlabelled else None
    if test is not None:
        tested = read_dataset(test, target=target, class_names=train.class_names, **like)
        return Problem(symmetry, independent(train, symmetry), tested, others)
    if round(check_interval("test_fraction", test_fraction, 0, 1, "[)") * len(train)):
        return Problem(symmetry, *split(train, test_fraction, seed=seed, symmetry=symmetry), others)
    if test_fraction:
        message = f"`test_fraction` = {test_fraction:g} of {len(train)} samples holds out none."
        warn(message, DataWarning)
    return Problem(symmetry, independent(train, symmetry), None, others)


def _size_for_padding(group: str) -> int:
    """The size that the user fixed, since one read off the data would be a choice made on it."""
    if not _NAME_WITH_SIZE.fullmatch(group.strip()):
        raise ValueError(
            "The graphs have mixed sizes. Fix the number of vertices to fill them up to, with a "
            "group such as `--group S30`, or with `--pad-to 30`."
        )
    return read_group(group).qubits
