"""A support vector machine on twirled states, which grows by rows and can choose its own ridge."""

import copy
import dataclasses
from typing import ClassVar, NamedTuple, Self

import jax
import numpy as np
import scipy.linalg
import scipy.special

from equiqml.algebra import AbstractTwirledStates, Blocks, Commutant, damping_map, take
from equiqml.models import gaps, with_last

DAMPING = 0.6
# Saved certificates are verified by running this again, so other constants need a new revision.
RIDGE = 0.001
_DECIMALS = 6
_ROWS_AT_ONCE = 64
_NEWTON_STEPS = 200
# Each refit factors a matrix with a line for each support.
_SUPPORTS = 1536
# Ridges in units of the kernel's variance, from soft to hard, and where their search starts.
_RIDGES, _FIRST_LEVEL = 10.0 ** np.arange(1, -8, -1), 3
_FEW_ROWS, _FIRST_ROWS, _GROWTH = 24, 128, 8
# Margins are scored as logits, at the best of these slopes, of labels of which so many are flipped.
_SLOPES, _FLIPPED = 2.0 ** np.arange(-2, 5, 0.25), 0.02
# A harder ridge is still tried after one that costs so many nats more than the best.
_PATIENCE = 4
# A row counts as mislabelled if it is wrong by this share of the median margin. Below the second
# share of all rows, they do little harm.
_PLAINLY_WRONG, _HARMLESS = 0.3, 0.01
_ENTRIES_AT_ONCE = 2**24


