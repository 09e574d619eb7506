"""Turning a PennyLane quantum function into gates on numbered wires.

PennyLane is loaded with this module, so import it inside a function.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from equiqml._core import Array, is_traced
from equiqml.engine._gates import CONSTANTS, Gate, GateList, group_by, store
from equiqml.engine._interface import check_preparations
from equiqml.engine._labels import Wires
from equiqml.engine._lock import using_pennylane
from equiqml.engine._noise import clipped
from equiqml.engine._operators import kraus_of
from equiqml.engine._powers import has_traced_values, with_traceable_powers
from equiqml.engine._recording import Instruction, Recording, decomposition, record, untraceable
from equiqml.engine._symbols import is_symbolic, is_unknown, stack, to_array
from equiqml.engine._waves import waves_of
from groups import TooLargeError, require_memory

# These decompose exactly, into gates that cost far less than their own wide matrix.
_SPLIT_WHEN_WIDE = frozenset({"PauliRot", "MultiRZ", "QFT"})
# PennyLane's gates in these modules are fixed by their type, size and printed hyperparameters.
_STANDARD = (
    "pennylane.ops.qubit.",
    "pennylane.ops.channel",
    "pennylane.ops.op_math.controlled_ops",
)
_PLACEMENT = frozenset({"base", "control_wires", "work_wires"})
_CNOT = np.eye(4, dtype=np.int32)[None, [0, 1, 3, 2]]
# Far above single-precision rounding. Concrete values get the exact check.
_TRACED_TOLERANCE = 1e-3
_MOST_OUTCOMES = 16
# A condition on more outcomes is worked out on ancillas, one outcome at a time.
_MOST_CONTROLS = 7


def trace(qfunc: Callable[..., Any], argument: Any) -> Recording:
    """What the function applies to a concrete or traced argument."""
    try:
        return record(qfunc, argument)
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError) as error:
        raise TypeError(
            "JAX cannot trace `qfunc`. Compute with its argument through `jax.numpy` or "
            "`qml.math`, not through `numpy`, `math`, `float` or `if`."
        ) from error


def to_circuit(recording: Recording, wires: Wires, keep: Wires, clip: bool) -> GateList:
    """Measurements are deferred: a measured wire lives on as the control of later gates."""
    return to_sample_circuit(recording, wires, keep, clip, lambda operation: False)[0]


def outline(circuit: GateList) -> list[Array]:
    """Arrays that tell concrete circuits apart."""
    return [circuit.values, np.array([w for gate in circuit.gates for w in (*gate.wires, -1)])]


def to_sample_circuit(
    recording: Recording, wires: Wires, keep: Wires, clip: bool, reads_sample: Callable[[Any], bool]
) -> tuple[GateList, Array]:
    """The circuit, and apart from its values those of the gates that read a sample."""
    check_preparations(recording, wires)
    with using_pennylane():
        recorded = list(_split(recording.instructions))
        operations = [operation for operation, _ in recorded]
        values, sample_values, entries = _all_entries(operations, clip, reads_sample)
        fresh = itertools.count()
        numbers = {label: next(fresh) for label in dict.fromkeys(wires + keep)}
        inputs = tuple(numbers[label] for label in wires)
        bits: dict[Any, int] = {}
        gates = []
        for position, instruction in enumerate(recorded):
            (operation, conditions), labels = instruction, instruction.wires
            numbers.update({w: next(fresh) for w in labels if w not in numbers})
            on = tuple(numbers[label] for label in labels)
            if isinstance(operation, qml.ops.MidMeasure):
                bits[operation] = on[0]
                numbers[labels[0]] = successor = next(fresh)
                if not operation.reset:
                    gates.append(Gate((*on, successor), _CNOT))
            elif isinstance(operation, qml.ops.PauliMeasure):
                bits[operation] = next(fresh)
                gates.append(Gate((bits[operation], *on), entries[position]))
            else:
                gates += _conditioned(Gate(on, entries[position]), conditions, bits, fresh)
    return GateList(values, gates, inputs, tuple(numbers[label] for label in keep)), sample_values


def _split(recorded: Iterable[Instruction], outer: tuple[Any, ...] = ()) -> Iterator[Instruction]:
    """The instructions, with wide Pauli rotations as ladders of small gates."""
    for operation, conditions in recorded:
        if any(isinstance(data, qml.ops.MeasurementValue) for data in operation.data):
            raise ValueError(
                f"`qfunc` passes a measurement's outcome to {operation.name} as a parameter. "
                "Apply the gate under `qml.cond` instead."
            )
        if operation.name in _SPLIT_WHEN_WIDE and len(operation.wires) > 3:
            parts = record(lambda gates: list(map(qml.apply, gates)), decomposition(operation))
            yield from _split(parts.instructions, outer + conditions)
        else:
            yield Instruction(operation, outer + conditions)


def _conditioned(
    gate: Gate, conditions: tuple[Any, ...], bits: dict[Any, int], fresh: Iterator[int]
) -> Iterator[Gate]:
    """The gate controlled by the wires that hold the outcomes."""
    read = sorted({m for value in conditions for m in value.measurements}, key=bits.__getitem__)
    if len(read) > _MOST_OUTCOMES:
        raise TooLargeError(
            f"`qfunc` conditions a gate on {len(read)} measurements at once, over the limit of "
            f"{_MOST_OUTCOMES}. Split the condition."
        )
    if not conditions:
        yield gate
        return
    controls, holds = [bits[m] for m in read], np.ones((2,) * len(read), np.int32)
    for value in conditions:
        axes = [read.index(m) for m in value.measurements]
        table = [bool(value.processing_fn(*seen)) for seen in np.ndindex((2,) * len(axes))]
        ordered = np.reshape(table, (2,) * len(axes)).transpose(np.argsort(axes))
        holds = holds * ordered.reshape([1 + (axis in axes) for axis in range(len(read))])
    summary: list[int] = []
    rows = holds.reshape(1, -1)
    while len(read) > _MOST_CONTROLS and controls:
        # Outcomes that leave the same condition on the rest need not be told apart.
        rows, classes = np.unique(rows.reshape(2 * len(rows), -1), axis=0, return_inverse=True)
        on = (*summary, controls.pop(0))
        summary = [next(fresh) for _ in range((len(rows) - 1).bit_length())]
        size = 2 ** (len(on) + len(summary))
        require_memory("A condition on many outcomes", size**2, remedy="Split the condition.")
        states = np.arange(size)
        images = states ^ np.resize(classes, 2 ** len(on))[states >> len(summary)]
        yield Gate((*on, *summary), np.eye(size, dtype=np.int32)[None, images])
    holds, wires = rows.ravel(), (*summary, *controls, *gate.wires)
    require_memory(
        f"A gate that depends on {len(read)} measurements",
        len(gate.entries) * 4 ** len(wires),
        remedy="Split the condition.",
    )
    entries = np.kron(np.diag(holds)[None], gate.entries)
    entries[0] += np.diag(np.repeat(1 - holds, gate.entries.shape[-1]))
    yield Gate(wires, entries)


def _all_entries(
    operations: Sequence[Any], clip: bool, reads_sample: Callable[[Any], bool]
) -> tuple[Array, Array, dict[int, np.ndarray]]:
    """The values, and where each operation's Kraus operators lie. Like gates are built together."""
    kinds = [(reads_sample(operation), _kind(operation)) for operation in operations]
    # A gate that is applied again with the very same numbers is built once.
    numbers = [[id(data) for data in each.data if is_unknown(data)] for each in operations]
    copies = group_by(range(len(kinds)), lambda i: (kinds[i], *numbers[i]))
    copies = [same for same in copies if not isinstance(operations[same[0]], qml.ops.MidMeasure)]
    groups = group_by(copies, lambda same: kinds[same[0]])
    groups.sort(key=lambda group: kinds[group[0][0]][0])
    require_memory(
        "The matrices of the circuit's gates",
        sum(4 ** len(operations[same[0]].wires) for group in groups for same in group),
        remedy="Use fewer wide gates.",
    )
    built = [_built([operations[same[0]] for same in group], clip) for group in groups]
    stacks = [values for values, _ in built]
    shared = sum(not kinds[group[0][0]][0] for group in groups)
    values, positions = store(CONSTANTS, stacks[:shared])
    sample_values, later = store(CONSTANTS[:0], stacks[shared:])
    positions += [entries + len(values) for entries in later]
    # A back end reads a gate's structure from the positions that stand for 0 and for 1.
    positions = [
        np.where(pattern < 2, pattern, entries[:, np.maximum(pattern - 2, 0)])
        for entries, (_, pattern) in zip(positions, built, strict=True)
    ]
    return (
        values,
        sample_values,
        {
            position: entries
            for group, together in zip(groups, positions, strict=True)
            for same, entries in zip(group, together, strict=True)
            for position in same
        },
    )


