"""Layers and objectives that a user writes."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

pytestmark = pytest.mark.filterwarnings("ignore:The trained model never")
ANGLES = np.random.default_rng(0).uniform(-1, 1, (300, 1))
DATA = eq.Dataset.from_features(ANGLES + np.sign(ANGLES), ANGLES[:, 0] > 0, encoding="angle")


class Damped(eq.AbstractLayer):
    """RX, RY, then amplitude damping by sin² of the third angle."""

    angles: jax.Array
    qubits_in: int = 1
    qubits_out: int = 1

    def pull_back(self, effects):
        c, s = jnp.cos(self.angles / 2), jnp.sin(self.angles / 2)
        rx = jnp.array([[c[0], -1j * s[0]], [-1j * s[0], c[0]]])
        gate = jnp.array([[c[1], -s[1]], [s[1], c[1]]]) @ rx
        kraus = jnp.array([[[1, 0], [0, c[2]]], [[0, s[2]], [0, 0]]]) @ gate
        return jnp.einsum("rai,kab,rbj->kij", kraus.conj(), effects, kraus)


def damped(angles):
    qml.RX(angles[0], 0)
    qml.RY(angles[1], 0)
    qml.AmplitudeDamping(np.sin(angles[2] / 2) ** 2, 0)


def test_a_layer_with_only_a_pull_back_trains_and_gets_every_bound_and_export(tmp_path):
    model = eq.fit(eq.Model([Damped(jnp.array([0.3, 0.2, 0.5]))]), DATA, steps=200)
    expected = eq.Channel.from_pennylane(lambda: damped(model.layers[0].angles), wires=[0])
    np.testing.assert_allclose(model.layers[0].channel().choi, expected.choi, atol=1e-13)
    twin = eq.Model([eq.ChannelLayer.from_channel(expected)])
    ours, theirs = (eq.compare_bounds(one, DATA) for one in (model, twin))
    assert ours.certificate.risk == pytest.approx(theirs.certificate.risk, rel=1e-6)
    assert ours.certificate.risk < 0.2
    assert ours.layerwise["pm"].norms == pytest.approx(theirs.layerwise["pm"].norms)
    assert eq.circuit_cost(model, "gates") == eq.circuit_cost(twin, "gates")
    assert "OPENQASM" in eq.to_openqasm(model)
    with pytest.raises(TypeError, match="cannot hold a Damped"):
        eq.save(model, tmp_path / "model")


def test_a_learned_prior_owes_nothing_to_the_parameters_passed_in():
    first, second = (
        eq.fit(eq.Model([Damped(np.full(3, value))]), DATA, prior_fraction=0.5, steps=3)
        for value in (0.1, 0.7)
    )
    np.testing.assert_array_equal(first.effects(), second.effects())


def test_a_layer_that_is_no_channel_is_refused():
    class Leaky(Damped):
        def pull_back(self, effects):
            return 0.5 * effects

    class Transposing(Damped):
        def pull_back(self, effects):
            return effects.mT

    with pytest.raises(ValueError, match="does not preserve the trace"):
        eq.certify(eq.Model([Leaky(np.zeros(3))]), DATA)
    with pytest.raises(ValueError, match="positive"):
        eq.complexity(eq.Model([Transposing(np.zeros(3))]), "ptm")
    with pytest.raises(TypeError, match="real parameters"):
        eq.fit(eq.Model([Damped(np.zeros(3, complex))]), DATA)


@pytest.mark.parametrize("parent", ["equivariant", "channel", "circuit"])
def test_a_replaced_pull_back_is_not_bypassed_by_its_parents_shortcuts(parent):
    group = eq.symmetric(2)
    base, arguments = {
        "equivariant": (eq.EquivariantLayer, (group.natural(), group.trivial(1))),
        "channel": (eq.ChannelLayer, (2, 1)),
        "circuit": (eq.CircuitLayer, (lambda p: qml.IsingXY(p, [0, 1]), 0.4, [0, 1], [1])),
    }[parent]

    class Flipped(base):
        def pull_back(self, effects):
            return super().pull_back(effects[:, ::-1, ::-1])

    plain, flipped = base(*arguments), Flipped(*arguments)
    expected = eq.Model([plain]).probabilities(np.eye(4))[:, ::-1]
    np.testing.assert_allclose(eq.Model([flipped]).probabilities(np.eye(4)), expected, atol=1e-12)
    flip = eq.Channel.from_kraus([[[0, 1], [1, 0]]])
    np.testing.assert_allclose(flipped.channel().choi, plain.channel().then(flip).choi, atol=1e-12)


def test_a_layer_that_fills_in_the_optional_methods_is_redrawn_and_saved_by_them(tmp_path):
    class Wrapped(eq.AbstractLayer):
        record_kind = "wrapped-test-layer"
        inner: eq.ChannelLayer
        qubits_in = qubits_out = 1

        def pull_back(self, effects):
            return self.inner.pull_back(effects)

        def with_fresh_parameters(self, rng):
            return Wrapped(eq.ChannelLayer(1, 1, seed=77))

        def to_record(self):
            return self.inner.to_record()

        @classmethod
        def from_record(cls, record, functions):
            return cls(eq.ChannelLayer.from_record(record, functions))

    model = eq.Model([Wrapped(eq.ChannelLayer(1, 1))]).with_fresh_parameters(None)
    eq.save(model, tmp_path / "model")
    expected = eq.ChannelLayer(1, 1, seed=77).channel().choi
    np.testing.assert_allclose(eq.load(tmp_path / "model").layers[0].channel().choi, expected)


def test_a_function_objective_trains_like_the_built_in_one():
    def cross_entropy(probabilities, labels):
        assert probabilities.shape == (300, 2)
        return -jnp.log(probabilities[jnp.arange(300), labels] + 1e-12).mean()

    start = eq.Model([eq.ChannelLayer(1, 1)])
    ours, theirs = (eq.fit(start, DATA, f, steps=30) for f in (cross_entropy, "cross_entropy"))
    np.testing.assert_allclose(ours.effects(), theirs.effects(), atol=1e-8)
    with pytest.raises(TypeError, match="one real number"):
        eq.fit(start, DATA, lambda probabilities, labels: probabilities[:, 0])
    with pytest.raises(TypeError, match=r"jax\.numpy"):
        eq.fit(start, DATA, lambda probabilities, labels: np.log(probabilities).mean())


def test_nearly_equal_datasets_share_one_compiled_step():
    traces = []

    class Counted(Damped):
        def pull_back(self, effects):
            traces.append(isinstance(self.angles, jax.core.Tracer))
            return super().pull_back(effects)

    for samples in (300, 299, 298):
        eq.fit(eq.Model([Counted(np.ones(3))]), DATA[:samples], "cross_entropy", steps=1)
    assert sum(traces) == 1
