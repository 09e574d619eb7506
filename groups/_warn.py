"""Warnings that point at the user's own line."""

import inspect
import warnings

_LIBRARIES = ("equiqml.", "groups.", "equinox.", "jax.", "contextlib")


def warn(message: str) -> None:
    """Warn at the first caller outside this library, however deep the cause lies."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
