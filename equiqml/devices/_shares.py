"""Sharing a plan's shots among circuits that are all needed."""

import itertools

import numpy as np

# Of reweighting the shares. Any shares give unbiased totals, so these need not converge.
ROUNDS = 30


def shared_shots(shares: np.ndarray, shots: int) -> np.ndarray:
    """One shot for each circuit, and the rest in proportion to `shares`."""
    if shots < len(shares):
        raise ValueError(
            f"The model's measurements take {len(shares)} circuits, but `shots` is {shots}. Allow "
            "at least a shot for each."
        )
    rest = shots - len(shares)
    ends = [min(round(rest * end), rest) for end in np.cumsum(shares[:-1]) / shares.sum()]
    return np.array([1 + end - start for start, end in itertools.pairwise([0, *ends, rest])])
