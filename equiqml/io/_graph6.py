"""Lines that each hold a graph, in graph6 or sparse6 form, and its label."""

import csv
import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from equiqml.data import list_names, name_key
from equiqml.io._cells import looks_numeric
from equiqml.io._header import LABEL_NAMES
from groups import require_memory

_GRAPH_NAMES = ("graph6", "graph", "graphs", "g6", "sparse6", "s6")
_PREFIX = re.compile(r">>(graph|sparse)6<<")
# Graphs use the characters ? to ~, so no separator can be part of one.
_GRAPH = re.compile(r":?(?:[?-}]|~[?-}][?-~]{2})[?-~]*")
_QUOTED = re.compile(r'"[^"]*"')
# "C#", "team #1" and a label that starts with # are labels still.
_COMMENT = re.compile(r"[\s,;]#(\s|$)|\s#(?!\d)")


class _Line(NamedTuple):
    number: int
    cells: list[str]
    spaced: bool


class GraphFile:
    """The graphs of a file, with the line on which each stands."""

    def __init__(self, text: Iterable[str]) -> None:
        self._header, self._rows = _header_and_rows(text)
        named = [i for i, name in enumerate(self._header) if _names_graphs(name)]
        # Of graph_id and graph6, the cells tell which holds the graphs.
        first = self._rows[0].cells
        self._graph_column = max(named, key=lambda i: _vertices(_cell(first, i)) > 0, default=0)
        self.lines = [row.number for row in self._rows]

    def graphs(self) -> list[np.ndarray]:
        """The adjacency matrices."""
        codes = [_cell(self._cells(row), self._graph_column) for row in self._rows]
        for number, code in zip(self.lines, codes, strict=True):
            if not (vertices := _vertices(code)):
                raise ValueError(f"Line {number}: {_not_a_graph(code)}")
            what = f"{len(codes)} graphs on {vertices} vertices, as on line {number},"
            require_memory(what, len(codes) * vertices**2, itemsize=8)
        return list(map(functools.cache(_decode), codes))

    def answers(self, name: str | None) -> np.ndarray:
        """The labels as text, with "" where there is none."""
        column, width = self._label_column(name), max(len(self._header), 2)
        rows = [self._cells(row) for row in self._rows]
        # Labels like "yes 3" and "no 1" are two columns; "class 1" and "class 2" are not.
        ends_in_numbers = all(len(cells) > width and looks_numeric(cells[-1]) for cells in rows)
        may_join = not ends_in_numbers or len({tuple(cells[column:-1]) for cells in rows}) == 1
        for row, cells in zip(self._rows, rows, strict=True):
            if row.spaced and column == width - 1 and may_join:
                cells[column:] = [" ".join(cells[column:])]
            if len(cells) > width:
                raise ValueError(
                    f"Line {row.number}: it has more cells than the header, or than a graph and "
                    "its label. Write decimal points, put a label of several parts in quotation "
                    "marks, or name the columns in a header such as graph6,label,edges."
                )
        return np.array([_cell(cells, column) for cells in rows], np.dtypes.StringDType())

    def _cells(self, row: _Line) -> list[str]:
        if len(row.cells) <= len(self._header):
            return row.cells
        cells = [cell for cell in row.cells if cell]
        # R's write.table gives the row names no cell in the header.
        has_name = len(cells) > len(self._header) > 0 and not _vertices(cells[self._graph_column])
        return cells[1:] if has_name and _vertices(cells[self._graph_column + 1]) else cells

    def _label_column(self, label: str | None) -> int:
        wanted = LABEL_NAMES if label is None else (name_key(label),)
        others = [i for i, name in enumerate(self._header) if name and i != self._graph_column]
        found = [i for i in others if name_key(self._header[i]) in wanted]
        if len(found) == 1:
            return found[0]
        if len(others) > 1 or (others and label):
            raise ValueError(
                f"Any of {list_names(self._header[i] for i in others)} could hold the labels, and "
                f"none is named {label or 'label'!r}. Name one as `label` or `target`."
            )
        return others[0] if others else self._graph_column + 1


def _header_and_rows(text: Iterable[str]) -> tuple[list[str], list[_Line]]:
    header, comment = _Line(0, [], False), []
    rows: list[_Line] = []
    for number, raw in enumerate(text, start=1):
        content = _PREFIX.sub("", raw).replace("\u00a0", " ").rstrip(",; \t\n").lstrip(" ")
        line = _split(number, content.lstrip("# ") if content.startswith("#") else content)
        if not line.cells:
            continue
        names_label = not set(map(name_key, line.cells)).isdisjoint(LABEL_NAMES)
        if content.lstrip().startswith("#"):
            if not rows and names_label and _names_graphs(line.cells[0]):
                comment = line.cells
        elif (
            not (rows or header.cells)
            and any(map(_names_graphs, line.cells))
            and (not _vertices(line.cells[0]) or (names_label and _names_graphs(line.cells[0])))
        ):
            header = line
        elif line.cells != header.cells:
            rows.append(line)
    if not rows:
        raise ValueError("It holds no graphs.")
    width = len(rows[0].cells)
    # Words are a header only if the rows have a cell for each; else they are a sentence.
    if header.cells and not (header.spaced and len(header.cells) > width):
        return header.cells, rows
    return comment if len(comment) == width else [], rows


def _names_graphs(cell: str) -> bool:
    return name_key(cell).split(" ")[0] in _GRAPH_NAMES


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _split(number: int, line: str) -> _Line:
    """Cut a line at its first kind of separator, or else at spaces, and drop its comment."""
    if len(line) > csv.field_size_limit():
        raise ValueError(f"Line {number}: {_not_a_graph(line)}")
    bare = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), line)
    for mark in _COMMENT.finditer(bare):
        before = bare[: mark.start()].rstrip(",; \t")
        if mark[1] is not None or re.search(r"[\s,;]", before.strip()):
            line, bare = line[: len(before)], before
            break
    separator = re.search(r"[,;]|\t(?!\s*[,;])", bare.rstrip())
    delimiter = separator[0] if separator else " "
    cells = [
        cell.strip()
        for cell in next(csv.reader([line.rstrip()], delimiter=delimiter, skipinitialspace=True))
    ]
    if cells and " " in cells[0] and _vertices(cells[0].split()[0]):
        cells[:1] = [cell.strip('"') for cell in cells[0].split(maxsplit=1)]
    return _Line(number, cells, separator is None)


def _vertices(code: str) -> int:
    """The size of a graph, or 0 if `code` is none."""
    if not _GRAPH.fullmatch(code):
        return 0
    # The first character, or three after a ~, give the number of vertices, and so graph6's length.
    body = code.lstrip(":")
    head = body[:4] if body[0] == "~" else body[0]
    vertices = functools.reduce(lambda high, c: 64 * high + ord(c) - ord("?"), head[-3:], 0)
    fits = code[0] == ":" or len(code) == len(head) + (vertices * (vertices - 1) // 2 + 5) // 6
    return vertices if fits else 0


def _decode(code: str) -> np.ndarray:
    import networkx as nx

    read = nx.from_sparse6_bytes if code[0] == ":" else nx.from_graph6_bytes
    return nx.to_numpy_array(read(code.encode()), dtype=np.int16)


def _not_a_graph(code: str) -> str:
    if code.startswith(("&", ">>digraph6<<")):
        return "it is digraph6, but a graph state needs an undirected graph. Save it as graph6."
    return (
        f"{code[:40]!r} is no graph6 or sparse6 string. Write the graph, a space and the label, "
        "and start comments with #. A table needs an `encoding` (--encoding), and "
        "SMILES is not supported."
    )