def _kind(operation: Any) -> Any:
    """Operations of one kind differ at most in their wires and in some traced numbers."""
    standard = type(operation).__module__.startswith(_STANDARD)
    if not standard or any(np.ndim(data) for data in operation.data):
        return id(operation)
    settings = [item for item in operation.hyperparameters.items() if item[0] not in _PLACEMENT]
    fixed = [None if is_unknown(data) else complex(data) for data in operation.data]
    return type(operation), len(operation.wires), repr([settings, fixed])


def _built(operations: list[Any], clip: bool) -> tuple[Array, np.ndarray]:
    """A row of values for each operation of one kind, and their positions, counted from 2."""
    first = operations[0]
    is_standard = _kind(first) != id(first) and not isinstance(first, qml.operation.Channel)
    if is_standard and has_traced_values(first) and (waves := waves_of(first)):
        return waves.values(operations), waves.positions[None]
    kraus = _kraus_stack(operations, clip)
    pattern = np.arange(2, 2 + kraus.size // len(kraus), dtype=np.int32).reshape(kraus.shape[1:])
    if not is_traced(kraus):
        pattern[kraus[0] == 0], pattern[kraus[0] == 1] = 0, 1
    return kraus.reshape(len(kraus), -1), pattern


def _kraus_stack(operations: list[Any], clip: bool) -> Array:
    """(operations, count, D, D), for operations of one kind."""
    first = operations[0]
    if not has_traced_values(first):
        return _concrete_kraus(first)[None]

    def build(*data: Array) -> Array:
        return _traced_kraus(qml.ops.functions.bind_new_parameters(first, data), clip)

    try:
        if _kind(first) == id(first):
            return _traced_kraus(_without_symbols(first), clip)[None]
        columns = zip(*(operation.data for operation in operations), strict=True)
        return jax.vmap(build)(*map(stack, columns))
    except (TypeError, NotImplementedError, jax.errors.JAXIndexError) as error:
        raise untraceable(first) from error


def _without_symbols(operation: Any) -> Any:
    if not any(map(is_symbolic, operation.data)):
        return operation
    return qml.ops.functions.bind_new_parameters(operation, list(map(to_array, operation.data)))


def prepared_state(operation: Any) -> Array:
    """The vector of a `StatePrep`, or NaN if it is further from unit norm than PennyLane allows."""
    state = jnp.ravel(_without_symbols(operation).state_vector()) + 0j
    return state * jnp.where(abs(jnp.vdot(state, state) - 1) < _TRACED_TOLERANCE, 1, jnp.nan)


def _concrete_kraus(operation: Any) -> np.ndarray:
    try:
        with jax.enable_x64(True), jax.core.eval_context():
            return kraus_of(operation)
    except TooLargeError:
        raise
    except ValueError as error:
        raise ValueError(
            f"`qfunc` gives no channel at these values, because of {operation.name} on wires "
            f"{list(operation.wires)}: {error}"
        ) from error


def _traced_kraus(operation: Any, clip: bool) -> Array:
    """PennyLane checks nothing under a trace, so here what is no channel becomes NaN."""
    if isinstance(operation, qml.QubitDensityMatrix):
        raise ValueError(
            "`qfunc` passes trainable values to QubitDensityMatrix. Prepare a purification with "
            "`qml.StatePrep` instead, and leave its extra wires out of `keep`."
        )
    if isinstance(operation, qml.StatePrep):
        # The wires are known to be in |0⟩, so one column is enough.
        kraus = jnp.reshape(operation.state_vector(), (1, -1, 1))
    elif isinstance(operation, qml.operation.Channel):
        data = [jnp.asarray(argument) for argument in operation.data]
        data = clipped(operation.name, data) if clip else data
        kraus = jnp.stack(operation.compute_kraus_matrices(*data, **operation.hyperparameters))
    else:
        kraus = with_traceable_powers(operation).matrix()[None]
        if _kind(operation) != id(operation):
            return kraus
    stacked = jax.lax.stop_gradient(kraus).reshape(-1, kraus.shape[-1])
    miss = abs(stacked.conj().T @ stacked - np.eye(kraus.shape[-1])).max()
    kraus = kraus * jnp.where(miss < _TRACED_TOLERANCE, 1, jnp.nan)
    return jnp.pad(kraus, ((0, 0), (0, 0), (0, kraus.shape[1] - kraus.shape[2])))
