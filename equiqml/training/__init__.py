"""Objectives and `fit`."""

from equiqml.training._fit import check_trainable, fit
from equiqml.training._tuning import Tuner

__all__ = ["Tuner", "check_trainable", "fit"]
