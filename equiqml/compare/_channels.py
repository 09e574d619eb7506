"""The best equivariant channel beside the best of all channels."""

from typing import Any

from equiqml.data import Dataset, independent
from equiqml.learners import optimal_channel
from equiqml.report import BoundComparison, compare_bounds
from groups import Group, Representation

# Without a group the Choi matrix is one block, and a step of the solver costs its side cubed.
_GENERAL_SIDE = 2**9
# Far below what a sample resolves.
_TOLERANCE = 1e-6


def channel_reports(
    data: Dataset, group: Group | Representation, test: Dataset | None, delta: float, **others: Any
) -> tuple[BoundComparison, BoundComparison | None]:
    """The bounds of `optimal_channel` with the group and without. `others` must not be in use."""
    if given := [name for name, value in others.items() if value]:
        raise ValueError(
            f"Target states are learned by `optimal_channel`, so leave out `{'`, `'.join(given)}`."
        )
    data = independent(data, group)

    def report(symmetry: Group | Representation | None) -> BoundComparison:
        best = optimal_channel(data, symmetry, tolerance=_TOLERANCE)
        return compare_bounds(best.model, data, test, delta=delta)

    in_reach = 2**data.qubits * data.target_states.shape[1] <= _GENERAL_SIDE
    return report(group), report(None) if in_reach else None
