"""Telling a copy of a sample from the repeats that independent draws have by chance."""

from typing import Any

import numpy as np
import scipy.special

# The chance below which an overlap is no accident, and the share from which it is wholesale.
_IMPLAUSIBLE = 1e-6
_WHOLESALE = 0.2


def copied_rows(views: list[tuple[np.ndarray, np.ndarray]], refusal: str) -> tuple[Any, Any]:
    """For each of two samples, a mask of the rows that it shares if chance does not explain them.

    Each view is the two samples as rows of real keys, which agree where the samples do. The
    first sample must be independent draws; the second may come from anywhere. Raises `refusal`
    if one copies the other wholesale.
    """
    ours: Any = np.False_
    theirs: Any = np.False_
    for view in views:
        first, second = _identities(*view)
        share = _copied_share(first, second)
        if share >= _WHOLESALE:
            raise ValueError(refusal)
        if share > 0:
            ours, theirs = ours | np.isin(first, second), theirs | np.isin(second, first)
    return ours, theirs


def _copied_share(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the smaller sample that the two have in common, or 0 if chance explains it."""
    kinds = max(first.max(), second.max()) + 1
    ours, theirs = np.bincount(first, minlength=kinds), np.bincount(second, minlength=kinds)
    chances = [
        _chance_of_run(first, second),
        _chance_of_counts(ours, theirs),
        _chance_of_resampling(ours, theirs),
    ]
    if min(chances) < _IMPLAUSIBLE:
        return 1.0
    share = np.minimum(ours, theirs).sum() / min(len(first), len(second))
    # A state seen twice in all is split between independent samples at most half of the time,
    # and less often if they differ in size and one distribution made both.
    pairs = ours + theirs == 2
    split = int((pairs & (ours == 1)).sum())
    part = len(first) / (len(first) + len(second))
    rate = 2 * part * (1 - part) if share > 0.95 else 0.5
    return share if scipy.special.bdtrc(split - 1, pairs.sum(), rate) < _IMPLAUSIBLE else 0.0


def _chance_of_run(first: np.ndarray, second: np.ndarray) -> float:
    """If the shorter sequence stands within the longer, how likely that is by accident."""
    short, long = sorted((first, second), key=len)
    if short.tobytes() not in long.tobytes():
        return 1.0
    frequencies = np.bincount(long, minlength=short.max() + 1) / len(long)
    return len(long) * float(frequencies[short].prod())


def _chance_of_counts(ours: np.ndarray, theirs: np.ndarray) -> float:
    """If every state is equally often in both, how likely an even split of the pool does that."""
    if not np.array_equal(ours, theirs):
        return 1.0

    def log_ways(count: Any) -> Any:
        return scipy.special.gammaln(2 * count + 1) - 2 * scipy.special.gammaln(count + 1)

    return float(np.exp(log_ways(ours).sum() - log_ways(ours.sum())))


def _chance_of_resampling(ours: np.ndarray, theirs: np.ndarray) -> float:
    """How likely so many of their states occur exactly once among ours.

    Whatever its probability, a given state does that in at most half of all independent samples.
    """
    counts = ours[theirs > 0]
    return float(scipy.special.bdtrc((counts == 1).sum() - 1, len(counts), 0.5))


def _identities(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows, with a tolerance that sees through single precision."""
    keys = np.concatenate([first, second])
    rounded = np.round(keys / np.maximum(np.abs(keys).mean(axis=0), 1e-300), 4) + 0.0
    numbers = np.unique(rounded, axis=0, return_inverse=True)[1].ravel()
    return numbers[: len(first)], numbers[len(first) :]
