"""Arrays in an .npz archive, without pickle."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from equiqml._core import replacing
from equiqml.data import (
    FEATURE_ENCODINGS,
    AbstractInputs,
    Dataset,
    DickeStates,
    GraphStates,
    MatrixProductStates,
    Names,
    ProductStates,
    Shadows,
    as_inputs,
    encode_features,
    label_array,
    list_names,
    qubits_for,
)
from equiqml.io._typed_labels import classes_as_typed
from groups import require_memory, warn

_NOTES = ("class_names", "features", "feature_names", "encoding")
_ANGLES = ("edge_angles", "node_angles")
# What may stand in place of `states`, by the name of its first array.
_DESCRIPTIONS: dict[str, Callable[..., AbstractInputs]] = {
    "bloch": lambda bloch: ProductStates.checked(bloch),
    "angles": lambda angles: encode_features(angles, "angle"),
    "dicke": lambda dicke: DickeStates.checked(dicke),
    "graphs": GraphStates.checked,
    "bits": Shadows.checked,
    "mps_0": lambda **sites: MatrixProductStates.checked(zip(*sites.values(), strict=True)),
}


def read_archive(
    path: Path, label: str | None, encoding: str | None, columns: Names, real: bool
) -> Dataset:
    """The samples and labels, and what else `write_dataset` keeps of a dataset."""
    with _opened(path) as archive:
        inputs, used = _samples(archive)
        if label is None and "targets" in _names(archive) and "labels" not in _names(archive):
            label, real = "targets", True
        answers = _read(archive, label or "labels")
        if real:
            data = Dataset(inputs, targets=answers, encoding=encoding)
        else:
            codes, names = classes_as_typed(label_array(answers, len(inputs)))
            data = Dataset(inputs, codes, encoding=encoding, class_names=names)
        unread = _unread(archive, label, *used)
        try:
            notes = {name: _read(archive, name) for name in _NOTES if name in _names(archive)}
            data = _with_notes(data, notes)
        except (ValueError, TypeError):
            # Another program's arrays may bear these names by chance.
            unread += [name for name in _NOTES if name in _names(archive)]
    _warn_of_unread(unread)
    _check_columns(columns, data.feature_names, data.encoding, data.qubits)
    return data


def read_unlabelled(
    path: Path, label: str | None, encoding: str | None, columns: Names
) -> AbstractInputs:
    """The samples alone."""
    with _opened(path) as archive:
        inputs, used = _samples(archive)
        own = None
        with contextlib.suppress(ValueError):  # The names are optional.
            own = tuple(_read(archive, "feature_names").ravel().tolist())
        _warn_of_unread(_unread(archive, label or "targets", *used))
    _check_columns(columns, own, encoding, inputs.qubits)
    return inputs


def write_dataset(data: Dataset, path: Path) -> None:
    """Write a dataset so that `read_dataset` gives it back exactly."""
    labels = data.labels if data.class_names is None else np.array(data.class_names)[data.labels]
    notes = {name: getattr(data, name) for name in _NOTES if getattr(data, name) is not None}
    answers = {"labels": labels} if data.targets is None else {"targets": data.targets}
    if data.classes and data.class_names is None and len(np.unique(labels)) < data.classes:
        notes["class_names"] = ()  # Or else the labels 0 and 2 would be read as two names.
    arrays: dict[str, Any] = {**data.inputs.arrays(), **answers, **notes}
    with replacing(path) as file:
        np.savez(file, **arrays)


def _samples(archive: zipfile.ZipFile) -> tuple[AbstractInputs, Iterable[str]]:
    """The samples, and the names of the arrays that hold them."""
    kinds = [name for name in _DESCRIPTIONS if name in _names(archive)]
    if kinds and "states" not in _names(archive):
        if len(kinds) > 1:
            raise ValueError(f"Any of {list_names(kinds)} could hold the samples. Keep only one.")
        return _described(archive, kinds[0])
    states = as_inputs(_read(archive, "states"))
    with contextlib.suppress(ValueError, TypeError):  # A description serves if it says the same.
        for inputs, used in (_described(archive, kind) for kind in kinds):
            if np.array_equal(inputs.dense(), states.dense()):
                return inputs, ["states", *used]
    return states, ["states"]


def _described(archive: zipfile.ZipFile, kind: str) -> tuple[AbstractInputs, Iterable[str]]:
    names = {
        "bits": ["bits", "recipes"],
        "graphs": [name for name in ("graphs", *_ANGLES) if name in _names(archive)],
        "mps_0": [f"mps_{i}" for i in range(sum(n.startswith("mps_") for n in _names(archive)))],
    }.get(kind, [kind])
    return _DESCRIPTIONS[kind](**{name: _read(archive, name) for name in names}), names


def _with_notes(data: Dataset, notes: dict[str, np.ndarray]) -> Dataset:
    if "class_names" in notes:
        data = data.with_class_names(notes["class_names"].tolist() or None)
    if notes.keys() <= {"class_names"}:
        return data
    encoding = notes["encoding"].item() if "encoding" in notes else data.encoding
    noted = Dataset(
        data.inputs,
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


def _unread(archive: zipfile.ZipFile, *read: str | None) -> list[str]:
    return [name for name in _names(archive) if name not in ("labels", *read, *_NOTES)]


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
            "Write it with np.savez(path, states=..., labels=...), or for classical shadows with "
            "bits=... and recipes=... in place of the states."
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
    least = 1 if name in ("bits", "recipes") else 16 if dtype.kind == "c" else 8
    widened = max(dtype.itemsize, least)
    remedy = "Use fewer samples, or vectors in place of density matrices."
    require_memory(f"`{name}` of shape {shape}", math.prod(shape), itemsize=widened, remedy=remedy)
