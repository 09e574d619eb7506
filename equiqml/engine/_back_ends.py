"""A simulation as a function that NumPy can call and JAX can transform, on the best back end.

Values and gradients run on the compiled kernel where it serves, in any precision. Forward-mode and
higher derivatives run in plain JAX. On both, a `vmap` becomes more samples of one simulation.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from equiqml._core import Array, is_traced
from equiqml.engine._gates import CONSTANTS, GateList, Structure
from equiqml.engine._sample_states import ReadEntry, final_states, final_traces, read_entries
from equiqml.engine.compiled._handler import knows_xla
from equiqml.engine.compiled._launch import run_backward, run_forward
from equiqml.engine.compiled._routine import routine_of

# Past this many wires a gate is faster as a product of whole matrices.
_WIDEST_COMPILED_GATE = 6


class _Job(NamedTuple):
    """What `simulated` is asked for, without the values."""

    structure: Structure
    readings: tuple[ReadEntry, ...]
    is_pure: bool
    is_compiled: bool
    # For a derivative, the places of the arguments that it is taken in.
    moving: tuple[int, ...] = ()

    @property
    def width(self) -> int:
        return len(self.readings) or (2 if self.is_pure else 4) ** len(self.structure.outputs)


def simulated(
    circuit: GateList,
    sample_values: Array,
    vectors: Array,
    readings: Sequence[ReadEntry] = (),
    *,
    is_pure: bool = True,
) -> Array:
    """`final_states`, or only some `readings` of them; or, unless it is pure, `final_traces`."""
    is_compiled = is_pure and suits_kernel(circuit, sample_values, vectors)
    job = _Job(Structure.of(circuit), tuple(readings), is_pure, is_compiled)
    arrays = circuit.values, sample_values, vectors
    if not is_traced(arrays):
        return (_fast_forward if is_compiled else _plain_forward)(job, *arrays)[0]
    # A lone sample is probably one of a `vmap`, which only the primitive can see.
    if not is_compiled and len(vectors) > 1:
        return _plain_forward(job, *arrays)[0]
    kind = jax.dtypes.canonicalize_dtype(complex)
    return _forward.bind(*(jnp.asarray(array, kind) for array in arrays), job=job)[0]


def suits_kernel(circuit: GateList, sample_values: Array, vectors: Array) -> bool:
    """For a circuit of unitary gates."""
    if any(len(gate.wires) > _WIDEST_COMPILED_GATE for gate in circuit.gates):
        return False
    if is_traced(circuit.values, sample_values, vectors):
        return jax.default_backend() == "cpu" and knows_xla()
    return len(vectors) > 1  # for one sample, NumPy is done before the kernel is compiled


def _on_kernel(run: Callable[..., list[Array]], job: _Job, *arrays: Array) -> list[Array]:
    return run(routine_of(job.structure, len(arrays[0]), arrays[1].shape[1], job.readings), *arrays)


def _fast_forward(job: _Job, *arrays: Array) -> list[Array]:
    return _on_kernel(run_forward, job, *arrays)


def _fast_backward(job: _Job, *arrays: Array) -> list[Array]:
    found = _on_kernel(run_backward, job, *arrays)
    return [found[place] for place in job.moving]


def _plain_forward(job: _Job, values: Array, own: Array, vectors: Array) -> list[Array]:
    circuit = job.structure.with_values(values)
    if not job.is_pure:
        return [final_traces(circuit, vectors, own) + 0j]
    states = final_states(circuit, vectors, own)
    return [read_entries(states, circuit.outputs, job.readings) if job.readings else states]


def _plain_tangent(job: _Job, *arrays: Array) -> list[Array]:
    function, point = _in_some(functools.partial(_plain_forward, job), arrays[:3], job.moving)
    return jax.jvp(function, point, arrays[3:])[1]


def _plain_backward(job: _Job, *arrays: Array) -> list[Array]:
    function, point = _in_some(functools.partial(_plain_forward, job), arrays[:3], job.moving)
    return list(jax.vjp(function, *point)[1]([arrays[3]]))


def _in_some(function: Callable[..., Any], arrays: Sequence[Array], places: Sequence[int]) -> Any:
    """The function of the arguments at these places alone, and those arguments."""

    def partial(*some: Array) -> Any:
        given = dict(zip(places, some, strict=True))
        return function(*(given.get(place, array) for place, array in enumerate(arrays)))

    return partial, tuple(arrays[place] for place in places)


def _primitive(name: str, plain: Callable[..., list[Array]], fast: Any = None) -> Primitive:
    """From the shared values, the samples' values, the vectors and perhaps more to some arrays."""
    primitive = Primitive(f"equiqml_{name}")
    primitive.multiple_results = True

    def shapes(*arrays: Any, job: _Job) -> list[Any]:
        result = arrays[1].update(shape=(arrays[1].shape[0], job.width), weak_type=False)
        return [arrays[place] for place in job.moving] if plain is _plain_backward else [result]

    def apply(*arrays: Array, job: _Job, on_cpu: bool = True) -> list[Array]:
        function = fast if fast and job.is_compiled and on_cpu else plain
        return [jnp.asarray(x, arrays[0].dtype) for x in function(job, *arrays)]

    def in_double_precision(*arguments: Any, job: _Job) -> Any:
        with jax.enable_x64(True):
            return mlir.lower_fun(apply)(*arguments, job=job)

    def jvp(arrays: Sequence[Array], tangents: Sequence[Any], *, job: _Job) -> Any:
        moving = tuple(i for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero)
        tangents = tuple(tangents[place] for place in moving)
        if plain is not _plain_forward:
            function, point = _in_some(functools.partial(plain, job), arrays, moving)
            return jax.jvp(function, point, tangents)
        found = primitive.bind(*arrays, job=job)
        return found, _tangent.bind(*arrays, *tangents, job=job._replace(moving=moving))

    primitive.def_abstract_eval(shapes)
    primitive.def_impl(apply)
    mlir.register_lowering(primitive, mlir.lower_fun(functools.partial(apply, on_cpu=False)))
    if fast:
        mlir.register_lowering(primitive, in_double_precision, platform="cpu")
    ad.primitive_jvps[primitive] = jvp
    batching.primitive_batchers[primitive] = functools.partial(_batched, primitive)
    return primitive


