"""Objectives and learners."""

from equiqml.training._fit import fit
from equiqml.training._quantise import quantise

__all__ = ["fit", "quantise"]
