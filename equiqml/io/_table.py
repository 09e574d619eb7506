"""The label column and the feature columns of a table."""

import csv
import itertools
import operator
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from equiqml.data import Names, RowError, is_index_name, list_names, name_key
from equiqml.io._header import LABEL_NAMES, find_delimiter, find_header, is_comment
from equiqml.io._numbers import looks_numeric, parse_numbers
from equiqml.io._row_index import identifies_rows, may_be_index
from equiqml.io._text import Text
from groups import warn

_SAMPLED_ROWS = 50
# In fewer rows than this, a feature may count up by chance.
_LONG_COUNT = 10


class Table:
    """The cells under a header, with the line of the file on which each row starts.

    Rows are streamed, as a string for each cell would take many times the file's size.
    """

    def __init__(self, text: Text, label: str | None, columns: Names) -> None:
        self._text, self._label, self._columns = text, label, columns
        self._label_keys = LABEL_NAMES if label is None else (name_key(label),)
        filled = (line for line in text if line.strip(" \t\n,;"))
        self.delimiter = find_delimiter(list(itertools.islice(filled, _SAMPLED_ROWS)))
        self._read_header()
        self._label_column = self._find_label()
        self._read_text_columns()

    def labels(self) -> np.ndarray:
        """The label column, as text."""
        if self._label_column is None:
            raise self._no_column(
                self._label or "label", "Name the right one as `label` (--label)."
            )
        labels = self._cells[self._label_column]
        if _could_be_a_sample(self._header, self._label_column) and not looks_numeric(labels[0]):
            warn(
                f"Line {self._header_line} is read as the header. If it is a sample of the class "
                "'target', put a header that names the columns above it."
            )
        if name_key(labels[-1]) in ("total", "sum", "mean") and labels.count(labels[-1]) == 1:
            warn(f"Line {self.lines[-1]} is read as a sample of the class {labels[-1]!r}.")
        return np.array(labels, dtype=object)

    def features(self) -> tuple[np.ndarray, tuple[str, ...]]:
        """The feature columns as numbers of shape (N, F), and their names."""
        self._refuse_unnamed_cells()
        names = self._default_features() if self._columns is None else self._columns
        if not names:
            raise ValueError("It has no feature column.")
        picked = [self._column(name) for name in names]
        if len(set(picked)) < len(picked):
            raise ValueError(f"`columns` names one column twice: {list_names(names)}.")
        if self._label_column in picked:
            name = self._header[self._label_column]
            raise ValueError(f"Column {name!r} cannot be both label and feature.")
        cells = map(operator.itemgetter(*picked), (row for _, row in self._samples()))
        flat = itertools.chain.from_iterable(cells) if picked[1:] else cells
        numbers = parse_numbers(flat, len(self.lines), names, self.delimiter)
        if self._columns is None:
            _warn_of_counters(numbers, names)
            if self._label is not None and self._label_column is None:
                warn(
                    f"No column is named {self._label!r}, so {list_names(names)} are all read as "
                    "features. If none of them holds the labels, leave `label` (--label) out."
                )
        return numbers, names

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, after the line on which it starts."""
        lines = map(str.strip, self._text) if self.delimiter == " " else self._text
        # The text holds no NUL, so this last row is missed only inside an open quotation.
        reader = csv.reader(
            itertools.chain(lines, "\0"), delimiter=self.delimiter, skipinitialspace=True
        )
        line = 1
        try:
            for row in reader:
                if row == ["\0"]:
                    return
                if row and row[-1].endswith("\0"):
                    break
                if any(map(str.strip, row)):
                    yield line, row
                line = reader.line_num + 1
        except csv.Error:
            pass  # The open quotation has outgrown the longest cell that csv takes.
        raise ValueError(f"Line {line}: a quotation mark is not closed.")

    def _samples(self) -> Iterator[tuple[int, list[str]]]:
        """The rows under the header, each at least as wide as it."""
        width = len(self._header)
        for line, row in self._rows():
            if line > self._header_line and not self._is_remark(row):
                yield line, row if len(row) >= width else row + [""] * (width - len(row))

    def _is_remark(self, row: list[str]) -> bool:
        # A full row that starts with "# " is a sample, unless the header shows that # comments.
        return is_comment(row, self.delimiter) and (
            self._has_comments or len(row) < len(self._header)
        )

    def _read_header(self) -> None:
        sample = list(itertools.islice(self._rows(), _SAMPLED_ROWS))
        if not sample:
            raise ValueError("It is empty.")
        rows = [row for _, row in sample]
        top, self._header = find_header(rows, self.delimiter, self._label_keys, self._columns or ())
        self._header_line = sample[top][0]
        self._has_comments = is_comment(rows[top], self.delimiter)
        # R's write.table gives the row names no cell in the header.
        below = [row for row in rows[top + 1 :] if not self._is_remark(row)]
        beyond = [row[len(self._header) :] for row in below]
        self._has_row_names = all(beyond) and 2 * sum(
            any(map(str.strip, row)) for row in beyond
        ) > len(beyond)
        if self._has_row_names:
            self._header.insert(0, "")

    def _read_text_columns(self) -> None:
        """Keep the labels, and the columns that may be a row index."""
        self._cells: dict[int, list[str]] = {
            i: []
            for i, name in enumerate(self._header)
            if i == self._label_column or not name or may_be_index(name, self._header)
        }
        self.lines, width = array("q"), len(self._header)
        for line, row in self._samples():
            self.lines.append(line)
            for column, cells in self._cells.items():
                cells.append(row[column].strip())
            for column in range(width, len(row)):
                if row[column].strip():
                    raise ValueError(f"Line {line}: the row {self._unnamed(column, row[column])}")
        if not self.lines:
            raise ValueError(f"It has no rows under the header on line {self._header_line}.")

    def _default_features(self) -> tuple[str, ...]:
        named = {i: name for i, name in enumerate(self._header) if name and i != self._label_column}
        indices = [
            i
            for i, name in named.items()
            if i in self._cells
            and identifies_rows(self._cells[i], distinct=not is_index_name(name))
            and (len(named) > 1 or is_index_name(name))
        ]
        doubtful = [
            named[i] for i in indices if named[i] != "index" and not is_index_name(named[i])
        ]
        if doubtful:
            warn(
                f"Left out as a row index: column {list_names(doubtful)}. To choose the features "
                "yourself, name them in `columns` (--columns)."
            )
        return tuple(name for i, name in named.items() if i not in indices)

    def _column(self, name: str) -> int:
        found = [i for i, own in enumerate(self._header) if own and own == name] or [
            i for i, own in enumerate(self._header) if own and name_key(own) == name_key(name)
        ]
        if not found:
            raise self._no_column(name, "Every feature column is needed.")
        if len(found) > 1:
            raise ValueError(
                f"Line {self._header_line}: two columns are named {name!r}. Rename one of them."
            )
        return found[0]

    def _find_label(self) -> int | None:
        features = self._columns if self._label is None and self._columns else ()
        keys = set(self._label_keys) - set(map(name_key, features))
        found = [name for name in self._header if name and name_key(name) in keys]
        if self._label is None and len(found) > 1:
            raise ValueError(
                f"Any of {list_names(found)} could hold the labels. Name one as `label` (--label)."
            )
        return self._column(self._label or found[0]) if found else None

    def _no_column(self, name: str, remedy: str) -> ValueError:
        return ValueError(
            f"It has no column named {name!r}: the header on line {self._header_line} has "
            f"{list_names(filter(None, self._header))}. {remedy}"
        )

    def _refuse_unnamed_cells(self) -> None:
        for column, cells in self._cells.items():
            if self._header[column] or not any(cells):
                continue
            is_first = not any(self._header[:column])
            if is_first and identifies_rows(cells, distinct=self._has_row_names):
                continue
            if self._has_row_names and column == 0:
                raise ValueError(
                    f"Its rows have one cell more than the header on line {self._header_line}, "
                    "and do not start with row names. Name every column, and do not use a "
                    "decimal comma between commas."
                )
            if not (is_first and self._columns):
                row = next(row for row, cell in enumerate(cells) if cell)
                raise RowError("table", row, self._unnamed(column, cells[row]))

    def _unnamed(self, column: int, cell: str) -> str:
        return (
            f"has {cell.strip()[:40]!r} in column {column + 1}, which has no name in the header "
            f"on line {self._header_line}. Name the column, or remove the cell."
        )


def _could_be_a_sample(header: list[str], label: int) -> bool:
    """Whether a header is "target" and numbers, other than pandas' 0, 1, 2, …"""
    others = [name for column, name in enumerate(header) if name and column != label]
    counting = others == [str(count) for count in range(len(others))]
    return name_key(header[label]) == "target" and all(map(looks_numeric, others)) and not counting


def _warn_of_counters(numbers: np.ndarray, names: Sequence[str]) -> None:
    """Warn of features that number the rows in any order, or whose name says that they might."""
    spans = numbers.max(axis=0) == numbers.min(axis=0) + len(numbers) - 1
    for name, column, spans_rows in zip(names, numbers.T, spans, strict=True):
        counts = spans_rows and len(column) >= _LONG_COUNT and (np.diff(np.sort(column)) == 1).all()
        if counts or (name_key(name) in ("index", "id") and (column % 1 == 0).all()):
            warn(
                f"Column {name!r} looks like a row index, but is read as a feature. Name the "
                "features in `columns` (--columns), with it or without."
            )
