"""Random starting weights."""

import numpy as np


def orthogonal(
    rng: np.random.Generator, rows: int, columns: int, dtype: type = np.float64
) -> np.ndarray:
    """A uniformly random matrix with orthonormal columns."""
    basis, triangle = np.linalg.qr(rng.standard_normal((rows, columns), dtype))
    return basis * np.sign(np.diag(triangle))
