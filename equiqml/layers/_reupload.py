"""A fixed encoding of a sample's features, applied between layers."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, ClassVar, NoReturn, Self

import jax
import numpy as np

from equiqml import engine
from equiqml._core import Array, Record, double_precision, is_traced, widen
from equiqml.engine import Program
from equiqml.layers import _circuit_records as records
from equiqml.layers._circuit_layer import AbstractProgramLayer, check_operators

_MOST_FEATURES = 1024


class Reupload(AbstractProgramLayer):
    """Encodes each sample's features again, between two layers of a `Model`.

    It has no parameters. The layer-wise bounds hold unchanged for such a model (Corollary 5 of
    arXiv 2603.22964), provided that the encoding is fixed before the data is seen. The certificate
    does not apply.

    Args:
        qfunc: `qfunc(x)` applies the gates that encode one sample's features, of shape (F,).
            Compute with `x` through `jax.numpy` or `qml.math`, so that JAX can trace it.
        wires: The wires of the register, most significant first. Any other wire is an ancilla.

    >>> import pennylane as qml
    >>> encoder = eq.Reupload(lambda x: qml.RY(x[0], 0), wires=[0])
    >>> encoder.push_forward([np.diag([1, 0])], [[np.pi]]).real.round(12)
    array([[[0., 0.],
            [0., 1.]]])
    """

    record_kind: ClassVar[str] = "reupload"
    reads_features: ClassVar[bool] = True

    def __init__(self, qfunc: Callable[[Any], Any], wires: Iterable[Hashable]) -> None:
        self._program = Program.unread(qfunc, wires)
        self.qubits_in = self.qubits_out = len(self.wires)

    def push_forward(self, states: Array, features: Array = None) -> Array:
        """Encode row n of `features` (N, F) on density matrix n of `states` (N, d, d)."""
        if features is None:
            self._refuse()
        states, features = check_operators("states", states, self.qubits_in), widen(features)
        if features.ndim != 2 or len(features) != len(states):
            raise ValueError(
                f"`features` must have shape ({len(states)}, F), one row for each state, but has "
                f"shape {features.shape}."
            )
        self._check_width(features.shape[1])
        encoded = double_precision(_encode)(self._program, states, features)
        if not is_traced(encoded) and not (valid := np.isfinite(encoded).all((1, 2))).all():
            row = int(np.argmin(valid))
            fault = self._program.fault(features[row]) or "The result is not finite."
            raise ValueError(f"Row {row} of `features` cannot be encoded. {fault}")
        return encoded

    def pull_back(self, effects: Array) -> NoReturn:
        self._refuse()

    def __repr__(self) -> str:
        return f"Reupload({records.function_name(self.qfunc)}, {self.qubits_in} qubits)"

    def to_choi(self) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise ValueError(
            "A `Reupload` encoder is a different channel for each sample, so it needs the samples' "
            "`features`, as in `model.probabilities(states, features)`."
        )

    def _check_width(self, count: int) -> None:
        """JAX clamps an index that is out of range, so let NumPy try one row first."""
        try:
            # Values that the encoder rejects are reported with their row, later.
            with contextlib.suppress(ValueError):
                double_precision(self._program.review)(_sample_features(1, count)[0])
        except IndexError as error:
            raise ValueError(
                f"`features` has {count} columns, but the encoder reads more: {error}."
            ) from error

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        return self

    def _fingerprint(self, count: int) -> np.ndarray:
        effect, vectors = records.probes(self.qubits_in, self.qubits_out)
        states = vectors[:, :, None] * vectors[:, None].conj()
        encoded = self.push_forward(states, _sample_features(len(vectors), count))
        return np.einsum("ij,nji->n", effect[0], encoded).real

    def _accepted_width(self) -> int:
        """A number of features that the function takes. Only the data knows the true one."""
        qubits = self.qubits_in
        for count in (*range(2 * qubits, 0, -1), *range(2 * qubits + 1, _MOST_FEATURES + 1)):
            with contextlib.suppress(IndexError, TypeError):
                if self._program.fault(_sample_features(1, count)[0]) is None:
                    return count
        raise ValueError(
            f"The encoder cannot be saved: it takes no unit vector of up to {_MOST_FEATURES} "
            "positive features, on which `load` would check it."
        )

    def to_record(self) -> Record:
        count = self._accepted_width()
        return {
            "function": records.function_name(self.qfunc),
            "wires": records.pack(self.wires),
            "features": count,
            "fingerprint": self._fingerprint(count),
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        encoder = cls(records.next_function(functions, record), records.unpack(record["wires"]))
        records.check_fingerprint(encoder._fingerprint(record["features"]), record)
        return encoder


@functools.partial(jax.jit, static_argnums=0)
def _encode(program: Program, states: Array, features: Array) -> Array:
    def encode_one(state: Array, row: Array) -> Array:
        return engine.push_forward(program.circuit(row, clip=False), state[None])[0]

    return jax.vmap(encode_one)(states, features)


def _sample_features(rows: int, count: int) -> np.ndarray:
    """Positive unit vectors, which serve as angles, as probabilities and as amplitudes."""
    features = np.random.RandomState(0).uniform(0.1, 1, (rows, count + 1))
    return features[:, :count] / np.linalg.norm(features[:, : max(count, 2)], axis=1)[:, None]
