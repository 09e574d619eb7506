"""Circuits that keep their gates, against PennyLane and Qiskit."""

import numpy as np
import pennylane as qml
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Statevector

import equiqml as eq
from tests.channels.sampling import random_states

STATE = np.array([0.1, 0.7j, -0.5, 0.5])


def probabilities(model, state=None, **options):
    circuit = eq.to_pennylane(model, "gates", **options)

    @qml.qnode(qml.device("default.qubit"))
    def run():
        if state is not None:
            qml.StatePrep(state, circuit.input_wires)
        circuit()
        return qml.probs(circuit.output_wires)

    loaded = qasm2.loads(eq.to_openqasm(model, **options)).remove_final_measurements(False)
    start = np.ones(1) if state is None else state
    start = Statevector(np.pad(start, (0, 2 ** len(circuit.wires) - len(start)))).reverse_qargs()
    found = start.evolve(loaded).probabilities(circuit.output_wires[::-1])
    np.testing.assert_allclose(found, run(), atol=1e-9)
    return found


def test_five_cnots_stay_five():
    def ladder(angles):
        for wire in range(5):
            qml.RY(angles[wire], wire)
            qml.CNOT([wire, wire + 1])

    model = eq.Model([eq.CircuitLayer(ladder, np.arange(1, 6), range(6), [5])])
    assert eq.circuit_cost(model, "gates").cnots == eq.to_openqasm(model).count("cx ") == 5
    state = np.kron(STATE, np.kron(STATE, STATE))
    np.testing.assert_allclose(probabilities(model, state), model.probabilities([state])[0])


def test_noise_measurements_encoders_and_a_layer_without_gates():
    def qfunc(p):
        qml.IsingXY(p[0], ["a", "b"])
        qml.AmplitudeDamping(0.3, "b")
        qml.cond(qml.measure("a") == 0, qml.RX)(p[1], "b")

    layer = eq.CircuitLayer(qfunc, [0.4, 1.1], ["a", "b"], ["b"])
    encoder = eq.Reupload(lambda x: qml.RY(x[0], 0), [0])
    model = eq.Model([layer, encoder, eq.ChannelLayer(1, 1, seed=0)])
    expected = model.probabilities([STATE], [[0.6]])[0]
    np.testing.assert_allclose(probabilities(model, STATE, input=[0.6]), expected)
    with pytest.raises(ValueError, match="input="):
        eq.to_pennylane(model)


@pytest.mark.parametrize(
    "measure",
    [
        lambda: [qml.expval(qml.X(0) @ qml.Y(1) - 2 * qml.X(0)), qml.expval(qml.Y(1))],
        lambda: qml.expval(qml.X(0) @ qml.Y(1) + qml.Z(1)),
        qml.probs,
    ],
)
def test_a_qnode_for_one_sample(measure):
    @qml.qnode(qml.device("default.qubit"))
    def qnode(x, w):
        qml.Rot(x[0], w[0], x[1], 1)
        qml.CRot(w[1], x[0], 1, [1, 0])
        return measure()

    x, w = np.array([0.8, -0.4]), np.array([1.2, 0.5])
    model = eq.from_qnode(qnode, {"w": w}, bias=0.25)
    outputs = probabilities(model, input=x) @ eq.to_pennylane(model, input=x).outcome_values
    np.testing.assert_allclose(outputs, np.ravel(qnode(x, w)) + 0.25, atol=1e-9)


def many_controls(**work):
    return qml.MultiControlledX([1, 2, 3, 4], **work)


@pytest.mark.parametrize(
    "gate",
    [
        lambda: many_controls(work_wires=[0], work_wire_type="zeroed"),
        lambda: many_controls(work_wires=["aux"]),
        lambda: qml.adjoint(many_controls(work_wires=[0], work_wire_type="zeroed")),
        lambda: qml.pow(qml.ControlledPhaseShift(4.0, [3, 4]), 0.5),
        lambda: qml.ctrl(qml.pow(qml.RX(7.0, 4), 0.3), 2),
        lambda: qml.cond(qml.measure(0), qml.pow)(qml.IsingXX(7.0, [3, 4]), 0.5),
    ],
)
def test_a_gate_whose_decomposition_is_another_gate(gate):
    def qfunc(angles):
        gate()
        for wire, angle in enumerate(angles):
            qml.RY(angle, wire)

    model = eq.Model([eq.CircuitLayer(qfunc, np.arange(1.0, 6), range(5), [0, 3, 4])])
    (state,) = random_states(1, 5)
    np.testing.assert_allclose(probabilities(model, state), model.probabilities([state])[0])


@pytest.mark.parametrize(
    ("observable", "options"),
    [
        (qml.Z(0), {}),
        (-1 * qml.X(1), {}),
        (qml.Z(0) @ qml.Y(1), {}),
        (0.5 * qml.Z(0) + 0.25 * qml.Z(1), {"bias": 0.2}),
        (qml.Projector([1, 1], [0, 1]), {"gain": 2.0, "bias": -1.0}),
    ],
)
def test_a_qnode_of_one_output_gives_its_probabilities(observable, options):
    @qml.qnode(qml.device("default.qubit"))
    def qnode(x, w):
        qml.RY(x, 0)
        qml.CRot(w, 1, 2, [0, 1])
        return qml.expval(observable)

    model = eq.from_qnode(qnode, {"w": 0.4}, **options)
    found = probabilities(model, input=2.0)
    np.testing.assert_allclose(found, model.probabilities([2.0])[0], atol=1e-12)
    outputs = found @ eq.to_pennylane(model, input=2.0).outcome_values
    np.testing.assert_allclose(outputs, model.outputs([2.0]))
