"""The bounds of low-weight readouts, on shadows from a faulty device and on their own plans."""

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.bounds.layerwise import _layer_terms

RING = eq.dihedral(6).natural()


def tilted(count, rng, qubits=6):
    """Qubits that lean to Z (class 0) or to X, with one label in twenty wrong."""
    classes = rng.integers(2, size=count)
    angles = rng.normal(0.3 + classes[:, None], 0.3, (count, qubits))
    bloch = np.stack([np.sin(angles), 0 * angles, np.cos(angles)], axis=2)
    return bloch, classes ^ (rng.random(count) < 0.05)


def faulty_shadows(count, rng, snapshots=30):
    """The device favours a basis, loses ones unequally by wire, and leaks wire 0 into wire 1."""
    bloch, labels = tilted(count, rng)
    recipes = rng.choice(3, (count, snapshots, 6), p=[0.45, 0.2, 0.35])
    means = np.take_along_axis(bloch.mT, recipes, axis=1)
    bits = rng.random(recipes.shape) < (1 - means) / 2 * np.linspace(1, 0.6, 6)
    bits[..., 1] |= bits[..., 0] & (rng.random((count, snapshots)) < 0.3)
    return eq.Dataset.from_shadows(bits, recipes, labels)


def every_certificate(data, others):
    start = eq.Model([eq.PauliReadout(RING, 2)])
    plain = eq.fit(start, data, steps=200)
    yield plain, eq.certify(plain, data)
    yield plain, eq.certify(plain, data, symmetry=False)
    yield plain, eq.certify(plain, data, unlabelled=others)
    for model in (
        eq.fit(start, data, prior_fraction=0.5, steps=200),
        eq.quantise(plain, data, tune=False),
        eq.pick_to_learn(data, RING, max_weight=2),
    ):
        yield model, eq.certify(model, data)


def test_every_certificate_holds_on_shadows_whose_noise_the_model_does_not_know(tmp_path):
    rng = np.random.default_rng(0)
    data, others, fresh = (faulty_shadows(count, rng) for count in (600, 100, 3000))
    for model, certificate in every_certificate(data, others):
        assert 0.04 < (model.predict(fresh) != fresh.labels).mean() < certificate.risk < 1
        eq.save(model, tmp_path / "model.npz")
        loaded = eq.load(tmp_path / "model.npz")
        assert eq.certify(loaded, data) == eq.certify(model, data)
    assert certificate.risk < 0.3
    guesses = eq.Dataset(data.inputs, rng.integers(2, size=len(data)))
    assert all(certificate.vacuous for _, certificate in every_certificate(guesses, others))


def test_shadows_get_no_bound_whose_proof_needs_states():
    data = faulty_shadows(40, np.random.default_rng(0))
    model = eq.pick_to_learn(data, RING, max_weight=1)
    report = eq.compare_bounds(model, data)
    assert (report.layerwise, report.device, report.shots_needed) == ({}, None, None)
    with pytest.raises(ValueError, match="measurements already"):
        eq.certify(eq.measurement_plan(model, 100), data)


@pytest.mark.parametrize("group", [eq.dihedral, eq.symmetric])
def test_with_shots_the_bounds_are_about_the_plan_without_cnots(group):
    rng = np.random.default_rng(1)
    data, fresh = (eq.Dataset.from_bloch(*tilted(count, rng, 10)) for count in (300, 200))
    model = eq.pick_to_learn(data, group(10).natural(), max_weight=1)
    for shots in (4, 2000):
        plan, certificate = eq.measurement_plan(model, shots), eq.certify(model, data, shots=shots)
        assert certificate == eq.certify(plan, data)
        assert f"{shots}-shot plan" in str(certificate)
        holdout = eq.holdout_bound(model, fresh, shots=shots)
        assert holdout == eq.holdout_bound(plan, fresh)
        assert holdout.errors / len(fresh) < certificate.risk
    assert eq.certify(model, data).risk < certificate.risk < 0.5
    with pytest.raises(ValueError, match="noise biases its averages"):
        eq.certify(plan, data, noise=qml.NoiseModel({}))


def test_the_shot_term_of_one_string_is_that_of_its_vote():
    """M₀ = (I + Z)/2 on one qubit, whose mean parity and majority are one rule."""
    layer = eq.PauliReadout(eq.cyclic(1).trivial(1), 1)
    model = eq.Model([layer.measuring([np.array([[0, 0, 0, 9.0], [0, 0, 0, -9.0]])])])
    data = eq.Dataset(np.eye(2), [0, 1])
    found = eq.certify(model, data, margin=0.25, shots=100).vote_error
    assert found == pytest.approx(np.exp(-100 * 0.25**2 / 2))


@pytest.mark.parametrize("rep", [eq.cyclic(3).natural(), eq.symmetric(3).natural()])
def test_the_ptm_bound_from_orbits_is_that_of_the_matrix(rep, monkeypatch):
    layer = eq.PauliReadout(rep, 2, classes=3)
    settings = {"samples": 100, "margin": 0.1, "margin_loss": 0}
    dense = eq.layerwise_bound(eq.Model([layer]), "ptm", **settings)
    monkeypatch.setattr(_layer_terms, "_orbits_if_needed", lambda layer, _: layer.weight_orbits())
    found = eq.layerwise_bound(eq.Model([layer]), "ptm", **settings)
    assert found.sparsity == dense.sparsity
    assert (*found.norms, found.sound_kl) == pytest.approx((*dense.norms, dense.sound_kl))
    assert layer.frobenius_sq() == pytest.approx(dense.frobenius_sq)


def test_fifty_qubits_have_the_ptm_bound_and_a_reason_for_no_other():
    model = eq.Model([eq.PauliReadout(eq.dihedral(50).natural(), 2)])
    settings = {"samples": 100, "margin": 0.1, "margin_loss": 0}
    assert eq.layerwise_bound(model, "ptm", **settings).sparsity == (1 + 3 * 50 + 9 * 1225,)
    with pytest.raises(eq.TooLargeError, match="needs the spectrum"):
        eq.layerwise_bound(model, "equivariant", **settings)
