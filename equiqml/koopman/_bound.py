"""Theorems 13, 14 and 18 and Proposition 20 of arXiv 2509.21895, as printed and corrected."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import erf

from equiqml._core import check_count, check_interval, is_traced
from equiqml.koopman._boxes import DEFAULT_SLOPE, Box, read_activation, read_domain
from equiqml.koopman._linear import Spectrum
from equiqml.koopman._network import (
    LOG_GAUSSIAN_NORM,
    Stage,
    log_unit_head_norm,
    propagate,
    read_layers,
    read_log_scale,
)
from equiqml.koopman._result import KoopmanBound, LayerFactors


def bound(
    weights: Sequence[Any],
    biases: Sequence[Any] | None,
    *,
    activation: str,
    domain: Any,
    samples: int,
    slope: float = DEFAULT_SLOPE,
    head: str = "gaussian",
    scale: float = 1.0,
    c: float = 2 * math.pi,
) -> KoopmanBound:
    """Bound the Rademacher complexity of networks f(x) = v(W_L σ(… σ(W_1 x + b_1) …) + b_L).

    The bound is B‖p‖/√S, with B ≥ ‖f‖ in L²(domain). It holds for the class of networks whose B is
    at most this one's, each smoothed over the box alone: F(x) = ∫_domain f(y) p_x(y) dy, with the
    probe p_x(y) = (c/π)^(d/2) exp(−c‖y − x‖²). It says nothing about f itself, nor about the
    paper's model, which is smoothed over all of R^d. The result gives the probe's mass in the box.

    Args:
        weights: for each layer a matrix of shape (out, in), of any rank, or a `Convolution`.
            NumPy, JAX and PyTorch arrays and nested lists are read. The arithmetic is in float64,
            and the rank leaves out singular values that the rounding of their dtype can explain.
        biases: for each layer a vector (for a convolution, one number a channel), or None.
        activation: "tanh", "sigmoid" or "leaky_relu". It follows every layer but the last.
        domain: the input box (low, high), each a number or one number for each input.
        samples: the sample size S.
        slope: the leaky ReLU's slope on negative numbers. PyTorch's and JAX's default is 0.01.
        head: "gaussian" for v(z) = scale·exp(−‖z‖²), or "bounded" for any |v| ≤ |scale|, such as
            one output of a softmax.
        scale: the head's size.
        c: the probe's sharpness. The default gives it norm 1.

    >>> options = {"activation": "leaky_relu", "slope": 0.5, "domain": (-1, 1), "samples": 100}
    >>> result = eq.koopman.bound([3 * np.eye(2)] * 2, None, **options)
    >>> result.theorem, result.winner, round(result.sound, 4)
    ('Theorem 13', 'chain', 0.0279)
    """
    if is_traced(weights, biases, domain, scale):
        raise TypeError("`bound` needs concrete values. Under jit or grad, use `penalty`.")
    sigma = read_activation(activation, slope)
    layers = read_layers(weights, biases)
    box = read_domain(domain, layers[0].width_in)
    log_scale = float(read_log_scale(scale))
    log_root_samples = math.log(check_count("samples", samples)) / 2
    log_probe = log_probe_norm(len(box.low), c)
    # A box can outgrow even float64. Whatever depends on it is then infinite, and the cap holds.
    with np.errstate(over="ignore", invalid="ignore"):
        stages = propagate(layers, box, sigma)
        log_head = _or_infinite(log_unit_head_norm(head, stages[-1].preactivations))
        terms = [_best_terms(stage, stage is stages[-1], head) for stage in stages]
        log_probe_mass = _log_probe_mass(box, float(c))
    printed = log_head + sum(layer.log_printed for layer in terms)
    chain = log_head + sum(layer.log_sound for layer in terms)
    log_chain = _or_infinite(log_scale + chain + log_probe - log_root_samples)
    return KoopmanBound(
        log_printed=log_scale + printed - log_root_samples if scale else -math.inf,
        log_chain=log_chain,
        log_cap=log_scale + float(box.log_volume()) / 2 + log_probe - log_root_samples,
        log_head=log_scale + log_head,
        log_probe=log_probe,
        log_trivial=log_scale,
        theorem=_theorem(terms),
        layers=tuple(terms),
        activation=str(sigma),
        log_probe_mass=log_probe_mass,
    )


def log_probe_norm(dim: int, c: Any) -> float:
    """The probe has integral 1, so its L² norm is (c/2π)^(dim/4)."""
    return dim / 4 * math.log(check_interval("c", c, 0, math.inf) / (2 * math.pi))


def _log_probe_mass(box: Box, c: float) -> tuple[float, float]:
    """ln ∫_box p_x, for x at a corner and at the centre."""
    widths = math.sqrt(c) * (box.high - box.low)
    return float(np.log(erf(widths) / 2).sum()), float(np.log(erf(widths / 2)).sum())


def _best_terms(stage: Stage, last: bool, head: str) -> LayerFactors:
    """The terms at the rank that the dtype supports. Every rank is sound, so take the best."""
    terms = [_layer_terms(stage, spectrum, last, head) for spectrum in stage.linear.spectra()]
    return terms[0]._replace(log_sound=min(layer.log_sound for layer in terms))


def _layer_terms(stage: Stage, spectrum: Spectrum, last: bool, head: str) -> LayerFactors:
    linear = stage.linear
    nullity = linear.width_in - spectrum.rank
    log_measure = stage.log_measure(nullity) + stage.log_pool_measure
    if last:
        log_alpha = _log_gaussian_alpha(stage, spectrum) if head == "gaussian" else math.inf
    else:
        # An L² norm does not control a slice, so only a layer that is onto has a bound on α.
        log_alpha = 0.0 if spectrum.rank == linear.width_out else math.inf
    return LayerFactors(
        kind=_kind(stage, spectrum.rank),
        shape=(linear.width_out, linear.width_in),
        rank=spectrum.rank,
        log_determinant=float(spectrum.log_pdet),
        log_activation=_or_infinite(stage.log_activation),
        log_measure=_or_infinite(log_measure),
        log_alpha=log_alpha,
        log_printed=_or_infinite(stage.log_activation - spectrum.log_pdet / 2 + log_measure),
        log_sound=_or_infinite(stage.log_norm(spectrum.log_pdet, nullity) + log_alpha),
    )


def _log_gaussian_alpha(stage: Stage, spectrum: Spectrum) -> float:
    """On a plane at distance t from 0, exp(−‖z‖²) is exp(−t²) times a Gaussian in fewer axes."""
    missing = stage.linear.width_out - spectrum.rank
    if not missing:
        return 0.0
    # A singular value that was counted as zero can still carry an input some way off the plane.
    drift = spectrum.largest_dropped * np.hypot.reduce(stage.inputs.reach)
    distance = np.fmax(stage.linear.bias_off_range(spectrum.threshold) - drift, 0)
    return float(-missing * LOG_GAUSSIAN_NORM - distance**2)


def _kind(stage: Stage, rank: int) -> str:
    linear = stage.linear
    if rank < linear.width_in:
        return "general"
    if rank < linear.width_out:
        return "injective"
    return "convolutional" if linear.shape else "invertible"


def _theorem(terms: Sequence[LayerFactors]) -> str:
    """The narrowest theorem that covers every layer."""
    kinds = {layer.kind for layer in terms}
    if kinds == {"convolutional"}:
        return "Proposition 20"
    if "general" in kinds or any(layer.log_measure for layer in terms):
        return "Theorem 18"
    return "Theorem 14" if "injective" in kinds else "Theorem 13"


def _or_infinite(value: Any) -> float:
    return math.inf if math.isnan(value) else float(value)
