"""Quantum channels and their Choi, Kraus, Pauli transfer and process matrices."""

from equiqml.channels._channel import Channel

__all__ = ["Channel"]
