"""Whether a whole model, with its encoding, has the symmetry that its layers have."""

from typing import Any, NamedTuple, Self

from equiqml._core import ACCUMULATED
from equiqml.data import Dataset
from equiqml.models import equivariance_error
from groups import Representation

_TESTED_ROWS = 256


class Invariance(NamedTuple):
    """The largest change of an output under a generator, or None and why it was not tested."""

    group: str
    error: float | None
    reason: str = ""

    @classmethod
    def of(
        cls, model: Any, data: Dataset, symmetry: bool | Representation, input_action: Any
    ) -> Self | None:
        """None if no symmetry is asked for, or if it is the layers' own and nothing is encoded."""
        has_effects = model.can("effects")
        rep: Any = symmetry
        if symmetry is True and not has_effects:
            rep = next(
                (x.rep_in for x in getattr(model, "layers", ()) if not x.reads_features), None
            )
        if not isinstance(rep, Representation) or rep.is_trivial:
            if input_action is not None:
                raise ValueError("`input_action` needs the group that acts: pass `symmetry` too.")
            return None
        own = model.commutant.decomposition if has_effects else None
        if own is not None and own.rep == rep and input_action is None:
            return cls(rep.group.title, 0.0)
        rows = data[:: -(-len(data) // _TESTED_ROWS)]
        try:
            return cls(
                rep.group.title, equivariance_error(model, rows, rep, input_action=input_action)
            )
        except ValueError as refusal:
            if input_action is not None:
                raise
            return cls(rep.group.title, None, str(refusal))

    @property
    def holds(self) -> bool:
        return self.error is not None and self.error <= ACCUMULATED

    def __str__(self) -> str:
        subject = "The whole model, with its encoding,"
        if self.holds:
            return f"{subject} is invariant under {self.group}."
        verdict = "was not tested for invariance" if self.error is None else "is not invariant"
        why = self.reason or f"An output moves by {self.error:.3g}."
        return f"{subject} {verdict} under {self.group}, so it gets no equivariant bound. {why}"
