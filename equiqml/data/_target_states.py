"""The states that a channel should put out."""

from typing import Any

import numpy as np

from equiqml._core import SINGLE_PRECISION
from equiqml.data._rows import frozen, numeric_rows, refuse_rows
from equiqml.data._states import normalise_vectors

_NAME = "target_states"


def checked_target_states(states: Any, samples: int) -> np.ndarray:
    """Unit vectors (N, d), or operators 0 ⪯ Π ⪯ I (N, d, d) that are no mixed states."""
    array = numeric_rows(_NAME, states)
    dim = array.shape[1]
    if array.shape not in ((samples, dim), (samples, dim, dim)) or dim < 2 or dim & (dim - 1):
        raise ValueError(
            f"`{_NAME}` must hold a vector for each of the {samples} samples, whose length is a "
            f"power of two, or a matrix of that side. It has shape {array.shape}."
        )
    if array.ndim == 2:
        normalise_vectors(array, _NAME)
        return frozen(array)
    skew = abs(array - array.conj().mT).max(axis=(1, 2))
    values, vectors = np.linalg.eigh(array)
    excess = np.maximum(skew, abs(values - 0.5).max(axis=1) - 0.5)
    refuse_rows(
        _NAME,
        excess > SINGLE_PRECISION,
        "is no Hermitian matrix with eigenvalues from 0 to 1. Give a pure state's vector.",
    )
    refuse_rows(
        _NAME,
        np.maximum(values[:, -1] + SINGLE_PRECISION, values.sum(axis=1) - SINGLE_PRECISION) < 1,
        "is a mixed state, whose fidelity is not linear in the channel. Give a pure state, such as "
        "one drawn from the mixture.",
    )
    # A loss must lie in [0, 1]. Matrices that are exact keep their bits, and so their digest.
    if excess.max() > 1e-12:
        array = (vectors * values.clip(0, 1)[:, None]) @ vectors.conj().mT
    return frozen(array)
