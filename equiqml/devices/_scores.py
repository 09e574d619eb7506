"""Training the scores of a plan for a budget of shots.

Summed over S shots, the lead of the true class over another is nearly normal, with the mean Sμ and
the variance SV. So the plan errs with about the chance Φ(−μ √(S/V)). That is only a loss: every
reported error comes from sampled records.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize

from equiqml._core import Array

Parameters: TypeAlias = dict[str, Any]
# From the parameters and the samples to μ and V, each (N, pairs of classes).
Moments: TypeAlias = Callable[[Parameters, Any], tuple[Array, Array]]

# An error below this earns nothing more, and a variance below this is rounding.
_LEAST_ERROR = 1e-5
_LEAST_VARIANCE = 1e-12
_ITERATIONS = 150
_FEWEST_SHOTS, _MOST_SHOTS = 100, 10**5


def rising(shots: int, start: int = _FEWEST_SHOTS) -> list[float]:
    """Budgets by half-decades up to `shots`. Few shots smooth the loss, so they lead the way."""
    budgets = (start * 10 ** (step / 2) for step in itertools.count())
    return [*itertools.takewhile(lambda budget: budget < shots / 1.5, budgets), shots]


def up_and_down(shots: int) -> tuple[list[float], list[float]]:
    """Budgets up to plenty, and back down. Settings freed at few shots all collapse into one."""
    most = max(shots, _MOST_SHOTS)
    return rising(most), rising(most, shots)[::-1]


def pair_signs(classes: int) -> np.ndarray:
    """(K, pairs): 1 and −1 for the two classes of each pair."""
    first, second = np.triu_indices(classes, 1)
    return np.eye(classes)[:, first] - np.eye(classes)[:, second]


def mixed_moments(shares: Array, means: Array, squares: Array) -> tuple[Array, Array]:
    """μ and V, from the first two moments (L, N, pairs) of each setting's leads."""
    return jnp.tensordot(shares, means, 1), jnp.tensordot(shares, squares - means**2, 1)


def first_scores(chances: np.ndarray, labels: np.ndarray, classes: int) -> tuple[Array, Array]:
    """Scores (H, K) of the nearest class mean, in units (H, 1) that suit each outcome's rarity."""
    units = 1 / np.sqrt(chances.mean(axis=0) + 0.01 / chances.shape[1])[:, None]
    members = np.eye(classes)[labels]
    centres = units * (chances.T @ members) / np.maximum(members.sum(axis=0, keepdims=True), 1)
    scores = centres - (centres**2).sum(axis=0, keepdims=True) / 2 / units
    # A class without samples must never win.
    scores = np.where(members.any(axis=0)[None], scores, scores.min(axis=1, keepdims=True) - 1)
    return scores - scores.mean(axis=1, keepdims=True), units


class Trainer:
    """L-BFGS on the logarithm of the mean chance of an error, in double precision."""

    def __init__(self, moments: Moments, samples: Any, labels: np.ndarray, classes: int) -> None:
        def loss(parameters: Parameters, samples: Any, signs: Array, shots: Array) -> Array:
            mean, variance = moments(parameters, samples)
            leads = signs * mean * jnp.sqrt(shots / (jnp.abs(variance) + _LEAST_VARIANCE))
            rights = jnp.where(signs != 0, jax.scipy.special.erfc(-leads / 2**0.5) / 2, 1)
            return jnp.log(_LEAST_ERROR + 1 - rights.prod(axis=1).mean())

        self._gradient = jax.jit(jax.value_and_grad(loss))
        with jax.enable_x64(True):
            self._data = jax.device_put((samples, pair_signs(classes)[labels]))

    def descend(
        self, parameters: Parameters, budgets: Iterable[float], free: Iterable[str] | None = None
    ) -> Parameters:
        """The parameters after training the `free` ones, by default all, for each budget."""
        names = list(parameters if free is None else free)
        leaves, tree = jax.tree.flatten([parameters[name] for name in names])
        ends = np.cumsum([leaf.size for leaf in leaves])[:-1]

        def unpacked(point: np.ndarray) -> Parameters:
            parts = map(np.reshape, np.split(point, ends), (leaf.shape for leaf in leaves))
            return parameters | dict(zip(names, jax.tree.unflatten(tree, parts), strict=True))

        def packed(values: Parameters) -> np.ndarray:
            return np.concatenate(jax.tree.leaves([values[name] for name in names]), axis=None)

        def objective(point: np.ndarray, shots: float) -> tuple[float, np.ndarray]:
            value, slopes = jax.device_get(self._gradient(unpacked(point), *self._data, shots))
            return value, packed(slopes)

        point, options = packed(parameters), {"maxiter": _ITERATIONS, "ftol": 1e-6}
        with jax.enable_x64(True):
            for shots in budgets:
                point = scipy.optimize.minimize(
                    objective, point, (float(shots),), "L-BFGS-B", jac=True, options=options
                ).x
        return unpacked(point)


def whole_shots(shares: np.ndarray, shots: int, sizes: np.ndarray) -> np.ndarray:
    """The shots of each of a setting's `sizes` circuits, which add up to `shots` in all."""
    exact = shares * shots / sizes
    counts = np.where(sizes > 1, np.floor(exact), 0).astype(int)
    single = np.flatnonzero(sizes == 1)
    # What rounding took from the larger settings goes to those of one circuit.
    weights = np.cumsum(np.append(0, shares[single] + 1e-12))
    counts[single] = np.diff(np.round(weights / weights[-1] * (shots - counts @ sizes)))
    return counts


def fit_tables(
    chances: list[np.ndarray], sizes: np.ndarray, labels: np.ndarray, classes: int, shots: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Shots for each circuit and scores (H, K), for fixed settings with these chances (N, H)."""
    signs = pair_signs(classes)
    starts, units = zip(*(first_scores(each, labels, classes) for each in chances), strict=True)

    def moments(parameters: Parameters, chances: list[Array]) -> tuple[Array, Array]:
        found = []
        for each, scores, unit in zip(chances, parameters["scores"], units, strict=True):
            leads = (unit * scores) @ signs
            found.append(each @ jnp.concatenate([leads, leads**2], axis=1))
        return mixed_moments(shares_of(parameters["roots"]), *jnp.split(jnp.stack(found), 2, 2))

    trainer = Trainer(moments, chances, labels, classes)
    start = {"scores": list(starts), "roots": np.ones(len(chances))}
    counts, found = with_whole_shots(trainer, start, shots, sizes)
    return counts, [unit * scores for unit, scores in zip(units, found["scores"], strict=True)]


def with_whole_shots(
    trainer: Trainer, parameters: Parameters, shots: int, sizes: np.ndarray
) -> tuple[np.ndarray, Parameters]:
    """Train the scores, then everything, and the scores again once the shots are shared out."""
    up, down = up_and_down(shots)
    parameters = trainer.descend(trainer.descend(parameters, up, ["scores"]), down)
    counts = whole_shots(shares_of(parameters["roots"]), shots, sizes)
    settled = parameters | {"roots": np.sqrt(counts * sizes)}
    return counts, trainer.descend(settled, [shots], ["scores"])


def shares_of(roots: Array) -> Array:
    """Squares, since unlike exponentials they can reach zero."""
    return roots**2 / (roots**2).sum()
