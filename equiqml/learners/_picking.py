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
from equiqml.learners._svm import RIDGE, Kernel, SupportVectorMachine, tuned_machine

# Saved certificates are verified by running this again, so other constants need a new revision.
REVISION = 2
_EARLY_CAPS = (0, 4, 16, 64, 256)
_EARLY_SHARE = 0.04
_CHOOSING_DELTA = 0.05
_PATIENCE = 16
# Between two passes over all rows, only those whose margin was below this are looked at.
_SHORTLIST_MARGIN = 0.5
# Past this many rows it shrinks in proportion. Like the cap, it is fixed by their number alone.
_SHORTLIST_ROWS = 4000
_PICKS_PER_PASS = 16
_MOST_SUPPORTS = 2048
# Labels count as noisy if more than this share of all rows stay wrong. Picking is given up once
# the last early cap leaves this share of its own picks wrong.
_NOISY, _HOPELESS = 0.005, 0.25


class Recipe(NamedTuple):
    """All that decides a run, besides the data and the symmetry."""

    pretrain_rows: int
    max_picks: int | None
    damping: float
    seed: int
    # Revision 1 keyed its shuffle by the seed alone, and made no provision for noisy labels.
    revision: int = 1


class Stop(NamedTuple):
    """A point at which the picking may end, and the share of δ that pays for it."""

    picks: np.ndarray
    others: np.ndarray
    violated: np.ndarray
    operators: Blocks
    share: float
    before_picking: bool
    wrong_picks: int

    @property
    def samples(self) -> int:
        return len(self.picks) + len(self.others)

    def bound(self, violations: int, delta: float) -> float:
        if self.before_picking:  # the model has seen none of these rows, so they are a test set
            return binomial_bound(violations, self.samples, self.share * delta)
        return compression_bound(len(self.picks) + violations, self.samples, self.share * delta)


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


def pick(commutant: Commutant, data: Dataset, classes: int, recipe: Recipe) -> Stop:
    """The stop with the least bound."""
    kernel = Kernel(data.inputs.twirled(commutant), recipe.damping)
    best = _best(_stops(kernel, data, classes, recipe), recipe)
    if not _has_reserve(recipe) or best.violated.sum() + best.wrong_picks <= _NOISY * len(data):
        return best
    # The worst rows are the mislabelled ones, so a random half teaches more than they do.
    halved = recipe._replace(pretrain_rows=len(data) // 2, max_picks=0)
    reserve = (stop._replace(share=_EARLY_SHARE) for stop in _stops(kernel, data, classes, halved))
    return min([best, *reserve], key=_chosen_by)


def _has_reserve(recipe: Recipe) -> bool:
    """Whether a share of δ is kept for a run that pre-trains on half the rows and picks none."""
    return recipe.revision > 1 and not recipe.pretrain_rows and recipe.max_picks is None


def _chosen_by(stop: Stop) -> float:
    return stop.bound(int(stop.violated.sum()), _CHOOSING_DELTA)


def _best(stops: Iterator[Stop], recipe: Recipe) -> Stop:
    """Every stop is paid for, so any rule may choose among them, or give up on the later ones."""
    found = []
    for stop in stops:
        found.append(stop)
        picks, violations = len(stop.picks), int(stop.violated.sum())
        # What pre-training and some picks leave wrong is noise, which costs a pick a row.
        hope = picks + violations if recipe.pretrain_rows and picks >= _PATIENCE else picks
        if compression_bound(hope, stop.samples, _CHOOSING_DELTA) >= min(map(_chosen_by, found)):
            break
        if _has_reserve(recipe) and stop.wrong_picks > _HOPELESS * _EARLY_CAPS[-1]:
            break
    if not found:
        raise ValueError(
            "`max_picks` = 0 needs every class among the rows for pre-training, but one is too "
            "rare. Leave `max_picks` out."
        )
    return min(found, key=_chosen_by)


def shuffled_rows(data: Dataset, recipe: Recipe) -> np.ndarray:
    """The rows for pre-training, and then the others in the order in which ties are picked."""
    key = [data.digest] * (recipe.revision > 1)
    return private_stream("pick to learn", recipe.seed, *key).permutation(len(data))


def _stops(kernel: Kernel, data: Dataset, classes: int, recipe: Recipe) -> Iterator[Stop]:
    free, others = np.split(shuffled_rows(data, recipe), [recipe.pretrain_rows])
    cap, early = recipe.max_picks, []
    if cap is None:
        cap = min(1024, math.ceil(12 * len(others) ** 0.5))
        early = [n for n in _EARLY_CAPS if n < min(cap, len(others)) and (n or len(free))]
    labels = data.labels
    # The learner is told the classes, so it owes nothing to the others only if these show them all.
    # A group that moves the classes fixes their list beforehand, unless the rows gave their names.
    needs_classes = data.classes_found or not kernel.moves_classes
    is_test_set = not needs_classes or np.isin(labels, labels[free]).all()
    if cap == 0 and not is_test_set:
        return
    if recipe.revision > 1 and len(free):
        # A harder ridge would magnify rounding, and other hardware could not verify the run.
        machine, taught = tuned_machine(kernel, labels, classes, free, RIDGE)
    else:
        machine, taught = SupportVectorMachine(kernel, labels, classes), free
    machine.learn_hardest(taught)
    picks: list[int] = []

    def stop(share: float, before_picking: bool) -> Stop:
        violated = machine.margins(others) <= 0
        rows = np.array(picks, dtype=int)
        # The rows that count must decide the run alone, so they must show every class.
        shown = labels[np.concatenate([free, rows, others[violated]])]
        present, first = np.unique(labels[others], return_index=True)
        violated[first[~np.isin(present, shown)]] |= needs_classes
        wrong = int((machine.margins(rows) <= 0).sum())
        return Stop(rows, others, violated, machine.operators, share, before_picking, wrong)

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
        machine.learn_hardest(taught)
    yield stop(1 - _EARLY_SHARE * (len(early) + _has_reserve(recipe)), cap == 0)
