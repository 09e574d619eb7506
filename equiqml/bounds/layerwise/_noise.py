"""The layer-wise certificate at one choice of the noise, and the search for the best choice.

Block μ of layer j gets Gaussian noise of scale σ_jμ. That moves a sample's gap by a martingale,
whose variance is topped up to s² = ω² ν_1², which makes it exactly normal. The proof is in
docs/paper-pac-bayes.md.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from equiqml._core import Array, namespace
from equiqml.bounds._kl import binary_kl, kl_ceiling, kl_inverse
from equiqml.bounds.certificates._terms import THETAS, normal_cdf
from equiqml.bounds.layerwise._bound import fewest_samples
from equiqml.bounds.layerwise._evidence import LayerEvidence
from equiqml.bounds.layerwise._stages import Stage

# σ = 2^(−o/4) times its unit.
_OFFSETS = range(-32, 96)
_OMEGAS_SQ = 1 + 2.0 ** (3 - np.arange(32) / 2)
_TAILS = np.arange(1.0, 13)[:, None]
# The prior's variance is u σ², and the i-th u gets the share 1/((i + 1)(i + 2)) of δ.
_WIDTHS = 2.0 ** (np.arange(128) / 2)
_WIDTH_COSTS = np.log(np.arange(1, 129) * np.arange(2, 130))
_SEARCHED_ROWS = 2000
_HOPELESS = 0.99


class LayerNoise(NamedTuple):
    """The choice among `Stage.units`, and the o of the bias and then of each block."""

    unit: int
    offsets: tuple[int, ...]

    def sigmas(self, stage: Stage) -> np.ndarray:
        return 2.0 ** (-np.array(self.offsets) / 4) * np.append(1, stage.units[self.unit])


class Point(NamedTuple):
    """A point of the grid, with q, and with its divergence and the cost of choosing it in nats."""

    noise: tuple[LayerNoise, ...]
    theta: float
    omega_sq: float
    loss: float
    kl: float
    choice_cost: float


# To minimise: a function of q, of the nats and of the divisor, which broadcast.
Goal = Callable[[np.ndarray, float, np.ndarray], np.ndarray]


def variances(
    evidence: LayerEvidence, sigmas: Sequence[Array], tails: Array
) -> tuple[Array, Array]:
    """ν_1², and for each t in (T, 1) a level (T, N) of Σ_j n_j².

    The noisy model passes that level with a chance of at most (L − 1) e^(−t).
    """
    xp = namespace(evidence.layers, sigmas)
    pairs = zip(evidence.layers, sigmas, strict=True)
    calm = [sigma[0] ** 2 + layer.energies @ sigma[1:] ** 2 for layer, sigma in pairs]
    step = total = calm[0][None]
    spread = 0.0
    for j in range(1, len(calm)):
        before, largest = evidence.layers[j - 1], sigmas[j][1:].max()
        trace = evidence.stages[j - 1].rows * step + before.frobenius_sq * spread
        spread = step + before.operator_sq * spread
        typical = xp.sqrt(calm[j][None] + largest**2 * trace)
        step = (typical + largest * xp.sqrt(2 * tails * spread)) ** 2
        total = total + step
    return calm[0], total


def divisor(evidence: LayerEvidence, theta: Array) -> Array:
    """The least chance that the noisy model is charged for an error of the model itself."""
    return 1 - evidence.kappa * normal_cdf(-theta)


def divergences(evidence: LayerEvidence, j: int, unit: int, sigmas: Array, kl: Callable) -> Array:
    """(1 + M,): KL_jμ of the bias and of each block, from `kl(w/σ², entries)`."""
    stage, layer = evidence.stages[j], evidence.layers[j]
    xp = namespace(layer, sigmas)
    distances, read = (part[unit] / sigmas[1:] ** 2 for part in (layer.blocks, layer.read))
    blocks = kl(distances, stage.rows * stage.sizes)
    if stage.read_rows:
        # The prior may be wider on the rows that the readout sees. To choose that costs a bit.
        unread = kl(xp.maximum(distances - read, 0), (stage.rows - stage.read_rows) * stage.sizes)
        blocks = xp.minimum(blocks, kl(read, stage.read_rows * stage.sizes) + unread) + math.log(2)
    bias = kl(layer.bias / sigmas[:1] ** 2, np.array([stage.rows]))
    return xp.concatenate([bias, blocks])


def grid_kl(distances: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """The divergence from the best of the prior's widths, with the cost of naming it."""
    widening = (1 / _WIDTHS - 1 + np.log(_WIDTHS))[:, None] * entries[None]
    return ((distances[None] / _WIDTHS[:, None] + widening) / 2 + _WIDTH_COSTS[:, None]).min(axis=0)


