"""Coding labels as class numbers."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from equiqml._core import frozen
from equiqml.data._rows import RowError, detached, refuse_masked, refuse_rows

Names: TypeAlias = tuple[str, ...] | None
# Words, whole numbers or booleans. None stands for 0, 1, 2, …
ClassNames: TypeAlias = tuple[Any, ...] | None

# How stored models and archives name the classes of the numbers −1 and 1.
_STORED_SIGNS = ("−1", "+1")
# From so many rows in all, and for each class, an honest class seldom has a single row.
_LARGE_SAMPLE, _LARGE_CLASS = 50, 10
_NAME_THEM = "name the classes with `class_names` (--classes)"


class Coded(NamedTuple):
    """Class numbers, their names, and whether that list of names was read off the sample."""

    labels: np.ndarray
    class_names: ClassNames
    classes_found: bool = False


def code_labels(labels: Any, samples: int, class_names: Any = None) -> Coded:
    """Read-only class numbers (N,), or (N, L) for several labels, with the classes' names."""
    names, array = check_class_names(class_names), label_array(labels, samples)
    if array.dtype.kind == "U":
        _refuse(array, np.char.strip(array) == "", "is missing. Every sample needs a label.")
    else:
        array = _whole(array)
    values, codes = np.unique(array, return_inverse=True)
    found, codes = tuple(values.tolist()), frozen(codes.reshape(array.shape).astype(np.int64))
    if names is not None:
        return Coded(_among(names, array, codes, found), names)
    if array.dtype.kind == "b":
        return Coded(frozen(array.astype(np.int64)), (False, True))
    if found in ((-1,), (-1, 1)):
        return Coded(codes, (-1, 1))
    # Numbers that skip most of 0, 1, 2, … are names, as years are.
    if array.dtype.kind == "i" and found[0] >= 0 and (not found[1:] or found[-1] < 2 * len(found)):
        return Coded(frozen(array), None)
    refuse_stray_classes(codes, found)
    return Coded(codes, found, classes_found=True)


def refuse_stray_classes(labels: np.ndarray, names: ClassNames) -> None:
    """Refuse a second spelling of a class, and in a large sample a class of one row."""
    counts = np.bincount(labels.ravel())
    words = names or range(len(counts))
    usual: dict[int | str, Any] = {}
    for number in np.argsort(-counts, kind="stable"):
        word = words[number]
        if (other := usual.setdefault(class_key(word), word)) != word:
            fault = f"is {word!r}, but another is {other!r}. Spell them alike if they are one class"
            _refuse(labels, labels == number, f"{fault}, or else {_NAME_THEM}.")
    if len(labels) >= max(_LARGE_SAMPLE, _LARGE_CLASS * (counts > 1).sum()):
        alone = (counts == 1)[labels]
        fault = f"is {words[labels.flat[alone.argmax()]]!r}, as no other of the {len(labels)} is."
        _refuse(labels, alone, f"{fault} Correct or remove it, or if it is a class, {_NAME_THEM}.")


def spelled(numbers: np.ndarray, names: ClassNames) -> np.ndarray:
    """Class numbers as the labels that they stand for, of the type that those had."""
    if names is None:
        return numbers
    # The names of a model's unused classes are words, which must not make words of the others.
    kind = type(names[0])
    alike = tuple(name for name in names if type(name) is kind)
    if names[: len(alike)] == alike and np.max(numbers) < len(alike):
        return np.array(alike)[numbers]
    return np.array(names, dtype=object)[numbers]


def class_key(name: Any) -> int | str:
    """What two spellings of one class share: a whole number, or the word in a plain form."""
    plain = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    digits = plain.replace("−", "-").replace(",", ".")
    if re.fullmatch(r"[+-]?\d{1,18}(\.\d*)?(e[+-]\d\d?)?", digits):
        number = Decimal(digits)
        if number == int(number):
            return int(number)
    return plain.removesuffix(".")


def recode(labels: np.ndarray, old: ClassNames, new: ClassNames) -> np.ndarray:
    """Renumber labels from one list of class names to another."""
    present, inverse = np.unique(labels, return_inverse=True)
    words = [old[label] if old else label for label in present.tolist()]
    codes = np.array([_position(word, new) for word in words], dtype=np.int64)[inverse]
    word = words[inverse.flat[codes.argmin()]]
    known = "0, 1, 2, …" if new is None else list_names(new)
    _refuse(labels, codes < 0, f"is {word!r}, which is none of the classes {known}.")
    return frozen(codes.reshape(labels.shape))


