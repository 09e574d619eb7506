"""Calling a user's QNode through PennyLane itself: the reference, and the slow way to train.

PennyLane is loaded with this module, so import it inside a function.
"""

import dataclasses
import functools
import inspect
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import pennylane as qml
from jax.flatten_util import ravel_pytree

from equiqml._core import Array, double_precision
from equiqml.engine._lock import using_pennylane
from groups import warn

_STEP = 1e-6


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """A QNode without shots, and the name of the argument that takes a sample."""

    qnode: Any
    sample_name: str

    @classmethod
    def of(cls, qnode: Any, names: tuple[str, ...]) -> "Call":
        if not isinstance(qnode, qml.QNode):
            raise TypeError(
                f"`qnode` must be a QNode, but got {type(qnode).__name__}. Make one with "
                "`qml.QNode(function, qml.device('default.qubit'))`."
            )
        sample_name = _sample_name(inspect.signature(qnode.func), names)
        exact = qnode.update(interface="auto", diff_method="best")
        if qnode.shots:
            warn("The QNode's shots are not used, since a model's outputs are exact.")
            exact = qml.set_shots(exact.update(mcm_method=None), None)
        return cls(exact, sample_name)

    def apply(self, function: Callable[..., Any], params: dict, x: Any) -> Any:
        """`function`, given the QNode's arguments."""
        given = {**params, self.sample_name: x}
        listed = inspect.signature(self.qnode.func).parameters.values()
        leading = [given.pop(p.name, p.default) for p in listed if p.kind == p.POSITIONAL_ONLY]
        return function(*leading, **given)

    def tape(self, params: dict, x: Any) -> Any:
        """What the QNode applies and measures, after its transforms."""
        with using_pennylane():
            return self.apply(qml.workflow.construct_tape(self.qnode, level="user"), params, x)

    def concretely(self, function: Callable[[dict, Any], Any], params: dict, x: Any) -> Any:
        """`function(params, x)` in double precision, on the first kind of array that it takes."""
        errors = []
        with jax.enable_x64(True), jax.core.eval_context(), using_pennylane():
            for like in _interfaces("numpy"):
                try:
                    return function(*jax.tree.map(functools.partial(_copy, like), (params, x)))
                except (TypeError, AttributeError) as error:
                    errors.append(error)
        raise errors[0]

    def result(self, params: dict, x: Any) -> Array:
        """The QNode's outputs as one vector."""
        parts = jax.tree.leaves(self.apply(self.qnode, params, x))
        return qml.math.concatenate([qml.math.reshape(part, (-1,)) for part in parts])

    def outputs(self, params: dict, inputs: Array) -> np.ndarray:
        """(N, M), one sample at a time."""
        rows = np.array([np.asarray(self.concretely(self.result, params, x)) for x in inputs])
        return rows.real.astype(float)

    def traced_outputs(self, params: dict, inputs: Array, width: int) -> Array:
        """`outputs` under a JAX transformation, with its gradient in `params`."""
        point, _ = ravel_pytree(params)
        leaves, structure = jax.tree.flatten(params)
        shapes = [np.shape(leaf) for leaf in leaves]
        ends = np.cumsum([0, *map(math.prod, shapes)])

        def unravel(flat: Array) -> dict:
            parts = zip(ends, ends[1:], shapes, strict=False)
            return jax.tree.unflatten(
                structure, [flat[a:b].reshape(s) if s else flat[a] for a, b, s in parts]
            )

        def forward(flat: Array, rows: Array) -> tuple[Array, Any]:
            run = lambda flat, rows: self.outputs(unravel(flat), rows)  # noqa: E731
            return _on_host(run, (len(rows), width), flat, rows), (flat, rows)

        def backward(kept: Any, weights: Array) -> tuple[Array, None]:
            flat, rows = kept
            run = functools.partial(self._gradient, unravel)
            return _on_host(run, flat.shape, flat, rows, weights), None

        evaluate = jax.custom_vjp(lambda flat, rows: forward(flat, rows)[0])
        evaluate.defvjp(forward, backward)
        return evaluate(point, jax.numpy.asarray(inputs))

    def _gradient(self, unravel: Any, flat: Array, inputs: Array, weights: Array) -> Array:
        """Of Σ weights · outputs, by PennyLane's own derivative or else by central differences."""

        def total(point: Array, like: str) -> Array:
            return sum(
                qml.math.sum(self.result(unravel(point), _copy(like, x)) * _copy(like, row))
                for x, row in zip(inputs, weights, strict=True)
            )

        for like in _interfaces("autograd"):
            point = qml.math.array(flat, like=like)
            if like != "jax":
                point.requires_grad = True
            try:
                with jax.enable_x64(True):
                    slope = qml.math.grad(functools.partial(total, like=like))(point)
            except Exception:  # each interface has its own ways to refuse another's functions
                continue
            if np.isfinite(slope := np.asarray(slope)).all():
                return slope
        sides = [
            [(self.outputs(unravel(flat + s * step), inputs) * weights).sum() for s in (1, -1)]
            for step in _STEP * np.eye(len(flat))
        ]
        return np.array(sides) @ [1, -1] / (2 * _STEP)


def _sample_name(signature: inspect.Signature, names: tuple[str, ...]) -> str:
    listed = signature.parameters.values()
    named = {p.name: p.default for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    unknown = [name for name in names if name not in named]
    if unknown and not any(p.kind == p.VAR_KEYWORD for p in listed):
        raise ValueError(f"`params` names {unknown}, but the QNode's arguments are {list(named)}.")
    rest = {name: default for name, default in named.items() if name not in names}
    required = [name for name, default in rest.items() if default is inspect.Parameter.empty]
    left = required or [name for name, default in rest.items() if default is None]
    if len(left) != 1:
        raise ValueError(
            f"One required argument of the QNode must be left to take a sample, but `params` "
            f"leaves {left or 'none'}. Name every trained argument, and give the others defaults."
        )
    return left[0]


def _interfaces(first: str) -> Iterator[str]:
    yield from (first, "jax")
    if "torch" in sys.modules:
        yield "torch"


def _copy(like: str, value: Any) -> Array:
    """A copy, since a QNode may write to its arguments. Only trained values need autograd."""
    array = np.array(value)
    array = array.astype(float) if array.dtype.kind == "f" else array
    return array[()] if like in ("numpy", "autograd") else qml.math.array(array, like=like)


def _on_host(function: Callable[..., Array], shape: tuple[int, ...], *arrays: Array) -> Array:
    """Call back into Python. Arrays travel as bytes, which no thread's precision can round."""
    dtype, kinds = arrays[0].dtype, [(array.dtype, array.shape) for array in arrays]

    def run(*raw: Array) -> np.ndarray:
        given = [np.asarray(r).view(d).reshape(s) for r, (d, s) in zip(raw, kinds, strict=True)]
        return np.ascontiguousarray(double_precision(function)(*given), dtype).ravel().view("u1")

    size = jax.ShapeDtypeStruct((math.prod(shape) * dtype.itemsize,), np.uint8)
    raw = [array.ravel().view(np.uint8) for array in arrays]
    return jax.pure_callback(run, size, *raw, vmap_method="sequential").view(dtype).reshape(shape)
