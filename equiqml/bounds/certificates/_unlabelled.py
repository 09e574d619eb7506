"""Unlabelled states, which shape the noise only if they are independent of the sample."""

from typing import Any

from equiqml.algebra import AbstractTwirledStates
from equiqml.data import Dataset, unseen_states


def checked_unlabelled(
    unlabelled: Any, data: Dataset, twirled: AbstractTwirledStates
) -> AbstractTwirledStates | None:
    """Twirl `unlabelled` like `twirled`, the states of `data`, unless it copies them."""
    if unlabelled is None:
        return None
    inputs = data.inputs.alike(unlabelled)
    return unseen_states(inputs, data, twirled.commutant).twirled(twirled.commutant)