def label_array(labels: Any, samples: int) -> np.ndarray:
    """One label for each sample, or several, as an array that is all numbers or all words."""
    refuse_masked("labels", labels)
    labels = detached(labels)
    # NumPy would turn a NaN in a list of words into the word "nan".
    array = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if array.shape[:1] != (samples,) or array.ndim > 2 or array.size == 0:
        raise ValueError(
            f"`labels` must hold one label, or a row of several, for each of the {samples} states, "
            f"but has shape {array.shape}."
        )
    if array.dtype.kind in "OT":
        array = _of_one_kind(array)
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    if array.dtype.kind not in "biufU":
        raise TypeError(f"`labels` must be whole numbers or words, but has dtype {array.dtype}.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def check_names(argument: str, names: Any) -> Names:
    """Return `names` as a tuple of distinct strings, or None."""
    return _distinct(argument, names, str)


def check_class_names(names: Any) -> ClassNames:
    """Return `names` as a tuple of distinct words, whole numbers or booleans, or None."""
    listed = _distinct("class_names", names, _class_name)
    if listed and listed[:2] == _STORED_SIGNS:
        return (-1, 1, *listed[2:])
    return listed


def list_names(names: Iterable[object], most: int = 8) -> str:
    """Names for a message: quoted, and cut short when there are many."""
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f", … ({len(quoted)} in all)" if quoted[most:] else "")


def _distinct(argument: str, names: Any, convert: Any) -> tuple[Any, ...] | None:
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"`{argument}` must be a list of names, but got {names!r}.")
    listed = tuple(map(convert, names))
    if len(set(listed)) < len(listed):
        raise ValueError(f"`{argument}` must all differ, but got {list_names(listed)}.")
    return listed


def _class_name(name: Any) -> Any:
    if isinstance(name, bool | np.bool):
        return bool(name)
    if isinstance(name, bytes):
        return name.decode()
    is_whole = isinstance(name, Real) and float(name).is_integer()
    return int(name) if is_whole else str(name)


def _among(names: tuple, array: np.ndarray, codes: np.ndarray, found: tuple) -> np.ndarray:
    """The class numbers of labels that are the `names` themselves, or count through them."""
    places = [_position(value, names) for value in found]
    are_names = min(places) >= 0
    if array.dtype.kind == "U":
        return recode(codes, found, names)
    if found[0] >= 0 and found[-1] < len(names):
        if are_names and places != list(found) and not isinstance(names[places[0]], str):
            raise ValueError(
                f"The labels {list_names(found)} could be class numbers, or the classes "
                f"{list_names(names)} themselves. For the second, leave `class_names` out and "
                "call `with_class_names`; for the first, give the names as strings."
            )
        return frozen(array.astype(np.int64))
    if found in ((-1,), (-1, 1)) and not are_names and names[1:]:
        return codes
    if max(places) < 0 <= found[0]:
        fault = f"is {array.max()}, but `class_names` names only {len(names)} classes."
        _refuse(array, array == array.max(), fault)
    return recode(codes, found, names)


def _position(word: Any, names: ClassNames) -> int:
    key = class_key(word)
    if names is None:
        number = int(word) if isinstance(word, bool) else key
        return number if isinstance(number, int) else -1
    if word in names:
        return names.index(word)
    alike = [position for position, name in enumerate(names) if class_key(name) == key]
    return alike[0] if len(alike) == 1 else -1


def _of_one_kind(array: np.ndarray) -> np.ndarray:
    labels = [one.item() if getattr(one, "shape", None) == () else one for one in array.flat]
    words = any(isinstance(label, str | bytes) for label in labels)
    for place, label in enumerate(labels):
        if not isinstance(label, str | bytes if words else Real):
            fault = f"is {label!r}, but labels must be all words or all whole numbers."
            raise RowError("labels", place * len(array) // array.size, fault)
    plain = np.array(labels).reshape(array.shape)
    return plain.astype(np.float64) if plain.dtype == object else plain


def _whole(labels: np.ndarray) -> np.ndarray:
    numbers = labels.astype(np.float64)
    faulty = ~((abs(numbers) < 2**53) & (numbers == np.floor(numbers)))
    fault = f"is {labels.flat[faulty.argmax()]}, but a class is a whole number or a word."
    _refuse(labels, faulty, f"{fault} Give real values as `targets`.")
    return labels if labels.dtype == bool else numbers.astype(np.int64)


def _refuse(labels: np.ndarray, faulty: np.ndarray, fault: str) -> None:
    refuse_rows("labels", faulty.reshape(len(labels), -1).sum(axis=1) > 0, fault)
