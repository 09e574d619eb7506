"""Wire labels as plain Python values, so that labels that are equal also hash alike."""

from collections.abc import Collection, Hashable, Iterable
from typing import Any

Wires = tuple[Hashable, ...]


def plain(label: Any) -> Any:
    """The label with each scalar array as its value. PennyLane's tensor(0) does not hash as 0."""
    if isinstance(label, tuple):
        return tuple(map(plain, label))
    return label.item() if getattr(label, "shape", None) == () else label


def wires_of(operation: Any) -> Wires:
    """The plain labels of an operation or a measurement."""
    return plain(tuple(operation.wires))


def read_labels(name: str, wires: Any, known: Collection[Hashable] = ()) -> Wires:
    """The argument `name` as a tuple of labels. A lone label must be one of `known`."""
    wires = plain(wires)
    if isinstance(wires, str) or not isinstance(wires, Iterable):
        # A lone number could also be meant as a count.
        if wires not in known:
            raise ValueError(
                f"`{name}` must list wire labels, such as [0, 1] or range(2), but got {wires!r}."
            )
        return (wires,)
    if isinstance(wires, set | frozenset):
        raise TypeError(f"`{name}` is a set, but the order of the wires matters. Pass a list.")
    labels = plain(tuple(wires))
    if len(set(labels)) != len(labels):
        raise ValueError(f"`{name}` must name each wire once, but got {list(labels)}.")
    return labels
