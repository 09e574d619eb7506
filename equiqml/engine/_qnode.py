"""A user's QNode as a function of its trained arguments and a batch of samples."""

import contextlib
import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from equiqml._core import ACCUMULATED, Array, double_precision, is_traced
from equiqml.engine._samples import sample_expectations
from groups import warn

_CHANGED = (
    "The QNode applies other gates than it did when the model was made, so a variable that it "
    "reads has changed, or it draws random numbers."
)


@dataclasses.dataclass
class _Reading:
    """What is known of the QNode for one shape of arguments. `trace` is None if none agrees."""

    probe: tuple[dict, Array]
    outline: list[Any]
    width: int
    trace: Any = None
    # The least and the greatest entry of the samples on which the trace agreed with PennyLane.
    span: tuple[float, float] = (np.inf, -np.inf)


@dataclasses.dataclass(frozen=True, eq=False)
class QNodeProgram:
    """A QNode, of which the arguments `names` are trained and one other takes a sample.

    It is traced once for each shape of its arguments, and the result is held to PennyLane's own.
    Two programs are never equal, since the variables that a function reads may change between them.
    """

    qnode: Any
    names: tuple[str, ...]
    _call: Any = dataclasses.field(init=False, repr=False)
    _readings: dict = dataclasses.field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        from equiqml.engine._qnode_call import Call

        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "_call", Call.of(self.qnode, self.names))

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.qnode, self.names)

    def outputs(self, params: dict, inputs: Array) -> Array:
        """(N, M): what the QNode returns for each sample, as one row."""
        inputs = inputs if is_traced(inputs) else np.asarray(inputs)
        inputs = inputs.astype(np.int32) if inputs.dtype == bool else inputs
        if not is_traced(params, inputs):
            return double_precision(self._concrete_outputs)(params, inputs)
        reading = self._reading(params, inputs)
        if reading.trace is None:
            return self._call.traced_outputs(params, inputs, reading.width)
        return _run(reading.trace, params, inputs)

    def tape(self, params: dict, x: Array) -> Any:
        """PennyLane's record of the QNode on one sample."""
        if any(self._has_changed(reading) for reading in self._readings.values()):
            raise ValueError(f"{_CHANGED} Restore the variable, or make the model again.")
        return self._call.concretely(self._call.tape, params, x)

    def operations(self, params: dict, x: Array) -> list[Any]:
        """The PennyLane operations for one sample."""
        return list(self.tape(params, x).operations)

    def default_wires(self, tape: Any) -> tuple[Any, ...]:
        """What a measurement that names no wires reads."""
        from equiqml.engine._qnode_trace import measured_wires

        return measured_wires(type(tape)(), tuple(tape.wires), self.qnode.device)

    def is_tape_exact(self, params: dict, x: Array) -> bool:
        """Whether the tape alone, without device or post-processing, gives the QNode's outputs."""
        import pennylane as qml

        def run(params: dict, x: Array) -> np.ndarray:
            tape = self._call.tape(params, x)
            noisy = any(isinstance(each, qml.operation.Channel) for each in tape.operations)
            wires = self.qnode.device.wires
            device = qml.device("default.mixed" if noisy else "default.qubit", wires=wires)
            return np.hstack(jax.tree.leaves(qml.execute([tape], device)))

        inputs = np.asarray(x)[None]
        return self._reading(params, inputs).trace is not None or _agree(
            self._call.concretely(run, params, x)[None], self._call.outputs(params, inputs)
        )

    def returns_probabilities(self, params: dict, x: Array) -> bool:
        """Whether the outputs are those of one `qml.probs`."""
        from pennylane.measurements import ProbabilityMP

        return [type(each) for each in self._top_tape(params, x).measurements] == [ProbabilityMP]

    def split(self, params: dict, x: Array) -> Any:
        """(encode(x), trained(params), wires, measurements), or a sentence that says why not."""
        from equiqml.engine._qnode_split import split

        self.outputs(params, np.asarray(x)[None])
        if self._reading(params, np.asarray(x)[None]).trace is None:
            return "The QNode cannot be traced, so its encoding and trained gates are not known."
        self.tape(params, x)
        return split(self._call, params, x)

    def _concrete_outputs(self, params: dict, inputs: Array) -> Array:
        reading = self._reading(params, inputs)
        if self._has_changed(reading):
            if reading.trace is None:
                raise ValueError(f"{_CHANGED} Restore the variable, or make the model again.")
            warn(f"{_CHANGED} The model keeps the gates that it was made with.")
            return np.asarray(_run(reading.trace, params, inputs))
        if reading.trace is not None:
            found = np.asarray(_run(reading.trace, params, inputs))
            # JAX clamps an index and checks no range, so the extreme samples are the ones to try.
            flat, (low, high) = inputs.reshape(len(inputs), -1), reading.span
            rows = {*np.flatnonzero(~np.isfinite(found).all(1))[:1]}
            rows |= {flat.min(1).argmin()} if flat.min() < low else set()
            rows |= {flat.max(1).argmax()} if flat.max() > high else set()
            if all(_agree(found[[i]], self._call.outputs(params, inputs[[i]])) for i in rows):
                reading.span = min(low, flat.min()), max(high, flat.max())
                return found
            reading.trace = None
            jax.clear_caches()  # compiled functions hold the trace
            _note("Its traced circuit gives other outputs on some samples.")
        return self._call.outputs(params, inputs)

    def _reading(self, params: dict, inputs: Array) -> _Reading:
        leaves, structure = jax.tree.flatten(params)
        key = structure, *map(np.shape, leaves), inputs.shape[1:], inputs.dtype.kind == "f"
        if key not in self._readings:
            self._readings[key] = double_precision(self._read)(*self._probe(params, inputs))
        return self._readings[key]

    def _probe(self, params: dict, inputs: Array) -> tuple[dict, Array]:
        """Concrete arguments: those given, or in place of traced ones some that the QNode takes."""
        rng = np.random.default_rng(0)
        params = jax.tree.map(
            lambda p: rng.random(p.shape) if is_traced(p) else np.array(p), params
        )
        if not is_traced(inputs):
            return params, np.array(inputs[0])
        bits = np.ones(inputs.shape[1:], float if inputs.dtype.kind == "f" else int)
        if inputs.dtype.kind == "f":
            with contextlib.suppress(ValueError):
                x = rng.uniform(0.1, 1, bits.shape)
                self._top_tape(params, x := x / np.linalg.norm([*x.flat, x.size == 1]))
                return params, x
        return params, bits

    def _read(self, params: dict, x: Array) -> Any:
        from equiqml.engine._qnode_trace import traces

        outline = self._outline(params, x)
        if outline != self._outline(params, x):
            raise ValueError(
                "The QNode applies other gates at each call, so it is not one model. Draw random "
                "numbers outside it, or model the randomness with a noise channel."
            )
        expected = self._call.outputs(params, x[None])
        reading = _Reading((params, x), outline, expected.shape[1])
        for trace in traces(self._call, params, x):
            if isinstance(trace, Exception):
                reason = str(trace).split("\n")[0]
            elif _agree(_run(trace, params, x[None]), expected):
                return dataclasses.replace(reading, trace=trace, span=(x.min(), x.max()))
            else:
                reason = "Its traced circuit gives other outputs."
        _note(reason)
        return reading

    def _top_tape(self, params: dict, x: Array) -> Any:
        """The tape before the QNode's transforms, which may make several of it."""
        import pennylane as qml

        construct = qml.workflow.construct_tape(self._call.qnode, level="top")
        return self._call.concretely(functools.partial(self._call.apply, construct), params, x)

    def _outline(self, params: dict, x: Array) -> list[Any]:
        """Enough of the tape to tell that it has changed."""
        import pennylane as qml

        tape, kinds = self._top_tape(params, x), qml.measurements
        for each in tape.measurements:
            if not isinstance(each, kinds.ExpectationMP | kinds.ProbabilityMP | kinds.VarianceMP):
                raise ValueError(
                    f"The QNode returns {each}, but a model needs `qml.expval` or `qml.probs`."
                )
        items = [*tape.operations, *(each.obs or each for each in tape.measurements)]
        numbers = map(np.asarray, tape.get_parameters(trainable_only=False))
        return [
            [(getattr(item, "name", None), str(item.wires)) for item in items],
            [array.tobytes() for array in numbers if array.dtype != object],
        ]

    def _has_changed(self, reading: _Reading) -> bool:
        try:
            return self._outline(*reading.probe) != reading.outline
        except (LookupError, ValueError):
            return True


def _run(trace: Any, params: dict, inputs: Array) -> Array:
    shared, values, vectors = trace.arrays(params, inputs)
    circuit = trace.circuit._replace(values=shared)
    vectors = vectors if circuit.inputs else None
    return sample_expectations(circuit, values, trace.observables, vectors) @ trace.weights


def _agree(found: Array, expected: Array) -> bool:
    tolerance = ACCUMULATED * max(1, np.abs(expected).max())
    return found.shape == expected.shape and np.abs(found - expected).max() <= tolerance


def _note(reason: str) -> None:
    warn(
        "The QNode cannot be traced, so it runs through PennyLane one sample at a time, which is "
        f"much slower. The usual cause is an `if` on an argument. Tracing stopped at: {reason}"
    )
