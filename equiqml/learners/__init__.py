"""The learners, each with its certificate and its record."""

from equiqml.learners._compression import CompressionCertificate, pick_to_learn
from equiqml.learners._layer_rule import default_model
from equiqml.learners._quantise import quantise
from equiqml.learners._rounded import RoundedCertificate

__all__ = [
    "CompressionCertificate",
    "RoundedCertificate",
    "default_model",
    "pick_to_learn",
    "quantise",
]
