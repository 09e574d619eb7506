"""Graphs in the text files of the TU Dortmund collection (Morris et al., arXiv 2007.08663).

Line i of DS_graph_indicator.txt gives the graph of node i, and each line of DS_A.txt the two nodes
of an edge. The other files have a line for each node, edge or graph. Everything counts from 1.
"""

import contextlib
import dataclasses
import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from equiqml.data import GraphStates, RowError, class_key, list_names
from equiqml.io._text import COMPRESSED, NOT_TEXT, Text
from groups import require_memory, warn

# The angle of each label, or a function of the numbers on a line of attributes.
Angles: TypeAlias = Mapping[Any, float] | Callable[..., float] | None

_EDGES = re.compile(r"(.*?_|)a\.txt")
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_COMMAS = "A comma separates numbers, and is no decimal mark."


def is_tu(path: Path) -> bool:
    """Whether the path is a folder, or the file of edges in one that holds a set of graphs."""
    return path.is_dir() or (_EDGES.fullmatch(_key(path)) is not None and _has_indicator(path))


@dataclasses.dataclass
class _Part:
    """One file: its lines that are not empty."""

    path: Path

    def __post_init__(self) -> None:
        try:
            lines = [line.strip(" \t\r\n,;") for line in Text(self.path)]
        except UnicodeDecodeError:
            raise ValueError(f"{self.path.name}: {NOT_TEXT}") from None
        except ValueError as error:
            raise type(error)(f"{self.path.name}: {error}") from None
        self.numbers = [number for number, line in enumerate(lines, 1) if line]
        self.lines = [line.replace('"', "") for line in lines if line]
        if not self.lines:
            raise ValueError(f"{self.path.name} is empty.")

    def fault(self, row: Any, cause: str) -> ValueError:
        return ValueError(f"Line {self.numbers[row]} of {self.path.name}: {cause}")

    def refuse(self, faulty: np.ndarray | np.bool, cause: str) -> None:
        if faulty.any():
            raise self.fault(row := faulty.argmax(), f"{self.lines[row][:40]!r} {cause}")

    def mapped(self, function: Callable[[str], Any]) -> np.ndarray:
        """`function` of each line. A `ValueError` from it gets the number of the line."""
        values, function = [], functools.lru_cache(1024)(function)
        for row, line in enumerate(self.lines):
            try:
                values.append(function(line))
            except ValueError as error:
                raise self.fault(row, str(error)) from None
        return np.array(values)

    def counted(self, width: int, what: str) -> np.ndarray:
        """(lines, width): whole numbers from 1, less 1."""

        def whole(line: str) -> list[int]:
            values = _floats(line)
            if len(values) != width or not all(v.is_integer() and 0 < v < 2**53 for v in values):
                raise ValueError(f"{line[:40]!r} should be {what}, counted from 1.")
            return [int(value) - 1 for value in values]

        return self.mapped(whole).reshape(-1, width).astype(np.int64)


