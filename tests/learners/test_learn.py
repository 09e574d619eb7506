"""`learn`: its bound against known risks, what it may look at, and what its result can do."""

import json
import pickle

import equinox as eqx
import jax
import numpy as np
import pennylane as qml
import pytest
import scipy.stats

import equiqml as eq
from equiqml.data import split_rows
from equiqml.learners import default_model
from equiqml.learners._routes import Task, trained_model
from equiqml.learners._svm import RowGram, minimise

S4 = eq.symmetric(4)
GRAPHS = eq.datasets.graph_connectivity(4, samples=400, seed=0)
FRESH = eq.datasets.graph_connectivity(4, samples=400, seed=1)


def angles(samples, seed=0, wires=4):
    return np.random.default_rng(seed).uniform(0, np.pi, (samples, wires))


def by_sum(samples, seed=0, flipped=0.0):
    x, flips = angles(samples, seed), np.random.default_rng(500 + seed).random(samples) < flipped
    return eq.Dataset.from_features(x, (np.cos(x).sum(axis=1) > 0) ^ flips, encoding="angle")


@pytest.fixture(scope="module")
def result():
    return eq.learn(GRAPHS, S4)


def test_the_bound_is_the_binomial_tail_of_the_held_out_errors():
    data = by_sum(600, flipped=0.05)
    result = eq.learn(data, S4, delta=0.1)
    _, test = split_rows(data, 0.5, 0)
    errors = (result.predict(data) != data.labels)[test].sum()
    assert (result.bound.errors, result.bound.samples) == (errors, 300)
    assert scipy.stats.binom.cdf(errors, 300, result.bound.risk) == pytest.approx(0.1)
    assert result.model.losses(by_sum(3000, 1, flipped=0.05)).mean() < result.bound.risk < 0.12


@pytest.mark.parametrize("symmetry", [None, [eq.symmetric(3), eq.cyclic(3), eq.su2(3), None]])
def test_the_bound_holds_on_coin_flips(symmetry):
    def risk(seed):
        coins = np.random.default_rng(100 + seed).integers(2, size=60)
        data = eq.Dataset.from_features(angles(60, seed, 3), coins, encoding="angle")
        return eq.learn(data, symmetry, delta=0.2).bound.risk

    assert sum(risk(seed) < 0.5 for seed in range(15)) <= scipy.stats.binom.ppf(0.95, 15, 0.2)


@pytest.mark.parametrize("answers", ["labels", "targets"])
def test_the_model_owes_nothing_to_the_held_out_rows(answers):
    def trained(seed):
        x = np.concatenate([angles(200), angles(200, seed)])
        y = np.cos(x).sum(axis=1) + np.repeat([0, seed], 200)
        given = {answers: y > 0 if answers == "labels" else y}
        data = eq.Dataset.from_features(x, encoding="angle", **given)
        start = eq.fit(default_model(data, S4), data, steps=0)
        task = Task(start, data, np.arange(200), S4.natural(), None, 1, 0, False)
        return jax.tree.leaves(trained_model(task).model)

    np.testing.assert_equal(trained(1), trained(2))


def test_margins_on_leaving_out_agree_with_refitting():
    rng = np.random.default_rng(0)
    features, labels = rng.standard_normal((30, 5)), rng.integers(2, size=30)
    kernel, expected = features @ features.T, []
    for row, others in enumerate(~np.eye(30, dtype=bool)):
        found = minimise(
            RowGram(None, None, kernel[others][:, others]), labels[others], np.zeros((29, 2)), 300
        )
        scores = kernel[row, others] @ found.coefficients
        expected.append((scores[labels[row]] - scores[1 - labels[row]]) / 2**0.5)
    found = minimise(RowGram(None, None, kernel), labels, np.zeros((30, 2)), 300).left_out_margins()
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_it_says_what_is_guaranteed_and_what_was_chosen(result):
    text = " ".join(str(result).split())
    assert text.startswith("With probability at least 0.95, the true error is at most 0.0")
    assert f"errs on {result.bound.errors} of the other 200" in text
    assert "EquivariantLayer(S4" in text
    assert json.loads(result.to_json())["bound"]["risk"] == result.bound.risk < 0.04


