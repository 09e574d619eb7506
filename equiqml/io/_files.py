"""Users' files as datasets: tables, graph6 lines and .npz archives."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from equiqml._core import check_choice, warn
from equiqml.data import (
    ENCODINGS,
    FEATURE_ENCODINGS,
    Dataset,
    Names,
    RowError,
    check_names,
    check_states,
    graph_encode,
    qubits_for,
    require_states_fit,
)
from equiqml.io._graph6 import GraphLines
from equiqml.io._npz import read_archive, read_states
from equiqml.io._numbers import parse_numbers
from equiqml.io._table import Table
from equiqml.io._text import COMPRESSED, NOT_TEXT, Text
from equiqml.io._typed_labels import classes_as_typed
from groups import TooLargeError

# Files that are not read: their endings, what they are, and the way out.
_OTHER_KINDS = {
    ".xlsx .xlsm .xlsb .xls .ods .numbers": "a spreadsheet. Save the sheet as CSV in UTF-8",
    ".npy": "a single NumPy array. Write an .npz with np.savez(path, states=..., labels=...)",
    ".parquet .feather .arrow .json .jsonl .dta .sav .arff .sqlite .db": (
        "a table in another format. Load it with pandas, and write a .csv with to_csv"
    ),
    ".rds .rda .rdata": "R's own format. Write a .csv with write.csv",
    ".pkl .pickle .joblib .pt .pth .h5 .hdf5 .mat": (
        "another program's store. Load it there, and write a .csv table or an .npz of `states` "
        "and `labels`"
    ),
    ".graphml .gml .gexf .dot .edgelist .adjlist .d6 .digraph6": (
        "a graph format other than graph6 and sparse6. Load it with networkx and use "
        "Dataset.from_graphs, or write undirected graphs with nx.to_graph6_bytes"
    ),
    ".zip .tar .tgz .7z .rar .zst .npz": "packed in a way that is not read. Unpack it first",
}


def read_dataset(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
    target: str | None = None,
) -> Dataset:
    """Read labelled samples from a table (.csv, .tsv), graph6 lines (.g6) or an .npz archive.

    Text files may be compressed (.gz, .bz2, .xz).

    Args:
        path: The file.
        label: The column or array that holds the labels. By default it is the column named
            "label", "class" or "target", or the array named "labels".
        encoding: "angle" or "amplitude", which a table needs, or "graph". For an archive, whose
            states are encoded already, it is only noted.
        columns: The feature columns of a table, in order. By default they are all but the label
            and a row index. Pass the `feature_names` of the training data for a later file.
        target: In place of `label`, the column or array that holds a real value for each sample.

    Raises:
        ValueError: With the file, the cause and, where one is at fault, the line or row.
    """
    if label is not None and target is not None:
        raise ValueError("Name either a `label` column, for classes, or a `target`, but not both.")
    label = label if target is None else target
    file = _File(Path(path), label, encoding, check_names("columns", columns))
    with file.locating_faults():
        if file.kind == "archive":
            return read_archive(file.path, label, encoding, file.columns, target is not None)
        if file.kind == "graphs":
            graphs = file.graphs()
            states = graph_encode(graphs.graphs())
            return Dataset(states, encoding="graph", **_answers(graphs.labels(label), target, " "))
        table = file.table()
        labels = table.labels()
        features, feature_names = table.features()
        answers = _answers(labels, target, table.delimiter)
        return Dataset(
            file.encode(features),
            features=features,
            encoding=encoding,
            feature_names=feature_names,
            **answers,
        )


def _answers(cells: np.ndarray, target: str | None, delimiter: str) -> dict[str, Any]:
    """A column of text as the arguments of `Dataset`."""
    if target is not None:
        return {"targets": parse_numbers(iter(cells.tolist()), len(cells), (target,), delimiter)}
    return dict(zip(("labels", "class_names"), classes_as_typed(cells), strict=True))


def read_inputs(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
) -> np.ndarray:
    """Read the states alone, (N, d) or (N, d, d), to predict their classes.

    The arguments are those of `read_dataset`. Labels may be absent, and are ignored if present.
    """
    file = _File(Path(path), label, encoding, check_names("columns", columns))
    with file.locating_faults():
        if file.kind == "archive":
            return read_states(file.path, label, encoding, file.columns)
        if file.kind == "graphs":
            return check_states(graph_encode(file.graphs().graphs()))
        return check_states(file.encode(file.table().features()[0]))


@dataclass
class _File:
    """A file, how to read it and, once it is parsed, the line on which each sample stands."""

    path: Path
    label: str | None
    encoding: str | None
    columns: Names
    lines: Sequence[int] = field(default=(), init=False)

    def __post_init__(self) -> None:
        if self.encoding is not None:
            check_choice("encoding", self.encoding, ENCODINGS)
        if not isinstance(self.label, str | None):
            raise TypeError(f"`label` must be the name of a column, but got {self.label!r}.")

    @property
    def suffix(self) -> str:
        """The ending that says what the file holds: .csv for data.csv.gz."""
        packed = self.path.suffix.lower() in COMPRESSED
        return Path(self.path.stem if packed else self.path).suffix.lower()

    @property
    def kind(self) -> str:
        suffix = self.suffix
        if self.path.suffix.lower() == ".npz":
            return "archive"
        if suffix in (".g6", ".graph6", ".s6", ".sparse6") or self.encoding == "graph":
            return "graphs"
        if suffix in (".csv", ".tsv") or self.encoding is not None:
            return "table"
        if suffix == ".txt":
            return "graphs" if self.label is None else "table"
        raise ValueError(
            "Its name must end in .csv or .tsv (a table), .g6 or .s6 (graphs) or .npz."
        )

    def graphs(self) -> GraphLines:
        if self.encoding in FEATURE_ENCODINGS:
            raise ValueError(f"It holds graphs, but the {self.encoding} encoding needs a table.")
        graphs = GraphLines(Text(self.path))
        self.lines = graphs.lines
        if self.columns is not None:
            warn("`columns` has no effect on graphs, which have no feature columns.")
        return graphs

    def table(self) -> Table:
        table = Table(Text(self.path), self.label, self.columns)
        self.lines = table.lines
        return table

    def encode(self, features: np.ndarray) -> np.ndarray:
        if self.encoding is None:
            raise ValueError("A table needs an `encoding` (--encoding): angle or amplitude.")
        if self.encoding == "amplitude":
            require_states_fit(len(features), qubits_for("amplitude", features.shape[1]))
        return FEATURE_ENCODINGS[self.encoding](features)

    @contextlib.contextmanager
    def locating_faults(self) -> Iterator[None]:
        """Put the file's name, and the line of a faulty row, before each message."""
        try:
            yield
        except (ValueError, TypeError) as error:
            kind = TooLargeError if isinstance(error, TooLargeError) else ValueError
            raise kind(f"{self.path}: {self._explain(error)}") from None

    def _explain(self, error: Exception) -> str:
        # Text under one of these endings is read like any other, so only a failure consults them.
        for endings, what in _OTHER_KINDS.items():
            if self.suffix in endings.split() and self.path.suffix.lower() != ".npz":
                return f"This {self.suffix} file is {what}."
        if isinstance(error, RowError) and self.lines:
            subject = {"labels": "label", "graphs": "graph"}.get(error.name, "row")
            return f"Line {self.lines[error.row]}: the {subject} {error.fault}"
        return NOT_TEXT if isinstance(error, UnicodeDecodeError) else str(error)
