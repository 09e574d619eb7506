"""Labels as they stand in a file, where numbers may be names too."""

import re
import unicodedata
from typing import Any

import numpy as np

from equiqml.data import Dataset, Names, RowError, class_key

# How spreadsheets, R, pandas and people write an absent value.
_MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "null", "?"})


def with_labels(samples: Dataset, labels: np.ndarray, class_names: Any) -> Dataset:
    """The samples with a file's labels: the `class_names` themselves, or else numbers into them."""
    if labels.dtype == bool or labels.ndim != 1:
        return samples.with_answers(labels, None, class_names)
    if class_names is None:
        numbers, names = classes_as_typed(labels)
        return samples.with_answers(numbers, None, names).with_found_classes()
    try:
        return samples.with_answers(list(map(str, labels.tolist())), None, class_names)
    except RowError:
        keys = list(map(class_key, labels.tolist()))
        if not all(isinstance(key, int) for key in keys):
            raise
    return samples.with_answers(keys, None, class_names)


def classes_as_typed(labels: np.ndarray) -> tuple[np.ndarray, Names]:
    """Class numbers and names. Labels 0, …, K−1 need no names; all others keep their spelling."""
    typed = labels.tolist()
    names: dict[int | str, str] = {}
    keys = {}
    for label in dict.fromkeys(typed):
        word = f"{label:.15g}" if labels.dtype.kind in "bf" else str(label).strip()
        word = unicodedata.normalize("NFC", word)
        keys[label] = key = class_key(word)
        if isinstance(key, int) and re.search(r"[.,]\d*[eE]", word):
            word = str(key)  # np.savetxt writes 1 as 1.000000000000000000e+00.
        if fault := _fault(word, names.setdefault(key, word)):
            raise RowError("labels", typed.index(label), fault)
    numeric = all(isinstance(key, int) for key in names)
    order = sorted(names) if numeric else sorted(names, key=names.__getitem__)
    places = {key: place for place, key in enumerate(order)}
    codes = np.fromiter((places[keys[label]] for label in typed), np.int64)
    return codes, None if order == list(range(len(order))) else tuple(names[key] for key in order)


def _fault(word: str, first_spelling: str) -> str | None:
    if word.casefold() in _MISSING:
        return f"is missing{f' ({word!r})' if word else ''}. Every sample needs a label."
    if re.search(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]", word):
        return f"is {word[:40]!r}, which holds a line break or an invisible character."
    if word != first_spelling:
        return (
            f"is {word!r}, but an earlier one is {first_spelling!r}. "
            "Spell them alike if they are one class, or else list both in `class_names`."
        )
    if isinstance(class_key(word), str) and re.fullmatch(r"[+-]?(\d*[.,]\d+(e.?\d+)?|inf)", word):
        return (
            f"is {word}, but a class is a whole number or a word. Are these the labels? "
            "Name a column of real values as `target` (--target)."
        )
    return None
