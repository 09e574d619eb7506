import itertools

import numpy as np
import pytest

import equiqml as eq
from equiqml.bounds import loss_bound
from equiqml.learners._rounded import description_length


@pytest.mark.parametrize(
    ("count", "nonzero", "bits", "errors", "samples", "delta", "expected"),
    [
        (20, 18, 7, 0, 2000, 0.05, (97.9718, 0.049231, 0.049231)),
        (20, 18, 5, 2, 2000, 0.05, (72.5882, 0.041041, 0.041671)),
        (169, 82, 5, 21, 2000, 0.05, (403.4838, 0.218832, 0.219816)),
        (18, 0, 1, 100, 1000, 0.01, (5.4293, 0.141970, 0.147767)),
        (18, 18, 12, 10, 50, 0.05, (155.1447, 0.989189, 0.989708)),
    ],
)
def test_reference_values(count, nonzero, bits, errors, samples, delta, expected):
    length = description_length(-1.0 * (np.arange(count) < nonzero), bits)
    bounds = [loss_bound(errors, samples, length - np.log(delta), exact) for exact in (True, False)]
    assert length == pytest.approx(expected[0], abs=1e-4)
    assert bounds == pytest.approx(expected[1:], abs=1e-6)


def test_the_weights_of_distinct_models_sum_to_at_most_one():
    inside = outside = 0
    for bits in (1, 2):
        for pair in itertools.product(range(-30, 30), repeat=2):
            weight = np.exp(-description_length(np.array(pair), bits))
            is_inside = all(-(2 ** (bits - 1)) <= j < 2 ** (bits - 1) for j in pair)
            inside, outside = inside + weight * is_inside, outside + weight * (not is_inside)
    # Each b has a twelfth, and the spare share is that of eleven copies of the zero model.
    assert inside == pytest.approx(2 / 12)
    assert 0.8 < outside / (2 / 12 * 11 / 36) < 1


@pytest.mark.parametrize("task", ["classes", "random labels", "targets"])
def test_the_best_of_all_grid_models_is_bounded_only_if_its_length_is_paid(task):
    rng, bits, samples, draws = np.random.default_rng(0), 3, 60, 100
    points = np.linspace(-1, 1, 41)
    integers = np.array(list(itertools.product(range(-4, 4), repeat=4)))
    a, b, c, d = (integers * 2 * np.pi / 2**bits).T[:, :, None]
    outputs = np.cos(5 * a * points + b) * np.cos(3 * c * points + d)
    chance = np.where(points > 0.2, 0.7, 0.3) if task == "classes" else np.full(41, 0.5)
    # The loss of every model on every pair of a point and an answer.
    answers, weights = np.repeat([1, -1], 41), np.concatenate([chance, 1 - chance]) / 41
    outputs = np.tile(outputs, 2)
    table = np.minimum((outputs - answers) ** 2, 1) if task == "targets" else outputs * answers <= 0
    failures = np.zeros(2)
    for counts in rng.multinomial(samples, weights, draws):
        best = (totals := table @ counts).argmin()
        for paid, length in enumerate([0, description_length(integers[best], bits)]):
            bound = loss_bound(totals[best], samples, length + np.log(20), task != "targets")
            failures[paid] += table[best] @ weights > bound
    assert failures[1] == 0
    assert failures[0] > 0.05 * draws


def test_the_holdout_bound_on_real_values_has_its_closed_form():
    bound = eq.HoldoutBound.from_predictions([0.5] * 30, [0.5] * 30, scale=2)
    assert bound.risk == pytest.approx(1 - 0.05 ** (1 / 30))
    assert eq.HoldoutBound.from_predictions([0, 9, np.nan], [1, 0, 0], scale=2).errors == 2.25
