"""Columns by their names, and the columns and rows of a table that are no data."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from equiqml.data._labels import Names, check_names, list_names
from equiqml.data._rows import RowError

# What pandas, R and Spark call an index that they have read back or turned into a column.
_BY_PROGRAMS = re.compile(
    r"Unnamed: ?0([._].*)?|Unnamed\.\.0|level_\d|__index_level_\d__|\.\.\.1|_c0|[Rr]ow\.?names?"
)
# In fewer rows than this, a feature may count up or equal the labels by chance.
_ENOUGH_ROWS = 10
# A pattern is no accident if honest data shows it more rarely than this.
_BY_CHANCE = 1e-4


def is_index_name(name: str) -> bool:
    """Whether only a program, writing an index, would give a column this name."""
    return _BY_PROGRAMS.fullmatch(name) is not None


def name_key(name: str) -> str:
    """What two spellings of one column's name share."""
    return re.sub(r"[\s_]+", " ", name.casefold()).strip("# ") or name


def frame_names(table: Any) -> Names:
    """The names of a DataFrame's columns, if they are distinct and not their positions."""
    own = tuple(getattr(table, "columns", ()))
    names = tuple(map(str, own))
    return names if own != tuple(range(len(own))) and len(set(names)) == len(own) else None


def column_places(wanted: Sequence[str], held: Sequence[str], holder: str) -> list[int]:
    """Where each wanted column stands. Letter case and spacing count only to tell two apart."""
    places, keys = [], list(map(name_key, held))
    for name in wanted:
        found = [i for i, own in enumerate(held) if own == name] or [
            i for i, key in enumerate(keys) if key == name_key(name)
        ]
        if len(found) > 1:
            raise ValueError(f"In {holder}, two columns are named {name!r}. Rename one of them.")
        if not found:
            known = list_names(filter(None, held))
            raise ValueError(f"There is no column named {name!r}: {holder} has {known}.")
        places += found
    if len(set(places)) < len(places):
        raise ValueError(f"`columns` names one column twice: {list_names(wanted)}.")
    return places


def feature_columns(table: Any, columns: Any, answers: Any) -> Any:
    """The `columns` of a DataFrame, or else all of it, once none looks like an index or a label."""
    own, columns = frame_names(table), check_names("columns", columns)
    if own is None:
        if columns is not None:
            raise TypeError("`columns` picks from a DataFrame whose columns have distinct names.")
        return table
    if columns is not None:
        places = column_places(columns, own, "the DataFrame")
        return table[[table.columns[place] for place in places]]
    for name, key in zip(own, table.columns, strict=True):
        values = np.asarray(table[key])
        is_named_so = name == "index" and values.dtype.kind in "iu"
        if is_named_so or is_index_name(name):
            raise _no_feature(name, "is a row index")
        refuse_counter(name, values)
        if _holds_answers(values, name, answers):
            raise _no_feature(name, "holds the answers themselves")
    return table


def refuse_counter(name: str, column: np.ndarray) -> None:
    """Refuse a feature that seems to number the rows."""
    if _counts_rows(column):
        raise _no_feature(name, "looks like a row index")


def _no_feature(name: str, cause: str) -> ValueError:
    return ValueError(
        f"Column {name!r} {cause}. Name the features in `columns` (--columns), with it or without."
    )


def _counts_rows(column: np.ndarray) -> bool:
    """Whether whole numbers mostly count up by one, only rise, or avoid repeats beyond chance."""
    if len(column) < _ENOUGH_ROWS or column.dtype.kind not in "iuf":
        return False
    numbers = column.astype(np.float64)
    if not (np.isfinite(numbers) & (numbers == numbers.round())).all():
        return False
    steps = np.diff(numbers)
    if (steps == 1).mean() > 0.9 or (steps > 0).all() or (steps < 0).all():
        return True
    if len(np.unique(numbers)) < len(numbers):
        return False
    # The birthday problem: how likely draws from this range are to differ all.
    return bool(np.prod(1 - np.arange(len(numbers)) / (np.ptp(numbers) + 1)) < 10 * _BY_CHANCE)


def refuse_totals(name: str, table: np.ndarray) -> None:
    """Refuse real numbers (N, F) that end with the sum or the mean of the rows before."""
    # A sum may be followed by a mean and a spread.
    for row in range(max(3, len(table) - 3), len(table)):
        with np.errstate(over="ignore", invalid="ignore"):
            # A final 0 shows only beside longer cells, in its row and in its column.
            own, above = _decimals(table[row]), _decimals(table[:row][-_ENOUGH_ROWS:]).max(axis=0)
            shown = (own, np.maximum(own, np.minimum(above, own.max())))
            if word := next(
                filter(None, (_summary(table[:row], table[row], d) for d in shown)), ""
            ):
                fault = f"is the {word} of the rows before it. Remove it, or if it is a sample"
                raise RowError(name, row, f"{fault}, move it to the top.")


def _decimals(numbers: np.ndarray) -> np.ndarray:
    return np.array([numbers != numbers.round(places) for places in range(6)]).sum(axis=0)


def _summary(others: np.ndarray, last: np.ndarray, decimals: np.ndarray) -> str | None:
    spread, mean = others.std(axis=0), others.mean(axis=0)
    # A spreadsheet writes the digits that it shows, so the last one may be off.
    digit = np.maximum(10.0**-decimals, 1e-6 * abs(last))
    added = digit * np.where(decimals > 0, len(others) ** 0.5, 0.5)
    stands_out = len(others) >= _ENOUGH_ROWS and (abs(last - mean) > 10 * (spread + digit)).any()
    for word, total, slack in (("sum", len(others) * mean, added), ("mean", mean, digit)):
        chance = np.prod(slack / np.maximum(slack, np.maximum(spread, abs(last - mean))))
        if (abs(last - total) <= slack).all() and (chance < _BY_CHANCE / 10 or stands_out):
            return word
    return None


def _holds_answers(values: np.ndarray, name: str, answers: Any) -> bool:
    if name in getattr(answers, "columns", ()):
        answers = answers[name]
    is_named_so = getattr(answers, "name", None) == name
    if np.shape(answers) != values.shape or not (is_named_so or len(values) >= _ENOUGH_ROWS):
        return False
    own, given = values.tolist(), np.asarray(answers).tolist()
    recoded = is_named_so and len(set(zip(own, given, strict=True))) == len(set(given)) < len(own)
    return len(set(given)) > 1 and (own == given or (recoded and len(set(own)) == len(set(given))))
