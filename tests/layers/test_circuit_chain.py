"""Layers run as one compiled circuit, against density matrices and JAX's own derivatives."""

import jax
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.layers._circuit_chain import chain_expectations, vector_depth


def entangle(angles):
    qml.StronglyEntanglingLayers(angles, wires=["a", "b", "c"])


def pool(angles):
    qml.IsingXX(angles[0], [0, 2])
    qml.cond(qml.measure(0), qml.RY)(angles[1], 1)


def encode(x):
    qml.RX(x[0], 0)
    qml.IsingZZ(x[0] * x[1], [1, 2])


def noisy(x):
    qml.BitFlip(x[0], 0)


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    encoder = eq.Reupload(encode, range(3))
    first = eq.CircuitLayer(entangle, rng.random((1, 3, 3)), [*"abc"], keep=[*"cab"])
    last = eq.CircuitLayer(pool, rng.random(2), range(3), keep=[2, 1])
    vectors = rng.normal(size=(7, 8, 2)) @ [1, 1j]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    effects = rng.normal(size=(2, 4, 4, 2)) @ [1, 1j]
    return [encoder, first, encoder, last], effects + effects.conj().mT, vectors, rng.random((7, 2))


def test_a_chain_is_its_layers_one_after_another(case):
    layers, effects, vectors, features = case
    states = vectors[:, :, None] * vectors.conj()[:, None]
    for layer in layers:
        states = layer.push_forward(states, *[features] * layer.reads_features)
    expected = np.einsum("nij,kji->nk", states, effects).real
    np.testing.assert_allclose(chain_expectations(*case), expected, atol=1e-12)


def test_vectors_go_as_far_as_the_noise_and_leave_no_encoder_behind(case):
    layers, _, _, features = case
    noise = eq.CircuitLayer(noisy, [0.1], range(3))
    assert vector_depth(layers, 7, features) == 4
    assert vector_depth([*layers[:3], noise], 7, features) == 3
    assert vector_depth([layers[1], noise, layers[0]], 7, features) == 0
    assert vector_depth([eq.Reupload(noisy, range(3)), layers[1]], 7, features) == 0


def test_the_kernel_and_jax_give_the_same_gradient(case, monkeypatch):
    layers, *rest = case
    gradient = jax.jit(jax.grad(lambda layers: (chain_expectations(layers, *rest) ** 2).sum()))
    found = {}
    for compiled in (True, False):
        monkeypatch.setattr("equiqml.engine._back_ends.knows_xla", lambda known=compiled: known)
        jax.clear_caches()
        with jax.enable_x64(True):
            lowered = gradient.lower(layers)
            assert ("equiqml_states" in lowered.as_text()) == compiled
            found[compiled] = np.concatenate(jax.tree.leaves(lowered.compile()(layers)), None)
    np.testing.assert_allclose(found[True], found[False], atol=1e-11)
