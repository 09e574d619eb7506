"""Checks of scalar arguments, shared by the public calls."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, if it is a whole number of at least `minimum`."""
    value = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"`{name}` must be a whole number, but got {value!r}.")
    if not (isinstance(value, Integral) or float(value).is_integer()) or value < minimum:
        raise ValueError(f"`{name}` must be a whole number of at least {minimum}, but got {value}.")
    return int(value)  # type: ignore[call-overload]


def check_interval(name: str, value: Any, low: float, high: float, ends: str = "()") -> float:
    """Return `value` as a float, if it lies in the interval. `ends` is "()", "[)", "(]" or "[]"."""
    if isinstance(value, bool | str) or not hasattr(value, "__float__"):
        raise TypeError(f"`{name}` must be a number, but got {value!r}.")
    number = float(value)
    closed_end = (number == low and ends[0] == "[") or (number == high and ends[1] == "]")
    if not (low < number < high or closed_end):
        raise ValueError(
            f"`{name}` must lie in {ends[0]}{low:g}, {high:g}{ends[1]}, but got {number:g}."
        )
    return number


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`, if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(repr(choice) for choice in choices)
        raise ValueError(f"`{name}` must be one of {listed}, but got {value!r}.")
    return value


def refuse_options(reason: str, **options: object) -> None:
    """Refuse those options of a command that were given, all in one message."""
    if given := [f"--{name.replace('_', '-')}" for name, v in options.items() if v is not None]:
        raise ValueError(f"These options {reason}: {', '.join(given)}.")
