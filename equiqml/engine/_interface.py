"""A recorded circuit's input and output wires, and the rules that every reader holds it to.

PennyLane is loaded with this module, so import it inside a function.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pennylane as qml
from pennylane import measurements as mp

from equiqml.engine._labels import Wires, read_labels, wires_of
from equiqml.engine._recording import MEASUREMENTS, Instruction, Recording
from groups import ModelWarning, warn

_READS_BITS = (mp.ProbabilityMP, mp.SampleMP, mp.CountsMP, mp.ExpectationMP, mp.StateMP)


def end_wires(
    recording: Recording, wires: Any, keep: Any, *, is_read: bool = False, strict: bool = True
) -> tuple[Wires, Wires]:
    """The input and output wires. What would make the reading differ from the circuit is reported.

    Args:
        recording: What the function did.
        wires: The user's input wires.
        keep: The user's output wires, or None.
        is_read: Whether a model reads the output, so that returned measurements choose it.
        strict: False only warns of a preparation on wires in use, if its gates can be applied.
    """
    used = {wire for instruction in recording.instructions for wire in instruction.wires}
    inputs = read_labels("wires", wires, used)
    outputs = inputs if keep is None else read_labels("keep", keep, used.union(inputs))
    check_preparations(recording, inputs, strict)
    remarks = list(recording.remarks)
    if recording.measurements:
        read = _read_wires(recording, outputs)
        returns = f"`qfunc` returns {', '.join(map(str, recording.measurements))}"
        if keep is None and is_read:
            if read is None:
                raise ValueError(
                    f"{returns}, but a model reads output wires in the computational basis. Rotate "
                    "the observable onto a wire and return `qml.probs` of it, or pass `keep`."
                )
            outputs = read
        if keep is None:
            agrees = read == outputs
        elif is_read:
            # Outcome b is class b mod K, so it is the last wires that are read.
            agrees = read is not None and read == outputs[-len(read) :]
        else:
            agrees = all(set(wires_of(each)) <= set(outputs) for each in recording.measurements)
        if not agrees:
            remarks.append(
                f"{returns}, which is not used: the output is the state of wires {list(outputs)}. "
                "Return nothing or `qml.state()`, or make the output wires those that are measured."
            )
    remarks += itertools.islice(_wiring_slips(recording, used, inputs, outputs), 1)
    for remark in remarks:
        warn(remark, ModelWarning)
    return inputs, outputs


def check_preparations(recording: Recording, inputs: Wires, strict: bool | None = None) -> None:
    """A state is prepared only on fresh or reset wires. With `strict` unset, none warns."""
    occupied, done = set(inputs), 0
    for position, operation, wires, is_direct in recording.preparations:
        for instruction in recording.instructions[done:position]:
            occupied.update(instruction.wires)
            if getattr(instruction.operation, "reset", False):
                occupied.difference_update(instruction.wires)
        done = position
        if held := [wire for wire in wires if wire in occupied]:
            message = (
                f"`qfunc` applies {operation.name} to wires {held}, which already hold a state. "
                "Prepare fresh or reset wires only, and leave the data's encoding out."
            )
            # A density matrix does replace the state. The others would only rotate it.
            replaces = isinstance(operation, qml.QubitDensityMatrix)
            if isinstance(operation, qml.StatePrep) or (strict and is_direct and not replaces):
                raise ValueError(message)
            if strict is not None:
                warn(message, ModelWarning)


def _read_wires(recording: Recording, default: Wires) -> Wires | None:
    """The wires whose bits give the returned measurements, or None if no wires' bits do."""
    read: list[Any] = []
    for each in recording.measurements:
        in_basis = each.obs is None or isinstance(each.obs, qml.Z)
        if not (isinstance(each, _READS_BITS) and in_basis and each.mv is None):
            return None
        everything = () if isinstance(each, mp.StateMP) else recording.device_wires
        read += wires_of(each) or everything or default
    return tuple(dict.fromkeys(read))


def _wiring_slips(recording: Recording, used: set, inputs: Wires, outputs: Wires) -> Iterator[str]:
    """Signs that the gates and the arguments mean the same wires by different labels."""
    named = {*inputs, *outputs}
    spellings: dict[str, Any] = {}
    for wire in (*inputs, *outputs, *used):
        pair = {spellings.setdefault(str(wire), wire), wire}
        if len(pair) == 2 and not (pair <= set(inputs) or pair <= named & used):
            first, second = sorted(map(repr, pair))
            yield f"The labels {first} and {second} are two different wires. Use one spelling."
    gates = recording.instructions
    lost = outside_cone(reversed(gates), outputs)
    if not used.isdisjoint(inputs):
        # Discarding what was done to an input is ordinary.
        unfed = set(map(id, outside_cone(gates, inputs)))
        lost = [gate for gate in lost if id(gate) in unfed and not used.issuperset(inputs)]
    if lost:
        yield (
            f"`qfunc` applies {lost[-1].operation.name} to wires {list(lost[-1].wires)}, which can "
            f"never reach the output {list(outputs)}, and no gate to the input wires "
            f"{[wire for wire in inputs if wire not in used]}. Check the labels of the wires."
        )
    blank = [wire for wire in outputs if wire not in {*inputs, *used, *recording.mentioned}]
    if blank and not used.issubset(outputs):
        yield (
            f"The output wires {blank} are neither inputs nor used by `qfunc`, so they are always "
            "|0⟩. Check their labels, or apply `qml.Identity` to them if that is meant."
        )


def outside_cone(
    instructions: Iterable[Instruction], start: Wires, sources: Iterable[Instruction] = ()
) -> list[Instruction]:
    """The instructions that no chain of wires and outcomes, in this order, links to a start."""
    reached, starts, outside = set(start), set(map(id, sources)), []
    for instruction in instructions:
        operation, conditions = instruction
        links = {*instruction.wires, *(m for value in conditions for m in value.measurements)}
        if isinstance(operation, MEASUREMENTS):
            links.add(operation)
        if reached.isdisjoint(links) and id(instruction) not in starts:
            outside.append(instruction)
        else:
            reached |= links
    return outside
