"""The released path of `AbstractLayer`, which programs may still import."""

from equiqml._core import Record, assemble
from equiqml.layers import AbstractLayer, require_channel

__all__ = ["AbstractLayer", "Record", "assemble", "require_channel"]
