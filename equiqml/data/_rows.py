"""Faults that belong to one row of the input."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

_CHUNK_ENTRIES = 2**18


class RowError(ValueError):
    """A fault in one row. Readers of text files restate it with the file's line number."""

    def __init__(self, name: str, row: int, fault: str) -> None:
        super().__init__(name, row, fault)
        self.name, self.row, self.fault = name, row, fault

    def __str__(self) -> str:
        return f"Row {self.row} of `{self.name}` {self.fault}"


def refuse_rows(name: str, faulty: np.ndarray, fault: str | Callable[[int], str]) -> None:
    """Raise `RowError` for the first row where `faulty` is true."""
    if faulty.any():
        row = int(np.argmax(faulty))
        raise RowError(name, row, fault if isinstance(fault, str) else fault(row))


def refuse_masked(name: str, rows: Any) -> None:
    """Refuse masked entries, whose hidden values NumPy would use as if they were data."""
    if isinstance(rows, list | tuple) or (np.ma.is_masked(rows) and rows.ndim > 0):
        masked = np.array([np.ma.is_masked(row) for row in rows])
        refuse_rows(name, masked, "has a masked entry. Fill it in, or remove that sample.")


def is_reordered(names: Sequence[Any], others: Sequence[Any]) -> bool:
    """Whether two lists hold the same names in different orders."""
    return list(names) != list(others) and set(names) == set(others)


def chunks(array: np.ndarray) -> Iterator[slice]:
    """Slices of rows, small enough that their temporaries stay in the cache."""
    step = max(1, _CHUNK_ENTRIES // array[0].size)
    return (slice(start, start + step) for start in range(0, len(array), step))


def numeric_rows(name: str, rows: Any, least_axes: int = 2) -> np.ndarray:
    """A fresh array of finite rows of one shape: float64 if all are real, else complex128."""
    refuse_masked(name, rows)
    rows = detached(rows)
    try:
        array = np.asarray(rows)
    except ValueError:
        array = np.asarray(_of_one_shape(name, rows))
    if array.dtype == object and array.ndim > 0:
        array = np.asarray(_of_one_shape(name, array.tolist()))
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"`{name}` must be an array of numbers, but got {type(rows).__name__} "
            f"with dtype {array.dtype}."
        )
    if array.size == 0:
        raise ValueError(f"`{name}` is empty: its shape is {array.shape}.")
    if array.ndim < least_axes:
        raise ValueError(
            f"`{name}` must hold one row per sample, but has shape {array.shape}. "
            "Put a single sample in a list."
        )
    finite = np.isfinite(array).reshape(len(array), -1).all(axis=1)
    refuse_rows(name, ~finite, "holds NaN or infinity. Correct or remove that sample.")
    if np.iscomplexobj(array) and array.imag.any():
        return np.array(array, dtype=np.complex128, order="C")
    return np.array(array.real, dtype=np.float64, order="C")


def detached(array: Any) -> Any:
    """A torch tensor as a NumPy array, whether or not it has a gradient. Anything else as it is."""
    return array.detach().cpu().numpy() if hasattr(array, "detach") else array


def _of_one_shape(name: str, rows: Any) -> Any:
    shapes = [np.asarray(row, dtype=object).shape for row in rows]
    usual = max(dict.fromkeys(shapes), key=shapes.count, default=())
    for row, shape in enumerate(shapes):
        if shape != usual:
            raise RowError(name, row, f"has shape {shape}, but the other rows have {usual}.")
    return rows
