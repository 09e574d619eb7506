"""Recognising S_n and A_n from any generators, where Schreier–Sims would take minutes."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from groups._schreier_sims import StabiliserChain

# On up to 256 points, more than one random element in 40 has a 3-cycle among its powers.
_ATTEMPTS = 1000


def full_order(permutations: Sequence[np.ndarray]) -> int | None:
    """n! or n!/2, if the group is proved to hold every even permutation of its n ≥ 5 points.

    3-cycles generate A_n when their supports connect all the points.
    """
    n = len(permutations[0])
    if n < 5 or _parts(np.tile(np.arange(n), len(permutations)), np.ravel(permutations)).any():
        return None
    if (pair := _pair_in_three_cycle(permutations)) is None:
        return None
    # The orbit of that pair, among the n² pairs, lies within the supports of the conjugates.
    moved = [np.add.outer(n * p, p).ravel() for p in permutations]
    orbits = _parts(np.tile(np.arange(n * n), len(moved)), np.ravel(moved))
    if _parts(*np.divmod(np.flatnonzero(orbits == orbits[n * pair[0] + pair[1]]), n)).any():
        return None
    is_even = all((n - 1 - _parts(np.arange(n), p).max()) % 2 == 0 for p in permutations)
    return math.factorial(n) // (1 + is_even)


def product_order(permutations: Sequence[np.ndarray]) -> int | None:
    """The order, if the generators fall into sets that move separate points, or leave some idle."""
    moves = np.array(permutations)
    owners, points = np.nonzero(moves != np.arange(moves.shape[1]))
    if not len(points):
        return 1
    # Generators are nodes after the points, and each is joined to the points that it moves.
    parts, order = _parts(points, moves.shape[1] + owners)[points], 1
    for part in np.unique(parts):
        own = np.unique(points[parts == part])
        if len(own) == moves.shape[1]:
            return None
        factor = list(np.searchsorted(own, moves[np.unique(owners[parts == part])][:, own]))
        order *= full_order(factor) or StabiliserChain(factor, range(len(own))).order
    return order


def _pair_in_three_cycle(permutations: Sequence[np.ndarray]) -> np.ndarray | None:
    """Two points of a 3-cycle that is a power of a random element, found by product replacement."""
    rng, points = np.random.default_rng(0), np.arange(len(permutations[0]))
    pool = list(permutations) * math.ceil(10 / len(permutations))
    for _ in range(_ATTEMPTS + 10 * len(pool)):
        first, second = rng.choice(len(pool), 2, replace=False)
        element = pool[first] = pool[first][pool[second]]
        short = np.flatnonzero((element[element[element]] == points) & (element != points))
        if len(short) == 3 and (np.bincount(_parts(points, element)) % 3 == 0).sum() == 1:
            return short[:2]
    return None


def _parts(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The connected component of each point, numbered from 0."""
    size = max(starts.max(), ends.max()) + 1
    graph = sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(size, size))
    return connected_components(graph, directed=False)[1]
