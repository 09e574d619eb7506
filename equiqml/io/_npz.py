"""Arrays in an .npz archive, without pickle."""

import contextlib
import functools
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from equiqml._core import replacing
from equiqml.data import (
    FEATURE_ENCODINGS,
    Dataset,
    Names,
    described_inputs,
    encode_features,
    list_names,
)
from equiqml.io._typed_labels import with_labels
from groups import DataWarning, require_memory, warn

_NOTES = ("features", "feature_names", "encoding")
_ANSWERS = {"labels", "targets", "target_states"}
_CLASSES = ("class_names", "classes_found")
_ENCODED = {"angles": "angle", "graphs": "graph"}


def read_archive(
    path: Path, label: str | None, encoding: str | None, columns: Names, pad_to: int | None
) -> Dataset:
    """The samples, and what else `write_dataset` keeps of them."""
    with _opened(path) as archive:
        inputs, used = described_inputs(_names(archive), functools.partial(_read, archive))
        read = {*used, label or "targets", "labels", "target_states", *_CLASSES}
        own = _ENCODED.get(used[0])
        try:
            notes = {name: _read(archive, name) for name in _NOTES if name in _names(archive)}
            own = notes["encoding"].item() if "encoding" in notes else own
            features, names = notes.get("features"), notes.get("feature_names")
            samples = Dataset.of_samples(inputs, features, own or encoding, names)
            read |= notes.keys()
        except (ValueError, TypeError):  # Another program's arrays may bear these names by chance.
            samples = Dataset.of_samples(inputs, encoding=encoding)
        if unread := [name for name in _names(archive) if name not in read]:
            warn(f"Not read, and so without effect: {list_names(unread)}.", DataWarning)
    if pad_to not in (None, inputs.qubits):
        raise ValueError(
            f"`pad_to` is {pad_to}, but an archive is not padded, and its samples have "
            f"{inputs.qubits} qubits."
        )
    if encoding not in (None, own := samples.encoding):
        warn(f"`encoding` has no effect: the archive's states have the {own} one.", DataWarning)
    # A model's columns may describe an archive's states, but cannot pick from them.
    if columns not in (None, samples.feature_names) and (
        samples.feature_names
        or own not in FEATURE_ENCODINGS
        or encode_features([[1] * len(columns)], own).qubits != inputs.qubits
    ):
        warn("`columns` has no effect on an archive, whose states are encoded.", DataWarning)
    return samples


def with_archived_answers(
    samples: Dataset, path: Path, name: str | None, real: bool, class_names: Any
) -> Dataset:
    """The samples with the archive's labels, targets or target states."""
    with _opened(path) as archive:
        held = _names(archive)
        if name == "target_states" or (name is None and _ANSWERS & {*held} == {"target_states"}):
            return samples.with_answers(None, None, class_names, _read(archive, "target_states"))
        if name is None and "targets" in held and "labels" not in held:
            name, real = "targets", True
        answers = _read(archive, name or "labels")
        own = _read(archive, "class_names").ravel().tolist() if "class_names" in held else None
    if real:
        return samples.with_answers(None, answers, class_names)
    labels = np.char.decode(answers, "utf-8") if answers.dtype.kind == "S" else answers
    if own == [] or (own is None and class_names is None and _are_class_numbers(labels)):
        data = samples.with_answers(labels, None, range(int(labels.max()) + 1)).with_class_names(
            None
        )
    else:
        data = with_labels(samples, labels, own or class_names)
    if class_names is not None and own:
        return data.with_class_names(class_names)
    return data.with_found_classes() if "classes_found" in held else data


def write_dataset(data: Dataset, path: Path) -> None:
    """Write a dataset so that `read_dataset` gives it back exactly."""
    notes = {name: getattr(data, name) for name in _NOTES if getattr(data, name) is not None}
    arrays: dict[str, Any] = data.inputs.arrays() | notes
    if data.labels is not None:
        arrays["labels"] = np.array(data.class_names or range(data.classes))[data.labels]
        arrays["class_names"] = data.class_names or ()
    else:
        arrays["target_states" if data.targets is None else "targets"] = data.answers
    if data.classes_found:
        arrays["classes_found"] = True
    with replacing(path) as file:
        np.savez(file, **arrays)


def _are_class_numbers(labels: np.ndarray) -> bool:
    values = np.unique(labels)
    return labels.dtype.kind in "iuf" and np.array_equal(values, np.arange(len(values)))


def _names(archive: zipfile.ZipFile) -> list[str]:
    return [member.removesuffix(".npy") for member in archive.namelist()]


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
