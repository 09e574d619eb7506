"""Certificates for finite shots, noise and a broken symmetry, against risks known exactly."""

import itertools

import numpy as np
import pennylane as qml
import pytest
from scipy.special import ndtr
from scipy.stats import binom, multinomial, norm

import equiqml as eq
from equiqml.bounds._binomial import binomial_tail
from equiqml.bounds._kl import kl_inverse
from equiqml.bounds.certificates._shots import Majority
from tests.circuits.qiskit_oracle import aer_counts, aer_noise
from tests.devices.test_plans import gate_noise

S3 = eq.symmetric(3).natural()
STATES, ONES = np.eye(8), np.bitwise_count(np.arange(8)).astype(int)


def reading(chances):
    """The model that gives basis state b the class k with the chance `chances[b, k]`."""
    classes = chances.shape[1]
    padded = np.pad(chances, ((0, 0), (0, classes % 2)))
    channel = eq.Channel.from_choi(np.diag(padded.ravel()), dims=padded.shape)
    return eq.Model([eq.ChannelLayer.from_channel(channel)], classes)


def vote_failure(chances, label, shots):
    """By listing every tally."""
    heads = itertools.product(range(shots + 1), repeat=len(chances) - 1)
    tallies = np.array([(*head, shots - sum(head)) for head in heads if sum(head) <= shots])
    lost = np.delete(tallies, label, axis=1).max(axis=1) >= tallies[:, label]
    return multinomial.pmf(tallies[lost], shots, chances / chances.sum()).sum()


def drawn(labels, count=2000, seed=0):
    rows = np.random.default_rng(seed).integers(8, size=count)
    return eq.Dataset(STATES[rows], labels[rows])


MAJORITY = ONES // 2
ONE = np.array([0.05, 0.25, 0.7, 0.9])[ONES]
MODEL, DATA = reading(np.column_stack([1 - ONE, ONE])), drawn(MAJORITY)


def test_the_binomial_tail_has_its_reference_value():
    assert binomial_tail(50, 100, 0.6) == pytest.approx(0.027099197757, abs=1e-12)


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("shots", [1, 2, 5, 12])
def test_the_random_margin_is_passed_no_more_often_than_the_vote_is_won(classes, shots):
    margins, weights = Majority(shots, classes, "").margins()
    assert weights.sum() == pytest.approx(1)
    for chances in np.random.default_rng(shots).dirichlet([2] + [0.5] * (classes - 1), 10):
        charged = weights[margins >= chances[0] - chances[1:].max()].sum()
        failure = vote_failure(chances, 0, shots)
        assert failure - 1e-12 <= charged <= (failure + 0.06 if classes == 2 else 1 + 1e-12)


def test_the_certificate_of_a_vote_is_the_formula_at_its_grid_point():
    found = eq.certify(MODEL, DATA, symmetry=S3, shots=20)
    rows = DATA.states.real.argmax(axis=1)
    right, purity = np.where(MAJORITY, ONE, 1 - ONE), 1 / np.array([1, 3, 3, 1])[ONES]
    z = norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None]
    shifted = right - found.sigma * np.sqrt(purity / 2) * (z + found.theta)
    q = binom.cdf(10, 20, shifted.clip(0, 1)).mean(axis=0)[rows].mean()
    assert q <= found.posterior_loss < 1.1 * q
    cost = (found.kl + np.log(2 * 2000**0.5 * 96 * 16 * 13 / 0.025)) / 2000
    assert found.risk == pytest.approx(kl_inverse(found.posterior_loss, cost) / ndtr(found.theta))
    assert found.risk < eq.certify(MODEL, DATA, 0.39, symmetry=S3, shots=20).risk - 0.1


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["pac-bayes", "compression", "rounded"])
def test_every_certificate_of_a_vote_exceeds_its_enumerated_risk(kind, classes):
    labels = np.minimum(ONES, 2) if classes == 3 else MAJORITY
    data = drawn(labels, 600, seed=classes)
    if kind == "compression":
        model = eq.pick_to_learn(data, S3, pretrain=0.3)
    else:
        model = reading(0.5 * np.eye(classes)[labels] + 0.5 / classes)
    if kind == "rounded":

        def copy(weights):
            for wire, angle in enumerate(weights):
                qml.RY(angle, wire + 3 - len(weights))

        labels = np.arange(8) % 2 if classes == 2 else np.arange(8) % 4 % 3
        data, kept = drawn(labels, 600), range(4 - classes, 3)
        layer = eq.CircuitLayer(copy, np.full(classes - 1, np.pi / 4), range(3), keep=kept)
        model = eq.quantise(eq.Model([layer], classes), data, tune=False)
    chances = model.probabilities(STATES)
    for shots in (2, 41):
        risk = np.mean([vote_failure(*pair, shots) for pair in zip(chances, labels, strict=True)])
        certificate = eq.certify(model, data, shots=shots)
        assert risk < certificate.risk
    assert not certificate.vacuous


