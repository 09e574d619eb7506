"""QNodes at finite shots and under noise, against PennyLane and closed forms."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from scipy.stats import binom

import equiqml as eq
from tests.circuits.qiskit_oracle import outcome_probabilities

DAMPING = qml.NoiseModel(
    {qml.noise.op_eq(qml.RY): qml.noise.partial_wires(qml.AmplitudeDamping, 0.3)}
)


def turned(x, w):
    qml.RY(x + w, 0)
    return qml.expval(qml.Z(0))


def model_of(function=turned, device="default.qubit", **options):
    return eq.from_qnode(qml.QNode(function, qml.device(device), **options), {"w": 0.0})


def angles(count, seed):
    """⟨Z⟩ is ∓0.2, up to a jitter that keeps the rows apart."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=count)
    heights = 0.4 * labels - 0.2 + rng.uniform(-1e-3, 1e-3, count)
    return eq.Dataset.from_inputs(np.arccos(heights), labels)


DATA, TEST = angles(200, 0), angles(200, 1)


def test_a_qnode_is_bounded_at_the_shots_that_it_was_written_with():
    risk, rounded = binom.cdf(4, 9, 0.6), eq.quantise(model_of(shots=9), DATA, tune=False)
    certificate, bound = eq.certify(rounded, DATA), eq.holdout_bound(rounded, TEST)
    assert risk < bound.risk < risk + 0.13
    assert risk < certificate.risk < risk + 0.25
    assert "at 9 shots" in str(certificate)
    assert "at 9 shots" in str(bound)
    exact = eq.quantise(model_of(), DATA, tune=False)
    assert eq.certify(exact, DATA).training_loss == 0
    assert eq.certify(exact, DATA, shots=9) == certificate
    assert eq.compare_bounds(rounded, DATA).certificate == certificate


def test_noise_acts_on_the_qnodes_own_gates():
    data, model = DATA[:40], model_of(device="default.mixed")
    noisy = qml.add_noise(qml.QNode(turned, qml.device("default.mixed")), DAMPING)
    wrong = (noisy(data.inputs.values(), 0.0) > 0) != data.labels
    assert eq.holdout_bound(model, data, noise=DAMPING).errors == wrong.sum() > 10
    certificate = eq.certify(eq.quantise(model, data, tune=False), data, noise=DAMPING)
    assert certificate.training_loss == wrong.mean()
    assert "under the given noise" in str(certificate)
    for_sx = qml.NoiseModel({qml.noise.op_eq(qml.SX): qml.noise.partial_wires(qml.BitFlip, 0.1)})
    with pytest.raises(ValueError, match="none for RY"):
        eq.holdout_bound(model, data, noise=for_sx)
    with pytest.raises(ValueError, match=r"certify\(quantise\(model, data\), data, shots=100\)"):
        eq.certify(model, data, shots=9)


def test_the_shots_of_real_targets_add_their_variance():
    x = np.random.default_rng(0).uniform(1, 2, 200)
    bound = eq.holdout_bound(
        model_of(), eq.Dataset.from_inputs(x, targets=np.cos(x)), scale=2, shots=5
    )
    assert bound.errors == pytest.approx((np.sin(x) ** 2 / 5 / 4).sum(), rel=0.25)


def test_a_function_around_a_qnode_takes_shots():
    qnode = qml.QNode(turned, qml.device("default.qubit"))
    model = eq.from_qnode(lambda x, w: qnode(x, w) ** 3, {"w": 0.0})
    assert eq.holdout_bound(model, TEST, shots=1).errors == pytest.approx(80, abs=21)


def test_a_derivative_is_measured_by_shifted_circuits_with_their_own_shots():
    qnode = qml.QNode(turned, qml.device("default.qubit"))
    model = eq.from_qnode(lambda x, w: jax.grad(qnode)(x, w), {"w": 0.0})
    x = np.random.default_rng(0).uniform(0.1, 0.3, 150)
    bound = eq.holdout_bound(model, eq.Dataset.from_inputs(x, targets=-np.sin(x)), scale=2, shots=1)
    # Half the difference of two signs, each with the variance cos² x.
    assert bound.errors == pytest.approx((np.cos(x) ** 2 / 2 / 4).sum(), rel=0.25)


