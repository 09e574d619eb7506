"""Objectives and learners."""

from equiqml.training._fit import fit
from equiqml.training._fit_measurement import fit_measurement
from equiqml.training._pick_to_learn import pick_to_learn
from equiqml.training._quantise import quantise

__all__ = ["fit", "fit_measurement", "pick_to_learn", "quantise"]
