"""Applying the rules of a PennyLane `NoiseModel`, so that none is dropped for a gate's name."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from equiqml import engine

_STANDARD = ("pennylane.ops.qubit.", "pennylane.ops.op_math.controlled_ops")
# A user's condition may ask for small, large or negative angles.
_ANGLES = (1.0, 0.0, 10.0, -10.0)


def check_noise(noise: Any) -> Any:
    if noise is None:
        return None
    if not hasattr(noise, "meas_map"):
        raise TypeError(
            f"`noise` must be a pennylane.NoiseModel, but got {type(noise).__name__}. "
            "`qml.from_qiskit_noise` converts Qiskit's, though without its readout errors."
        )
    for rule in noise.model_map:
        # PennyLane puts None for a name that it does not know.
        if any(name is None for name in jax.tree.leaves(_names(rule), lambda node: node is None)):
            raise ValueError(
                f"The rule {rule} of `noise` names a gate that PennyLane does not have. Use its "
                "classes, as in `qml.noise.op_eq(qml.CNOT)`."
            )
    return noise


def with_gate_noise(gates: Sequence[Any], noise: Any) -> list[Any]:
    """The gates with their noise, as from `qml.add_noise`. `Rot` and `U3` count as one gate."""

    with engine.using_pennylane():
        noisy = [_with_noise(gate, noise) for gate in gates]
        touched = {len(gate.wires) for gate, found in zip(gates, noisy, strict=True) if found}
        names = {gate.name for gate in gates}
        spared = (each for each in gates if each.has_matrix and len(each.wires) not in touched)
        for gate in {each.wires: each for each in spared}.values():
            others = (each for each in _touched_gates(noise, gate.wires) if each.name not in names)
            if other := next(others, None):
                raise ValueError(
                    f"`noise` has a rule for {other.name}, but none for {gate.name} or any other "
                    f"gate of this circuit on {len(gate.wires)} wire{'s' * (len(gate.wires) > 1)}, "
                    f"so that noise would be left out. Name {gate.name} in a rule, with the noise "
                    "of the gates that it takes on your device."
                )
        for rule in noise.model_map:
            for condition in _own_conditions(rule):
                _require_match(condition, gates)
    return [each for gate, found in zip(gates, noisy, strict=True) for each in found or [gate]]


def readout_noise(spellings: Sequence[Any], noise: Any) -> list[Any]:
    """What precedes a readout, for the first of these equivalent measurements that a rule names."""
    import pennylane as qml

    for measurement in spellings:
        rules = [add for applies, add in noise.meas_map.items() if applies(measurement)]
        if rules:
            added = (qml.tape.make_qscript(add)(measurement, **noise.metadata) for add in rules)
            return [operation for script in added for operation in script.operations]
    if noise.meas_map:
        raise ValueError(
            f"The readout noise in `noise` applies to none of {', '.join(map(str, spellings))}, so "
            "it would be left out."
        )
    return []


def require_reach(noise: Any, wires: Sequence[Any]) -> None:
    """Refuse rules that are for no gate on one or two of these wires."""

    places = itertools.chain.from_iterable(itertools.permutations(wires, size) for size in (1, 2))
    with engine.using_pennylane():
        if len(wires) < 2 or any(next(_touched_gates(noise, on), None) for on in places):
            return
    raise ValueError(
        f"No rule of `noise` applies to a gate on the circuit's wires, {list(wires)!s:.60}, so "
        "it would be left out."
    )


def _own_conditions(rule: Any) -> list[Any]:
    """The parts of a rule that are functions of the user's, whose names cannot be read."""
    if parts := getattr(rule, "operands", None):
        return [each for part in parts for each in _own_conditions(part)]
    return [] if type(rule).__module__.startswith("pennylane.noise") else [rule]


def _require_match(condition: Any, gates: Sequence[Any]) -> None:
    """Refuse one that holds for no gate. One for a gate that only other circuits have may stay."""
    wires = list(dict.fromkeys(wire for gate in gates for wire in gate.wires))
    row = list(dict.fromkeys([*wires, 0, 1, 2]))
    places = [row[:1], row[:2], row[:3], *([wire] for wire in wires), *itertools.pairwise(row)]
    others = (each for on in places for angle in _ANGLES for each in _standard_gates(on, angle))
    for gate in itertools.chain(gates, others):
        # It may read what only some gates have.
        with contextlib.suppress(LookupError, AttributeError, TypeError, ValueError):
            if _spelling(gate, condition) is not None:
                return
    raise ValueError(
        f"The condition {condition} of `noise` holds for no gate on the circuit's wires, so its "
        "noise would be left out. Use PennyLane's names, as in `qml.noise.op_eq(qml.U3)`, or drop "
        f"the rule. This circuit has {', '.join(sorted({gate.name for gate in gates}))}."
    )


def _with_noise(gate: Any, noise: Any) -> list[Any]:
    """Empty if no rule applies. A rule's noise follows the gate, unless it places the gate."""
    import pennylane as qml

    found: list[Any] = []
    for applies, add in noise.model_map.items():
        if (named := _spelling(gate, applies)) is not None:
            added = qml.tape.make_qscript(add)(named, **noise.metadata).operations
            at = next((i for i, each in enumerate(added) if qml.equal(each, named)), -1)
            found = [*added[: max(at, 0)], *(found or [gate]), *added[at + 1 :]]
    return found


def _spelling(gate: Any, applies: Any) -> Any:
    """The gate under a name for which the rule holds, or None."""
    import pennylane as qml

    if applies(gate):
        return gate
    if gate.name == "Rot":
        twin = qml.U3(*(gate.data[i] for i in (1, 2, 0)), gate.wires)
    elif gate.name == "U3":
        twin = qml.Rot(*(gate.data[i] for i in (2, 0, 1)), gate.wires)
    else:
        return None
    return twin if _singles_out(applies, twin) else None


def _singles_out(applies: Any, gate: Any) -> bool:
    """Whether the rule holds for this gate by its name, and not for want of another name."""
    import pennylane as qml

    nameless = qml.operation.Operation(*gate.data, wires=gate.wires)
    # A user's own condition may read what only the circuit's gates have.
    with contextlib.suppress(LookupError, AttributeError):
        return bool(applies(gate)) and not applies(nameless)
    return False


def _touched_gates(noise: Any, wires: Sequence[Any]) -> Iterator[Any]:
    """Those of PennyLane's standard gates on these wires that a rule names."""
    gates = _standard_gates(wires, _ANGLES[0])
    return (gate for gate in gates if any(_singles_out(rule, gate) for rule in noise.model_map))


def _standard_gates(wires: Sequence[Any], angle: float) -> list[Any]:
    import pennylane as qml

    gates = [qml.QubitUnitary(np.eye(2 ** len(wires)), wires)] if len(wires) <= 2 else []
    gates += [qml.Identity(wires)] if len(wires) == 1 else []
    for kind in vars(qml.ops).values():
        is_gate = isinstance(kind, type) and issubclass(kind, qml.operation.Operation)
        if not is_gate or issubclass(kind, qml.operation.Channel) or kind.num_wires != len(wires):
            continue
        count = kind.num_params
        if isinstance(count, int) and kind.__module__.startswith(_STANDARD):
            gates.append(kind(*[angle] * count, wires=list(wires)))
    return gates


def _names(rule: Any) -> list[Any]:
    parts = getattr(rule, "operands", None)
    return list(map(_names, parts)) if parts else [getattr(rule, "condition", None) or ()]
