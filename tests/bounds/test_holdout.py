"""A hold-out bound gives no credit for rows that the model has seen."""

import copy
import pickle

import jax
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


def rounded(data, decimals):
    return eq.Dataset.from_features(data.features.round(decimals), data.labels, encoding="angle")


@pytest.mark.parametrize(
    "seen", [A[:1], A[:19], rounded(A[:2], 4), rounded(A[:19], 2), COPIES["moved by the group"][:3]]
)
def test_copies_and_near_copies_earn_no_credit_however_few(seen, twice):
    fresh = eq.holdout_bound(twice, FRESH[:100])
    with pytest.warns(eq.BoundWarning, match="no credit"):
        bound = eq.holdout_bound(twice, joined(FRESH[:100], seen))
    assert bound.samples - bound.errors <= fresh.samples - fresh.errors
    assert bound.risk >= fresh.risk


@pytest.mark.parametrize("decimals", [2, 3, 6])
def test_the_rounded_training_set_is_refused(decimals, twice):
    with pytest.raises(ValueError, match="fresh samples"):
        eq.holdout_bound(twice, rounded(A, decimals))


@pytest.mark.parametrize("noise", [0, 0.003])
def test_rows_that_were_augmented_before_a_split_earn_no_credit(noise):
    rng = np.random.default_rng(0)
    angles = np.concatenate([np.roll(A.features[:60], k, axis=1) for k in range(6)])
    angles = angles + rng.normal(0, noise, angles.shape)
    data = eq.Dataset.from_features(angles, [*A.labels[:60]] * 6, encoding="angle")
    data = data[rng.permutation(360)]
    general = eq.fit(eq.Model([eq.ChannelLayer(3, 1)]), data[:330], steps=1)
    with pytest.raises(ValueError, match="fresh samples"):
        eq.holdout_bound(general, data[330:])
    assert eq.holdout_bound(general, FRESH).samples >= 198


@pytest.mark.parametrize("unit", [1, [1e5, 1, 0.01]])
def test_the_inputs_of_a_qnode_are_recognised_after_rounding(unit):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, angle):
        qml.RY(x[1] + angle, 0)
        return qml.expval(qml.Z(0))

    def inputs(*tables):
        table = np.concatenate(tables) * np.reshape(unit, (1, -1))
        return eq.Dataset.from_inputs(table, (table[:, 1] > 1.5).astype(int))

    model = eq.fit(eq.from_qnode(circuit, {"angle": np.array(3.0)}), inputs(A.features), steps=1)
    fresh = eq.holdout_bound(model, inputs(FRESH.features))
    with pytest.warns(eq.BoundWarning, match="no credit"):
        bound = eq.holdout_bound(model, inputs(FRESH.features, A.features[:19].round(3)))
    assert fresh.samples == 200
    assert bound.samples - bound.errors <= fresh.samples - fresh.errors


def test_a_test_set_counts_each_of_its_rows_once(twice):
    with pytest.warns(eq.DataWarning, match="one row of each"):
        assert eq.holdout_bound(twice, joined(FRESH, FRESH)) == eq.holdout_bound(twice, FRESH)


def test_seen_rows_never_lower_a_bound_on_targets():
    def sample(data):
        return eq.Dataset(data.states, targets=abs(data.states[:, 0]))

    model = eq.fit(START, sample(A), steps=20)
    fresh = eq.holdout_bound(model, sample(FRESH), scale=1)
    with pytest.warns(eq.BoundWarning, match="no credit"):
        bound = eq.holdout_bound(model, sample(joined(FRESH, A[:9])), scale=1)
    assert fresh.risk <= bound.risk < fresh.risk + 0.01


@pytest.mark.parametrize(
    "journey",
    [
        copy.deepcopy,
        lambda layer: pickle.loads(pickle.dumps(layer)),
        lambda layer: jax.tree.map(np.copy, layer),
    ],
)
def test_a_layer_carries_what_it_has_seen(journey, twice):
    layer = journey(twice.layers[0])
    assert jax.tree.structure(layer) == jax.tree.structure(START.layers[0])
    with pytest.raises(ValueError, match="fresh samples"):
        eq.holdout_bound(eq.Model([layer]), A[:30])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("vertices", [4, 5, 6, 8])
def test_graphs_that_repeat_by_chance_keep_their_credit(vertices):
    train, test = (eq.datasets.graph_connectivity(vertices, samples=500, seed=s) for s in (0, 1))
    model = eq.pick_to_learn(train, eq.symmetric(vertices).natural(), max_picks=2)
    assert eq.holdout_bound(model, test).samples >= 495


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
    for seed in range(1, 20 if samples < 1000 else 4):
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
