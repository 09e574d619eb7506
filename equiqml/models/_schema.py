"""What a fitted model remembers besides its parameters."""

import dataclasses
from itertools import zip_longest
from typing import Any, Self

from equiqml._core import Record
from equiqml.data import AbstractInputs, Dataset, Fingerprints, Names, class_key, name_key
from groups import warn


@dataclasses.dataclass(frozen=True)
class Schema:
    """How the training data named its classes and features and was encoded; its hash; the seed."""

    class_names: Names
    feature_names: Names
    encoding: str | None
    seed: int | None
    data_digest: str
    # Not compared, so that models fitted to one dataset stay one kind of pytree.
    seen: tuple[Fingerprints, ...] = dataclasses.field(default=(), compare=False, repr=False)
    # A few samples, for a model that cannot tell their shape by itself.
    examples: Any = dataclasses.field(default=None, compare=False, repr=False)
    padded: bool = False
    snapshots: int | None = None

    @classmethod
    def of(cls, data: Dataset, classes: int, seed: int | None) -> Self:
        names = data.class_names
        if names is not None:
            names += tuple(f"unused class {index}" for index in range(len(names), classes))
        kind: dict[str, Any] = {"padded": data.inputs.padded, "snapshots": data.inputs.snapshots}
        return cls(names, data.feature_names, data.encoding, seed, data.digest, **kind)

    def check_inputs(self, data: Dataset) -> None:
        """Refuse data that was encoded otherwise than in training."""
        if self.encoding and data.encoding and self.encoding != data.encoding:
            raise ValueError(
                f"The model was trained on data with encoding = {self.encoding!r}, "
                f"but this data has {data.encoding!r}."
            )
        trained, given = (list(map(name_key, one.feature_names or ())) for one in (self, data))
        if trained and given and trained != given:
            message = (
                f"The model was trained on data with feature_names = {self.feature_names!r}, "
                f"but this data has {data.feature_names!r}."
            )
            moved = any(
                name in trained and name != old for name, old in zip_longest(given, trained)
            )
            if moved or len(trained) != len(given):
                raise ValueError(message)
            warn(f"{message} The columns are matched by position.")

    def check_length(self, inputs: AbstractInputs) -> None:
        if self.snapshots and inputs.snapshots and self.snapshots != inputs.snapshots:
            warn(
                f"The model was trained on shadows of {self.snapshots} snapshots, so its "
                f"certificate says nothing about these, of {inputs.snapshots}."
            )

    def aligned(self, data: Dataset) -> Dataset:
        """`data` with its classes numbered as in training."""
        self.check_inputs(data)
        self.check_length(data.inputs)
        # Integer labels are class numbers, unless the names are numbers themselves.
        numeric = any(isinstance(class_key(name), int) for name in self.class_names or ())
        if data.class_names is None and not numeric:
            return data
        return data.with_class_names(self.class_names)

    def to_record(self) -> Record:
        return {name: value for name, value in vars(self).items() if name != "seen"}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        classes, features = (
            record[key] and tuple(record[key]) for key in ("class_names", "feature_names")
        )
        rest = {key: record[key] for key in ("encoding", "seed", "data_digest")}
        later = {key: record[key] for key in ("examples", "padded", "snapshots") if key in record}
        return cls(classes, features, **rest, **later)
