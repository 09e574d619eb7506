"""Objectives and `fit`."""

from equiqml.training._descent import Scalars, Schedule, descend
from equiqml.training._fit import check_trainable, fit
from equiqml.training._objectives import AbstractScoreObjective

__all__ = ["AbstractScoreObjective", "Scalars", "Schedule", "check_trainable", "descend", "fit"]
