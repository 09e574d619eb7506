"""Users' files as datasets: tables, graph6 lines, TU folders and .npz archives."""

import contextlib
import copy
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from equiqml._core import check_choice, check_count
from equiqml.data import (
    ENCODINGS,
    FEATURE_ENCODINGS,
    Dataset,
    GraphStates,
    RowError,
    check_names,
    encode_features,
)
from equiqml.io._cells import parse_numbers
from equiqml.io._graph6 import GraphFile
from equiqml.io._npz import read_archive, with_archived_answers
from equiqml.io._table import TableFile
from equiqml.io._text import COMPRESSED, NOT_TEXT, Text
from equiqml.io._tu import Angles, TuFolder, is_tu
from equiqml.io._typed_labels import with_labels
from groups import DataWarning, TooLargeError, warn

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
# These may pass for a table or for graph6, so they are refused unread.
_MOLECULES = (".xyz", ".extxyz", ".sdf", ".sd", ".mol", ".mol2", ".pdb", ".smi", ".smiles")
_NO_MOLECULES = (
    "Molecules in XYZ, SDF or SMILES are not supported. Load them with RDKit or ASE, and pass "
    "their bonds to Dataset.from_graphs or their coordinates to Dataset.from_inputs."
)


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
    class_names: Sequence[Any] | None = None,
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
        class_names: All classes, in order. Without it, one of a single row in a large file is
            refused as a slip.

    Raises:
        ValueError: With the file, the cause and, where one is at fault, the line or row.
    """
    if label is not None and target is not None:
        raise ValueError("Name either a `label` column, for classes, or a `target`, but not both.")
    name = label if target is None else target
    file = DataFile(Path(path), name, encoding, columns, pad_to, edge_angles, node_angles)
    return file.dataset(target is not None, class_names)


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
    which `predict`, `probabilities` and `unlabelled` take as well. Either remembers its columns
    and its encoding, so that a model trained on others refuses it.
    """
    data = DataFile(
        Path(path), label, encoding, columns, pad_to, edge_angles, node_angles
    ).samples()
    read: Any = copy.copy(data.inputs)
    with contextlib.suppress(TooLargeError):
        read = data.states.view(_ReadStates) if data.inputs.kind != "shadows" else read
    vars(read)["read_from"] = data
    return read


