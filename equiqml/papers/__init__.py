"""The experiments of both papers."""

from equiqml.papers._panels import reproduce_panels
from equiqml.papers._scaling import ScalingResults, reproduce_scaling
from equiqml.papers._symmetry import reproduce_symmetry
from equiqml.papers._symmetry_results import SymmetryResults
from equiqml.papers.figure3._reproduce import reproduce_figure3
from equiqml.papers.figure3._result import Correlation, Figure3Result
from equiqml.papers.koopman._reproduce import reproduce_koopman
from equiqml.papers.koopman._results import KoopmanExperiments

__all__ = [
    "Correlation",
    "Figure3Result",
    "KoopmanExperiments",
    "ScalingResults",
    "SymmetryResults",
    "reproduce_figure3",
    "reproduce_koopman",
    "reproduce_panels",
    "reproduce_scaling",
    "reproduce_symmetry",
]
