"""A user's QNode as a function of its trained arguments and a batch of samples."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from equiqml._core import ACCUMULATED, Array, double_precision, is_traced
from equiqml.engine._noise import into_range
from groups import TooLargeError


@dataclasses.dataclass(frozen=True, eq=False)
class QNodeProgram:
    """A QNode or a function that calls some. The arguments `names` are trained.

    It is traced once for each shape of its arguments, and the result is held to PennyLane's own.
    Two programs are never equal, since the variables that a function reads may change between them.

    Attributes:
        fixed: Further arguments, and variables that were chosen before the data.
        declared: The digests of all floats that were.
    """

    function: Any
    names: tuple[str, ...]
    fixed: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    declared: frozenset[str] = frozenset()
    _call: Any = dataclasses.field(init=False, repr=False)
    _readings: dict = dataclasses.field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        from equiqml.engine._qnode_call import Call
        from equiqml.engine._variables import declared_by

        call = Call.of(self.function, tuple(self.names), self.fixed)
        declared = self.declared | declared_by(self.fixed, self.function, call.fixed)
        vars(self).update(names=call.names, fixed=call.fixed, declared=declared, _call=call)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.function, self.names, self.fixed, self.declared)

    @property
    def is_qnode(self) -> bool:
        """Whether the function is a QNode itself."""
        return self._call.is_qnode

    def outputs(self, params: dict, inputs: Array) -> Array:
        """(N, M): what the QNode returns for each sample, as one row."""
        from equiqml.engine._qnode_host import outputs_on_host

        inputs = inputs if is_traced(inputs) else np.asarray(inputs)
        reading = self._reading(params, inputs)
        if not is_traced(params, inputs):
            return double_precision(reading.outputs)(params, inputs)
        if reading.trace is None:
            return outputs_on_host(reading.call, params, inputs, reading.width)
        return reading.trace.outputs(params, inputs)

    def width(self, params: dict, inputs: Array) -> int:
        """M, the number of outputs for such samples."""
        return self._reading(params, inputs).width

    def outputs_on(
        self, execute: Callable[[Any], Any], with_noise: Any, params: dict, inputs: Array
    ) -> np.ndarray:
        """(N, M), where each circuit goes through the transform `with_noise` to `execute`."""
        from equiqml.engine._qnode_call import on_device

        call = self._unchanged(params, inputs[0])
        with on_device(execute, with_noise) as rewrite:
            return call.outputs(params, inputs, rewrite=rewrite)

    def run_through(
        self, answer: Callable[[int, Any], Any], params: dict, x: Array
    ) -> tuple[list[Any], np.ndarray]:
        """One sample's tapes and outputs, where `answer(number, tape)` gives each one's results."""
        from equiqml.engine._qnode_call import on_device

        call = self._reading(params, x[None]).call

        def run(params: dict, x: Array) -> tuple[list[Any], np.ndarray]:
            tapes: list[Any] = []

            def execute(tape: Any) -> Any:
                tapes.append(tape)
                return answer(len(tapes) - 1, tape)

            with on_device(execute) as rewrite:
                return tapes, np.real(call.result(params, x, rewrite))

        return call.concretely(run, params, x)

    def at_random_weights(self, params: dict, inputs: Array, draws: int) -> Iterator[np.ndarray]:
        """The outputs at those of some random weights that the QNode takes."""
        from equiqml.engine._qnode_judge import random_weights

        reading = self._reading(params, inputs)
        run = reading.trace.outputs if reading.trace else reading.call.outputs
        for drawn in itertools.islice(random_weights(params), draws):
            with contextlib.suppress(ValueError):
                if np.isfinite(found := double_precision(run)(drawn, inputs)).all():
                    yield found

    def answers(self, params: dict, inputs: Array) -> Iterator[tuple[int, np.ndarray]]:
        """The number and the outputs of each sample that the QNode takes. Nothing is compiled."""
        reading = self._readings.get(_key(params, inputs))
        if reading and reading.trace and reading.has_changed():
            found = double_precision(reading.trace.outputs)(params, inputs)
            yield from ((row, each) for row, each in enumerate(found) if np.isfinite(each).all())
            return
        call = reading and reading.call
        for row in range(len(inputs)):
            try:
                trial = call or self._call.for_samples_like(params, inputs[row:])
                yield row, trial.outputs(params, inputs[[row]])[0]
                call = trial
            except TooLargeError:
                raise
            except ValueError:
                continue

    def wires_for(self, params: dict, x: Array) -> set[Any] | None:
        """The wires that the gates act on, or None if the function does not take such a sample."""
        call, used = self._call.for_samples_like(params, x[None]), set[Any]()
        with contextlib.suppress(Exception):  # a sample of the wrong shape fails in many ways
            if not call.is_qnode:
                call.outputs(params, x[None])
                return used
            gates = call.concretely(functools.partial(call.tape, level="top"), params, x).operations
            if gates and all((gate.batch_size or 0) <= call.is_batched for gate in gates):
                return used.union(*(gate.wires for gate in gates))
        return None

    def uncounted(self) -> str | None:
        """Why a certificate that counts the trained arguments would miss some numbers."""
        from equiqml.engine._variables import uncounted_message

        found = [self._variables(), *(reading.variables for reading in self._readings.values())]
        return uncounted_message([n for each in found for n in each.undeclared(self.declared)])

    @property
    def shots(self) -> set[Any]:
        """PennyLane's `Shots` of each QNode."""
        return self._call.observed.shots or {each.shots for each in self._variables().qnodes}

    def into_range(self, params: dict) -> dict:
        """The parameters, with any noise probability that is out of range moved back."""
        from equiqml.engine._recording import record

        for reading in self._readings.values():
            if reading.trace is None or not reading.trace.clips:
                continue
            call, x = reading.call, reading.cases[0].inputs[0]
            try:
                call.outputs(params, x[None])
            except ValueError:
                run = functools.partial(record, call.qnode)
                return into_range(functools.partial(call.apply, run, x=x), params)
        return params

    def tape(self, params: dict, x: Array) -> Any:
        """What the QNode's device applies and measures for one sample."""
        call = self._unchanged(params, x)
        return call.concretely(call.tape, params, x)

    def default_wires(self, tape: Any) -> tuple[Any, ...]:
        """What a measurement that names no wires reads."""
        from equiqml.engine._qnode_call import measured_wires

        return measured_wires(type(tape)(), tuple(tape.wires), self._call.qnode.device)

    def is_tape_exact(self, params: dict, x: Array) -> bool:
        """Whether the tape alone, without device or post-processing, gives the QNode's outputs."""
        import pennylane as qml

        tape, inputs = self.tape(params, x), np.asarray(x)[None]
        expected, trace = self.outputs(params, inputs)[0], self._reading(params, inputs).trace
        if trace is not None and trace.is_one_circuit:
            return True
        noisy = any(isinstance(each, qml.operation.Channel) for each in tape.operations)
        device = qml.device(
            "default.mixed" if noisy else "default.qubit", wires=self._call.qnode.device.wires
        )
        found = self._call.concretely(
            lambda *_: np.hstack(jax.tree.leaves(qml.execute([tape], device))), {}, x
        )
        return found.shape == expected.shape and np.allclose(found, expected, 0, ACCUMULATED)

    def returns_probabilities(self, params: dict, x: Array) -> bool:
        """Whether the outputs are those of one `qml.probs`, or of a function that acts like one."""
        from pennylane.measurements import ProbabilityMP

        reading = self._reading(params, np.asarray(x)[None])
        if not (call := reading.call).is_qnode:
            found = np.concatenate([case.expected for case in reading.cases])
            return reading.width > 1 and found.min() > -ACCUMULATED and np.allclose(found.sum(1), 1)
        tape = call.concretely(functools.partial(call.tape, level="top"), params, x)
        return [type(each) for each in tape.measurements] == [ProbabilityMP]

    def split(self, params: dict, x: Array) -> Any:
        """Its encodings and trained gates, as a `Split`, or a sentence that says why not."""
        from equiqml.engine._qnode_split import split

        self.outputs(params, np.asarray(x)[None])
        trace = self._reading(params, np.asarray(x)[None]).trace
        if trace is None or not trace.is_one_circuit:
            return (
                "The QNode cannot be traced as one circuit, so its encoding and trained gates are "
                "not known."
            )
        parts = split(self._unchanged(params, x), params, x)
        return parts if isinstance(parts, str) else self.uncounted() or parts

    def _variables(self) -> Any:
        from equiqml.engine._variables import Variables

        given = [*self.names, *self.fixed, self._call.sample_name]
        return Variables.of(self.function, given, list(self.fixed.values()))

    def _unchanged(self, params: dict, x: Array) -> Any:
        reading = self._reading(params, np.asarray(x)[None])
        reading.require_unchanged()
        return reading.call

    def _reading(self, params: dict, inputs: Array) -> Any:
        from equiqml.engine._qnode_judge import Reading

        if (key := _key(params, inputs)) not in self._readings:
            with jax.enable_x64(True), jax.core.eval_context():
                concrete = self._concrete(params, inputs)
                self._readings[key] = Reading.of(self._call, self._variables(), *concrete)
        return self._readings[key]

    def _concrete(self, params: dict, inputs: Array) -> tuple[dict, np.ndarray]:
        """The arguments, or in place of traced ones some that the QNode takes."""
        rng = np.random.default_rng(0)
        params = jax.tree.map(
            lambda p: rng.random(p.shape) if is_traced(p) else np.array(p, float), params
        )
        if not is_traced(inputs):
            return params, np.array(inputs, _WIDE[inputs.dtype.kind])
        bits = np.ones((1, *inputs.shape[1:]), _WIDE[inputs.dtype.kind])
        if inputs.dtype.kind not in "fc":
            return params, bits
        x = bits * rng.uniform(0.1, 1, bits.shape) * (1 + 0.5j if inputs.dtype.kind == "c" else 1)
        x /= np.linalg.norm([*x.flat, x.size == 1])
        return params, x if next(self.answers(params, x), None) else bits


_WIDE = {"b": bool, "i": np.int64, "u": np.int64, "f": float, "c": complex}


def _key(params: dict, inputs: Array) -> tuple:
    leaves, structure = jax.tree.flatten(params)
    return structure, *map(np.shape, leaves), inputs.shape[1:], _WIDE[inputs.dtype.kind]
