"""The learners, each with its certificate and its record."""

from equiqml.learners._compression import CompressionCertificate, pick_to_learn
from equiqml.learners._held_out import SplitBound
from equiqml.learners._layer_rule import default_model, usual_weight
from equiqml.learners._learn import learn
from equiqml.learners._learned import Candidate, Learned
from equiqml.learners._optimal_channel import OptimalChannel, optimal_channel
from equiqml.learners._quantise import quantise
from equiqml.learners._rounded import RoundedCertificate

__all__ = [
    "Candidate",
    "CompressionCertificate",
    "Learned",
    "OptimalChannel",
    "RoundedCertificate",
    "SplitBound",
    "default_model",
    "learn",
    "optimal_channel",
    "pick_to_learn",
    "quantise",
    "usual_weight",
]
