"""Plans for a device: what they measure, their training, noise and counts."""

from equiqml.devices._collective import collective_effects, depolarised
from equiqml.devices._fit_measurement import fit_measurement
from equiqml.devices._local import Collective, Wirewise
from equiqml.devices._local_settings import moves_of
from equiqml.devices._measurement import AbstractMeasurement
from equiqml.devices._model_plan import check_shots, measurement_plan
from equiqml.devices._noise import QubitNoise
from equiqml.devices._noise_rules import check_noise
from equiqml.devices._plan import MeasurementPlan
from equiqml.devices._records import BIT_ORDERS
from equiqml.devices._simulator import Simulator
from equiqml.devices._spin_measurement import Schur
from equiqml.devices._twirl import twirl_under_noise

__all__ = [
    "BIT_ORDERS",
    "AbstractMeasurement",
    "Collective",
    "MeasurementPlan",
    "QubitNoise",
    "Schur",
    "Simulator",
    "Wirewise",
    "check_noise",
    "check_shots",
    "collective_effects",
    "depolarised",
    "fit_measurement",
    "measurement_plan",
    "moves_of",
    "twirl_under_noise",
]
