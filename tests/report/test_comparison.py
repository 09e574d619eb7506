import json
import re
from fractions import Fraction

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

GROUP = eq.symmetric(4)
TRAIN, TEST, OTHERS = (eq.datasets.graph_connectivity(4, samples=300, seed=s) for s in range(3))
UNTRAINED = eq.Model([eq.EquivariantLayer(GROUP.natural(), GROUP.trivial(1))])


@pytest.fixture(scope="module")
def model():
    return eq.fit(UNTRAINED, TRAIN, steps=300, seed=5)


@pytest.fixture(scope="module")
def report(model):
    return eq.compare_bounds(model, TRAIN, TEST)


def test_the_report_holds_the_numbers_of_the_single_calls(model):
    report = eq.compare_bounds(model, TRAIN, TEST, margin=0.1, delta=0.01)
    settings = {"samples": 300, "margin": 0.1, "delta": 0.01}
    settings["margin_loss"] = np.mean(model.margins(TRAIN) <= 0.1)
    for formalism in ("equivariant", "ptm"):
        assert report.layerwise[formalism] == eq.layerwise_bound(model, formalism, **settings)
        alone = eq.layerwise_certificate(model, TRAIN, formalism, delta=0.01)
        assert report.layerwise_certificates[formalism] == alone
        listed = report.to_dict()["layerwise_certificate"][formalism]
        assert (listed["risk"], listed["samples_needed"]) == (alone.risk, alone.samples_needed(0.5))
    assert report.certificate == eq.certify(model, TRAIN, delta=0.01)
    assert report.holdout == eq.holdout_bound(model, TEST, delta=0.01)
    assert report.test_error == np.mean(model.predict(TEST.states) != TEST.labels)


def test_a_margin_picked_from_the_list_is_paid_for(report):
    assert {bound.margins_tried for bound in report.layerwise.values()} == {12}


def test_the_best_of_two_certificates_is_paid_for(model):
    report = eq.compare_bounds(model, TRAIN, unlabelled=OTHERS)
    halves = [eq.certify(model, TRAIN, delta=0.025, unlabelled=u).risk for u in (None, OTHERS)]
    assert [certificate.risk for certificate in report.certificates] == halves
    assert report.to_dict()["certificate"] == min(halves)


def test_the_shots_needed_nearly_reach_the_exact_certificate(model, report):
    exact = eq.certify(model, TRAIN, delta=0.05 / 64).risk
    # The count is one of 64, and `certify` gives half of its δ to the exact vote.
    paid = eq.certify(model, TRAIN, delta=2 * 0.05 / 64, shots=report.shots_needed)
    assert (report.device.risk, report.device.delta) == (paid.risk, 0.05)
    assert exact < report.device.risk <= exact + 0.021
    assert eq.certify(model, TRAIN, shots=report.shots_needed // 10).risk > exact + 0.021


def test_the_text_labels_its_numbers_and_opens_with_the_guarantee(report):
    assert len([line for line in str(report).splitlines() if line]) <= 30
    text = str(report.details())
    for phrase in ("β", "Ξ", "d_max", "as printed", "(vacuous)", "below 0.5", "independent draws"):
        assert phrase in text
    assert "Symmetry helped" in text
    assert text.splitlines()[0] == report.verdict
    quoted = float(report.verdict.split("at most ")[1].split()[0])
    assert report.certificate.risk <= quoted < report.certificate.risk + 0.001


def test_a_vacuous_certificate_guarantees_nothing():
    verdict = eq.compare_bounds(UNTRAINED, TRAIN).verdict
    assert (
        verdict == "The training data alone guarantees nothing, since the certificate is vacuous."
    )


def test_the_verdict_never_falls_back_on_a_second_bound(model, report):
    few = eq.compare_bounds(model, TRAIN[:20], TEST)
    assert few.certificate.vacuous
    assert few.holdout.risk < 0.1
    assert "at most" not in few.verdict
    assert report.verdict.count("at most") == 1


def test_symmetric_states_are_said_to_gain_nothing():
    group, data = eq.dihedral(4), eq.datasets.cluster_phases(4, samples=1000)
    model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(2))])
    assert "Symmetry did not help" in str(eq.compare_bounds(eq.fit(model, data, steps=200), data))


