"""A function that JAX cannot trace, run one sample at a time under a JAX transformation.

PennyLane is loaded with this module, so import it inside a function.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from equiqml._core import Array, double_precision
from equiqml.engine._lock import using_pennylane
from equiqml.engine._qnode_call import Call, copy_as, interfaces

_STEP = 1e-6


def outputs_on_host(call: Call, params: dict, inputs: Array, width: int) -> Array:
    """(N, `width`), with its gradient in the parameters and in the samples."""
    leaves, structure = jax.tree.flatten(params)
    shapes = [np.shape(leaf) for leaf in leaves]
    ends = np.cumsum([0, *map(math.prod, shapes)])

    def unravel(flat: Array) -> dict:
        parts = zip(ends, ends[1:], shapes, strict=False)
        return jax.tree.unflatten(
            structure, [flat[a:b].reshape(s) if s else flat[a] for a, b, s in parts]
        )

    def evaluate(flat: Array, rows: Array) -> Array:
        like = jax.ShapeDtypeStruct((len(rows), width), flat.dtype)
        return _on_host(lambda flat, rows: call.outputs(unravel(flat), rows), like, flat, rows)

    def in_params(flat: Array, rows: Array, weights: Array) -> Array:
        return _slope(
            call, lambda point, copy: [(unravel(point), copy(x)) for x in rows], flat, weights
        )

    def in_samples(flat: Array, rows: Array, weights: Array) -> Array:
        def arguments(x: Array, copy: Any) -> list[tuple[dict, Array]]:
            return [(jax.tree.map(copy, unravel(flat)), x)]

        return np.array(
            [_slope(call, arguments, x, w[None]) for x, w in zip(rows, weights, strict=True)]
        )

    def forward(*given: Any) -> tuple[Array, Any]:
        arrays = [each.value for each in given]
        return evaluate(*arrays), (arrays, [() if each.perturbed else None for each in given])

    def backward(kept: Any, weights: Array) -> tuple[Array, ...]:
        arrays, wanted = kept
        return tuple(
            None if is_wanted is None else _on_host(slope, array, *arrays, weights)
            for slope, array, is_wanted in zip((in_params, in_samples), arrays, wanted, strict=True)
        )

    function = jax.custom_vjp(evaluate)
    function.defvjp(forward, backward, symbolic_zeros=True)
    return function(jnp.concatenate(list(map(jnp.ravel, leaves))), jnp.asarray(inputs))


def _slope(call: Call, arguments: Callable[..., list], point: Array, weights: Array) -> Array:
    """Of Σ weights · outputs at `point`, by PennyLane's derivative or by central differences.

    `arguments(point, copy)` gives the parameters and the sample for each row of `weights`.
    """

    def total(point: Array, like: str) -> Array:
        copy = functools.partial(copy_as, "numpy" if like == "autograd" else like)
        terms = zip(arguments(point, copy), weights, strict=True)
        return sum(qml.math.sum(call.result(*given) * copy(row)) for given, row in terms)

    # The interfaces differ in what they call the gradient in a complex number.
    for like in interfaces("autograd", "jax") if np.isrealobj(point) else ():
        start = qml.math.array(point, like=like)
        if like != "jax":
            start.requires_grad = True
        try:
            with using_pennylane(), jax.enable_x64(True), jax.disable_jit(not call.is_qnode):
                slope = qml.math.grad(functools.partial(total, like=like))(start)
        except Exception:  # each interface has its own ways to refuse another's functions
            continue
        if np.isfinite(slope := np.asarray(slope)).all():
            return slope

    def value(point: Array) -> float:
        rows = [
            call.outputs(params, np.asarray(x)[None])[0] for params, x in arguments(point, np.array)
        ]
        return (np.array(rows) * weights).sum()

    steps = _STEP * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [
        sum(
            np.conj(way) * (value(point + way * step) - value(point - way * step))
            for way in ([1] if np.isrealobj(point) else [1, 1j])
        )
        for step in steps
    ]
    return np.reshape(slopes, point.shape) / (2 * _STEP)


def _on_host(function: Callable[..., Array], like: Any, *arrays: Array) -> Array:
    """Call back into Python. Arrays travel as bytes, which no thread's precision can round."""
    kinds = [(array.dtype, array.shape) for array in arrays]
    dtype, shape = like.dtype, like.shape

    def run(*raw: Array) -> np.ndarray:
        given = [np.asarray(r).view(d).reshape(s) for r, (d, s) in zip(raw, kinds, strict=True)]
        return np.ascontiguousarray(double_precision(function)(*given), dtype).ravel().view("u1")

    size = jax.ShapeDtypeStruct((math.prod(shape) * dtype.itemsize,), np.uint8)
    raw = [array.ravel().view(np.uint8) for array in arrays]
    return jax.pure_callback(run, size, *raw, vmap_method="sequential").view(dtype).reshape(shape)
