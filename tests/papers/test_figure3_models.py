"""The compiled fast path, against reference values, the ordinary Model and PennyLane."""

import json
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.datasets._cluster import cluster_phase, cluster_states
from equiqml.papers.figure3._fast_path import fast_path
from equiqml.papers.figure3._models import indexed_model, measured_model, with_parameters
from equiqml.papers.figure3._run import train_once
from equiqml.papers.figure3._settings import ARCHITECTURES, MODES, Points, draw_run

CASES = json.loads((Path(__file__).parent / "figure3_cases.json").read_text())


def flat(architecture, named):
    return np.concatenate([np.ravel(named[name]) for name in ARCHITECTURES[architecture].shapes])


def squared_loss(probabilities, labels):
    return ((1 - probabilities[np.arange(len(labels)), labels]) ** 2).mean()


def conv(p, a, b):
    qml.Rot(*p[0:3], a)
    qml.Rot(*p[3:6], b)
    qml.CNOT([b, a])
    qml.RZ(p[6], a)
    qml.RY(p[7], b)
    qml.CNOT([a, b])
    qml.RY(p[8], b)
    qml.CNOT([b, a])
    qml.Rot(*p[9:12], a)
    qml.Rot(*p[12:15], b)


def dyn(p, wire):
    turn = qml.Rot.compute_matrix(-p[2], 2 * p[1], p[2])
    qml.QubitChannel([np.cos(p[0] / 2) * np.eye(2), np.sin(p[0] / 2) * turn], wire)


@qml.qnode(qml.device("default.mixed", wires=6))
def simulated(architecture, p, states):
    qml.StatePrep(states, range(6))
    if architecture == "dynamic-pqc":
        for turn, wire in np.ndindex(2, 6):
            dyn(p["dyn"][turn, wire], wire)
        for a in (0, 2, 4, 1, 3):
            conv(p["conv"], a, a + 1)
        return qml.probs([2, 3])
    for a in (0, 2, 4, 1, 3, 5):
        conv(p["conv"][0], a, (a + 1) % 6)
    for wire in range(6):
        dyn(p["dyn1"][wire], wire)
    for a in (0, 2, 4):
        qml.CRot(*p["pool"][0], [a + 1, a])
    for a in (0, 2, 4):
        conv(p["conv"][1], a, (a + 2) % 6)
    for turn, i in np.ndindex(2, 3):
        dyn(p["dyn2"][turn, i], 2 * i)
    for a in (0, 2):
        qml.CRot(*p["pool"][1], [4, a])
    return qml.probs([0, 2])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("mode", MODES)
def test_reference_values(architecture, mode):
    case, strength = CASES[architecture][mode], CASES[architecture]["lambda"]
    path, start = (
        fast_path(architecture, mode),
        flat(architecture, CASES[architecture]["parameters"]),
    )
    points = Points(np.array(case["points"]), np.array(case["labels"]))

    def check(found, expected):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)

    value, gradient = path.value_and_gradient(start, strength, points)
    check(value, case["loss"] + strength * case["regulariser"])
    check(gradient, flat(architecture, case["gradient"]))
    check(path.probabilities(start, points.couplings), case["probabilities"])
    for steps, expected in ((0, case), (10, case["after_10_steps"])):
        parameters = path.train(start, strength, points, steps)
        model = with_parameters(measured_model(architecture, mode), parameters)
        term = eq.complexity(model, ARCHITECTURES[architecture].formalism)
        loss = squared_loss(path.probabilities(parameters, points.couplings), points.labels)
        check([loss, term.value], [expected["loss"], expected["complexity"]])
    if mode == "described":
        check(cluster_phase(points.couplings), points.labels)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_fast_path_the_model_and_pennylane_agree(architecture):
    spec, path = ARCHITECTURES[architecture], fast_path(architecture, "described")
    start, direction = np.random.default_rng(1).uniform(-3, 3, (2, spec.parameter_count))
    points = draw_run(architecture, "described", 1).train
    states = cluster_states(points.couplings)

    def objective(parameters):
        model = with_parameters(indexed_model(architecture), parameters)
        term = eq.complexity(model, spec.formalism)
        regulariser = term.beta if architecture == "qcnn" else term.value
        return squared_loss(model.probabilities(states), points.labels) + 0.3 * regulariser

    def pennylane_loss(step):
        probabilities = simulated(architecture, spec.named(start + step * direction), states)
        return squared_loss(probabilities, points.labels)

    # Differences check the whole gradient along a random direction, and need no compilation.
    for strength, along in ((0.3, lambda h: objective(start + h * direction)), (0, pennylane_loss)):
        value, gradient = path.value_and_gradient(start, strength, points)
        assert value == pytest.approx(along(0), rel=1e-10)
        assert gradient @ direction == pytest.approx((along(1e-7) - along(-1e-7)) / 2e-7, abs=1e-7)


@pytest.mark.parametrize(
    ("architecture", "seed", "steps", "expected", "tolerance"),
    [
        (
            "dynamic-pqc",
            8404,
            0,
            [0.794175605929, 0.606966989633, 0.619768553293, 0.814897138537],
            1e-10,
        ),
        (
            "dynamic-pqc",
            8404,
            200,
            [0.794175605929, 0.44202082164, 0.547125246794, 0.131638187174],
            1e-10,
        ),
        ("qcnn", 572, 0, [11.9768682806, 0.53052177214, 0.543491245605, 614.186820442], 1e-10),
        # The kinks in β amplify rounding.
        ("qcnn", 572, 200, [11.9768682806, 0.4903, 0.5333, 33.99], 5e-3),
    ],
)
def test_runs_of_the_paper_replay(architecture, seed, steps, expected, tolerance):
    row = train_once(seed, architecture=architecture, mode="published", steps=steps)
    found = [row[name] for name in ("lambda", "train_loss", "test_loss", "complexity")]
    assert found == pytest.approx(expected, rel=tolerance)


def test_figure_f1_divides_each_norm_by_the_layers_dimensions():
    row = train_once(572, architecture="qcnn", mode="published", steps=0)
    model = with_parameters(indexed_model("qcnn"), draw_run("qcnn", "published", 572).parameters)
    first, second = (eq.complexity(eq.Model([x]), "ptm").frobenius_sq for x in model.layers)
    assert row["rescaled_complexity"] == pytest.approx(
        row["beta"] * np.sqrt(first / 512 + second / 32)
    )
