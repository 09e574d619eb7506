"""The readout of a QNode that gives several labels for a sample."""

import dataclasses

from equiqml._core import Array
from equiqml.models._readout import AbstractReadout, OutputReadout, squeezed


@dataclasses.dataclass(frozen=True)
class SeveralLabels(AbstractReadout):
    """The outputs in `labels` equal runs, each read as `each` reads it. Scores are (N, L, K)."""

    each: OutputReadout
    labels: int

    @classmethod
    def of(cls, labels: int, outputs: int) -> "SeveralLabels":
        if outputs % labels:
            raise ValueError(
                f"{labels} labels for a sample need one output each, or one for each label and "
                f"class, but the QNode has {outputs}. For one-hot rows, pass "
                "`labels.argmax(axis=1)`."
            )
        return cls(OutputReadout(outputs // labels, is_distribution=False), labels)

    @property
    def classes(self) -> int:  # type: ignore[override]
        return self.each.classes

    def scores(self, expectations: Array) -> Array:
        return self._apart(self.each.scores(expectations.reshape(-1, self.each.outputs)))

    def probabilities(self, scores: Array) -> Array:
        return self._apart(self.each.probabilities(scores.reshape(-1, self.classes)))

    def raw(self, scores: Array) -> Array:
        return squeezed(self.each.raw(scores.reshape(-1, self.classes)).reshape(len(scores), -1))

    def predictions(self, scores: Array) -> Array:
        return scores.argmax(axis=2)

    def _apart(self, rows: Array) -> Array:
        return rows.reshape(-1, self.labels, self.classes)
