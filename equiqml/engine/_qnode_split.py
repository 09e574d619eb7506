"""Telling a QNode's encoding from its trained gates.

PennyLane is loaded with this module, so import it inside a function.
"""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import jax
import pennylane as qml

from equiqml._core import Array, double_precision
from equiqml.engine._interface import outside_cone
from equiqml.engine._labels import Wires, plain, wires_of
from equiqml.engine._lock import using_pennylane
from equiqml.engine._powers import has_traced_values
from equiqml.engine._qnode_call import Call, measured_wires
from equiqml.engine._qnode_trace import STAND_INS
from equiqml.engine._recording import MEASUREMENTS, Instruction

Split = tuple[Callable[[Any], None], Callable[[dict], None], Wires, list[Any]]


def split(call: Call, params: dict, x: Array) -> Split | str:
    """The trained part is every gate that a trained gate can influence, and the rest encodes."""
    tape = call.concretely(call.tape, params, x)
    encoding = _dependent(lambda x: call.tape(params, x), x, len(tape.operations))
    training = _dependent(lambda params: call.tape(params, x), params, len(tape.operations))
    if encoding is None or training is None:
        return "Which gates the QNode applies, or what it measures, depends on its arguments."
    if both := [tape.operations[i] for i in sorted(encoding & training)]:
        return f"The encoding is trained: {_name(both[0])} takes both the sample and parameters."
    steps = [
        Instruction(each.base, (each.meas_val,))
        if isinstance(each, qml.ops.Conditional)
        else Instruction(each)
        for each in tape.operations
    ]
    free = set(map(id, outside_cone(steps, (), [steps[i] for i in training])))
    first = [i for i, step in enumerate(steps) if id(step) in free]
    later = [i for i, step in enumerate(steps) if id(step) not in free]
    if again := [tape.operations[i] for i in later if i in encoding]:
        return f"The sample is encoded after trained gates, by {_name(again[0])}."
    early = [steps[i].operation for i in first if isinstance(steps[i].operation, MEASUREMENTS)]
    if any(m in early for i in later for value in steps[i].conditions for m in value.measurements):
        return "A trained gate depends on a measurement that is made during the encoding."

    def apply(chosen: list[int], params: dict, x: Array) -> None:
        operations = call.tape(params, x).operations
        if len(operations) != len(steps):
            raise ValueError("The QNode applies other gates than it did when it was first read.")
        for index in chosen:
            qml.apply(operations[index])

    used = plain(tuple(tape.wires))
    read = [w for each in tape.measurements for w in measured_wires(each, used, call.qnode.device)]
    wires = tuple(dict.fromkeys([*used, *read]))
    measurements = [
        each if each.wires else qml.probs(wires=measured_wires(each, used, call.qnode.device))
        for each in tape.measurements
    ]
    return (
        lambda x: apply(first, params, x),
        lambda params: apply(later, params, x),
        wires,
        measurements,
    )


@double_precision
def _positions(tape_of: Callable[[Any], Any], argument: Any, stand_in: Any) -> list[bool]:
    found: list[bool] = []

    def run(argument: Any) -> None:
        tape = tape_of(jax.tree.map(stand_in, argument))
        found.extend(map(has_traced_values, tape.operations))
        found.append(any(has_traced_values(each.obs) for each in tape.measurements))

    # Unlike `jit`, `vmap` traces nothing but what depends on the argument.
    jax.vmap(run, axis_size=1)(jax.tree.map(lambda leaf: jax.numpy.asarray(leaf)[None], argument))
    return found


def _dependent(tape_of: Callable[[Any], Any], argument: Any, count: int) -> set[int] | None:
    """The positions of the operations that depend on the argument, if nothing else does."""
    for stand_in in STAND_INS:
        with (
            using_pennylane(),
            contextlib.suppress(Exception),
            warnings.catch_warnings(action="ignore"),
        ):
            *flags, is_measured = _positions(tape_of, argument, stand_in)
            if len(flags) == count and not is_measured:
                return {position for position, flag in enumerate(flags) if flag}
    return None


def _name(operation: Any) -> str:
    return f"{operation.name} on wires {list(wires_of(operation))}"
