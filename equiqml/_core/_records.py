"""Immutable values: what a model file holds of one, and the way back to its class."""

from typing import Any, TypeVar

import numpy as np

# Nested dicts and lists of JSON values and NumPy arrays.
Record = dict[str, Any]

T = TypeVar("T")


def record_kinds(base: Any) -> dict[str, Any]:
    """The subclasses of `base` that name a `record_kind` of their own, by that name."""
    kinds = {base.record_kind: base} if "record_kind" in vars(base) else {}
    for subclass in base.__subclasses__():
        kinds |= record_kinds(subclass)
    return kinds


def assemble(cls: type[T], **fields: Any) -> T:
    """An immutable object with these fields, for constructors other than `__init__`."""
    instance = cls.__new__(cls)
    vars(instance).update(fields)
    return instance


def frozen(array: np.ndarray) -> np.ndarray:
    """Make an array of our own read-only."""
    array.setflags(write=False)
    return array
