"""The cells of a table as numbers, with a decimal point or a decimal comma."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from equiqml.data import RowError
from equiqml.io._typed_labels import MISSING
from groups import require_memory

_NUMBER = re.compile(r"[+\-−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+\-−]?\d+)?")
_THOUSANDS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_BLOCK = 2**16


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a finite number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def parse_numbers(
    cells: Iterator[str], rows: int, names: Sequence[str], delimiter: str
) -> np.ndarray:
    """Convert cells, row after row, to float64 (N, F), or name the first that is unclear."""

    def fault(place: int, cell: str, cause: str) -> RowError:
        row, column = divmod(place, len(names))
        shown = repr(cell.strip()[:40]) if cell.strip() else "nothing"
        return RowError("table", row, f"has {shown} in column {names[column]!r}{cause}")

    require_memory("Its numbers", rows * len(names), itemsize=8, remedy="Use fewer `columns`.")
    numbers = np.empty(rows * len(names))
    grouping = "." if delimiter == ";" else ","  # How this delimiter's users group thousands.
    counts: Counter[str] = Counter()
    first: dict[str, tuple[int, str]] = {}
    could_group = True
    for start in range(0, len(numbers), _BLOCK):
        block = list(itertools.islice(cells, _BLOCK))
        text = "\0".join(block)
        values = _floats(text)
        if values is None:
            at = next(i for i, cell in enumerate(block) if _floats(cell) is None)
            raise fault(start + at, block[at], _cause(block[at].strip()))
        numbers[start : start + len(block)] = values
        for mark in filter(text.__contains__, ",."):
            counts[mark] += text.count(mark)
            first.setdefault(mark, next((i, c) for i, c in enumerate(block, start) if mark in c))
        if could_group and grouping in text:
            could_group = all(_THOUSANDS.fullmatch(c.strip()) for c in block if grouping in c)
    if len(first) == 2:
        raise fault(
            *first[min(",.", key=counts.__getitem__)],
            ", but the file uses both points and commas in numbers. Use one decimal mark, and do "
            "not group thousands.",
        )
    if could_group and grouping in first:
        raise fault(
            *first[grouping],
            ", where the mark could be decimal or group thousands. Remove it if it groups "
            "thousands, or else add a trailing zero.",
        )
    return numbers.reshape(rows, len(names))


def _floats(text: str) -> np.ndarray | None:
    """The numbers between NULs, if all of them are plain and finite."""
    plain = text.replace(",", ".").replace("−", "-")
    try:
        values = np.fromiter(map(float, plain.split("\0")), float)
    except ValueError:
        return None
    # float() also reads "nan", "inf" and "1_000".
    return values if "_" not in plain and np.isfinite(values).all() else None


def _cause(cell: str) -> str:
    if cell.casefold() in MISSING:
        return ". Fill in the missing value, or remove the row."
    if looks_numeric(cell):
        return ", which is too large for double precision."
    return ", which is not a plain finite number. Correct it, or name the features in `columns`."
