"""The circuits of a model with a stride: that of one window, side by side along the chain."""

import dataclasses
from typing import Any

from equiqml._core import check_count
from equiqml.circuits._builder import Builder
from equiqml.circuits._circuit import Circuit
from equiqml.circuits._multiplexers import Wires
from groups import require_memory

_BYTES_PER_GATE = 200


def has_stride(target: Any, place: int | None) -> bool:
    """`place` is an argument that only such a model takes."""
    stride = getattr(target, "stride", None)
    if place is not None and stride is None:
        raise ValueError("`length` and `shift` belong to a model with a `stride`.")
    return stride is not None


def chain_length(model: Any, length: int | None) -> int:
    """The given length, or else that of training."""
    length = model.schema.length if length is None and model.schema else length
    if length is None:
        raise ValueError(
            "A model with a `stride` takes chains of any length, so name one: `length=64`. For "
            "the circuit of one window, pass `model.window`."
        )
    return check_count("length", length)


def window_rows(model: Any, length: int) -> list[tuple[Wires, ...]]:
    """Every window, as its sites in the order of reading, in few rows of disjoint ones."""
    rows: list[dict[int, Wires]] = []
    for start in model.window_starts(length).tolist():
        window = tuple((start + step) % length for step in range(model.qubits_in))
        free = (row for row in rows if row.keys().isdisjoint(window))
        if (row := next(free, None)) is None:
            rows.append(row := {})
        row.update(dict.fromkeys(window, window))
    forwards = [tuple(dict.fromkeys(row.values())) for row in rows]
    return forwards + [tuple(window[::-1] for window in row) for row in forwards if model.mirror]


def side_by_side(window: Circuit, row: tuple[Wires, ...], length: int) -> Circuit:
    """The depth is that of one window."""
    require_memory(
        f"The circuit of a chain of {length} sites",
        len(row) * len(window.gates),
        itemsize=_BYTES_PER_GATE,
    )
    builder = Builder()
    sites = [builder.fresh() for _ in range(length)]
    outputs = [wire for each in row for wire in builder.append(window, each)]
    chain = builder.finish(window.method, sites, outputs)
    return dataclasses.replace(chain, windows=row, _classes=window._classes)
