"""Gate synthesis: channels and models as PennyLane circuits and OpenQASM."""

from equiqml.circuits._chain import Chain
from equiqml.circuits._circuit import Circuit, CircuitGate
from equiqml.circuits._cost import CircuitCost
from equiqml.circuits._multiplexers import Wires
from equiqml.circuits._openqasm import METHODS, classical_registers, program, statement, to_openqasm
from equiqml.circuits._qnode import qnode_bases, tape_bases
from equiqml.circuits._schur import Registers, spin_effects
from equiqml.circuits._synthesis import product_gates
from equiqml.circuits._tapering import on_wires
from equiqml.circuits._to_pennylane import circuit_cost, to_pennylane

__all__ = [
    "METHODS",
    "Chain",
    "Circuit",
    "CircuitCost",
    "CircuitGate",
    "Registers",
    "Wires",
    "circuit_cost",
    "classical_registers",
    "on_wires",
    "product_gates",
    "program",
    "qnode_bases",
    "spin_effects",
    "statement",
    "tape_bases",
    "to_openqasm",
    "to_pennylane",
]
