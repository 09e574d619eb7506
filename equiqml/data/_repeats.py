"""Telling copies from the repeats that independent draws have by chance.

Rows come as their keys (N, k), and rows that agree are of one *kind*. Whatever the distribution,
the number of draws of each kind is nearly Poisson, and nearly independent of the others.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.special
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from equiqml._core import private_stream

# Distances are in standard deviations of the keys. The first radius sees through single
# precision, and the others through noise that was added to copies.
_RADII = (1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2, 0.5)
_DECIMALS = 9
# What has a smaller chance is no accident. Rows of real numbers seldom repeat at all, and
# withholding credit never makes a bound wrong, so a mere doubt is enough for those.
_IMPLAUSIBLE, _DOUBTFUL = 1e-6, 1e-3
_WHOLESALE = 0.2
# A kind that a sample holds so often is common, even if most others are not.
_COMMON = 4
# So few discrete rows, taken in turn, are a whole distribution, such as all basis states.
_SMALL_SET = 16


class Copies(NamedTuple):
    """The kind of each row, and the distance within which rows were taken for one."""

    kinds: np.ndarray
    radius: float


class Overlap(NamedTuple):
    """Which rows of a second sample may be copies of a first one's, and how sure that is."""

    rows: np.ndarray
    is_certain: bool
    is_wholesale: bool


def copies(keys: np.ndarray, fewest: int, is_continuous: bool) -> Copies | None:
    """The repeats among the rows, if at least `fewest` kinds are too regular for chance."""
    known, found = len(keys), None
    for radius, kinds in zip(_RADII, _kinds(keys, _RADII), strict=True):
        counts, is_exact = np.bincount(kinds), radius == _RADII[0]
        # A few large clusters of equal size are a design, and no copies.
        if len(counts) < max(fewest, 0 if is_exact else np.median(counts)):
            break
        if not is_continuous and len(counts) <= _SMALL_SET and np.ptp(counts) <= 1:
            break
        chance = _DOUBTFUL if is_continuous and is_exact else _IMPLAUSIBLE
        # A wider radius is better only if it completes the sets that a narrower one found.
        is_new = len(counts) < known and (not found or counts.min() == counts.max())
        if is_new and _is_regular(counts, -math.log(chance)):
            found = Copies(kinds, radius)
        known = len(counts)
    return found


def fills_orbits(plain: np.ndarray, twirled: np.ndarray, order: float) -> Copies | None:
    """The orbits, if they repeat so often that some rows should have repeated exactly.

    Two draws from one orbit are the same state at least once in `order` times.
    """
    orbits = _kinds_of(twirled)
    counts = np.bincount(orbits)
    if counts.max() > order or _kinds_of(plain).max() + 1 < len(plain):
        return None
    surprise = -np.log1p(-np.arange(counts.max()) / order).cumsum()[counts - 1].sum()
    return Copies(orbits, _RADII[0]) if surprise > -math.log(_IMPLAUSIBLE) else None


def _kinds_of(keys: np.ndarray) -> np.ndarray:
    """(N,): the number of each row's kind."""
    return _kinds(keys, _RADII[:1])[0]


