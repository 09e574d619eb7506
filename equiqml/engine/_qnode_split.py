"""Telling a QNode's encodings from its trained gates.

PennyLane is loaded with this module, so import it inside a function.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import pennylane as qml

from equiqml._core import Array, double_precision, is_traced
from equiqml.engine._interface import outside_cone
from equiqml.engine._labels import Wires, plain, wires_of
from equiqml.engine._lock import using_pennylane
from equiqml.engine._powers import has_traced_values
from equiqml.engine._qnode_call import Call, measured_wires
from equiqml.engine._qnode_trace import STAND_INS
from equiqml.engine._recording import MEASUREMENTS, Instruction
from equiqml.engine._samples import QUICK_COMPILATION
from equiqml.engine._symbols import is_symbolic, to_array
from groups import require_memory


class Split(NamedTuple):
    """A QNode as encoders[0](x), trained[0](params), encoders[1](x), …, and its measurements.

    `prepare` gives the states after the first encoder, for a batch of samples.
    """

    encoders: list[Callable[[Any], None]]
    trained: list[Callable[[dict], None]]
    wires: Wires
    measurements: list[Any]
    prepare: Callable[[Array], Array]


def split(call: Call, params: dict, x: Array) -> Split | str:
    """Each gate goes to the earliest part that the order on its wires allows."""
    tape = call.concretely(call.tape, params, x)
    count = len(tape.operations)
    encoding, stand_in = _dependent(lambda x: call.tape(params, x), x, count)
    training, _ = _dependent(lambda params: call.tape(params, x), params, count)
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
    noisy = {
        i
        for i, (operation, conditions) in enumerate(steps)
        if conditions or isinstance(operation, (qml.operation.Channel, *MEASUREMENTS))
    }
    parts: list[list[int]] = []
    left = list(range(count))
    while left or not parts or len(parts) % 2:
        # Later encoders must be unitary, so fixed noise goes with the trained gates.
        stops = encoding if len(parts) % 2 else training | (noisy - encoding if parts else set())
        sources = [steps[i] for i in left if i in stops]
        free = set(map(id, outside_cone([steps[i] for i in left], (), sources)))
        parts.append([i for i in left if id(steps[i]) in free])
        left = [i for i in left if id(steps[i]) not in free]
    for part in parts:
        made = {id(steps[i].operation) for i in part}
        if any(
            id(m) not in made for i in part for c in steps[i].conditions for m in c.measurements
        ):
            return "A measurement's outcome passes between the encoding and the trained gates."

    def apply(chosen: list[int], params: dict, x: Array) -> None:
        operations = call.tape(params, stand_in(x) if is_traced(x) else x).operations
        if len(operations) != count:
            raise ValueError("The QNode applies other gates than it did when it was first read.")
        for operation in (operations[index] for index in chosen):
            if any(map(is_symbolic, operation.data)):
                with qml.QueuingManager.stop_recording():
                    values = list(map(to_array, operation.data))
                    operation = qml.ops.functions.bind_new_parameters(operation, values)
            qml.apply(operation)

    used = plain(tuple(tape.wires))
    read = [w for each in tape.measurements for w in measured_wires(each, used, call.qnode.device)]
    wires = tuple(dict.fromkeys([*used, *read]))
    measurements = [
        each if each.wires else qml.probs(wires=measured_wires(each, used, call.qnode.device))
        for each in tape.measurements
    ]
    encoders: list[Any] = [functools.partial(apply, part, params) for part in parts[::2]]
    trained: list[Any] = [functools.partial(apply, part, x=x) for part in parts[1::2]]
    prepare = functools.partial(_prepared, encoders[0], wires, noisy.isdisjoint(parts[0]))
    return Split(encoders, trained, wires, measurements, prepare)


@double_precision
def _prepared(encode: Callable[[Any], None], wires: Wires, is_pure: bool, inputs: Array) -> Array:
    """State vectors, or else density matrices."""
    entries = len(inputs) * (2 if is_pure else 4) ** len(wires)
    require_memory(f"The encoded states of {len(inputs)} samples on {len(wires)} wires", entries)

    def circuit(x: Array) -> Any:
        encode(x)
        return qml.state()

    with using_pennylane(), jax.numpy_rank_promotion("allow"):
        device = qml.device("default.qubit" if is_pure else "default.mixed", wires=wires)
        run = qml.QNode(circuit, device, interface="jax", diff_method="backprop")
        return jax.jit(jax.vmap(run), compiler_options=QUICK_COMPILATION)(inputs)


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


def _dependent(
    tape_of: Callable[[Any], Any], argument: Any, count: int
) -> tuple[set[int] | None, Any]:
    """The positions of the operations that depend on the argument, if nothing else does.

    With them comes what stood in for the argument.
    """
    for stand_in in STAND_INS[::-1]:
        with (
            using_pennylane(),
            contextlib.suppress(Exception),
            warnings.catch_warnings(action="ignore"),
        ):
            *flags, is_measured = _positions(tape_of, argument, stand_in)
            if len(flags) == count and not is_measured:
                return {position for position, flag in enumerate(flags) if flag}, stand_in
    return None, None


def _name(operation: Any) -> str:
    return f"{operation.name} on wires {list(wires_of(operation))}"
