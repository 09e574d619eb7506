"""The certificate against its formula, written out with the whole group listed."""

import dataclasses
import itertools

import jax
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import ndtr, rel_entr
from scipy.stats import binom

import equiqml as eq
from equiqml.models import remembering

SIGMAS = 2.0 ** (-np.arange(-8, 88) / 4)
THETAS = np.arange(13) / 4
GRID = 96 * 16 * 13
S3 = eq.symmetric(3)
PERMUTATIONS = [
    np.eye(8).reshape(2, 2, 2, 8).transpose(*p, 3).reshape(8, 8)
    for p in itertools.permutations(range(3))
]


def sample(count, seed):
    """Noisy states of Hamming weight 0, 1 or 2, labelled by that weight."""
    rng = np.random.default_rng(seed)
    basis = rng.integers(7, size=count)
    states = np.eye(8)[basis] + 0.1 * rng.standard_normal((count, 8, 2)) @ [1, 1j]
    labels = [int(b).bit_count() for b in basis]
    return eq.Dataset(states / np.linalg.norm(states, axis=1, keepdims=True), labels)


DATA = sample(300, seed=0)


@pytest.fixture(scope="module")
def model():
    start = eq.Model([eq.EquivariantLayer(S3.natural(), S3.trivial(2))], classes=3)
    return eq.fit(start, DATA, steps=200)


def features(states, symmetric):
    rhos = np.einsum("ni,nj->nij", states, states.conj())
    if symmetric:
        rhos = sum(p @ rhos @ p.T for p in PERMUTATIONS) / 6
    return np.concatenate([rhos.real, rhos.imag], axis=1).reshape(len(states), -1)


def inverse_kl(q, c):
    def excess(u):
        return rel_entr(q, u) + rel_entr(1 - q, 1 - u) - c

    top = 1 - 1e-15
    return 1.0 if q >= top or excess(top) < 0 else brentq(excess, q, top, xtol=1e-14)


def by_the_formula(
    model, data, *, symmetric=True, margin=0.0, delta=0.05, unlabelled=None, m0=None
):
    n, k, p = len(data), model.classes, 20 if symmetric else 64
    f, phi = model.probabilities(data.states), features(data.states, symmetric)
    gaps = np.array([np.delete(row[y] - row, y) for row, y in zip(f, data.labels, strict=True)])
    w = np.sum(np.abs(model.effects() - (np.eye(8) / k if m0 is None else m0)) ** 2)
    if unlabelled is not None:
        others = features(unlabelled, symmetric)
        values, directions = np.linalg.eigh(others.T @ others / len(others))
        values = values * (values > 1e-13)
    candidates = []
    for sigma, i in itertools.product(SIGMAS, range(16)):
        if unlabelled is None:
            r, variance = 2 ** (i / 2), (phi**2).sum(axis=1)
            kl = ((k - 1) * p * (r**-2 - 1 + 2 * np.log(r)) + w / (sigma * r) ** 2) / 2
        else:
            c = 1 / (1 + values / (2.0 ** (-2 * i) * values.max()))
            variance = (phi @ directions) ** 2 @ c
            kl = ((k - 1) * (c - 1 - np.log(c)).sum() + w / sigma**2) / 2
        cost = (kl + np.log(2 * np.sqrt(n) * GRID / delta)) / n
        if cost < 3:
            z = (gaps - margin) / (sigma * np.sqrt(2 * variance))[:, None]
            for theta in THETAS:
                q = 1 - ndtr(z - theta).prod(axis=1).mean()
                candidates.append((max(q, 1 - np.exp(-cost)) / ndtr(theta), q, cost, theta))
    best = 1.0
    for floor, q, cost, theta in sorted(candidates):
        if floor < best:
            best = min(best, inverse_kl(q, cost) / ndtr(theta))
    return best


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("unlabelled", [None, 6, 100], ids=["plain", "kernel", "coordinates"])
def test_the_risk_is_the_formula(model, symmetric, unlabelled):
    others = unlabelled and sample(unlabelled, seed=1).states
    settings = {"margin": 0.02, "delta": 0.1, "unlabelled": others}
    certificate = eq.certify(model, DATA, symmetry=symmetric, **settings)
    assert certificate.risk < 0.9
    assert certificate.risk == pytest.approx(
        by_the_formula(model, DATA, symmetric=symmetric, **settings), rel=1e-7
    )


def test_a_learned_prior_is_the_formula_on_the_other_samples(model):
    fitted = eq.fit(model, DATA, prior_fraction=0.4, steps=200)
    commutant = fitted.commutant
    partial = commutant.operators(commutant.stack(fitted.certification.effects))
    m0 = np.concatenate([partial, -partial.sum(axis=0, keepdims=True)]) + np.eye(8) / 3
    evidence = DATA[np.setdiff1d(np.arange(300), fitted.certification.drawn_rows(DATA, 120, 0))]
    certificate = eq.certify(fitted, DATA)
    assert (certificate.form, certificate.samples, certificate.sigma) == ("learned prior", 180, 0)
    errors = (fitted.margins(evidence) <= 0).sum()
    assert binom.cdf(errors, 180, certificate.risk) == pytest.approx(0.025)
    # Any other model has the grid alone, at its half of δ, or all of it if an old file says so.
    moved = jax.tree.map(lambda leaf: leaf + 1e-5, fitted)
    old = remembering(moved, None, dataclasses.replace(fitted.certification, binomial_share=0.0))
    for other, delta in [(moved, 0.025), (old, 0.05)]:
        expected = by_the_formula(moved, evidence, m0=m0, delta=delta)
        assert eq.certify(other, DATA).risk == pytest.approx(expected, rel=1e-7)
    for other in (sample(300, seed=5), DATA[::-1], DATA[:-1]):
        with pytest.raises(ValueError, match="very data"):
            eq.certify(fitted, other)


