"""A circuit's parameters, wires and fingerprint, as a model file holds them."""

import collections
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np

from equiqml._core import ACCUMULATED, Record, assemble
from equiqml.engine import using_pennylane
from groups import require_memory

_PROBES = 4
# The only functions that a file may name.
_ACTIVATIONS = {
    **{f"jax.nn.{name}": f for name, f in vars(jax.nn).items() if callable(f) and name[0] != "_"},
    **{f"jax.numpy.{name}": getattr(jax.numpy, name) for name in ("sin", "cos", "arctan", "exp")},
}


def pack(tree: Any) -> Record:
    """Nested dicts, lists, tuples, Equinox modules and PennyLane operators as a record."""
    if isinstance(tree, dict):
        return {"dict": [[pack(key), pack(value)] for key, value in tree.items()]}
    if isinstance(tree, list):
        return {"list": [pack(item) for item in tree]}
    if isinstance(tree, tuple):
        return {
            "tuple": [pack(item) for item in tree],
            "fields": list(getattr(tree, "_fields", ())),
        }
    if isinstance(tree, np.generic):
        return {"value": tree.item()}
    if tree is None or isinstance(tree, str | int | float):
        return {"value": tree}
    if isinstance(tree, complex):
        return {"complex": [tree.real, tree.imag]}
    if isinstance(tree, eqx.Module):
        kind = type(tree)
        state = {name: _packed_field(kind, name, value) for name, value in vars(tree).items()}
        return {"module": kind.__qualname__, "origin": kind.__module__, "state": state}
    if isinstance(tree, jax.tree_util.Partial) and not (tree.args or tree.keywords):
        return _packed_function(tree.func)
    if type(tree).__module__.startswith("pennylane.") and not isinstance(tree, np.ndarray):
        return _packed_operator(tree)
    if hasattr(tree, "__array__") and np.asarray(tree).dtype != object:
        return {"value": np.asarray(tree)}
    raise TypeError(
        f"A model file cannot hold a {type(tree).__name__}. Keep `params` in arrays, dicts, lists, "
        "tuples and Equinox modules, and label wires with strings, numbers or tuples of them."
    )


def unpack(record: Record, functions: Iterator[Callable[..., Any]] | None = None) -> Any:
    """Undo `pack`. Nothing is imported, and no code runs but that of `functions`."""
    inner = functools.partial(unpack, functions=functions)
    if "dict" in record:
        return {inner(key): inner(value) for key, value in record["dict"]}
    if "list" in record:
        return list(map(inner, record["list"]))
    if "tuple" in record:
        items, fields = tuple(map(inner, record["tuple"])), record["fields"]
        return collections.namedtuple("Params", fields)(*items) if fields else items
    if "complex" in record:
        return complex(*record["complex"])
    if "module" in record:
        kind = _module_class(record)
        state = {k: inner(v) if v else _default(kind, k) for k, v in record["state"].items()}
        return assemble(kind, **state)
    if "function" in record:
        known = _ACTIVATIONS.get(record["function"])
        return known or next_function(functions or iter(()), record)
    if "operator" in record:
        return _unpacked_operator(record)
    return record["value"]


def _packed_field(kind: type, name: str, value: Any) -> Record:
    """An empty record stands for a function that is the default of the module's constructor."""
    is_bare = isinstance(value, jax.tree_util.Partial) and not (value.args or value.keywords)
    function = value.func if is_bare else value
    if not callable(function) or isinstance(function, eqx.Module):
        return pack(value)
    return {} if function is _default(kind, name) else _packed_function(function)


def _default(kind: Any, name: str) -> Any:
    return getattr(inspect.signature(kind.__init__).parameters.get(name), "default", None)


def _packed_function(function: Any) -> Record:
    known = (name for name, activation in _ACTIVATIONS.items() if activation is function)
    return {"function": next(known, function_name(function))}


def _module_class(record: Record) -> type:
    """The latest class of that name, if possible from the same file."""
    kinds = [eqx.Module]
    for kind in kinds:
        kinds += kind.__subclasses__()
    fitting = [
        kind
        for kind in kinds
        if kind.__qualname__ == record["module"]
        and {field.name for field in dataclasses.fields(kind)} == record["state"].keys()
    ]
    if not fitting:
        raise ValueError(
            f"The model's parameters hold a {record['module']} with the fields "
            f"{list(record['state'])}, and a model file holds no code. Define or import that class "
            "before `load`."
        )
    return max(reversed(fitting), key=lambda kind: kind.__module__ == record["origin"])


def _packed_operator(operator: Any) -> Record:
    import pennylane as qml

    if isinstance(operator, qml.wires.Wires):
        return {"operator": "wires", "labels": pack(operator.labels)}
    parts, structure = qml.pytrees.flatten(operator, is_leaf=lambda node: node is not operator)
    if structure.is_leaf:
        raise TypeError(f"A model file cannot hold a {type(operator).__name__}.")
    name = qml.pytrees.pytrees.get_typename(type(operator))
    return {"operator": name, "parts": pack(parts), "settings": pack(structure.metadata)}


def _unpacked_operator(record: Record) -> Any:
    import pennylane as qml

    if record["operator"] == "wires":
        return qml.wires.Wires(list(unpack(record["labels"])))
    kind, parts = qml.pytrees.pytrees.get_typename_type(record["operator"]), unpack(record["parts"])
    with using_pennylane():
        leaves = (qml.pytrees.leaf,) * len(parts)
        return qml.pytrees.unflatten(
            parts, qml.pytrees.PyTreeStructure(kind, unpack(record["settings"]), leaves)
        )


def probes(qubits_in: int, qubits_out: int) -> tuple[np.ndarray, np.ndarray]:
    """A Hermitian operator (1, d_out, d_out) and some input states, which tell channels apart."""
    d_in, d_out = 2**qubits_in, 2**qubits_out
    require_memory("The fingerprint of the circuit", d_out**2 + _PROBES * d_in)
    # RandomState's stream is frozen, so a file is read with the probes it was written with.
    rng = np.random.RandomState(0)
    operator = rng.normal(size=(1, d_out, d_out, 2)) @ [1, 1j]
    vectors = rng.normal(size=(_PROBES, d_in, 2)) @ [1, 1j]
    return operator + operator.conj().mT, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def next_function(functions: Iterator[Callable[..., Any]], record: Record) -> Callable[..., Any]:
    """The function that the user passed to `load` for this layer."""
    function = next(functions, None)
    if function is None:
        raise ValueError(
            f"The model was built on the function {record['function']!r}, and a model "
            "file holds no code. Pass the function to `load`, one for each such layer, in order."
        )
    return function


def function_name(qfunc: Callable[..., Any]) -> str:
    return str(getattr(qfunc, "__name__", None) or getattr(qfunc, "func", type(qfunc)).__name__)


def check_fingerprint(fingerprint: np.ndarray, record: Record) -> None:
    """Refuse a function whose channel is not the saved one."""
    difference = np.abs(fingerprint - record["fingerprint"]).max()
    if not difference <= ACCUMULATED:
        raise ValueError(
            f"The function passed to `load` does not give the saved channel: its expectation "
            f"values on test states differ by {difference:.3g}. The model was built on "
            f"{record['function']!r}; with several functions, pass them in the order of the layers."
        )
