"""A user's parameters as a pytree whose leaves are all the trained numbers, and nothing else."""

import collections
import contextlib
import dataclasses
from numbers import Real
from typing import Any

import equinox as eqx
import jax
import numpy as np

from equiqml._core import Array, assemble, frozen, is_traced, namespace
from equiqml.data import detached


# A module's settings, in forms that work as before but are no leaves.
@jax.tree_util.register_static
class _Whole(int): ...


@jax.tree_util.register_static
class _Real(float): ...


@jax.tree_util.register_static
class _Word(str): ...


class _InOrder(dict):
    """JAX sorts the keys of a dict. This one has the same leaves, and comes back as it was."""


jax.tree_util.register_pytree_with_keys(
    _InOrder,
    lambda items: ([(jax.tree_util.DictKey(k), items[k]) for k in sorted(items)], tuple(items)),
    lambda keys, values: _InOrder(
        dict.fromkeys(keys) | dict(zip(sorted(keys), values, strict=True))
    ),
)
_SETTINGS = {bool: _Whole, int: _Whole, float: _Real, str: _Word}


def checked_parameters(name: str, tree: Any, in_module: bool = False) -> Any:
    """A copy with float64 leaves. A nested list of numbers is one array.

    Of an Equinox module, only the arrays are trained, as in Equinox itself.
    """

    def checked(node: Any) -> Any:
        return checked_parameters(name, node, in_module)

    if isinstance(tree, eqx.Module):
        static = {field.name for field in dataclasses.fields(tree) if field.metadata.get("static")}
        fields = {
            k: v if k in static else checked_parameters(name, v, True)
            for k, v in vars(tree).items()
        }
        return assemble(type(tree), **fields)
    if isinstance(tree, dict):
        items = {key: checked(value) for key, value in tree.items()}
        with contextlib.suppress(TypeError):  # keys that cannot be sorted
            return items if list(items) == sorted(items) else _InOrder(items)
        return collections.OrderedDict(items)
    if not jax.tree_util.all_leaves([tree]) and (in_module or not _is_array(tree)):
        return jax.tree.map(checked, tree, is_leaf=lambda node: node is not tree)
    if in_module and not eqx.is_array(tree):
        if callable(tree):
            return jax.tree_util.Partial(tree)
        if type(tree) in _SETTINGS:
            return _SETTINGS[type(tree)](tree)
    return _checked_array(name, tree)


def _is_array(node: Any) -> bool:
    if not isinstance(node, list) or not all(isinstance(n, Real) or _is_array(n) for n in node):
        return False
    return len(set(map(np.shape, node))) <= 1


def _checked_array(name: str, leaf: Any) -> Array:
    array = namespace(leaf).asarray(detached(leaf))
    if array.dtype.kind not in "iuf":
        raise TypeError(
            f"`{name}` must hold real numbers, but holds {array.dtype.name} values. "
            "Give the real and imaginary parts of a complex number separately."
        )
    if is_traced(array):
        return array
    if not np.isfinite(array).all():
        raise ValueError(f"`{name}` holds NaN or infinity. Every parameter must be finite.")
    return frozen(np.array(array, np.float64))
