"""The one interface of all that predicts: models of layers, QNodes and plans."""

import abc
from typing import TYPE_CHECKING, Any

import numpy as np

from equiqml.data import Dataset, Fingerprints, Names
from equiqml.models._support import mismatch, obstacle


class AbstractPredictor(abc.ABC):
    """Gives each sample a class or real values, and says what else can be done with it."""

    if TYPE_CHECKING:
        # None for real-valued targets.
        classes: Any
        # A `Schema`, or None before training.
        schema: Any
        # How often each circuit runs for one prediction. Empty for exact expectation values.
        shots: Any
        # The certificate that it was made for, or None for the default one.
        certification: Any

    @property
    def class_names(self) -> Names:
        """The words that labelled the training data, if any."""
        return self.schema.class_names if self.schema else None

    @abc.abstractmethod
    def predict(self, samples: Any, /) -> Any: ...

    # The rest serves the other packages, and is no part of the public interface.

    @property
    @abc.abstractmethod
    def kind(self) -> str:
        """Its column in the table of what combines. Ask `can`, and leave this to the table."""

    @property
    @abc.abstractmethod
    def seen(self) -> tuple[Fingerprints, ...]:
        """Every sample that it is known to depend on."""

    @abc.abstractmethod
    def fingerprints(self, data: Dataset) -> Fingerprints: ...

    @abc.abstractmethod
    def aligned(self, data: Dataset, name: str = "data") -> Dataset:
        """`data` as this predictor sees it and numbers its classes, once it is known to fit."""

    @property
    def gives_states(self) -> bool:
        """Whether its answer is its output state."""
        return False

    @property
    def outcomes(self) -> int | None:
        """What a guess chooses among: the classes, or the basis states of an output state."""
        return self.classes

    def spelled(self, answers: np.ndarray) -> np.ndarray:
        """Class numbers as the labels of training, or outputs in the shape of its targets."""
        return self.schema.spelled(answers) if self.schema else answers

    def scale_for(self, data: Dataset, scale: float | None) -> float | None:
        """The scale of the clipped loss: the one given, or else that which `quantise` was given."""
        remembered = getattr(self.certification, "scale", None)
        return data.checked_scale(remembered if scale is None else scale)

    def can(self, use: str, data: Dataset | None = None) -> bool:
        """Whether the table of what combines allows this use, on this kind of data."""
        return obstacle(use, self._kinds(data)) is None

    def require(self, use: str, data: Dataset | None = None) -> None:
        """Refuse what it cannot do, and name a call that works."""
        kinds = self._kinds(data)
        if refusal := mismatch(kinds) or obstacle(use, kinds):
            raise ValueError(refusal)

    def _kinds(self, data: Dataset | None) -> set[str]:
        kinds = {self.kind, "targets"} if self._gives_values else {self.kind}
        if self.gives_states or (data is not None and data.target_states is not None):
            kinds = {self.kind, "target states"}
        if data is not None:
            kinds.add(data.inputs.kind)
            kinds |= {"targets"} if data.targets is not None else set()
            kinds |= {"several labels"} if np.ndim(data.labels) == 2 else set()
        return kinds

    @property
    def _gives_values(self) -> bool:
        return self.classes is None