def test_every_door_takes_the_result_and_its_model(result):
    for each in (result, result.model, pickle.loads(pickle.dumps(result))):
        assert eq.certify(each, GRAPHS) == result.bound
        assert eq.holdout_bound(each, FRESH).errors == (each.predict(FRESH) != FRESH.labels).sum()
        assert eq.compare_bounds(each, GRAPHS).certificate.risk == result.bound.risk
        with pytest.raises(ValueError, match="fresh samples"):
            eq.holdout_bound(each, GRAPHS)
    circuit = eq.to_pennylane(result)

    @qml.qnode(qml.device("default.qubit"))
    def classify(state):
        qml.StatePrep(state, wires=circuit.input_wires)
        circuit()
        return qml.probs(wires=circuit.output_wires)

    np.testing.assert_allclose(classify(FRESH.states[0]), result.probabilities(FRESH)[0], atol=1e-9)


def test_the_bound_needs_the_same_data_and_the_same_model(result):
    with pytest.raises(ValueError, match="very data"):
        eq.certify(result, GRAPHS[::-1])
    layers = jax.tree.map(lambda leaf: leaf + 1e-4, result.model.layers)
    with pytest.raises(ValueError, match="has changed"):
        eq.certify(eqx.tree_at(lambda model: model.layers, result.model, layers), GRAPHS)
    assert eq.certify(eq.fit(result, GRAPHS, steps=0), GRAPHS).form == "plain"


def test_certify_bounds_any_margin_or_shots_on_the_held_out_rows(result):
    _, test = split_rows(GRAPHS, 0.5, 0)
    low = (result.model.margins(GRAPHS)[test] <= 0.4).sum()
    assert eq.certify(result, GRAPHS, margin=0.4).errors == low > result.bound.errors
    chances = result.probabilities(GRAPHS)[test, GRAPHS.labels[test]]
    assert eq.certify(result, GRAPHS, shots=1).errors == pytest.approx((1 - chances).sum(), abs=25)


def test_augmented_rows_count_once_under_any_candidate():
    x, coins = angles(60), np.random.default_rng(0).integers(2, size=60)
    turned = np.concatenate([np.roll(x, shift, axis=1) for shift in range(4)])
    data = eq.Dataset.from_features(turned, np.tile(coins, 4), encoding="angle")
    with pytest.warns(eq.DataWarning, match="one row of each"):
        result = eq.learn(data, [None, eq.cyclic(4)])
    assert result.bound.samples == 30


def test_candidates_share_delta_and_a_false_symmetry_loses():
    x = angles(600)
    ring = (np.cos(x) * np.roll(np.cos(x), 1, axis=1)).sum(axis=1) > 0
    data = eq.Dataset.from_features(x, ring, encoding="angle")
    groups = [S4, eq.dihedral(4).natural(), None]
    result = eq.learn(data, groups)
    alone = [eq.learn(data, group, delta=0.05 / 3).bound.risk for group in groups]
    assert [each.risk for each in result.candidates] == pytest.approx(alone)
    assert [each.symmetry for each in result.candidates if each.chosen] == ["D4"]
    assert eq.certify(result.model, data).risk == result.bound.risk == pytest.approx(min(alone))
    assert all(name in str(result) for name in ("S4", "none", "δ/3"))


