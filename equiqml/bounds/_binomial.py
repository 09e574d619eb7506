"""The binomial tail, and the exact (Clopper–Pearson) bound that inverts it."""

import math

import numpy as np
import scipy.special

from equiqml._core import ROUNDING
from equiqml.bounds._kl import kl_inverse

_HALVINGS = 60


def binomial_tail(most: int, trials: int, chances: np.ndarray) -> np.ndarray:
    """The chance of `most` or fewer successes, for `most` < `trials`."""
    return scipy.special.betaincc(most + 1, trials - most, chances)


def binomial_bound(errors: int, samples: int, delta: float) -> float:
    """The error rate at which `errors` or fewer in `samples` have the chance `delta`."""
    return binomial_bound_at(errors, samples, -math.log(delta) if delta else math.inf)


def loss_bound(loss: float, samples: int, cost: float, is_count: bool) -> float:
    """The bound at the failure probability exp(−`cost`), from the sum of the samples' losses.

    A count of errors gets the exact binomial tail, and any other loss in [0, 1] Hoeffding's.
    """
    if is_count:
        return binomial_bound_at(round(loss), samples, cost)
    return float(kl_inverse(loss / samples, cost / samples))


def binomial_bound_at(errors: int, samples: int, cost: float) -> float:
    """`binomial_bound` for δ = exp(−`cost`), which may be too small for a float."""
    if errors == samples:
        return 1.0
    # The relative entropy gives an upper end.
    low, high = 0.0, float(kl_inverse(errors / samples, cost / samples))
    counts = np.arange(errors + 1)
    ways = -np.log1p(samples) - scipy.special.betaln(counts + 1, samples - counts + 1)
    for _ in range(_HALVINGS):
        p = (low + high) / 2
        terms = ways + scipy.special.xlogy(counts, p) + scipy.special.xlog1py(samples - counts, -p)
        is_likely = np.logaddexp.reduce(terms) > -cost * (1 + ROUNDING)
        low, high = (p, high) if is_likely else (low, p)
    return high