class TuFolder:
    """One set of graphs. A graph's nodes take its wires in the order of their numbers."""

    def __init__(self, path: Path) -> None:
        edges = _only_edge_file(path) if path.is_dir() else path
        self._prefix = edges.name[: _key(edges).rindex("a.txt")]
        self._paths = {
            _key(other)[len(self._prefix) :].removesuffix(".txt"): other
            for other in sorted(edges.parent.iterdir(), reverse=True)
            if _key(other).startswith(self._prefix.lower()) and _key(other).endswith(".txt")
        }
        indicator = self._part("graph_indicator")
        self._owners = indicator.counted(1, "the number of a graph")[:, 0]
        present, self.sizes = np.unique(self._owners, return_counts=True)
        if (gaps := present != np.arange(len(present))).any():
            raise ValueError(f"{indicator.path.name} gives graph {gaps.argmax() + 1} no nodes.")

    @contextlib.contextmanager
    def labels(self, name: str | None) -> Iterator[np.ndarray]:
        """The lines of DS_<name>.txt. While they are in use, a faulty row is named by its line."""
        part = self._part((name or "graph_labels").lower(), len(self.sizes), "graphs")
        try:
            yield np.array(part.lines, dtype=object)
        except RowError as error:
            raise part.fault(error.row, f"the label {error.fault}") from None

    def states(self, pad_to: int | None, edge_angles: Angles, node_angles: Angles) -> GraphStates:
        largest = int(self.sizes.max())
        if pad_to is None and self.sizes.min() < largest:
            raise ValueError(
                f"Its graphs have {self.sizes.min()} to {largest} vertices. Say with `pad_to` how "
                "many qubits to use."
            )
        if largest > (n := pad_to or largest):
            row = (self.sizes > n).argmax()
            raise ValueError(
                f"Graph {row + 1} has {self.sizes[row]} vertices, but `pad_to` is {n}. The largest "
                f"has {largest}."
            )
        shape = len(self.sizes), n, n
        require_memory(f"{shape[0]} graphs on {n} vertices", math.prod(shape), itemsize=8)
        starts = np.cumsum(self.sizes) - self.sizes
        wires = self._owners.argsort(kind="stable").argsort() - starts[self._owners]
        edges = self._part("a")
        ends = self._ends(edges)
        graph, (u, v) = self._owners[ends[:, 0]], wires[ends.T]
        adjacency = np.zeros(shape, bool)
        adjacency[graph, u, v] = True
        if (returns := adjacency[graph, v, u]).any():
            edges.refuse(~returns, "has no reverse, as others do. Graph states are undirected.")
        on_edges, on_nodes = None, None
        if (angles := self._angles("edge", edge_angles, len(ends))) is not None:
            on_edges = np.zeros(shape)
            on_edges[graph, u, v] = on_edges[graph, v, u] = angles
            uneven = (on_edges[graph, u, v] != angles) | (on_edges[graph, v, u] != angles)
            edges.refuse(uneven, "is an edge that another line gives another angle.")
        if (angles := self._angles("node", node_angles, len(wires))) is not None:
            on_nodes = np.full(shape[:2], np.pi / 2)
            on_nodes[self._owners, wires] = angles
        return GraphStates.checked(adjacency | adjacency.mT, pad_to, on_edges, on_nodes)

    def _ends(self, edges: _Part) -> np.ndarray:
        ends, nodes = edges.counted(2, "the two nodes of an edge"), len(self._owners)
        edges.refuse((ends >= nodes).any(axis=1), f"names a node past the last, which is {nodes}.")
        edges.refuse(np.not_equal(*self._owners[ends.T]), "joins nodes of two graphs.")
        edges.refuse(np.equal(*ends.T), "is a loop, which a graph state cannot have.")
        return ends

    def _angles(self, kind: str, rule: Angles, count: int) -> np.ndarray | None:
        labels, attributes = f"{kind}_labels", f"{kind}_attributes"
        if not (rule is None or callable(rule) or isinstance(rule, Mapping)):
            raise TypeError(
                f"`{kind}_angles` must be a dict from each label to its angle, or a function of "
                f"the attributes, but got {rule!r}."
            )
        used = None if rule is None else attributes if callable(rule) else labels
        for name in (name for name in (labels, attributes) if name in self._paths and name != used):
            warn(
                f"{self._paths[name].name} is left out. `{kind}_angles` in `read_dataset` turns "
                "labels or attributes into gate angles."
            )
        if rule is None or used is None:
            return None
        angle = _of_attributes(rule) if callable(rule) else _of_label(rule)

        def checked(line: str) -> float:
            if not isinstance(value := angle(line), Real) or not math.isfinite(value):
                given = "no angle" if value is None else f"the angle {value!r}"
                raise ValueError(f"`{kind}_angles` gives {given} for {line[:40]!r}.")
            return float(value)

        return self._part(used, count, f"{kind}s").mapped(checked)

    def _part(self, name: str, count: int | None = None, items: str = "") -> _Part:
        if name not in self._paths:
            held = list_names(sorted(path.name for path in self._paths.values()))
            raise ValueError(f"It has no {self._prefix}{name}.txt, only {held}.")
        part = _Part(self._paths[name])
        if count not in (None, len(part.lines)):
            raise ValueError(
                f"{part.path.name} has {len(part.lines)} lines, but needs one for each of the "
                f"{count} {items}, and no header."
            )
        return part


def _of_label(angles: Mapping[Any, float]) -> Callable[[str], Any]:
    known = {class_key(str(label)): angle for label, angle in angles.items()}
    return lambda line: known.get(class_key(line))


def _of_attributes(function: Callable[..., float]) -> Callable[[str], Any]:
    widths = set()

    def angle(line: str) -> Any:
        widths.add(len(values := _floats(line)))
        held = f"{line[:40]!r} holds {len(values)} numbers"
        if len(widths) > 1:
            raise ValueError(f"{held}, unlike the lines before it. {_COMMAS}")
        try:
            return function(*values)
        except TypeError as error:
            raise ValueError(f"{held}, but {error}. {_COMMAS}") from None

    return angle


def _floats(line: str) -> list[float]:
    if ";" in line and "," in line:
        raise ValueError(f"{line[:40]!r} holds both semicolons and commas. {_COMMAS}")
    try:
        return [float(cell) for cell in _SEPARATOR.split(line)]
    except ValueError:
        raise ValueError(f"{line[:40]!r} should hold only numbers.") from None


def _key(path: Path) -> str:
    return (path.stem if path.suffix.lower() in COMPRESSED else path.name).lower()


def _has_indicator(edges: Path) -> bool:
    wanted = _key(edges).removesuffix("a.txt") + "graph_indicator.txt"
    return edges.is_file() and wanted in map(_key, edges.parent.iterdir())


def _only_edge_file(folder: Path) -> Path:
    # Unzipping adds a level of folders, and so does PyTorch Geometric.
    for pattern in ("*", "*/*", "*/*/*"):
        found = [path for path in sorted(folder.glob(pattern)) if _EDGES.fullmatch(_key(path))]
        if found := [path for path in found if not path.name.startswith(".")]:
            break
    if len(found) > 1:
        names = list_names(str(path.relative_to(folder)) for path in found)
        raise ValueError(f"It holds several sets of graphs. Name one of the files {names}.")
    if not found:
        raise ValueError(
            "It is a folder, but holds no graphs in the TU Dortmund format: NAME_A.txt, "
            "NAME_graph_indicator.txt and NAME_graph_labels.txt."
        )
    return found[0]