@pytest.mark.parametrize(
    ("data", "symmetry", "layer"),
    [
        (lambda: eq.datasets.lmg_phases(30, samples=200), eq.symmetric(30), eq.EquivariantLayer),
        (lambda: eq.datasets.heisenberg_dimers(5, samples=200), eq.su2(5), eq.EquivariantLayer),
        (lambda: eq.datasets.ising_shadows(4, samples=200), None, eq.PauliReadout),
        (lambda: eq.datasets.cluster_phases(4, samples=400), None, eq.ChannelLayer),
        (lambda: eq.datasets.rod_or_disc(16, samples=200, tilt=0), eq.cyclic(16), eq.PauliReadout),
    ],
)
def test_each_kind_of_input_gets_the_layer_that_picking_gets(data, symmetry, layer):
    result = eq.learn(data := data(), symmetry)
    assert isinstance(result.model.layers[0], layer)
    assert repr(eq.pick_to_learn(data, symmetry).layers) == repr(result.model.layers)
    assert result.bound.risk < 0.25


@pytest.mark.parametrize(("wires", "symmetry"), [(3, eq.cyclic(3)), (3, None), (14, eq.cyclic(14))])
def test_targets_of_any_unit_are_learned(wires, symmetry):
    def sample(seed):
        x = angles(600, seed, wires)
        targets = np.stack([1e-3 * np.cos(x).sum(axis=1) - 40, 50 * np.sin(x).sum(axis=1)], axis=1)
        return eq.Dataset.from_features(x, targets=targets, encoding="angle")

    result, test = eq.learn(sample(0), symmetry), sample(1)
    misses = (result.predict(test) - test.targets).std(axis=0) / test.targets.std(axis=0)
    assert misses.max() < (0.3 if wires > 3 else 1e-3)
    assert f"scale {result.bound.scale:g} is the standard" in " ".join(result.choices)
    assert eq.holdout_bound(result, test).scale == result.bound.scale


def test_noisy_targets_get_a_bound_just_above_their_known_risk():
    x, noise = angles(2000), np.random.default_rng(1).uniform(-0.5, 0.5, 2000)
    data = eq.Dataset.from_features(x, targets=np.cos(x).prod(axis=1) + noise, encoding="angle")
    assert 1 / 12 < eq.learn(data, S4, scale=1).bound.risk < 0.115


@pytest.mark.parametrize(("method", "cnots"), [("local", False), ("model", True)])
def test_with_shots_the_bound_is_about_the_plan(method, cnots):
    result = eq.learn(GRAPHS, S4, shots=200, method=method, steps=200)
    assert (sum(result.plan.shots), bool(result.plan.cost.cnots)) == (200, cnots)
    assert (result.plan.predict(FRESH) != FRESH.labels).mean() < result.bound.risk < 0.15
    assert eq.certify(result, GRAPHS) == eq.certify(result.plan, GRAPHS) == result.bound
    assert "at 200 shots" in str(result)
    assert "at 200 shots" in str(eq.holdout_bound(result, FRESH))


@qml.qnode(qml.device("default.qubit"))
def table(x, weights):
    qml.RY(weights[x], 0)
    return qml.expval(qml.Z(0))


@pytest.mark.parametrize("trained_by", ["fit", "another loop"])
def test_a_qnode_that_has_seen_the_held_out_rows_starts_afresh(trained_by):
    coins = np.random.default_rng(0).integers(2, size=80)
    data = eq.Dataset.from_inputs(np.random.default_rng(1).permutation(80), coins)
    weights = (np.pi * (1 - coins) + 0.1)[data.inputs.values().argsort()]
    model = eq.from_qnode(table, {"weights": weights})
    model = eq.fit(model, data, steps=1) if trained_by == "fit" else model
    assert model.losses(data).sum() == 0
    result = eq.learn(data, model=model, steps=50)
    assert result.bound.risk > 0.5
    assert "random starts" in " ".join(result.choices)


