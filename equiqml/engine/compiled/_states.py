"""The compiled back end as a function that NumPy can call and JAX can transform.

Values and gradients run on the kernel, in any precision and under `vmap`. Forward-mode and higher
derivatives are taken of the same function written in JAX.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from equiqml._core import Array, is_traced
from equiqml.engine._gates import CONSTANTS, GateList
from equiqml.engine._simulation import ReadEntry, final_states, read_entries
from equiqml.engine.compiled._launch import run_backward, run_forward
from equiqml.engine.compiled._routine import Routine, routine_of


def compiled_states(
    circuit: GateList, sample_values: Array, vectors: Array, readings: Sequence[ReadEntry] = ()
) -> Array:
    """(N, 2^n): the states on `circuit.outputs`, which must be all the wires.

    With `readings` it gives only those entries of the reduced states, and keeps no state.
    """
    routine = routine_of(circuit, sample_values.shape[1], tuple(readings))
    arrays = circuit.values, sample_values, vectors
    if not is_traced(arrays):
        return run_forward(routine, *arrays)[0]
    kind = jax.dtypes.canonicalize_dtype(complex)
    return _forward.bind(*(jnp.asarray(array, kind) for array in arrays), routine=routine)[0]


def _plain_forward(routine: Routine, values: Array, own: Array, vectors: Array) -> list[Array]:
    states = final_states(routine.circuit._replace(values=values), vectors, own)
    if not routine.readings:
        return [states]
    return [read_entries(states, routine.circuit.outputs, routine.readings)]


def _plain_tangent(routine: Routine, *arrays: Array) -> list[Array]:
    return jax.jvp(functools.partial(_plain_forward, routine), arrays[:3], arrays[3:])[1]


def _plain_backward(routine: Routine, *arrays: Array) -> list[Array]:
    return list(jax.vjp(functools.partial(_plain_forward, routine), *arrays[:3])[1]([arrays[3]]))


def _primitive(name: str, plain: Callable[..., list[Array]], fast: Any = None) -> Primitive:
    """From the shared values, the samples' values, the vectors and perhaps more to some arrays."""
    primitive = Primitive(f"equiqml_{name}")
    primitive.multiple_results = True

    def shapes(*arrays: Any, routine: Routine) -> list[Any]:
        result = arrays[1].update(shape=(arrays[1].shape[0], routine.width), weak_type=False)
        return list(arrays[:3]) if plain is _plain_backward else [result]

    def by(function: Callable[..., list[Array]]) -> Callable[..., list[Array]]:
        def apply(*arrays: Array, routine: Routine) -> list[Array]:
            return [jnp.asarray(x, arrays[0].dtype) for x in function(routine, *arrays)]

        return apply

    def in_double_precision(*arguments: Any, **parameters: Any) -> Any:
        with jax.enable_x64(True):
            return mlir.lower_fun(by(fast))(*arguments, **parameters)

    def jvp(arrays: Sequence[Array], tangents: Sequence[Any], *, routine: Routine) -> Any:
        tangents = tuple(map(ad.instantiate_zeros, tangents))
        if plain is not _plain_forward:
            return jax.jvp(functools.partial(plain, routine), tuple(arrays), tangents)
        found = primitive.bind(*arrays, routine=routine)
        return found, _tangent.bind(*arrays, *tangents, routine=routine)

    primitive.def_abstract_eval(shapes)
    primitive.def_impl(by(fast or plain))
    mlir.register_lowering(primitive, mlir.lower_fun(by(plain)))
    if fast:
        mlir.register_lowering(primitive, in_double_precision, platform="cpu")
    ad.primitive_jvps[primitive] = jvp
    batching.primitive_batchers[primitive] = functools.partial(_batched, primitive)
    return primitive


def _batched(primitive: Primitive, arrays: Sequence[Array], axes: Any, *, routine: Routine) -> Any:
    """A batch becomes more samples. Shared values that differ within it become the samples' own."""
    if primitive is _tangent:
        return jax.vmap(functools.partial(_plain_tangent, routine), tuple(axes))(*arrays), [0]
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    values, own, *rest = (
        batching.bdim_at_front(x, axis, size) for x, axis in zip(arrays, axes, strict=True)
    )
    rows, moved = own.shape[1], values.shape[1] - len(CONSTANTS)
    if primitive is _forward and axes[0] is None:
        shared = arrays[0]
    else:
        spread = jnp.broadcast_to(values[:, None, len(CONSTANTS) :], (size, rows, moved))
        own, shared = jnp.concatenate([spread, own], 2), jnp.asarray(CONSTANTS, values.dtype)
        circuit = routine.circuit._replace(values=CONSTANTS)
        routine = routine_of(circuit, own.shape[2], routine.readings)
    flat = [x.reshape(size * rows, x.shape[2]) for x in (own, *rest)]
    found = primitive.bind(shared, *flat, routine=routine)
    if primitive is _forward:
        return [found[0].reshape(size, rows, routine.width)], [0]
    own, vectors = (x.reshape(size, rows, x.shape[1]) for x in found[1:])
    values = jnp.pad(own[:, :, :moved].sum(1), ((0, 0), (len(CONSTANTS), 0)))
    return [values, own[:, :, moved:], vectors], [0, 0, 0]


def _transposed(cotangents: Sequence[Any], *arrays: Any, routine: Routine) -> list[Any]:
    found = _backward.bind(*arrays[:3], ad.instantiate_zeros(cotangents[0]), routine=routine)
    pairs = zip(found, arrays[3:], strict=True)
    return [None] * 3 + [slope if ad.is_undefined_primal(x) else None for slope, x in pairs]


_forward = _primitive("forward", _plain_forward, run_forward)
# It is linear in its last three arguments. A gradient never runs it, but only its transpose.
_tangent = _primitive("tangent", _plain_tangent)
_backward = _primitive("backward", _plain_backward, run_backward)
ad.primitive_transposes[_tangent] = _transposed
