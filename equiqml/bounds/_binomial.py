"""The exact binomial (Clopper–Pearson) bound."""

import numpy as np
import scipy.special


def binomial_bound(errors: int, samples: int, delta: float) -> float:
    """The error rate at which `errors` or fewer in `samples` have the chance `delta`."""
    if errors == samples:
        return 1.0
    # The inversion gives NaN for some δ below 1e-100.
    return float(np.fmin(scipy.special.betainccinv(errors + 1, samples - errors, delta), 1.0))
