"""What a bound pays for a list of classes that was read off its own sample.

Call a class heavy if its probability is at least t, where (1 − t)^N / t = η, and common if it has
so many rows n that P[Bin(N, t) ≥ n] / t ≤ η. At most 1/t classes are heavy, so but for a chance of
η they all occur, and but for another η every common class is heavy. A list of common classes is
then the list of the heavy ones, which the distribution alone fixes.

Any other list adds rare classes to that one. But for a third η, each class of n ≥ 2 rows has a
probability of at least p_n, where C(N, n) p_n^(n − 1) = η / (n (n − 1)). So a fourth η covers all
such lists, if one with j rare classes gets the share 2^−j times the product of their probabilities.
"""

import math

import numpy as np
import scipy.optimize
import scipy.special

from equiqml.data._dataset import Dataset


def delta_after_classes(data: Dataset, delta: float, spare: float) -> float:
    """The δ for a bound that fixes the classes in advance: all of it, unless some class is rare.

    `spare` is the share of δ that the bound's own proof leaves unspent. It pays for the four η.
    """
    if not (data.classes_found and data.class_names):
        return delta
    eta, size = spare * delta / 4, data.labels.size
    rows = len(data)
    # With several labels for a sample, a class counts once in each row that has it.
    counts = np.array(
        [(data.labels.reshape(rows, -1) == k).any(axis=1).sum() for k in range(data.classes)]
    )
    eta_each = eta * rows / size
    heavy = scipy.optimize.brentq(lambda t: (1 - t) ** rows - eta_each * t, 0, 1)
    # The tail over t rises with t only below the mode.
    is_common = (heavy * (rows - 1) <= counts - 1) & (
        scipy.special.bdtrc(np.maximum(counts - 1, 0), rows, heavy) <= eta_each * heavy
    )
    if is_common.all():
        return delta
    if counts.min() < 2:
        raise ValueError(
            f"The class {data.class_names[counts.argmin()]!r} has fewer than two rows, so the list "
            "of classes depends on the sample. Fix it before you see the data, with `class_names`."
        )
    nats = 0.0
    for n in counts[~is_common].tolist():
        ways = math.log(math.comb(rows, n) * n * (n - 1))
        nats += (ways - math.log(eta_each)) / (n - 1) + math.log(2 * size / rows)
    return max(eta * math.exp(-nats), np.finfo(float).tiny)