def overlap(
    ours: np.ndarray, theirs: np.ndarray, is_continuous: bool, are_draws: bool = True
) -> Overlap:
    """The rows of `theirs` that repeat or nearly repeat `ours`, unless chance explains it.

    If `ours` may be a list of states, and not draws, then `theirs` must be draws.
    """
    first, second = np.split(_kinds_of(np.concatenate([ours, theirs])), [len(ours)])
    counts, own = (
        np.bincount(kinds, minlength=len(ours) + len(theirs)) for kinds in (first, second)
    )
    samples = (first, second) if are_draws else (second, first)
    if (share := _copied_share(*samples, _IMPLAUSIBLE)) > 0:
        return Overlap(counts[second] > 0, True, share >= _WHOLESALE)
    common, radius = _COMMON, 0.0
    # Copies within `ours`, such as augmented rows, are no sign that rows repeat by chance.
    if augmented := copies(ours, 2 * _COMMON, is_continuous):
        counts = np.bincount(first := augmented.kinds)
        counts //= np.gcd.reduce(counts)
        common, radius = common * int(np.median(counts)), 2 * augmented.radius
    repeats = sum(each[each > 1].sum() for each in (counts, own))
    rows = counts.sum() + own.sum()
    if is_continuous:
        is_usual = repeats >= 2 / 3 * rows and not augmented
    else:
        is_usual = repeats >= max(10, rows / 100)
    if is_usual and not _copied_share(*samples, _DOUBTFUL):
        return Overlap(np.zeros(len(theirs), dtype=bool), False, False)
    points = _standard(np.concatenate([ours, theirs]))
    near, nearest = _near(*np.split(_whitened(points), [len(ours)]))
    distances = np.linalg.norm(points[len(ours) :] - points[nearest], axis=1)
    stale = (near | (distances < radius)) & (counts[first[nearest]] < common)
    return Overlap(stale, is_continuous and stale.any(), stale.mean() > 0.9)


def _standard(keys: np.ndarray) -> np.ndarray:
    # The floor keeps the rounding errors of a constant key from being blown up.
    return (keys - keys.mean(axis=0)) / np.maximum(keys.std(axis=0), 1e-5)


def _whitened(points: np.ndarray) -> np.ndarray:
    """Equally wide in all directions, so that a feature in small units tells rows apart too."""
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    return points @ axes / np.sqrt(variances.clip(1e-6))


def _distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, and the set of each row."""
    whole = np.rint(points * 10.0**_DECIMALS).astype(np.int64)
    factors = private_stream("hashes of keys").integers(2**62, size=points.shape[1]) | 1
    return np.unique(whole @ factors, return_index=True, return_inverse=True)[1:]


def _kinds(keys: np.ndarray, radii: tuple[float, ...]) -> list[np.ndarray]:
    """For each radius, the number of each row's cluster, in which neighbours are that close."""
    points = _standard(keys)
    first, sets = _distinct(points)
    points, count = points[first], len(first)
    distances, neighbours = KDTree(points).query(points, 5, distance_upper_bound=radii[-1])

    def clusters(radius: float) -> np.ndarray:
        rows, columns = np.nonzero(distances < radius)
        if len(rows) == count:
            return sets
        links = np.ones(len(rows)), (rows, neighbours[rows, columns])
        return connected_components(scipy.sparse.csr_array(links, (count, count)), False)[1][sets]

    return [clusters(radius) for radius in radii]


def _is_regular(counts: np.ndarray, surprise: float) -> bool:
    """Whether the counts are less likely than this under every mixture of Poisson laws."""
    # A Poisson count that is not 0 is a multiple of g at most once in √(2g) times.
    if (step := np.gcd.reduce(counts)) > 1 and len(counts) * math.log(2 * step) / 2 > surprise:
        return True
    values, kinds = (array[:, None] for array in np.unique(counts, return_counts=True))
    means = np.union1d(np.geomspace(1e-4, values.max(), 200), values)[None]
    laws = values * np.log(means) - means - scipy.special.gammaln(values + 1)
    laws = np.exp(laws) / -np.expm1(-means)
    shares = kinds.ravel() / len(counts)
    # The counts' own law is fitted to them, so the first kind with each count is not evidence.
    needed = (surprise - np.log(laws.max(axis=1)).sum()) / len(counts)
    weights = np.full(means.size, 1 / means.size)
    for _ in range(2000):
        ratios = shares / (laws @ weights)
        divergence, gains = shares @ np.log(ratios), ratios @ laws
        # The least divergence of any mixture lies between these two.
        if divergence <= needed or divergence - math.log(gains.max()) > needed:
            break
        weights *= gains
    return bool(divergence - math.log(gains.max()) > needed)


