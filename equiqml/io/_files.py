"""Users' files as datasets: tables, graph6 lines, TU folders and .npz archives."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from equiqml._core import check_choice, check_count
from equiqml.data import (
    ENCODINGS,
    FEATURE_ENCODINGS,
    AbstractInputs,
    Dataset,
    GraphStates,
    Names,
    RowError,
    check_names,
    encode_features,
    qubits_for,
    require_states_fit,
)
from equiqml.io._graph6 import GraphLines
from equiqml.io._npz import read_archive, read_unlabelled
from equiqml.io._numbers import parse_numbers
from equiqml.io._table import Table
from equiqml.io._text import COMPRESSED, NOT_TEXT, Text
from equiqml.io._tu import Angles, TuFolder, is_tu
from equiqml.io._typed_labels import classes_as_typed
from groups import TooLargeError, warn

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
    pad_to: int | None = None,
    edge_angles: Angles = None,
    node_angles: Angles = None,
) -> Dataset:
    """Read labelled samples from a table (.csv, .tsv), graph6 lines (.g6) or an .npz archive.

    A folder is read as graphs in the TU Dortmund format, where `label` or `target` is the end of a
    file's name, such as "graph_attributes". Text files may be compressed (.gz, .bz2, .xz).

    Args:
        path: The file.
        label: The column or array that holds the labels. By default it is the column named
            "label", "class" or "target", or the array named "labels".
        encoding: "angle" or "amplitude", which a table needs, or "graph". For an archive, whose
            states are encoded already, it is only noted.
        columns: The feature columns of a table, in order. By default they are all but the label
            and a row index. Pass the `feature_names` of the training data for a later file.
        target: In place of `label`, the column or array that holds a real value for each sample.
        pad_to: For graphs of mixed sizes, the number of vertices to reach by adding isolated ones.
        edge_angles: For a folder, the angles of `Dataset.from_graphs`: a dict from each edge label
            to its angle, or a function that takes the attributes of an edge.
        node_angles: The same for the nodes.

    Raises:
        ValueError: With the file, the cause and, where one is at fault, the line or row.
    """
    if label is not None and target is not None:
        raise ValueError("Name either a `label` column, for classes, or a `target`, but not both.")
    label = label if target is None else target
    file = _File(Path(path), label, encoding, check_names("columns", columns), pad_to)
    with file.locating_faults():
        if folder := file.folder(edge_angles, node_angles):
            with folder.labels(label) as cells:
                answers = _answers(cells, target, " ")
            states = folder.states(pad_to, edge_angles, node_angles)
            return Dataset(states, encoding="graph", **answers)
        if file.kind == "archive":
            data = read_archive(file.path, label, encoding, file.columns, target is not None)
            file.check_size(data.inputs)
            return data
        if file.kind == "graphs":
            graphs = file.graphs()
            states = GraphStates.checked(graphs.graphs(), pad_to)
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
    pad_to: int | None = None,
    edge_angles: Angles = None,
    node_angles: Angles = None,
) -> Any:
    """Read the states alone, (N, d) or (N, d, d), to predict their classes.

    The arguments are those of `read_dataset`. Labels may be absent, and are ignored if present.
    Shadows, and states too large for an array, come as the `inputs` that a `Dataset` would hold,
    which `predict`, `probabilities` and `unlabelled` take as well.
    """
    inputs = read_samples(
        path,
        label=label,
        encoding=encoding,
        columns=columns,
        pad_to=pad_to,
        edge_angles=edge_angles,
        node_angles=node_angles,
    )
    with contextlib.suppress(TooLargeError):
        return inputs.dense() if inputs.holds_states else inputs
    return inputs


def read_samples(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
    pad_to: int | None = None,
    edge_angles: Angles = None,
    node_angles: Angles = None,
) -> AbstractInputs:
    """What `read_inputs` reads, with no state vector built."""
    file = _File(Path(path), label, encoding, check_names("columns", columns), pad_to)
    with file.locating_faults():
        if folder := file.folder(edge_angles, node_angles):
            return folder.states(pad_to, edge_angles, node_angles)
        if file.kind == "archive":
            return file.check_size(read_unlabelled(file.path, label, encoding, file.columns))
        if file.kind == "graphs":
            return GraphStates.checked(file.graphs().graphs(), pad_to)
        return file.encode(file.table().features()[0])


def graph_sizes(path: Path, label: str | None, encoding: str | None) -> set[int]:
    """The numbers of vertices that occur in a file, if it holds graphs."""
    file = _File(path, label, encoding, None, None)
    with file.locating_faults():
        if file.kind == "folder":
            return set(TuFolder(path).sizes.tolist())
        return set(map(len, file.graphs().graphs())) if file.kind == "graphs" else set()


@dataclass
class _File:
    """A file, how to read it and, once it is parsed, the line on which each sample stands."""

    path: Path
    label: str | None
    encoding: str | None
    columns: Names
    pad_to: int | None
    lines: Sequence[int] = field(default=(), init=False)

    def __post_init__(self) -> None:
        if self.encoding is not None:
            check_choice("encoding", self.encoding, ENCODINGS)
        if not isinstance(self.label, str | None):
            raise TypeError(f"`label` must be the name of a column, but got {self.label!r}.")
        if self.pad_to is not None:
            check_count("pad_to", self.pad_to)
            with self.locating_faults():
                if self.kind == "table":
                    warn("`pad_to` has no effect on a table, which holds no graphs.")

    @property
    def suffix(self) -> str:
        """The ending that says what the file holds: .csv for data.csv.gz."""
        packed = self.path.suffix.lower() in COMPRESSED
        return Path(self.path.stem if packed else self.path).suffix.lower()

    @property
    def kind(self) -> str:
        suffix = self.suffix
        if is_tu(self.path):
            return "folder"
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

    def folder(self, *angles: Angles) -> TuFolder | None:
        """The TU folder, if it is one. Nothing else can take angles."""
        if self.kind == "folder":
            folder = TuFolder(self.path)
            self._check_graph_options()
            return folder
        if any(each is not None for each in angles):
            raise ValueError("`edge_angles` and `node_angles` need a folder in the TU format.")
        return None

    def graphs(self) -> GraphLines:
        self._check_graph_options()
        graphs = GraphLines(Text(self.path))
        self.lines = graphs.lines
        return graphs

    def _check_graph_options(self) -> None:
        if self.encoding in FEATURE_ENCODINGS:
            raise ValueError(f"It holds graphs, but the {self.encoding} encoding needs a table.")
        if self.columns is not None:
            warn("`columns` has no effect on graphs, which have no feature columns.")

    def table(self) -> Table:
        table = Table(Text(self.path), self.label, self.columns)
        self.lines = table.lines
        return table

    def check_size(self, archived: AbstractInputs) -> AbstractInputs:
        if self.pad_to not in (None, archived.qubits):
            raise ValueError(
                f"`pad_to` is {self.pad_to}, but an archive is not padded, and its samples have "
                f"{archived.qubits} qubits."
            )
        return archived

    def encode(self, features: np.ndarray) -> AbstractInputs:
        if self.encoding is None:
            raise ValueError("A table needs an `encoding` (--encoding): angle or amplitude.")
        if self.encoding == "amplitude":
            require_states_fit(len(features), qubits_for("amplitude", features.shape[1]))
        return encode_features(features, self.encoding)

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
