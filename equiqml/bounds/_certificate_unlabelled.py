"""Unlabelled states, which shape the noise only if they are independent of the sample."""

import warnings
from typing import Any

import numpy as np

from equiqml.data._dataset import Dataset
from equiqml.data._overlap import copied_rows, state_keys
from equiqml.data._states import check_states
from equiqml.models._seen import twirl_keys
from equiqml.models._twirled import AbstractTwirledStates, twirl_states

_COPIED = (
    "`unlabelled` repeats the training states far more than chance allows. Shaped noise is "
    "valid only for states drawn independently of them: use other samples, or another seed."
)


def unlabelled_states(unlabelled: Any, qubits: int) -> np.ndarray:
    return check_states(
        unlabelled.states if isinstance(unlabelled, Dataset) else unlabelled, qubits
    )


def checked_unlabelled(
    unlabelled: Any, data: Dataset, twirled: AbstractTwirledStates
) -> AbstractTwirledStates | None:
    """Twirl `unlabelled` like `twirled`, the states of `data`, and refuse it if it copies them."""
    if unlabelled is None:
        return None
    states = unlabelled_states(unlabelled, data.qubits)
    others = twirl_states(twirled.commutant, states)
    views = [(state_keys(data.states), state_keys(states))]
    if twirled.commutant.decomposition is not None:
        views.append((twirl_keys(twirled), twirl_keys(others)))
    if copied_rows(views, _COPIED)[0].any():
        warnings.warn(_COPIED, stacklevel=4)
    return others
