"""A hold-out bound gives no credit for rows that the model has seen."""

import pickle

import numpy as np
import pennylane as qml
import pytest
import scipy.stats

import equiqml as eq

pytestmark = pytest.mark.filterwarnings("ignore:The trained model never")


def random_labels(seed, samples=200):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, np.pi, (samples, 3))
    return eq.Dataset.from_features(angles, rng.integers(2, size=samples), encoding="angle")


def joined(*parts):
    return eq.Dataset(
        *map(np.concatenate, zip(*((p.states, p.labels) for p in parts), strict=True))
    )


A, B, FRESH = map(random_labels, range(3))
GROUP = eq.symmetric(3)
START = eq.Model([eq.EquivariantLayer(GROUP.natural(), GROUP.trivial(1))])


@pytest.fixture(scope="module")
def twice():
    return eq.fit(eq.fit(START, A, steps=5), B, steps=5)


def reloaded(model, folder):
    eq.save(model, folder / "model")
    return eq.load(folder / "model")


COPIES = {
    "whole": A,
    "a shuffled part": A[np.random.default_rng(0).permutation(200)[:30]],
    "relabelled": eq.Dataset(A.states, 1 - A.labels),
    "single precision": eq.Dataset((1j * A.states).astype(np.complex64), A.labels),
    "moved by the group": eq.Dataset(A.states @ GROUP.natural().matrices[1].T, A.labels),
    "among fresh rows": joined(FRESH, A[:100]),
    "the last fit": B[50:],
}


@pytest.mark.parametrize("name", COPIES)
def test_rows_of_any_earlier_fit_are_refused_wherever_the_model_went(name, twice, tmp_path):
    rebuilt = eq.Model([*twice.layers, eq.ChannelLayer(1, 1)])
    travelled = [reloaded(twice, tmp_path), pickle.loads(pickle.dumps(twice))]
    for model in (twice, *travelled, rebuilt, reloaded(rebuilt, tmp_path)):
        with pytest.raises(ValueError, match="fresh samples"):
            eq.holdout_bound(model, COPIES[name])
        assert eq.holdout_bound(model, FRESH).samples == 200


def test_a_report_does_not_take_the_callers_word_for_the_training_data(twice):
    with pytest.raises(ValueError, match="fresh samples"):
        eq.compare_bounds(twice, B[:100], test=B[100:])


def test_a_few_seen_rows_earn_no_credit(twice):
    with pytest.warns(UserWarning, match="30 rows of `test`"):
        bound = eq.holdout_bound(twice, joined(FRESH, A[:30]))
    fresh = eq.holdout_bound(twice, FRESH)
    assert bound.samples - bound.errors == fresh.samples - fresh.errors
    assert bound.risk >= fresh.risk


def test_states_that_shaped_the_noise_are_refused():
    model = eq.fit(START, A, unlabelled=B.states, steps=1)
    with pytest.raises(ValueError, match="`unlabelled`"):
        eq.holdout_bound(model, B)


def test_parameters_drawn_afresh_forget_earlier_rows(twice):
    assert eq.holdout_bound(eq.fit(twice, B, prior_fraction=0.5, steps=1), A).samples == 200
    assert eq.holdout_bound(START, A).samples == 200


@pytest.mark.filterwarnings("error:.*repeat")
@pytest.mark.parametrize("samples", [5, 200, 5000])
def test_chance_repeats_are_accepted(samples):
    model = eq.fit(START, eq.datasets.graph_connectivity(3, samples=200, seed=0), steps=1)
    for seed in range(1, 20):
        test = eq.datasets.graph_connectivity(3, samples=samples, seed=seed)
        assert eq.holdout_bound(model, test).samples == samples


def test_re_uploaded_samples_are_told_apart_by_their_features():
    def sample(seed):
        features = np.random.default_rng(seed).random((40, 1))
        return eq.Dataset(np.tile([1, 0], (40, 1)), np.arange(40) % 2, features=features)

    layers = [eq.Reupload(lambda x: qml.RY(x[0], 0), wires=[0]), eq.ChannelLayer(1, 1)]
    model = eq.fit(eq.Model(layers), sample(0), "cross_entropy", steps=1)
    assert eq.holdout_bound(model, sample(1)).samples == 40
    for rows in (slice(None), slice(20)):
        with pytest.raises(ValueError, match="fresh samples"):
            eq.holdout_bound(model, sample(0)[rows])


@pytest.mark.parametrize("delta", [0.05, 1e-20])
def test_predictions_from_anywhere_get_the_exact_binomial_bound(delta):
    bound = eq.HoldoutBound.from_predictions(["a"] * 52 + ["b"] * 3, ["a"] * 55, delta)
    assert (bound.errors, bound.samples) == (3, 55)
    assert scipy.stats.binom.cdf(3, 55, bound.risk) == pytest.approx(delta, rel=1e-9)
    with pytest.raises(ValueError, match="shapes"):
        eq.HoldoutBound.from_predictions([[0], [1]], [0, 1])
    with pytest.raises(TypeError, match="words"):
        eq.HoldoutBound.from_predictions(["0", "1"], [0, 1])
