"""Reading arrays from NumPy, JAX, PyTorch or nested lists."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equiqml._core import Array, frozen, is_traced

_NARROW_FLOATS = ("float32", "float16", "bfloat16")


def read_array(name: str, value: Any, dtype: type = float) -> Array:
    """A finite, read-only copy in double precision, or the array itself if it is traced."""
    if is_traced(value):
        return jnp.asarray(value)
    if np.ma.is_masked(value):
        raise ValueError(f"`{name}` has masked entries. Give them values, with `.filled(0)`.")
    if hasattr(value, "detach"):
        # NumPy reads no PyTorch tensor that has a gradient, is on a GPU, or holds bfloat16.
        value = value.detach().cpu()
        value = value if value.is_complex() else value.double()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"`{name}` has rows of unequal length.") from error
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        kind = "real numbers" if dtype is float else "numbers"
        raise TypeError(f"`{name}` must hold {kind}, but holds {array.dtype}.")
    if not array.size:
        raise ValueError(f"`{name}` is empty.")
    array = array.astype(dtype)
    if not np.isfinite(array).all():
        raise ValueError(f"`{name}` must be finite, but holds NaN or infinity.")
    return frozen(array)


def precision_of(array: Any) -> np.dtype:
    """The float type to which the entries of a readable array were rounded."""
    if is_traced(array):
        array = jnp.asarray(array)
    whole = hasattr(array, "detach") or isinstance(array, jax.Array)
    name = str(getattr(array if whole else np.asarray(array), "dtype", "")).removeprefix("torch.")
    return jnp.dtype(name if name in _NARROW_FLOATS else "float64")


def rounding_of(array: Any) -> float:
    """The most by which rounding has changed an entry, relative to its size."""
    return float(jnp.finfo(precision_of(array)).eps) / 2


def foreign_gradient(tree: Any) -> str | None:
    """The library, other than JAX, that is following a leaf in order to differentiate by it."""
    recording = getattr(sys.modules.get("torch"), "is_grad_enabled", lambda: True)()
    for leaf in jax.tree.leaves(tree):
        if type(leaf).__name__ == "ArrayBox":
            return "Autograd"
        # PennyLane's arrays have `requires_grad` too, but are followed only inside an ArrayBox.
        if recording and hasattr(leaf, "detach") and getattr(leaf, "requires_grad", False):
            return "PyTorch"
    return None


def read_list(name: str, value: Any) -> list[Any]:
    """The entries of a list, a stack or any other ordered collection of arrays."""
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise TypeError(f"`{name}` must be a list of arrays, but got a {type(value).__name__}.")
    return list(value)


def read_shaped(name: str, value: Any, shape: tuple[int, ...], dtype: type = float) -> Array:
    """`read_array`, for an array whose shape is known."""
    array = read_array(name, value, dtype)
    if array.shape != shape:
        raise ValueError(f"`{name}` must have shape {shape}, but has shape {array.shape}.")
    return array


def read_rows(name: str, value: Any, length: int, dtype: type = float) -> Array:
    """`read_array`, for a stack of vectors of a known length."""
    array = read_array(name, value, dtype)
    if array.ndim != 2 or array.shape[1] != length:
        raise ValueError(f"`{name}` must have shape (N, {length}), but has shape {array.shape}.")
    return array
