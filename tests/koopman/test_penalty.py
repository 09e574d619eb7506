import functools
import math
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pennylane as qml
import pytest

import equiqml as eq
from tests.koopman.networks import Tensor

OPTIONS = {"activation": "tanh", "domain": (-1, 1)}
penalty = functools.partial(eq.koopman.penalty, **OPTIONS)


def network(seed=0):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=shape) for shape in [(2, 3), (2, 2), (4, 2)]]
    return weights, [rng.normal(size=len(weight)) for weight in weights]


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "leaky_relu"])
@pytest.mark.parametrize("head", ["gaussian", "bounded"])
def test_it_is_the_chain_without_alpha(activation, head):
    options = {"activation": activation, "domain": (-1, 2), "head": head, "scale": -2.0}
    result = eq.koopman.bound(*network(), samples=1, **options)
    expected = result.log_printed - sum(layer.log_measure for layer in result.layers) / 2
    value = eq.koopman.penalty(*network(), **options)
    assert value.dtype == np.float64
    assert value == pytest.approx(expected, abs=1e-4)


def test_a_singular_matrix_takes_the_ridge():
    expected = math.log(math.pi / 2) / 2 - math.log((2500 + 1e-6) * 1e-6) / 4
    assert penalty([[[10, 20], [20, 40]]], None) == pytest.approx(expected, abs=1e-9)


def test_the_gradient_matches_finite_differences():
    weights, biases = network()
    filters = np.random.default_rng(1).normal(size=(1, 1, 3))
    parameters = [eq.koopman.Convolution(filters, 6, pool=2), *weights], [0.1, *biases], 0.7

    def value(parameters):
        return penalty(parameters[0], parameters[1], scale=parameters[2], head="bounded")

    rng = np.random.default_rng(2)
    step = jax.tree.map(lambda leaf: 1e-6 * rng.normal(size=np.shape(leaf)), parameters)
    ahead, behind = (value(jax.tree.map(move, parameters, step)) for move in (np.add, np.subtract))
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"):
        traced, gradient = jax.jit(jax.value_and_grad(value))(parameters)
        slope = float(optax.tree.vdot(gradient, step))
    assert float(traced) == pytest.approx(value(parameters), abs=1e-10)
    assert slope == pytest.approx((ahead - behind) / 2, rel=1e-5)


def test_the_gradient_is_finite_in_float32_at_degenerate_weights():
    degenerate = jnp.array(
        [np.eye(2), np.zeros((2, 2)), [[10, 20], [20, 40]], np.full((2, 2), 900)]
    )
    function = jax.value_and_grad(lambda w: penalty([w, w, w[:1]], None))
    values, gradients = jax.jit(jax.vmap(function))(degenerate)
    assert gradients.dtype == jnp.float32
    assert np.isfinite(values).all()
    assert np.isfinite(gradients).all()


def test_an_optax_loop_lowers_the_sound_bound():
    options = {"activation": "leaky_relu", "slope": 0.5, "domain": (-1, 1)}
    weights, optimiser = [jnp.eye(2), jnp.eye(2)], optax.adam(0.1)

    @jax.jit
    def step(weights, state):
        gradient = jax.grad(lambda w: jax.nn.softplus(eq.koopman.penalty(w, None, **options)))
        updates, state = optimiser.update(gradient(weights), state)
        return optax.apply_updates(weights, updates), state

    before, state = eq.koopman.bound(weights, None, samples=1, **options), optimiser.init(weights)
    for _ in range(30):
        weights, state = step(weights, state)
    assert eq.koopman.bound(weights, None, samples=1, **options).sound < before.sound / 3


@pytest.mark.parametrize(
    "place",
    [
        lambda wrap: {"weights": [np.eye(2), wrap(np.eye(2))]},
        lambda wrap: {"weights": iter([wrap(np.eye(2))])},
        lambda wrap: {"weights": [eq.koopman.Convolution(wrap(np.array([2.0, 1.0])), 2)]},
        lambda wrap: {"biases": [wrap(np.ones(2))]},
        lambda wrap: {"scale": wrap(np.array(2.0))},
        lambda wrap: {"domain": (-1, wrap(np.ones(2)))},
    ],
)
def test_a_pytorch_gradient_is_never_cut_off_in_silence(place, monkeypatch):
    def value(wrap):
        return penalty(**{"weights": [np.eye(2)], "biases": None} | place(wrap))

    monkeypatch.delitem(sys.modules, "torch", raising=False)
    with pytest.raises(TypeError, match=r"require gradients from PyTorch.*jax\.grad"):
        value(Tensor)
    assert value(lambda array: Tensor(array).detach()) == value(np.array) == value(qml.numpy.array)
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(is_grad_enabled=lambda: False))
    assert value(Tensor) == value(np.array)


def test_pennylanes_gradient_is_refused_by_name():
    with pytest.raises(TypeError, match="Autograd"):
        qml.grad(lambda weight: penalty([weight], None))(qml.numpy.eye(2))


def test_relu_is_refused():
    with pytest.raises(ValueError, match="ReLU"):
        penalty(*network(), activation="relu")
