"""A circuit's parameters, wires and fingerprint, as a model file holds them."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from equiqml._core import Record
from groups import require_memory

_PROBES = 4
_TOLERANCE = 1e-9


def pack(tree: Any) -> Record:
    """Nested dicts, lists and tuples as a record that keeps the three apart."""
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
    if hasattr(tree, "__array__"):
        return {"value": np.asarray(tree)}
    raise TypeError(
        f"A model file cannot hold a {type(tree).__name__}. Keep `params` in arrays, dicts, lists "
        "and tuples, and label wires with strings, numbers or tuples of them."
    )


def unpack(record: Record) -> Any:
    """Undo `pack`."""
    if "dict" in record:
        return {unpack(key): unpack(value) for key, value in record["dict"]}
    if "list" in record:
        return [unpack(item) for item in record["list"]]
    if "tuple" in record:
        items = tuple(unpack(item) for item in record["tuple"])
        fields = record["fields"]
        return collections.namedtuple("Params", fields)(*items) if fields else items
    return record["value"]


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
            f"The model was built on the quantum function {record['function']!r}, and a model "
            "file holds no code. Pass the function to `load`, one for each such layer, in order."
        )
    return function


def function_name(qfunc: Callable[..., Any]) -> str:
    return str(getattr(qfunc, "__name__", None) or getattr(qfunc, "func", type(qfunc)).__name__)


def check_fingerprint(fingerprint: np.ndarray, record: Record) -> None:
    """Refuse a function whose channel is not the saved one."""
    difference = np.abs(fingerprint - record["fingerprint"]).max()
    if not difference <= _TOLERANCE:
        raise ValueError(
            f"The function passed to `load` does not give the saved channel: its expectation "
            f"values on test states differ by {difference:.3g}. The model was built on "
            f"{record['function']!r}; with several functions, pass them in the order of the layers."
        )