class Kernel:
    """k(ρ, ρ′) = Tr[ρ D(ρ′)] among some twirled states, where D damps long Pauli strings."""

    def __init__(self, states: AbstractTwirledStates, damping: float = DAMPING) -> None:
        self._states, self._damping = states, damping
        self._damped = damping_map(states.commutant, damping)

    @property
    def moves_classes(self) -> bool:
        return bool(self._states.commutant.moves)

    def among(self, states: AbstractTwirledStates) -> Self:
        """The same kernel, for other states."""
        other = copy.copy(self)
        other._states = states
        return other

    def gram(self) -> "RowGram | ClassGram":
        """An empty table of the products that a machine needs."""
        if self.moves_classes:
            return ClassGram(self)
        return RowGram(self, np.zeros(0, dtype=int), np.zeros((0, 0)))

    def operators(self, rows: np.ndarray, coefficients: np.ndarray) -> Blocks:
        """W_c = Σ_i coefficients[i, c] D(ρ_i)."""
        return self._damped(self._sums(rows, coefficients))

    def _sums(self, rows: np.ndarray, coefficients: np.ndarray) -> Blocks:
        parts = self._parts(np.arange(len(rows)), 1)
        sums = [take(self._states, rows[part]).weighted_sums(coefficients[part]) for part in parts]
        return tuple(map(sum, zip(*sums, strict=True)))

    def scores(self, rows: np.ndarray, operators: Blocks) -> np.ndarray:
        """(rows, operators): Tr[W_c ρ]."""
        parts = self._parts(rows, len(operators[0]))
        return np.concatenate([take(self._states, part).expectations(operators) for part in parts])

    def matrix(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        step = np.clip(2**20 // self._states.commutant.dimension, 1, _ROWS_AT_ONCE)
        parts = np.split(columns, range(step, len(columns), step))
        return np.hstack([self.scores(rows, self.operators(p, np.eye(len(p)))) for p in parts])

    def _parts(self, rows: np.ndarray, copies: int) -> list[np.ndarray]:
        entries = sum(leaf[0].size for leaf in jax.tree.leaves(self._states))
        step = max(16, _ENTRIES_AT_ONCE // (entries * copies))
        return np.split(rows, range(step, len(rows), step))


@dataclasses.dataclass
class RowGram:
    """The products of the learned `rows` and classes: k(ρ_i, ρ_j) within a class, and else 0."""

    # The factor on how many rows are learned at a time.
    pace: ClassVar[float] = 1.0
    # How many pairs of a row and a wrong class may enter the problem at once.
    most_joining: ClassVar[int | None] = None
    # With more supports than this, no softer ridge is tried, which would have several times more.
    softens_up_to: ClassVar[float] = np.inf

    _kernel: Kernel
    rows: np.ndarray
    _matrix: np.ndarray

    def extend(self, rows: np.ndarray) -> None:
        old, self.rows = len(self.rows), np.append(self.rows, rows)
        self._matrix = np.pad(self._matrix, (0, len(rows)))
        self._matrix[:, old:] = columns = self._kernel.matrix(self.rows, rows)
        self._matrix[old:] = columns.T

    def operators(self, rows: np.ndarray, coefficients: np.ndarray) -> Blocks:
        """The W_c of all classes but the last, for (rows, K) coefficients that sum to zero."""
        return self._kernel.operators(rows, coefficients[:, :-1])

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        """(rows, K): those of the W_c, on the learned rows."""
        return self._matrix @ coefficients

    def system(self, lines: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """The products of some of the learned rows, each with a direction e_y − e_c of its own."""
        return self._matrix[lines][:, lines] * (directions @ directions.T)

    def variance(self, labels: np.ndarray) -> float:
        """The scale of the products, in which ridges are measured."""
        length = self._matrix.diagonal().mean()
        return max(length - self._matrix.mean(), 1e-3 * length)


class ClassGram:
    """The same where the classes move: ⟨φ_k(ρ_i), D φ_l(ρ_j)⟩ / |O| within an orbit O, and else 0.

    That is K² numbers for two rows, so only those of the latest supports are computed and kept.
    """

    most_joining, softens_up_to = 256, _SUPPORTS // 3

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._states, self.rows = kernel, kernel._states, np.zeros(0, dtype=int)
        self._moves = moves = self._states.commutant.moves
        first = np.zeros(1, dtype=int)
        seen = (moves.seen(self._states, o, first, first) for o in range(len(moves.orbits)))
        self._kernels = [Kernel(states, kernel._damping) for states in seen]
        # A row teaches all the classes of its orbit.
        self.pace = max(len(moves.orbits) / moves.classes, 1 / 8)
        # Class k of learned row i is the pair iK + k.
        self._pairs, self._matrix = np.zeros(0, dtype=int), np.zeros((0, 0))

    def extend(self, rows: np.ndarray) -> None:
        self.rows = np.append(self.rows, rows)

    def operators(self, rows: np.ndarray, coefficients: np.ndarray) -> Blocks:
        parts = self._moves.folded(self._kernel._sums(rows, coefficients))
        pairs = zip(self._kernels, parts, strict=True)
        return self._moves.centred([kernel._damped(part) for kernel, part in pairs])

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        if (used := np.flatnonzero(coefficients.any(axis=1))).size == 0:
            return np.zeros_like(coefficients)
        operators = self.operators(self.rows[used], coefficients[used])
        return with_last(self._kernel.scores(self.rows, operators), axis=1)

    def system(self, lines: np.ndarray, directions: np.ndarray) -> np.ndarray:
        ends = np.stack([directions.argmax(axis=1), directions.argmin(axis=1)])
        own, rival = self._positions(lines[None] * self._moves.classes + ends)
        half = self._matrix[own] - self._matrix[rival]
        return (half[:, own] - half[:, rival]) / 2

    def variance(self, labels: np.ndarray) -> float:
        lines, classes = np.arange(len(labels)), np.eye(self._moves.classes)
        rivals = (labels + 1 + lines % (len(classes) - 1)) % len(classes)
        variance = self.system(lines, classes[labels] - classes[rivals]).diagonal().mean()
        return max(variance, 1e-3 * self._matrix.diagonal().mean())

    def _positions(self, needed: np.ndarray) -> np.ndarray:
        """Where these pairs are in the matrix, once it has them."""
        if (new := np.setdiff1d(needed, self._pairs)).size:
            kept = np.isin(self._pairs, needed) | (len(self._pairs) <= needed.size)
            self._pairs, old = np.append(self._pairs[kept], new), int(kept.sum())
            self._matrix = np.pad(self._matrix[np.ix_(kept, kept)], (0, len(new)))
            lines, classes = np.divmod(self._pairs, self._moves.classes)
            orbits, members = self._moves.places[:, classes]
            for o in np.unique(orbits[old:]):
                own = np.flatnonzero(orbits == o)
                states = self._moves.seen(self._states, o, self.rows[lines[own]], members[own])
                fresh, kernel = np.flatnonzero(own >= old), self._kernels[o].among(states)
                columns = kernel.matrix(np.arange(len(own)), fresh)
                columns /= len(self._moves.orbits[o].classes)
                self._matrix[np.ix_(own, own[fresh])] = columns
                self._matrix[np.ix_(own[fresh], own)] = columns.T
        order = self._pairs.argsort()
        return order[self._pairs.searchsorted(needed, sorter=order)]


def centred_effects(commutant: Commutant, operators: Blocks) -> tuple[list[np.ndarray], float]:
    """For each irrep the blocks of M_c − I/K = W_c / s, and the s that keeps every M_c positive.

    `operators` holds the W_c of all classes but the last, which is minus their sum.
    """
    blocks = [with_last(block, axis=0) for block in commutant.unstack(operators)]
    # The floor keeps operators that cancel from being blown up out of their rounding errors.
    scale = len(blocks[0]) * max(1, *(-values.min() for values in commutant.spectra(blocks)))
    return [block / scale for block in blocks], scale


class Solution(NamedTuple):
    """The minimum, and the linear system that it solves: a line for each support."""

    coefficients: np.ndarray
    # A support is a pair of a row and a wrong class that the solution rests on.
    supports: np.ndarray
    multipliers: np.ndarray
    factor: np.ndarray

    def left_out_margins(self, *, by_row: bool = False) -> np.ndarray:
        """The margin of each support if it, or its row, were left out, and the others stayed."""
        inverse = scipy.linalg.lapack.dtrtri(self.factor)[0]
        if not by_row:
            return 1 - self.multipliers / np.einsum("ij,ij->i", inverse, inverse)
        starts = np.flatnonzero(np.diff(self.supports)) + 1
        rows = zip(np.split(inverse, starts), np.split(self.multipliers, starts), strict=True)
        return 1 - np.concatenate([np.linalg.solve(own @ own.T, each) for own, each in rows])


class SupportVectorMachine:
    """Scores f_c = Tr[W_c ρ] that minimise ‖f‖² + Σ max(0, 1 − (f_y − f_c)/√2)² / `ridge`.

    The norm is that of the kernel, and the sum runs over the `rows` that it has learned and their
    wrong classes. The minimum is unique, and owes nothing to any other row.
    """

    def __init__(self, kernel: Kernel, labels: np.ndarray, classes: int) -> None:
        self._kernel, self._labels, self.ridge = kernel, labels, RIDGE
        self._gram, self._coefficients, self.supports = kernel.gram(), np.zeros((0, classes)), 0
        # After `tune`: in nats for each row, how ill it predicts a row from the others.
        self.left_out_loss = np.inf
        self.operators = self._gram.operators(np.zeros(1, dtype=int), np.zeros((1, classes)))

    @property
    def rows(self) -> np.ndarray:
        return self._gram.rows

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """min (f_y − f_c)/√2, rounded so that other hardware ranks the rows alike."""
        if rows.size == 0:
            return np.zeros(0)
        scores = with_last(self._kernel.scores(rows, self.operators), axis=1)
        return (gaps(scores, self._labels[rows]).min(axis=1) / 2**0.5).round(_DECIMALS)

    def learn(self, rows: np.ndarray) -> None:
        self._gram.extend(rows)
        self._refit(self._coefficients)

    def learn_hardest(self, rows: np.ndarray, *, hurry: bool = False) -> None:
        """Learn those of `rows` that would move the minimum, while there is room for more."""
        while max(self.supports, len(self.rows) // 2) < _SUPPORTS:
            others = rows[~np.isin(rows, self.rows)]
            margins = self.margins(others)
            most = max(_FEW_ROWS, self.supports // 2) if hurry else _ROWS_AT_ONCE
            most = int(most * self._gram.pace)
            hardest = margins.argsort(kind="stable")[: min(most, (margins < 1).sum())]
            if hardest.size == 0:
                break
            self.learn(others[hardest])

    def tune(self, rows: np.ndarray, least_ridge: float = 0) -> np.ndarray:
        """Learn `rows`, given in a random order, with the ridge that suits them. Gives those used.

        Among noisy labels the hardest rows are the wrong ones. So where there is no room for every
        support, it takes the first rows and not the hardest.
        """
        size, level = min(len(rows), int(_FIRST_ROWS * self._gram.pace)), _FIRST_LEVEL
        self.learn(rows[: int(_FEW_ROWS * self._gram.pace)])
        variance = self._gram.variance(self._labels[self.rows])
        ridges = np.unique(np.maximum(variance * _RIDGES, least_ridge))[::-1]
        while True:
            # Few rows of classes that move are always separable, and say nothing of the ridge.
            level = min(level, _FIRST_LEVEL) if self._kernel.moves_classes else level
            level = self._best_level(rows[:size], ridges, min(level, len(ridges) - 1))
            room = min(_GROWTH, 0.9 * _SUPPORTS / self.supports)
            if size == len(rows) or room < 1.25:
                return rows[:size]
            size = min(len(rows), int(size * room))

    def _best_level(self, rows: np.ndarray, ridges: np.ndarray, start: int) -> int:
        """Walk along the `ridges` while that pays, and end on the best."""
        costs, margins, coefficients = {}, {}, {}

        def visit(level: int, nearby: np.ndarray) -> None:
            self.ridge = ridges[level]
            self._refit(nearby)
            self.learn_hardest(rows, hurry=True)
            margins[level], coefficients[level] = self.margins(rows), self._coefficients
            costs[level] = self._cost(rows, margins[level])

        visit(start, self._coefficients)
        for level in range(start + 1, len(ridges)):
            visit(level, coefficients[level - 1])
            change = np.linalg.norm(margins[level] - margins[level - 1])
            is_settled = change < 0.03 * np.linalg.norm(margins[level])
            if is_settled or costs[level] > min(costs.values()) + _PATIENCE:
                break
        best = min(costs, key=lambda level: (costs[level], -level))
        while 0 < best == min(costs) and self.supports <= self._gram.softens_up_to:
            visit(best - 1, coefficients[best])
            best -= costs[best - 1] < costs[best]
        self.ridge, self.left_out_loss = ridges[best], costs[best] / len(rows)
        self._refit(coefficients[best])
        return int(best)

    def _cost(self, rows: np.ndarray, margins: np.ndarray) -> float:
        """The loss on leaving out each row in turn. A count of errors would be noisier."""
        left_out = np.full(len(self._labels), np.inf)
        left_out[rows] = margins
        # Where the classes move, each support of a row teaches much the same as its others.
        found = self._solution.left_out_margins(by_row=self._kernel.moves_classes)
        np.minimum.at(left_out, self.rows[self._solution.supports], found)
        chances = _FLIPPED + (1 - 2 * _FLIPPED) * scipy.special.expit(
            np.outer(_SLOPES, left_out[rows])
        )
        return -np.log(chances / (1 - _FLIPPED)).sum(axis=1).max().round(2)

    def _refit(self, nearby: np.ndarray) -> None:
        start = np.pad(nearby, ((0, len(self.rows) - len(nearby)), (0, 0)))
        self._solution = minimise(self._gram, self._labels[self.rows], start, self.ridge)
        self._coefficients, self.supports = self._solution[0], len(self._solution.supports)
        used = np.unique(self._solution.supports)
        self.operators = self._gram.operators(self.rows[used], self._coefficients[used])


def tuned_machine(
    kernel: Kernel, labels: np.ndarray, classes: int, rows: np.ndarray, least_ridge: float = 0
) -> tuple[SupportVectorMachine, np.ndarray]:
    """A machine tuned on `rows`, and then anew without the plainly mislabelled; the rows used."""
    first = SupportVectorMachine(kernel, labels, classes)
    used = first.tune(rows, least_ridge)
    margins = first.margins(rows)
    clean = rows[margins >= -_PLAINLY_WRONG * np.median(np.abs(margins))]
    if len(clean) > (1 - _HARMLESS) * len(rows):
        return first, used
    second = SupportVectorMachine(kernel, labels, classes)
    used = second.tune(clean, least_ridge)
    second.left_out_loss = first.left_out_loss  # Its own would leave out the hard rows.
    return second, used


def minimise(
    gram: RowGram | ClassGram, labels: np.ndarray, start: np.ndarray, ridge: float
) -> Solution:
    """The machine's (rows, classes) coefficients.

    The loss is piecewise quadratic, so Newton's method ends on the exact minimum. It starts from
    the last one: the solvers in SciPy start afresh, which costs a factor of the number of rows.
    """
    listed, wrong = start < 0, labels[:, None] != np.arange(start.shape[1])[None]
    current, scores = start, gram.scores(start)
    while True:
        # The wrong classes with the most slack join, so that Newton's matrix stays small.
        ranks = np.where(wrong & ~listed, -_slacks(scores, labels), np.inf).ravel()
        listed.flat[ranks.argsort(kind="stable")[: gram.most_joining]] = True
        listed &= wrong
        found, scores = _newton(gram, labels, listed, current, scores, ridge)
        if not (_slacks(scores, labels)[wrong & ~listed] > 1e-15 / ridge).any():
            return found
        current = found.coefficients


def _slacks(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return 1 - (np.take_along_axis(scores, labels[:, None], axis=1) - scores) / 2**0.5


def _newton(
    gram: RowGram | ClassGram,
    labels: np.ndarray,
    listed: np.ndarray,
    current: np.ndarray,
    scores: np.ndarray,
    ridge: float,
) -> tuple[Solution, np.ndarray]:
    """The minimum over the `listed` pairs of a row and a wrong class, and its scores."""
    classes = current.shape[1]

    def slacks(scores: np.ndarray) -> np.ndarray:
        return listed * _slacks(scores, labels)

    def loss(coefficients: np.ndarray, scores: np.ndarray) -> float:
        return (coefficients * scores).sum() + (slacks(scores).clip(0) ** 2).sum() / ridge

    for _ in range(_NEWTON_STEPS):
        active = slacks(scores) > 0
        rows, rivals = np.nonzero(active)
        directions = (np.eye(classes)[labels[rows]] - np.eye(classes)[rivals]) / 2**0.5
        system = gram.system(rows, directions)
        system.flat[:: len(rows) + 1] += ridge
        # SciPy's own factorisation has a second pool of threads, which fights NumPy's.
        factor = np.linalg.cholesky(system).T
        multipliers = scipy.linalg.cho_solve(
            (factor, False), np.ones(len(rows)), check_finite=False
        )
        target = np.zeros_like(current)
        np.add.at(target, rows, multipliers[:, None] * directions)
        reached = gram.scores(target)
        if (np.where(active, 1, -1) * slacks(reached) > -1e-15 / ridge).all():
            break
        trials = [
            (current + step * (target - current), scores + step * (reached - scores))
            for step in 0.5 ** np.arange(16)
        ]
        current, scores = min(trials, key=lambda trial: loss(*trial))
    return Solution(target, rows, multipliers, factor), reached
