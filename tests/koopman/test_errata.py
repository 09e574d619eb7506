"""Each fault of arXiv 2509.21895, numbered as in the manual, with the least case that shows it."""

import math

import jax
import numpy as np
import pytest
from scipy.special import erf

import equiqml as eq
from equiqml.papers.koopman import _dense, _lenet, _regression
from tests.koopman.networks import evaluate, grid, norm

koopman = eq.koopman
LINEAR = {"activation": "leaky_relu", "slope": 1.0, "samples": 1}


def test_1_the_probe_has_integral_one_and_not_norm_one(reference):
    args = reference["one_layer_sharp_probe"]["args"]
    points, cell = grid((-0.01, 0.01), 1, 2000)
    probe = math.sqrt(args["c"] / math.pi) * np.exp(-args["c"] * points[:, 0] ** 2)
    # The bias moves the bump onto the sample for ε = 1, and far away for ε = −1.
    rademacher = evaluate(points, **args) @ probe * cell / 2
    result = koopman.bound(**args)
    assert (result.printed, rademacher, result.sound) == pytest.approx(
        (0.112, 0.498, 2.236), abs=1e-3
    )


def test_2_the_last_layer_has_an_alpha_too():
    # v = exp(−10⁴‖z‖²) after W is the unit Gaussian after 100 W.
    network = {"weights": [[[100.0], [0.0]]], "biases": [[0.0, 0.0]], "domain": (-1, 1), **LINEAR}
    true = norm(lambda x: evaluate(x, **network), (-1, 1), 1, 4000)
    printed = norm(lambda z: np.exp(-1e4 * (z**2).sum(axis=1)), (-0.05, 0.05), 2, 100)
    assert (printed, true) == pytest.approx((0.0125, 0.112), abs=1e-4)
    result = koopman.bound(**network)
    assert result.layers[0].log_alpha == pytest.approx(-math.log(math.pi / 2) / 4)
    assert result.sound == pytest.approx(true)


def test_3_the_kernels_measure_enters_by_its_square_root():
    network = {"weights": [[[1e4, 0.0]]], "biases": [[0.0]], "domain": (-0.005, 0.005), **LINEAR}
    true = norm(lambda x: evaluate(x, **network), network["domain"], 2, 400)
    result = koopman.bound(**network)
    assert 5 * result.printed < true <= result.sound
    assert result.log_chain - result.log_printed == pytest.approx(-result.layers[0].log_measure / 2)


def test_4_pooling_has_a_determinant():
    def spike(y):
        return np.exp(-(((y - 0.125) / 0.002) ** 2))

    true = norm(lambda x: spike(x.mean(axis=1)), (0, 0.25), 2, 500) / norm(
        spike, (0, 0.25), 1, 5000
    )
    layers = [koopman.Convolution([1.0], 2, pool=2), koopman.Convolution([1.0], 1)]
    terms = koopman.bound(layers, None, domain=(0, 0.25), **LINEAR).layers[0]
    printed, root_alone, sound = np.exp([terms.log_printed, terms.log_measure / 2, terms.log_sound])
    assert (printed, root_alone, sound) == pytest.approx((0.354, 0.595, 0.707), abs=1e-3)
    assert 0.99 * sound < true <= sound


def test_5_the_frequency_step_is_two_pi_over_n():
    printed = abs(np.prod([2 + np.exp(1j * m / (2 * math.pi * 2)) for m in range(2)]))
    result = koopman.bound([koopman.Convolution([2, 1], 2)], None, domain=(0, 1), **LINEAR)
    assert printed == pytest.approx(8.99, abs=0.01)
    assert math.exp(result.layers[0].log_determinant) == pytest.approx(
        np.linalg.det([[2, 1], [1, 2]])
    )


def test_6_the_last_determinant_counts_and_phases_add():
    g = [koopman.Affine([[4.0]], [0.0]), koopman.Affine([[9.0]], [0.0])]
    assert koopman.FunctionModel(1, 2).values(g, [[0.0]]) == pytest.approx([2 * 3])
    central, origin = koopman.Heisenberg([0], [0], 1), np.zeros((1, 1))
    assert central.act(central.act(len))(origin) == pytest.approx([np.exp(2j)])
    assert (central @ central).act(len)(origin) == pytest.approx([np.exp(2j)])


def test_7_alpha_cannot_be_dropped_from_a_hidden_layer_that_is_not_onto(reference):
    args = reference["tall_hidden_layer_takes_cap"]["args"]
    true, result = norm(lambda x: evaluate(x, **args), (-1, 1), 1, 4000), koopman.bound(**args)
    assert (result.printed, true) == pytest.approx((0.21, 1.40), abs=0.01)
    assert result.layers[0].log_alpha == math.inf
    assert true <= result.sound


def test_8_the_regression_regulariser_squares_the_activation_norm():
    activation = math.exp(koopman.log_activation_norm("tanh", (-1, 1)))
    r = float(jax.jit(_regression.regulariser)((np.eye(1), np.eye(1), 1.0)))
    assert (activation, r) == pytest.approx((1.543, 2.381), abs=1e-3)


def test_9_the_spectral_norm_does_not_bound_a_box():
    rotation = np.array([[1, -1], [1, 1]]) / math.sqrt(2)
    assert (rotation @ [1, 1]).max() == pytest.approx(math.sqrt(2) * np.linalg.norm(rotation, 2))
    result = koopman.bound([rotation] * 2, None, activation="tanh", domain=(-1, 1), samples=1)
    assert result.layers[0].log_activation == pytest.approx(2 * math.log(math.cosh(math.sqrt(2))))


def test_10_only_the_square_root_form_of_the_smooth_leaky_relu_is_monotone():
    z = np.linspace(-6, 6, 1201)
    erf_form = (1.1 * z + 0.9 * z * erf(0.5 * 0.9 * z)) / 2
    slopes = np.gradient(erf_form, z)
    assert (z[slopes.argmin()], slopes.min()) == pytest.approx((-2.22, -0.016), abs=1e-3)
    assert jax.jit(jax.vmap(jax.grad(_dense.smooth_leaky_relu)))(z).min() > 0.1


def test_11_the_lenet_regulariser_squares_the_least_singular_value():
    layer = (np.array([[2.0]]), np.zeros(1))
    value, _ = jax.jit(_lenet.LENET.regularisers["koopman"])([layer, layer], None)
    term = float(value) / 0.1 - 2 - 1 / (2 - math.tanh(2) ** 2)
    assert term == pytest.approx(np.linalg.norm(np.linalg.inv([[0.01 + 4]])), abs=1e-5)
    assert term < 0.51 / 2.01
