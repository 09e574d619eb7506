"""QNodes as people write them, against PennyLane's own results."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as pnp

from equiqml.engine import QNodeProgram

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
HERMITIAN = np.array([[1, 2 - 1j], [2 + 1j, -3]])


def draw(*shape):
    return RNG.uniform(0.1, 0.9, shape)


def reuploading(w, x):
    for row in w:
        qml.Rot(*x, 0.0, wires=0)
        qml.Rot(*row, wires=0)
    return qml.expval(qml.Hermitian(HERMITIAN, 0))


def graph(adjacency, /, betas, scale=2.0, *, gamma):
    for beta in betas:
        for i in range(3):
            qml.RX(beta, f"q{i}")
            for j in range(i):
                qml.IsingZZ(scale * gamma * adjacency[i, j], [f"q{i}", f"q{j}"])
    return qml.expval(qml.Z("q0") + 0.5 * qml.Y("q1") @ qml.Z("q2") - 2 * qml.I())


def with_numpy(p, x):
    qml.RY(np.arccos(x[0] ** 2) / np.linalg.norm(x), 0)
    qml.RX(pnp.tanh(p["a"] @ x) - np.pi, 1)
    qml.adjoint(qml.CRY(pnp.sum(p["b"][0] * pnp.array([1.0, -2.0])), [0, 1]))
    qml.RZ((-p["b"][1]) ** 2, 0)
    return [qml.expval(qml.X(0)), qml.expval(qml.Projector([0, 1], [1, 0]))]


def with_jax(w, x):
    qml.AngleEmbedding(jnp.sin(x.at[0].set(1.0)) * w[0], wires=[1, 0], rotation="Y")
    qml.CRX(jnp.exp(w[1, 0]), [0, 1])
    return qml.probs()


def amplitudes(w, x):
    qml.AmplitudeEmbedding(x, wires=[2, 0, 1], normalize=True, pad_with=0.3)
    qml.StronglyEntanglingLayers(w, wires=range(3))
    return qml.probs([2, 0])


def bits(w, x):
    qml.BasisState(x, wires=[0, 1])
    qml.ArbitraryUnitary(w, wires=[0, 1])
    return qml.expval(qml.Z(0))


def noisy(w, x=None):
    qml.IQPEmbedding(x, wires=[0, 1])
    qml.DepolarizingChannel(w[0], 0)
    qml.AmplitudeDamping(x[0], 1)
    qml.CRY(w[1], [0, 1])
    return qml.expval(qml.Hamiltonian([0.3, -1.2], [qml.X(0), qml.X(0) @ qml.Y(1)]))


def pooled(w, x):
    qml.RY(x, 0)
    qml.RX(w[0], 0)
    qml.cond(qml.measure(0), qml.RY)(w[1], 1)
    return qml.expval(qml.Z(1))


def branching(w, x):
    (qml.RX if x[0] > 0.5 else qml.RY)(w[0] * x[1], 0)
    return qml.expval(qml.Y(0)), qml.expval(qml.X(0))


def branching_with_jax(w, x):
    qml.RX(jnp.sin(w[0]) if x[0] > 0.5 else w[0], 0)
    return qml.expval(qml.Y(0))


def with_math(w, x):
    qml.RX(math.sin(w[0]) + x[0], 0)
    return qml.var(qml.Y(0))


def qnode(function, device="default.qubit", **options):
    return qml.QNode(function, qml.device(device), **options)


SAMPLES = np.array([[0.2, 0.7], [0.8, 0.4], [0.6, 0.1]])
TRACED = {
    "reuploading": (qnode(reuploading, interface="autograd"), {"w": draw(2, 3)}, SAMPLES),
    "graph": (qnode(graph), {"gamma": draw(), "betas": draw(2)}, draw(3, 3, 3)),
    "numpy": (qnode(with_numpy), {"p": {"a": draw(2), "b": [draw(2), draw()]}}, SAMPLES),
    "jax": (qnode(with_jax, interface="jax"), {"w": draw(2, 2)}, SAMPLES),
    "amplitudes": (qnode(amplitudes, interface="torch"), {"w": draw(1, 3, 3)}, draw(3, 5)),
    "bits": (qnode(bits), {"w": draw(15)}, np.array([[0, 0], [1, 0], [1, 1]])),
    "noisy": (qnode(noisy, "default.mixed"), {"w": draw(2)}, SAMPLES),
    "pooled": (qml.transforms.merge_rotations(qnode(pooled)), {"w": draw(2)}, draw(3)),
}


def expected(node, params, inputs):
    node = node.update(interface="auto")
    with jax.enable_x64(True):
        if node.func is graph:
            return np.array([[node(x, **params)] for x in inputs])
        inputs = jnp.asarray(inputs) if node.func is with_jax else inputs
        return np.array([np.ravel(node(x=x, **params)) for x in inputs])


def check_values_and_slope(node, params, inputs):
    program = QNodeProgram(node, params)
    np.testing.assert_allclose(
        program.outputs(params, inputs), expected(node, params, inputs), atol=1e-11
    )
    way = jax.tree.map(lambda leaf: np.cos(7 * leaf), params)
    up, down = (
        np.sin(expected(node, jax.tree.map(lambda p, d, s=s: p + s * d, params, way), inputs)).sum()
        for s in (1e-5, -1e-5)
    )
    with jax.enable_x64(True):
        slope = jax.jit(jax.grad(lambda p, x: jnp.sin(program.outputs(p, x)).sum()))(params, inputs)
    along = sum(jax.tree.leaves(jax.tree.map(np.vdot, jax.device_get(slope), way)))
    assert along == pytest.approx((up - down) / 2e-5, abs=1e-6)


@pytest.mark.parametrize("name", TRACED)
def test_traced_without_a_note(name):
    check_values_and_slope(*TRACED[name])


@pytest.mark.parametrize("function", [branching, branching_with_jax, with_math])
def test_what_cannot_be_traced_still_trains(function):
    with pytest.warns(UserWarning, match="slower") as notes:
        check_values_and_slope(qnode(function), {"w": draw(1)}, SAMPLES)
    assert len(notes) == 1


def test_a_transform_that_changes_the_result_is_honoured():
    @qml.transform
    def doubled(tape):
        return [tape], lambda results: 2 * results[0]

    check_values_and_slope(doubled(qnode(pooled)), {"w": draw(2)}, draw(2))


def test_samples_that_pennylane_refuses_are_refused():
    def lookup(w, x):
        qml.RX(w[x], 0)
        return qml.expval(qml.Z(0))

    with pytest.raises(ValueError, match=r"row 2 .*IndexError"):
        QNodeProgram(qnode(lookup), ["w"]).outputs({"w": draw(2)}, np.array([0, 1, 2]))
    with pytest.raises(ValueError, match="0s and 1s"):
        QNodeProgram(qnode(bits), ["w"]).outputs({"w": draw(15)}, np.array([[1, 1], [1, -1]]))


def test_a_changed_variable_does_not_change_the_model_in_silence():
    def scaled(w, x):
        qml.RX(scale * w * x, 0)
        return qml.expval(qml.Z(0))

    scale, node, params = 1, qnode(scaled), {"w": np.array(0.5)}
    program = QNodeProgram(node, params)
    assert program.outputs(params, [1.0]) == pytest.approx(np.cos(0.5))
    scale = 2
    with pytest.warns(UserWarning, match="keeps the gates"):
        assert program.outputs(params, [1.0, 1.0]) == pytest.approx(np.cos(0.5))
    with pytest.raises(ValueError, match="has changed"):
        program.tape(params, 1.0)
    assert QNodeProgram(node, params).outputs(params, [1.0]) == pytest.approx(np.cos(1))


def test_arguments_that_leave_no_single_sample_are_refused():
    with pytest.raises(ValueError, match=r"leaves \['adjacency', 'gamma'\]"):
        QNodeProgram(qnode(graph), ["betas"])
    with pytest.raises(ValueError, match=r"names \['weights'\]"):
        QNodeProgram(qnode(bits), ["weights"])


@pytest.mark.parametrize("name", ["amplitudes", "bits", "pooled"])
def test_the_two_parts_make_up_the_qnode(name):
    node, params, inputs = TRACED[name]
    (encode,), (trained,), _, measurements, _ = QNodeProgram(node, params).split(params, inputs[0])
    other = jax.tree.map(np.cos, params)

    def joined():
        encode(inputs[1])
        trained(other)
        return qml.apply(measurements[0])

    np.testing.assert_allclose(np.ravel(qnode(joined)()), expected(node, other, inputs[1:2])[0])


@pytest.mark.parametrize(("name", "why"), [("graph", "both")])
def test_a_mixed_circuit_says_why_it_has_no_parts(name, why):
    node, params, inputs = TRACED[name]
    assert why in QNodeProgram(node, params).split(params, inputs[0])
