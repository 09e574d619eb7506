"""Graphs in the text files of the TU Dortmund collection (Morris et al., arXiv 2007.08663).

Line i of DS_graph_indicator.txt gives the graph of node i, and each line of DS_A.txt the two nodes
of an edge. The other files have a line for each node, edge or graph. Everything counts from 1.
"""

import contextlib
import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from equiqml.data import Dataset, GraphStates, RowError, class_key, list_names
from equiqml.io._cells import floats
from equiqml.io._text import COMPRESSED, NOT_TEXT, Text
from groups import DataWarning, require_memory, warn

# The angle of each label, or a function of the numbers on a line of attributes.
Angles: TypeAlias = Mapping[Any, float] | Callable[..., float] | None

_EDGES = re.compile(r"(.*?_|)a\.txt")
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

    def table(self) -> np.ndarray:
        """(lines, W): the numbers, of which every line has equally many."""
        import pandas as pd

        lines = pd.Series(self.lines, dtype=object)
        mixed = lines.str.contains(",") & lines.str.contains(";")
        self.refuse(mixed.to_numpy(bool), f"holds both semicolons and commas. {_COMMAS}")
        cells = lines.str.split(r"\s*[,;]\s*|\s+", regex=True, expand=True)
        widths = cells.notna().sum(axis=1).to_numpy()
        if (uneven := widths != np.bincount(widths).argmax()).any():
            held = f"holds {widths[uneven.argmax()]} numbers, unlike the other lines."
            self.refuse(uneven, f"{held} {_COMMAS}")
        numbers = floats(cells.to_numpy())
        self.refuse(~np.isfinite(numbers).all(axis=1), "should hold only numbers.")
        return numbers

    def counted(self, width: int, what: str) -> np.ndarray:
        """(lines, width): whole numbers from 1, less 1."""
        numbers = self.table()
        whole = ((numbers % 1 == 0) & (numbers > 0) & (numbers < 2**53)).all(axis=1)
        self.refuse(~whole | (numbers.shape[1] != width), f"should be {what}, counted from 1.")
        return numbers.astype(np.int64) - 1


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
    def answers(self, name: str | None, real: bool) -> Iterator[np.ndarray]:
        """The lines of DS_<name>.txt. While they are in use, a faulty row is named by its line."""
        part = self._part((name or "graph_labels").lower(), len(self.sizes), "graphs")
        try:
            yield part.table() if real else np.array(part.lines, dtype=object)
        except RowError as error:
            raise part.fault(error.row, f"the label {error.fault}") from None

    def samples(self, pad_to: int | None, edge_angles: Angles, node_angles: Angles) -> Dataset:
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
        states = GraphStates.checked(adjacency | adjacency.mT, pad_to, on_edges, on_nodes)
        rules = {"edge": edge_angles, "node": node_angles}.items()
        tables = tuple(
            (kind, (*_by_key(r).items(),)) for kind, r in rules if isinstance(r, Mapping)
        )
        return Dataset.of_samples(states, encoding="graph", angle_tables=tables)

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
            # Even unread, its length shows whether another file was cut short.
            left_out = self._part(name, count, f"{kind}s").path.name
            remedy = (
                f"`{kind}_angles` in `read_dataset` turns labels or attributes into gate angles."
            )
            warn(f"{left_out} is left out. {remedy}", DataWarning)
        if rule is None or used is None:
            return None
        part = self._part(used, count, f"{kind}s")
        if callable(rule):
            rows = part.table()
            try:
                angles: list[Any] = [rule(*row) for row in rows.tolist()]
            except TypeError as error:
                cause = f"it holds {rows.shape[1]} numbers, but {error}. {_COMMAS}"
                raise part.fault(0, cause) from None
        else:
            known = _by_key(rule)
            of_line = {line: known.get(class_key(line)) for line in set(part.lines)}
            angles = [of_line[line] for line in part.lines]
        faulty = [not (isinstance(angle, Real) and math.isfinite(angle)) for angle in angles]
        part.refuse(
            np.array(faulty), f"gets no angle from `{kind}_angles`, or none that is finite."
        )
        return np.array(angles, float)

    def _part(self, name: str, count: int | None = None, items: str = "") -> _Part:
        if name not in self._paths:
            held = list_names(sorted(path.name for path in self._paths.values()))
            raise ValueError(f"It has no {self._prefix}{name}.txt, only {held}.")
        part = _Part(self._paths[name])
        if count not in (None, len(part.lines)):
            raise ValueError(
                f"{part.path.name} has {len(part.lines)} lines, but needs one for each of the "
                f"{count} {items}, and no header. One of the files may be cut short."
            )
        return part


def _by_key(angles: Mapping[Any, Any]) -> dict[int | str, float]:
    return {class_key(label): float(a) for label, a in angles.items() if isinstance(a, Real)}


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