def _batched(primitive: Primitive, arrays: Sequence[Array], axes: Any, *, job: _Job) -> Any:
    """A batch becomes more samples. Shared values that differ within it become the samples' own."""
    if primitive is _tangent:
        return jax.vmap(functools.partial(_plain_tangent, job), tuple(axes))(*arrays), [0]
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    values, own, *rest = (
        batching.bdim_at_front(x, axis, size) for x, axis in zip(arrays, axes, strict=True)
    )
    rows, moved, inner = own.shape[1], 0, job
    if axes[0] is None and 0 not in job.moving:
        shared = arrays[0]
    else:
        moved = values.shape[1] - len(CONSTANTS)
        spread = jnp.broadcast_to(values[:, None, len(CONSTANTS) :], (size, rows, moved))
        own, shared = jnp.concatenate([spread, own], 2), jnp.asarray(CONSTANTS, values.dtype)
        inner = job._replace(moving=tuple(sorted({max(place, 1) for place in job.moving})))
    flat = [x.reshape(size * rows, x.shape[2]) for x in (own, *rest)]
    if job.is_compiled or size * rows == 1:
        found = primitive.bind(shared, *flat, job=inner)
    else:
        found = (_plain_forward if primitive is _forward else _plain_backward)(inner, shared, *flat)
    found = [x.reshape(size, rows, x.shape[1]) for x in found]
    if primitive is _forward:
        return found, [0]
    slopes = dict(zip(inner.moving, found, strict=True))
    if 1 in slopes:
        slopes[0] = jnp.pad(slopes[1][:, :, :moved].sum(1), ((0, 0), (len(CONSTANTS), 0)))
        slopes[1] = slopes[1][:, :, moved:]
    return [slopes[place] for place in job.moving], [0] * len(job.moving)


def _transposed(cotangents: Sequence[Any], *arrays: Any, job: _Job) -> list[Any]:
    found = _backward.bind(*arrays[:3], ad.instantiate_zeros(cotangents[0]), job=job)
    pairs = zip(found, arrays[3:], strict=True)
    return [None] * 3 + [slope if ad.is_undefined_primal(x) else None for slope, x in pairs]


_forward = _primitive("forward", _plain_forward, _fast_forward)
# It is linear in the arguments after the third. A gradient never runs it, but only its transpose.
_tangent = _primitive("tangent", _plain_tangent)
_backward = _primitive("backward", _plain_backward, _fast_backward)
ad.primitive_transposes[_tangent] = _transposed
