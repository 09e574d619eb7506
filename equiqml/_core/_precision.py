"""One formula, two precisions: float64 NumPy on concrete values, the caller's JAX when traced."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

# A NumPy array, or a JAX one under a transformation.
Array: TypeAlias = Any

P = ParamSpec("P")
T = TypeVar("T")


def is_traced(*trees: Any) -> bool:
    """Whether any leaf is being traced by `jax.jit`, `grad` or `vmap`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Any) -> Any:
    """`jax.numpy` if any leaf is traced, else NumPy, which needs no compilation."""
    return jnp if is_traced(*trees) else np


def widen(array: Any) -> Array:
    """A concrete array as NumPy float64 or complex128. A traced one keeps its precision."""
    if isinstance(array, jax.core.Tracer):
        return array
    array = np.asarray(array)
    return array.astype(np.promote_types(array.dtype, np.float64), copy=False)


def widen_leaves(tree: T) -> T:
    """Apply `widen` to every floating-point array in a pytree."""

    def widen_if_inexact(leaf: Any) -> Any:
        is_array = isinstance(leaf, jax.Array | np.ndarray)
        return widen(leaf) if is_array and jnp.issubdtype(leaf.dtype, jnp.inexact) else leaf

    return jax.tree.map(widen_if_inexact, tree)


def double_precision(function: Callable[P, T]) -> Callable[P, T]:
    """Run a JAX function in float64 and return NumPy, unless its arguments are traced."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if is_traced(args, kwargs):
            return function(*args, **kwargs)
        wide_args, wide_kwargs = widen_leaves((args, kwargs))
        # Inside someone else's jit, operations on concrete values would otherwise be staged.
        with jax.enable_x64(True), jax.core.eval_context():
            return jax.device_get(function(*wide_args, **wide_kwargs))

    return wrapper


def map_matrices(function: Callable[[Array], Array], matrices: Array) -> Array:
    """Apply a factorisation to a stack of matrices, one at a time if they are traced.

    jaxlib's batched LAPACK calls wait on the thread pool that runs them, so as many of them at once
    as there are cores never return.
    """
    return jax.lax.map(function, matrices) if is_traced(matrices) else function(matrices)
