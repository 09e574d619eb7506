"""Saving and loading models. docs/saving.md describes the format."""

import dataclasses
import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from equiqml._core import Record, record_kinds, replacing
from equiqml.bounds import AbstractCertification
from equiqml.data import ENCODINGS, Fingerprints
from equiqml.devices import MeasurementPlan
from equiqml.io._model_archive import read_archive, write_archive
from equiqml.io._plan_record import plan_from_record, plan_to_record
from equiqml.io._subclasses import check_savable
from equiqml.models import AbstractModel, Model, QNodeModel, Schema, require_model

# How every such file begins.
MODEL_FILE = rb"PK\x03\x04.{26}manifest\.json"


def model_files(name: str) -> dict[str, bytes]:
    """The name and kind of each file that `save` writes for this name."""
    return {name: MODEL_FILE, f"{name}.rows": rb"PK\x03\x04.{26}rows\.json"}


def save(
    model: AbstractModel | MeasurementPlan, path: str | os.PathLike[str], *, rows: bool = True
) -> None:
    """Write `model` to one file, whole: bases, parameters, class names, encoding and prior.

    A user's own quantum functions are not stored. If saving fails, an existing file is kept.
    A subclass is saved as its parent, and refused if that would change what it computes.
    A `MeasurementPlan` is saved likewise, with any model that it was made from.
    """
    if isinstance(model, MeasurementPlan):
        record = (_to_record(model.model) if model.model else {}) | plan_to_record(model)
    else:
        record = _to_record(require_model(model))
    with replacing(Path(path), MODEL_FILE) as file:
        write_archive(record, file)


def load(
    path: str | os.PathLike[str],
    functions: Callable[..., Any] | Iterable[Callable[..., Any]] = (),
) -> Any:
    """Read a model or a plan that `save` wrote.

    Args:
        path: The file.
        functions: The quantum function of each layer that was made from one of yours, in the order
            of the layers. Each is checked against the saved channel. For a model from
            `from_qnode`, it is the QNode.
    """
    with Path(path).open("rb") as file:
        return _read(file, path, [functions] if callable(functions) else list(functions))


def model_to_bytes(model: Model) -> bytes:
    """The content of the model's file."""
    write_archive(_to_record(model), buffer := io.BytesIO())
    return buffer.getvalue()


def model_from_bytes(content: bytes) -> Model:
    return _read(io.BytesIO(content), "The pickled model", [])


def _to_record(model: AbstractModel) -> Record:
    check_savable(model)
    made_for = model.certification
    return {
        "classes": model.classes,
        "schema": model.schema and model.schema.to_record(),
        "certification": made_for and {"kind": made_for.record_kind, "state": made_for.to_record()},
        "seen": [dataclasses.asdict(sample) for sample in model.seen],
        "gain": model.gain,
        "bias": model.bias,
        **model.to_record(),
    }


def _read(file: BinaryIO, name: object, functions: list[Callable[..., Any]]) -> Any:
    record = read_archive(file, name)
    try:
        is_plan_alone = "plan" in record and "layers" not in record and not functions
        model = None if is_plan_alone else _from_record(_migrated(record), functions)
        plan = plan_from_record(record, model, name) if "plan" in record else None
    except (KeyError, IndexError) as error:
        raise ValueError(f"{name} is damaged: its manifest lacks {error}.") from error
    if model is not None and (fault := _inconsistency(model)) is not None:
        raise ValueError(f"{name} is damaged: {fault}.")
    return plan or model


def _migrated(record: Record) -> Record:
    record = {"gain": None, "bias": None} | record
    if record["version"] == 1:
        prior = record["prior"] and {"kind": "learned-prior", "state": record["prior"]}
        return record | {"certification": prior, "seen": []}
    return record


def _from_record(record: Record, functions: list[Callable[..., Any]]) -> Any:
    remaining = iter(functions)
    model = (QNodeModel if "qnode" in record else Model).from_record(record, remaining)
    if unused := len(list(remaining)):
        raise ValueError(
            f"`functions` has {len(functions)} entries, "
            f"but the model needs {len(functions) - unused}."
        )
    made_for = record["certification"]
    return model.remembering(
        record["schema"] and Schema.from_record(record["schema"]),
        made_for
        and record_kinds(AbstractCertification)[made_for["kind"]].from_record(made_for["state"]),
        [Fingerprints(one["role"], one["digest"], one["keys"]) for one in record["seen"]],
    )


def _inconsistency(model: Model) -> str | None:
    """What the parts of a file disagree on, which would otherwise fail at the model's first use."""
    if (schema := model.schema) is not None:
        names = schema.class_names
        if names is not None and not len(names) == len(set(names)) == model.classes:
            return f"it has {len(set(names))} class names for {model.classes} classes"
        if schema.encoding not in (None, *ENCODINGS):
            return f"its encoding {schema.encoding!r} is unknown"
    if model.certification is not None and not model.certification.fits(model):
        return "what it holds for its certificate does not fit its layers"
    for sample in model.seen:
        if sample.role not in ("training", "unlabelled") or any(
            np.ndim(keys) != 2 for keys in sample.keys.values()
        ):
            return "its record of the training rows is unreadable"
    return None
