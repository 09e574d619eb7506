import jax
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.layers._equivariant import EquivariantLayer

graphs = eq.datasets.graph_connectivity
SMALL = graphs(4, samples=300, seed=0)


def invariant_model(vertices, *inner):
    group = eq.symmetric(vertices)
    reps = [group.natural(), *map(group.trivial, inner), group.trivial(1)]
    return eq.Model([eq.EquivariantLayer(*reps[i : i + 2], seed=i) for i in range(len(reps) - 1)])


def error(model, data):
    return np.mean(model.predict(data.states) != data.labels)


def test_eight_vertices_with_the_defaults():
    train, test = graphs(8, samples=2000, seed=0), graphs(8, samples=2000, seed=1)
    model = eq.fit(invariant_model(8), train)
    assert eq.certify(model, train).risk <= 0.22
    assert error(model, test) <= 0.02
    # Without the reward for scale, the effects would shrink and need more shots.
    assert np.abs(np.linalg.eigvalsh(model.effects()[0]) - 0.5).max() > 0.45


def test_eight_vertices_with_shaped_noise():
    train, others = graphs(8, samples=2000, seed=0), graphs(8, samples=5000, seed=2).states
    model = eq.fit(invariant_model(8), train, unlabelled=others)
    assert eq.certify(model, train, unlabelled=others).risk <= 0.12


def test_eight_vertices_with_a_learned_prior():
    train = graphs(8, samples=2000, seed=0)
    assert eq.certify(eq.fit(invariant_model(8), train, prior_fraction=0.5), train).risk <= 0.02


@pytest.mark.parametrize("inner", [(), (3,)])
def test_six_vertices_without_a_choi_matrix(inner, monkeypatch):
    monkeypatch.setattr(EquivariantLayer, "_kraus_batches", None)
    train = graphs(6, samples=1000, seed=0)
    assert eq.certify(eq.fit(invariant_model(6, *inner), train), train).risk <= 0.19


@pytest.mark.parametrize("objective", ["certificate", "cross_entropy", "logistic", "margin"])
def test_each_objective_learns_from_the_depolarising_channel(objective):
    layers = [
        eq.EquivariantLayer.from_blocks([0 * w for w in layer.blocks], layer.rep_in, layer.rep_out)
        for layer in invariant_model(4).layers
    ]
    assert error(eq.fit(eq.Model(layers), SMALL, objective, steps=300), SMALL) < 0.05


def test_the_regulariser_lowers_the_complexity_of_a_deep_model():
    def complexity(strength):
        model = eq.fit(invariant_model(4, 2), SMALL, "margin", steps=200, regularisation=strength)
        return eq.complexity(model, "equivariant").value

    assert complexity(0.05) < 0.7 * complexity(0)


def test_the_reported_loss_ends_near_the_certificate():
    losses = []
    model = eq.fit(invariant_model(4), SMALL, steps=300, callback=losses.append)
    assert len(losses) == 300
    assert losses[-1] == pytest.approx(eq.certify(model, SMALL).risk, abs=0.01)


def test_minibatches_are_seeded_and_the_start_is_left_alone():
    start = invariant_model(4)
    before = start.effects()
    first, again, other = (
        eq.fit(start, SMALL, steps=200, batch_size=50, seed=seed) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first.effects(), again.effects())
    assert not np.array_equal(first.effects(), other.effects())
    np.testing.assert_array_equal(start.effects(), before)
    assert error(first, SMALL) < 0.05
    assert {(type(p), p.dtype) for p in jax.tree.leaves(first)} == {(np.ndarray, np.dtype(float))}
    assert not jax.config.jax_enable_x64


def test_words_come_back_as_words():
    words = np.array(["split", "joined"])[SMALL.labels]
    model = eq.fit(invariant_model(4), eq.Dataset(SMALL.states, words), steps=300)
    assert np.mean(model.predict(SMALL.states) == words) > 0.95
    only_split = eq.Dataset(SMALL.states[SMALL.labels == 0], words[SMALL.labels == 0])
    assert (model.margins(only_split) > 0).mean() > 0.95


def test_labels_that_contradict_the_symmetry_get_a_warning():
    first_wire = np.arange(64) % 16 // 8
    with pytest.warns(UserWarning, match="symmetry"):
        eq.fit(invariant_model(4), eq.Dataset(np.tile(np.eye(16), (4, 1)), first_wire), steps=0)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"objective": "hinge"}, "must be one of"),
        ({"prior_fraction": 1}, "prior_fraction"),
        ({"prior_fraction": 1e-4}, "leaves none"),
        ({"objective": "margin", "prior_fraction": 0.5}, "need `objective='certificate'`"),
        ({"steps": -1}, "steps"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"data": SMALL[SMALL.labels == 0]}, "single class"),
        ({"data": graphs(3, samples=10)}, "states of 3 qubits"),
    ],
)
def test_bad_arguments_are_refused_by_name(setting, message):
    with pytest.raises(ValueError, match=message):
        eq.fit(invariant_model(4), **{"data": SMALL, **setting})


def test_training_again_keeps_each_class_and_forgets_the_prior():
    words = np.array(["a", "b", "c", "c"] * 5)
    data = eq.Dataset(np.tile(np.eye(4), (5, 1)), words)
    model = eq.fit(eq.Model([eq.ChannelLayer(2, 2)], 3), data, prior_fraction=0.5, steps=0)
    part = eq.Dataset(data.states[words != "a"], words[words != "a"])
    again = eq.fit(model, part, steps=0)
    assert again.class_names == ("a", "b", "c")
    assert (again.predict(data) == model.predict(data)).all()
    assert eq.certify(again, part).form == "plain"


