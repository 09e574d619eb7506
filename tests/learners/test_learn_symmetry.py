"""A model that comes with a symmetry ends up with it, and is averaged only if it lacks it."""

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

SWAP = eq.symmetric(2)
ANGLES = np.random.default_rng(0).uniform(0, np.pi, (40, 2))
LABELS = (np.cos(ANGLES).sum(axis=1) > 0).astype(int)
STATES = eq.Dataset(eq.angle_encode(ANGLES), LABELS, features=ANGLES)
INPUTS = eq.Dataset.from_inputs(ANGLES, LABELS)


def encode(x):
    qml.RY(x[0], 0)
    qml.RY(x[1], 1)


def qnode_model(is_shared):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, w):
        encode(x + w[0] if is_shared else x + w)
        return qml.expval(0.5 * (qml.Z(0) + qml.Z(1)))

    # Equal weights are symmetric at the start, whether or not they are shared.
    return eq.from_qnode(circuit, {"w": np.ones(2)})


def test_a_symmetry_that_a_later_layer_breaks_is_enforced():
    model = eq.Model([eq.EquivariantLayer(SWAP, SWAP), eq.ChannelLayer(2, 1)])
    result = eq.learn(STATES, SWAP, model=model, steps=2)
    assert eq.equivariance_error(result, STATES, SWAP) < 1e-12


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_qnode_is_averaged_only_if_its_form_lacks_the_symmetry(is_shared):
    shots = 10 if is_shared else None
    result = eq.learn(INPUTS, SWAP, model=qnode_model(is_shared), shots=shots, steps=2)
    assert ("averaged" in repr(result.model)) is not is_shared
    assert eq.equivariance_error(result.model, INPUTS, SWAP) < 1e-12


def test_an_average_and_an_equivariant_reuploading_model_are_taken_as_they_are():
    first, last = (eq.EquivariantLayer(SWAP, out) for out in (SWAP, SWAP.trivial(1)))
    reuploading = eq.Model([first, eq.Reupload(encode, [0, 1]), last])
    for model, data in (reuploading, STATES), (eq.group_average(qnode_model(False), SWAP), INPUTS):
        result = eq.learn(data, SWAP, model=model, steps=2)
        assert eq.equivariance_error(result, data, SWAP) < 1e-12


def test_a_channel_keeps_an_output_that_moves():
    states = np.random.default_rng(0).normal(size=(20, 2, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    spin = eq.su2(1)
    model = eq.Model([eq.EquivariantLayer(spin, spin)])
    assert eq.learn(eq.Dataset(states, target_states=states), spin, model=model).bound.risk < 0.3
    general = eq.Model([eq.ChannelLayer(1, 1)])
    with pytest.raises(ValueError, match="hold the output still"):
        eq.learn(eq.Dataset(states, target_states=states), spin, model=general)


def test_windows_round_a_ring_have_its_shifts_and_with_a_mirror_its_reflections():
    bloch = np.random.default_rng(0).normal(size=(16, 40, 3))
    bloch /= np.linalg.norm(bloch, axis=2, keepdims=True)
    chains = eq.Dataset.from_bloch(bloch, np.arange(16) % 2)
    plain, mirrored = (
        eq.Model([eq.ChannelLayer(2, 1)], stride=1, ring=True, mirror=mirror)
        for mirror in (False, True)
    )
    for model, group in (plain, eq.cyclic(40)), (mirrored, eq.lattice((40,))):
        result = eq.learn(chains, group, model=model, steps=2)
        assert eq.equivariance_error(result, chains, group) < 1e-12
    with pytest.raises(ValueError, match="acts on 40 wires"):
        eq.learn(chains, eq.lattice((40,)), model=plain)


def test_a_window_is_averaged_over_the_group_of_the_whole_chain():
    flip, chains = eq.Group(["XXXXXX"]), eq.angle_encode(ANGLES[:12].reshape(4, 6))
    model = eq.Model([eq.ChannelLayer(2, 1)], stride=2)
    assert eq.equivariance_error(model, chains, flip) > 1e-3
    assert eq.equivariance_error(eq.group_average(model, flip), chains, flip) < 1e-12


def test_a_comparison_takes_a_representation():
    hadamards = np.kron(*[np.array([[1, 1], [1, -1]]) / 2**0.5] * 2)
    rep = SWAP.representation([hadamards] * 2)
    result = eq.compare_models(STATES, rep, steps=1, progress=False)
    for report in result.equivariant, result.compression["equivariant"]:
        assert eq.equivariance_error(report.model, STATES, rep) < 1e-10