def test_aer_errs_no_more_than_the_bounds_under_noise():
    noise = gate_noise(0.006)
    plan = eq.measurement_plan(MODEL, 25, twirl=S3)
    certificate = eq.certify(MODEL, DATA, symmetry=S3, shots=25, noise=noise)
    assert certificate == eq.certify(plan, DATA, noise=noise)
    assert "under the given noise, with a random element of S3 before each shot" in str(certificate)
    # On basis states, a random permutation picks a random state with as many ones.
    records = aer_counts(plan, STATES, aer_noise(cnot=0.008, readout=0.02), shots=[2000])
    ones = np.array([counts.get("1", 0) / 2000 for (counts,) in records])
    ones = (np.bincount(ONES, ones) / np.bincount(ONES))[ONES]
    (chances,) = plan.measurement.chances(eq.Dataset(STATES, MAJORITY).inputs, noise)
    np.testing.assert_allclose(chances[:, 1], ones, atol=0.025)
    assert abs(ones - ONE).max() > 0.05
    risk = binom.cdf(12, 25, np.where(MAJORITY, ones, 1 - ones)).mean()
    assert risk < eq.holdout_bound(plan, drawn(MAJORITY, seed=1), noise=noise).risk < 2 * risk
    assert risk < certificate.risk < eq.certify(MODEL, DATA, shots=25, noise=noise).risk < 0.5


def test_no_noise_changes_nothing_and_total_noise_certifies_nothing():
    quiet = eq.certify(MODEL, DATA, symmetry=S3, noise=qml.NoiseModel({}))
    assert quiet.risk == pytest.approx(eq.certify(MODEL, DATA, symmetry=S3).risk, abs=1e-6)
    assert eq.certify(MODEL, DATA, symmetry=S3, noise=gate_noise(0, flip=0.5)).vacuous


def test_a_nearly_commuting_model_is_certified_as_it_is():
    # The twirl is always right, narrowly. The model itself errs on a quarter of the states.
    one = np.array([0.05, 0.47, 0.53, 0.95])[ONES] + 0.04 * np.array([0, 1, -1, -1, 0, 1, 0, 0])
    broken = reading(np.column_stack([1 - one, one]))
    right = np.where(MAJORITY, one, 1 - one)
    for shots, risk in ((None, 0.25), (9999, binom.cdf(4999, 9999, right).mean())):
        with pytest.warns(eq.BoundWarning, match="breaks the symmetry slightly"):
            certificate = eq.certify(broken, DATA, symmetry=S3, shots=shots)
        assert risk < certificate.risk < 0.5
        assert "random element" not in str(certificate)
    assert eq.certify(eq.measurement_plan(broken, 9999, twirl=S3), DATA).risk < 0.2


def test_a_model_that_misses_by_rounding_keeps_most_of_its_symmetry():
    one = ONE + 1e-7 * np.array([0, 1, -1, 0, 0, 1, -1, 0])
    with pytest.warns(eq.BoundWarning, match="slightly"):
        certificate = eq.certify(reading(np.column_stack([1 - one, one])), DATA, symmetry=S3)
    assert certificate.symmetry == "S3"
    assert 0 < certificate.risk - eq.certify(MODEL, DATA, symmetry=S3).risk < 0.01


