"""The compression certificate: its formula, its learner, its verification and its validity."""

import pickle
import subprocess
import sys

import equinox as eqx
import jax
import numpy as np
import pennylane as qml
import pytest
import scipy.optimize
import scipy.stats

import equiqml as eq
from equiqml.algebra import Commutant, damping_map
from equiqml.learners import _picking
from equiqml.learners._picking import Recipe, compression_bound, pick
from equiqml.learners._svm import RowGram, minimise
from equiqml.sklearn import EquivariantClassifier

S4 = eq.symmetric(4).natural()


@pytest.fixture(scope="module")
def picked():
    data = eq.datasets.graph_connectivity(4, samples=300, seed=0)
    return eq.pick_to_learn(data, S4), data


@pytest.mark.parametrize(
    ("size", "samples", "delta", "expected"),
    [
        (0, 1000, 0.05, 0.0045009),
        (28, 2000, 0.01, 0.0250555),
        (9, 10, 0.05, 0.9995),
        (5, 5, 0.1, 1),
    ],
)
def test_the_formula(size, samples, delta, expected):
    assert compression_bound(size, samples, delta) == pytest.approx(expected, abs=1e-7)


def test_the_solver_agrees_with_scipy():
    rng = np.random.default_rng(0)
    features, labels = rng.standard_normal((30, 6)), rng.integers(3, size=30)
    rows, rivals = np.nonzero(labels[:, None] != np.arange(3))
    directions = (np.eye(3)[labels[rows]] - np.eye(3)[rivals]) / 2**0.5
    pairs = (features[rows, :, None] * directions[:, None]).reshape(60, -1)
    lower = np.linalg.cholesky(pairs @ pairs.T + 0.001 * np.eye(60))
    multipliers, _ = scipy.optimize.nnls(lower.T, np.linalg.solve(lower, np.ones(60)))
    coefficients, *_ = minimise(
        RowGram(None, None, features @ features.T), labels, np.zeros((30, 3)), 0.001
    )
    np.testing.assert_allclose((features.T @ coefficients).ravel(), multipliers @ pairs, atol=1e-7)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize(
    "group", [None, eq.cyclic(3), eq.su2(3), eq.Group([np.eye(8)[[0, 1, 2, 3, 4, 5, 7, 6]]])]
)
def test_any_symmetry_with_three_named_classes(group, mixed):
    rng = np.random.default_rng(1)
    states = rng.standard_normal((5, 8, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    if mixed:
        states = 0.9 * states[:, :, None] * states.conj()[:, None] + 0.1 * np.eye(8)[None] / 8
    draws, names = rng.integers(5, size=100), np.array(["a", "b", "c", "a", "b"])
    data = eq.Dataset(states[draws], names[draws])
    model = eq.pick_to_learn(data, group and group.natural())
    assert eq.certify(model, data).risk >= np.mean(model.predict(states) != names)
    if group is None:
        assert (model.predict(states) == names).all()


def test_another_process_verifies_the_file(picked, tmp_path):
    eq.save(picked[0], tmp_path / "model")
    script = (
        "import sys, equiqml as eq;"
        "data = eq.datasets.graph_connectivity(4, samples=300, seed=0);"
        "print(eq.certify(eq.load(sys.argv[1]), data).risk)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    assert float(output) == eq.certify(*picked).risk < 0.1


def test_nothing_else_gets_the_certificate(picked):
    model, data = picked
    for other in (data[::-1], data[1:]):
        with pytest.raises(ValueError, match="very data"):
            eq.certify(model, other)
    layers = jax.tree.map(lambda leaf: leaf + 1e-5, model.layers)
    with pytest.raises(ValueError, match="parameters changed"):
        eq.certify(eqx.tree_at(lambda m: m.layers, model, layers), data)
    assert eq.certify(eq.fit(model, data, steps=0), data).form == "plain"
    with pytest.raises(ValueError, match="fresh samples"):
        eq.holdout_bound(model, data)


def test_arguments_are_honoured_or_refused(picked):
    model, data = picked
    exact = eq.certify(model, data, symmetry=S4)
    assert eq.certify(model, data, margin=0.3).risk >= np.mean(model.margins(data) <= 0.3)
    assert eq.certify(model, data, shots=100).risk > exact.risk
    other = eq.cyclic(4).natural()
    for name, value in [("symmetry", False), ("symmetry", other), ("unlabelled", np.eye(16))]:
        with pytest.raises(ValueError, match=name):
            eq.certify(model, data, **{name: value})


PHASE = np.diag([1, 1j])


@pytest.mark.parametrize(
    "group",
    [
        eq.symmetric(4),
        eq.cyclic(5),
        eq.Group([[1, 2, 3, 0], [3, 2, 1, 0], "XXXX"]),
        eq.Group([[1, 2, 3, 0], "YYYY", "ZIZI"]),
        eq.Group([[1, 2, 3, 0], np.kron(np.kron(PHASE, PHASE), np.kron(PHASE, PHASE))]),
    ],
)
def test_every_short_cut_to_the_kernel_is_depolarising_noise(group):
    commutant, dim = Commutant.of(eq.decompose(group)), 2**group.qubits
    matrices = np.random.default_rng(0).standard_normal((2, dim, dim, 2)) @ [1, 1j]
    blocks = commutant.blocks(matrices + matrices.conj().mT)
    expected = dim * commutant.operators(blocks)
    for wire in range(group.qubits):
        noise = qml.DepolarizingChannel(0.75 * (1 - 0.6**2), wire).kraus_matrices()
        krauses = [qml.math.expand_matrix(k, [wire], range(group.qubits))[None] for k in noise]
        expected = sum(k @ expected @ k.conj().mT for k in krauses)
    found = commutant.operators(damping_map(commutant, 0.6)(blocks))
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.fixture
def in_order(monkeypatch):
    monkeypatch.setattr(_picking, "shuffled_rows", lambda data, _: np.arange(len(data)))


def test_the_model_owes_nothing_to_the_rows_that_were_not_picked(in_order):
    """The theorem rests on this. The run is long enough to use its shortlist."""
    data, recipe = eq.datasets.graph_connectivity(5, samples=200, seed=1), Recipe(0, 200, 0.6, 0, 2)
    stop = pick(Commutant(5), data, 2, recipe)
    rows = np.sort(stop.picks)
    again = pick(Commutant(5), data[rows], 2, recipe)
    assert 16 < len(rows) < 100
    assert rows[again.picks].tolist() == stop.picks.tolist()
    np.testing.assert_allclose(again.operators[0], stop.operators[0], atol=1e-9)


def test_without_picks_it_is_the_hold_out_bound(picked, in_order):
    data = picked[1]
    model = eq.pick_to_learn(data, pretrain=0.1, max_picks=0)
    errors = model.losses(data[30:]).sum()
    assert errors > 0
    assert scipy.stats.binom.cdf(errors, 270, eq.certify(model, data).risk) == pytest.approx(0.05)


def test_rows_that_show_a_new_class_are_no_test_set(in_order):
    labels = np.append(np.random.default_rng(0).integers(2, size=39), 2)
    data = eq.Dataset(np.eye(4)[labels], labels, class_names=["a", "b", "c"])
    with pytest.raises(ValueError, match="every class"):
        eq.pick_to_learn(data, pretrain=0.5, max_picks=0)
    assert eq.certify(eq.pick_to_learn(data, pretrain=0.5), data).picks == 1


def test_the_shuffle_differs_from_sample_to_sample(picked):
    recipe = picked[0].certification.recipe
    first, second = (_picking.shuffled_rows(picked[1][::step], recipe) for step in (1, -1))
    assert (first != second).mean() > 0.9


def noisy_angles(samples, seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, np.pi, (samples, 4))
    labels = (np.cos(angles).sum(axis=1) > 0) ^ (rng.random(samples) < 0.05)
    return eq.Dataset.from_features(angles, labels, encoding="angle")


def test_many_noisy_labels_give_a_good_model():
    data, test = noisy_angles(20_000, 0), noisy_angles(5000, 1)
    model = eq.pick_to_learn(data, eq.symmetric(4))
    assert 0.05 < eq.certify(model, data).risk < 0.08
    assert model.losses(test).mean() < 0.062


def failure_rate(noise, pretrain_rows=0, copies=1, draws=40, delta=0.2):
    """How often the bound is below the exact risk, on basis states with many repeats and ties."""
    rng = np.random.default_rng(2)
    states, truth, failures = np.eye(16), np.arange(16) // 8, 0
    weights = 1 / np.arange(1, 17)[rng.permutation(16)]
    weights /= weights.sum()
    for _ in range(draws):
        rows = rng.choice(16, size=24 // copies or 4, p=weights)
        labels = truth[rows] ^ (rng.random(len(rows)) < noise)
        data = eq.Dataset(states[rows.repeat(copies)], labels.repeat(copies))
        stop = pick(Commutant(4), data, 2, Recipe(pretrain_rows, None, 1.0, 0, 2))
        signs = np.sign(stop.operators[0][0, 0].diagonal().real.round(9)) * (1 - 2 * truth)
        risk = weights @ np.select([signs > 0, signs < 0], [noise, 1 - noise], 1)
        failures += risk > stop.bound(int(stop.violated.sum()), delta)
    return failures / draws


@pytest.mark.parametrize(("noise", "pretrain_rows"), [(0, 0), (0.1, 12), (0.5, 0)])
def test_the_bound_holds_on_exact_risk(noise, pretrain_rows):
    assert failure_rate(noise, pretrain_rows) <= 0.2


def test_the_bound_fails_on_copied_rows():
    assert failure_rate(0, copies=30) > 0.5


def test_the_classifier_pickles_its_compression_certificate(picked):
    _, data = picked
    classifier = EquivariantClassifier("S4", encoding=None, objective="compression")
    restored = pickle.loads(pickle.dumps(classifier.fit(data.states, data.labels)))
    assert restored.certificate_ == eq.certify(*picked)
