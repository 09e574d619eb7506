"""Rademacher complexity bounds from Koopman operators and group representations.

The theorems are those of arXiv 2509.21895, each as printed and in a sound form.
"""

from equiqml.koopman._bound import bound
from equiqml.koopman._boxes import log_activation_norm
from equiqml.koopman._elements import Affine, Heisenberg
from equiqml.koopman._function_model import FunctionModel
from equiqml.koopman._group_model import GroupModel
from equiqml.koopman._linear import Convolution
from equiqml.koopman._norm_bounds import log_norm_bounds, plot_against_condition
from equiqml.koopman._penalty import log_tanh_norms as log_tanh_norms
from equiqml.koopman._penalty import penalty
from equiqml.koopman._result import KoopmanBound, LayerFactors

__all__ = [
    "Affine",
    "Convolution",
    "FunctionModel",
    "GroupModel",
    "Heisenberg",
    "KoopmanBound",
    "LayerFactors",
    "bound",
    "log_activation_norm",
    "log_norm_bounds",
    "penalty",
    "plot_against_condition",
]
