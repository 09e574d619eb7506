"""The compression certificate: its formula, its learner, its verification and its validity."""

import pickle
import subprocess
import sys

import equinox as eqx
import jax
import numpy as np
import pytest
import scipy.optimize
import scipy.stats

import equiqml as eq
from equiqml._core import private_stream
from equiqml.algebra import Commutant, damped
from equiqml.learners._picking import Recipe, compression_bound, pick
from equiqml.learners._svm import minimise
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
    coefficients, _ = minimise(features @ features.T, labels, np.zeros((30, 3)))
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


def test_the_kernel_of_spin_blocks_is_the_dense_one():
    spins, dense = Commutant.of(eq.decompose(S4)), Commutant(4)
    matrices = np.random.default_rng(0).standard_normal((2, 16, 16, 2)) @ [1, 1j]
    blocks = spins.blocks(matrices + matrices.conj().mT)
    expected = dense.operators(damped(dense, dense.blocks(spins.operators(blocks)), 0.6))
    np.testing.assert_allclose(spins.operators(damped(spins, blocks, 0.6)), expected, atol=1e-9)


def test_the_model_owes_nothing_to_the_rows_that_were_not_picked():
    """The theorem rests on this. The run is long enough to use its shortlist."""
    data = eq.datasets.graph_connectivity(5, samples=200, seed=1)
    model = eq.pick_to_learn(data, max_picks=200)
    picks = np.array(model.certification.picks)
    # The picks alone, placed so that they come in the same order when they tie.
    old, new = (private_stream("pick to learn").permutation(n) for n in (200, len(picks)))
    rows = old[np.isin(old, picks)][new.argsort()]
    again = eq.pick_to_learn(data[rows], max_picks=200)
    assert 16 < len(picks) < 100
    assert rows[list(again.certification.picks)].tolist() == picks.tolist()
    np.testing.assert_allclose(again.effects(), model.effects(), atol=1e-12)


def test_without_picks_it_is_the_hold_out_bound(picked):
    data = picked[1]
    model = eq.pick_to_learn(data, pretrain=0.1, max_picks=0)
    others = private_stream("pick to learn").permutation(300)[30:]
    errors = model.losses(data[others]).sum()
    assert errors > 0
    assert scipy.stats.binom.cdf(errors, 270, eq.certify(model, data).risk) == pytest.approx(0.05)


def test_rows_that_show_a_new_class_are_no_test_set():
    labels = np.arange(40) % 2
    labels[private_stream("pick to learn").permutation(40)[-1]] = 2
    data = eq.Dataset(np.eye(4)[labels], labels)
    with pytest.raises(ValueError, match="every class"):
        eq.pick_to_learn(data, pretrain=0.5, max_picks=0)
    assert eq.certify(eq.pick_to_learn(data, pretrain=0.5), data).picks == 1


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
        stop = pick(Commutant(4), data, 2, Recipe(pretrain_rows, None, 1.0, 0))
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