def test_trained_numbers_outside_params_are_refused():
    coins = np.random.default_rng(0).integers(2, size=80)
    memorised = np.pi * (1 - coins)

    @qml.qnode(qml.device("default.qubit"))
    def recall(x, angle):
        qml.RY(jax.numpy.asarray(memorised)[x] + angle, 0)
        return qml.expval(qml.Z(0))

    data = eq.Dataset.from_inputs(rows := np.random.default_rng(1).permutation(80), coins[rows])
    with pytest.raises(ValueError, match=r"before it is trained.*`memorised`"):
        eq.learn(data, model=eq.from_qnode(recall, {"angle": 0.1}), steps=5)


@qml.qnode(qml.device("default.qubit"))
def threshold(x, weights):
    qml.RY(weights[0] * x + weights[1], 0)
    return qml.expval(qml.Z(0))


def test_a_qnode_trains_from_its_own_start():
    x = angles(400, wires=1)[:, 0]
    data = eq.Dataset.from_inputs(x, np.where(x < 1, "low", "high"))
    result = eq.learn(data, model=eq.from_qnode(threshold, {"weights": [0.1, 0.1]}), steps=300)
    assert result.predict([0.5, 2.0]).tolist() == ["low", "high"]
    assert result.bound.risk < 0.06
    assert "given parameters." in " ".join(result.choices)


@pytest.mark.filterwarnings("error::groups.ModelWarning")
def test_a_qnode_that_sticks_at_a_constant_answer_tries_random_starts():
    x = angles(400, wires=1)[:, 0]
    model = eq.from_qnode(threshold, {"weights": [0.0, 0.0]})  # where the slope is 0
    result = eq.learn(eq.Dataset.from_inputs(x, x < 1), model=model, steps=300)
    assert result.bound.risk < 0.06
    assert "little more than a constant answer" in " ".join(result.choices)


def test_a_qnode_is_averaged_over_a_symmetry_and_planned_for_shots():
    @qml.qnode(qml.device("default.qubit"))
    def first_wire(x, weights):
        qml.RY(x[0] * weights[0] + weights[1], 0)
        return qml.expval(qml.Z(0))

    x, model = angles(200, wires=2), eq.from_qnode(first_wire, {"weights": [0.5, 1.5]})
    data = eq.Dataset.from_inputs(x, np.cos(x).sum(axis=1) > 0)
    result = eq.learn(data, [None, eq.symmetric(2)], model=model, steps=200)
    np.testing.assert_array_equal(result.predict(x), result.predict(x[:, ::-1]))
    assert result.bound.risk < 0.1 < 0.2 < result.candidates[0].risk
    planned = eq.learn(data, model=model, shots=50, steps=50)
    assert (planned.bound.shots, sum(planned.plan.shots)) == (50, 50)
    assert eq.certify(planned, data) == planned.bound


def test_layers_start_afresh_whatever_they_have_seen():
    deep = [eq.Model([eq.EquivariantLayer(S4.natural(), S4.trivial(1), seed=s)]) for s in (0, 1)]
    first, second = (eq.learn(GRAPHS, S4, model=model, steps=200) for model in deep)
    np.testing.assert_array_equal(first.model.effects(), second.model.effects())
    assert first.bound.risk < 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": GRAPHS.states}, "must be a Dataset"),
        ({"data": GRAPHS[GRAPHS.labels == 0]}, "single class"),
        ({"data": GRAPHS[:1]}, "single class|leaves none"),
        ({"data": eq.Dataset.from_inputs(angles(9), np.arange(9) % 2)}, "from_qnode"),
        ({"data": eq.datasets.ising_shadows(4, samples=20), "shots": 9}, "measurements already"),
        ({"symmetry": eq.cyclic(3)}, "3 qubits"),
        ({"symmetry": "S4"}, "read_group"),
        ({"symmetry": []}, "pass None"),
        ({"model": table}, "from_qnode"),
        ({"scale": 1}, "real-valued"),
        ({"method": "local"}, "needs `shots`"),
        ({"delta": 0}, "delta"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        eq.learn(**{"data": GRAPHS} | arguments)
