"""Gate synthesis: channels and models as PennyLane circuits and OpenQASM."""

from equiqml.circuits._circuit import Circuit, Operation
from equiqml.circuits._cost import CircuitCost
from equiqml.circuits._multiplexers import Wires, exact_unitary
from equiqml.circuits._openqasm import METHODS, classical_registers, program, statement, to_openqasm
from equiqml.circuits._schur import Registers, counter_unitaries, spin_circuit, spin_effects
from equiqml.circuits._sequence import GateStack
from equiqml.circuits._to_pennylane import circuit_cost, to_pennylane

__all__ = [
    "METHODS",
    "Circuit",
    "CircuitCost",
    "GateStack",
    "Operation",
    "Registers",
    "Wires",
    "circuit_cost",
    "classical_registers",
    "counter_unitaries",
    "exact_unitary",
    "program",
    "spin_circuit",
    "spin_effects",
    "statement",
    "to_openqasm",
    "to_pennylane",
]
