"""Recording a PennyLane quantum function as a flat list of instructions.

PennyLane is loaded with this module, so import it inside a function. Parameters may be traced.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import pennylane as qml
from pennylane.ops import Conditional, MidMeasure, PauliMeasure

from equiqml._core import is_traced, widen
from equiqml.engine._labels import Wires, plain, wires_of
from equiqml.engine._lock import using_pennylane
from equiqml.engine._symbols import is_unknown

MEASUREMENTS = (MidMeasure, PauliMeasure)
PREPARATIONS = (qml.StatePrep, qml.QubitDensityMatrix)

# Allocated wires start in |0⟩ and are discarded, like any other ancilla.
_WITHOUT_EFFECT = frozenset(
    {"Identity", "GlobalPhase", "Barrier", "Snapshot", "WireCut", "Allocate", "Deallocate"}
)
# Wider gates are decomposed if they can be. Narrower ones never are, since PennyLane's synthesis
# of a matrix is only approximate.
_MAX_MATRIX_WIRES = 10
# PennyLane's preparations share no base class, and nor do its qutrit operations.
_PREPARATION_TEMPLATES = "pennylane.templates.state_preparations."
_NOT_QUBITS = ("pennylane.ops.qutrit", "pennylane.ops.cv", _PREPARATION_TEMPLATES + "basis_qutrit")


class Instruction(NamedTuple):
    """One operation, applied if all its conditions (`MeasurementValue`s) hold.

    The operation has a matrix, or is a noise channel, or is in `MEASUREMENTS` or `PREPARATIONS`.
    """

    operation: Any
    conditions: tuple[Any, ...] = ()

    @property
    def wires(self) -> Wires:
        return wires_of(self.operation)


class Preparation(NamedTuple):
    """A state prepared before the instruction at `position`.

    It is direct unless it is controlled, conditional or the start of another template.
    """

    position: int
    operation: Any
    wires: Wires
    is_direct: bool


@dataclasses.dataclass
class Recording:
    """What a quantum function did, with its templates expanded."""

    instructions: list[Instruction] = dataclasses.field(default_factory=list)
    preparations: list[Preparation] = dataclasses.field(default_factory=list)
    measurements: list[Any] = dataclasses.field(default_factory=list)
    # What the instructions leave out, as warnings.
    remarks: list[str] = dataclasses.field(default_factory=list)
    # Every wire that an operation names, even one without effect.
    mentioned: list[Any] = dataclasses.field(default_factory=list)
    device_wires: Wires = ()


def record(qfunc: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Recording:
    """Run the function on these arguments."""
    check_function(qfunc)
    with using_pennylane():
        try:
            return _record(qfunc, arguments, keywords)
        except (qml.exceptions.WireError, jax.errors.JAXTypeError):
            if not any(map(is_unknown, jax.tree.leaves((arguments, keywords)))):
                raise
        # Under `jax.jit` even constants are traced, such as a label taken from a JAX array.
        with jax.ensure_compile_time_eval():
            return _record(qfunc, arguments, keywords)


def check_function(qfunc: Any) -> None:
    if not callable(qfunc):
        raise TypeError(
            f"`qfunc` must be a function that applies PennyLane operations, but got {qfunc!r}."
        )


def untraceable(operation: Any) -> TypeError:
    return TypeError(
        f"JAX cannot trace {operation.name} on wires {list(wires_of(operation))}, so it cannot be "
        "differentiated or take traced values. Give it constants, or write it with other gates."
    )


def _record(qfunc: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict) -> Recording:
    recording = Recording()
    if isinstance(qfunc, qml.QNode):
        tape = qml.workflow.construct_tape(qfunc, level="user")(*arguments, **keywords)
        tape = as_the_device_runs(tape, qfunc.device)
        recording.device_wires = plain(tuple(qfunc.device.wires or ()))
        recording.remarks += _left_out_of_qnode(qfunc)
    else:
        with qml.queuing.AnnotatedQueue() as queue:
            result = qfunc(*arguments, **keywords)
            items = result if isinstance(result, list | tuple) else [result]
            # A measurement that was made outside the function is returned without being queued.
            for item in items:
                if isinstance(item, qml.measurements.MeasurementProcess) and item not in queue:
                    queue.append(item)
        tape = qml.tape.QuantumScript.from_queue(queue)
        recording.remarks += _left_out_of_result(items, queue)
    return read_tape(tape, recording)


def read_tape(tape: Any, recording: Recording) -> Recording:
    """The recording, with the tape's operations and measurements."""
    recording.measurements = tape.measurements
    for operation in tape.operations:
        recording.mentioned += wires_of(operation)
        _expand(operation, (), recording, len(recording.instructions), is_direct=True)
    return recording