def test_an_eighth_of_delta_is_left_over_by_maurers_inequality():
    for count in (3, 4, 5, 8, 30, 1000):
        errors = np.arange(count + 1)
        assert (1 + 1 / 8) * binom.pmf(errors, count, errors / count).sum() < 0.95 * 2 * count**0.5


def damping_after(gate, rate):
    rule = qml.noise.partial_wires(qml.AmplitudeDamping, rate)
    return qml.NoiseModel({qml.noise.op_eq(gate): rule})


def test_noisy_gates_of_the_twirl_are_certified_as_they_act():
    def parity(weights):
        qml.CNOT([0, 1])

    model = eq.Model([eq.CircuitLayer(parity, np.zeros(1), [0, 1], keep=[1])])
    heights = np.random.default_rng(0).uniform(-0.1, 0.1, 3000)
    states = np.sqrt(np.column_stack([1 + heights, 1 - heights, 0 * heights, 0 * heights]) / 2)
    data, flip = eq.Dataset(states, heights < 0), eq.Group(["XX"]).natural()
    # After XX and the damping, ⟨ZZ⟩ = 0.9 (0.95 m − 0.05), so the threshold moves from m = 0.
    risk = 0.045 / (1 + 0.9 * 0.95) / 0.2
    certificate = eq.certify(model, data, symmetry=flip, noise=damping_after(qml.Rot, 0.05))
    assert risk < certificate.risk < 0.5
    assert certificate.symmetry is None
    spared = eq.certify(model, data, symmetry=flip, noise=damping_after(qml.CNOT, 0))
    assert spared.risk == pytest.approx(eq.certify(model, data, symmetry=flip).risk)


def test_the_wire_permutations_survive_noisy_gates_of_the_twirl():
    group = eq.Group([[1, 0, 2], [1, 2, 0], "ZZZ"]).natural()
    noisy = eq.certify(MODEL, DATA, symmetry=group, noise=damping_after(qml.U3, 0.001))
    assert noisy.dimension == eq.certify(MODEL, DATA, symmetry=S3).dimension
    assert noisy.risk < 0.2


def test_the_draws_for_shots_vary_with_the_data():
    first, second = (Majority(9, 2, drawn(MAJORITY, 50, seed).digest) for seed in (0, 1))
    assert np.array_equal(first.drawn_margins(50), first.drawn_margins(50))
    assert not np.array_equal(first.drawn_margins(50), second.drawn_margins(50))
    coin, plus = reading(np.full((2, 2), 0.5)), np.full((100, 2), 0.5**0.5)
    phases = np.exp(1j * np.random.default_rng(0).random((5, 100, 2)))
    tests = [eq.Dataset(plus * each, [0] * 99 + [1]) for each in phases]
    assert len({eq.holdout_bound(coin, test, shots=1).errors for test in tests}) > 2


def test_what_the_certificate_of_a_device_cannot_cover_is_refused():
    with pytest.raises(ValueError, match="adds up scores"):
        eq.certify(eq.measurement_plan(MODEL, 9, method="schur"), DATA)
    with pytest.raises(ValueError, match="runs 9 shots"):
        eq.certify(eq.measurement_plan(MODEL, 9), DATA, shots=10)
    with pytest.raises(TypeError, match="NoiseModel"):
        eq.certify(MODEL, DATA, noise=0.01)
    shadows = eq.Dataset.from_shadows(np.zeros((2, 4, 3), int), np.zeros((2, 4, 3), int), [0, 1])
    with pytest.raises(ValueError, match="measurements already"):
        eq.certify(MODEL, shadows, shots=9)
    with pytest.raises(ValueError, match="measurements already"):
        eq.holdout_bound(MODEL, shadows, shots=9, noise=gate_noise(0.01))
