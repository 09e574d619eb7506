"""The learners, each with its certificate and its record."""

from equiqml.learners._compression import CompressionCertificate, pick_to_learn
from equiqml.learners._quantise import quantise

__all__ = ["CompressionCertificate", "pick_to_learn", "quantise"]