@pytest.mark.parametrize("symmetry", [True, False])
def test_density_matrices_give_the_same_certificate(model, symmetry):
    def as_matrices(states):
        return np.einsum("ni,nj->nij", states, states.conj())

    others = sample(10, seed=1).states
    mixed = eq.Dataset(as_matrices(DATA.states), DATA.labels)
    expected = eq.certify(model, DATA, symmetry=symmetry, unlabelled=others).risk
    for data, unlabelled in [(mixed, others), (mixed, as_matrices(others))]:
        risk = eq.certify(model, data, symmetry=symmetry, unlabelled=unlabelled).risk
        assert risk == pytest.approx(expected, rel=1e-8)


def test_large_commutants_agree_between_vectors_and_matrices():
    group = eq.cyclic(6)
    data, others = (eq.datasets.graph_connectivity(6, samples=n, seed=n) for n in (60, 20))
    model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))])
    matrices = np.einsum("ni,nj->nij", others.states, others.states)
    first, second = (eq.certify(model, data, unlabelled=u) for u in (others.states, matrices))
    assert first.dimension == 700
    assert (first.kl, first.posterior_loss) == pytest.approx((second.kl, second.posterior_loss))


def test_a_symmetry_is_verified_before_it_is_counted(model):
    general = eq.Model([eq.ChannelLayer.from_channel(model.layers[0].channel())], classes=3)
    assert eq.certify(general, DATA).symmetry is None
    verified = eq.certify(general, DATA, symmetry=S3.natural())
    assert verified.risk == pytest.approx(eq.certify(model, DATA).risk, rel=1e-9)
    with pytest.raises(ValueError, match=r"does not commute.*off by 0\.\d+"):
        eq.certify(general, DATA, symmetry=eq.Group(["XXX"]).natural())
    assert eq.certify(general, DATA, symmetry=S3).risk == verified.risk
    with pytest.raises(TypeError, match="Representation"):
        eq.certify(general, DATA, symmetry="S3")


@pytest.mark.parametrize("size", [1e-5, 1e-10])
def test_a_faint_lookup_table_does_not_pass_as_invariant(size):
    signs = np.array([1, 1, -1, 1, -1, -1, 1, -1])
    choi = np.diag(0.5 + size * np.kron(signs, [1, -1]))
    table = eq.Model([eq.ChannelLayer.from_channel(eq.Channel.from_choi(choi, dims=(8, 2)))])
    with pytest.raises(ValueError, match="does not commute"):
        eq.certify(table, eq.Dataset(np.eye(8), (signs < 0).astype(int)), symmetry=S3.natural())


@pytest.mark.parametrize(
    ("image", "counted"), [("X", ("⟨XXX⟩", 32)), (np.array([[1, 1], [1, -1]]) / 2**0.5, (None, 64))]
)
def test_a_readout_that_does_not_commute_keeps_a_symmetry_only_if_classes_swap(image, counted):
    flip = eq.Group(["XXX"])
    model = eq.Model([eq.EquivariantLayer(flip.natural(), flip.representation([image]))])
    certificate = eq.certify(model, eq.Dataset(DATA.states, DATA.labels % 2))
    assert (certificate.symmetry, certificate.dimension) == counted


def test_shots_cost_hoeffdings_term_and_more_of_them_never_hurt(model):
    fixed = eq.certify(model, DATA, margin=0.1, shots=1000)
    assert fixed.risk == pytest.approx(eq.certify(model, DATA, margin=0.1).risk + 2 * np.exp(-5))
    chosen = [eq.certify(model, DATA, shots=shots) for shots in (1, 100, 10**4, 10**12)]
    risks = [certificate.risk for certificate in chosen]
    assert risks == sorted(risks, reverse=True)
    assert chosen[0].vacuous
    assert risks[-1] > eq.certify(model, DATA).risk
    for margin in (2**-5, 2**-4.5, 2**-4):
        assert risks[2] <= eq.certify(model, DATA, margin, delta=0.05 / 128, shots=10**4).risk


def test_the_hold_out_bound_leaves_delta_in_the_binomial_tail(model):
    test = sample(200, seed=2)
    flipped = eq.Dataset(
        test.states, np.where(np.arange(200) < 9, (test.labels + 1) % 3, test.labels)
    )
    bound = eq.holdout_bound(model, flipped, delta=0.03)
    assert bound.errors == (model.predict(test.states) != flipped.labels).sum() >= 9
    assert binom.cdf(bound.errors, 200, bound.risk) == pytest.approx(0.03)


@pytest.mark.parametrize(
    "setting", [{"delta": 0}, {"delta": 1}, {"margin": -0.1}, {"margin": np.nan}, {"shots": 0}]
)
def test_bad_settings_are_refused_by_name(model, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        eq.certify(model, DATA, **setting)
