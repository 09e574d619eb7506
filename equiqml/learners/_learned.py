"""What `learn` returns."""

import dataclasses
from typing import Any, NamedTuple, Self

from equiqml._core import (
    AbstractResult,
    Document,
    Record,
    Table,
    bound_text,
    confidence,
    rounded_up,
)
from equiqml.devices import MeasurementPlan
from equiqml.learners._held_out import SplitBound

_ASSUMED = (
    "The bound needs rows that are independent draws, and that played no part in choosing the "
    "encoding, the circuit, the symmetry or the seed."
)


class Candidate(NamedTuple):
    """One of the models or plans that `learn` compared.

    Attributes:
        symmetry: The name of its group, or "none".
        parameters: How many its model has.
        method: With shots, how its plan measures: "local", "schur" or "model".
        error: Its mean loss on the held-out rows.
        risk: Its bound. Those of all candidates hold at once.
        chosen: Whether it is the one that was returned.
    """

    symmetry: str
    parameters: int
    method: str | None
    error: float
    risk: float
    chosen: bool


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Learned(AbstractResult):
    """A trained model with its guarantee. Every call that takes a model takes this too.

    It has the attributes of its model, such as `predict`, or those of its plan if there is one.

    Attributes:
        model: The trained model.
        plan: With `shots`, what a device runs, and what `bound` is then about. Otherwise None.
        bound: The guarantee, whose value is `bound.risk`.
        choices: What was chosen and how, in sentences.
        candidates: A row for each group, and for each kind of plan, that was tried.
    """

    model: Any
    plan: MeasurementPlan | None
    bound: SplitBound
    choices: tuple[str, ...]
    candidates: tuple[Candidate, ...]

    @property
    def predictor(self) -> Any:
        """What `bound` is about: the plan if there is one, and else the model."""
        return self.model if self.plan is None else self.plan

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.predictor, name)

    def to_dict(self) -> dict[str, Any]:
        return self.to_record() | {"bound": self.bound.to_dict()}

    def to_record(self) -> Record:
        return {
            "bound": dataclasses.asdict(self.bound),
            "choices": list(self.choices),
            "candidates": [candidate._asdict() for candidate in self.candidates],
        }

    @classmethod
    def from_record(cls, record: Record, model: Any, plan: MeasurementPlan | None) -> Self:
        candidates = tuple(Candidate(**candidate) for candidate in record["candidates"])
        return cls(model, plan, SplitBound(**record["bound"]), tuple(record["choices"]), candidates)

    def _document(self) -> Document:
        bound = self.bound
        found = f"has a mean loss of {bound.errors / bound.samples:.3g} on"
        found = f"errs on {bound.errors} of" if isinstance(bound.errors, int) else found
        return [
            f"With probability at least {confidence(bound.delta)}, {bound.subject} is at most "
            f"{rounded_up(bound.risk)}.{' That is no better than guessing.' * bound.vacuous}",
            f"This is a hold-out bound. The {'plan' if self.plan else 'model'} was trained on "
            f"{bound.trained_on} rows drawn at random, and {found} the other {bound.samples}.",
            " ".join(self.choices),
            *(self._comparison() if len(self.candidates) > 1 else ()),
            _ASSUMED,
        ]

    def _comparison(self) -> Document:
        with_plans = self.plan is not None
        header = ["symmetry", "plan" if with_plans else "parameters", "held-out error", "bound", ""]
        rows = [
            [
                each.symmetry,
                f"{each.method}" if with_plans else f"{each.parameters}",
                f"{each.error:.3g}",
                bound_text(each.risk, self.bound.classes),
                "chosen" * each.chosen,
            ]
            for each in self.candidates
        ]
        return [
            Table("What each candidate buys", header, rows),
            f"The lowest bound was chosen. Each has δ/{len(rows)}, so all of them hold at once.",
        ]