@pytest.mark.parametrize("derivative", [jax.grad, jax.jacfwd, jax.hessian])
def test_shifted_circuits_give_the_derivatives_of_templates_and_controlled_gates(derivative):
    @qml.qnode(qml.device("default.qubit"))
    def qnode(x, w):
        qml.AngleEmbedding(w * x, [0, 1])
        qml.CRY(x[0] * x[1], [0, 1])
        qml.RX(1.0, 2)
        qml.cond(qml.measure(2), qml.RY)(x[0], 1)
        return qml.expval(qml.Z(1) + qml.Y(0))

    model = eq.from_qnode(lambda x, w: derivative(qnode)(x, w), {"w": 0.7})
    x = np.array([[0.3, 1.1], [-0.8, 0.5]])
    data = eq.Dataset.from_inputs(x, targets=model.outputs(x))
    assert eq.holdout_bound(model, data, scale=1e-6, noise=qml.NoiseModel({})).errors < 1e-6


def test_a_derivative_that_no_shift_gives_is_refused():
    @qml.qnode(qml.device("default.qubit"))
    def spread(x, w):
        qml.RY(x + w, 0)
        return qml.var(qml.Z(0))

    model = eq.from_qnode(lambda x, w: jax.grad(spread)(x, w), {"w": 0.0})
    with pytest.raises(ValueError, match="shifting angles"):
        eq.holdout_bound(model, TEST[:9], shots=9)


def test_each_circuit_of_a_vmap_has_its_own_shots():
    qnode = qml.QNode(turned, qml.device("default.qubit"))
    twice = jax.vmap(qnode, (0, None))
    difference = eq.from_qnode(lambda x, w: jnp.diff(twice(x + jnp.zeros(2), w)), {"w": 0.0})
    x = np.random.default_rng(0).uniform(1.5, 1.6, 100)
    zeros = eq.Dataset.from_inputs(x, targets=0 * x)
    assert eq.holdout_bound(difference, zeros, scale=1, shots=1).errors == pytest.approx(50, abs=16)


def hidden(way):
    qnode = qml.QNode(turned, qml.device("default.qubit"))
    kept = jax.checkpoint(qnode)

    def tape(x, w):
        return qml.tape.make_qscript(turned)(x, w)

    return {
        "checkpoint": lambda x, w: kept(x, w),
        "cond": lambda x, w: jax.vmap(lambda y: jax.lax.cond(y > 0, qnode, qnode, y, w))(x[None]),
        "execute": lambda x, w: qnode(x, w) + qml.execute([tape(x, w)], qnode.device)[0],
        "matrix": lambda x, w: abs(qml.RY.compute_matrix(x + w)[0, 0]) ** 2 - 0.5,
    }[way]


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("checkpoint", "jax.checkpoint"),
        ("cond", "batched `cond`"),
        ("execute", "outside a QNode"),
        ("matrix", "calls no QNode"),
    ],
)
def test_a_circuit_that_shots_cannot_reach_is_not_bounded_as_exact(way, message):
    model = eq.from_qnode(hidden(way), {"w": 0.0})
    assert eq.holdout_bound(model, TEST[:9]).errors == 0
    for options in ({"shots": 1}, {"noise": DAMPING}):
        with pytest.raises(ValueError, match=message):
            eq.holdout_bound(model, TEST[:9], **options)
    assert qml.QNode(turned, qml.device("default.qubit"))(0.0, 0.0) == 1


