"""A model or a plan as the record that a model file holds, and back."""

import dataclasses
from collections.abc import Callable
from typing import Any

from equiqml._core import Record, record_kinds
from equiqml.bounds import AbstractCertification
from equiqml.data import Fingerprints, Schema
from equiqml.devices import MeasurementPlan
from equiqml.io._subclasses import check_savable
from equiqml.models import Model, QNodeModel, remembering


class DamagedError(ValueError):
    """The parts of a record disagree, which would otherwise fail at the model's first use."""


def to_record(predictor: Any) -> Record:
    """All but the samples that it has seen."""
    made_for = predictor.certification
    record = {
        "schema": predictor.schema and predictor.schema.to_record(),
        "certification": made_for and {"kind": made_for.record_kind, "state": made_for.to_record()},
    }
    model = predictor
    if predictor.shots:
        model = predictor.model
        record["plan"] = predictor.to_record()
    if model is None:
        return record
    check_savable(model)
    readout = {"classes": model.classes, "gain": model.gain, "bias": model.bias}
    return record | readout | model.to_record()


def from_record(
    record: Record, seen: list[Fingerprints], functions: list[Callable[..., Any]]
) -> Any:
    record = {"gain": None, "bias": None, "certification": None} | record
    try:
        schema = record["schema"] and Schema.from_record(record["schema"])
    except ValueError as error:
        raise DamagedError(str(error).rstrip(".")) from error
    made_for = record["certification"]
    if made_for is not None:
        kind = record_kinds(AbstractCertification)[made_for["kind"]]
        made_for = kind.from_record(made_for["state"])
    remaining, model = iter(functions), None
    if "plan" not in record or "classes" in record:
        model = (QNodeModel if "qnode" in record else Model).from_record(record, remaining)
        model = remembering(model, schema, made_for, seen)
        if made_for is not None and not made_for.fits(model):
            raise DamagedError("what it holds for its certificate does not fit its layers")
    if unused := len(list(remaining)):
        raise ValueError(
            f"`functions` has {len(functions)} entries, "
            f"but the model needs {len(functions) - unused}."
        )
    schema = schema and dataclasses.replace(schema, seen=tuple(seen))
    predictor: Any = model
    if "plan" in record:
        predictor = MeasurementPlan.from_record(record["plan"], model, schema, made_for)
        if not predictor.is_consistent:
            raise DamagedError("its shots and scores do not fit its circuits")
    if (names := predictor.class_names) is not None and len(names) != predictor.classes:
        raise DamagedError(f"it has {len(names)} class names for {predictor.classes} classes")
    return predictor
