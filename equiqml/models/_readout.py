"""Readouts: what a model measures, and how that becomes a prediction."""

import abc
import dataclasses
import functools
from typing import Any, NoReturn

import jax
import numpy as np
import scipy.special

from equiqml._core import Array, is_traced, namespace
from equiqml.algebra import Commutant
from equiqml.data import Dataset
from groups import require_memory


class AbstractReadout(abc.ABC):
    """The meaning of a model's expectation values. Unless overridden, they vote for classes."""

    # None for real-valued targets.
    classes: Any
    # How many it gives for a sample.
    labels: int = 1

    def observables(self, qubits: int) -> np.ndarray:
        """(R, d, d): the operators on the last register, unless the model measures by itself."""
        raise NotImplementedError

    @abc.abstractmethod
    def scores(self, expectations: Array) -> Array:
        """One column for each class or target, from the (N, R) expectation values."""

    @abc.abstractmethod
    def probabilities(self, scores: Array) -> Array:
        """(N, K)."""

    def raw(self, scores: Array) -> Array:
        """What the model itself returns: a QNode's outputs, probabilities or real values."""
        return self.probabilities(scores)

    def predictions(self, scores: Array) -> Array:
        """What the model answers for each sample."""
        return scores.argmax(axis=1)

    def check(self, data: Dataset, name: str) -> None:
        """Refuse labels or targets that it could not give."""
        if (count := data.labels[0].size) != self.labels:
            raise ValueError(
                f"`{name}` has {count} labels for a sample, but the model gives {self.labels}."
            )
        if data.classes > self.classes:
            raise ValueError(
                f"`{name}` has labels for {data.classes} classes (0 to {data.classes - 1}), "
                f"but the model has {self.classes} classes."
            )


@dataclasses.dataclass(frozen=True)
class ClassReadout(AbstractReadout):
    """A measurement in the computational basis, whose outcome b is class b mod K.

    That would favour some of the classes that a group permutes, so with `shares_spare` an outcome
    beyond the last class counts equally for all.

    The effects are centred, as Π_k − I/K: they then sum to zero, so the last need not be pulled
    back, and a small signal is not lost in the rounding of I/K. The scores are f_k − 1/K.
    """

    classes: int
    shares_spare: bool = False

    def observables(self, qubits: int) -> np.ndarray:
        require_memory(
            f"A readout of {self.classes} classes on {qubits} qubits",
            self.classes * 4**qubits,
            remedy="Give the model fewer `classes`, or a last layer that keeps fewer qubits.",
        )
        outcomes = np.arange(2**qubits) % self.classes
        diagonals = (outcomes == np.arange(self.classes - 1)[:, None]) - 1 / self.classes
        if self.shares_spare:
            diagonals[:, self.classes :] = 0
        return diagonals[:, :, None] * np.eye(2**qubits)[None]

    def scores(self, expectations: Array) -> Array:
        return with_last(expectations, axis=1)

    def probabilities(self, scores: Array) -> Array:
        return scores + 1 / self.classes


@dataclasses.dataclass(frozen=True)
class OutputReadout(AbstractReadout):
    """A QNode's outputs as classes: the largest, or for a single one its sign."""

    outputs: int
    is_distribution: bool

    @property
    def classes(self) -> int:  # type: ignore[override]
        return max(self.outputs, 2)

    def scores(self, expectations: Array) -> Array:
        return expectations * np.array([[-0.5, 0.5]]) if self.outputs == 1 else expectations

    def raw(self, scores: Array) -> Array:
        return scores[:, 1] - scores[:, 0] if self.outputs == 1 else scores

    def probabilities(self, scores: Array) -> Array:
        if self.is_distribution:
            return scores
        if self.outputs == 1:
            return (scores + 0.5).clip(0, 1)
        return (jax.nn if is_traced(scores) else scipy.special).softmax(scores, axis=1)


@dataclasses.dataclass(frozen=True)
class SeveralLabels(AbstractReadout):
    """The outputs in `labels` equal runs, each read as `each` reads it. Scores are (N, L, K)."""

    each: OutputReadout
    labels: int

    @classmethod
    def of(cls, labels: int, outputs: int) -> "SeveralLabels":
        if outputs % labels:
            raise ValueError(
                f"{labels} labels for a sample need one output each, or one for each label and "
                f"class, but the QNode has {outputs}. For one-hot rows, pass "
                "`labels.argmax(axis=1)`."
            )
        return cls(OutputReadout(outputs // labels, is_distribution=False), labels)

    @property
    def classes(self) -> int:  # type: ignore[override]
        return self.each.classes

    def scores(self, expectations: Array) -> Array:
        return self._apart(self.each.scores(expectations.reshape(-1, self.each.outputs)))

    def probabilities(self, scores: Array) -> Array:
        return self._apart(self.each.probabilities(scores.reshape(-1, self.classes)))

    def raw(self, scores: Array) -> Array:
        return squeezed(self.each.raw(scores.reshape(-1, self.classes)).reshape(len(scores), -1))

    def predictions(self, scores: Array) -> Array:
        return scores.argmax(axis=2)

    def _apart(self, rows: Array) -> Array:
        return rows.reshape(-1, self.labels, self.classes)


@dataclasses.dataclass(frozen=True)
class ValueReadout(AbstractReadout):
    """One expectation value for each real target. On a register, they are Z on the last wires."""

    outputs: int
    classes = None

    def observables(self, qubits: int) -> np.ndarray:
        require_memory(f"A readout on {qubits} qubits", self.outputs * 4**qubits)
        bits = np.arange(2**qubits) >> np.arange(self.outputs)[::-1, None] & 1
        return (1 - 2 * bits[:, :, None]) * np.eye(2**qubits)

    def scores(self, expectations: Array) -> Array:
        return expectations

    def probabilities(self, scores: Array) -> NoReturn:
        raise ValueError("A model of real-valued targets has no probabilities. Use `predict`.")

    def predictions(self, scores: Array) -> Array:
        return squeezed(scores)

    raw = predictions

    def check(self, data: Dataset, name: str) -> None:
        if (count := data.targets[0].size) != self.outputs:
            raise ValueError(
                f"`{name}` has {count} targets for each sample, but the model gives {self.outputs}."
            )


def squeezed(outputs: Array) -> Array:
    """(N, M), or (N,) if M is 1."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs


@functools.lru_cache(maxsize=32)
def is_invariant(readout: AbstractReadout, commutant: Commutant) -> bool:
    return commutant.contains(readout.observables(commutant.qubits))


def with_last(partial: Array, axis: int) -> Array:
    """Append the centred effect or score of the last class: minus the sum of the others."""
    last = -partial.sum(axis=axis, keepdims=True)
    return namespace(partial).concatenate([partial, last], axis=axis)


def gaps(scores: Array, labels: Array) -> Array:
    """(N, K − 1): f_y − f_k for each k ≠ y. The margin is the least of a row.

    Those of several labels (N, L), with scores (N, L, K), stand side by side.
    """
    if labels.ndim > 1:
        return gaps(scores.reshape(labels.size, -1), labels.ravel()).reshape(len(labels), -1)
    xp = namespace(scores, labels)
    classes = scores.shape[1]
    order = (labels[:, None] + np.arange(classes)[None]) % classes
    ordered = xp.take_along_axis(scores, order, axis=1)
    return ordered[:, :1] - ordered[:, 1:]
