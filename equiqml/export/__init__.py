"""Channels and models as PennyLane circuits, OpenQASM and measurement plans."""

from equiqml.export._circuit import Circuit
from equiqml.export._cost import CircuitCost
from equiqml.export._local import Collective, Wirewise
from equiqml.export._measurement import AbstractMeasurement, from_spin_blocks
from equiqml.export._model_plan import check_shots, measurement_plan
from equiqml.export._noise import QubitNoise, check_noise
from equiqml.export._openqasm import METHODS, program, to_openqasm
from equiqml.export._plan import MeasurementPlan, require_labelled
from equiqml.export._records import BIT_ORDERS
from equiqml.export._spin_measurement import Schur
from equiqml.export._to_pennylane import circuit_cost, to_pennylane
from equiqml.export._twirl import RandomElement
from equiqml.export._vote import Vote, vote_of

__all__ = [
    "BIT_ORDERS",
    "METHODS",
    "AbstractMeasurement",
    "Circuit",
    "CircuitCost",
    "Collective",
    "MeasurementPlan",
    "QubitNoise",
    "RandomElement",
    "Schur",
    "Vote",
    "Wirewise",
    "check_noise",
    "check_shots",
    "circuit_cost",
    "from_spin_blocks",
    "measurement_plan",
    "program",
    "require_labelled",
    "to_openqasm",
    "to_pennylane",
    "vote_of",
]
