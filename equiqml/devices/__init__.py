"""Plans for a device: what they measure, their training, noise and counts."""

from equiqml.devices._fit_measurement import fit_measurement
from equiqml.devices._local_settings import moves_of
from equiqml.devices._model_plan import measurement_plan
from equiqml.devices._plan import MeasurementPlan
from equiqml.devices._records import BIT_ORDERS
from equiqml.devices._runs import run_of

__all__ = [
    "BIT_ORDERS",
    "MeasurementPlan",
    "fit_measurement",
    "measurement_plan",
    "moves_of",
    "run_of",
]
