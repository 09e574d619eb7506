"""Kernel ridge regression on twirled states."""

import numpy as np

from equiqml._core import ROUNDING
from equiqml.learners._svm import Kernel

# The solution is a sum over so many states: the fewer, the larger their `dimension`.
_SPANNING_ROWS, _SPANNING_ENTRIES = (256, 1024), 2**25
_FITTED_ROWS = 16384
# In units of the kernel's variance.
_RIDGES = 10.0 ** np.arange(2, -10, -0.5)


def ridge_regression(
    kernel: Kernel, rows: np.ndarray, targets: np.ndarray, dimension: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some of the `rows`, a and b, such that target j is about Σ_i a_ij k(ρ_i, ρ) + b_j.

    Each target gets the ridge with the least error when one row at a time is left out.
    """
    rows, targets = rows[:_FITTED_ROWS], targets[:_FITTED_ROWS]
    spanning = rows[: np.clip(_SPANNING_ENTRIES // dimension, *_SPANNING_ROWS)]
    matrix = kernel.matrix(rows, spanning)
    values, vectors = np.linalg.eigh(matrix[: len(spanning)])
    kept = values > ROUNDING * values[-1]
    mixtures = vectors[:, kept] / np.sqrt(values[kept])[None]
    features = matrix @ mixtures
    centre, means = features.mean(axis=0), targets.mean(axis=0)
    left, lengths, right = np.linalg.svd(features - centre[None], full_matrices=False)
    along = left.T @ (targets - means[None])
    ridges = _RIDGES * max((lengths**2).sum(), ROUNDING * values[-1]) / len(rows)

    def left_out_errors(ridge: float) -> np.ndarray:
        shares = lengths**2 / (lengths**2 + ridge)
        misses = targets - means[None] - left @ (shares[:, None] * along)
        free = np.maximum(1 - 1 / len(rows) - left**2 @ shares, ROUNDING)
        return ((misses / free[:, None]) ** 2).mean(axis=0)

    best = ridges[np.argmin([left_out_errors(ridge) for ridge in ridges], axis=0)]
    weights = right.T @ (along * lengths[:, None] / np.add.outer(lengths**2, best))
    return spanning, mixtures @ weights, means - centre @ weights