def choice_cost(stages: Sequence[Stage], tied: Sequence[bool]) -> float:
    """C, for θ, ω, and each layer's σ. The blocks of a layer that is `tied` share one."""
    cost = math.log(len(THETAS) * (len(_OMEGAS_SQ) if len(stages) > 1 else 1))
    for stage, is_tied in zip(stages, tied, strict=True):
        scales = 2 if is_tied else 1 + len(stage.sizes)
        cost += scales * math.log(len(_OFFSETS))
        cost += math.log(len(stage.units) * min(len(stage.sizes), 2))
    return cost


def confidence_cost(samples: float, delta: float) -> float:
    """The nats that Maurer's inequality adds."""
    return math.log(2 * math.sqrt(samples)) - math.log(delta)


def posterior_losses(
    evidence: LayerEvidence, noise: Sequence[LayerNoise], thetas: np.ndarray, omegas_sq: np.ndarray
) -> np.ndarray:
    """q for each θ and each ω²."""
    sigmas = [layer.sigmas(stage) for layer, stage in zip(noise, evidence.stages, strict=True)]
    first, levels = variances(evidence, sigmas, _TAILS)
    topped = omegas_sq[:, None] * first[None]
    scores = evidence.gaps[None] / np.sqrt(topped)[:, :, None]
    charges = evidence.kappa * normal_cdf(thetas[:, None, None, None] - scores[None]).sum(axis=3)
    if len(noise) > 1:
        tails = (levels[:, None] <= topped[None]).sum(axis=0)
        charges += (len(noise) - 1) * np.exp(-tails)[None]
    return np.fmin(charges, 1).mean(axis=2)


def least_risk(evidence: LayerEvidence, delta: float) -> tuple[float, Point]:
    """The bound, capped at 1, and where on the grid it is found."""
    count = len(evidence.gaps)
    confidence = confidence_cost(count, delta)

    def goal(losses: np.ndarray, nats: float, divisors: np.ndarray) -> np.ndarray:
        budget = (nats + confidence) / count
        ceiling = kl_ceiling(losses.ravel(), budget).reshape(losses.shape) / divisors
        return ceiling + 1e-9 * math.log(budget)  # leads the search out of where all is 1

    def risk(point: Point) -> float:
        budget = (point.kl + point.choice_cost + confidence) / count
        return min(float(kl_inverse(point.loss, budget) / divisor(evidence, point.theta)), 1.0)

    with np.errstate(divide="ignore"):  # θ = 0 leaves nothing if κ = 2
        point = _search(evidence, goal)
        if risk(point) > _HOPELESS:  # That noise may just drown the model, and tell nothing of it.
            point = least_samples(evidence, delta, 0.5)[1]
        return risk(point), point


def least_samples(evidence: LayerEvidence, delta: float, target: float) -> tuple[int | None, Point]:
    """The N at which the bound would fall below `target`, and where on the grid."""

    def goal(losses: np.ndarray, nats: float, divisors: np.ndarray) -> np.ndarray:
        ends = target * divisors
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log((nats + confidence_cost(nats, delta)) / binary_kl(losses, ends))
        return np.where((losses < ends) & (logs < 1000), logs, 1000 + losses - ends)

    point = _search(evidence, goal)
    end, nats = target * divisor(evidence, point.theta), point.kl + point.choice_cost
    if point.loss >= end:
        return None, point
    budget = binary_kl(point.loss, end)
    return fewest_samples(lambda n: (nats + confidence_cost(n, delta)) / n < budget), point


