"""The deep model of Section 3 of arXiv 2509.21895 on L²(R^d): Examples 1 to 3."""

import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import numpy as np
from scipy.special import logsumexp, ndtri

from equiqml._core import check_count, check_interval
from equiqml.koopman._arrays import read_rows
from equiqml.koopman._bound import log_probe_norm
from equiqml.koopman._boxes import DEFAULT_SLOPE, Activation, leaky_log_norm, read_activation
from equiqml.koopman._elements import AbstractElement
from equiqml.koopman._network import LOG_GAUSSIAN_NORM
from equiqml.koopman._result import exp_of_bound
from groups import require_memory

Parameters = Sequence[AbstractElement]

_NODES = 2**14


class FunctionModel(eqx.Module):
    """f(g) = ρ(g_1) K ρ(g_2) … K ρ(g_L) v, for `Affine` or `Heisenberg` elements g_l.

    v(x) = exp(−‖x‖²), and K composes with the leaky ReLU, the one activation whose Koopman operator
    is bounded on all of R^d. Integrals are seeded quasi-Monte Carlo estimates on 16,384 nodes.

    Args:
        dim: d, the number of coordinates.
        depth: L, the number of group elements that the model takes.
        slope: the leaky ReLU's slope on negative numbers.

    >>> model = eq.koopman.FunctionModel(dim=1, depth=1)
    >>> g = [eq.koopman.Affine([[5.0]], [0.3])]
    >>> round(model.kernel(g, g).real ** 0.5, 4), round(model.bound(samples=1), 4)
    (1.1195, 1.1195)
    """

    dim: int = eqx.field(static=True)
    depth: int = eqx.field(static=True)
    slope: float = eqx.field(static=True)

    def __init__(self, dim: int, depth: int, *, slope: float = DEFAULT_SLOPE) -> None:
        self.dim = check_count("dim", dim)
        self.depth = check_count("depth", depth)
        self.slope = read_activation("leaky_relu", slope).slope

    def values(self, g: Parameters, points: Any) -> np.ndarray:
        """f(g)(x) for `points` of shape (N, dim). It is complex for the Heisenberg group."""
        log_values, _ = self._push(self._checked(g), read_rows("points", points, self.dim))
        return np.exp(log_values)

    def __call__(self, g: Parameters, points: Any, *, c: float = 2 * math.pi) -> np.ndarray:
        """F(g, x) = Re ∫ f(g)(y) (c/π)^(d/2) exp(−c‖y − x‖²) dy, for `points` of shape (N, dim)."""
        offsets = _normal_nodes(self.dim) / math.sqrt(2 * check_interval("c", c, 0, math.inf))
        points = read_rows("points", points, self.dim)
        return np.array([self.values(g, point + offsets).real.mean() for point in points])

    def kernel(self, g: Parameters, h: Parameters) -> complex:
        """k(g, h) = ⟨f(g), f(h)⟩, conjugate-linear in the first."""
        return complex(self.gram([g, h])[0, 1])

    def gram(self, parameters: Sequence[Parameters]) -> np.ndarray:
        """The matrix of k(g, h) over all g and h in `parameters`. It is positive semidefinite."""
        checked = [self._checked(g) for g in parameters]
        require_memory("The values at the nodes", 3 * len(checked) * _NODES)
        nodes = _normal_nodes(self.dim) / 2
        gram = np.zeros((len(checked),) * 2, complex)
        # The nodes follow a mixture with one part where each f(g) lives, however narrow it is.
        for g in checked:
            points = self._pull(g, nodes)
            pushed = [self._push(h, points) for h in checked]
            log_values, log_densities = zip(*pushed, strict=True)
            weighted = np.exp(np.array(log_values) - logsumexp(log_densities, axis=0) / 2)
            gram += weighted.conj() @ weighted.T / _NODES
        return gram

    def bound(self, samples: int, *, c: float = 2 * math.pi) -> float:
        """Theorem 11 with the probe's norm, ‖v‖ ‖K‖^(L−1) ‖p‖/√S, for either group. It is sound."""
        log_norm = self.dim * LOG_GAUSSIAN_NORM + log_probe_norm(self.dim, c)
        log_norm += (self.depth - 1) * leaky_log_norm(self.dim, self.slope)
        return exp_of_bound(log_norm - math.log(check_count("samples", samples)) / 2)

    def _push(self, g: Parameters, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ln f(g)(x), and the log density of x when the head's argument follows |v|²/‖v‖²."""
        log_multiplier, log_slopes = np.zeros(len(points)), np.zeros(len(points))
        for index, element in enumerate(g):
            if index:
                log_slopes += math.log(self.slope) * (points <= 0).sum(axis=1)
                points = Activation("leaky_relu", self.slope)(points)
            log_multiplier = log_multiplier + element._log_multiplier(points)
            points = element._move(points)
        log_values = log_multiplier - (points**2).sum(axis=1)
        return log_values, 2 * (log_values.real - self.dim * LOG_GAUSSIAN_NORM) + log_slopes

    def _pull(self, g: Parameters, arguments: np.ndarray) -> np.ndarray:
        """The points at which the head receives `arguments`."""
        points = g[-1]._move_back(arguments)
        for element in g[-2::-1]:
            points = element._move_back(Activation("leaky_relu", 1 / self.slope)(points))
        return points

    def _checked(self, g: Any) -> Parameters:
        if not isinstance(g, Sequence) or not all(isinstance(e, AbstractElement) for e in g):
            raise TypeError("`g` must be a list of `Affine` or `Heisenberg` elements.")
        if [len(element.shift) for element in g] != [self.dim] * self.depth:
            raise ValueError(f"`g` must hold {self.depth} elements on {self.dim} coordinates each.")
        return g


def _normal_nodes(dim: int) -> np.ndarray:
    from scipy.stats import qmc

    require_memory("The nodes", _NODES * dim)
    return ndtri(qmc.Sobol(dim, bits=52, seed=0).random(_NODES))
