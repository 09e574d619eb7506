"""The complexity term β√F of arXiv 2603.22964, for reporting and as a regulariser."""

from collections.abc import Sequence
from typing import NamedTuple

from equiqml._core import Array, namespace
from equiqml.bounds.layerwise._formalisms import (
    dimensions,
    gain,
    layer_norm,
    trainable_layers,
)
from equiqml.models import Model


class Complexity(NamedTuple):
    """The part of a layer-wise bound that depends smoothly on the parameters.

    Attributes:
        beta: β, by how much the later layers can amplify a perturbation of the earlier ones.
        frobenius_sq: F = Σ_j ‖W_j‖_F², the squared distance from the depolarising channels.
        value: β√F.
    """

    beta: Array
    frobenius_sq: Array
    value: Array


def amplification(gains: Sequence[Array], later_factors: Sequence[Array]) -> Array:
    """B(v) = Σ_j μ_j Π_{l>j} v_l, from μ_1..μ_L and v_2..v_L."""
    total = gains[0]
    for mu, factor in zip(gains[1:], later_factors, strict=True):
        total = total * factor + mu
    return total


def beta(gains: Sequence[float], later_norms: Sequence[Array]) -> Array:
    """β = B(μ_l ‖W_l‖), from μ_1..μ_L and ‖W_2‖..‖W_L‖."""
    return amplification(gains, [mu * w for mu, w in zip(gains[1:], later_norms, strict=True)])


def complexity(model: Model, formalism: str) -> Complexity:
    """β√F with β = Σ_j μ_j Π_{l>j} μ_l ‖W_l‖ and F = Σ_j ‖W_j‖_F², the quantity in Figure 3.

    It is a term of the layer-wise bounds and no bound by itself. JAX can trace it, with finite
    gradients everywhere. The first layer enters only through F, so its matrix is not built when
    the layer has a closed form for its norm.

    Args:
        model: Its re-uploading encoders count for nothing.
        formalism: "pm", "ptm" or "equivariant". The last uses trace norms, which need no symmetry.

    >>> identity = eq.ChannelLayer.from_channel(eq.Channel.from_kraus([np.eye(2)]))
    >>> [round(float(term), 6) for term in eq.complexity(eq.Model([identity] * 2), "ptm")]
    [4.0, 6.0, 9.797959]
    """
    layers = trainable_layers(model, formalism)
    amplified = beta(
        [gain(dimensions(layer), formalism) for layer in layers],
        [layer_norm(layer, formalism) for layer in layers[1:]],
    )
    frobenius_sq = sum(layer.frobenius_sq() for layer in layers)
    if formalism == "pm":
        frobenius_sq = frobenius_sq / 4.0 ** layers[0].qubits_in
    return Complexity(amplified, frobenius_sq, amplified * _safe_sqrt(frobenius_sq))


def _safe_sqrt(square: Array) -> Array:
    """The square root, with value and gradient 0 where the argument is not positive."""
    xp = namespace(square)
    positive = square > 0
    return positive * xp.sqrt(xp.where(positive, square, 1))
