import jax
import jax.numpy as jnp
import numpy as np
import optax
import pennylane as qml
import pytest

import equiqml as eq


def _models():
    layer = eq.EquivariantLayer
    s4, flip, c6 = eq.symmetric(4), eq.Group(["XXX"]), eq.cyclic(6)
    pairings = s4.representation([[0, 2, 1], [2, 1, 0]])
    s3 = eq.symmetric(3)
    return {
        "inner representation, 3 classes": eq.Model(
            [layer(s4.natural(), pairings), layer(pairings, s4.trivial(2), seed=1)], classes=3
        ),
        "general layer last": eq.Model([layer(s4.natural(), s4.trivial(2)), eq.ChannelLayer(2, 1)]),
        "general layer first": eq.Model(
            [eq.ChannelLayer(2, 3), layer(s3.natural(), s3.trivial(1))]
        ),
        "readout not invariant": eq.Model([layer(flip.natural(), flip.representation(["X"]))]),
        "invariant readout on a moving register": eq.Model(
            [layer(s3.natural(), s3.representation([[1, 0, 2], [0, 1, 2]]))], classes=2
        ),
        "two groups": eq.Model([layer(s4.natural(), pairings), layer(s3.natural(), s3.trivial(1))]),
        "large commutant": eq.Model([layer(c6.natural(), c6.trivial(1))]),
    }


MODELS = _models()
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS.keys())


def vectors(count, qubits, seed=0):
    states = np.random.default_rng(seed).standard_normal((count, 2**qubits, 2)) @ [1, 1j]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def densities(states):
    return np.einsum("ni,nj->nij", states, states.conj())


def by_kraus_operators(model, rhos):
    for layer in model.layers:
        rhos = sum(k @ rhos @ k.conj().T for k in layer.channel().kraus)
    outcomes = np.einsum("nii->ni", rhos).real
    return np.stack([outcomes[:, k :: model.classes].sum(1) for k in range(model.classes)], axis=1)


@each_model
def test_probabilities_equal_the_layers_kraus_maps(model):
    states = vectors(4, model.qubits_in)
    real = states.real / np.linalg.norm(states.real, axis=1, keepdims=True)
    mixed = 0.3 * densities(states) + 0.7 * densities(real)
    for given, rhos in [(states, densities(states)), (real, densities(real)), (mixed, mixed)]:
        expected = by_kraus_operators(model, rhos)
        np.testing.assert_allclose(model.probabilities(given), expected, atol=1e-12)
        by_effects = np.einsum("kij,nji->nk", model.effects(), rhos).real
        np.testing.assert_allclose(by_effects, expected, atol=1e-12)
        np.testing.assert_array_equal(model.predict(given), expected.argmax(axis=1))


@each_model
def test_traced_calls_agree_and_keep_the_callers_precision(model):
    states = vectors(3, model.qubits_in)
    exact = model.probabilities(states)
    assert isinstance(exact, np.ndarray)
    assert exact.dtype == np.float64
    with jax.numpy_rank_promotion("raise"):
        traced = jax.jit(lambda m, s, r: (m.probabilities(s), m.probabilities(r)))(
            model, states, densities(states)
        )
    for values in traced:
        assert values.dtype == jnp.float32
        np.testing.assert_allclose(values, exact, atol=1e-5)


def test_a_users_own_optax_loop_trains_the_model():
    data = eq.datasets.graph_connectivity(4, samples=100, seed=0)
    model = MODELS["general layer last"]
    optimiser = optax.adam(0.1)

    def loss(model):
        return -jnp.log(model.probabilities(data.states)[np.arange(100), data.labels]).mean()

    @jax.jit
    def step(model, state):
        updates, state = optimiser.update(jax.grad(loss)(model), state)
        return optax.apply_updates(model, updates), state

    trained, state = model, optimiser.init(model)
    for _ in range(40):
        trained, state = step(trained, state)
    assert loss(trained) < loss(model) - 0.1
    # Single-precision parameters still define an exact channel.
    np.testing.assert_allclose(trained.effects().sum(axis=0), np.eye(16), atol=1e-13)


def test_bad_models_and_states_are_refused_by_cause():
    model = eq.Model([eq.ChannelLayer(2, 1)])
    with pytest.raises(ValueError, match="puts out 1 qubits"):
        eq.Model([eq.ChannelLayer(2, 1), eq.ChannelLayer(2, 1)])
    with pytest.raises(ValueError, match="3 classes need 2 output qubits"):
        eq.Model(model.layers, classes=3)
    with pytest.raises(ValueError, match="at least one layer"):
        eq.Model([])
    with pytest.raises(TypeError, match="from_channel"):
        eq.Model([model.layers[0].channel()])
    with pytest.raises(ValueError, match="2 qubits need 4"):
        model.probabilities(np.eye(8))
    with pytest.raises(ValueError, match="labels for 4 classes"):
        model.margins(eq.Dataset(np.eye(4), [0, 1, 2, 3]))


def test_a_model_prints_its_structure():
    model = MODELS["general layer last"]
    assert "EquivariantLayer(S4, 4 → 2 qubits, 3 blocks, 560 parameters)" in repr(model)
    assert "ChannelLayer(2 → 1 qubits, 64 parameters)" in model._repr_html_()


def test_broken_parameters_give_no_prediction_and_no_bound():
    model = eq.Model([eq.ChannelLayer(1, 1)])
    data = eq.Dataset(np.eye(2), [0, 1])
    broken = jax.tree.map(lambda leaf: leaf * np.nan, model)
    for call in (eq.Model.predict, eq.Model.probabilities, eq.certify, eq.holdout_bound):
        with pytest.raises(ValueError, match="NaN"):
            call(broken, data)
    with pytest.raises(TypeError, match="concrete parameters"):
        jax.jit(lambda model: eq.certify(model, data).risk)(model)


def test_data_in_another_encoding_gets_no_prediction():
    angles, amplitudes = (
        eq.Dataset.from_features(features, [0, 1], encoding=encoding)
        for encoding, features in {"angle": [[0], [1]], "amplitude": np.eye(2)}.items()
    )
    model = eq.fit(eq.Model([eq.ChannelLayer(1, 1)]), angles, steps=jax.numpy.array(0))
    with pytest.raises(ValueError, match="encoding"):
        model.predict(amplitudes)


def test_a_model_lists_what_users_may_call_and_none_of_its_helpers():
    class Own(eq.Model):
        def describe(self):
            return "mine"

    listed = set(dir(Own([eq.ChannelLayer(1, 1)])))
    assert {"predict", "probabilities", "effects", "layers", "classes", "describe"} <= listed
    assert not {"adapted", "remembering", "prepare", "with_fields", "aligned"} & listed


def test_a_reuploading_model_takes_shadows():
    rng = np.random.default_rng(0)
    shadows = eq.Dataset.from_shadows(*rng.integers([[[[2]]], [[[3]]]], size=(2, 2, 9, 1)), [0, 1])
    layer, data = eq.ChannelLayer(1, 1), eq.Dataset(shadows, [0, 1], features=[[0.7], [0.7]])
    found = eq.Model([eq.Reupload(lambda x: qml.RY(x[0], 0), [0]), layer]).margins(data)
    turn = eq.ChannelLayer.from_channel(eq.Channel.from_kraus([qml.matrix(qml.RY(0.7, 0))]))
    np.testing.assert_allclose(found, eq.Model([turn, layer]).margins(shadows), atol=1e-12)
