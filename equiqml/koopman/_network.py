"""A user's network, checked, and the factors that its boxes and activations give each layer."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from equiqml._core import Array, check_choice, namespace
from equiqml.koopman._arrays import read_array, read_list, read_shaped, rounding_of
from equiqml.koopman._boxes import Activation, Box
from equiqml.koopman._linear import Convolution, Linear

# ln ∫ exp(−2z²) dz / 2: what each coordinate adds to the log norm of exp(−‖z‖²).
LOG_GAUSSIAN_NORM = math.log(math.pi / 2) / 4


class Stage(NamedTuple):
    """One layer with the boxes X_{l−1} and Z_l, and the logs of the factors that follow it."""

    linear: Linear
    inputs: Box
    preactivations: Box
    log_activation: Array = 0.0
    log_pool_measure: Array = 0.0

    @property
    def log_pool_determinant(self) -> float:
        """Each of the n rows of a pooling matrix has length q^(−1/2), and they are orthogonal."""
        return self.linear.width_pooled * math.log(1 / math.prod(self.linear.pool)) / 2

    def log_measure(self, nullity: int) -> Array:
        """ln μ: a cube whose side is the diameter of X covers its projection on the kernel."""
        return nullity * self.inputs.log_diameter() if nullity else 0.0

    def log_norm(self, log_determinant: Array, nullity: int) -> Array:
        """The log of the layer's operator norm, if it is onto."""
        measure = self.log_measure(nullity) + self.log_pool_measure
        return self.log_activation + (measure - log_determinant - self.log_pool_determinant) / 2


def propagate(layers: Sequence[Linear], box: Box, activation: Activation) -> list[Stage]:
    stages = []
    for linear in layers[:-1]:
        before = linear.image(box)
        after = Box(activation(before.low), activation(before.high))
        pooled_away = linear.width_out - linear.width_pooled
        log_pool_measure = pooled_away * after.log_diameter() if pooled_away else 0.0
        stages.append(Stage(linear, box, before, activation.log_norm(before), log_pool_measure))
        box = Box(linear.pooled(after.low), linear.pooled(after.high))
    return [*stages, Stage(layers[-1], box, layers[-1].image(box))]


def log_unit_head_norm(head: str, box: Box) -> Array:
    """ln‖v‖ at scale 1, where `box` covers the last layer's values."""
    if check_choice("head", head, ("gaussian", "bounded")) == "gaussian":
        return len(box.low) * LOG_GAUSSIAN_NORM
    return box.log_volume() / 2


def read_log_scale(scale: Any) -> Array:
    size = abs(read_shaped("scale", scale, ()))
    with np.errstate(divide="ignore"):
        return namespace(size).log(size)


def read_layers(weights: Any, biases: Any) -> list[Linear]:
    weights = read_list("weights", weights)
    if not weights:
        raise ValueError("`weights` is empty. Give one matrix for each layer.")
    biases = [None] * len(weights) if biases is None else read_list("biases", biases)
    if len(biases) != len(weights):
        raise ValueError(f"There are {len(weights)} `weights` but {len(biases)} `biases`.")
    layers = [_read_layer(i, *pair) for i, pair in enumerate(zip(weights, biases, strict=True))]
    for index, (before, layer) in enumerate(itertools.pairwise(layers), start=1):
        if layer.width_in != before.width_pooled:
            raise ValueError(
                f"`weights[{index}]` takes {layer.width_in} inputs, but the layer before gives "
                f"{before.width_pooled}. A matrix has shape (out, in): transpose a Flax kernel."
            )
    if layers[-1].width_pooled != layers[-1].width_out:
        raise ValueError("Pooling follows an activation, and the last of `weights` has none.")
    return layers


def _read_layer(index: int, weight: Any, bias: Any) -> Linear:
    name = f"weights[{index}]"
    if isinstance(weight, Convolution):
        weight, shape, pool = weight.filter, weight.shape, weight.pool
    else:
        shape = pool = ()
    taps = read_array(name, weight)
    if taps.ndim != 2 + len(shape):
        raise ValueError(
            f"`{name}` must be a matrix of shape (out, in), or a filter wrapped in "
            f"`Convolution`, but has shape {taps.shape}."
        )
    channels, positions = len(taps), math.prod(shape)
    offsets = read_array(f"biases[{index}]", 0.0 if bias is None else bias)
    if offsets.shape not in ((), (channels,), (channels, *shape), (channels * positions,)):
        raise ValueError(
            f"`biases[{index}]` must have shape ({channels},) to match `{name}` of shape "
            f"{taps.shape}, but has shape {offsets.shape}."
        )
    per_output = namespace(offsets).repeat(offsets.ravel(), channels * positions // offsets.size)
    return Linear(taps, per_output, shape, pool, rounding_of(weight))
