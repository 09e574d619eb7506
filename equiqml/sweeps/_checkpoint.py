"""The file that keeps a sweep's finished runs: a header line, then one JSON line for each run.

Before the first run stands a line of what the function depends on. Older files lack it.
Lines are only ever appended, so a kill can at worst tear the last one, and that run is repeated.
"""

import functools
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from equiqml._core import check_folder
from equiqml.sweeps._dependencies import dependencies
from equiqml.sweeps._plain import decode, describe, encode
from groups import DataWarning, warn

_FORMAT = "equiqml sweep 1"
_DEPENDS, _CHANGED = "depends on", "changed by the runs"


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
        self._items = [describe(item) for item in items]
        self._settings = _describe_function(function) | {
            str(name): describe(value) for name, value in settings.items()
        }
        self.finished: dict[int, Any] = {}
        self._function, self._dependencies = function, dependencies(function)
        self._recorded: dict[str, str] = {}
        self._open()
        unseen = [name for name, text in self._settings.items() if text.startswith("a ")]
        if self.finished and unseen and not settings and not self._recorded:
            warn(
                f"Runs are taken from {self._path}, which is too old to show whether "
                f"`{unseen[0]}`, {self._settings[unseen[0]]}, has changed.",
                DataWarning,
            )

    def add(self, index: int, result: Any) -> Any:
        """Keep a result, and return it as a resumed sweep would read it."""
        content = encode(result)
        if not self._recorded:
            self._recorded = self._dependencies
            self._append(_line({_DEPENDS: self._recorded}))
            self.note_changes()
        self._append(_line({"index": index, "item": self._items[index], "result": content}))
        return decode(content)

    def note_changes(self) -> None:
        """What the runs themselves have changed, such as a counter or a cache, is no setting."""
        before, now = self._dependencies, dependencies(self._function)
        if changed := [path for path in self._recorded if now.get(path) != before.get(path)]:
            self._append(_line({_CHANGED: changed}))
            self._forget(changed)

    def _forget(self, paths: list[str]) -> None:
        starts = tuple(f"{path}." for path in paths)
        self._recorded = {k: v for k, v in self._recorded.items() if not f"{k}.".startswith(starts)}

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
            if run.keys() == {_DEPENDS}:
                self._recorded = run[_DEPENDS]
            elif run.keys() == {_CHANGED}:
                self._forget(run[_CHANGED])
            elif run.keys() == {"index", "item", "result"} and run["index"] < len(self._items):
                self._check_same(f"item {run['index']}", run["item"], self._items[run["index"]])
                self.finished[run["index"]] = decode(run["result"])
        if self.finished:
            self._check_dependencies()
        else:
            self._recorded = {}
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

    def _check_dependencies(self) -> None:
        for path, text in self._recorded.items():
            if self._dependencies.get(path, text) != text:
                raise ValueError(
                    f"{self._path} was made by another function: `{path}` has changed. Go back to "
                    "that, or choose another path, or delete the file. If the change cannot alter "
                    f'the finished runs, keep them by deleting the line "{_DEPENDS}" of the file.'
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
            described[name] = describe(value)
        except TypeError:
            described[name] = f"a {type(value).__name__}"
    return described