def _left_out_of_qnode(qnode: Any) -> Iterator[str]:
    if getattr(qnode.device, "readout_err", None) or hasattr(qnode.device, "original_device"):
        yield (
            "The noise and transforms of the QNode's device are not read. Apply them in the "
            "function, or to the QNode."
        )
    if qnode.shots:
        yield (
            "The QNode's shots are no part of its channel, which is exact. The bounds of a model "
            "that ends in this layer cover them."
        )


def _left_out_of_result(items: Any, queue: Any) -> Iterator[str]:
    if any(hasattr(item, "dtype") for item in items):
        message = (
            "`qfunc` returned numbers, which are no part of a channel. If it calls a QNode, call "
            "the QNode's quantum function, `qnode.func`, instead."
        )
        if not len(queue):
            raise ValueError(message)
        yield message
    elif not len(queue) and any(item is not None for item in items):
        yield (
            "`qfunc` applied no operation, and what it returns is not read. Call a function inside "
            "`qfunc`, and pass an existing operation to `qml.apply`."
        )


def _expand(
    operation: Any,
    conditions: tuple[Any, ...],
    into: Recording,
    start: int,
    is_direct: bool = False,
) -> None:
    """`start` is where the outermost template began, or −1 inside a preparation."""
    if isinstance(operation, Conditional):
        return _expand(operation.base, (*conditions, operation.meas_val), into, start)
    if operation.name in _WITHOUT_EFFECT:
        return None
    _refuse_non_channel(operation, conditions)
    operation, position = in_double_precision(operation), len(into.instructions)
    if prepared := _prepared_wires(operation):
        # Further into a template, a preparation serves as a unitary.
        if position == start or isinstance(operation, qml.StatePrep):
            is_direct &= not isinstance(operation, qml.ops.Controlled)
            into.preparations.append(Preparation(position, operation, prepared, is_direct))
        start = -1
    if _is_elementary(operation):
        return into.instructions.append(Instruction(operation, conditions))
    if not operation.has_decomposition:
        raise ValueError(
            f"`qfunc` applies {operation.name}, which has no matrix, Kraus operators or "
            "decomposition, so its channel is unknown."
        )
    try:
        parts = decomposition(operation)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise untraceable(operation) from error
    for part in parts:
        _expand(part, conditions, into, start)
    return None


def decomposition(operation: Any) -> list[Any]:
    """The operation's parts. PennyLane takes a tuple for several wires, so a string stands in."""
    names = {wire: f"the wire {plain(wire)}" for wire in operation.wires if isinstance(wire, tuple)}
    if not names:
        return operation.decomposition()
    labels = {name: wire for wire, name in names.items()}
    return [part.map_wires(labels) for part in operation.map_wires(names).decomposition()]


def _prepared_wires(operation: Any) -> Wires:
    """The wires that the operation expects in |0⟩, if it prepares a state."""
    if isinstance(operation, qml.ops.Controlled):
        return _prepared_wires(operation.base)
    kinds = (qml.operation.StatePrepBase, qml.QubitDensityMatrix)
    if not (isinstance(operation, kinds) or _is_from(operation, _PREPARATION_TEMPLATES)):
        return ()
    # Work wires are handed back in |0⟩, so they may have served before.
    settings = operation.hyperparameters
    targets = (settings[key] for key in ("input_wires", "target_wires") if key in settings)
    return plain(tuple(next(targets, operation.wires)))


def _is_from(operation: Any, modules: str | tuple[str, ...]) -> bool:
    return any(kind.__module__.startswith(modules) for kind in type(operation).__mro__)


def _inner(operation: Any) -> Any:
    """The operations that an adjoint, a power, a product or the like is made of."""
    return [operation.base] if hasattr(operation, "base") else getattr(operation, "operands", ())


