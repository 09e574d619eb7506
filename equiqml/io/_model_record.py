"""A model or a plan as the record that a model file holds, and back."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from equiqml._core import Record, record_kinds
from equiqml.bounds import AbstractCertification
from equiqml.data import Fingerprints, Schema
from equiqml.devices import AbstractMeasurement, MeasurementPlan, QubitNoise
from equiqml.io._subclasses import check_savable
from equiqml.models import Model, QNodeModel, remembering


class DamagedError(ValueError):
    """The parts of a record disagree, which would otherwise fail at the model's first use."""


def to_record(predictor: Any) -> Record:
    """All but the samples that it has seen."""
    record = {
        "schema": predictor.schema and predictor.schema.to_record(),
        "certification": _tagged(predictor.certification),
    }
    model = predictor
    if predictor.shots:
        model = predictor.model
        record["plan"] = _tagged(predictor.measurement) | {
            "shots": predictor.shots,
            "scores": list(predictor.scores),
            "trained_for": predictor.trained_for._asdict(),
        }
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
    predictor: Any = _plan(record["plan"], model, schema, made_for) if "plan" in record else model
    if (names := predictor.class_names) is not None and len(names) != predictor.classes:
        raise DamagedError(f"it has {len(names)} class names for {predictor.classes} classes")
    return predictor


def _tagged(part: Any) -> Any:
    return None if part is None else {"kind": part.record_kind, "state": part.to_record()}


def _plan(record: Record, model: Any, schema: Schema | None, made_for: Any) -> Any:
    kind = record_kinds(AbstractMeasurement)[record["kind"]]
    measurement = kind.from_record(record["state"], model)
    shots, scores = tuple(record["shots"]), record["scores"]
    tables = all(np.ndim(each) == 2 and np.isfinite(each).all() for each in scores)
    counts = all(isinstance(each, int) and each > 0 for each in shots)
    if not (tables and counts and len(shots) == len(scores) == len(measurement)):
        raise DamagedError("its shots and scores do not fit its circuits")
    noise = QubitNoise(**record["trained_for"])
    return MeasurementPlan(measurement, shots, scores, schema, model, noise, made_for)
