"""Readouts: what a model measures, and how that becomes a prediction."""

import abc
import dataclasses
import functools

import numpy as np

from equiqml._core import Array, namespace
from equiqml.algebra import Commutant
from groups import require_memory


class AbstractReadout(abc.ABC):
    """Observables on the last register, and the meaning of their expectations."""

    @abc.abstractmethod
    def observables(self, qubits: int) -> np.ndarray:
        """(R, d, d): the operators that are pulled back through the layers."""

    @abc.abstractmethod
    def scores(self, expectations: Array) -> Array:
        """The model's outputs, from the (N, R) expectations of those observables."""

    @abc.abstractmethod
    def predictions(self, scores: Array) -> Array:
        """(N,): what the model answers."""


@dataclasses.dataclass(frozen=True)
class ClassReadout(AbstractReadout):
    """A measurement in the computational basis, whose outcome b is class b mod K.

    The effects are centred, as Π_k − I/K: they then sum to zero, so the last need not be pulled
    back, and a small signal is not lost in the rounding of I/K. The scores are f_k − 1/K.
    """

    classes: int

    def observables(self, qubits: int) -> np.ndarray:
        require_memory(
            f"A readout of {self.classes} classes on {qubits} qubits",
            self.classes * 4**qubits,
            remedy="Give the model fewer `classes`, or a last layer that keeps fewer qubits.",
        )
        outcomes = np.arange(2**qubits) % self.classes
        diagonals = (outcomes == np.arange(self.classes - 1)[:, None]) - 1 / self.classes
        return diagonals[:, :, None] * np.eye(2**qubits)

    def scores(self, expectations: Array) -> Array:
        return with_last(expectations, axis=1)

    def predictions(self, scores: Array) -> Array:
        return scores.argmax(axis=1)


@functools.lru_cache(maxsize=32)
def is_invariant(readout: AbstractReadout, commutant: Commutant) -> bool:
    return commutant.contains(readout.observables(commutant.qubits))


def with_last(partial: Array, axis: int) -> Array:
    """Append the centred effect or score of the last class: minus the sum of the others."""
    last = -partial.sum(axis=axis, keepdims=True)
    return namespace(partial).concatenate([partial, last], axis=axis)


def gaps(scores: Array, labels: Array) -> Array:
    """(N, K − 1): f_y − f_k for each k ≠ y. The margin is the least of a row."""
    xp = namespace(scores, labels)
    classes = scores.shape[1]
    order = (labels[:, None] + np.arange(classes)[None]) % classes
    ordered = xp.take_along_axis(scores, order, axis=1)
    return ordered[:, :1] - ordered[:, 1:]