@pytest.mark.parametrize(
    "gate",
    [
        lambda x: qml.PSWAP(x, [0, 1]),
        lambda x: qml.evolve(2.5 * (qml.X(0) @ qml.Y(1)), x),
        lambda x: qml.U2(x, x, 0),
        lambda x: qml.prod(qml.RX(x, 0), qml.RY(x, 0)),
        lambda x: (qml.GlobalPhase(x, 0), qml.RX(x, 0)),
    ],
)
def test_a_differentiated_gate_keeps_its_noise(gate):
    def circuit(x, w):
        qml.Rot(w, 1, 2, 0)
        qml.Rot(2, w, 1, 1)
        gate(x)
        return qml.expval(qml.Y(0) + qml.X(1))

    damp = qml.noise.wires_in([0, 1]), lambda op, **_: qml.AmplitudeDamping(0.2, op.wires[0])
    noise, x = qml.NoiseModel(dict([damp])), np.array([0.4, 1.3])
    noisy = qml.add_noise(qml.QNode(circuit, qml.device("default.mixed")), noise)
    low, value, high = (np.array([noisy(each + h, 0.7) for each in x]) for h in (-1e-5, 0, 1e-5))
    data = eq.Dataset.from_inputs(x, targets=np.column_stack([value, (high - low) / 2e-5]))
    qnode = qml.QNode(circuit, qml.device("default.qubit"))
    model = eq.from_qnode(lambda x, w: jax.value_and_grad(qnode)(x, w), {"w": 0.7})
    assert eq.holdout_bound(model, data, scale=1e-3, noise=noise).errors < 1e-6


def test_noise_of_the_qnodes_device_is_not_dropped():
    device = qml.add_noise(qml.device("default.mixed", wires=1), DAMPING)
    model = eq.from_qnode(qml.QNode(turned, device), {"w": 0.0})
    with pytest.raises(ValueError, match="device changes its result"):
        eq.holdout_bound(model, TEST[:20], shots=9)


def test_a_plan_has_a_circuit_for_each_basis():
    def three(x, w):
        qml.RY(x, 0)
        qml.CRot(w, 1, 2, [0, 1])
        mixed = qml.Hermitian(np.array([[1, 1j], [-1j, 0]]), 1)
        return [
            qml.expval(each) for each in (qml.Z(0), qml.X(0) @ qml.Y(1) + qml.Z(1) + 0.5, mixed)
        ]

    data = eq.Dataset.from_inputs([0.1, 1.5, 3.0], [0, 1, 2])
    model = eq.from_qnode(qml.QNode(three, qml.device("default.qubit")), {"w": 0.3}, bias=0.1)
    model = eq.fit(model, data, steps=0)
    plan = eq.measurement_plan(model, 3001)
    one = plan.at(1.5)
    assert (len(one.circuits), sum(one.shots), plan.cost.cnots) == (3, 3001, 2)
    np.testing.assert_allclose(exact_totals(one), model.outputs([1.5])[0])
    assert one.run(qml.device("default.qubit", seed=0)) == model.predict([1.5])[0]
    np.testing.assert_array_equal(plan.predict(data), model.predict(data))
    with pytest.raises(ValueError, match=r"plan.at\(x\)"):
        plan.to_openqasm()


@qml.qnode(qml.device("default.qubit"))
def pair(x, w):
    qml.RY(x[0] + w, 0)
    qml.CRX(x[1], [0, 1])
    return qml.expval(qml.Z(1)), qml.expval(qml.X(0) @ qml.Y(1) + 0.1)


def bent(x, w):
    first, second = jax.vmap(pair, (0, None))(jnp.stack([x, x**2]), w)
    return jnp.tanh(3 * first * second[::-1])


POINTS = np.random.default_rng(0).uniform(-2, 2, (12, 2))
SIDES = eq.Dataset.from_inputs(POINTS, np.where(POINTS[:, 0] > POINTS[:, 1], "left", "right"))


def exact_totals(one):
    parts = zip(one.to_openqasm(), one.shots, one.scores, strict=True)
    return sum(n * outcome_probabilities(text, np.ones(1)) @ table for text, n, table in parts)


@pytest.mark.parametrize("function", [pair, bent])
@pytest.mark.parametrize("class_action", [None, [[1, 0]]])
def test_the_plan_of_an_average_or_a_function_gives_its_outputs(function, class_action, tmp_path):
    model = eq.from_qnode(function, {"w": 0.3}, gain=[1.0, 2.0], bias=[0.1, -0.05])
    model = eq.group_average(model, eq.symmetric(2), class_action=class_action)
    eq.save(eq.measurement_plan(eq.fit(model, SIDES, steps=0), 10**5 + 1), tmp_path / "plan")
    plan = eq.load(tmp_path / "plan", function)
    one = pickle.loads(pickle.dumps(plan.at(POINTS[0]))) if function is bent else plan.at(POINTS[0])
    assert f"of {len(one.circuits)} circuits" in repr(plan)
    assert (len(one.circuits), sum(one.shots)) == (4 if function is pair else 8, 10**5 + 1)
    found = one.measurement.class_scores(exact_totals(one))
    np.testing.assert_allclose(found, model.outputs(POINTS[:1])[0], atol=1e-9)
    assert ("model's function" in one.rule()["rule"]) == (function is bent)
    is_clear = abs(plan.model.margins(SIDES)) > 0.1
    expected = plan.model.predict(POINTS[is_clear][:4])
    np.testing.assert_array_equal(plan.predict(POINTS[is_clear][:4]), expected)
    assert plan.at(POINTS[is_clear][0]).run(qml.device("default.qubit", seed=0)) == expected[0]


