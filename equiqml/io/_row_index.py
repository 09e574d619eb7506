"""Telling a column that numbers or names the rows from a feature."""

import re
from collections.abc import Sequence

from equiqml.data import class_key, is_index_name
from equiqml.io._numbers import looks_numeric

# Names that a feature could have too, so that the cells must decide.
_BY_PEOPLE = re.compile(
    r"#|№|index|idx|unnamed: \d+|((row|sample|s|sr|sl|serial)[ _./]*)?(id|no|nr|num|number)\.?"
    r"|row([ _.]?index)?|rn|s/n",
    re.IGNORECASE,
)
# R's and Excel's names for an unnamed first column, each with the name that would follow it in a
# series of features.
_FIRST_OF_A_SERIES = {"X": "Y", "X.1": "X.2", "X1": "X2", "V1": "V2", "Column1": "Column2"}


def may_be_index(name: str, header: Sequence[str]) -> bool:
    """Whether a column of this name holds an index, if its cells look like one."""
    if name in _FIRST_OF_A_SERIES:
        return name in header[:3] and _FIRST_OF_A_SERIES[name] not in map(str.title, header)
    return is_index_name(name) or _BY_PEOPLE.fullmatch(name) is not None


def identifies_rows(cells: Sequence[str], *, distinct: bool) -> bool:
    """Whether every cell is a word or a whole number that is not negative."""
    kinds = set(cells)
    if "" in kinds or (distinct and len(kinds) < len(cells)):
        return False
    keys = (class_key(cell) for cell in kinds if not cell.isdecimal() and looks_numeric(cell))
    return all(isinstance(key, int) and key >= 0 for key in keys)
