"""Coding labels as class numbers."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from equiqml.data._rows import RowError, detached, frozen, refuse_masked, refuse_rows

Names: TypeAlias = tuple[str, ...] | None

# The class names of labels that were given as the numbers -1 and 1, and not as text.
SIGNS = ("−1", "+1")


def code_labels(labels: Any, samples: int, class_names: Any = None) -> tuple[np.ndarray, Names]:
    """Return read-only class numbers and the names of the classes, if they have any."""
    names = check_names("class_names", class_names)
    array = label_array(labels, samples)
    if array.dtype.kind in "if" and array.min() == -1 and (np.abs(array) == 1).all():
        array, names = array > 0, names or SIGNS
    if array.dtype.kind != "U":
        return frozen(_class_numbers(array, names)), names
    refuse_rows("labels", np.char.strip(array) == "", "is missing. Every sample needs a label.")
    words, inverse = np.unique(array, return_inverse=True)
    found = tuple(words.tolist())
    if names is None:
        return frozen(inverse.astype(np.int64)), found
    return recode(inverse, found, names), names


def spelled(numbers: np.ndarray, names: Names) -> np.ndarray:
    """Class numbers as the labels that they stand for. Beside −1 and 1, an unused class is 0."""
    if names is None:
        return numbers
    return np.array([-1, 1] + [0] * len(names) if names[:2] == SIGNS else names)[numbers]


def class_key(name: str) -> int | str:
    """What two spellings of one class share: a whole number, or the word in a plain form."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    digits = plain.replace("−", "-").replace(",", ".")
    if re.fullmatch(r"[+-]?\d{1,18}(\.\d*)?(e[+-]\d\d?)?", digits):
        number = Decimal(digits)
        if number == int(number):
            return int(number)
    return plain.removesuffix(".")


def recode(labels: np.ndarray, old: Names, new: Names) -> np.ndarray:
    """Renumber labels from one list of class names to another. None stands for 0, 1, 2, …"""
    present, inverse = np.unique(labels, return_inverse=True)
    words = [old[label] if old else str(label) for label in present]
    codes = np.array([_position(word, new) for word in words], dtype=np.int64)[inverse]
    known = "0, 1, 2, …" if new is None else list_names(new)
    refuse_rows(
        "labels",
        codes < 0,
        lambda row: f"is {words[inverse[row]]!r}, which is none of the classes {known}.",
    )
    return frozen(codes)


def label_array(labels: Any, samples: int) -> np.ndarray:
    """One label per sample, as an array that is all numbers or all words."""
    refuse_masked("labels", labels)
    labels = detached(labels)
    # NumPy would turn a NaN in a list of words into the word "nan".
    array = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if array.shape != (samples,):
        raise ValueError(
            f"`labels` must hold one label for each of the {samples} states, "
            f"but has shape {array.shape}."
        )
    if array.dtype.kind in "OT":
        array = _of_one_kind(array.tolist())
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    if array.dtype.kind not in "biufU":
        raise TypeError(f"`labels` must be whole numbers or words, but has dtype {array.dtype}.")
    return array


def check_names(argument: str, names: Any) -> Names:
    """Return `names` as a tuple of distinct strings, or None."""
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"`{argument}` must be a list of names, but got {names!r}.")
    listed = tuple(str(name) for name in names)
    if len(set(listed)) < len(listed):
        raise ValueError(f"`{argument}` must all differ, but got {list_names(listed)}.")
    return listed


def list_names(names: Iterable[object], most: int = 8) -> str:
    """Names for a message: quoted, and cut short when there are many."""
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f", … ({len(quoted)} in all)" if quoted[most:] else "")


def _position(word: str, names: Names) -> int:
    key = class_key(word)
    if names is None:
        return key if isinstance(key, int) else -1
    if word in names:
        return names.index(word)
    alike = [position for position, name in enumerate(names) if class_key(name) == key]
    return alike[0] if len(alike) == 1 else -1


def _of_one_kind(labels: list[Any]) -> np.ndarray:
    labels = [label.item() if getattr(label, "shape", None) == () else label for label in labels]
    words = any(isinstance(label, str | bytes) for label in labels)
    for row, label in enumerate(labels):
        if not isinstance(label, str | bytes if words else Real):
            fault = f"is {label!r}, but labels must be all words or all whole numbers."
            raise RowError("labels", row, fault)
    array = np.array(labels)
    return array.astype(np.float64) if array.dtype == object else array


def _class_numbers(labels: np.ndarray, names: Names) -> np.ndarray:
    numbers = labels.astype(np.float64)
    refuse_rows(
        "labels",
        ~((numbers >= 0) & (numbers < 2**31) & (numbers == np.floor(numbers))),
        lambda row: (
            f"is {labels[row]}, but classes are numbered 0, 1, 2, …, or -1 and 1. "
            "Give other labels as strings, and real values as `targets`."
        ),
    )
    if names is not None:
        refuse_rows(
            "labels",
            numbers >= len(names),
            lambda row: f"is {labels[row]}, but `class_names` names only {len(names)} classes.",
        )
    return numbers.astype(np.int64)