def test_the_split_of_a_learned_prior_does_not_replay_a_users_stream():
    # With the user's own permutation, all flipped labels would go to the prior, unseen as evidence.
    flipped = np.random.default_rng(0).permutation(300)[:60]
    labels = SMALL.labels ^ np.isin(np.arange(300), flipped)
    noisy = eq.Dataset(SMALL.states, labels)
    model = eq.fit(invariant_model(4), noisy, prior_fraction=0.5, steps=200)
    assert eq.certify(model, noisy).risk > 0.2


@pytest.mark.parametrize("objective", ["certificate", "cross_entropy", "logistic", "margin"])
@pytest.mark.parametrize(
    "setting",
    [{"delta": 7}, {"margin": 99}, {"symmetry": "x"}, {"regularisation": -1}, {"callback": []}],
)
def test_an_invalid_setting_is_refused_whether_or_not_it_is_read(objective, setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        eq.fit(invariant_model(4), SMALL, objective, **setting)


@pytest.mark.parametrize(
    "setting", [{"delta": 0.1}, {"margin": 0.2}, {"symmetry": False}, {"regularisation": 1}]
)
def test_a_setting_without_effect_gets_a_warning(setting):
    with pytest.warns(UserWarning, match=f"`{next(iter(setting))}` has no effect"):
        eq.fit(invariant_model(4), SMALL, "cross_entropy", steps=0, **setting)


def test_a_class_that_is_never_predicted_gets_a_warning():
    one_state = eq.Dataset(np.tile(SMALL.states[0], (300, 1)), ["rare"] * 20 + ["usual"] * 280)
    with pytest.warns(UserWarning, match='never predicts class .rare.*"logistic"'):
        eq.fit(invariant_model(4), one_state, steps=100)


def test_no_setting_that_is_free_to_tune_reaches_the_learned_prior():
    coins = eq.Dataset(SMALL.states, np.random.default_rng(0).integers(2, size=300))
    settings = [
        {"steps": 0},
        {"steps": 20, "learning_rate": 0.3, "batch_size": 64},
        {"steps": 5, "margin": 0.2, "delta": 0.2, "symmetry": False},
    ]
    fits = [eq.fit(invariant_model(4), coins, prior_fraction=0.5, **each) for each in settings]
    assert len({model.certification for model in fits}) == 1


@qml.qnode(qml.device("default.qubit"))
def wave(x, weights):
    qml.RY(weights[0] * x + weights[1], 0)
    return qml.expval(qml.Z(0))


ANGLES = np.random.default_rng(0).uniform(-2, 2, 100)


@pytest.mark.parametrize("objective", [None, lambda found, wanted: ((found - wanted) ** 2).mean()])
@pytest.mark.parametrize(("size", "offset"), [(1e-3, -40.2), (1e-7, 0), (-3, 1), (1e5, 1e7)])
def test_the_unit_of_the_targets_is_of_no_account(size, offset, objective):
    targets = size * np.cos(1.5 * ANGLES + 0.7) + offset
    model = eq.from_qnode(wave, {"weights": [1.0, 0.1]}, gain=1.0, bias=0.0)
    model = eq.fit(model, eq.Dataset.from_inputs(ANGLES, targets=targets), objective)
    assert np.abs(model.predict(ANGLES) - targets).max() < 0.01 * targets.std()


def test_a_gain_that_fits_is_kept():
    data = eq.Dataset.from_inputs(ANGLES / 10, targets=-7 * np.cos(ANGLES / 10))
    model = eq.from_qnode(wave, {"weights": [1.0, 0.0]}, gain=-7.0, bias=0.0)
    assert eq.fit(model, data, steps=1, learning_rate=1e-9).gain == pytest.approx(-7)


def test_a_gradient_of_nan_is_not_blamed_on_the_learning_rate():
    def cusp(probabilities, labels):
        return jax.numpy.sqrt(probabilities - probabilities).sum()

    with pytest.raises(ValueError, match="gradient is nan at step 0") as error:
        eq.fit(invariant_model(4), SMALL, cusp, steps=1)
    assert "learning_rate" not in str(error.value)


@pytest.mark.parametrize("setting", [{"prior_fraction": 0.5}, {"objective": "certificate"}])
def test_a_qnode_is_never_advised_the_certificate_that_it_cannot_train_on(setting):
    model = eq.from_qnode(wave, {"weights": [1.0, 0.1]})
    with pytest.raises(ValueError, match=r"learn\(data, model=model\)") as error:
        eq.fit(model, eq.Dataset.from_inputs(ANGLES, ANGLES > 0), **setting)
    assert "objective='certificate'" not in str(error.value)


@pytest.mark.parametrize("takes", ["probabilities", "outputs"])
def test_a_function_gets_the_probabilities_or_the_outputs(takes):
    @qml.qnode(qml.device("default.qubit"))
    def three(x, weights):
        qml.Rot(x, weights, x, 0)
        return [qml.expval(pauli(0)) for pauli in (qml.X, qml.Y, qml.Z)]

    data = eq.Dataset.from_inputs(ANGLES, np.arange(100) % 3)
    model, losses = eq.from_qnode(three, {"weights": 0.7}), []
    options = {"steps": 1, "callback": losses.append, "objective_takes": takes}
    eq.fit(model, data, lambda values, _: (values**2).mean(), **options)
    assert losses == pytest.approx([(getattr(model, takes)(ANGLES) ** 2).mean()])
