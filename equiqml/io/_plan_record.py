"""What a model file holds of a measurement plan, beside the model that it was made from."""

import dataclasses

import numpy as np

from equiqml._core import Record, record_kinds
from equiqml.bounds import AbstractCertification
from equiqml.data import Fingerprints
from equiqml.devices import AbstractMeasurement, MeasurementPlan, QubitNoise
from equiqml.models import Model, Schema


def plan_to_record(plan: MeasurementPlan) -> Record:
    own = {
        "kind": plan.measurement.record_kind,
        "state": plan.measurement.to_record(),
        "shots": plan.shots,
        "scores": list(plan.scores),
        "trained_for": plan.trained_for._asdict(),
    }
    if plan.model is not None:
        return {"plan": own}
    seen = [dataclasses.asdict(sample) for sample in plan.seen]
    made_for = plan.certification
    own["certification"] = made_for and {
        "kind": made_for.record_kind,
        "state": made_for.to_record(),
    }
    return {"plan": own, "schema": plan.schema and plan.schema.to_record(), "seen": seen}


def plan_from_record(record: Record, model: Model | None, name: object) -> MeasurementPlan:
    own = record["plan"]
    measurement = record_kinds(AbstractMeasurement)[own["kind"]].from_record(own["state"], model)
    shots, scores = tuple(own["shots"]), own["scores"]
    tables = all(np.ndim(each) == 2 and np.isfinite(each).all() for each in scores)
    counts = all(isinstance(each, int) and each > 0 for each in shots)
    if not (tables and counts and len(shots) == len(scores) == len(measurement)):
        raise ValueError(f"{name} is damaged: its shots and scores do not fit its circuits.")
    made_for = own.get("certification")
    if made_for is not None:
        kind = record_kinds(AbstractCertification)[made_for["kind"]]
        made_for = kind.from_record(made_for["state"])
    if model is None:
        seen = tuple(Fingerprints(**sample) for sample in record["seen"])
        schema = dataclasses.replace(Schema.from_record(record["schema"]), seen=seen)
    noise = QubitNoise(**own["trained_for"])
    if model is not None:
        schema, made_for = model.schema, model.certification
    return MeasurementPlan(measurement, shots, scores, schema, model, noise, made_for)
