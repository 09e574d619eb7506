"""The circuits of a model with a stride: that of one window, side by side along the chain."""

import dataclasses
import functools
from typing import Any, Self

from equiqml._core import check_count
from equiqml.circuits._builder import Builder
from equiqml.circuits._circuit import Circuit
from equiqml.circuits._multiplexers import Wires
from groups import require_memory

_BYTES_PER_GATE = 200


@dataclasses.dataclass(frozen=True, eq=False)
class Chain:
    """Where the windows of a model lie on a chain of this length."""

    model: Any
    length: int

    @classmethod
    def of(cls, target: Any, length: int | None, shift: int = 0) -> Self | None:
        """None without a stride. The length is by default that of training."""
        if getattr(target, "stride", None) is None:
            if length is not None or shift:
                raise ValueError("`length` and `shift` belong to a model with a `stride`.")
            return None
        length = target.schema.length if length is None and target.schema else length
        if length is None:
            raise ValueError(
                "A model with a `stride` takes chains of any length, so name one: `length=64`. For "
                "the circuit of one window, pass `model.window`."
            )
        return cls(target, check_count("length", length))

    @functools.cached_property
    def rows(self) -> list[tuple[Wires, ...]]:
        """Every window, as its sites in the order of reading, in few rows of disjoint ones."""
        rows = self._forwards
        return rows + [tuple(window[::-1] for window in row) for row in rows if self.model.mirror]

    def row(self, shift: int) -> tuple[Wires, ...]:
        """The one that starts at this site."""
        rows = {row[0][0]: row for row in self._forwards}
        if shift not in rows:
            raise ValueError(f"`shift` must be one of {list(rows)}, but got {shift!r}.")
        return rows[shift]

    def circuit(self, window: Circuit, row: tuple[Wires, ...], method: str) -> Circuit:
        """Copies of one window's circuit, which has no feed-forward. The depth stays its own."""
        require_memory(
            f"The circuit of a chain of {self.length} sites",
            len(row) * len(window.gates),
            itemsize=_BYTES_PER_GATE,
        )
        builder = Builder()
        sites = [builder.fresh() for _ in range(self.length)]
        outputs = [wire for each in row for wire in builder.append(window, each)]
        chain = builder.finish(method, sites, outputs)
        return dataclasses.replace(chain, windows=row, _classes=window._classes)

    @functools.cached_property
    def _forwards(self) -> list[tuple[Wires, ...]]:
        rows: list[dict[int, Wires]] = []
        for start in self.model.window_starts(self.length).tolist():
            window = tuple((start + step) % self.length for step in range(self.model.qubits_in))
            free = (row for row in rows if row.keys().isdisjoint(window))
            if (row := next(free, None)) is None:
                rows.append(row := {})
            row.update(dict.fromkeys(window, window))
        return [tuple(dict.fromkeys(row.values())) for row in rows]
