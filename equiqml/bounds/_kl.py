"""The inverse of the binary Kullback-Leibler divergence."""

import numpy as np
from numpy.typing import ArrayLike

from equiqml._core import Array

# The inverse rises with q, so raising q to this floor is safe, and it keeps (u − q)/q finite.
_SMALLEST_RATE = 1e-300
_ROUND_UP = 1 + 16 * np.finfo(float).eps


def binary_kl(q: Array, u: Array) -> Array:
    """kl(q ‖ u) = q ln(q/u) + (1 − q) ln((1 − q)/(1 − u)), accurate also where u is close to q."""
    q = np.maximum(q, _SMALLEST_RATE)
    return -q * np.log1p((u - q) / q) - (1 - q) * np.log1p((q - u) / (1 - q))


def kl_inverse(q: ArrayLike, c: ArrayLike) -> Array:
    """The largest u ≤ 1 with kl(q ‖ u) ≤ c, rounded up. The arguments broadcast.

    A NaN in either argument gives 1.

    >>> round(float(kl_inverse(0, np.log(2))), 12)
    0.5
    """
    q, c = np.broadcast_arrays(np.asarray(q, dtype=float), np.asarray(c, dtype=float))
    q = np.asarray(np.fmin(np.maximum(q, _SMALLEST_RATE), 1))
    # Positive doubles are ordered like their bit patterns, so 62 halvings reach neighbours.
    inside, outside = q.view(np.int64), np.ones_like(q).view(np.int64)
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(62):
            middle = np.asarray(inside + (outside - inside + 1) // 2)
            too_far = binary_kl(q, middle.view(float)) > c
            inside, outside = np.where(too_far, inside, middle), np.where(too_far, middle, outside)
    return np.minimum(outside.view(float) * _ROUND_UP, 1)


def kl_ceiling(q: np.ndarray, c: float) -> np.ndarray:
    """A quick upper bound on `kl_inverse` for q (n,): Catoni's form, at the best of a few rates."""
    rates = 2.0 ** np.arange(-5, 5, 0.5)[:, None]
    return np.fmin((np.expm1(-rates * q[None] - c) / np.expm1(-rates)).min(axis=0), 1)
