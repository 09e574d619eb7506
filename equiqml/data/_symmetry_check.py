"""A warning for labels that no invariant model could fit.

An invariant model sees only the twirl of a state, and two twirls are equal just when a few random
invariant observables agree on them. So states are sorted by those values, not compared in pairs.
"""

import math

import numpy as np

from equiqml.data._dataset import Dataset
from equiqml.data._fingerprints import Fingerprints
from groups import SymmetryWarning, warn

# The observables' values are of order 1; this admits states rounded to single precision.
_RESOLUTION = 2e-6
# The label noise assumed where no state repeats, and the number of repeats that it is worth.
_PRIOR_NOISE, _PRIOR_WEIGHT = 0.1, 10
# Disagreement below this share is never called a contradiction.
_NEGLIGIBLE = 0.05


def warn_if_labels_contradict(data: Dataset, rows: Fingerprints, group: str) -> None:
    """Warn if states with one twirl differ in label far more often than identical states do."""
    twirls = _refine(np.zeros(len(data), dtype=np.int64), rows.keys["twirled"])
    states = _refine(twirls, rows.keys["plain"])
    twirl_mates, twirl_clashes = _mates_and_clashes(twirls, data.labels)
    copies, copy_clashes = _mates_and_clashes(states, data.labels)
    related = _shares(twirl_clashes - copy_clashes, twirl_mates - copies)
    if np.count_nonzero(related) < _NEGLIGIBLE * len(data):
        return
    if related.mean() > _noise_ceiling(_shares(copy_clashes, copies)) + _NEGLIGIBLE:
        first = int(np.argmax(twirl_clashes > copy_clashes))
        clashing = (data.labels != data.labels[first]) & (states != states[first])
        second = int(np.argmax(clashing & (twirls == twirls[first])))
        warn(
            f"The labels contradict the symmetry {group}: states that it cannot tell "
            f"apart differ in label {related.mean():.0%} of the time, as samples {first} and "
            f"{second} do (counting from 0). No invariant model fits both; try a smaller group.",
            SymmetryWarning,
        )


def _refine(parts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Split numbered parts of the sample wherever a column of `values` has a gap."""
    for column in values.T:
        order = np.lexsort((column, parts))
        starts = (np.diff(parts[order]) != 0) | (np.diff(column[order]) > _RESOLUTION)
        parts = np.empty_like(parts)
        parts[order] = np.concatenate([[0], np.cumsum(starts)])
    return parts


def _mates_and_clashes(parts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, how many others share its part, and how many of those have another label."""
    sizes = np.bincount(parts)[parts]
    _, kinds, alike = np.unique(
        parts * (labels.max() + 1) + labels, return_inverse=True, return_counts=True
    )
    return sizes - 1, sizes - alike[kinds]


def _shares(clashes: np.ndarray, mates: np.ndarray) -> np.ndarray:
    return clashes[mates > 0] / mates[mates > 0]


def _noise_ceiling(shares: np.ndarray) -> float:
    """How often identical states differ in label, plus two standard errors."""
    weight = len(shares) + _PRIOR_WEIGHT
    noise = (shares.sum() + _PRIOR_NOISE * _PRIOR_WEIGHT) / weight
    return float(noise + 2 * math.sqrt(noise * (1 - noise) / weight))
