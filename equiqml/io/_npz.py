"""Arrays in an .npz archive, without pickle."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from equiqml._core import replacing, warn
from equiqml.data import (
    FEATURE_ENCODINGS,
    Dataset,
    DenseStates,
    Names,
    check_states,
    label_array,
    list_names,
    qubits_for,
)
from equiqml.io._typed_labels import classes_as_typed
from groups import require_memory

_NOTES = ("class_names", "features", "feature_names", "encoding")


def read_archive(
    path: Path, label: str | None, encoding: str | None, columns: Names, real: bool
) -> Dataset:
    """The states and labels, and what else `write_dataset` keeps of a dataset."""
    with _opened(path) as archive:
        states = check_states(_read(archive, "states"))
        if label is None and "targets" in _names(archive) and "labels" not in _names(archive):
            label, real = "targets", True
        answers = _read(archive, label or "labels")
        if real:
            data = Dataset(states, targets=answers, encoding=encoding)
        else:
            codes, names = classes_as_typed(label_array(answers, len(states)))
            data = Dataset(states, codes, encoding=encoding, class_names=names)
        unread = _unread(archive, label)
        try:
            notes = {name: _read(archive, name) for name in _NOTES if name in _names(archive)}
            data = _with_notes(data, notes)
        except (ValueError, TypeError):
            # Another program's arrays may bear these names by chance.
            unread += [name for name in _NOTES if name in _names(archive)]
    _warn_of_unread(unread)
    _check_columns(columns, data.feature_names, data.encoding, data.qubits)
    return data


def read_states(path: Path, label: str | None, encoding: str | None, columns: Names) -> np.ndarray:
    """The states alone."""
    with _opened(path) as archive:
        states = check_states(_read(archive, "states"))
        own = None
        with contextlib.suppress(ValueError):  # The names are optional.
            own = tuple(_read(archive, "feature_names").ravel().tolist())
        _warn_of_unread(_unread(archive, label or "targets"))
    _check_columns(columns, own, encoding, DenseStates(states).qubits)
    return states


def write_dataset(data: Dataset, path: Path) -> None:
    """Write a dataset so that `read_dataset` gives it back exactly."""
    labels = data.labels if data.class_names is None else np.array(data.class_names)[data.labels]
    notes = {name: getattr(data, name) for name in _NOTES if getattr(data, name) is not None}
    answers = {"labels": labels} if data.targets is None else {"targets": data.targets}
    if data.classes and data.class_names is None and len(np.unique(labels)) < data.classes:
        notes["class_names"] = ()  # Or else the labels 0 and 2 would be read as two names.
    with replacing(path) as file:
        np.savez(file, states=data.states, **answers, **notes)


def _with_notes(data: Dataset, notes: dict[str, np.ndarray]) -> Dataset:
    if "class_names" in notes:
        data = data.with_class_names(notes["class_names"].tolist() or None)
    if notes.keys() <= {"class_names"}:
        return data
    encoding = notes["encoding"].item() if "encoding" in notes else data.encoding
    noted = Dataset(
        data.states,
        data.labels,
        targets=data.targets,
        features=notes.get("features"),
        encoding=encoding,
        class_names=data.class_names,
        feature_names=notes.get("feature_names"),
    )
    if data.encoding not in (None, encoding):
        warn(f"`encoding` has no effect: the archive's states have the {encoding} encoding.")
    return noted


def _warn_of_unread(unread: list[str]) -> None:
    if unread:
        warn(f"Not read from the archive, and so without effect: {list_names(unread)}.")


def _check_columns(columns: Names, own: Names, encoding: str | None, qubits: int) -> None:
    """A model's columns may describe an archive's states, but cannot pick from them."""
    if columns is None or columns == own:
        return
    describe = encoding in FEATURE_ENCODINGS and qubits_for(encoding, len(columns)) == qubits
    if own or not describe:
        warn("`columns` has no effect on an archive, whose states are encoded already.")


def _names(archive: zipfile.ZipFile) -> list[str]:
    return [member.removesuffix(".npy") for member in archive.namelist()]


def _unread(archive: zipfile.ZipFile, label: str | None) -> list[str]:
    return [name for name in _names(archive) if name not in ("states", "labels", label, *_NOTES)]


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(
            f"It is damaged, cut short or no .npz archive ({error}). Write it with np.savez."
        ) from None


def _read(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Load one array, once its header has shown that it is plain and small enough."""
    if f"{name}.npy" not in archive.namelist():
        held = list_names(_names(archive))
        raise ValueError(
            f"It has no array named {name!r}, only {held or 'an empty archive'}. "
            "Write it with np.savez(path, states=..., labels=...)."
        )
    with archive.open(f"{name}.npy") as stream:
        _check_header(name, stream)
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def _check_header(name: str, stream: IO[bytes]) -> None:
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise ValueError(
            f"`{name}` holds Python objects, which only pickle could read. Save it as a plain "
            "array: states all of one size, and word labels with .astype(str)."
        )
    widened = max(dtype.itemsize, 16 if dtype.kind == "c" else 8)
    remedy = "Use fewer samples, or vectors in place of density matrices."
    require_memory(f"`{name}` of shape {shape}", math.prod(shape), itemsize=widened, remedy=remedy)
