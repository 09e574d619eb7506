"""Drawn circuits, inputs and weights: outputs, gradients and exports are PennyLane's."""

import jax
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

pytestmark = pytest.mark.filterwarnings("ignore:.*slower")
WIRES, WEIGHTS, ROWS = [2, "a", 0], 4, 5

# How samples are drawn, and the angles that a circuit makes of a sample and the weights.
INPUTS = {
    "real": (
        lambda rng: rng.uniform(-4, 4, (ROWS, 2)),
        [lambda x, w: w[0] * x[0] + w[1], lambda x, w: np.tanh(x @ w[2:]), lambda x, w: x[1]],
    ),
    "scalar": (lambda rng: rng.normal(size=ROWS).astype(np.float32), [lambda x, w: w[0] * x**2]),
    "matrix": (
        lambda rng: rng.normal(size=(ROWS, 2, 2)),
        [lambda x, w: (x.T @ w[:2])[0], lambda x, w: x[0, 1] if x[0, 0] > 0 else w[3]],
    ),
    "complex": (
        lambda rng: rng.normal(size=(ROWS, 2, 2)) @ [1, 1j],
        [lambda x, w: w[0] * np.abs(x[0]), lambda x, w: w[1] * np.imag(x)[1] - x[0].real],
    ),
    "whole": (
        lambda rng: rng.integers(-3, 4, (ROWS, 2)),
        [lambda x, w: w[x[0]], lambda x, w: w[1] * (x[1] // 2 + x[0] % 3)],
    ),
    "boolean": (
        lambda rng: rng.random((ROWS, WEIGHTS)) < 0.5,
        [lambda x, w: w[0] * (x[0] + x[1]), lambda x, w: w[2] * ~x[2]],
    ),
}
GATES = [
    lambda t, a, b, c: qml.Rot(t, 0.3, -t, a),
    lambda t, a, b, c: qml.CRY(t, [a, b]),
    lambda t, a, b, c: qml.adjoint(qml.IsingXY(t, [a, c])),
    lambda t, a, b, c: qml.PauliRot(t, "XYZ", [a, b, c]),
    lambda t, a, b, c: qml.ctrl(qml.RX(t, c), [a, b], control_values=[0, 1]),
    lambda t, a, b, c: qml.pow(qml.CPhase(4.0, [a, b]), 0.5),
    lambda t, a, b, c: qml.pow(qml.RY(t, a), 2),
    lambda t, a, b, c: qml.Barrier([c, b]),
    lambda t, a, b, c: qml.BasicEntanglerLayers([[t, 1.0, t]], [a, b, c]),
]
MEASUREMENTS = [
    lambda a, b, c: qml.expval(2 * qml.X(a) + 0.5 * qml.Z(b) @ qml.Y(c) - qml.I(a)),
    lambda a, b, c: qml.probs([c, a]),
    lambda a, b, c: qml.probs(),
    lambda a, b, c: [qml.expval(qml.Y(b)), qml.expval(qml.Z(a))],
]


def drawn(kind, seed):
    rng = np.random.default_rng([seed, list(INPUTS).index(kind)])
    draw, angles = INPUTS[kind]
    angles = [*angles, lambda x, w: w[3] - w[2]]

    def wires():
        return [WIRES[i] for i in rng.permutation(3)]

    steps = [
        (GATES[i], angles[k % len(angles)], wires()) for k, i in enumerate(rng.permutation(9)[:6])
    ]
    measure, read = MEASUREMENTS[rng.integers(4)], wires()

    def circuit(x, w):
        for wire, angle in zip(read, angles * 2, strict=False):
            qml.RY(angle(x, w) + 1, wire)
        for gate, angle, on in steps:
            gate(angle(x, w), *on)
        return measure(*read)

    name, listed = rng.choice(["default.qubit", "default.mixed"]), rng.random() < 0.5
    node = qml.QNode(circuit, qml.device(name, wires=WIRES if listed else None))
    return node, draw(rng), rng.uniform(-6, 6, WEIGHTS), rng


@pytest.mark.parametrize("seed", [0])
@pytest.mark.parametrize("kind", INPUTS)
def test_outputs_gradients_and_exports(kind, seed):
    node, inputs, weights, rng = drawn(kind, seed)
    exact = inputs.astype(float) if inputs.dtype == np.float32 else inputs

    def expected(w, xs):
        return np.array([np.ravel(node(x, w)) for x in xs])

    start = eq.from_qnode(node, {"w": np.zeros(WEIGHTS)})
    start.outputs(inputs)
    model, values = start.with_fields(params={"w": weights}), expected(weights, exact)
    np.testing.assert_allclose(model.outputs(inputs).reshape(ROWS, -1), values, atol=1e-9)

    is_real, mix = exact.dtype == float, rng.normal(size=values.shape)

    def total(w, xs):
        return (start.with_fields(params={"w": w}).outputs(xs).reshape(ROWS, -1) * mix).sum()

    with jax.enable_x64(True):
        slopes = jax.device_get(jax.jit(jax.grad(total, (0, 1)[: 1 + is_real]))(weights, exact))
    ways = [1e-6 * rng.normal(size=slope.shape) for slope in slopes]
    up, down = (
        (expected(weights + s * ways[0], exact + s * ways[1] if is_real else exact) * mix).sum()
        for s in (1, -1)
    )
    assert sum(map(np.vdot, slopes, ways)) == pytest.approx((up - down) / 2, abs=1e-12)

    circuit = eq.to_pennylane(model, "gates", input=inputs[0])
    exported = qml.QNode(
        lambda: (circuit(), qml.probs(circuit.output_wires))[1], qml.device("default.qubit")
    )
    np.testing.assert_allclose(exported() @ circuit.outcome_values, values[0], atol=1e-7)


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_layers_and_exports_drop_barriers_and_take_roots_as_the_device_does(device):
    @qml.qnode(qml.device(device))
    def node(x, w):
        qml.Barrier([5, "b", "a"])
        qml.RY(x, "a")
        qml.RY(w, "b")
        qml.pow(qml.CPhase(4.0, ["a", "b"]), 0.5)
        qml.RX(w, "b")
        return qml.probs()

    model, inputs = eq.from_qnode(node, {"w": 0.8}), np.array([0.4, 2.0])
    expected = np.array([node(x, 0.8) for x in inputs])
    circuit = eq.to_pennylane(model, "gates", input=inputs[0])
    exported = qml.QNode(
        lambda: (circuit(), qml.probs(circuit.output_wires))[1], qml.device("default.qubit")
    )
    np.testing.assert_allclose(exported() @ circuit.outcome_values, expected[0], atol=1e-7)
    data = eq.Dataset.from_inputs(inputs, [0, 3])
    layers, _ = model.layered(data)
    np.testing.assert_allclose(layers.probabilities(model.layer_inputs(data)), expected, atol=1e-9)