def test_a_plan_gives_several_labels():
    data = eq.Dataset.from_inputs(POINTS, np.where(POINTS > 0, 1, -1))
    model = eq.fit(eq.from_qnode(pair, {"w": 0.3}), data, steps=0)
    plan = eq.measurement_plan(model, 10**5)
    np.testing.assert_array_equal(plan.predict(data), model.predict(data))
    found = plan.at(POINTS[0]).run(qml.device("default.qubit", seed=0))
    assert found == model.predict(POINTS[:1])[0].tolist()
    fresh = eq.Dataset.from_inputs(POINTS / 2, np.where(POINTS > 0, 1, -1))
    assert eq.holdout_bound(plan, fresh).errors == eq.holdout_bound(model, fresh).errors
    outside = eq.HoldoutBound.from_predictions(plan.predict(fresh), np.where(POINTS > 0, 1, -1))
    assert outside == eq.holdout_bound(model, fresh)
    with pytest.raises(ValueError, match="one-hot"):
        eq.HoldoutBound.from_predictions(np.eye(3), np.eye(3))


def test_learn_bounds_the_plan_of_a_function_at_its_true_risk():
    qnode = qml.QNode(turned, qml.device("default.qubit"))
    model = eq.from_qnode(lambda x, w: (qnode(x, 0 * w) + 0 * w) ** 3, {"w": 0.0})
    result = eq.learn(DATA, model=model, shots=9, steps=1)
    assert binom.cdf(4, 9, 0.6) < result.bound.risk < 0.45
    assert result.bound.errors == pytest.approx(100 * binom.cdf(4, 9, 0.6), abs=14)


def test_learn_refuses_before_training_what_has_no_plan(monkeypatch):
    monkeypatch.setattr("equiqml.learners._learn.trained_model", None)
    chained = eq.from_qnode(lambda x, w: pair(jnp.stack(pair(x, w)), w), {"w": 0.3})
    with pytest.raises(ValueError, match=r"earlier ones.*holdout_bound\(model, test, shots=100\)"):
        eq.learn(SIDES, model=chained, shots=100)
    with pytest.raises(ValueError, match="take 4 circuits, but `shots` is 3"):
        eq.learn(SIDES, eq.symmetric(2), model=eq.from_qnode(pair, {"w": 0.3}), shots=3)


def test_a_plan_is_saved_certified_and_run_under_noise(tmp_path):
    qnode = qml.QNode(turned, qml.device("default.qubit"))
    rounded = eq.quantise(eq.from_qnode(qnode, {"w": 0.0}), DATA, tune=False)
    eq.save(eq.measurement_plan(rounded, 9), tmp_path / "plan")
    plan = eq.load(tmp_path / "plan", qnode)
    assert binom.cdf(4, 9, 0.6) < eq.certify(plan, DATA).risk < 0.5
    flips = qml.NoiseModel({qml.noise.op_eq(qml.U3): qml.noise.partial_wires(qml.BitFlip, 1.0)})
    assert eq.holdout_bound(plan, TEST[:40], noise=flips).errors > 20


def test_a_reuploading_model_votes():
    model = eq.Model([eq.Reupload(lambda x: qml.RY(x[0], 0), [0])])
    features = DATA.inputs.values()[:, None]
    data = eq.Dataset(np.tile([1, 0], (200, 1)), 1 - DATA.labels, features=features)
    errors = eq.holdout_bound(model, data, shots=9).errors
    assert errors == pytest.approx(200 * binom.cdf(4, 9, 0.6), abs=19)