class _ReadStates(np.ndarray):
    """States that know the `Dataset` behind them, as do their rows. All else gives plain arrays."""

    read_from: Dataset | None = None

    def __getitem__(self, index: Any) -> Any:
        part = np.asarray(self)[index]
        if self.read_from and not isinstance(index, tuple) and part.ndim == self.ndim and len(part):
            part = part.view(_ReadStates)
            part.read_from = self.read_from[index]
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass
class DataFile:
    """A file, and how to read it."""

    path: Path
    label: str | None = None
    encoding: str | None = None
    columns: Any = None
    pad_to: int | None = None
    edge_angles: Angles = None
    node_angles: Angles = None
    # What the `columns` are to be called, if not as in the file.
    feature_names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self.columns = check_names("columns", self.columns)
        if self.encoding is not None:
            check_choice("encoding", self.encoding, ENCODINGS)
        if not isinstance(self.label, str | None):
            raise TypeError(f"`label` must be the name of a column, but got {self.label!r}.")
        if self.pad_to is not None:
            check_count("pad_to", self.pad_to)

    def samples(self) -> Dataset:
        """As a `Dataset` without labels, and with no state vector built."""
        with self.locating_faults():
            (samples := self._samples()).refuse_totals()
            return samples

    def dataset(self, real: bool, class_names: Any) -> Dataset:
        def answered(samples: Dataset, answers: np.ndarray) -> Dataset:
            if real:
                return samples.with_answers(None, answers, class_names)
            return with_labels(samples, answers, class_names)

        with self.locating_faults():
            if self.kind == "archive":
                samples = self._samples()
                return with_archived_answers(samples, self.path, self.label, real, class_names)
            if self.kind == "folder":
                samples = self._samples()
                with self.parsed.answers(self.label, real) as answers:
                    return answered(samples, answers)
            if self.kind == "table":
                cells, samples = self.parsed.answers(), self._samples()
            else:
                samples, cells = self._samples(), self.parsed.answers(self.label)
            delimiter = getattr(self.parsed, "delimiter", " ")
            return answered(
                samples, parse_numbers([cells], [str(self.label)], delimiter) if real else cells
            )

    def graph_sizes(self) -> set[int]:
        """The numbers of vertices that occur, if it holds graphs."""
        with self.locating_faults():
            if self.kind == "folder":
                return set(self.parsed.sizes.tolist())
            return set(map(len, self.parsed.graphs())) if self.kind == "graphs" else set()

    @property
    def is_folder(self) -> bool:
        return is_tu(self.path)

    @functools.cached_property
    def kind(self) -> str:
        suffix = self._suffix
        if self.is_folder:
            return "folder"
        if self.path.suffix.lower() == ".npz":
            return "archive"
        if suffix in _MOLECULES:
            raise ValueError(_NO_MOLECULES)
        if suffix in (".g6", ".graph6", ".s6", ".sparse6") or self.encoding == "graph":
            return "graphs"
        if suffix in (".csv", ".tsv") or self.encoding is not None:
            return "table"
        if suffix == ".txt":
            return "graphs" if self.label is None else "table"
        raise ValueError(
            "Its name must end in .csv or .tsv (a table), .g6 or .s6 (graphs) or .npz."
        )

    @functools.cached_property
    def parsed(self) -> Any:
        if self.kind == "table":
            return TableFile(Text(self.path), self.label, self.columns)
        return TuFolder(self.path) if self.kind == "folder" else GraphFile(Text(self.path))

    @contextlib.contextmanager
    def locating_faults(self) -> Iterator[None]:
        """Put the file's name, and the line of a faulty row, before each message."""
        try:
            yield
        except (ValueError, TypeError) as error:
            kind = TooLargeError if isinstance(error, TooLargeError) else ValueError
            raise kind(f"{self.path}: {self._explain(error)}") from None

    @property
    def _suffix(self) -> str:
        """The ending that says what the file holds: .csv for data.csv.gz."""
        packed = self.path.suffix.lower() in COMPRESSED
        return Path(self.path.stem if packed else self.path).suffix.lower()

    def _samples(self) -> Dataset:
        if self.kind != "folder" and not (self.edge_angles is self.node_angles is None):
            raise ValueError("`edge_angles` and `node_angles` need a folder in the TU format.")
        if self.kind == "archive":
            return read_archive(self.path, self.label, self.encoding, self.columns, self.pad_to)
        if self.kind == "table":
            return self._of_table(*self.parsed.features())
        if self.encoding in FEATURE_ENCODINGS:
            raise ValueError(f"It holds graphs, but the {self.encoding} encoding needs a table.")
        if self.columns is not None:
            warn("`columns` has no effect on graphs, which have no feature columns.", DataWarning)
        if self.kind == "folder":
            return self.parsed.samples(self.pad_to, self.edge_angles, self.node_angles)
        states = GraphStates.checked(self.parsed.graphs(), self.pad_to)
        return Dataset.of_samples(states, encoding="graph")

    def _of_table(self, features: np.ndarray, names: Sequence[str]) -> Dataset:
        if self.encoding is None:
            raise ValueError("A table needs an `encoding` (--encoding): angle or amplitude.")
        if self.pad_to is not None:
            warn("`pad_to` has no effect on a table, which holds no graphs.", DataWarning)
        states = encode_features(features, self.encoding)
        return Dataset.of_samples(states, features, self.encoding, self.feature_names or names)

    def _explain(self, error: Exception) -> str:
        # Text under one of these endings is read like any other, so only a failure consults them.
        for endings, what in _OTHER_KINDS.items():
            if self._suffix in endings.split() and self.path.suffix.lower() != ".npz":
                return f"This {self._suffix} file is {what}."
        if "smiles'," in str(error).lower():
            return _NO_MOLECULES
        lines = getattr(vars(self).get("parsed"), "lines", None)
        if isinstance(error, RowError) and lines is not None:
            subject = {"labels": "label", "graphs": "graph"}.get(error.name, "row")
            return f"Line {lines[error.row]}: the {subject} {error.fault}"
        return NOT_TEXT if isinstance(error, UnicodeDecodeError) else str(error)