def _search(evidence: LayerEvidence, goal: Goal) -> Point:
    """Coordinate descent on the grid. Every point is valid, so a poor search only loosens it."""
    count = len(evidence.gaps)
    few = evidence.subset(slice(None, None, -(-count // _SEARCHED_ROWS)))
    starts = {starting_noise(few, unit) for unit in (0, -1)}
    _, best = min(_descend(few, goal, noise, (8, 2, 1), apart=False) for noise in starts)
    if any(len(stage.sizes) > 1 for stage in evidence.stages):
        tied = _descend(few, goal, best.noise, (), apart=False)
        _, best = min(tied, _descend(few, goal, best.noise, (8, 2, 1), apart=True))
    if len(few.gaps) < count:
        _, best = _descend(evidence, goal, best.noise, (1,), apart=False)
    return best


def _descend(
    evidence: LayerEvidence,
    goal: Goal,
    noise: tuple[LayerNoise, ...],
    steps: Sequence[int],
    apart: bool,
) -> tuple[float, Point]:
    """With `apart`, each block moves by itself, and all pay for that from the start."""
    stages = evidence.stages
    omegas_sq = _OMEGAS_SQ if len(stages) > 1 else np.ones(1)

    @functools.cache
    def layer_kl(j: int, layer: LayerNoise) -> float:
        return float(divergences(evidence, j, layer.unit, layer.sigmas(stages[j]), grid_kl).sum())

    def at(noise: tuple[LayerNoise, ...], near: Point | None) -> tuple[float, Point]:
        thetas, levels = THETAS, omegas_sq
        if near is not None:
            thetas, levels = _around(THETAS, near.theta, 1), _around(omegas_sq, near.omega_sq, 2)
        losses = posterior_losses(evidence, noise, thetas, levels)
        kl = sum(layer_kl(j, layer) for j, layer in enumerate(noise))
        cost = choice_cost(stages, [not apart and len(set(n.offsets[1:])) == 1 for n in noise])
        values = goal(losses, kl + cost, divisor(evidence, thetas)[:, None])
        i, k = np.unravel_index(values.argmin(), values.shape)
        point = Point(noise, float(thetas[i]), float(levels[k]), float(losses[i, k]), kl, cost)
        return float(values[i, k]), point

    value, best = at(noise, None)
    for step in steps:
        last = math.inf
        while value < last:
            last = value
            for move in _moves(stages, apart):
                for sign in (step, -step):
                    while (tried := at(_moved(best.noise, move, sign), best))[0] < value:
                        value, best = tried
    apart = False  # Blocks that ended with one σ after all pay for one.
    return at(best.noise, best)


def starting_noise(evidence: LayerEvidence, unit: int) -> tuple[LayerNoise, ...]:
    """Noise of about a quarter of the typical gap, nearly all of it from the first layer."""
    typical = max(float(np.median(abs(evidence.gaps.min(axis=1)))), 1e-300) / 4
    noise: list[LayerNoise] = []
    for j, (stage, layer) in enumerate(zip(evidence.stages, evidence.layers, strict=True)):
        choice = unit % len(stage.units)
        size = math.sqrt(np.quantile(layer.energies @ stage.units[choice] ** 2, 0.9) + 1e-300)
        sigma = typical / size
        if j:
            rows = max(evidence.stages[j - 1].rows, 1)
            sigma = min(sigma, 1 / math.sqrt(rows) / stage.units[choice].max()) / 8
        offsets = [_clipped(round(-4 * math.log2(value))) for value in (typical / 8, sigma)]
        noise.append(LayerNoise(choice, (offsets[0], *[offsets[1]] * len(stage.sizes))))
    return tuple(noise)


def _moves(stages: Sequence[Stage], apart: bool) -> Iterator[set[tuple[int, int]]]:
    """Sets of (layer, block) whose σ move together. The first scales every n_j alike."""
    blocks = [[(j, 1 + mu) for mu in range(len(stage.sizes))] for j, stage in enumerate(stages)]
    yield {*blocks[0], *((j, 0) for j in range(len(stages)))}
    for j, own in enumerate(blocks):
        yield set(own)
        yield {(j, 0)}
        if apart and len(own) > 1:
            yield from ({block} for block in own)


def _moved(
    noise: tuple[LayerNoise, ...], move: set[tuple[int, int]], step: int
) -> tuple[LayerNoise, ...]:
    return tuple(
        LayerNoise(unit, tuple(_clipped(o + step * ((j, mu) in move)) for mu, o in enumerate(own)))
        for j, (unit, own) in enumerate(noise)
    )


def _clipped(offset: int) -> int:
    return min(max(offset, _OFFSETS[0]), _OFFSETS[-1])


def _around(values: np.ndarray, centre: float, reach: int) -> np.ndarray:
    index = int(np.flatnonzero(values == centre)[0])
    return values[max(0, index - reach) : index + reach + 1]
