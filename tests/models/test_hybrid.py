"""Functions around QNodes, further arguments, batches, and answers of any shape."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).uniform(-1, 1, (60, 2))
DATA = eq.Dataset.from_inputs(X, np.digitize(X[:, 0], [-0.3, 0.3]) - 1)
W = {"w": np.array([0.4, 0.9])}
EXPECTED = np.cos(X * W["w"])


def gates(x, w):
    qml.RY(w[0] * x[..., 0], 0)
    qml.RY(w[1] * x[..., 1], 1)


def both(x, w):
    gates(x, w)
    return [qml.expval(qml.Z(0)), qml.expval(qml.Z(1))]


def by_columns(inputs, w):
    for wire in range(inputs.shape[1]):
        qml.RY(w[wire] * inputs[:, wire], wire)
    return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))


CIRCUIT = qml.QNode(both, qml.device("default.qubit"))
LIGHTNING = qml.QNode(both, qml.device("lightning.qubit", wires=2), interface="autograd")
BATCHED = qml.QNode(by_columns, qml.device("default.qubit"))


class Head(eqx.Module):
    linear: eqx.nn.Linear
    squash: callable
    width: int
    scale: float = 2.0

    def __call__(self, values):
        return self.scale * self.squash(self.linear(values[: self.width]))


def softened(values):
    return values / (1 + abs(values))


def hybrid(x, net, w, head):
    return head(jnp.stack(CIRCUIT(net(x), w)))


@pytest.mark.parametrize(
    "function",
    [
        jax.jit(CIRCUIT),
        functools.partial(lambda unused, x, w: jnp.stack(LIGHTNING(x, w)), None),
        BATCHED,
        lambda x, w: jnp.stack(BATCHED(x, w), axis=1),
        jax.vmap(jax.jit(lambda x, w: jnp.stack(CIRCUIT(x, w))), (0, None)),
    ],
)
def test_wrapped_and_batched_qnodes(function):
    assert np.allclose(eq.from_qnode(function, W).outputs(X), EXPECTED, 0, 1e-12)


def test_an_output_that_depends_on_its_batch_is_refused():
    with pytest.raises(ValueError, match="other samples"):
        eq.from_qnode(lambda x, w: BATCHED(x - x.mean(0), w), W).outputs(X)


def test_modules_train_are_counted_and_saved(tmp_path):
    keys = jax.random.split(jax.random.key(0))
    head = Head(eqx.nn.Linear(2, 3, key=keys[1]), softened, 2)
    params = {"net": eqx.nn.MLP(2, 2, 3, 1, jax.nn.tanh, key=keys[0]), **W, "head": head}
    model = eq.fit(eq.from_qnode(hybrid, params), DATA, steps=150, learning_rate=0.05)
    assert set(model.predict(X)) == {-1, 0, 1}
    assert model.losses(DATA).mean() < 0.1
    with jax.enable_x64(True):
        assert np.allclose(model.outputs(X[:1]), hybrid(X[0], **model.params))
    eq.save(eq.quantise(model, DATA, tune=False), tmp_path / "m")
    with pytest.raises(ValueError, match="softened"):
        eq.load(tmp_path / "m", hybrid)
    loaded = eq.load(tmp_path / "m", [hybrid, softened])
    assert eq.certify(loaded, DATA).parameters == (6 + 3 + 6 + 2) + 2 + (6 + 3)
    with pytest.raises(ValueError, match="not one circuit"):
        eq.to_pennylane(loaded, "gates", input=X[0])


def test_a_fixed_observable_is_passed_and_saved(tmp_path):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(observable, x, w, after):
        gates(x, w)
        after()
        return qml.expval(observable)

    matrix = np.diag([0.123456789, -0.123456789])
    fixed = {
        "observable": 2 * qml.Z(0) @ qml.Z(1) + qml.Hermitian(matrix, 1),
        "after": lambda: None,
    }
    model = eq.from_qnode(circuit, W, fixed=fixed)
    expected = 2 * EXPECTED.prod(axis=1) + matrix[0, 0] * EXPECTED[:, 1]
    data = eq.Dataset.from_inputs(X, targets=expected)
    assert np.allclose(model.outputs(X), expected)
    eq.save(rounded := eq.quantise(model, data, tune=False, scale=1), tmp_path / "m")
    with pytest.raises(ValueError, match="partial"):
        eq.load(tmp_path / "m", circuit)
    loaded = eq.load(tmp_path / "m", functools.partial(circuit, after=fixed["after"]))
    assert eq.certify(loaded, data) == eq.certify(rounded, data)


def test_several_labels_for_a_sample(tmp_path):
    labels = np.where(np.abs(X) < [0.4, 0.7], 1, -1)
    data = eq.Dataset.from_inputs(X, labels)
    model = eq.fit(eq.from_qnode(CIRCUIT, {"w": [3.0, 3.0]}), data, steps=200, learning_rate=0.1)
    assert np.allclose(np.abs(model.params["w"]), np.pi / 2 / np.array([0.4, 0.7]), rtol=0.1)
    eq.save(eq.quantise(model, data, tune=False), tmp_path / "m")
    loaded, fresh = (
        eq.load(tmp_path / "m", CIRCUIT),
        np.random.default_rng(1).uniform(-1, 1, (500, 2)),
    )
    truth = np.where(np.abs(fresh) < [0.4, 0.7], 1, -1)
    wrong = loaded.predict(fresh) != truth
    assert np.array_equal(loaded.losses(eq.Dataset.from_inputs(fresh, truth)), wrong.mean(axis=1))
    assert wrong.mean() < eq.holdout_bound(loaded, eq.Dataset.from_inputs(fresh, truth)).risk < 0.1
    assert wrong.any(axis=1).mean() < eq.certify(loaded, data).risk
    with pytest.raises(ValueError, match="labels for a sample"):
        loaded.losses(eq.Dataset.from_inputs(X, labels[:, 0]))


def test_energies_and_forces_are_learned_together():
    def field(x, w):
        energy, slope = jax.value_and_grad(lambda x: sum(CIRCUIT(x, w)))(x)
        return jnp.stack([jnp.full(2, energy), -slope])

    truth = np.array([1.3, 0.6])
    energies = np.cos(truth * X).sum(axis=1, keepdims=True) * np.ones(2)
    data = eq.Dataset.from_inputs(X, targets=np.stack([energies, truth * np.sin(truth * X)], 1))
    model = eq.fit(eq.from_qnode(field, W), data, steps=200, learning_rate=0.1)
    assert np.allclose(np.abs(model.params["w"]), truth, atol=1e-3)
    assert np.allclose(model.predict(X), data.targets, atol=1e-2)


def test_returned_dictionaries_keep_their_order():
    model = eq.from_qnode(lambda x, w: dict(zip("za", CIRCUIT(x, w), strict=True)), W)
    assert np.allclose(model.outputs(X), EXPECTED)


def test_targets_come_back_in_their_shape():
    data = eq.Dataset.from_inputs(X, targets=EXPECTED[:, None])
    assert eq.from_qnode(CIRCUIT, W).predict(data).shape == (60, 1, 2)
