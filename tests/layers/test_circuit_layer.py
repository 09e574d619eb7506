import collections
import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import unitary_group

import equiqml as eq

WIDE = unitary_group.rvs(16, random_state=0)


def template(p):
    qml.StronglyEntanglingLayers(p.reshape(1, 3, 3), wires=["b", 0, 7])
    qml.Toffoli(["b", 7, 0])


def noisy(p):
    qml.Rot(*p[:3], wires=0)
    qml.AmplitudeDamping(p[3], 0)
    qml.IsingXY(p[4], [1, 0])
    qml.DepolarizingChannel(p[5], 1)
    qml.PauliError("XY", p[6], [0, 1])
    qml.CRY(p[7], [0, "fresh"])


def feed_forward(p):
    qml.RY(p[0], 0)
    qml.CRX(p[1], [0, "a"])
    first = qml.measure("a", reset=True)
    qml.RX(p[2], "a")
    second, third = qml.measure("a"), qml.measure(1)
    qml.cond(first == 0, qml.RY, qml.RX)(p[3], wires=0)
    qml.cond(first & ~second | third, qml.IsingZZ)(p[4], wires=[0, 1])
    qml.cond(second, qml.BitFlip)(p[5], wires=1)
    qml.CNOT(["a", 1])
    qml.cond(qml.pauli_measure("XY", [0, 1]), qml.RZ)(p[6], wires=0)


def wide(p):
    qml.StatePrep(p[:2] / qml.math.linalg.norm(p[:2]), wires=3)
    qml.QubitUnitary(WIDE, wires=[2, 0, 3, 1])
    qml.PauliRot(p[2], "XYIZ", wires=range(4))
    qml.DoubleExcitation(p[3], wires=[1, 0, 3, 2])
    qml.ctrl(qml.RY, [0, 1], control_values=[0, 1])(p[4], 2)
    qml.adjoint(qml.U3)(*p[5:8], wires=1)


def idle(p):
    qml.RX(p[0], "unseen")
    qml.Identity("blank")
    qml.RY(p[1], 1)
    qml.IntegerComparator(1, wires=[0, 1, 2])
    qml.IntegerComparator(3, wires=[1, 2, 0])


CIRCUITS = {
    "template": (template, [0, "b", 7], [7, 0]),
    "noisy": (noisy, [0, 1], [1, "fresh", 0]),
    "feed-forward": (feed_forward, [0, 1], [1, 0]),
    "wide": (wide, [0, 1, 2], [3, 0]),
    "idle": (idle, [0, 1, 2], ["blank", 2, 1]),
}
PARAMS = np.random.default_rng(0).uniform(0.1, 0.9, 9)


def build(name):
    qfunc, wires, keep = CIRCUITS[name]
    return eq.CircuitLayer(qfunc, PARAMS, wires=wires, keep=keep)


def hermitian(count, qubits, seed=1):
    matrices = np.random.default_rng(seed).normal(size=(count, 2**qubits, 2**qubits, 2)) @ [1, 1j]
    return matrices + matrices.conj().mT


def assert_is_its_channel(layer):
    qfunc = functools.partial(layer.qfunc, layer.params)
    channel = eq.Channel.from_pennylane(qfunc, layer.wires, layer.keep)
    effects, states = hermitian(2, layer.qubits_out), hermitian(3, layer.qubits_in)
    pulled = sum(k.conj().T @ effects @ k for k in channel.kraus)
    assert np.allclose(layer.channel().choi, channel.choi, atol=1e-12, rtol=0)
    assert np.allclose(layer.pull_back(effects), pulled, atol=1e-11, rtol=0)
    assert np.allclose(layer.push_forward(states), channel(states), atol=1e-11, rtol=0)
    assert layer.frobenius_sq() == pytest.approx((channel.ptm[1:] ** 2).sum(), abs=1e-11)
    if layer.program.unitary_wires:
        vectors = states[:, 0]
        expected = np.einsum("ni,kij,nj->nk", vectors.conj(), pulled, vectors).real
        assert np.allclose(
            layer.vector_expectations(effects, vectors), expected, atol=1e-10, rtol=0
        )


