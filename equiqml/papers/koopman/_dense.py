"""Figure 1(b): a dense network on MNIST, with this paper's regulariser and the earlier one."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr, ndtri

from equiqml._core import Array
from equiqml.papers.koopman._classifier import Classifier, Layers, no_regulariser
from equiqml.papers.koopman._starts import orthogonal

WIDTHS = (784, 1024, 2048, 2048, 10)
_REGULARISED_LAYERS = 2
_STRENGTH = 0.01
_SLOPE, _SMOOTHING = 0.1, 0.5
_POWER_STEPS = 8
# Past this, exp(−x) is zero in float32.
_UNDERFLOW = 104


def smooth_leaky_relu(z: Array) -> Array:
    """The square-root form. The erf form is not monotone, so it has no Koopman norm."""
    return ((1 + _SLOPE) * z + jnp.sqrt(((1 - _SLOPE) * z) ** 2 + _SMOOTHING**2)) / 2


def _start(rng: np.random.Generator) -> tuple[Layers, Any]:
    layers, directions = [], []
    for index, (fan_in, fan_out) in enumerate(itertools.pairwise(WIDTHS)):
        if index < _REGULARISED_LAYERS:
            weight = orthogonal(rng, fan_out, fan_in, np.float32)
            directions.append(rng.standard_normal(fan_in, np.float32))
        else:
            quantiles = rng.uniform(ndtr(-2), ndtr(2), (fan_out, fan_in))
            weight = 0.05 * ndtri(quantiles)
        layers.append((weight.astype(np.float32), np.zeros(fan_out, np.float32)))
    return layers, directions


def _logits(layers: Layers, images: Array) -> Array:
    signal = images.reshape(len(images), -1)
    for weight, bias in layers[:-1]:
        signal = smooth_leaky_relu(signal @ weight.T + bias[None])
    return signal @ layers[-1][0].T + layers[-1][1][None]


def _spectral_norm(weight: Array, direction: Array) -> tuple[Array, Array]:
    """Power iteration that goes on from the last step's direction. An SVD would cost seconds."""
    fixed = jax.lax.stop_gradient(weight)

    def improve(_: int, vector: Array) -> Array:
        vector = (fixed @ vector) @ fixed
        return vector / jnp.linalg.norm(vector)

    direction = jax.lax.fori_loop(0, _POWER_STEPS, improve, direction)
    return jnp.linalg.norm(weight @ direction), direction


@jax.custom_jvp
def _log_det_gram(weight: Array, ridge: float) -> Array:
    """ln det(ridge·Id + WᵀW)."""
    return _log_det_gram_jvp((weight, ridge), (weight, 0.0))[0]


@_log_det_gram.defjvp
def _log_det_gram_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    # The gradient is 2 W G⁻¹, at under half the cost of differentiating through Cholesky.
    weight, ridge = primals
    identity = jnp.eye(weight.shape[1])
    # XLA multiplies twice as fast when the transpose is a copy.
    transposed = jax.lax.optimization_barrier(weight.T)
    factor = jnp.linalg.cholesky(ridge * identity + transposed @ weight)
    gradient = 2 * weight @ jax.scipy.linalg.cho_solve((factor, True), identity)
    return 2 * jnp.log(jnp.diag(factor)).sum(), (gradient * tangents[0]).sum()


def _koopman(layers: Layers, directions: Any) -> tuple[Array, Any]:
    """Σ 1/min σ′ + sigmoid(−½ ln pdet W) + ‖W‖ over the first two layers."""
    total, reach, kept = 0.0, 1.0, []
    for (weight, bias), last in zip(layers, directions, strict=False):
        norm, direction = _spectral_norm(weight, last)
        reach = norm * reach + jnp.abs(bias).max()
        # σ is convex, so it is flattest at the left end.
        total += 1 / jax.grad(smooth_leaky_relu)(-reach) + norm
        total += jax.nn.sigmoid(-_log_det_gram(weight, 0.0) / 4)
        kept.append(direction)
    return _STRENGTH * total, kept


def _earlier(layers: Layers, directions: Any) -> tuple[Array, Any]:
    """Σ ‖W‖ + 1/det(Id + WᵀW) over the first two layers."""
    total, kept = 0.0, []
    for (weight, _), last in zip(layers, directions, strict=False):
        norm, direction = _spectral_norm(weight, last)
        # ln(1 + s²) is concave in s², which bounds the determinant from below without forming it.
        least_log_det = (weight**2).sum() * jnp.log1p(norm**2) / norm**2
        total += norm + jax.lax.cond(
            least_log_det > _UNDERFLOW,
            lambda w: jnp.zeros(()),
            lambda w: jnp.exp(-_log_det_gram(w, 1.0)),
            weight,
        )
        kept.append(direction)
    return _STRENGTH * total, kept


DENSE = Classifier(_start, _logits, {"koopman": _koopman, "2024": _earlier, "none": no_regulariser})
