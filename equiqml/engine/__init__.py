"""The reader of PennyLane circuits, their intermediate form, and the back ends that run it."""

from equiqml.engine._gates import Circuit
from equiqml.engine._interface import settle_wires
from equiqml.engine._labels import Wires
from equiqml.engine._noise import into_range
from equiqml.engine._operators import Step, to_step
from equiqml.engine._paulis import from_paulis, to_paulis
from equiqml.engine._program import Program
from equiqml.engine._qnode import QNodeProgram
from equiqml.engine._simulation import (
    expectations,
    factors,
    frobenius_sq,
    ptm,
    pull_back,
    push_forward,
    without_outer_unitaries,
)
from equiqml.engine._tape import record

__all__ = [
    "Circuit",
    "Program",
    "QNodeProgram",
    "Step",
    "Wires",
    "expectations",
    "factors",
    "frobenius_sq",
    "from_paulis",
    "into_range",
    "ptm",
    "pull_back",
    "push_forward",
    "record",
    "settle_wires",
    "to_paulis",
    "to_step",
    "without_outer_unitaries",
]
