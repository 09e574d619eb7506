"""The Koopman bound as a regulariser."""

from collections.abc import Sequence
from typing import Any

from equiqml._core import Array
from equiqml.koopman._arrays import foreign_gradient, read_list
from equiqml.koopman._boxes import DEFAULT_SLOPE, Activation, read_activation, read_domain
from equiqml.koopman._linear import Convolution
from equiqml.koopman._network import log_unit_head_norm, propagate, read_layers, read_log_scale


def penalty(
    weights: Sequence[Any],
    biases: Sequence[Any] | None,
    *,
    activation: str,
    domain: Any,
    slope: float = DEFAULT_SLOPE,
    head: str = "gaussian",
    scale: Any = 1.0,
) -> Array:
    """ln‖v‖ + Σ ln‖A_l‖ − ½ Σ ln pdet W_l + ½ Σ ln μ_l, for `jax.grad`, `jit` and `vmap`.

    It takes every matrix to have full rank, with ln pdet W = ½ ln det(G + 10⁻⁶·Id) for the smaller
    Gram matrix G, so its gradient is finite at orthogonal and at singular weights. It leaves out α,
    which makes it a heuristic and no bound. It has no minimum, so add its softplus to a loss. The
    arguments are those of `bound`. Only JAX can differentiate it, so it refuses arrays that
    PyTorch or Autograd is following.

    >>> import jax
    >>> loss = lambda w: eq.koopman.penalty([w], None, activation="tanh", domain=(-1, 1))
    >>> gradient = jax.jit(jax.grad(loss))(2 * np.eye(2))  # −½ ln det W has slope −½ W⁻ᵀ
    >>> round(float(gradient[0, 0]), 4)
    -0.25
    """
    weights = read_list("weights", weights)
    biases = None if biases is None else read_list("biases", biases)
    _refuse_lost_gradients(weights, [biases, domain, slope, scale])
    sigma = read_activation(activation, slope)
    layers = read_layers(weights, biases)
    stages = propagate(layers, read_domain(domain, layers[0].width_in), sigma)
    total = read_log_scale(scale) + log_unit_head_norm(head, stages[-1].preactivations)
    for stage in stages:
        nullity = max(0, stage.linear.width_in - stage.linear.width_out)
        total = total + stage.log_norm(stage.linear.smooth_log_pdet(), nullity)
    return total


def _refuse_lost_gradients(weights: list[Any], others: Any) -> None:
    cut_off = [weight._cut_off_from for weight in weights if isinstance(weight, Convolution)]
    for library in filter(None, [foreign_gradient([weights, others]), *cut_off]):
        raise TypeError(
            f"`penalty` got arrays that require gradients from {library}, but only JAX can "
            "differentiate it, so in your loss it would be a constant and regularise nothing. "
            "Take its gradient with `jax.grad`. For the value alone, detach the arrays first."
        )


def log_tanh_norms(weights: Sequence[Any]) -> Array:
    """ln Π ‖A_l‖ over the hidden layers of a tanh network on [−1, 1]^d, without biases."""
    box = read_domain((-1, 1), weights[0].shape[1])
    return propagate(read_layers(weights, None), box, Activation("tanh", 1))[0].log_activation
