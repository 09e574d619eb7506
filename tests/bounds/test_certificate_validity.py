"""Every form of the certificate against a true risk that is known exactly."""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy.stats import binom

import equiqml as eq
from equiqml._core import private_stream

PAIRS = list(itertools.combinations(range(4), 2))
GRAPHS = [nx.empty_graph(4) for _ in range(64)]
for number, graph in enumerate(GRAPHS):
    graph.add_edges_from(pair for bit, pair in enumerate(PAIRS) if number >> bit & 1)
STATES = eq.graph_encode(GRAPHS)
COMPONENTS = np.array([nx.number_connected_components(graph) for graph in GRAPHS])
NOISE = 0.08
FORMS = ["plain", "shaped noise", "learned prior"]


def trained_and_certified(form, group, data, classes, unlabelled, seed):
    layer = eq.EquivariantLayer(group.natural(), group.trivial(classes - 1), seed=seed)
    unlabelled = unlabelled if form == "shaped noise" else None
    fraction = 0.5 if form == "learned prior" else 0
    model = eq.fit(
        eq.Model([layer], classes), data, "certificate", unlabelled, fraction, steps=150, seed=seed
    )
    return model, eq.certify(model, data, unlabelled=unlabelled)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", FORMS)
def test_the_certificate_exceeds_the_enumerated_risk(form, classes):
    """Uniform graphs on four vertices, labelled by their components, with some labels wrong."""
    clean = np.minimum(COMPONENTS, classes) - 1
    chances = np.where(np.arange(classes) == clean[:, None], 1 - NOISE, NOISE / (classes - 1))
    risks = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        graphs = rng.integers(64, size=1000)
        labels = (rng.random((1000, 1)) > chances[graphs].cumsum(axis=1)).sum(axis=1)
        data, others = eq.Dataset(STATES[graphs], labels), STATES[rng.integers(64, size=500)]
        model, certificate = trained_and_certified(
            form, eq.symmetric(4), data, classes, others, seed
        )
        true_risk = 1 - chances[np.arange(64), model.predict(STATES)].mean()
        assert certificate.form == form
        assert true_risk >= NOISE - 1e-12
        if certificate.risk < true_risk:
            # Only the exact binomial bound has no slack, and it may fail only on a draw with
            # so few wrong labels that its chance is below δ/2.
            assert form == "learned prior"
            unseen = np.setdiff1d(np.arange(1000), model.certification.drawn_rows(data, 500, seed))
            assert binom.cdf((labels != clean[graphs])[unseen].sum(), 500, NOISE) < 0.025
        risks.append(certificate.risk)
    assert np.median(risks) < 0.45


def random_labels(classes, seed, count=120):
    rng = np.random.default_rng(seed)
    states = rng.standard_normal((count + 20, 32, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    return eq.Dataset(states[:count], rng.integers(classes, size=count)), states[count:]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", FORMS)
def test_nothing_is_certified_on_random_labels(form, classes):
    for seed in range(3):
        data, others = random_labels(classes, seed)
        _, certificate = trained_and_certified(form, eq.cyclic(5), data, classes, others, seed)
        assert certificate.risk >= 1 - 1 / classes
        assert certificate.vacuous


def test_a_model_that_memorised_random_labels_is_certified_by_no_form():
    data, others = random_labels(2, seed=0)
    group = eq.cyclic(5)
    fresh = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))])
    memoriser = eq.fit(fresh, data, "logistic", steps=300)
    assert (memoriser.margins(data) > 0).mean() > 0.98
    assert eq.certify(memoriser, data).risk >= 0.5
    assert eq.certify(memoriser, data, unlabelled=others).risk >= 0.5
    report = eq.compare_bounds(memoriser, data)
    assert all(bound.sound >= 0.5 for bound in report.layerwise.values())
    assert "guarantees nothing" in report.verdict

    restarted, clean = (eq.fit(m, data, prior_fraction=0.5, steps=150) for m in (memoriser, fresh))
    np.testing.assert_array_equal(restarted.effects(), clean.effects())
    assert eq.certify(restarted, data).risk >= 0.5


def test_the_prior_owes_nothing_to_the_evidence(monkeypatch):
    # The digest only seeds the random draws, which are held here.
    for module in ("training._prior", "bounds.certificates._pac_bayes"):
        monkeypatch.setattr(
            f"equiqml.{module}.private_stream", lambda *key: private_stream(*key[:2])
        )
    data, _ = random_labels(2, seed=1)
    group = eq.cyclic(5)
    model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))])
    prior = eq.fit(model, data, prior_fraction=0.5, steps=150).certification
    seen = np.isin(np.arange(len(data)), prior.drawn_rows(data, prior.count, prior.seed))
    other, _ = random_labels(2, seed=2)
    changed = eq.Dataset(
        np.where(seen[:, None], data.states, other.states),
        np.where(seen, data.labels, other.labels),
    )
    again = eq.fit(model, changed, prior_fraction=0.5, steps=150).certification
    for first, second in zip(prior.effects, again.effects, strict=True):
        np.testing.assert_array_equal(first, second)
