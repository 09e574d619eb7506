"""A saved model or plan at work on a file of samples, or of a device's counts."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from equiqml._core import refuse_options
from equiqml.data import Dataset, name_key
from equiqml.guarantees import certify, holdout_bound
from equiqml.io._counts import certify_counts, holds_counts, predict_counts
from equiqml.io._files import DataFile
from equiqml.io._model_file import load
from equiqml.io._programs import as_plan
from equiqml.models import require_predictor
from groups import read_group

_FRESH_COUNTS = (
    "It assumes independent states that played no part in training, and a device whose noise stays "
    "as it was. Counts cannot show either."
)
_SIMULATED_BOUND = (
    "The shots were simulated. To cover a device's own noise, pass its counts instead."
)
_SIMULATED_CLASSES = "These classes come from one simulated record of shots for each state."


class Guarantee(NamedTuple):
    """A certificate with the data that it rests on, or a hold-out bound with what it assumes."""

    bound: Any
    data: Dataset | None = None
    caveat: str | None = None


class SavedModel:
    """A model or a plan from its file, which reads other files as it read its training data.

    `columns` may give the columns of training other names, but not another number or order.
    """

    def __init__(
        self,
        path: Path,
        *,
        label: str | None,
        target: str | None,
        encoding: str | None,
        columns: Sequence[str] | None,
        bit_order: str | None,
    ) -> None:
        if label is not None and target is not None:
            raise ValueError("Give either --label, for classes, or --target, but not both.")
        self.predictor = require_predictor(load(path))
        self._bit_order = bit_order
        self._options = {"label": label, "target": target, "encoding": encoding, "columns": columns}

    def predict(self, path: Path, shots: int | None) -> tuple[dict[str, Any], str | None]:
        """The predictions, with the classes and their probabilities if any, and a caveat."""
        is_counts = self._holds_counts(path)
        predictor: Any = (
            as_plan(self.predictor, shots) if is_counts or shots is not None else self.predictor
        )
        if is_counts:
            result = {"predictions": predict_counts(predictor, path, self._bit_order).tolist()}
        else:
            samples = self._file(path).samples()
            answers = predictor.predict(samples)
            if predictor.gives_states:  # JSON has no complex numbers.
                answers = np.stack([answers.real, answers.imag], axis=-1)
            result = {"predictions": answers.tolist()}
        if predictor.classes:
            result["classes"] = predictor.class_names or list(range(predictor.classes))
            if not predictor.shots:
                result["probabilities"] = predictor.probabilities(samples).tolist()
        return result, _SIMULATED_CLASSES if predictor.shots and not is_counts else None

    def certify(
        self,
        path: Path,
        *,
        classes: Sequence[str] | None,
        group: str | None,
        unlabelled: Path | None,
        margin: float,
        delta: float,
        shots: int | None,
        scale: float | None,
    ) -> Guarantee:
        """A model's certificate from its training data, or a plan's bound from fresh data."""
        predictor = self.predictor
        unused = {
            "group": group,
            "unlabelled": unlabelled,
            "margin": margin or None,
            "scale": scale,
        }
        if self._holds_counts(path, classes=classes, **unused):
            bound = certify_counts(as_plan(predictor, shots), path, self._bit_order, delta)
            return Guarantee(bound, caveat=_FRESH_COUNTS)
        data = self._file(path).dataset(self._options["target"] is not None, classes)
        if predictor.shots and predictor.kind != "vote":
            refuse_options("belong to a model's certificate, not to this plan", **unused)
            bound = holdout_bound(predictor, data, delta, shots=shots)
            return Guarantee(bound, caveat=_SIMULATED_BOUND)
        certificate = certify(
            predictor,
            data,
            margin,
            delta,
            symmetry=True if group is None else read_group(group, predictor.qubits_in).natural(),
            unlabelled=unlabelled and self._file(unlabelled).samples(),
            shots=shots,
            scale=scale,
        )
        return Guarantee(certificate, data)

    def _holds_counts(self, path: Path, **unused: object) -> bool:
        if is_counts := holds_counts(path, self.predictor, self._bit_order):
            refuse_options("describe states, not counts", **unused, **self._options)
        return is_counts

    def _file(self, path: Path) -> DataFile:
        given: dict[str, Any] = self._options
        file = DataFile(
            path, given["label"] or given["target"], given["encoding"], given["columns"]
        )
        if (schema := self.predictor.schema) is None:
            return file
        if schema.encoding and file.encoding not in (None, schema.encoding):
            raise ValueError(
                f"The model was trained with the {schema.encoding} encoding, not {file.encoding}."
            )
        if schema.feature_names and file.columns:
            _require_renaming(schema.feature_names, file.columns)
        tables = dict(schema.angles or ()) if file.is_folder else {}
        return dataclasses.replace(
            file,
            encoding=file.encoding or schema.encoding,
            columns=file.columns or schema.feature_names,
            pad_to=self.predictor.qubits_in if schema.padded else None,
            edge_angles=dict(tables.get("edge", ())) or None,
            node_angles=dict(tables.get("node", ())) or None,
            feature_names=schema.feature_names,
        )


def _require_renaming(trained: Sequence[str], given: Sequence[str]) -> None:
    old, new = ([*map(name_key, names)] for names in (trained, given))
    if len(old) != len(new) or any(b in old and a != b for a, b in zip(old, new, strict=True)):
        raise ValueError(
            f"The model was trained on the columns {', '.join(trained)}, in that order, not on "
            f"{', '.join(given)}. Leave out --columns to find them by name."
        )
