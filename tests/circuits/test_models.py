import dataclasses

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from tests.channels.sampling import random_states

C3 = eq.cyclic(3)
MODELS = {
    "two classes": lambda: eq.Model([eq.EquivariantLayer(C3.natural(), C3.trivial(1), seed=0)]),
    "deep, three classes": lambda: eq.Model(
        [eq.ChannelLayer(2, 3, seed=1), eq.ChannelLayer(3, 2, seed=2)], classes=3
    ),
    "more classes than amplitudes": lambda: eq.Model([eq.ChannelLayer(1, 3, seed=3)], classes=5),
    "projective": lambda: eq.Model(
        [eq.ChannelLayer.from_channel(eq.Channel.from_kraus([np.eye(4)]))]
    ),
}


def on_device(circuit, state, device="default.qubit"):
    @qml.qnode(qml.device(device))
    def run():
        qml.StatePrep(state, circuit.input_wires)
        circuit()
        return qml.probs(circuit.output_wires)

    return run()


def by_class(outcomes, classes):
    return np.bincount(np.arange(len(outcomes)) % classes, outcomes)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("method", ["unitary", "channel", "gates", "dynamic"])
@pytest.mark.parametrize("as_measurement", [True, False])
def test_every_route_has_the_models_effects(name, method, as_measurement):
    model = MODELS[name]()
    circuit = eq.to_pennylane(model, method, as_measurement=as_measurement)
    channel = eq.Channel.from_pennylane(circuit, circuit.input_wires, circuit.output_wires)
    outcomes = np.einsum("ibjb->bji", channel.choi.reshape(*channel.dims, *channel.dims))
    effects = [outcomes[k :: model.classes].sum(axis=0) for k in range(model.classes)]
    np.testing.assert_allclose(effects, model.effects(), rtol=0, atol=1e-10)
    estimate = eq.circuit_cost(model, method, as_measurement=as_measurement)
    pairs = zip(dataclasses.astuple(circuit.cost), dataclasses.astuple(estimate), strict=True)
    assert all(actual is bound is None or actual <= bound for actual, bound in pairs)


@pytest.mark.parametrize("name", ["two classes", "deep, three classes"])
@pytest.mark.parametrize("device", ["default.qubit", "lightning.qubit", "default.mixed"])
def test_devices_give_the_models_probabilities(name, device):
    model = MODELS[name]()
    states = random_states(1, model.qubits_in)
    for method in ["unitary", "gates", "dynamic"] + ["channel"] * (device == "default.mixed"):
        outcomes = on_device(eq.to_pennylane(model, method), states[0], device)
        expected = model.probabilities(states)[0]
        np.testing.assert_allclose(by_class(outcomes, model.classes), expected, rtol=0, atol=1e-10)


def test_a_small_model_keeps_its_output_state():
    model = MODELS["deep, three classes"]()
    circuit = eq.to_pennylane(model)
    channel = eq.Channel.from_pennylane(circuit, circuit.input_wires, circuit.output_wires)
    first, second = (layer.channel() for layer in model.layers)
    np.testing.assert_allclose(channel.choi, first.then(second).choi, atol=1e-10)


def test_a_wide_model_takes_one_ancilla():
    model, states = eq.Model([eq.ChannelLayer(8, 1, seed=0)]), random_states(1, 8)
    circuit = eq.to_pennylane(model)
    assert len(circuit.wires) == 9
    np.testing.assert_allclose(on_device(circuit, states[0]), model.probabilities(states)[0])


def test_two_classes_need_no_mid_circuit_measurement():
    cost = eq.to_pennylane(eq.Model([eq.ChannelLayer(3, 1, seed=0)]), "dynamic").cost
    assert (cost.wires, cost.cnots, cost.measurements) == (4, 29, 0)


def test_a_model_too_large_to_build_is_still_sized():
    class WithoutGates(eq.CircuitLayer):
        def as_program(self):
            return None

    def qfunc(angles):
        qml.RY(angles[0], 0)

    model = eq.Model([WithoutGates(qfunc, np.ones(1), wires=range(12), keep=[0])])
    assert eq.circuit_cost(model, "gates").cnots > 4**12 // 3
    for method in ("unitary", "channel", "gates", "dynamic"):
        for as_measurement in (None, False):
            with pytest.raises(eq.TooLargeError, match="over the limit"):
                eq.to_pennylane(model, method, as_measurement=as_measurement)


def test_a_reuploading_model_is_refused():
    encoder = eq.Reupload(lambda x: qml.RY(x[0], 0), wires=[0])
    with pytest.raises(ValueError, match="input=x"):
        eq.to_pennylane(eq.Model([eq.ChannelLayer(1, 1), encoder, eq.ChannelLayer(1, 1)]))


def test_the_certificate_bounds_a_sampled_majority_vote():
    # Labels are wire 0 of a basis state, read through a bit flip that every shot draws anew.
    shots, repeats, flip = 101, 300, 0.25
    noisy = eq.Channel.from_pennylane(lambda: qml.BitFlip(flip, 0), wires=[0, 1], keep=[0])
    model = eq.Model([eq.ChannelLayer.from_channel(noisy)])
    drawn = np.random.default_rng(0).integers(4, size=2000)
    data = eq.Dataset(np.eye(4)[drawn], drawn // 2)
    circuit = eq.to_pennylane(model, "gates")

    @qml.qnode(qml.device("default.qubit", seed=0), shots=shots * repeats)
    def sample(state):
        qml.StatePrep(state, circuit.input_wires)
        circuit()
        return qml.sample(wires=circuit.output_wires)

    wrong = np.array([sample(np.eye(4)[i]).reshape(repeats, shots) != i // 2 for i in range(4)])
    assert wrong.mean() == pytest.approx(flip, abs=0.01)
    for used in (1, 5, 21, shots):
        vote_error = (wrong[..., :used].mean(axis=-1) > 0.5).mean()
        assert vote_error <= eq.certify(model, data, shots=used).risk
    # The certificate of the exact model does not cover one shot, and enough shots are certified.
    assert eq.certify(model, data).risk < flip
    assert eq.certify(model, data, shots=shots).risk < flip