def _near(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `theirs`: whether it is too near to one of `ours`, and which is the nearest.

    Nearness is the distance to the nearest row over that to the next, which needs no scale. Each
    sample shows within itself how small that gets by chance.
    """

    def nearness(distances: np.ndarray) -> np.ndarray:
        return distances[:, 0] / distances[:, 1].clip(1e-300, 1)

    rows, (others, sets) = _distinct(ours)[0], _distinct(theirs)
    trees = KDTree(ours[rows]), KDTree(theirs[others])
    within = [nearness(tree.query(tree.data, [2, 3])[0]) for tree in trees]
    distances, nearest = trees[0].query(theirs[others], 2)
    across, size = nearness(distances), len(rows) + len(others)
    # The chance of a value is its d-th power in d dimensions, and that of the least is 1/size.
    least = min(size ** (-2 / ours.shape[1]), *(each.min() for each in within))
    limit = least ** (math.log(len(others) / _DOUBTFUL) / math.log(size))
    for level in (0.003, 0.01, 0.03, 0.1, 0.3):
        rate = min(1, 2 * max((each < level).mean() for each in within) + 2 / size)
        found = ((across < level) & (across >= limit)).sum()
        if found and scipy.special.bdtrc(found - 1, len(across), rate) < _DOUBTFUL / 10:
            limit = level
    near = (across < limit) | (distances[:, 0] < 10.0**-_DECIMALS)
    return near[sets], rows[nearest[sets, 0]]


def _copied_share(first: np.ndarray, second: np.ndarray, chance: float) -> float:
    """The share of the smaller sample that both have, or 0 if that is likelier than `chance`."""
    kinds = max(first.max(), second.max()) + 1
    ours, theirs = np.bincount(first, minlength=kinds), np.bincount(second, minlength=kinds)
    chances = [
        _chance_of_run(first, second),
        _chance_of_counts(ours, theirs),
        _chance_of_resampling(ours, theirs),
    ]
    if min(chances) < chance:
        return 1.0
    share = np.minimum(ours, theirs).sum() / min(len(first), len(second))
    # A kind seen twice in all is split between independent samples at most half of the time,
    # and less often if they differ in size and one distribution made both.
    pairs = ours + theirs == 2
    split = int((pairs & (ours == 1)).sum())
    part = len(first) / (len(first) + len(second))
    rate = 2 * part * (1 - part) if share > 0.95 or chance > _IMPLAUSIBLE else 0.5
    return share if scipy.special.bdtrc(split - 1, pairs.sum(), rate) < chance else 0.0


def _chance_of_run(first: np.ndarray, second: np.ndarray) -> float:
    """If the shorter sequence stands within the longer, how likely that is by accident."""
    short, long = sorted((first, second), key=len)
    if short.tobytes() not in long.tobytes():
        return 1.0
    frequencies = np.bincount(long, minlength=short.max() + 1) / len(long)
    return len(long) * float(frequencies[short].prod())


def _chance_of_counts(ours: np.ndarray, theirs: np.ndarray) -> float:
    """If every kind is equally often in both, how likely an even split of the pool does that."""
    if not np.array_equal(ours, theirs):
        return 1.0

    def log_ways(count: np.ndarray) -> np.ndarray:
        return scipy.special.gammaln(2 * count + 1) - 2 * scipy.special.gammaln(count + 1)

    return float(np.exp(log_ways(ours).sum() - log_ways(ours.sum())))


def _chance_of_resampling(ours: np.ndarray, theirs: np.ndarray) -> float:
    """How likely so many of their kinds occur exactly once among ours.

    Whatever its probability, a given kind does that in at most half of all independent samples.
    """
    counts = ours[theirs > 0]
    return float(scipy.special.bdtrc((counts == 1).sum() - 1, len(counts), 0.5))
