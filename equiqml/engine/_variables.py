"""What a user's function reads besides its arguments: defaults, closures and globals.

A certificate must pay for every number that was fitted to the data, and a model must not be random.
Neither shows in one circuit, so both are judged from all that the function can reach.
PennyLane is loaded with this module, so import it inside a function.
"""

import math
import pickle
import random
import re
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from equiqml._core import NEGLIGIBLE, ROUNDING
from equiqml.engine._reach import Reached, Walk

# So many numbers like 0.5 or π/3 are settings. More of them may be rounded weights.
_MOST_SETTINGS = 8
_UNITS = (1, math.pi, 1 / math.pi, math.e, math.log(2))
_LARGEST_WHOLE = 2**16
_SOUNDS_RANDOM = re.compile("rand|rng|secret", re.IGNORECASE)


class Variables(Reached):
    """What a function reaches, and what that means for a model."""

    @classmethod
    def of(cls, root: Any, given: Collection[str] = (), passed: Any = None) -> "Variables":
        """The arguments `given` do not take their defaults. `passed` is searched as well."""
        return Walk(root, given, cls()).run(passed)

    @property
    def may_draw(self) -> bool:
        return bool(self.generators) or any(map(_SOUNDS_RANDOM.search, self.names))

    def undeclared(self, declared: Collection[str]) -> list[str]:
        """The names of the floats that may have been fitted, but for those with these digests."""
        found = [each for digest, each in self.floats.items() if digest not in declared]
        # The entries of a list may be weights that were rounded for print.
        others = [
            name
            for name, value in found
            if not _is_setting(value, digits=2 if re.search(r"\[\d+\]$", name) else 4)
        ]
        return [name for name, _ in found] if len(found) - len(others) > _MOST_SETTINGS else others

    def require_repeatable(
        self, read: Callable[[], list[Any]], patience: int = 64, first: list[Any] | None = None
    ) -> None:
        """Refuse a function for which `read` gives other arrays at times, or that draws numbers."""
        first, states, repeats = first or read(), set(), patience if self.may_draw else 1
        for _ in range(repeats):
            again = read()
            if len(again) != len(first) or not all(map(_is_close, first, again)):
                break
            states.add(tuple(map(_state, self.generators)))
        else:
            # A rare event may not have shown, but its draws have.
            if not self.is_unseeded and (repeats == 1 or len(states) < repeats):
                return
        raise ValueError(
            "The function draws random numbers, or applies other gates at each call, so it is not "
            "one circuit. Draw them outside it, give a template such as `RandomLayers` a seed, or "
            "model the randomness with a noise channel."
        )


def declared_by(fixed: Mapping[str, Any], function: Any, arguments: Collection[str]) -> frozenset:
    """The digests of the floats in `fixed`, which names arguments or variables of the function."""
    if not fixed:
        return frozenset()
    reached, digests = Variables.of(function), set[str]()
    for name, value in fixed.items():
        floats = Variables.of(value).floats.keys()
        if name not in {*arguments, *reached.names} and floats.isdisjoint(reached.floats):
            raise ValueError(
                f"`fixed` names {name!r}, but the function has no such argument, and reads no such "
                "variable."
            )
        digests |= floats
    return frozenset(digests)


def uncounted_message(names: Collection[str]) -> str | None:
    listed = list(dict.fromkeys(re.sub(r"(\[\d+\])+$", "", name) for name in names))
    if not listed:
        return None
    variable = re.split(r"[.\[]", listed[0])[0]
    shown = ", ".join(f"`{name}`" for name in listed[:6]) + (", …" if listed[6:] else "")
    return (
        f"The circuit reads floats from {shown}, outside `params`, and a certificate would not pay "
        "for them. If they were fitted to data, make them arguments and put them in `params`. If "
        f"they were chosen before the data, say so with `fixed={{{variable!r}: {variable}}}`. "
        "`holdout_bound` needs neither."
    )


def _is_setting(value: Any, digits: int) -> bool:
    """Whether it is a single number that one would type: 0.25, 1e-8, 1/3, π/180, √2 or e."""
    if not isinstance(value, float | complex | np.inexact):
        return False
    number = complex(str(value))  # as it was typed, if it is in single precision
    return all(
        float(f"{part:.{digits}g}") == part
        or any(map(_is_simple, [part * part, *(part / unit for unit in _UNITS)]))
        for part in (number.real, number.imag)
        if math.isfinite(part)
    )


def _is_simple(number: float) -> bool:
    """Whether it is a fraction with a small denominator, a whole number, or one over that."""
    size = abs(number)
    if 0.01 <= size < 100:
        return abs(size - Fraction(size).limit_denominator(100)) < NEGLIGIBLE
    size = max(size, 1 / size) if size else math.inf
    return size < _LARGEST_WHOLE and abs(size - round(size)) < NEGLIGIBLE * size


def _is_close(first: Any, second: Any) -> bool:
    is_alike = np.shape(first) == np.shape(second)
    return is_alike and np.allclose(first, second, ROUNDING, ROUNDING, equal_nan=True)


def _state(generator: Any) -> bytes:
    return b"" if isinstance(generator, random.SystemRandom) else pickle.dumps(generator)