def test_json_carries_what_repeats_the_report(report):
    provenance = json.loads(report.to_json())["provenance"]
    assert (provenance["seed"], provenance["delta"]) == (5, 0.05)
    assert (provenance["data_sha256"], provenance["test_sha256"]) == (TRAIN.digest, TEST.digest)
    assert provenance["versions"]["numpy"] == np.__version__


def test_users_names_stay_text_in_every_format():
    names = ["[red]<b>a|b</b>", r"50% $x_1$ \input{y}"]
    report = eq.compare_bounds(UNTRAINED, eq.Dataset(TRAIN.states, TRAIN.labels, class_names=names))
    assert names[0] in str(report)
    assert "&lt;b&gt;a|b&lt;/b&gt;" in report._repr_html_()
    assert r"\[red\]&lt;b&gt;a\|b" in report.to_markdown()
    assert r"50\% \$x\_1\$ \textbackslash{}input\{y\}" in report.to_latex()
    assert report.to_latex().isascii()


def test_a_matrix_too_large_to_compute_is_reported_with_the_reason():
    group = eq.symmetric(7)
    layers = [
        eq.EquivariantLayer(group.natural(), group.natural()),
        eq.EquivariantLayer(group.natural(), group.trivial(1)),
    ]
    report = eq.compare_bounds(eq.Model(layers), eq.datasets.graph_connectivity(7, samples=20))
    assert list(report.layerwise) == ["equivariant"]
    assert "GiB" in report.unavailable["ptm"]
    assert "No PTM bound" in str(report.details())
    assert "No PTM certificate" in str(report)
    assert list(report.layerwise_certificates) == ["equivariant"]


def test_a_re_uploading_model_gets_the_layerwise_bounds_alone():
    model = eq.Model([eq.Reupload(lambda x: qml.RY(x[0], 0), wires=[0]), eq.ChannelLayer(1, 1)])
    data = eq.Dataset.from_features([[0.1], [0.9], [0.4]], [0, 1, 0], encoding="angle")
    report = eq.compare_bounds(model, data)
    assert report.certificate == eq.layerwise_certificate(model, data)
    assert set(report.layerwise) == {"pm", "ptm"}
    assert "certificate is vacuous" in report.verdict
    assert len(report.plot().axes) == 3


def test_the_training_data_is_no_test_set(model):
    with pytest.raises(ValueError, match="fresh samples"):
        eq.compare_bounds(model, TRAIN, TRAIN)
    with pytest.raises(ValueError, match="fitted on"):
        eq.holdout_bound(model, TRAIN)
    for rows in (np.random.default_rng(0).permutation(300), slice(100)):
        with pytest.raises(ValueError, match="repeats the training data"):
            eq.compare_bounds(model, TRAIN, TRAIN[rows])
    with pytest.raises(ValueError, match="repeats the `unlabelled`"):
        eq.compare_bounds(model, TRAIN, TEST, unlabelled=TEST.states)


def test_the_plot_draws_the_reported_values(report):
    widths = [bar.get_width() for bar in report.plot().axes[0].patches]
    errors = [report.train_error, report.test_error]
    layerwise = list(report.layerwise_certificates.values())
    assert widths == [
        *errors,
        report.holdout.risk,
        report.certificate.risk,
        *(b.risk for b in layerwise),
    ]
    costs = [bar.get_width() for bar in report.plot().axes[1].patches]
    assert costs == [term.kl for bound in layerwise for term in bound.terms]


def test_the_block_plot_fills_the_commutant_and_nothing_else(model):
    layer = model.layers[0]
    image = eq.plot_blocks(layer).axes[0].images[0].get_array()
    basis = layer.irreps.basis
    weights = basis.conj().T @ layer.channel().choi @ basis - np.eye(32) / 2
    np.testing.assert_allclose(image.filled(0), abs(weights), atol=1e-10)
    assert image.count() == 10**2 + 2 * 2**2 + 3 * 6**2


def test_the_margin_and_training_plots_draw_their_data(model):
    bars = eq.plot_margins(model, TRAIN).axes[0].patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(1)
    assert list(eq.plot_training([3, 2, 1]).axes[0].lines[0].get_ydata()) == [3, 2, 1]


