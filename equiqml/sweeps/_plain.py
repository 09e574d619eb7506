"""Plain values as text, and as JSON and back: types, NaN and every bit of a float survive."""

import base64
import dataclasses
import hashlib
import io
import os
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from equiqml.data import Dataset
from groups import Group, Representation


def encode(value: Any) -> Any:
    """`value` in JSON's types. Every JSON object in the answer is a one-entry {type: content}."""
    if isinstance(value, np.generic | np.ndarray | jax.Array):
        return {"scalar" if isinstance(value, np.generic) else "array": _encode_array(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [encode(entry) for entry in value]
    if type(value) is tuple:
        return {"tuple": encode(list(value))}
    if type(value) is complex:
        return {"complex": [value.real, value.imag]}
    if isinstance(value, Mapping):
        return {"dict": [[encode(key), encode(entry)] for key, entry in value.items()]}
    raise TypeError(
        "A checkpoint holds numbers, text and arrays, in lists, tuples and dicts, "
        f"but got a {type(value).__name__}. Use its fields instead."
    )


def decode(content: Any) -> Any:
    """Undo `encode`. JAX arrays come back as NumPy."""
    if isinstance(content, list):
        return [decode(entry) for entry in content]
    if not isinstance(content, dict):
        return content
    ((kind, inner),) = content.items()
    if kind in ("array", "scalar"):
        array = np.load(io.BytesIO(base64.b64decode(inner)), allow_pickle=False)
        return array if kind == "array" else array[()]
    if kind == "complex":
        return complex(*inner)
    return {"tuple": tuple, "dict": dict}[kind](decode(inner))


def _encode_array(value: Any) -> str:
    if np.ma.is_masked(value):
        raise TypeError("A checkpoint cannot hold an array's mask. Use its `.filled()` instead.")
    array = np.asarray(value, order="C")
    if array.dtype.kind not in "biufcUS":
        raise TypeError(f"A checkpoint cannot hold an array of {array.dtype}. Convert it first.")
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def describe(value: Any) -> str:
    """Readable text that is the same in every process and differs when the value does."""
    if isinstance(value, np.generic | os.PathLike):
        return repr(value.item() if isinstance(value, np.generic) else os.fspath(value))
    if value is None or isinstance(value, int | float | complex | str):
        return repr(value)
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(describe, value))}]"
    if isinstance(value, Mapping):
        entries = sorted(f"{describe(key)}: {describe(entry)}" for key, entry in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, Dataset):
        return f"dataset {value.digest[:16]} with features {describe(value.features)}"
    if isinstance(value, Group | Representation):
        return f"{value!r} {digest(describe(value.to_record()))}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return describe({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    return f"array {digest(encode(value)['array'])}"


def digest(content: str | bytes) -> str:
    content = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.sha256(content).hexdigest()[:16]
