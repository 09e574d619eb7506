"""The reader of PennyLane circuits, their intermediate form, and the back ends that run it."""

from typing import TYPE_CHECKING, Any

from equiqml.engine._channel_forms import read_channel
from equiqml.engine._gates import Gate, GateList, chain
from equiqml.engine._lock import using_pennylane
from equiqml.engine._program import Program
from equiqml.engine._qnode import QNodeProgram
from equiqml.engine._sample_states import as_real_matrix
from equiqml.engine._samples import QUICK_COMPILATION, sample_expectations
from equiqml.engine._simulation import pull_back
from equiqml.engine.compiled._processor import WIDTH, aligned_zeros

if TYPE_CHECKING:
    from equiqml.engine._recording import record

__all__ = [
    "QUICK_COMPILATION",
    "WIDTH",
    "Gate",
    "GateList",
    "Program",
    "QNodeProgram",
    "aligned_zeros",
    "as_real_matrix",
    "chain",
    "pull_back",
    "read_channel",
    "record",
    "sample_expectations",
    "using_pennylane",
]


def __getattr__(name: str) -> Any:
    # PennyLane takes seconds to import, and a model without circuits never needs it.
    if name == "record":
        from equiqml.engine._recording import record

        return record
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
