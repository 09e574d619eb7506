"""The kinds of warning, each of which points at the user's own line."""

import inspect
import warnings

_LIBRARIES = ("equiqml.", "groups.", "equinox.", "jax.", "contextlib")


class EquiqmlWarning(UserWarning):
    """The base of all the library's warnings."""


class DataWarning(EquiqmlWarning):
    """The data, or a file, was read or written in a way that may not be the one you meant."""


class SymmetryWarning(EquiqmlWarning):
    """The group may not be the one you meant, or does not suit the model or the labels."""


class ModelWarning(EquiqmlWarning):
    """The model, or its training, is likely to be poor or slow."""


class BoundWarning(EquiqmlWarning):
    """A bound holds, but it is weaker than it could be, or covers less than was asked."""


def warn(message: str, kind: type[EquiqmlWarning]) -> None:
    """Warn at the first caller outside this library, however deep the cause lies."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)
