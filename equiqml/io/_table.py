"""The label column and the feature columns of a table."""

import itertools
import re

import numpy as np

from equiqml.data import (
    Names,
    RowError,
    column_places,
    is_index_name,
    list_names,
    name_key,
    refuse_counter,
)
from equiqml.io._cells import floats, looks_numeric, parse_numbers, split_cells
from equiqml.io._header import LABEL_NAMES, find_delimiter, find_header, is_comment
from equiqml.io._text import Text
from groups import DataWarning, warn

_SAMPLED_ROWS = 50
# Names that announce a row index. Under any other name, a column that counts the rows is refused.
_INDEX = re.compile(
    r"#|№|index|idx|unnamed: \d+|((row|sample|s|sr|sl|serial)[ _./]*)?(id|no|nr|num|number)\.?"
    r"|row([ _.]?index)?|rn|s/n",
    re.IGNORECASE,
)
# R's and Excel's names for an unnamed first column, and what follows each in a series of features.
_FIRST_OF_A_SERIES = {"X": "Y", "X.1": "X.2", "X1": "X2", "V1": "V2", "Column1": "Column2"}


class TableFile:
    """The cells under a header, with the line of the file on which each row starts."""

    def __init__(self, text: Text, label: str | None, columns: Names) -> None:
        self._label, self._columns = label, columns
        filled = (line for line in text if line.strip(" \t\n,;"))
        if not (sample := list(itertools.islice(filled, _SAMPLED_ROWS))):
            raise ValueError("It is empty.")
        self.delimiter = find_delimiter(sample)
        self.lines, self._cells = split_cells(text, self.delimiter)
        self._take_header(LABEL_NAMES if label is None else (name_key(label),))

    def answers(self) -> np.ndarray:
        """The label column, as text."""
        if self._label_column is None:
            raise ValueError(
                f"It has no column named {self._label or 'label'!r}: {self._where} has "
                f"{list_names(filter(None, self._header))}. Name it as `label` (--label)."
            )
        return self._cells[:, self._label_column]

    def features(self) -> tuple[np.ndarray, tuple[str, ...]]:
        """The feature columns as numbers of shape (N, F), and their names."""
        self._refuse_unnamed_cells()
        if not (names := self._default_features() if self._columns is None else self._columns):
            raise ValueError("It has no feature column.")
        if self._label_column in (picked := column_places(names, self._header, self._where)):
            name = self._header[self._label_column]
            raise ValueError(f"Column {name!r} cannot be both label and feature.")
        numbers = parse_numbers([self._cells[:, i] for i in picked], names, self.delimiter)
        if self._columns is None:
            for name, column in zip(names, numbers.T, strict=True):
                refuse_counter(name, column)
            if self._label is not None and self._label_column is None:
                warn(
                    f"No column is named {self._label!r}, so {list_names(names)} are all read as "
                    "features. If none of them holds the labels, leave `label` (--label) out.",
                    DataWarning,
                )
        return numbers, names

    def _take_header(self, label_keys: tuple[str, ...]) -> None:
        """Find the header and the label's column, and keep only the samples below."""
        widths = self._cells.shape[1] - (self._cells != "")[:, ::-1].argmax(axis=1)
        rows = [
            row[:n].tolist() for row, n in zip(self._cells, widths[:_SAMPLED_ROWS], strict=False)
        ]
        top, header = find_header(rows, self.delimiter, label_keys, self._columns or ())
        self._where = f"the header on line {self.lines[top]}"
        if any(looks_numeric(name) and not name.isdecimal() for name in header):
            warn(f"Line {self.lines[top]} holds numbers, but is read as the header.", DataWarning)
        # A full row that starts with "# " is a sample, unless the header shows that # comments.
        has_comments = is_comment(rows[top], self.delimiter)
        remarks = [
            i
            for i in np.flatnonzero(np.strings.startswith(self._cells[:, 0], "#"))
            if is_comment(self._cells[i, : widths[i]].tolist(), self.delimiter)
            and (has_comments or widths[i] < len(header))
            and i > top
        ]
        kept = (
            np.delete(np.arange(len(widths)), remarks)[top + 1 :] if remarks else np.s_[top + 1 :]
        )
        self.lines, self._cells, widths = self.lines[kept], self._cells[kept], widths[kept]
        if not len(self.lines):
            raise ValueError(f"It has no rows under {self._where}.")
        # R's write.table gives the row names no cell in the header.
        self._has_row_names = (widths > len(header)).mean() > 0.5
        self._header = header = [""] * int(self._has_row_names) + header
        self._header += [""] * (self._cells.shape[1] - len(header))
        features = self._columns if self._label is None and self._columns else ()
        keys = set(label_keys) - set(map(name_key, features))
        found = [name for name in header if name and name_key(name) in keys]
        if self._label is None and len(found) > 1:
            raise ValueError(
                f"Any of {list_names(found)} could hold the labels. Name one as `label` (--label)."
            )
        places = column_places([self._label or found[0]] if found else [], header, self._where)
        self._label_column = places[0] if places else None

    def _default_features(self) -> tuple[str, ...]:
        named = {i: name for i, name in enumerate(self._header) if name and i != self._label_column}
        features = []
        for column, name in named.items():
            by_program = is_index_name(name)
            is_announced = by_program or (len(named) > 1 and self._announces_index(name))
            if not (is_announced and self._names_rows(column, distinct=not by_program)):
                features.append(name)
            elif not by_program and name != "index":
                warn(
                    f"Left out as a row index: column {name!r}. To choose the features yourself, "
                    "name them in `columns` (--columns).",
                    DataWarning,
                )
        return tuple(features)

    def _announces_index(self, name: str) -> bool:
        if following := _FIRST_OF_A_SERIES.get(name):
            return name in self._header[:3] and following not in map(str.title, self._header)
        return _INDEX.fullmatch(name) is not None

    def _names_rows(self, column: int, *, distinct: bool) -> bool:
        """Whether every cell is a word, or a whole number that is not negative."""
        cells = self._cells[:, column]
        numbers = floats(cells)
        numbers = numbers[np.isfinite(numbers)]
        repeats = distinct and len(set(cells)) < len(cells)
        return not (repeats or "" in cells or (numbers % 1).any() or (numbers < 0).any())

    def _refuse_unnamed_cells(self) -> None:
        for column in (i for i, name in enumerate(self._header) if not name):
            filled, is_first = self._cells[:, column] != "", not any(self._header[:column])
            if not filled.any() or (
                is_first and self._names_rows(column, distinct=self._has_row_names)
            ):
                continue
            if self._has_row_names and column == 0:
                raise ValueError(
                    f"Its rows have one cell more than {self._where}, and do not start with row "
                    "names. Name every column, and do not use a decimal comma between commas."
                )
            if not (is_first and self._columns):
                row = int(filled.argmax())
                fault = (
                    f"has {self._cells[row, column][:40]!r} in column {column + 1}, which has no "
                    f"name in {self._where}. Name the column, or remove the cell."
                )
                raise RowError("table", row, fault)