def _leaves(operation: Any) -> list[Any]:
    return [leaf for part in _inner(operation) for leaf in _leaves(part)] or [operation]


def _refuse_non_channel(operation: Any, conditions: tuple[Any, ...]) -> None:
    wires = wires_of(operation)
    where = f"on wires {list(wires)}"
    if any(_is_from(leaf, _NOT_QUBITS) for leaf in _leaves(operation)):
        raise ValueError(
            f"`qfunc` applies {operation.name} {where}, which acts on qutrits or modes, but every "
            "wire must be a qubit. Encode each in several qubits, and use `qml.QubitUnitary`."
        )
    if len(set(wires)) < len(wires):
        raise ValueError(
            f"`qfunc` applies {operation.name} {where}, which names one wire by labels of two "
            "types. Convert the labels with `int`."
        )
    measures = isinstance(operation, MEASUREMENTS)
    if isinstance(operation, qml.Projector) or (measures and operation.postselect is not None):
        raise ValueError(
            f"`qfunc` uses postselection {where}, which is not a channel: it does not preserve the "
            "trace. Remove `postselect` or the Projector, and act on the outcome with `qml.cond`."
        )
    if measures and (conditions or type(operation) not in MEASUREMENTS):
        raise ValueError(
            f"`qfunc` has a conditional or parametrised measurement {where}. Rotate the wire, "
            "under `qml.cond` if need be, and then call `qml.measure`."
        )
    if operation.batch_size is not None:
        raise ValueError(
            f"`qfunc` broadcasts {operation.name} {where} over {operation.batch_size} values, "
            "which is a batch of channels. Pass one value at a time."
        )


def in_double_precision(operation: Any) -> Any:
    """The operation with its concrete numbers in NumPy, and none in single precision."""

    def converted(data: Any) -> Any:
        dtype = getattr(data, "dtype", None)
        if not isinstance(data, jax.Array | np.ndarray | np.generic):
            return data
        if dtype in (np.float32, np.complex64):
            return widen(data)
        return np.asarray(data) if isinstance(data, jax.Array) else data

    # A QubitChannel holds its operators as they are, and PennyLane cannot rebind them.
    if is_traced(operation.data) or isinstance(operation, qml.QubitChannel):
        return operation
    data = list(map(converted, operation.data))
    is_same = all(new is old for new, old in zip(data, operation.data, strict=True))
    return operation if is_same else qml.ops.functions.bind_new_parameters(operation, data)


@using_pennylane()
def as_the_device_runs(tape: Any, device: Any) -> Any:
    """The tape with each fractional power as the device takes it.

    A gate has several roots. `default.qubit` takes the principal one, as `qml.matrix` does, and a
    device that decomposes the power may get another. A device also drops barriers, and with them
    wires that a bare `qml.probs()` would otherwise read.
    """

    def has_root(operation: Any) -> bool:
        if isinstance(operation, qml.ops.Pow) and not isinstance(operation.z, int):
            return True
        return any(map(has_root, _inner(operation)))

    reads_all = not device.wires and not all(each.wires for each in tape.measurements)

    def is_left_to_device(operation: Any) -> bool:
        if operation.name in ("Barrier", "WireCut"):
            return reads_all
        return device.name != "default.qubit" and has_root(operation)

    def applied(operation: Any) -> list[Any]:
        if not is_left_to_device(operation):
            return [operation]
        if isinstance(operation, Conditional):
            return [Conditional(operation.meas_val, part) for part in applied(operation.base)]
        alone = qml.tape.QuantumScript([operation], [qml.probs(wires=operation.wires)])
        return device.preprocess_transforms()([alone])[0][0].operations

    if not any(map(is_left_to_device, tape.operations)):
        return tape
    return tape.copy(operations=[part for each in tape.operations for part in applied(each)])


def _is_elementary(operation: Any) -> bool:
    if isinstance(operation, (qml.operation.Channel, *MEASUREMENTS, *PREPARATIONS)):
        return True
    narrow = len(operation.wires) <= _MAX_MATRIX_WIRES or isinstance(operation, qml.QubitUnitary)
    return operation.has_matrix and (narrow or not operation.has_decomposition)
