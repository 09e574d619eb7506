"""Objectives and learners."""

from equiqml.training._fit import fit

__all__ = ["fit"]
