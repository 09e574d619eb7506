"""Running a tape as a device does, also inside the user's own `vmap` or `grad`.

A device takes one concrete circuit at a time. So a batch is a loop, in which each circuit has shots
of its own, and a derivative is a sum of shifted circuits. PennyLane is loaded with this module, so
import it inside a function.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

from equiqml._core import Array, is_traced
from equiqml.engine._powers import has_traced_values
from equiqml.engine._recording import in_double_precision

Execute = Callable[[Any], Any]
WithNoise = Callable[[Any], tuple[Sequence[Any], Callable[[Any], Any]]]

_run = Primitive("equiqml_execution")
_run.multiple_results = True


def executed(tape: Any, execute: Execute) -> list[Array]:
    """The result of each measurement, where `execute` is given only concrete tapes."""
    if traced := [number for part in tape.circuit for number in _traced(part)]:
        return _run.bind(*traced, tape=tape, execute=execute)
    numbers = tape.get_parameters(trainable_only=False)
    operators = [*tape.operations, *(each.obs for each in tape.measurements)]
    # While JAX stages a function, even a constant is traced, and its result would be kept.
    if any(map(has_traced_values, operators)) or is_traced(jax.lax.neg(0)):
        _refuse()
    if any(qml.math.get_interface(n) == "autograd" and qml.math.in_backprop(n) for n in numbers):
        raise ValueError("Under shots or noise, take derivatives with `jax.grad`, not `qml.grad`.")
    return jax.tree.leaves(execute(tape.copy(operations=map(in_double_precision, tape.operations))))


def _refuse(*_: Any, **__: Any) -> Any:
    raise ValueError(
        "A device runs one concrete circuit at a time, but JAX still traces this one. Call the "
        "QNode outside `jax.checkpoint` and outside the branches of a batched `cond` or `switch`, "
        "and give no power a traced exponent."
    )


def _traced(part: Any) -> list[Array]:
    """Those of a gate or a measurement. Its pytree also has weights that its `data` lacks."""
    return list(filter(is_traced, jax.tree.leaves(_unconditioned(part))))


def _unconditioned(part: Any) -> Any:
    return _unconditioned(part.base) if isinstance(part, qml.ops.Conditional) else part


def _refilled(part: Any, numbers: Iterator[Array]) -> Any:
    if not _traced(part):
        return part
    with qml.QueuingManager.stop_recording():
        if isinstance(part, qml.ops.Conditional):
            return qml.ops.Conditional(part.meas_val, _refilled(part.base, numbers))
        return jax.tree.map(lambda leaf: next(numbers) if is_traced(leaf) else leaf, part)


def _with_numbers(tape: Any, numbers: Iterable[Array]) -> Any:
    left = iter(numbers)
    operations = [_refilled(gate, left) for gate in tape.operations]
    return type(tape)(operations, [_refilled(each, left) for each in tape.measurements], tape.shots)


def _concretely(*numbers: Array, tape: Any, execute: Execute) -> list[Array]:
    results = executed(_with_numbers(tape, map(np.asarray, numbers)), execute)
    return list(map(jnp.asarray, results))


def _one_by_one(numbers: Sequence[Array], axes: Any, **settings: Any) -> Any:
    size = next(x.shape[axis] for x, axis in zip(numbers, axes, strict=True) if axis is not None)
    columns = [batching.bdim_at_front(x, axis, size) for x, axis in zip(numbers, axes, strict=True)]
    rows = [_run.bind(*row, **settings) for row in zip(*columns, strict=True)]
    return [jnp.stack(results) for results in zip(*rows, strict=True)], [0] * len(rows[0])


def _by_shifts(numbers: Sequence[Array], tangents: Sequence[Any], **settings: Any) -> Any:
    tape, execute = settings["tape"], settings["execute"]
    moving = [i for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]
    owners = [(k, number) for k, part in enumerate(tape.circuit) for number in _traced(part)]
    rules = {i: _shift_rule(tape, *owners[i]) for i in moving}
    if opened := {owners[i][0] for i in moving if rules[i] is None}:

        def with_parts(*some: Array) -> list[Array]:
            given = dict(enumerate(numbers)) | dict(zip(moving, some, strict=True))
            current = _with_numbers(tape, given.values())
            gates = enumerate(current.operations)
            parts = [
                part for k, gate in gates for part in (_parts(gate) if k in opened else [gate])
            ]
            return executed(current.copy(operations=parts), execute)

        return jax.jvp(with_parts, [numbers[i] for i in moving], [tangents[i] for i in moving])
    results = _run.bind(*numbers, **settings)
    slopes = list(map(jnp.zeros_like, results))
    for i in moving:
        for weight, shift in rules[i]:
            shifted = _run.bind(*numbers[:i], numbers[i] + shift, *numbers[i + 1 :], **settings)
            slopes = [s + weight * r * tangents[i] for s, r in zip(slopes, shifted, strict=True)]
    return results, slopes


def _shift_rule(tape: Any, index: int, number: Array) -> Any:
    """Pairs of a weight and a shift, or None for a gate that must be decomposed first."""
    if index >= len(tape.operations):
        _refuse_shift("an observable's weights")
    if any(isinstance(each, qml.measurements.VarianceMP) for each in tape.measurements):
        _refuse_shift("a variance")
    gate = _unconditioned(tape.operations[index])
    angles = [id(each) for each in gate.data if not np.ndim(each) and not np.iscomplexobj(each)]
    traced = list(map(id, _traced(gate)))
    if len(angles) < len(gate.data) or any(angles.count(each) != 1 for each in traced):
        return None
    with contextlib.suppress(AttributeError, qml.exceptions.OperatorPropertyUndefined):
        found = _refilled(gate, itertools.repeat(1.0)).parameter_frequencies
        if len(found) == len(angles):
            own = tuple(found[angles.index(id(number))])
            return qml.gradients.generate_shift_rule(own).tolist() if own else []
    return None


def _parts(gate: Any) -> list[Any]:
    if not gate.has_decomposition or isinstance(gate, qml.QubitUnitary | qml.StatePrep):
        _refuse_shift(gate.name)
    return gate.decomposition()


def _refuse_shift(what: str) -> NoReturn:
    raise ValueError(
        f"A device takes a derivative by shifting angles, which does not serve {what}. Leave out "
        "`shots` and `noise` to bound the exact model."
    )


_run.def_impl(_concretely)
_run.def_abstract_eval(_refuse)
batching.primitive_batchers[_run] = _one_by_one
ad.primitive_jvps[_run] = _by_shifts
