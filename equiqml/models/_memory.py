"""What a fitted model remembers besides its parameters."""

import dataclasses
import functools
import hashlib
from typing import Self

import numpy as np

from equiqml.data._dataset import Dataset
from equiqml.data._labels import Names, class_key
from equiqml.models._layer import Record
from equiqml.models._seen import SeenRows


@dataclasses.dataclass(frozen=True)
class Schema:
    """How the training data named its classes and features and was encoded; its hash; the seed."""

    class_names: Names
    feature_names: Names
    encoding: str | None
    seed: int
    data_digest: str
    # Not compared, so that models fitted to one dataset stay one kind of pytree.
    seen: tuple[SeenRows, ...] = dataclasses.field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, data: Dataset, classes: int, seed: int) -> Self:
        names = data.class_names
        if names is not None:
            names += tuple(f"unused class {index}" for index in range(len(names), classes))
        return cls(names, data.feature_names, data.encoding, seed, data.digest)

    def check_inputs(self, data: Dataset) -> None:
        """Refuse data that was encoded otherwise than in training."""
        for name in ("encoding", "feature_names"):
            trained, given = getattr(self, name), getattr(data, name)
            if trained and given and trained != given:
                raise ValueError(
                    f"The model was trained on data with {name} = {trained!r}, "
                    f"but this data has {given!r}."
                )

    def aligned(self, data: Dataset) -> Dataset:
        """`data` with its classes numbered as in training."""
        self.check_inputs(data)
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
        return cls(classes, features, record["encoding"], record["seed"], record["data_digest"])


@dataclasses.dataclass(frozen=True, eq=False)
class LearnedPrior:
    """A model M0 trained on some rows of a dataset alone. Only the other rows are evidence."""

    # The blocks of the centred effects of M0, one (K − 1, m, m) array for each irrep.
    effects: tuple[np.ndarray, ...]
    rows: np.ndarray
    seed: int
    data_digest: str

    def evidence(self, data: Dataset) -> np.ndarray:
        """The rows of `data` that the prior has not seen."""
        if data.digest != self.data_digest:
            raise ValueError(
                "This model has a learned prior, so its certificate holds only on the very data "
                "that `fit` was given, in the same order. For other data use `holdout_bound`, or "
                "forget the prior with `fit(model, data, steps=0)`."
            )
        return np.setdiff1d(np.arange(len(data)), self.rows)

    def to_record(self) -> Record:
        return dataclasses.asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(tuple(record["effects"]), record["rows"], record["seed"], record["data_digest"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LearnedPrior) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @functools.cached_property
    def _digest(self) -> str:
        arrays = b"".join(array.tobytes() for array in (self.rows, *self.effects))
        return hashlib.sha256(arrays + f"{self.seed} {self.data_digest}".encode()).hexdigest()
