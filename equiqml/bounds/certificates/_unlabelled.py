"""Unlabelled states, which shape the noise only if they are independent of the sample."""

from typing import Any

from equiqml.algebra import AbstractTwirledStates
from equiqml.data import Dataset, as_inputs, copied_rows
from groups import warn

_COPIED = (
    "`unlabelled` repeats the training states far more than chance allows. Shaped noise is "
    "valid only for states drawn independently of them: use other samples, or another seed."
)


def checked_unlabelled(
    unlabelled: Any, data: Dataset, twirled: AbstractTwirledStates
) -> AbstractTwirledStates | None:
    """Twirl `unlabelled` like `twirled`, the states of `data`, and refuse it if it copies them."""
    if unlabelled is None:
        return None
    inputs = as_inputs(unlabelled, data.qubits)
    others = inputs.twirled(twirled.commutant)
    views = [(data.inputs.keys(), inputs.keys())]
    if twirled.commutant.decomposition is not None:
        views.append((twirled.keys(), others.keys()))
    if copied_rows(views, _COPIED)[0].any():
        warn(_COPIED)
    return others
