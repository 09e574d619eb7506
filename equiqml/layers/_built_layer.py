"""Circuit layers that the library builds, and can therefore save whole."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from equiqml._core import Record
from equiqml.layers._circuit_layer import CircuitLayer
from equiqml.layers._circuit_records import pack, unpack
from groups import Representation


class BuiltLayer(CircuitLayer):
    """A layer whose quantum function is a frozen dataclass of plain values, of type `_function`."""

    record_kind: ClassVar[str] = "built-circuit"
    _function: ClassVar[Callable[..., Any]]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._summary()})"

    def to_record(self) -> Record:
        function: Any = self.qfunc
        return {
            "structure": pack(dataclasses.astuple(function)),
            "arguments": pack([self.params, self.wires, self.keep]),
            "reps": [rep.to_record() for rep in self._reps],
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        function = cls._function(*unpack(record["structure"]))
        reps = map(Representation.from_record, record.get("reps", ()))
        declared = dict(zip(("rep_in", "rep_out"), reps, strict=False))
        return cls(function, *unpack(record["arguments"]), **declared)  # type: ignore[arg-type]
