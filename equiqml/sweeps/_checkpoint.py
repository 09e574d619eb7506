"""The file that keeps a sweep's finished runs: a header line, then one JSON line for each run.

Lines are only ever appended, so a kill can at worst tear the last one, and that run is repeated.
"""

import dataclasses
import functools
import hashlib
import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from equiqml._core import check_folder
from equiqml.data import Dataset
from equiqml.sweeps._plain import decode, encode
from groups import Group, Representation

_FORMAT = "equiqml sweep 1"


class Checkpoint:
    """The finished runs of one sweep. Opening it refuses a file that belongs to another."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        function: Callable[..., Any],
        items: Sequence[Any],
        settings: Mapping[str, Any],
    ) -> None:
        self._path = Path(path)
        self._items = [_describe(item) for item in items]
        self._settings = _describe_function(function) | {
            str(name): _describe(value) for name, value in settings.items()
        }
        self.finished: dict[int, Any] = {}
        self._open()
        unseen = [name for name, text in self._settings.items() if text.startswith("a ")]
        if self.finished and unseen and not settings:
            warnings.warn(
                f"Runs are taken from {self._path}, which cannot tell whether `{unseen[0]}`, "
                f"{self._settings[unseen[0]]}, has changed. Describe it in `settings`.",
                stacklevel=3,
            )

    def add(self, index: int, result: Any) -> Any:
        """Keep a result, and return it as a resumed sweep would read it."""
        content = encode(result)
        self._append(_line({"index": index, "item": self._items[index], "result": content}))
        return decode(content)

    def _open(self) -> None:
        header = _line({"format": _FORMAT, "settings": self._settings})
        if not self._path.is_file():
            check_folder(self._path.parent, {self._path.name: b""})
            self._path.parent.mkdir(parents=True, exist_ok=True)
        stored = self._path.read_bytes() if self._path.exists() else b""
        if header.startswith(stored):
            self._append(header[len(stored) :])
            return
        first, *runs = map(_parse, stored.split(b"\n"))
        self._check_header(first)
        for run in runs:
            if run.keys() == {"index", "item", "result"} and run["index"] < len(self._items):
                self._check_same(f"item {run['index']}", run["item"], self._items[run["index"]])
                self.finished[run["index"]] = decode(run["result"])
        self._append(b"" if stored.endswith(b"\n") else b"\n")

    def _check_header(self, header: dict[str, Any]) -> None:
        if header.get("format") != _FORMAT:
            raise ValueError(
                f"{self._path} is not a sweep checkpoint that this version reads. "
                "Choose another path for `checkpoint`."
            )
        stored = header["settings"]
        for name in stored | self._settings:
            self._check_same(
                f"`{name}`", stored.get(name, "unset"), self._settings.get(name, "unset")
            )

    def _check_same(self, name: str, stored: str, given: str) -> None:
        if stored != given:
            raise ValueError(
                f"{self._path} was made with other settings: {name} was {stored} and is now "
                f"{given}. Go back to that, or choose another path, or delete the file."
            )

    def _append(self, content: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(content)


def _line(entry: Mapping[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _parse(line: bytes) -> dict[str, Any]:
    """A line's JSON object, or an empty one if the line is torn."""
    try:
        entry = json.loads(line)
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) else {}


def _describe_function(function: Callable[..., Any]) -> dict[str, str]:
    """The function's name, and what a `functools.partial` binds. Other objects go by type."""
    if not isinstance(function, functools.partial):
        return {"function": getattr(function, "__qualname__", type(function).__qualname__)}
    bound = {f"argument {i}": value for i, value in enumerate(function.args)} | function.keywords
    described = _describe_function(function.func)
    for name, value in bound.items():
        try:
            described[name] = _describe(value)
        except TypeError:
            described[name] = f"a {type(value).__name__}"
    return described


def _describe(value: Any) -> str:
    """Readable text that is the same in every process and differs when the value does."""
    if isinstance(value, np.generic | os.PathLike):
        return repr(value.item() if isinstance(value, np.generic) else os.fspath(value))
    if value is None or isinstance(value, int | float | complex | str):
        return repr(value)
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_describe, value))}]"
    if isinstance(value, Mapping):
        entries = sorted(f"{_describe(key)}: {_describe(entry)}" for key, entry in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, Dataset):
        return f"dataset {value.digest[:16]} with features {_describe(value.features)}"
    if isinstance(value, Group | Representation):
        return f"{value!r} {_digest(_describe(value.to_record()))}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _describe({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    return f"array {_digest(encode(value)['array'])}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
