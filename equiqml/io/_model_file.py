"""Saving and loading models. docs/saving.md describes the format."""

import contextlib
import hashlib
import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from equiqml._core import Record, check_file, is_of_kind, replacing
from equiqml.data import Fingerprints
from equiqml.devices import MeasurementPlan
from equiqml.io._model_archive import MODEL, ROWS
from equiqml.io._model_record import DamagedError, from_record, to_record
from equiqml.learners import Learned
from equiqml.models import AbstractModel, require_predictor


def save(
    model: AbstractModel | MeasurementPlan | Learned,
    path: str | os.PathLike[str],
    *,
    rows: bool = True,
) -> None:
    """Write a model or a plan to one file, which holds nothing about any single training row.

    The file has the bases, parameters, class names, encoding and certificate's record. A user's
    own quantum functions are not stored. A subclass is saved as its parent, and refused if that
    would change what it computes. An earlier model at `path` is replaced once all is written, and
    any other file is refused.

    Args:
        model: A model, a plan, or the result of `learn`.
        path: The file.
        rows: Also write `path` + ".rows", by which `holdout_bound` recognises the training rows.
            They can be recovered from that file, so share it only where you would share the data.
    """
    record, keys = _records(model)
    path = Path(path)
    check_file(path, MODEL.kind)
    files = [(path, MODEL, record)]
    if rows and keys and (path.is_file() or not path.exists()):  # A pipe has nothing beside it.
        files.append((_beside(path), ROWS, {"keys": keys}))
    with contextlib.ExitStack() as together:
        for name, archive, content in files:
            archive.write(content, file := together.enter_context(replacing(name, archive.kind)))
            file.flush()


def load(
    path: str | os.PathLike[str],
    functions: Callable[..., Any] | Iterable[Callable[..., Any]] = (),
) -> Any:
    """Read what `save` wrote, with the file of its training rows if that is beside it.

    Args:
        path: The file.
        functions: The quantum function of each layer that was made from one of yours, in the order
            of the layers. Each is checked against the saved channel. For a model from
            `from_qnode`, it is the QNode.
    """
    with Path(path).open("rb") as file:
        functions = [functions] if callable(functions) else list(functions)
        return _read(file, path, functions, _beside(Path(path)))


def model_files(name: str) -> dict[str, bytes]:
    """The name and kind of each file that `save` writes for this name."""
    return {name: MODEL.kind, _beside(Path(name)).name: ROWS.kind}


def model_to_bytes(model: Any) -> bytes:
    """The content of the model's file."""
    MODEL.write(_records(model)[0], buffer := io.BytesIO())
    return buffer.getvalue()


def model_from_bytes(content: bytes) -> Any:
    return _read(io.BytesIO(content), "The pickled model", [], None)


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.rows")


def _records(model: Any) -> tuple[Record, Record]:
    """The record to share, and the keys of the rows under the hashes by which it names them."""
    if isinstance(model, Learned):
        record, keys = _records(model.model)
        plan, more = _records(model.plan) if model.plan else (None, {})
        return record | {"learned": {"state": model.to_record(), "plan": plan}}, keys | more
    predictor = require_predictor(model)
    seen, keys = [], {}
    for sample in predictor.seen:
        name = "withheld" if sample.is_withheld else None
        if sample.keys:
            name = hashlib.sha256(
                b"".join(map(np.ndarray.tobytes, sample.keys.values()))
            ).hexdigest()
            keys[name] = sample.keys
        seen.append({"role": sample.role, "digest": sample.digest, "keys": name})
    return to_record(predictor) | {"seen": seen}, keys


def _read(
    file: BinaryIO, name: object, functions: list[Callable[..., Any]], rows: Path | None
) -> Any:
    record = MODEL.read(file, name)
    try:
        record = _migrated(record)
        model = from_record(record, _seen(record["seen"], rows), functions)
        if "learned" not in record:
            return model
        if plan := record["learned"]["plan"]:
            plan = from_record(plan, _seen(plan["seen"], rows), functions * ("classes" in plan))
        return Learned.from_record(record["learned"]["state"], model, plan)
    except (KeyError, IndexError) as error:
        raise ValueError(f"{name} is damaged: its manifest lacks {error}.") from error
    except DamagedError as error:
        raise ValueError(f"{name} is damaged: {error}.") from error


def _migrated(record: Record) -> Record:
    if record["version"] > 1:
        return record
    prior = record["prior"] and {"kind": "learned-prior", "state": record["prior"]}
    digests = [record["schema"]["data_digest"]] if record["schema"] else []
    seen = [{"role": "training", "digest": digest, "keys": "withheld"} for digest in digests]
    return record | {"certification": prior, "seen": seen}


def _seen(entries: list[Record], rows: Path | None) -> list[Fingerprints]:
    stored: Record = {}
    if entries and rows is not None and is_of_kind(rows, ROWS.kind):
        with rows.open("rb") as file:
            stored = ROWS.read(file, rows)["keys"]
    samples = []
    for entry in entries:
        # Format 2 held the keys themselves.
        keys = stored.get(name) if isinstance(name := entry["keys"], str) else name or {}
        sample = Fingerprints(entry["role"], entry["digest"], keys or {}, keys is None)
        is_shaped = all(np.ndim(view) == 2 for view in sample.keys.values())
        if sample.role not in ("training", "unlabelled") or not is_shaped:
            raise DamagedError("its record of the training rows is unreadable")
        samples.append(sample)
    return samples
