"""What a result says of itself: its model, whether it is worth anything, and its digits."""

import json
import math
import re
import warnings

import numpy as np
import pytest

import equiqml as eq
from tests.koopman.networks import evaluate, grid

bound = eq.koopman.bound
OPTIONS = {"activation": "tanh", "domain": (-1, 1), "samples": 100}


def smoothed(function, x, over, c=2 * math.pi):
    points, cell = grid(over, 2, 300)
    return function(points) @ np.exp(-c * ((points - x) ** 2).sum(axis=1)) * c / math.pi * cell


def test_the_bound_is_for_the_box_alone_and_says_so():
    network = {"weights": [0.01 * np.eye(2)], "biases": [np.zeros(2)], "activation": "tanh"}
    result = bound(**network, domain=(0, 0.01), samples=8)
    # A bias can switch the network off, and all samples nearly coincide: R ≥ F · E max(0, Σε)/8.
    share = sum(math.comb(8, k) * max(0, 2 * k - 8) for k in range(9)) / 2**8 / 8
    box, plane = (
        share * smoothed(lambda y: evaluate(y, **network), 0.005, over)
        for over in [(0, 0.01), (-3, 3)]
    )
    assert box < result.sound < plane == pytest.approx(0.137, abs=1e-3)
    assert "box alone" in str(result)
    assert f"{result.probe_mass[1]:.4g} at the centre" in str(result)


def test_the_probes_mass_agrees_with_quadrature():
    low, high = np.array([0, -0.2]), np.array([0.3, 1])
    result = bound([np.eye(2)], None, **OPTIONS | {"domain": (low, high)}, c=3)
    masses = [
        smoothed(lambda y: np.ones(len(y)), x, (low, high), 3) for x in (low, (low + high) / 2)
    ]
    assert result.probe_mass == pytest.approx(masses, rel=1e-4)


def test_a_bound_that_ignores_the_weights_is_vacuous():
    rng = np.random.default_rng(0)
    for size in (0.1, 3):
        weights = [size * rng.normal(size=shape) for shape in [(32, 64), (10, 32)]]
        result = bound(weights, None, **OPTIONS | {"domain": (0, 1)})
        assert (result.sound, result.winner, result.vacuous) == (pytest.approx(0.1), "cap", True)
        assert "vacuous" in str(result)


def test_a_chain_that_only_reflects_a_small_box_is_vacuous():
    results = [bound([[[w]]], None, **OPTIONS | {"domain": (0, 1e-4)}) for w in (1e5, 1e7)]
    assert [(r.winner, r.vacuous) for r in results] == [("chain", True), ("chain", False)]
    # No network exceeds the probe's height, √2, times the box's length.
    assert results[1].sound < math.sqrt(2) * 1e-4 < results[0].sound


def test_no_printed_bound_is_rounded_down():
    rng = np.random.default_rng(1)
    for size in 10 ** rng.uniform(0, 100, 40):
        result = bound([size * np.eye(2)], None, **OPTIONS)
        in_log, number = re.search(r"^sound +(exp\()?([^ )]+)", str(result)).groups()
        exact = result.log_sound if in_log else result.sound
        assert exact <= float(number) <= exact + 1e-3 * abs(exact)
        assert float(re.search(r"ln chain (\S+),", str(result))[1]) >= result.log_chain


def test_a_tiny_bound_does_not_underflow_to_zero():
    assert bound([1e200 * np.eye(8)], None, **OPTIONS).sound > 0
    assert eq.koopman.FunctionModel(400, 1).bound(1, c=1e-9) > 0


def test_the_slope_is_printed_or_warned_of():
    leaky = OPTIONS | {"activation": "leaky_relu"}
    with warnings.catch_warnings(action="error"):
        assert "of slope 0.1\n" in str(bound([np.eye(2)], None, **leaky))
        assert "of slope 0.01\n" in str(bound([np.eye(2)], None, **leaky, slope=0.01))
        assert "slope" not in str(bound([np.eye(2)], None, **OPTIONS))
    with pytest.warns(UserWarning, match="`slope` has no effect on tanh"):
        bound([np.eye(2)], None, **OPTIONS, slope=0.01)


def test_a_bound_with_infinite_terms_goes_into_json():
    result = bound([np.ones((3, 2)), np.ones((1, 3))], None, **OPTIONS)
    values = json.loads(result.to_json())
    assert (result.log_chain, values["log_chain"]) == (np.inf, None)
    assert values["log_sound"] == result.log_sound
