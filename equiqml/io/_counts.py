"""The counts that a device returned, as JSON. docs/devices.md describes the file."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

from equiqml._core import check_choice
from equiqml.bounds import HoldoutBound
from equiqml.data import RowError, recode
from equiqml.devices import BIT_ORDERS, MeasurementPlan
from equiqml.io._text import NOT_TEXT, Text
from equiqml.io._typed_labels import classes_as_typed
from equiqml.models import require_predictor

_EXAMPLE = '[{"label": 1, "counts": [{"01": 7, "11": 3}]}]'


def holds_counts(path: Path, loaded: Any, bit_order: str | None) -> bool:
    """Whether the file is meant as counts for the `loaded` model or plan, and not as states."""
    is_json = {".json", ".jsonl"}.intersection(map(str.lower, path.suffixes[-2:]))
    return bit_order is not None or bool(is_json and require_predictor(loaded).shots)


def predict_counts(plan: MeasurementPlan, path: Path, bit_order: str | None) -> np.ndarray:
    """(N,): the class of each state in the file, spelled as the labels were."""
    return plan.spelled(_decided(plan, path, bit_order)[0])


def certify_counts(
    plan: MeasurementPlan, path: Path, bit_order: str | None, delta: float
) -> HoldoutBound:
    """The hold-out bound of the device that made the file, whatever its noise."""
    classes, labels = _decided(plan, path, bit_order)
    try:
        numbers = _class_numbers(labels, plan)
    except RowError as error:
        raise ValueError(f"{path}: State {error.row + 1}: the label {error.fault}") from None
    bound = HoldoutBound.from_predictions(classes, numbers, delta)
    return dataclasses.replace(bound, device=f"at {sum(plan.shots)} shots on this device")


def _decided(plan: MeasurementPlan, path: Path, bit_order: str | None) -> tuple[np.ndarray, list]:
    if bit_order is None:
        raise ValueError(
            "Counts need `--bit-order`, which cannot be told from them: qiskit if the last "
            "character of a key is c[0], as Qiskit writes it, or pennylane if the first one is."
        )
    check_choice("--bit-order", bit_order, BIT_ORDERS)
    place, classes, labels = "", [], []
    try:
        for number, state in enumerate(_states(_parsed(path), len(plan.shots)), 1):
            place = f"State {number}: "
            fields = _fields(state) or {"counts": state}
            classes.append(plan.class_number(fields["counts"], bit_order))
            labels.append(fields.get("label"))
    except (ValueError, TypeError, RecursionError) as error:
        cause = (
            "It is not UTF-8 text. Save it as JSON in UTF-8." if NOT_TEXT in str(error) else error
        )
        raise ValueError(f"{path}: {place}{cause}") from None
    return np.array(classes), labels


def _parsed(path: Path) -> Any:
    """One JSON value, or the list of those on its lines."""
    text = ""
    try:
        text = "".join(Text(path))
        return json.loads(text)
    except UnicodeDecodeError:
        raise ValueError(NOT_TEXT) from None
    except json.JSONDecodeError as error:
        fault = f"It is not JSON ({error}). Write counts with `json.dump`, as in {_EXAMPLE}."
        if error.msg != "Extra data":
            raise ValueError(fault) from None
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            values += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(f"Line {number} is not one JSON value ({error.msg}).") from None
    return values


def _states(content: Any, circuits: int) -> list[Any]:
    if not isinstance(content, list | dict) or not content:
        raise ValueError(f"It must list the counts of each state, as in {_EXAMPLE}.")
    if isinstance(content, dict):
        return [content]
    # Bare counts can be whole states only if the plan has one circuit.
    is_one = circuits > 1 and all(isinstance(each, dict) and not _fields(each) for each in content)
    return [content] if is_one else content


def _fields(state: Any) -> dict[str, Any] | None:
    """The fields of a state that names its counts."""
    named = {key.strip().lower(): state[key] for key in state} if isinstance(state, dict) else {}
    return named if "counts" in named else None


def _class_numbers(labels: list[Any], plan: MeasurementPlan) -> np.ndarray:
    if plan.class_names is None:
        labels = [int(label) if isinstance(label, bool) else label for label in labels]
    words = np.array(["" if label is None else str(label) for label in labels])
    numbers = recode(*classes_as_typed(words), plan.class_names)
    if (rows := np.flatnonzero(numbers >= plan.classes)).size:
        fault = f"is {words[rows[0]]}, but the plan's classes are 0 to {plan.classes - 1}."
        raise RowError("labels", rows[0], fault)
    return numbers
