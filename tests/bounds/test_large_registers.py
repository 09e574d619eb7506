"""S_n models with no state vector, and their certificate in both norms."""

import math

import numpy as np
import pytest

import equiqml as eq
from equiqml.training import _span

QUBITS, SAMPLES, STEPS, NOISE = 14, 384, 150, 0.02


def blank(qubits=QUBITS, classes=2, **options):
    group = eq.symmetric(qubits)
    layer = eq.EquivariantLayer(group.natural(), group.trivial(classes - 1), **options)
    return eq.Model([layer], classes)


def clouds(rng, count, classes=2):
    """Points around the axis that the class picks."""
    labels = np.arange(count) % classes
    points = 0.2 * rng.normal(size=(count, QUBITS, 3)) + np.eye(3)[labels, None]
    return points / np.linalg.norm(points, axis=2, keepdims=True), labels


@pytest.fixture(scope="module")
def trained():
    data = eq.Dataset.from_bloch(*clouds(np.random.default_rng(0), SAMPLES))
    return eq.fit(blank(), data, steps=STEPS), data


def test_the_block_norm_counts_each_spin_once():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(6, 16, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    model, rep = blank(4), eq.symmetric(4).natural()
    cube = np.eye(16).reshape(2, 2, 2, 2, 16)
    swaps = sum(cube.swapaxes(i, j).reshape(16, 16) for i in range(4) for j in range(i))
    values, vectors = np.linalg.eigh(swaps)
    # The sum of all swaps is 6, 2 and 0 on the irreps of dimension 1, 3 and 2.
    dims = np.select([values > 4, values > 1], [1, 3], 2)

    def norm_sq(operator, power):
        return (abs(vectors.T @ operator @ vectors) ** 2).sum(axis=1) @ dims.astype(float) ** power

    certificate = eq.certify(model, eq.Dataset(states, [0, 1] * 3), norm="block")
    weight = sum(norm_sq(effect - np.eye(16) / 2, -1) for effect in model.effects())
    purity = np.mean([norm_sq(rep.twirl(np.outer(v, v.conj())), 1) for v in states])
    assert (certificate.weight, certificate.purity) == pytest.approx((weight, purity))


def test_the_purities_of_a_fan_of_a_hundred_qubits():
    angles = np.tile(np.pi * np.arange(100) / 100, (2, 1))
    data, model = eq.Dataset.from_features(angles, [0, 1], encoding="angle"), blank(100)
    for norm, purity in {"frobenius": 7.435062345246e-17, "block": 0.072228250410}.items():
        certificate = eq.certify(model, data, norm=norm)
        assert certificate.purity == pytest.approx(purity, rel=1e-9, abs=0)
        assert (certificate.norm, certificate.dimension) == (norm, math.comb(103, 3))


def test_both_norms_and_the_longer_grid_are_paid_for(trained):
    model, data = trained
    both = eq.certify(model, data)
    each = [eq.certify(model, data, delta=0.025, norm=norm) for norm in ("block", "frobenius")]
    assert both.risk == pytest.approx(min(one.risk for one in each))
    for one, identity_sq in zip(each, (64, 2**QUBITS), strict=True):
        grid = (96 + 2 * math.log2(identity_sq)) * 16 * 13
        budget = (one.kl + math.log(2 * SAMPLES**0.5 * grid / 0.025)) / SAMPLES
        q, p = one.posterior_loss, one.risk * (1 + math.erf(one.theta / 2**0.5)) / 2
        assert q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p)) == pytest.approx(budget)


@pytest.mark.parametrize("form", ["plain", "shaped noise", "learned prior", "compression"])
def test_the_certificate_exceeds_the_enumerated_risk(form):
    """Uniform draws from 400 clouds, with some labels wrong."""
    rng = np.random.default_rng(1)
    points, clean = clouds(rng, 400)
    pool, risks = eq.Dataset.from_bloch(points, clean), []
    for _ in range(3):
        rows = rng.integers(400, size=SAMPLES)
        data = eq.Dataset.from_bloch(points[rows], clean[rows] ^ (rng.random(SAMPLES) < NOISE))
        others = pool[rng.integers(400, size=32)] if form == "shaped noise" else None
        if form == "compression":
            model = eq.pick_to_learn(
                data, eq.symmetric(QUBITS).natural(), pretrain=0.5, max_picks=2
            )
        else:
            share = 0.5 * (form == "learned prior")
            model = eq.fit(blank(), data, None, others, share, steps=STEPS, norm="block")
        certificate = eq.certify(model, data, unlabelled=others)
        assert certificate.form == form
        assert certificate.risk >= NOISE + (1 - 2 * NOISE) * (model.predict(pool) != clean).mean()
        risks.append(certificate.risk)
    assert np.median(risks) < 0.5


def test_memorised_random_labels_are_certified_in_no_norm():
    rng = np.random.default_rng(2)
    amplitudes = rng.normal(size=(80, QUBITS + 1, 2)) @ [1, 1j]
    amplitudes /= np.linalg.norm(amplitudes, axis=1, keepdims=True)
    pool = eq.Dataset.from_dicke(amplitudes, rng.integers(2, size=80))
    data, others = pool[:64], pool[64:]
    model = eq.fit(blank(), data, "logistic", steps=STEPS)
    assert (model.margins(data) > 0).all()
    for norm in ("block", "frobenius"):
        assert eq.certify(model, data, unlabelled=others, norm=norm).risk >= 0.5


def test_a_large_model_is_saved_and_reported(trained, tmp_path):
    model, data = trained
    eq.save(model, tmp_path / "model.equiqml")
    loaded = eq.load(tmp_path / "model.equiqml")
    assert eq.certify(loaded, data) == eq.certify(model, data)
    with pytest.raises(ValueError, match="repeats the training data"):
        eq.holdout_bound(loaded, eq.Dataset.from_bloch(data.inputs.bloch[:, ::-1], data.labels))


def test_three_classes_train_in_the_span_of_some_of_the_states(monkeypatch):
    monkeypatch.setattr(_span, "_MOST_STATES", 32)
    rng = np.random.default_rng(3)
    data, test = (eq.Dataset.from_bloch(*clouds(rng, SAMPLES, 3)) for _ in range(2))
    model = eq.fit(blank(classes=3), data, "logistic", steps=300)
    assert eq.holdout_bound(model, test).errors <= 3
    assert model.probabilities(test).sum(axis=1) == pytest.approx(1)


def test_a_norm_that_does_not_apply_is_refused(trained):
    _, data = trained
    small = eq.datasets.graph_connectivity(3, samples=20)
    with pytest.raises(ValueError, match="block norm is for"):
        eq.certify(blank(3), small, symmetry=False, norm="block")
    with pytest.raises(ValueError, match="leave `norm` out"):
        eq.certify(eq.pick_to_learn(small), small, norm="block")
    with pytest.raises(ValueError, match="`norm`"):
        eq.certify(blank(), data, norm="spin")
    with pytest.warns(UserWarning, match="`norm` has no effect"):
        eq.fit(blank(3), small, "cross_entropy", steps=0, norm="block")
