"""Figure 1(c): LeNet on MNIST, with and without the paper's regulariser."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equiqml._core import Array
from equiqml.papers.koopman._classifier import Classifier, Layers, no_regulariser

# Outputs, inputs, and a filter's height and width.
_SHAPES = ((6, 1, 5, 5), (16, 6, 5, 5), (120, 400), (84, 120), (10, 84))
_PADDING = ("SAME", "VALID")
_STRENGTH = 0.1


def _start(rng: np.random.Generator) -> tuple[Layers, Any]:
    layers = []
    for shape in _SHAPES:
        glorot = math.sqrt(6 / (sum(shape[:2]) * math.prod(shape[2:])))
        weight = rng.uniform(-glorot, glorot, shape).astype(np.float32)
        layers.append((weight, np.zeros(shape[0], np.float32)))
    return layers, None


def _logits(layers: Layers, images: Array) -> Array:
    signal = images[..., None]
    for (weight, bias), padding in zip(layers, _PADDING, strict=False):
        signal = jax.lax.conv_general_dilated(
            signal, weight, (1, 1), padding, dimension_numbers=("NHWC", "OIHW", "NHWC")
        )
        count, side, _, channels = signal.shape
        signal = jnp.tanh(signal + bias[None, None, None])
        signal = signal.reshape(count, side // 2, 2, side // 2, 2, channels).mean(axis=(2, 4))
    signal = signal.reshape(len(signal), -1)
    for weight, bias in layers[len(_PADDING) : -1]:
        signal = jnp.tanh(signal @ weight.T + bias[None])
    return signal @ layers[-1][0].T + layers[-1][1][None]


def _squared_singular_values(weight: Array) -> Array:
    """In rising order, with a filter read as a matrix of one row for each output channel."""
    matrix = weight.reshape(len(weight), -1)
    return jnp.linalg.eigvalsh(matrix @ matrix.T)


def _koopman(layers: Layers, state: Any) -> tuple[Array, Any]:
    """Σ 1/(2 − tanh² t) + 1/(0.01 + s_min²) over the hidden layers, and the last one's norm."""
    total = jnp.sqrt(_squared_singular_values(layers[-1][0])[-1])
    for weight, bias in layers[:-1]:
        squares = _squared_singular_values(weight)
        reach = jnp.sqrt(squares[-1]) + jnp.abs(bias).max()
        total += 1 / (2 - jnp.tanh(reach) ** 2) + 1 / (0.01 + squares[0])
    return _STRENGTH * total, state


LENET = Classifier(_start, _logits, {"koopman": _koopman, "none": no_regulariser})
