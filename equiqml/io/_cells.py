"""Delimited text as an array of cells, and cells as numbers."""

import re
from collections.abc import Sequence

import numpy as np

from equiqml.data import RowError
from equiqml.io._text import Text
from groups import require_memory

_NUMBER = re.compile(r"[+\-−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+\-−]?\d+)?")
_THOUSANDS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_BLOCK = 2**19


def split_cells(text: Text, delimiter: str) -> tuple[np.ndarray, np.ndarray]:
    """For the rows that are not blank, the line on which each starts and its cells, (N, W)."""
    import pandas as pd

    counts = [len(line.split()) if delimiter == " " else line.count(delimiter) for line in text]
    shape = len(counts), max(counts) + 1
    require_memory("Its cells", shape[0] * shape[1], remedy="Store so much data as .npz.")
    lines, cells = np.empty(shape[0], int), np.empty(shape, np.dtypes.StringDType())
    kept, line = 0, 1
    plain = {"header": None, "dtype": object, "na_filter": False, "skip_blank_lines": False}
    try:
        for frame in pd.read_csv(
            iter(text),
            sep=delimiter,
            names=range(shape[1]),
            skipinitialspace=True,
            chunksize=_BLOCK // shape[1] + 1,
            **plain,
        ):
            raw = frame.to_numpy()
            ends = line + np.cumsum([1 + "".join(row).count("\n") for row in raw.tolist()])
            block = np.strings.strip(raw.astype(cells.dtype))
            filled = (block != "").any(axis=1)
            rows = slice(kept, kept := kept + filled.sum())
            lines[rows], cells[rows], line = np.r_[line, ends[:-1]][filled], block[filled], ends[-1]
    except pd.errors.ParserError as error:
        row = re.search(r"starting at row (\d+)", str(error))
        fault = f"Line {int(row[1]) + 1}: a quotation mark is not closed." if row else str(error)
        raise ValueError(fault) from None
    return lines[:kept], cells[:kept]


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a finite number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def parse_numbers(
    columns: Sequence[np.ndarray], names: Sequence[str], delimiter: str
) -> np.ndarray:
    """Columns of cells as float64 (N, F), or a refusal of the first cell that is unclear."""

    def refuse(faulty: np.ndarray, cause: str) -> None:
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            shown = repr(columns[column][row][:40]) if columns[column][row] else "nothing"
            raise RowError("table", row, f"has {shown} in column {names[column]!r}, {cause}")

    texts = ["\0".join(column.tolist()) for column in columns]
    numbers = np.column_stack([_floats(text) for text in texts])
    refuse(
        ~np.isfinite(numbers),
        "which is missing or not a plain finite number. Correct it, remove the row, or name the "
        "features in `columns`.",
    )
    counts = {mark: sum(text.count(mark) for text in texts) for mark in ",."}
    if all(counts.values()):
        refuse(
            np.strings.find(np.column_stack(columns), min(counts, key=counts.__getitem__)) >= 0,
            "but the file uses both points and commas in numbers. Use one decimal mark, and do "
            "not group thousands.",
        )
    mark = "." if delimiter == ";" else ","  # as this delimiter's users group thousands
    marked = (cell for column in columns for cell in column if mark in cell)
    if counts[mark] and all(map(_THOUSANDS.fullmatch, marked)):
        refuse(
            np.strings.find(np.column_stack(columns), mark) >= 0,
            "where the mark could be decimal or group thousands. Remove it if it groups "
            "thousands, or else add a trailing zero.",
        )
    return numbers


def floats(cells: np.ndarray) -> np.ndarray:
    """Cells as numbers, to the last bit, with NaN for those that are none."""
    return _floats("\0".join(cells.ravel().tolist())).reshape(cells.shape)


def _floats(text: str) -> np.ndarray:
    # float() would also read 1_000.
    cells = text.replace(",", ".").replace("−", "-").replace("_", " ").split("\0")
    try:
        return np.array(cells, float)
    except ValueError:
        return np.array([cell if looks_numeric(cell) else "nan" for cell in cells], float)
