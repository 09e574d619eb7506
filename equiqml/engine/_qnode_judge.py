"""The fastest reading of a QNode that gives the QNode's own outputs.

A reading is held to PennyLane at the first weights and at random ones, where no zero hides a
difference, and again at any weights whose outputs are asked for. PennyLane is loaded with this
module, so import it inside a function.
"""

import contextlib
import dataclasses
import functools
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import pennylane as qml

from equiqml._core import ACCUMULATED, Array, private_stream
from equiqml.engine._lock import using_pennylane
from equiqml.engine._qnode_call import Call, naming_row
from equiqml.engine._qnode_trace import Trace, ways_to_trace
from equiqml.engine._variables import Variables
from groups import ModelWarning, warn

CHANGED = (
    "The QNode applies other gates than it did when the model was made, so a variable that it "
    "reads has changed."
)
# Angles well past a turn, and then numbers that also serve as probabilities.
_RANGES = ((-7.0, 7.0), (0.1, 0.45))
# Random weights may be large enough to magnify rounding errors.
_AT_RANDOM = 1e-7
# PennyLane is asked about this many samples at once, or fewer if its state is large.
_MOST_ROWS, _ENTRIES_AT_ONCE = 16, 2**16


class _Case(NamedTuple):
    params: dict
    inputs: np.ndarray
    expected: np.ndarray
    tolerance: float = ACCUMULATED

    def is_met_by(self, found: Array) -> bool:
        most = self.tolerance * max(1, np.abs(self.expected).max())
        return found.shape == self.expected.shape and np.abs(found - self.expected).max() <= most


