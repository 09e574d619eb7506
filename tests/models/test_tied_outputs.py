"""The gain and bias of real-valued outputs must not break the layers' symmetry."""

import jax
import numpy as np
import pytest

import equiqml as eq

# The group, and what its first generator does to the outputs.
CASES = {
    "swap": (eq.symmetric(2), np.eye(2)[::-1]),
    "cycle": (eq.cyclic(3), np.eye(3)[[1, 2, 0]]),
    "flip": (eq.Group(["XX"]), -np.eye(1)),
    "flip of one output": (eq.Group(["XI"]), np.diag([-1, 1])),
    "swap with a flip": (eq.Group([np.eye(4)[[1, 3, 0, 2]]]), np.array([[0, 1], [-1, 0]])),
}


def fitted(group, count, steps=5):
    rng = np.random.default_rng(0)
    states = rng.standard_normal((40, 2**group.qubits))
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    targets = (rng.standard_normal((40, count)) + 3) * np.arange(1, count + 1)
    data = eq.Dataset(states, targets=targets)
    model = eq.Model([eq.EquivariantLayer(group.natural(), group.natural())])
    return eq.fit(model, data, steps=steps), data


@pytest.mark.parametrize("name", CASES)
def test_real_outputs_move_with_the_group_for_any_parameters(name, tmp_path):
    group, action = CASES[name]
    model, data = fitted(group, len(action))
    eq.save(model, tmp_path / "model")
    rng = np.random.default_rng(1)
    shaken = jax.tree.map(lambda leaf: leaf + rng.standard_normal(leaf.shape), model)
    moved = data.states @ group.natural().matrices[0].T
    for one in (model, shaken, eq.load(tmp_path / "model")):
        before, after = (one.predict(states).reshape(40, -1) for states in (data.states, moved))
        assert before.std(axis=0).min() > 1e-3
        np.testing.assert_allclose(after, before @ action, atol=1e-10)


def test_outputs_that_the_group_does_not_exchange_keep_their_own_scale():
    model, _ = fitted(eq.Group([[1, 0, 2]]), 3, steps=1)
    assert model.gain[0] == pytest.approx(model.gain[1])
    assert model.bias[0] == pytest.approx(model.bias[1])
    assert model.gain[2] > 1.5 * model.gain[0]
    assert model.bias[2] > 1.5 * model.bias[0]


def test_outputs_are_tied_through_wires_that_are_not_read():
    model, data = fitted(eq.Group([[2, 3, 1, 0]]), 2, steps=1)  # its square swaps the last two
    assert model.gain[0] == pytest.approx(model.gain[1])
    rounded = eq.quantise(model, data, tune=False, scale=5.0)
    assert rounded.gain[0] == rounded.gain[1]
