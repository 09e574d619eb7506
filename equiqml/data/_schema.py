"""What a fitted model remembers besides its parameters."""

import dataclasses
from typing import Any, Self

import numpy as np

from equiqml._core import Record
from equiqml.data._dataset import Dataset, in_columns
from equiqml.data._encodings import ENCODINGS
from equiqml.data._fingerprints import Fingerprints
from equiqml.data._inputs import AbstractInputs
from equiqml.data._labels import ClassNames, Names, check_class_names, class_key, spelled
from groups import BoundWarning, warn


@dataclasses.dataclass(frozen=True)
class Schema:
    """How the training data named its classes and features and was encoded; its hash; the seed."""

    class_names: ClassNames
    feature_names: Names
    encoding: str | None
    seed: int | None
    data_digest: str
    # Not compared, so that models fitted to one dataset stay one kind of pytree.
    seen: tuple[Fingerprints, ...] = dataclasses.field(default=(), compare=False, repr=False)
    padded: bool = False
    snapshots: int | None = None
    # For "edge" and "node", if the graphs had angles there: the pairs of a label and its angle, or
    # none if another rule gave them. None where that is not known.
    angles: tuple[tuple[str, tuple], ...] | None = None
    # The shape of one sample's targets, where it has several axes.
    target_shape: tuple[int, ...] | None = None
    # The number of wires of the chains, for a model with a stride.
    length: int | None = None

    @classmethod
    def of(cls, data: Dataset, classes: int, seed: int | None) -> Self:
        names = data.class_names
        if names is not None:
            names += tuple(f"unused class {index}" for index in range(len(names), classes))
        shape, chains = np.shape(data.targets)[1:], getattr(data.inputs, "chains", None)
        return cls(
            names,
            data.feature_names,
            data.encoding,
            seed,
            data.digest,
            padded=data.inputs.padded,
            snapshots=data.inputs.snapshots,
            angles=_angles(data),
            target_shape=shape if shape[1:] else None,
            length=chains and chains.qubits,
        )

    def conformed(self, samples: Any) -> Any:
        """Any samples to predict, with their columns as in training, or a refusal.

        A DataFrame is matched by name. What `read_inputs` returned becomes the `Dataset` behind it.
        """
        samples = getattr(samples, "read_from", None) or samples
        if isinstance(samples, Dataset):
            self._check_encoding(samples)
        return in_columns(samples, self.feature_names)

    def conformed_sample(self, sample: Any) -> Any:
        """One sample. A row of a DataFrame is matched by name."""
        if not hasattr(sample, "to_frame"):
            return sample
        return self.conformed(sample.to_frame().T).infer_objects().to_numpy()[0]

    def spelled(self, answers: np.ndarray) -> np.ndarray:
        """Class numbers as the labels of training, or outputs in the shape of its targets."""
        if self.target_shape:
            return answers.reshape(-1, *self.target_shape)
        return spelled(answers, self.class_names)

    def _check_encoding(self, data: Dataset) -> None:
        if self.encoding and data.encoding and self.encoding != data.encoding:
            raise ValueError(
                f"The model was trained on data with encoding = {self.encoding!r}, "
                f"but this data has {data.encoding!r}."
            )
        if self.angles is None or (angles := _angles(data)) is None:
            return
        trained, given = dict(self.angles), dict(angles)
        for part in ("edge", "node"):
            if (part in trained) != (part in given):
                had, has = ("with", "none") if part in trained else ("without", "some")
                raise ValueError(
                    f"The model was trained on graphs {had} `{part}_angles`, but these have {has}. "
                    "Make them by the same rule, with `read_inputs` or `Dataset.from_graphs`."
                )
            table = dict(trained.get(part, ()))
            if any(table.get(label, angle) != angle for label, angle in given.get(part, ())):
                raise ValueError(f"The model was trained with other `{part}_angles`: {table}.")

    def check_length(self, inputs: AbstractInputs) -> None:
        if self.snapshots and inputs.snapshots and self.snapshots != inputs.snapshots:
            warn(
                f"The model was trained on shadows of {self.snapshots} snapshots, so its "
                f"certificate says nothing about these, of {inputs.snapshots}.",
                BoundWarning,
            )

    def aligned(self, data: Dataset) -> Dataset:
        """`data` with its columns ordered and its classes numbered as in training."""
        data = self.conformed(data)
        self.check_length(data.inputs)
        if data.labels is None:
            return data
        # Whole numbers and booleans are class numbers, unless the names are of their kind.
        keys, given = [*map(class_key, self.class_names or ())], data.class_names or ()
        numeric = any(isinstance(key, int) for key in keys)
        if given == (False, True) and "true" not in keys:
            data, given = data.with_class_names(None), ()
        if not numeric and all(type(name) is int and name >= 0 for name in given):
            return data.with_class_names(None)
        return data.with_class_names(self.class_names)

    def to_record(self) -> Record:
        return {name: value for name, value in vars(self).items() if name != "seen"}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        known = {field.name for field in dataclasses.fields(cls)}
        fields: dict[str, Any] = {
            name: _tuples(value) for name, value in record.items() if name in known
        }
        if record["encoding"] not in (None, *ENCODINGS):
            raise ValueError(f"its encoding {record['encoding']!r} is unknown")
        fields["class_names"] = check_class_names(record["class_names"])
        return cls(**fields)


def _angles(data: Dataset) -> tuple[tuple[str, tuple], ...] | None:
    if not hasattr(data.inputs, "adjacency"):
        return None
    parts = [
        part for part in ("edge", "node") if getattr(data.inputs, f"{part}_angles") is not None
    ]
    return tuple((part, dict(data.angle_tables).get(part, ())) for part in parts)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