@dataclasses.dataclass
class Reading:
    """What is known of the QNode for one shape of arguments. `trace` is None if none agrees."""

    call: Call
    variables: Variables
    cases: list[_Case]
    untried: list[Callable[[], Trace]]
    trace: Trace | None = None
    # The least and the greatest of each entry of the samples that were judged, and the weights.
    span: Any = (np.inf, -np.inf)
    judged: int | None = None

    @classmethod
    def of(cls, call: Call, variables: Variables, params: dict, inputs: np.ndarray) -> "Reading":
        call = call.for_samples_like(params, inputs)
        if call.is_qnode:
            with naming_row(0):
                tape = call.concretely(functools.partial(call.tape, level="top"), params, inputs[0])
            _check_measurements(tape.measurements)
        cases = [_Case(params, inputs[[0]], call.outputs(params, inputs[:1]))]
        largest = np.abs(_columns(inputs)).sum(axis=1).argmax()
        for drawn, row in zip(random_weights(params), (0, largest, largest, 0), strict=False):
            if len(cases) < 3:
                with (
                    contextlib.suppress(ValueError),
                    using_pennylane(),
                    warnings.catch_warnings(action="ignore"),
                ):
                    cases.append(
                        _Case(drawn, inputs[[row]], call.outputs(drawn, inputs[[row]]), _AT_RANDOM)
                    )
        reading = cls(call, variables, cases[::-1], ways_to_trace(call, params, cases[0].inputs[0]))
        reading._require_repeatable(reading.cases[0])
        reading._choose_trace()
        return reading

    @property
    def width(self) -> int:
        return self.cases[0].expected.shape[1]

    @property
    def patience(self) -> int:
        """How many samples PennyLane may be asked about at once."""
        return int(np.clip(_ENTRIES_AT_ONCE // self.call.observed.entries, 2, _MOST_ROWS))

    def outputs(self, params: dict, inputs: np.ndarray) -> np.ndarray:
        """(N, M), as the QNode gives them. A sample on which it fails is refused."""
        while (trace := self.trace) is not None:
            found = np.asarray(trace.outputs(params, inputs))
            weights = zlib.crc32(b"".join(np.asarray(p).tobytes() for p in jax.tree.leaves(params)))
            rows = self._doubtful(trace, params, inputs, found, weights)
            try:
                case = _Case(params, inputs[rows], self.call.outputs(params, inputs, rows))
            except ValueError:
                if not (np.isfinite(found).all() and self.has_changed()):
                    raise
            else:
                if case.is_met_by(found[rows]) and np.isfinite(found).all():
                    flat, (low, high) = _columns(inputs), self.span
                    self.span = np.minimum(low, flat.min(0)), np.maximum(high, flat.max(0))
                    self.judged = weights
                    return found
                if not self.has_changed():
                    self._require_repeatable(case)
                    self.cases.append(case)
                    self._choose_trace()
                    jax.clear_caches()  # compiled functions hold the trace
                    continue
            warn(f"{CHANGED} The model keeps the gates that it was made with.", ModelWarning)
            return found
        self.require_unchanged()
        found = self.call.outputs(params, inputs)
        if self.variables.may_draw:  # it may do so on some samples only
            self.variables.require_repeatable(
                lambda: [self.call.outputs(params, inputs)], 2, [found]
            )
        return found

    def has_changed(self) -> bool:
        case = self.cases[0]
        with contextlib.suppress(ValueError):
            if case.is_met_by(self.call.outputs(case.params, case.inputs)):
                return False
        self._require_repeatable(case)
        return True

    def require_unchanged(self) -> None:
        if self.has_changed():
            raise ValueError(f"{CHANGED} Restore the variable, or make the model again.")

    def _require_repeatable(self, case: _Case) -> None:
        def read() -> list[np.ndarray]:
            with contextlib.suppress(ValueError):
                return [self.call.outputs(case.params, case.inputs[:1])]
            return []

        self.variables.require_repeatable(read, 4 * self.patience)

    def _choose_trace(self) -> None:
        reason, self.trace = "Its traced circuit gives other outputs.", None
        with using_pennylane():
            while self.untried and self.trace is None:
                try:
                    with warnings.catch_warnings(action="ignore"):
                        trace = self.untried.pop(0)()
                        found = [trace.outputs(case.params, case.inputs) for case in self.cases]
                except Exception as error:  # user code refuses unknown numbers in many ways
                    reason = str(error).split("\n")[0]
                    continue
                if all(map(_Case.is_met_by, self.cases, found)):
                    self.trace = trace
                else:
                    reason = "Its traced circuit gives other outputs."
        if self.trace is None:
            warn(
                "The QNode cannot be traced, so it runs through PennyLane one sample at a time, "
                "which is much slower. The usual cause is an `if` on an argument. Tracing stopped "
                f"at: {reason}",
                ModelWarning,
            )
        elif self.call.is_qnode and self.trace.is_slow:
            warn(
                f"The QNode runs on PennyLane's own simulator, which is slower. {reason}",
                ModelWarning,
            )

    def _doubtful(
        self, trace: Trace, params: dict, inputs: np.ndarray, found: np.ndarray, weights: int
    ) -> list[int]:
        """JAX clamps an index and checks no range, so the extreme samples are the ones to try."""
        flat, (low, high) = _columns(inputs), self.span
        rows = [*np.flatnonzero(~np.isfinite(found).all(1))[:1], *trace.clamped(params, inputs)[:2]]
        if weights != self.judged:
            rows.append(np.abs(flat).max(1).argmax())
        least, greatest = flat.min(0), flat.max(0)
        reaches = np.hstack(
            [(flat == least) & (least < low), (flat == greatest) & (greatest > high)]
        )
        if reaches.any():
            rows += [flat.min(1).argmin(), flat.max(1).argmax()]
        while (left := reaches[:, ~reaches[rows].any(0)]).any() and len(rows) < self.patience:
            rows.append(left.sum(1).argmax())
        return sorted({*map(int, rows), weights % len(inputs)})


def random_weights(params: dict) -> Iterator[dict]:
    """Without end, weights of the same shapes."""
    rng = private_stream("random weights")
    while True:
        for low, high in _RANGES:
            yield jax.tree.map(lambda p, a=low, b=high: rng.uniform(a, b, np.shape(p)), params)


def _columns(inputs: np.ndarray) -> np.ndarray:
    flat = inputs.reshape(len(inputs), -1)
    return (
        np.hstack([flat.real, flat.imag])
        if np.iscomplexobj(flat)
        else flat.astype(float, copy=False)
    )


def _check_measurements(measurements: list[Any]) -> None:
    kinds = qml.measurements
    for each in measurements:
        if not isinstance(each, kinds.ExpectationMP | kinds.ProbabilityMP | kinds.VarianceMP):
            raise ValueError(
                f"The QNode returns {each}, but a model needs `qml.expval` or `qml.probs`."
            )
