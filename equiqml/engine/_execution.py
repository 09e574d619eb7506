"""Running a tape as a device does, also inside the user's own `vmap` or `grad`.

A device takes one concrete circuit at a time. So a batch is a loop, in which each circuit has shots
of its own, and a derivative is a sum of shifted circuits. PennyLane is loaded with this module, so
import it inside a function.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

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

_run = Primitive("equiqml_execution")
_run.multiple_results = True


def executed(tape: Any, execute: Execute) -> list[Array]:
    """The result of each measurement, where `execute` is given only concrete tapes."""
    numbers = tape.get_parameters(trainable_only=False)
    if places := tuple(place for place, number in enumerate(numbers) if is_traced(number)):
        return _run.bind(*(numbers[i] for i in places), tape=tape, places=places, execute=execute)
    if any(map(has_traced_values, [*tape.operations, *(each.obs for each in tape.measurements)])):
        _refuse()
    return jax.tree.leaves(execute(tape.copy(operations=map(in_double_precision, tape.operations))))


def _refuse(*_: Any, **__: Any) -> Any:
    raise ValueError(
        "A device runs one concrete circuit at a time, but JAX still traces this one. Call the "
        "QNode outside `jax.checkpoint`, and give no power a traced exponent."
    )


def _concretely(*numbers: Array, tape: Any, places: Sequence[int], execute: Execute) -> list[Array]:
    concrete = tape.bind_new_parameters([np.asarray(number) for number in numbers], places)
    return [jnp.asarray(result) for result in executed(concrete, execute)]


def _one_by_one(numbers: Sequence[Array], axes: Any, **settings: Any) -> Any:
    size = next(x.shape[axis] for x, axis in zip(numbers, axes, strict=True) if axis is not None)
    columns = [batching.bdim_at_front(x, axis, size) for x, axis in zip(numbers, axes, strict=True)]
    rows = [_run.bind(*row, **settings) for row in zip(*columns, strict=True)]
    return [jnp.stack(results) for results in zip(*rows, strict=True)], [0] * len(rows[0])


def _by_shifts(numbers: Sequence[Array], tangents: Sequence[Any], **settings: Any) -> Any:
    tape, places, execute = settings["tape"], settings["places"], settings["execute"]
    moving = [i for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]
    rules = {i: _shift_rule(tape, places[i]) for i in moving}
    if opened := {tape.par_info[places[i]]["op_idx"] for i in moving if rules[i] is None}:

        def with_parts(*some: Array) -> list[Array]:
            given = dict(enumerate(numbers)) | dict(zip(moving, some, strict=True))
            gates = enumerate(tape.bind_new_parameters([*given.values()], places).operations)
            parts = [part for i, g in gates for part in (g.decomposition() if i in opened else [g])]
            return executed(tape.copy(operations=parts), execute)

        return jax.jvp(with_parts, [numbers[i] for i in moving], [tangents[i] for i in moving])
    results = _run.bind(*numbers, **settings)
    slopes = list(map(jnp.zeros_like, results))
    for i in moving:
        for weight, shift in rules[i]:
            shifted = _run.bind(*numbers[:i], numbers[i] + shift, *numbers[i + 1 :], **settings)
            slopes = [s + weight * r * tangents[i] for s, r in zip(slopes, shifted, strict=True)]
    return results, slopes


def _shift_rule(tape: Any, place: int) -> Any:
    """Pairs of a weight and a shift, or None for a gate that must be decomposed first."""
    gate, index, position = (tape.par_info[place][key] for key in ("op", "op_idx", "p_idx"))
    is_mean = not any(isinstance(each, qml.measurements.VarianceMP) for each in tape.measurements)
    if is_mean and index < len(tape.operations):
        if not np.ndim(gate.data[position]):
            with contextlib.suppress(qml.exceptions.OperatorPropertyUndefined):
                frequencies = tuple(gate.parameter_frequencies[position])
                return qml.gradients.generate_shift_rule(frequencies).tolist()
        if gate.has_decomposition and not isinstance(gate, qml.QubitUnitary | qml.StatePrep):
            return None
    raise ValueError(
        f"A device takes a derivative by shifting angles, which serves neither {gate.name} here "
        "nor a variance. Leave out `shots` and `noise` to bound the exact model."
    )


_run.def_impl(_concretely)
_run.def_abstract_eval(_refuse)
batching.primitive_batchers[_run] = _one_by_one
ad.primitive_jvps[_run] = _by_shifts
