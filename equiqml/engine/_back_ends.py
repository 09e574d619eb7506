"""A simulation as a function that NumPy can call and JAX can transform, on the best back end.

Values and derivatives of any order run on the compiled kernel where it serves, in any precision,
and else in plain JAX. On both, a `vmap` becomes more samples of one simulation.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from equiqml._core import Array, is_traced
from equiqml.engine._dual import OWN, SHARED, dual_of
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
    # The same for a derivative of that.
    again: tuple[int, ...] = ()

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


def _tangent_of(job: _Job, *arrays: Array) -> list[Array]:
    """The result's change, for changes of the `moving` arguments."""
    if not job.is_compiled:
        function, point = _in_some(functools.partial(_plain_forward, job), arrays[:3], job.moving)
        return jax.jvp(function, point, arrays[3:])[1]
    circuit = job.structure.with_values(arrays[0])
    tangents = zip(job.moving, arrays[3:], strict=True)
    dual = dual_of(circuit, arrays[1], arrays[2], job.readings, dict(tangents))
    doubled = _Job(Structure.of(dual.circuit), tuple(dual.readings), True, True)
    given = map(jnp.asarray, (dual.circuit.values, dual.sample_values, dual.vectors))
    return [dual.derivative(_forward.bind(*given, job=doubled)[0])]


def _curvature_of(job: _Job, *arrays: Array) -> list[Array]:
    """The change of `_backward`'s cotangents, for changes of the arguments `again`.

    Second derivatives are symmetric, so that is the cotangent of the change.
    """

    def change(*point: Array) -> list[Array]:
        return _tangent_of(job._replace(moving=job.again, again=()), *point, *arrays[4:])

    function, point = _in_some(change, arrays[:3], job.moving)
    return list(jax.vjp(function, *point)[1]([arrays[3]]))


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
        if name in ("backward", "curvature"):
            return [arrays[place] for place in job.moving]
        return [arrays[1].update(shape=(arrays[1].shape[0], job.width), weak_type=False)]

    def apply(*arrays: Array, job: _Job, on_cpu: bool = True) -> list[Array]:
        function = fast if fast and job.is_compiled and on_cpu else plain
        return [jnp.asarray(x, arrays[0].dtype) for x in function(job, *arrays)]

    def in_double_precision(*arguments: Any, job: _Job) -> Any:
        with jax.enable_x64(True):
            return mlir.lower_fun(apply)(*arguments, job=job)

    primitive.def_abstract_eval(shapes)
    primitive.def_impl(apply)
    mlir.register_lowering(primitive, mlir.lower_fun(functools.partial(apply, on_cpu=False)))
    ad.primitive_jvps[primitive] = functools.partial(_jvp, plain)
    batching.primitive_batchers[primitive] = functools.partial(_batched, primitive, plain)
    if fast:
        mlir.register_lowering(primitive, in_double_precision, platform="cpu")
    return primitive


def _changing(tangents: Sequence[Any]) -> tuple[tuple[int, ...], tuple[Array, ...]]:
    """The places of those that are not known to be zero, and those."""
    places = tuple(i for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero)
    return places, tuple(tangents[place] for place in places)


def _jvp(plain: Any, arrays: Sequence[Array], tangents: Sequence[Any], *, job: _Job) -> Any:
    places, changes = _changing(tangents)
    function, point = _in_some(functools.partial(plain, job), arrays, places)
    return jax.jvp(function, point, changes)


def _jvp_of_forward(arrays: Sequence[Array], tangents: Sequence[Any], *, job: _Job) -> Any:
    moving, changes = _changing(tangents)
    found = _forward.bind(*arrays, job=job)
    return found, _tangent.bind(*arrays, *changes, job=job._replace(moving=moving))


def _jvp_of_backward(arrays: Sequence[Array], tangents: Sequence[Any], *, job: _Job) -> Any:
    if not job.is_compiled:
        return _jvp(_plain_backward, arrays, tangents, job=job)
    (again, changes), terms = _changing(tangents[:3]), []
    if again:
        terms.append(_curvature.bind(*arrays, *changes, job=job._replace(again=again)))
    if type(tangents[3]) is not ad.Zero:
        terms.append(_backward.bind(*arrays[:3], tangents[3], job=job))
    sums = [functools.reduce(jnp.add, parts) for parts in zip(*terms, strict=True)]
    return _backward.bind(*arrays, job=job), sums


def _batched(
    primitive: Primitive, plain: Any, arrays: Sequence[Array], axes: Any, *, job: _Job
) -> Any:
    """A batch becomes more samples. Shared values that differ within it become the samples' own."""
    stays_shared = axes[0] is None and SHARED not in job.moving
    if primitive is _curvature or (primitive is _tangent and not stays_shared):
        found = jax.vmap(functools.partial(plain, job), tuple(axes))(*arrays)
        return found, [0] * len(found)
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    values, own, *rest = (
        batching.bdim_at_front(x, axis, size) for x, axis in zip(arrays, axes, strict=True)
    )
    rows, moved, inner = own.shape[1], 0, job
    if stays_shared:
        shared = arrays[0]
    else:
        moved = values.shape[1] - len(CONSTANTS)
        spread = jnp.broadcast_to(values[:, None, len(CONSTANTS) :], (size, rows, moved))
        own, shared = jnp.concatenate([spread, own], 2), jnp.asarray(CONSTANTS, values.dtype)
        inner = job._replace(moving=tuple(sorted({max(place, OWN) for place in job.moving})))
    flat = [x.reshape(size * rows, x.shape[2]) for x in (own, *rest)]
    if job.is_compiled or size * rows == 1:
        found = primitive.bind(shared, *flat, job=inner)
    else:
        found = plain(inner, shared, *flat)
    found = [x.reshape(size, rows, x.shape[1]) for x in found]
    if primitive is not _backward:
        return found, [0]
    slopes = dict(zip(inner.moving, found, strict=True))
    if OWN in slopes:
        slopes[SHARED] = jnp.pad(slopes[OWN][:, :, :moved].sum(1), ((0, 0), (len(CONSTANTS), 0)))
        slopes[OWN] = slopes[OWN][:, :, moved:]
    return [slopes[place] for place in job.moving], [0] * len(job.moving)


def _transposed(other: Any, fixed: int, cotangents: Sequence[Any], *arrays: Any, job: _Job) -> Any:
    """Of a primitive that is linear in all but the first `fixed` arguments."""
    job = job._replace(moving=job.again, again=job.moving) if job.again else job
    found = other.bind(*arrays[:fixed], *map(ad.instantiate_zeros, cotangents), job=job)
    pairs = zip(found, arrays[fixed:], strict=True)
    return [None] * fixed + [slope if ad.is_undefined_primal(x) else None for slope, x in pairs]


_forward = _primitive("forward", _plain_forward, _fast_forward)
_backward = _primitive("backward", _plain_backward, _fast_backward)
_tangent, _curvature = _primitive("tangent", _tangent_of), _primitive("curvature", _curvature_of)
ad.primitive_jvps.update({_forward: _jvp_of_forward, _backward: _jvp_of_backward})
ad.primitive_transposes[_tangent] = functools.partial(_transposed, _backward, 3)
ad.primitive_transposes[_backward] = functools.partial(_transposed, _tangent, 3)
ad.primitive_transposes[_curvature] = functools.partial(_transposed, _curvature, 4)
