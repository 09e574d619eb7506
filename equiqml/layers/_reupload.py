"""A fixed encoding of a sample's features, applied between layers."""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from equiqml._core import Array, Record, assemble, double_precision, is_traced, widen
from equiqml.algebra import density_matrices
from equiqml.engine import Program
from equiqml.layers import _circuit_records as records
from equiqml.layers._circuit_layer import AbstractProgramLayer, check_operators

_MOST_FEATURES, _PROBES = 1024, 4


class Reupload(AbstractProgramLayer):
    """Encodes each sample's features again, between two layers of a `Model`.

    It has no parameters. The layer-wise bounds hold unchanged for such a model (Corollary 5 of
    arXiv 2603.22964), provided that the encoding is fixed before the data is seen. `certify` gives
    the layer-wise certificate, if the encoder is unitary.

    Args:
        qfunc: `qfunc(x)` applies the gates that encode one sample's features, of shape (F,).
            Compute with `x` through `jax.numpy` or `qml.math`, so that JAX can trace it.
        wires: The wires of the register, most significant first. Any other wire is an ancilla.
        fixed: By name, the arrays that `qfunc` reads from defaults, closures or globals and that
            were chosen before the data. A certificate asks for that.

    >>> import pennylane as qml
    >>> encoder = eq.Reupload(lambda x: qml.RY(x[0], 0), wires=[0])
    >>> encoder.push_forward([np.diag([1, 0])], [[np.pi]]).real.round(12)
    array([[[0., 0.],
            [0., 1.]]])
    """

    record_kind: ClassVar[str] = "reupload"
    reads_features: ClassVar[bool] = True

    def __init__(
        self,
        qfunc: Callable[[Any], Any],
        wires: Iterable[Hashable],
        *,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        self.program = Program.unread(qfunc, wires).declaring(fixed)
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
        if is_traced(features):
            return self.program.push_forward_each(features, states)
        self.program.require_repeatable(features[0])
        encoded, row = self.program.push_forward_each(features, states), None
        if not is_traced(encoded) and not (valid := np.isfinite(encoded).all((1, 2))).all():
            row = int(np.argmin(valid))
        if (row := self.program.faulty_row(features) if row is None else row) is not None:
            fault = self.program.fault(features[row]) or "The result is not finite."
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
                double_precision(self.program.review)(_sample_features(1, count)[0])
        except IndexError as error:
            raise ValueError(
                f"`features` has {count} columns, but the encoder reads more: {error}."
            ) from error

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        return self

    def _fingerprint(self, features: np.ndarray) -> np.ndarray:
        effect, vectors = records.probes(self.qubits_in, self.qubits_out)
        vectors = vectors[np.arange(len(features)) % len(vectors)]
        encoded = self.push_forward(density_matrices(vectors), features)
        return np.einsum("ij,nji->n", effect[0], encoded).real

    def _accepted_width(self) -> int:
        """A number of features that the function takes. Only the data knows the true one."""
        qubits = self.qubits_in
        for count in (*range(2 * qubits, 0, -1), *range(2 * qubits + 1, _MOST_FEATURES + 1)):
            with contextlib.suppress(IndexError, TypeError):
                if self.program.fault(_sample_features(1, count)[0]) is None:
                    return count
        raise ValueError(
            f"The encoder cannot be saved: it takes no unit vector of up to {_MOST_FEATURES} "
            "positive features, on which `load` would check it."
        )

    def to_record(self) -> Record:
        count, rng = self._accepted_width(), np.random.RandomState(0)
        # Signs, bits and large values tell encoders apart that agree on small positive ones.
        wide = rng.uniform(-1, 1, (3, 4, count)) * np.reshape([1, 2, 100], (3, 1, 1))
        wide[1] = wide[1].round()
        taken = [x for x in wide.reshape(-1, count) if self.program.fault(x) is None]
        features = np.vstack([_sample_features(_PROBES, count), *taken])
        return {
            "function": records.function_name(self.qfunc),
            "wires": records.pack(self.wires),
            "features": count,
            "probes": features,
            "fingerprint": self._fingerprint(features),
            "declared": sorted(self.program.declared),
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        encoder = cls(records.next_function(functions, record), records.unpack(record["wires"]))
        features = record.get("probes", _sample_features(_PROBES, record["features"]))
        records.check_fingerprint(encoder._fingerprint(features), record)
        program = encoder.program.declaring(None, record.get("declared", ()))
        return assemble(cls, **vars(encoder) | {"program": program})


def _sample_features(rows: int, count: int) -> np.ndarray:
    """Positive unit vectors, which serve as angles, as probabilities and as amplitudes."""
    features = np.random.RandomState(0).uniform(0.1, 1, (rows, count + 1))
    return features[:, :count] / np.linalg.norm(features[:, : max(count, 2)], axis=1)[:, None]
