"""The affine and Heisenberg groups, and their unitary representations on L²(R^d)."""

import abc
from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import numpy as np

from equiqml.koopman._arrays import read_array, read_shaped, rounding_of

# Takes points of shape (N, d) to values of shape (N,).
Function = Callable[[np.ndarray], np.ndarray]


class AbstractElement(eqx.Module):
    """A group element that acts as ρ(g)h(x) = m(x) h(W(x − b)), with |m|² = |det W|."""

    shift: eqx.AbstractVar[np.ndarray]

    def act(self, function: Function) -> Function:
        """ρ(g)h, for a function h from points of shape (N, d) to values of shape (N,)."""
        return lambda x: np.exp(self._log_multiplier(x)) * function(self._move(x))

    def __matmul__(self, other: Self) -> Self:
        """The group's product, so that ρ(g @ h) = ρ(g)ρ(h)."""
        if type(other) is not type(self):
            return NotImplemented
        if len(other.shift) != len(self.shift):
            raise ValueError(
                f"The elements act on {len(self.shift)} and {len(other.shift)} coordinates, "
                "so they belong to different groups."
            )
        return self._times(other)

    @abc.abstractmethod
    def _move(self, points: np.ndarray) -> np.ndarray:
        """W(x − b)."""

    @abc.abstractmethod
    def _move_back(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `_move`."""

    @abc.abstractmethod
    def _log_multiplier(self, points: np.ndarray) -> np.ndarray:
        """ln m(x)."""

    @abc.abstractmethod
    def _times(self, other: Self) -> Self:
        """The product with an element of the same group."""


class Affine(AbstractElement):
    """(W, b), with ρ(W, b)h(x) = |det W|^½ h(W(x − b)) and (W, b)(W′, b′) = (W′W, b + W⁻¹b′).

    >>> g = eq.koopman.Affine([[2.0]], [1.0])
    >>> (g @ g).weight.item(), (g @ g).shift.item()
    (4.0, 1.5)
    """

    weight: np.ndarray
    shift: np.ndarray

    def __init__(self, weight: Any, shift: Any) -> None:
        self.shift = _read_vector("shift", shift)
        self.weight = read_shaped("weight", weight, (len(self.shift),) * 2)
        if _could_be_singular(self.weight, rounding_of(weight)):
            raise ValueError(
                "`weight` is singular at its precision, so it is not in the affine group. "
                "`bound` covers networks with singular layers, by Theorem 18."
            )

    def _move(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) @ self.weight.T

    def _move_back(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.weight, points.T).T + self.shift

    def _log_multiplier(self, points: np.ndarray) -> np.ndarray:
        return np.full(len(points), np.linalg.slogdet(self.weight).logabsdet / 2)

    def _times(self, other: Self) -> Self:
        return type(self)(other.weight @ self.weight, self._move_back(other.shift))


class Heisenberg(AbstractElement):
    """(a, b, t), with ρ(a, b, t)h(x) = exp(i(t − a·b/2 + a·x)) h(x − b).

    The product is (a + a′, b + b′, t + t′ + (a·b′ − a′·b)/2).

    >>> (eq.koopman.Heisenberg([1], [0]) @ eq.koopman.Heisenberg([0], [1])).phase
    0.5
    """

    frequency: np.ndarray
    shift: np.ndarray
    phase: float

    def __init__(self, frequency: Any, shift: Any, phase: float = 0.0) -> None:
        self.shift = _read_vector("shift", shift)
        self.frequency = read_shaped("frequency", frequency, self.shift.shape)
        self.phase = float(read_shaped("phase", phase, ()))

    def _move(self, points: np.ndarray) -> np.ndarray:
        return points - self.shift

    def _move_back(self, points: np.ndarray) -> np.ndarray:
        return points + self.shift

    def _log_multiplier(self, points: np.ndarray) -> np.ndarray:
        return 1j * (self.phase + (points - self.shift / 2) @ self.frequency)

    def _times(self, other: Self) -> Self:
        twist = (self.frequency @ other.shift - other.frequency @ self.shift) / 2
        return type(self)(
            self.frequency + other.frequency,
            self.shift + other.shift,
            self.phase + other.phase + twist,
        )


def _could_be_singular(matrix: np.ndarray, rounding: float) -> bool:
    """A relative change u of each entry keeps W invertible if u |W⁻¹||W| has no eigenvalue ≥ 1."""
    if np.linalg.matrix_rank(matrix) < len(matrix):
        return True
    return rounding * abs(np.linalg.eigvals(abs(np.linalg.inv(matrix)) @ abs(matrix))).max() >= 1


def _read_vector(name: str, value: Any) -> np.ndarray:
    vector = read_array(name, value)
    if vector.ndim != 1:
        raise ValueError(f"`{name}` must be a vector, but has shape {vector.shape}.")
    return vector
