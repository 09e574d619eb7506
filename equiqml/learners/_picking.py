"""Pick-to-Learn: learn the worst row, and again, until no row is wrong.

The bound is Theorem 4 of Campi and Garatti, JMLR 24(339), 2023. It needs a learner that sees only
its picks, and a rank for each row that depends on nothing but that row and the picks so far.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from equiqml._core import private_stream
from equiqml.algebra import Blocks, Commutant
from equiqml.bounds import binomial_bound
from equiqml.data import Dataset
from equiqml.learners._svm import SupportVectorMachine
from equiqml.models import with_last

# Saved certificates are verified by running this again, so other constants need a new record kind.
_EARLY_CAPS = (0, 4, 16, 64, 256)
_EARLY_SHARE = 0.04
_CHOOSING_DELTA = 0.05
_PATIENCE = 16
# Between two passes over all rows, only those whose margin was below this are looked at.
_SHORTLIST_MARGIN = 0.5
# Past this many rows it shrinks in proportion. Like the cap, it is fixed by their number alone.
_SHORTLIST_ROWS = 4000
_PICKS_PER_PASS = 16
# Each refit factors a matrix with a line for each support.
_PRETRAINING_SUPPORTS = 1536
_MOST_SUPPORTS = 2048


class Recipe(NamedTuple):
    """All that decides a run, besides the data and the symmetry."""

    pretrain_rows: int
    max_picks: int | None
    damping: float
    seed: int


class Stop(NamedTuple):
    """A point at which the picking may end, and the share of δ that pays for it."""

    picks: np.ndarray
    others: np.ndarray
    violated: np.ndarray
    operators: Blocks
    share: float
    before_picking: bool

    @property
    def samples(self) -> int:
        return len(self.picks) + len(self.others)

    def bound(self, violations: int, delta: float) -> float:
        if self.before_picking:  # the model has seen none of these rows, so they are a test set
            return binomial_bound(violations, self.samples, self.share * delta)
        return compression_bound(len(self.picks) + violations, self.samples, self.share * delta)

    def effects(self, commutant: Commutant) -> list[np.ndarray]:
        """For each irrep, the blocks of M_c − I/K: the W_c, scaled to keep every M_c positive."""
        blocks = [with_last(block, axis=0) for block in commutant.unstack(self.operators)]
        # The floor keeps operators that cancel from being blown up out of their rounding errors.
        scale = max(1, *(-values.min() for values in commutant.spectra(blocks)))
        return [block / (scale * len(block)) for block in blocks]


def compression_bound(size: int, samples: int, delta: float) -> float:
    """The ε with (δ/n) Σ_{m=k}^{n−1} [C(m,k)/C(n,k)] (1 − ε)^(m−n) = 1, from above.

    >>> round(compression_bound(28, 2000, 0.05), 7)
    0.0230836
    """
    if size >= samples or delta == 0:
        return 1.0
    # C(m − 1, k) / C(m, k) = 1 − k/m, for m from n down to k + 1.
    log_ratios = np.log1p(-size / np.arange(samples, size, -1)).cumsum()
    powers = np.arange(1, samples - size + 1)
    low, high = size / samples, 1.0
    while high - low > 1e-13:
        middle = (low + high) / 2
        total = np.logaddexp.reduce(log_ratios - powers * math.log1p(-middle))
        low, high = (low, middle) if total > math.log(samples) - math.log(delta) else (middle, high)
    return high


# `certify` mostly follows `pick_to_learn` at once, and the key holds all that decides a run.
_LAST_RUN: dict[tuple[Commutant, str, int, Recipe], Stop] = {}


def pick(commutant: Commutant, data: Dataset, classes: int, recipe: Recipe) -> Stop:
    """The stop with the least bound."""
    key = commutant, data.digest, classes, recipe
    if (stop := _LAST_RUN.get(key)) is None:
        _LAST_RUN.clear()
        stop = _LAST_RUN[key] = _best(_stops(commutant, data, classes, recipe), recipe)
    return stop


def _best(stops: Iterator[Stop], recipe: Recipe) -> Stop:
    """Every stop is paid for, so any rule may choose among them, or give up on the later ones."""
    best: tuple[float, Stop] | None = None
    for stop in stops:
        picks, violations = len(stop.picks), int(stop.violated.sum())
        bound = stop.bound(violations, _CHOOSING_DELTA)
        if best is None or bound < best[0]:
            best = bound, stop
        # What pre-training and some picks leave wrong is noise, which costs a pick a row.
        hope = picks + violations if recipe.pretrain_rows and picks >= _PATIENCE else picks
        if compression_bound(hope, stop.samples, _CHOOSING_DELTA) >= best[0]:
            break
    assert best is not None
    return best[1]


def _stops(commutant: Commutant, data: Dataset, classes: int, recipe: Recipe) -> Iterator[Stop]:
    order = private_stream("pick to learn", recipe.seed).permutation(len(data))
    free, others = np.split(order, [recipe.pretrain_rows])
    cap, early = recipe.max_picks, []
    if cap is None:
        cap = min(1024, math.ceil(12 * len(others) ** 0.5))
        early = [n for n in _EARLY_CAPS if n < min(cap, len(others)) and (n or len(free))]
    labels = data.labels
    # The learner is told the classes, so it owes nothing to the others only if these show them all.
    is_test_set = np.isin(labels, labels[free]).all()
    if cap == 0 and not is_test_set:
        raise ValueError(
            "`max_picks` = 0 needs every class among the rows for pre-training, but one is too "
            "rare. Leave `max_picks` out."
        )
    machine = SupportVectorMachine(data.inputs.twirled(commutant), labels, classes, recipe.damping)
    machine.learn_hardest(free, _PRETRAINING_SUPPORTS)
    picks: list[int] = []

    def stop(share: float, before_picking: bool) -> Stop:
        violated = machine.margins(others) <= 0
        rows = np.array(picks, dtype=int)
        # The rows that count must decide the run alone, so they must show every class.
        shown = labels[np.concatenate([free, rows, others[violated]])]
        present, first = np.unique(labels[others], return_index=True)
        violated[first[~np.isin(present, shown)]] = True
        return Stop(rows, others, violated, machine.operators, share, before_picking)

    shortlist, near = others[:0], _SHORTLIST_MARGIN * min(1, _SHORTLIST_ROWS / len(data))
    while len(picks) < cap:
        if len(picks) in early and (picks or is_test_set):
            yield stop(_EARLY_SHARE, not picks)
        if machine.supports >= _MOST_SUPPORTS:
            break
        margins = machine.margins(shortlist)
        if len(picks) % _PICKS_PER_PASS == 0 or not (margins <= 0).any():
            margins = machine.margins(others)
            shortlist, margins = (part[margins < near] for part in (others, margins))
        if not (margins <= 0).any():
            break
        picks.append(worst := shortlist[margins.argmin()])
        others, shortlist = others[others != worst], shortlist[shortlist != worst]
        machine.learn(np.array([worst]))
        machine.learn_hardest(free, _PRETRAINING_SUPPORTS)
    yield stop(1 - _EARLY_SHARE * len(early), cap == 0)
