"""Quantum channels and their Choi, Kraus, Pauli transfer and process matrices."""

from equiqml.channels._channel import Channel
from equiqml.channels._kraus import fewest_kraus

__all__ = ["Channel", "fewest_kraus"]
