"""The learner behind the compression certificate: a support vector machine that grows by rows."""

import numpy as np
import scipy.linalg

from equiqml.algebra import AbstractTwirledStates, Blocks, damped, take, weighted_sums
from equiqml.models import gaps, with_last

# Saved certificates are verified by running this again, so other constants need a new record kind.
_RIDGE = 0.001
_DECIMALS = 6
_ROWS_AT_ONCE = 64
_NEWTON_STEPS = 200


class SupportVectorMachine:
    """Scores f_c = Tr[W_c ρ] that minimise ‖f‖² + Σ max(0, 1 − (f_y − f_c)/√2)² / ridge.

    The norm is that of the damped kernel, and the sum runs over the `rows` that it has learned
    and their wrong classes. The minimum is unique, and owes nothing to any other row.
    """

    def __init__(
        self, states: AbstractTwirledStates, labels: np.ndarray, classes: int, damping: float
    ) -> None:
        self._states, self._labels, self._damping = states, labels, damping
        self.rows = np.zeros(0, dtype=int)
        self._kernel = np.zeros((0, 0))
        # W_c = Σ_i coefficients[i, c] damped(ρ_i).
        self._coefficients = np.zeros((0, classes))
        # The pairs of a row and a wrong class that the solution rests on.
        self.supports = 0
        # The W_c of all classes but the last, which is minus their sum.
        self.operators = self._operators(np.zeros(1, dtype=int), np.zeros((1, classes - 1)))

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """min (f_y − f_c)/√2, rounded so that other hardware ranks the rows alike."""
        if rows.size == 0:
            return np.zeros(0)
        scores = with_last(take(self._states, rows).expectations(self.operators), axis=1)
        return (gaps(scores, self._labels[rows]).min(axis=1) / 2**0.5).round(_DECIMALS)

    def learn(self, rows: np.ndarray) -> None:
        old, self.rows = len(self.rows), np.append(self.rows, rows)
        known, single = take(self._states, self.rows), np.ones((1, 1))
        self._kernel = np.pad(self._kernel, (0, len(rows)))
        for index in range(old, len(self.rows)):
            column = known.expectations(self._operators(self.rows[[index]], single))[:, 0]
            self._kernel[index] = self._kernel[:, index] = column
        start = np.pad(self._coefficients, ((0, len(rows)), (0, 0)))
        self._coefficients, self.supports = minimise(self._kernel, self._labels[self.rows], start)
        self.operators = self._operators(self.rows, self._coefficients[:, :-1])

    def learn_hardest(self, rows: np.ndarray, limit: int) -> None:
        """Learn those of `rows` that would move the minimum, while `limit` allows more."""
        while max(self.supports, len(self.rows) // 2) < limit:
            others = rows[~np.isin(rows, self.rows)]
            margins = self.margins(others)
            hardest = margins.argsort(kind="stable")[: min(_ROWS_AT_ONCE, (margins < 1).sum())]
            if hardest.size == 0:
                break
            self.learn(others[hardest])

    def _operators(self, rows: np.ndarray, coefficients: np.ndarray) -> Blocks:
        sums = weighted_sums(take(self._states, rows), coefficients)
        return damped(self._states.commutant, sums, self._damping)


def minimise(kernel: np.ndarray, labels: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, int]:
    """The machine's (rows, classes) coefficients, and the number of its supports.

    The loss is piecewise quadratic, so Newton's method ends on the exact minimum. It starts from
    the last one: the solvers in SciPy start afresh, which costs a factor of the number of rows.
    """
    classes = start.shape[1]
    wrong = labels[:, None] != np.arange(classes)

    def slacks(scores: np.ndarray) -> np.ndarray:
        own = np.take_along_axis(scores, labels[:, None], axis=1)
        return wrong * (1 - (own - scores) / 2**0.5)

    def loss(coefficients: np.ndarray, scores: np.ndarray) -> float:
        return (coefficients * scores).sum() + (slacks(scores).clip(0) ** 2).sum() / _RIDGE

    current, scores = start, kernel @ start
    for _ in range(_NEWTON_STEPS):
        active = slacks(scores) > 0
        rows, rivals = np.nonzero(active)
        directions = (np.eye(classes)[labels[rows]] - np.eye(classes)[rivals]) / 2**0.5
        system = kernel[np.ix_(rows, rows)] * (directions @ directions.T)
        system.flat[:: len(rows) + 1] += _RIDGE
        # SciPy's own factorisation has a second pool of threads, which fights NumPy's.
        factor = np.linalg.cholesky(system).T, False
        multipliers = scipy.linalg.cho_solve(factor, np.ones(len(rows)), check_finite=False)
        target = np.zeros_like(start)
        np.add.at(target, rows, multipliers[:, None] * directions)
        reached = kernel @ target
        if (np.where(active, 1, -1) * slacks(reached) > -1e-12).all():
            return target, len(rows)
        trials = [
            (current + step * (target - current), scores + step * (reached - scores))
            for step in 0.5 ** np.arange(16)
        ]
        current, scores = min(trials, key=lambda trial: loss(*trial))
    return current, len(rows)
