"""Unknown numbers that NumPy can hold in arrays, and that remember what is computed from them.

Indexing an array of symbols leaves no trace for JAX to compile, and `numpy.sin` accepts one. A
symbol has no value, so a branch on it raises. PennyLane is loaded with this module.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from equiqml._core import Array, is_traced
from equiqml.engine._gates import group_by

# Longer chains of arithmetic, such as a dense classical layer, are better left to JAX.
_DEEPEST = 128
_CHUNK = 64
_OPERATORS = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
_OPERATORS |= {"pow": "power", "mod": "mod", "floordiv": "floor_divide"}
# NumPy applies these to an array of objects by calling the method of the same name.
_METHODS = (
    "sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh exp expm1 log log2 log10 log1p sqrt "
    "hypot conjugate deg2rad radians"
)


class Symbol:
    """Entry `index` of the flat array `source`, or else `function(*operands)`."""

    shape, ndim = (), 0
    __hash__: Any = None

    def __init__(
        self, function: Any = None, operands: tuple = (), source: Array = None, index: int = 0
    ) -> None:
        self.function, self.operands, self.source, self.index = function, operands, source, index
        inner = [operand for operand in operands if isinstance(operand, Symbol)]
        self.depth: int = 1 + max((operand.depth for operand in inner), default=0)
        self.sources: dict[int, Array] = {} if inner else {id(source): source}
        for operand in inner:
            self.sources |= operand.sources
        if self.depth > _DEEPEST:
            raise TypeError("The chain of symbols is too long.")

    def __bool__(self, *_: Any) -> NoReturn:
        raise TypeError("A symbol has no value.")

    __eq__ = __ne__ = __bool__

    def __deepcopy__(self, memo: dict) -> "Symbol":
        return self


def _method(name: str, way: int = 1) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if any(np.ndim(operand) or is_traced(operand) for operand in operands):
            return NotImplemented
        return Symbol(getattr(jnp, name), tuple(map(_entry, operands[::way])))

    return apply


def _entry(scalar: Any) -> Symbol | float:
    scalar = scalar if isinstance(scalar, Symbol) else np.asarray(scalar).item()
    return scalar if isinstance(scalar, Symbol) else float(scalar)


for _short, _name in _OPERATORS.items():
    setattr(Symbol, f"__{_short}__", _method(_name))
    setattr(Symbol, f"__r{_short}__", _method(_name, -1))
for _short, _name in {"neg": "negative", "pos": "positive", "abs": "abs"}.items():
    setattr(Symbol, f"__{_short}__", _method(_name))
for _name in _METHODS.split():
    setattr(Symbol, _name, _method(_name))
qml.math.ar.register_backend(Symbol, "numpy")


@dataclasses.dataclass(frozen=True, eq=False)
class _Complex:
    """A complex entry, of which only real numbers can be made."""

    real: Symbol
    imag: Symbol

    def __abs__(self) -> Symbol:
        return Symbol(jnp.hypot, (self.real, self.imag))


def symbols(array: Array) -> Any:
    """A NumPy array with a symbol for each entry of a traced one."""
    flat, found = jnp.ravel(array), np.empty(np.size(array), object)
    if jnp.iscomplexobj(flat):
        found[:] = list(map(_Complex, symbols(flat.real), symbols(flat.imag)))
    else:
        found[:] = [Symbol(source=flat, index=index) for index in range(len(found))]
    return found.reshape(np.shape(array))[()]


def is_symbolic(value: Any) -> bool:
    return isinstance(value, Symbol) or (isinstance(value, np.ndarray) and value.dtype == object)


def is_unknown(value: Any) -> bool:
    return is_symbolic(value) or is_traced(value)


def tracers(tree: Any) -> Iterator[Array]:
    """The traced arrays that the leaves are, or that their symbols stand for."""
    for leaf in jax.tree.leaves(tree):
        if is_traced(leaf):
            yield leaf
        elif is_symbolic(leaf):
            for entry in np.asarray(leaf).flat:
                yield from getattr(_entry(entry), "sources", {}).values()


def to_array(value: Any) -> Array:
    """The traced array that an array of symbols stands for. Anything else is left as it is."""
    if not is_symbolic(value):
        return value
    return _evaluate(list(map(_entry, np.asarray(value).flat))).reshape(np.shape(value))


def stack(scalars: Sequence[Any]) -> Array:
    """`jnp.stack` of symbols, traced scalars and numbers, in a form that compiles quickly."""
    if not is_traced(scalars):
        return _evaluate(list(map(_entry, scalars)))
    # As padded sums, XLA compiles a kernel for each sum and not for each number.
    arrays = [jnp.asarray(to_array(scalar))[None] for scalar in scalars]
    chunks = [arrays[start : start + _CHUNK] for start in range(0, len(arrays), _CHUNK)]
    return jnp.concatenate(
        [
            sum(
                jax.lax.pad(x, np.zeros((), x.dtype), [(i, len(chunk) - 1 - i, 0)])
                for i, x in enumerate(chunk)
            )
            for chunk in chunks
        ]
    )


def _evaluate(entries: Sequence[Symbol | float]) -> Array:
    """The values, by one array operation for each function at each depth."""

    def kind(entry: Any) -> Any:
        return (entry.function, id(entry.source)) if isinstance(entry, Symbol) else None

    groups: list[list[Any]] = group_by({id(entry): entry for entry in entries}.values(), kind)
    columns = [
        list(zip(*(getattr(entry, "operands", ()) for entry in group), strict=True))
        for group in groups
    ]
    # Constants stay constants: the slope of xʸ in y is NaN for a negative x.
    below = [x for each in columns for column in each if _has_symbol(column) for x in column]
    operands, start, parts = _evaluate(below) if below else None, 0, []
    for group, each in zip(groups, columns, strict=True):
        arguments = []
        for column in each:
            size = len(column) * _has_symbol(column)
            arguments.append(operands[start : start + size] if size else np.array(column))  # type: ignore[index]
            start += size
        if arguments:
            parts.append(group[0].function(*arguments))
        elif isinstance(group[0], Symbol):
            parts.append(_take(group[0].source, [entry.index for entry in group]).astype(float))
        else:
            parts.append(np.array(group))
    position = {id(entry): i for i, entry in enumerate(e for group in groups for e in group)}
    return _take(jnp.concatenate(parts), [position[id(entry)] for entry in entries])


def _has_symbol(entries: Sequence[Any]) -> bool:
    return any(isinstance(entry, Symbol) for entry in entries)


def _take(vector: Array, indices: list[int]) -> Array:
    step = max(1, indices[1] - indices[0]) if len(indices) > 1 else 1
    if indices == list(range(indices[0], indices[-1] + 1, step)):  # a slice compiles faster
        return jax.lax.slice(vector, (indices[0],), (indices[-1] + 1,), (step,))
    return vector.at[np.array(indices, np.int32)].get(mode="promise_in_bounds")
