import dataclasses

import numpy as np
import pennylane as qml
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import equiqml as eq
from tests.channels.sampling import gaussian, random_channel
from tests.channels.simulation import simulated_choi

ROUTES = [
    ("channel", "default.mixed"),
    *(
        (method, device)
        for method in ("unitary", "gates", "dynamic")
        for device in ("default.qubit", "lightning.qubit", "default.mixed")
    ),
]


def assert_realises(circuit, channel):
    rebuilt = eq.Channel.from_pennylane(circuit, circuit.input_wires, circuit.output_wires)
    np.testing.assert_allclose(rebuilt.choi, channel.choi, rtol=0, atol=1e-11)


def operations(circuit):
    return qml.tape.make_qscript(circuit)().operations


@pytest.mark.parametrize(("method", "device"), ROUTES)
@pytest.mark.parametrize("shape", [(1, 1, 4), (2, 1, 3), (1, 2, 2)], ids=str)
def test_devices_reproduce_the_choi_matrix(shape, method, device):
    channel = random_channel(*shape)
    circuit = eq.to_pennylane(channel, method)
    choi = simulated_choi(circuit, circuit.input_wires, circuit.output_wires, device)
    np.testing.assert_allclose(choi, channel.choi, rtol=0, atol=1e-10)


@pytest.mark.parametrize("method", ["unitary", "channel", "gates", "dynamic"])
@given(st.integers(1, 3), st.integers(1, 3), st.integers(0, 3), st.integers(0, 99))
def test_random_channels_within_the_estimate(method, qubits_in, qubits_out, extra_rank, seed):
    rank = 2 ** max(qubits_in - qubits_out, 0) + extra_rank // max(qubits_out - 1, 1)
    channel = random_channel(qubits_in, qubits_out, rank, seed)
    circuit, estimate = eq.to_pennylane(channel, method), eq.circuit_cost(channel, method)
    assert_realises(circuit, channel)
    assert circuit.cost.wires == estimate.wires
    pairs = zip(dataclasses.astuple(circuit.cost), dataclasses.astuple(estimate), strict=True)
    assert all(actual is bound is None or actual <= bound for actual, bound in pairs)


@pytest.mark.parametrize(("qubits", "gates", "dynamic"), [(2, 43, 15), (3, 198, 78)])
def test_cnot_counts_at_full_rank(qubits, gates, dynamic):
    channel = random_channel(qubits, 1)
    static = eq.to_pennylane(channel, "gates")
    resources = qml.tape.make_qscript(static)().specs["resources"]
    assert set(resources.gate_types) == {"Rot", "CNOT"}
    assert resources.gate_types["CNOT"] == gates == eq.circuit_cost(channel, "gates").cnots
    assert (resources.depth, resources.num_gates) == (static.cost.depth, static.cost.gates)
    assert_realises(static, channel)

    adaptive = eq.to_pennylane(channel, "dynamic")
    tape = operations(adaptive)
    record = {op: 1 for op in tape if isinstance(op, qml.ops.MidMeasure)}
    shot = [op for op in tape if not hasattr(op, "meas_val") or op.meas_val.concretize(record)]
    assert sum(len(op.wires) == 2 for op in shot) == dynamic == adaptive.cost.cnots
    assert eq.circuit_cost(channel, "dynamic").cnots == dynamic
    assert len(adaptive.wires) == qubits + 1
    assert_realises(adaptive, channel)


def test_the_true_rank_sets_the_ancillas():
    (unitary,) = random_channel(2, 2, rank=1).kraus
    circuit = eq.to_pennylane(eq.Channel.from_kraus(4 * [unitary / 2]), "gates")
    assert (circuit.cost.wires, circuit.cost.cnots) == (2, 3)


@pytest.mark.parametrize(
    ("gate", "cnots"),
    [
        (qml.Identity([0, 1, 2]), 0),
        (qml.H(0) @ qml.T(1), 0),
        (qml.CNOT([0, 1]), 1),
        (qml.CY([0, 1]), 1),
        (qml.ISWAP([0, 1]), 2),
        (qml.IsingXX(1e-9, [0, 1]), 2),
        (qml.SWAP([0, 1]), 3),
    ],
    ids=str,
)
def test_simple_gates_stay_simple(gate, cnots):
    channel = eq.Channel.from_kraus([gate.matrix()])
    circuit = eq.to_pennylane(channel, "gates")
    assert circuit.cost.cnots == cnots
    assert_realises(circuit, channel)


@pytest.mark.parametrize("strength", [0, 1e-13, 1e-10, 1e-7, 1e-3])
@pytest.mark.parametrize(
    "gate", [qml.Identity([0, 1]), qml.CZ([0, 1]), qml.Toffoli([0, 1, 2])], ids=str
)
def test_weak_perturbations_are_kept(gate, strength):
    noise = gaussian(gate.matrix().shape, seed=0)
    unitary = gate.matrix() @ scipy.linalg.expm(strength * (noise - noise.conj().T))
    dim = len(unitary)
    for kraus in ([unitary], unitary.reshape(2, -1, dim), unitary[:, ::2].reshape(2, dim // 2, -1)):
        channel = eq.Channel.from_kraus(kraus)
        for method in ("gates", "dynamic"):
            assert_realises(eq.to_pennylane(channel, method), channel)


def test_a_circuit_is_an_ordinary_quantum_function():
    channel = random_channel(1, 1, rank=2)
    circuit = eq.to_pennylane(channel, "gates")
    assert "Rot" in qml.draw(circuit)()
    moved = qml.map_wires(circuit, {0: "ancilla", 1: "data"})
    np.testing.assert_allclose(eq.Channel.from_pennylane(moved, ["data"]).choi, channel.choi)


def test_bad_requests_are_refused():
    channel = random_channel(1, 1)
    with pytest.raises(ValueError, match="'unitary', 'channel', 'gates', 'dynamic'"):
        eq.to_pennylane(channel, "pulses")
    with pytest.raises(TypeError, match="Model or a Channel"):
        eq.to_pennylane(np.eye(2))
    with pytest.raises(ValueError, match="no readout"):
        eq.to_pennylane(channel, as_measurement=True)
    with pytest.raises(ValueError, match="at least one qubit"):
        eq.to_pennylane(random_channel(1, 0))
    with pytest.raises(eq.TooLargeError, match="CNOT"):
        eq.to_pennylane(random_channel(5, 5, rank=256), "gates")
