"""Warnings that point at the caller's own line."""

import inspect
import warnings


def warn(message: str) -> None:
    """Warn from the first frame outside this package, however deep the call is."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