def assert_gradient_is_right(function, point, jit=True):
    step = 1e-6
    expected = [
        (function(point + shift) - function(point - shift)) / (2 * step)
        for shift in step * np.eye(len(point))
    ]
    with jax.enable_x64(True):
        gradient = (jax.jit(jax.grad(function)) if jit else jax.grad(function))(point)
    assert np.allclose(gradient, expected, atol=1e-7, rtol=0)


def score(layer):
    effect, weights = hermitian(1, layer.qubits_out), hermitian(1, layer.qubits_in, seed=2)
    return lambda p: (layer._with_params(p).pull_back(effect) * weights).real.sum()


@pytest.mark.parametrize("name", CIRCUITS)
def test_every_route_gives_the_circuits_channel(name):
    assert_is_its_channel(build(name))


@given(st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore:.*Check the.* labels")
def test_random_circuits_give_their_channel(seed):
    def qfunc(params):
        rng, outcomes = np.random.default_rng(seed), []
        for p in params:
            a, b, c = rng.permutation(4)[:3].tolist()
            gate = [
                functools.partial(qml.Rot, p, 1, 2, a),
                functools.partial(qml.CRot, 2, p, 1, [a, b]),
                functools.partial(qml.IsingXY, 3 * p, [a, b]),
                functools.partial(qml.CSWAP, [a, b, c]),
                functools.partial(qml.AmplitudeDamping, p, a),
            ][rng.integers(4 + seed % 2)]
            qml.cond(outcomes[-1], gate)() if outcomes and rng.random() < 0.3 else gate()
            if rng.random() < 0.1:
                outcomes.append(qml.measure(b, reset=bool(rng.integers(2))))

    rng = np.random.default_rng(seed)
    wires, keep = (rng.permutation(4)[: rng.integers(1, 4)] for _ in range(2))
    assert_is_its_channel(eq.CircuitLayer(qfunc, rng.random(12), wires=wires, keep=keep))


def test_agrees_with_default_mixed():
    state = unitary_group.rvs(4, random_state=1)[0]

    @qml.qnode(qml.device("default.mixed"))
    def simulate():
        qml.StatePrep(state, wires=[0, 1])
        noisy(PARAMS)
        return qml.probs([1, "fresh", 0])

    assert np.allclose(eq.Model([build("noisy")]).probabilities([state])[0], simulate(), atol=1e-12)


@pytest.mark.parametrize("name", ["noisy", "feed-forward", "wide"])
def test_gradients_match_finite_differences(name):
    assert_gradient_is_right(score(build(name)), PARAMS)


def test_gradients_of_the_other_routes():
    layer, vectors = build("template"), hermitian(1, 3)[0, :2] / 4

    def everything(p):
        moved = layer._with_params(p)
        parts = (moved.to_choi().imag, moved.vector_expectations(hermitian(1, 2), vectors))
        return sum((part**3).sum() for part in parts) + moved.frobenius_sq()

    assert_gradient_is_right(everything, PARAMS)


def test_gradient_at_a_repeated_eigenvalue():
    def evolve(p):
        qml.evolve(p[0] * qml.X(0) @ qml.X(1) + p[1] * qml.Z(0), 0.7)

    assert_gradient_is_right(score(eq.CircuitLayer(evolve, np.zeros(2), [0, 1])), np.zeros(2))


def test_trainable_kraus_operators_under_grad_alone():
    def qfunc(p):
        qml.QubitChannel([jnp.cos(p[0]) * np.eye(2), jnp.sin(p[0]) * np.eye(2)[::-1]], 0)

    assert_gradient_is_right(score(eq.CircuitLayer(qfunc, [0.3], [0])), np.array([0.3]), jit=False)


def test_gradient_where_a_reset_leaves_outcomes_impossible():
    def qfunc(p):
        qml.CRY(p[0], [0, 1])
        qml.measure(0, reset=True)

    def probability(p):
        return eq.Model([eq.CircuitLayer(qfunc, p, [0, 1])]).probabilities(np.eye(4)[2:3])[0, 1]

    assert_gradient_is_right(probability, np.array([0.4]))


def test_gradient_at_the_edge_of_a_probability():
    layer = eq.CircuitLayer(lambda p: qml.GeneralizedAmplitudeDamping(p, 0.0, 0), 0.0, [0])
    excited = np.diag([0.0, 1.0])[None]
    assert jax.grad(lambda m: m.pull_back(excited)[0, 1, 1].real)(layer).params == pytest.approx(-1)


def test_ten_wires_agree_with_default_qubit():
    def qfunc(p):
        qml.SimplifiedTwoDesign(p[0], p[1], wires=range(10))

    rng = np.random.default_rng(0)
    layer = eq.CircuitLayer(qfunc, (rng.random(10), rng.random((2, 9, 2))), range(10), keep=[4])
    state = rng.normal(size=1024) / 32
    state /= np.linalg.norm(state)

    @qml.qnode(qml.device("default.qubit"))
    def simulate():
        qml.StatePrep(state, wires=range(10))
        qfunc(layer.params)
        return qml.expval(qml.Z(4))

    z = np.diag([1, -1])[None]
    assert state @ layer.pull_back(z)[0] @ state == pytest.approx(simulate(), abs=1e-12)
    assert layer.vector_expectations(z, state[None]).item() == pytest.approx(simulate(), abs=1e-12)
    assert layer.frobenius_sq() == pytest.approx(2048 - 512)


def test_parameters_are_copied_float64_leaves():
    weights = np.ones(2, np.float32)
    layer = eq.CircuitLayer(lambda p: qml.RX(p["w"][0], 0), {"w": weights, "n": [[1], [2]]}, [0])
    weights[0] = 5
    assert [(leaf.dtype, leaf.shape) for leaf in jax.tree.leaves(layer)] == [
        (np.float64, (2, 1)),
        (np.float64, (2,)),
    ]
    assert layer.params["w"][0] == 1
    assert layer.pull_back(np.eye(2, dtype=np.float32)[None]).dtype == np.complex128


def test_vmap_over_parameters():
    layer = eq.CircuitLayer(lambda p: qml.RX(p, 0), 0.0, [0])
    angles = np.array([0.2, 1.3])
    pulled = jax.vmap(lambda p: layer._with_params(p).pull_back(np.diag([1, -1])[None]))(angles)
    assert np.allclose(pulled[:, 0, 0, 0], np.cos(angles), atol=1e-6)


def test_a_layer_leaves_an_open_recording_alone():
    with qml.queuing.AnnotatedQueue() as queue:
        build("feed-forward").channel()
    assert not queue


@pytest.mark.parametrize(
    ("qfunc", "params", "error", "message"),
    [
        (lambda p: qml.measure(0, postselect=1), 0.1, ValueError, "postselection"),
        (lambda p: qml.BitFlip(p, 0), 1.5, ValueError, "interval"),
        (lambda p: qml.QubitUnitary(p, 0), 2 * np.eye(2), ValueError, "trace preserving"),
        (lambda p: qml.RX(p, 0), 1j, TypeError, "real numbers"),
        (lambda p: qml.RX(p, 0), "one", TypeError, "real numbers"),
        (lambda p: qml.RX(p, 0), np.nan, ValueError, "NaN"),
        (lambda p: qml.RX(p, 0), [1.0, 2.0], ValueError, "broadcasts"),
        (lambda p: qml.RX(np.random.default_rng().random(), 0), 0.1, ValueError, "each call"),
        (lambda p: qml.RX(p[1], 0), [0.1], ValueError, "reads more"),
        (lambda p: qml.RX(qml.measure(1) * p, 0), 0.1, ValueError, "cond"),
        ("RX", 0.1, TypeError, "qfunc"),
    ],
)
def test_what_is_no_channel_is_refused(qfunc, params, error, message):
    with pytest.raises(error, match=message):
        eq.CircuitLayer(qfunc, params, wires=[0])


def test_a_function_that_jax_cannot_trace_gets_the_remedy():
    layer = eq.CircuitLayer(lambda p: qml.RX(np.sin(p), 0), 0.1, [0])
    with pytest.raises(TypeError, match=r"jax\.numpy"):
        jax.jit(lambda m: m.frobenius_sq())(layer)


def test_invalid_kraus_operators_are_nan_under_jit():
    layer = eq.CircuitLayer(lambda p: qml.QubitChannel([p * jnp.eye(2)], 0), 1.0, [0])
    doubled = eqx.tree_at(lambda m: m.params, layer, np.array(2.0))
    with jax.debug_nans(False):
        assert np.isnan(jax.jit(lambda m: m.push_forward(np.eye(2)[None]))(doubled)).all()


def test_too_many_wires_are_refused_before_memory_is_taken():
    layer = eq.CircuitLayer(lambda p: qml.RX(p, 0), 0.1, range(20), keep=[0])
    for call in (layer.channel, lambda: layer.pull_back(np.eye(2)[None])):
        with pytest.raises(eq.TooLargeError):
            call()


def test_a_gradient_past_the_limit_is_refused_but_the_value_is_not():
    def ladder(p):
        for step in range(200):
            qml.IsingXX(p, [step % 12, (step + 1) % 12])

    def value(layer):
        return layer.pull_back(np.diag([1.0, -1.0])[None]).real.sum()

    layer = eq.CircuitLayer(ladder, 0.3, range(12), keep=[8])
    assert jax.eval_shape(value, layer).shape == ()
    with pytest.raises(eq.TooLargeError, match="gradient would need"):
        jax.eval_shape(jax.grad(value), layer)


def leaky(p):
    qml.RY(p[0], 0)
    qml.BitFlip(p[1], 0)
    qml.AmplitudeDamping(5 * p[2] ** 3, 0)
    qml.ResetError(p[3], p[4], 0)


def test_probabilities_out_of_range_are_refused_until_settled():
    layer = eq.CircuitLayer(leaky, np.full(5, 0.1), [0])
    strayed = layer._with_params(np.array([7.0, -0.2, 0.9, 0.3, 0.8]))
    with pytest.raises(ValueError, match="interval"):
        strayed.frobenius_sq()
    with jax.enable_x64(True):
        trained = jax.jit(lambda m: m.to_choi())(strayed)
    settled = strayed.with_valid_parameters()
    assert settled.params[0] == 7
    assert np.allclose(settled.to_choi(), trained, atol=1e-6)
    assert layer.with_valid_parameters() is layer


def test_trained_noise_stays_a_probability_and_is_certified():
    layer = eq.CircuitLayer(lambda p: qml.BitFlip(p, 0), 0.3, [0])
    data = eq.Dataset(np.eye(2)[[0, 1] * 100], [0, 1] * 100)
    model = eq.fit(eq.Model([layer]), data, "cross_entropy", steps=60)
    assert 0 <= model.layers[0].params < 1e-9
    assert eq.certify(model, data).risk < 0.2
    with pytest.raises(ValueError, match="BitFlip"):
        eq.certify(jax.tree.map(lambda p: p - 0.1, model), data)


def test_a_qnode_serves_as_its_quantum_function():
    @qml.qnode(qml.device("default.mixed"))
    def node(p):
        noisy(p)
        return qml.probs(0)

    layer = eq.CircuitLayer(node, PARAMS, *CIRCUITS["noisy"][1:])
    assert np.array_equal(layer.to_choi(), build("noisy").to_choi())


def test_redrawn_parameters_are_valid_and_owe_nothing_to_the_old():
    first, second = (
        eq.CircuitLayer(leaky, np.full(5, p), [0]).with_fresh_parameters(np.random.default_rng(0))
        for p in (0.1, 0.2)
    )
    assert np.array_equal(first.params, second.params)
    assert_is_its_channel(first)
    fixed = eq.CircuitLayer(lambda p: qml.QubitUnitary(p, 0), np.eye(2), [0])
    with pytest.raises(ValueError, match="no valid channel"):
        fixed.with_fresh_parameters(np.random.default_rng(0))


def test_record_takes_the_function_again_and_checks_it():
    def qfunc(p, error=0.0):
        qml.CRX(p["angles"].first + error, [("q", 0), 1])
        qml.BitFlip(p["noise"][0], 1)

    angles = collections.namedtuple("Angles", "first")(0.4)
    layer = eq.CircuitLayer(qfunc, {"angles": angles, "noise": [0.1]}, [("q", 0), 1], keep=[1])
    record = layer.to_record()
    loaded = eq.CircuitLayer.from_record(record, iter([qfunc]))
    assert np.array_equal(loaded.to_choi(), layer.to_choi())
    with pytest.raises(ValueError, match="Pass the function"):
        eq.CircuitLayer.from_record(record, iter([]))
    with pytest.raises(ValueError, match=r"differ by \d.*e-0[67]"):
        eq.CircuitLayer.from_record(record, iter([functools.partial(qfunc, error=1e-6)]))
