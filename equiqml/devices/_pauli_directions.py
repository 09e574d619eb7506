"""Sums of Pauli strings that are invariant under S_n, measured with all wires in one direction.

Along u, the mean parity of the sets of w wires is a function of the number of ones. It estimates
Σ_k w!/(x! y! z!) u^k P̄_k, over the orbits k = (x, y, z) of weight w.
"""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import scipy.special

from equiqml._core import ROUNDING
from equiqml.algebra import letter_counts
from equiqml.devices._collective import spiral_directions
from equiqml.devices._local import AXES, Collective, unit_vectors
from equiqml.devices._measurement import AbstractAverages
from equiqml.devices._pauli_bases import orbit_weights, readout_space
from equiqml.devices._shares import ROUNDS, shared_shots
from equiqml.models import Model


class PauliDirections(Collective, AbstractAverages):
    """A collective measurement whose totals estimate a model's effects."""

    record_kind: ClassVar[str] = "pauli-directions"

    def spans(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([np.ptp(table[:, :, None] - table[:, None], axis=0) for table in scores])


def collective_averages(model: Model, shots: int) -> tuple[PauliDirections, np.ndarray, np.ndarray]:
    """The circuits, their shots, and their scores (circuits, n + 1, K)."""
    weights, most = orbit_weights(model), readout_space(model).orbits.max_weight
    counts = letter_counts(most)
    directions = np.vstack([AXES, spiral_directions(2 * math.comb(most + 2, 2))])
    factorial, orders = scipy.special.factorial, counts.sum(axis=1)
    ways = factorial(orders) / factorial(counts).prod(axis=1)
    seen = ways[:, None] * (unit_vectors(directions)[None] ** counts[:, None]).prod(axis=2)
    systems = [(seen[orders == w], weights[orders == w]) for w in range(1, most + 1)]

    def mixture(shares: np.ndarray) -> tuple[np.ndarray, float]:
        """The c (weight, direction, K) of least Σ c² / share, and by how much it misses."""
        roots = np.sqrt(shares)[:, None]
        found = np.array([roots * np.linalg.lstsq(a * roots.T, b)[0] for a, b in systems])
        return found, sum(abs(a @ c - b).sum() for (a, b), c in zip(systems, found, strict=True))

    shares = np.ones(len(directions))
    for _ in range(ROUNDS):
        sizes = np.linalg.norm(mixture(shares)[0], axis=(0, 2))
        shares = sizes / (sizes.sum() or 1) + ROUNDING
    # The weakest directions go, if they would get no shot and the others can do without them.
    order, allowed = np.argsort(-shares, kind="stable"), ROUNDING * abs(weights[1:]).sum()
    for used in range(max(1, (shares * shots >= 1).sum()), len(shares) + 1):
        kept = np.isin(np.arange(len(shares)), order[:used])
        if mixture(kept * 1.0)[1] <= allowed:
            break
    each = np.zeros(len(shares), int)
    each[kept] = shared_shots(shares[kept], shots)
    found, miss = mixture(each / shots)
    found = (found if miss <= allowed else mixture(kept * 1.0)[0])[:, kept]
    scores = np.einsum("wh,wlc,l->lhc", _parities(model.qubits_in, most), found, 1 / each[kept])
    constant = weights[None, :1] / shots
    return PauliDirections(model.qubits_in, directions[kept]), each[kept], scores + constant


def _parities(n: int, most: int) -> np.ndarray:
    """[w − 1, h]: the mean parity of the sets of w among n wires, of which h gave 1."""

    def mean(w: int, h: int) -> float:
        terms = ((-1) ** j * math.comb(h, j) * math.comb(n - h, w - j) for j in range(w + 1))
        return sum(terms) / math.comb(n, w)

    return np.array([[mean(w, h) for h in range(n + 1)] for w in range(1, most + 1)])
