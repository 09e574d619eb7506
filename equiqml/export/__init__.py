"""Channels and models as PennyLane circuits and OpenQASM."""

from equiqml.export._circuit import Circuit
from equiqml.export._cost import CircuitCost
from equiqml.export._openqasm import METHODS, program, to_openqasm
from equiqml.export._to_pennylane import circuit_cost, to_pennylane

__all__ = [
    "METHODS",
    "Circuit",
    "CircuitCost",
    "circuit_cost",
    "program",
    "to_openqasm",
    "to_pennylane",
]
