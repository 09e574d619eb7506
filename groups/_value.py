"""Immutable objects that compare by value."""

import hashlib
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

Record = dict[str, Any]

# Each kind of value by the name of its class, so that a record may hold a kind defined later.
KINDS: dict[str, Any] = {}


class AbstractValue:
    """Equal to another of its class when their records are, which one cached digest decides."""

    def __init_subclass__(cls) -> None:
        KINDS.setdefault(cls.__name__, cls)

    def _set(self, **fields: Any) -> None:
        vars(self).update(fields)

    def to_record(self) -> Record:
        """Nested dicts and lists of JSON values and arrays, which hold the whole object."""
        raise NotImplementedError

    def _identity(self) -> Any:
        return self.to_record()

    @cached_property
    def _digest(self) -> bytes:
        digest = hashlib.sha256()
        _feed(digest, self._identity())
        return digest.digest()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, type(self)) and self._digest == other._digest)

    def __hash__(self) -> int:
        return int.from_bytes(self._digest[:7])

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable, so `{name}` cannot be set.")


def read_only(array: Any, dtype: Any = complex) -> np.ndarray:
    """A copy that nobody can write to."""
    copy = np.array(array, dtype=dtype, order="C")
    copy.flags.writeable = False
    return copy


def _feed(digest: Any, item: Any) -> None:
    if isinstance(item, AbstractValue):
        digest.update(item._digest)
    elif isinstance(item, np.ndarray):
        digest.update(repr(item.shape).encode())
        digest.update(np.ascontiguousarray(item + 0))  # Adding zero turns −0.0 into 0.0.
    elif isinstance(item, dict):
        _feed(digest, list(item.items()))
    elif isinstance(item, list | tuple):
        digest.update(f"[{len(item)}".encode())
        for entry in item:
            _feed(digest, entry)
    else:
        digest.update(f"{item!r},".encode())
