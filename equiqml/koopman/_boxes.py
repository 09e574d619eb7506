"""Boxes that cover each layer's values, and the activations that act on them."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from equiqml._core import Array, check_choice, check_interval, namespace
from equiqml.koopman._arrays import read_array
from groups import ModelWarning, warn

ACTIVATIONS = ("tanh", "sigmoid", "leaky_relu")
DEFAULT_SLOPE = 0.1

# Saturation can round a width to 0, whose logarithm would make a bound −∞.
_LEAST_WIDTH = 1e-12


class Box(NamedTuple):
    """The product of the intervals [low_i, high_i]."""

    low: Array
    high: Array

    @property
    def reach(self) -> Array:
        """The largest absolute value of each coordinate."""
        return namespace(self).maximum(abs(self.low), abs(self.high))

    def log_volume(self) -> Array:
        return self._log_widths().sum()

    def log_diameter(self) -> Array:
        xp, logs = namespace(self), self._log_widths()
        return logs.max() + xp.log(xp.exp(2 * (logs - logs.max())).sum()) / 2

    def _log_widths(self) -> Array:
        xp = namespace(self)
        return xp.log(xp.maximum(self.high - self.low, _LEAST_WIDTH))


def read_domain(domain: Any, width: int | None = None) -> Box:
    """`(low, high)`, each a number or one number for each of `width` coordinates."""
    if not hasattr(domain, "__len__") or len(domain) != 2:
        raise ValueError("`domain` must be a pair (low, high), such as (-1, 1).")
    low, high = (read_array("domain", end) for end in domain)
    width = width or max(low.size, high.size)
    if {low.shape, high.shape} - {(), (width,)}:
        raise ValueError(
            f"Each end of `domain` must be one number or {width}, one for each input, "
            f"but they have shapes {low.shape} and {high.shape}."
        )
    xp = namespace(low, high)
    if xp is np and not np.all(low < high):
        raise ValueError("`domain` must have low < high in every coordinate.")
    return Box(xp.broadcast_to(low, (width,)), xp.broadcast_to(high, (width,)))


@dataclasses.dataclass(frozen=True)
class Activation:
    """A strictly increasing function σ, applied to each coordinate."""

    name: str
    slope: float

    def __str__(self) -> str:
        return f"{self.name} of slope {self.slope!r}" if self.name == "leaky_relu" else self.name

    def __call__(self, z: Array) -> Array:
        xp = namespace(z)
        if self.name == "tanh":
            return xp.tanh(z)
        if self.name == "sigmoid":
            return xp.exp(-xp.logaddexp(0, -z))
        return xp.where(z > 0, z, self.slope * z)

    def log_norm(self, box: Box) -> Array:
        """ln‖K_σ‖, where ‖K_σ‖² is the supremum of 1/det σ′ on `box`."""
        xp, reach = namespace(box), box.reach
        if self.name == "tanh":
            return (xp.logaddexp(reach, -reach) - math.log(2)).sum()
        if self.name == "sigmoid":
            return xp.logaddexp(reach / 2, -reach / 2).sum()
        return leaky_log_norm(len(reach), self.slope)


def leaky_log_norm(width: int, slope: float) -> float:
    """Lemma 4, which holds on all of R^width."""
    return width / 2 * max(0.0, -math.log(slope))


def read_activation(activation: Any, slope: Any) -> Activation:
    if isinstance(activation, str) and activation.lower() == "relu":
        raise ValueError(
            "ReLU is flat on half the line, so its Koopman operator has no finite norm and no "
            'theorem applies. Use activation="leaky_relu" with a positive `slope`.'
        )
    name = check_choice("activation", activation, ACTIVATIONS)
    slope = check_interval("slope", slope, 0, math.inf)
    if name != "leaky_relu" and slope != DEFAULT_SLOPE:
        warn(f'`slope` has no effect on {name}. It belongs to "leaky_relu".', ModelWarning)
    return Activation(name, slope)


def log_activation_norm(activation: str, domain: Any, *, slope: float = DEFAULT_SLOPE) -> float:
    """ln‖K_σ‖ for h ↦ h∘σ, on the box `domain` = (low, high) of pre-activations (Lemmas 2 to 4).

    >>> round(eq.koopman.log_activation_norm("tanh", ([-1.0], [0.5])), 4)  # ln cosh 1
    0.4338
    """
    return float(read_activation(activation, slope).log_norm(read_domain(domain)))
