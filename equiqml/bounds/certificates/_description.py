"""The length of a grid model's description, and the Occam bound that pays for it."""

import math

import numpy as np

from equiqml.bounds._binomial import binomial_bound_at
from equiqml.bounds._kl import kl_inverse

MOST_BITS = 12


def wrapped(integers: np.ndarray, bits: int) -> np.ndarray:
    """The integers of the same angles in [−π, π)."""
    return (integers + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def description_length(integers: np.ndarray, bits: int) -> float:
    """L in nats, of the parameters 2π j / 2^bits. Over all distinct grid models, Σ exp(−L) ≤ 1.

    For P angles in [−π, π), s of them not zero, L = ln 12 + ln(P + 1) + ln C(P, s) + s ln(2^b − 1).
    That lists the all-zero model once for each b, and so leaves 11 / (12 (P + 1)) unspent. This
    pays for parameters outside [−π, π): for how many, which, and each one's k whole turns, which
    have the weight 1 / (2|k| (|k| + 1)).
    """
    count, inside = len(integers), wrapped(integers, bits)
    nonzero = np.count_nonzero(inside)
    length = math.log(MOST_BITS * (count + 1) * math.comb(count, nonzero))
    length += nonzero * math.log(2**bits - 1)
    turns = np.abs(integers - inside)[integers != inside] / 2**bits
    if len(turns):
        length -= math.log((MOST_BITS - 1) / (MOST_BITS * (count + 1)))
        length += math.log(count * math.comb(count, len(turns)))
        length += np.log(2 * turns * (turns + 1)).sum()
    return float(length)


def occam_bound(loss: float, samples: int, cost: float, is_count: bool) -> float:
    """The bound at the failure probability exp(−`cost`), from the sum of the samples' losses.

    A count of errors gets the exact binomial tail, and any other loss in [0, 1] Hoeffding's.
    """
    if is_count:
        return binomial_bound_at(round(loss), samples, cost)
    return float(kl_inverse(loss / samples, cost / samples))
