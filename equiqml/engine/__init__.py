"""The reader of PennyLane circuits, their intermediate form, and the back ends that run it."""

from typing import TYPE_CHECKING, Any

from equiqml.engine._channel_forms import read_channel
from equiqml.engine._gates import CONSTANTS, Gate, GateList, chain, store
from equiqml.engine._lock import using_pennylane
from equiqml.engine._noise import into_range
from equiqml.engine._paulis import from_paulis, to_paulis
from equiqml.engine._program import Program
from equiqml.engine._qnode import QNodeProgram
from equiqml.engine._samples import QUICK_COMPILATION, sample_expectations
from equiqml.engine._simulation import (
    factors,
    frobenius_sq,
    ptm,
    pull_back,
    push_forward,
    real_form,
    without_outer_unitaries,
)
from equiqml.engine.compiled._processor import WIDTH, aligned_zeros

if TYPE_CHECKING:
    from equiqml.engine._recording import record

__all__ = [
    "CONSTANTS",
    "QUICK_COMPILATION",
    "WIDTH",
    "Gate",
    "GateList",
    "Program",
    "QNodeProgram",
    "aligned_zeros",
    "chain",
    "factors",
    "frobenius_sq",
    "from_paulis",
    "into_range",
    "ptm",
    "pull_back",
    "push_forward",
    "read_channel",
    "real_form",
    "record",
    "sample_expectations",
    "store",
    "to_paulis",
    "using_pennylane",
    "without_outer_unitaries",
]


def __getattr__(name: str) -> Any:
    # PennyLane takes seconds to import, and a model without circuits never needs it.
    if name == "record":
        from equiqml.engine._recording import record

        return record
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
