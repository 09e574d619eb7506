"""Resumable runs on any executor."""

from equiqml.sweeps._executors import open_executor
from equiqml.sweeps._sweep import sweep

__all__ = ["open_executor", "sweep"]