@pytest.mark.parametrize("shots", [10, 100_000])
def test_the_verdict_is_about_the_device_that_was_asked_for(model, shots):
    verdict = eq.compare_bounds(model, TRAIN, TEST, shots=shots).verdict
    vote = eq.certify(model, TRAIN, shots=shots)
    assert f"{shots}-shot majority vote" in verdict
    assert "hold-out" not in verdict
    if vote.vacuous:
        assert "guarantees nothing" in verdict
    else:
        assert vote.risk <= float(verdict.split("at most ")[1].split()[0]) < vote.risk + 0.001


@pytest.mark.parametrize("delta", [1e-20, 1e-13, 0.05 / 3, 2 / 3])
def test_the_confidence_is_never_rounded_up(model, delta):
    report = eq.compare_bounds(model, TRAIN, TEST, delta=delta)
    for text in (report.verdict, str(report.certificate)):
        printed = re.search(r"probability at least ([\d.]+\d)", text)[1]
        assert 0 <= 1 - Fraction(repr(delta)) - Fraction(printed) <= Fraction(1, 10**12)


def test_equal_groups_keep_their_own_names():
    data = eq.datasets.graph_connectivity(2, samples=20)
    for group in (eq.symmetric(2), eq.cyclic(2), eq.Group([[1, 0]], name="mirror")):
        layers = [
            eq.EquivariantLayer(group.natural(), group.trivial(1)),
            eq.symmetrised_ansatz(group.natural(), ["XI"], readout=["ZI"]),
        ]
        for layer in layers:
            report = eq.compare_bounds(eq.fit(eq.Model([layer]), data, steps=1), data)
            assert report.certificate.symmetry == group.name
            assert f"under {group.name}" in str(report)


def test_a_table_has_every_form_of_a_report(report):
    both = eq.table({"$a|b": report, 7: eq.compare_bounds(UNTRAINED, TRAIN, delta=0.1)})
    assert json.loads(both.to_json())["$a|b"] == json.loads(report.to_json())
    for text in (str(both), both.to_markdown(), both.to_latex(), both._repr_html_()):
        assert f"{report.test_error:.4f}" in text
        assert "(vacuous)" in text
    assert both.details().to_latex().isascii()
    assert len(both.plot().axes[0].patches) == 6 + 4
    with pytest.raises(TypeError, match="must map names"):
        eq.table([report])


def test_a_qnode_without_a_certificate_gets_the_hold_out_bound_and_advice():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, w):
        qml.RY(w * x, 0)
        return qml.expval(qml.X(0))

    train, test = (
        eq.Dataset.from_inputs(x, x > 0) for x in np.linspace(-1, 1, 200).reshape(-1, 2).T
    )
    report = eq.compare_bounds(eq.from_qnode(circuit, {"w": 1.0}), train, test)
    assert report.holdout.risk == pytest.approx(1 - 0.05 ** (1 / 100))
    assert "quantise" in str(report.details())


@pytest.mark.parametrize("weights", [(1, 1), (1, 2)])
def test_only_a_qnode_that_is_invariant_as_a_whole_gets_the_equivariant_bounds(weights):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, w):
        for wire, weight in enumerate(weights):
            qml.RY(weight * x[wire], wire)
        qml.IsingXX(w, [0, 1])
        return qml.expval(qml.Z(0) + qml.Z(1))

    x = np.random.default_rng(0).uniform(0, np.pi, (200, 2))
    data = eq.Dataset.from_inputs(x, np.cos(x).sum(axis=1) > 0)
    rounded = eq.quantise(eq.from_qnode(circuit, {"w": 0.1}), data, tune=False)
    report = eq.compare_bounds(rounded, data, symmetry=eq.symmetric(2))
    moved = abs(rounded.outputs(x[:, ::-1]) - rounded.outputs(x)).max()
    assert report.invariance.error == pytest.approx(moved, abs=1e-12)
    assert report.certificate == eq.certify(rounded, data)
    is_invariant = weights == (1, 1)
    assert ("is not invariant" in str(report)) != is_invariant
    assert ("Theorem 6" in str(report.details())) == is_invariant
    assert set(report.layerwise_certificates) == {"ptm", *["equivariant"] * is_invariant}
    assert "unrounded" not in str(report.details())
