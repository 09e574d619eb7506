"""The norm-based bounds that arXiv 2509.21895 sets itself against, and the plot of all of them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logsumexp

from equiqml._core import check_count
from equiqml.koopman._arrays import read_array
from equiqml.koopman._bound import bound
from equiqml.koopman._boxes import read_domain
from equiqml.koopman._network import read_layers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AUTHORS = ("Neyshabur 2015", "Bartlett 2017", "Golowich 2018", "Neyshabur 2018")


def log_norm_bounds(weights: Sequence[Any], *, domain: Any, samples: int) -> dict[str, float]:
    """The natural logs of four norm-based rates, for dense layers without biases.

    With r the largest ‖x‖ in `domain`, h the largest width and P = Π‖W_l‖, each is r/√S times

    - Neyshabur 2015: 2^L Π‖W_l‖_F
    - Bartlett 2017: P (Σ (‖W_l‖_{2,1}/‖W_l‖)^(2/3))^(3/2), with ‖W‖_{2,1} the sum of row lengths
    - Golowich 2018: √L Π‖W_l‖_F
    - Neyshabur 2018: P L √h (Σ ‖W_l‖_F²/‖W_l‖²)^(1/2)

    Constants, logarithmic factors and the margin are dropped, so they show trends and guarantee
    nothing. They concern the network's last layer, not the smoothed head that `bound` covers.

    >>> logs = eq.koopman.log_norm_bounds([[[3.0]]], domain=(-1, 1), samples=9)
    >>> round(float(np.exp(logs["Neyshabur 2015"])), 9)
    2.0
    """
    matrices = _dense_matrices(weights)
    radius = np.hypot.reduce(read_domain(domain, matrices[0].shape[1]).reach)
    common = math.log(radius) - math.log(check_count("samples", samples)) / 2
    if not all(matrix.any() for matrix in matrices):
        return dict.fromkeys(_AUTHORS, -math.inf)
    depth, width = len(matrices), max(max(matrix.shape) for matrix in matrices)
    spectral = np.log([np.linalg.norm(matrix, 2) for matrix in matrices])
    row_lengths = [np.hypot.reduce(abs(matrix), axis=1) for matrix in matrices]
    frobenius = np.log([np.hypot.reduce(lengths) for lengths in row_lengths])
    row_sums = np.log([lengths.sum() for lengths in row_lengths])
    logs = (
        depth * math.log(2) + frobenius.sum(),
        spectral.sum() + 1.5 * logsumexp((row_sums - spectral) / 1.5),
        math.log(depth) / 2 + frobenius.sum(),
        spectral.sum() + (math.log(depth**2 * width) + logsumexp(2 * (frobenius - spectral))) / 2,
    )
    return {name: float(common + log) for name, log in zip(_AUTHORS, logs, strict=True)}


def plot_against_condition(
    weights: Sequence[Any],
    biases: Sequence[Any] | None,
    *,
    domain: Any,
    samples: int,
    conditions: Any = None,
    **options: Any,
) -> "Figure":
    """Plot the Koopman and the norm-based bounds as the weights' condition number grows.

    Each matrix keeps its singular vectors and its largest singular value. The others fall
    geometrically, to 1/κ of the largest.

    Args:
        weights: dense matrices, as for `bound`.
        biases: as for `bound`.
        domain: as for `bound`.
        samples: as for `bound`.
        conditions: the values of κ, by default 1 to 1000.
        options: the other arguments of `bound`, `activation` among them.
    """
    from matplotlib.figure import Figure

    default = np.geomspace(1, 1000, 25)
    conditions = np.sort(
        read_array("conditions", default if conditions is None else conditions), None
    )
    if conditions[0] < 1:
        raise ValueError(f"`conditions` must be at least 1, but one is {conditions[0]:g}.")
    factors = [np.linalg.svd(matrix, full_matrices=False) for matrix in _dense_matrices(weights)]
    rows = []
    for condition in conditions:
        shaped = [u * s[0] * np.geomspace(1, 1 / condition, len(s)) @ vt for u, s, vt in factors]
        koopman = bound(shaped, biases, domain=domain, samples=samples, **options)
        rates = log_norm_bounds(shaped, domain=domain, samples=samples)
        rows.append([koopman.log_sound, koopman.log_printed, *rates.values()])

    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    labels = ["Koopman, sound", "Koopman, as printed", *(f"{name} (rate)" for name in _AUTHORS)]
    styles = ["-", "--", *[":"] * len(_AUTHORS)]
    for logs, label, style in zip(np.transpose(rows), labels, styles, strict=True):
        axes.plot(conditions, logs / math.log(10), style, label=label)
    trivial = koopman.log_any_weights / math.log(10)
    axes.axhline(trivial, color="grey", lw=0.8, label="Koopman is vacuous from here up")
    axes.set(xscale="log", xlabel="condition number of each matrix", ylabel="log₁₀ of the bound")
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _dense_matrices(weights: Sequence[Any]) -> list[np.ndarray]:
    layers = read_layers(weights, None)
    if any(layer.shape for layer in layers):
        raise TypeError("The norm-based bounds take matrices. Give a convolution's dense matrix.")
    return [layer.filter for layer in layers]
