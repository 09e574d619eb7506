"""Circuits that keep their gates, against PennyLane and Qiskit."""

import numpy as np
import pennylane as qml
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Statevector

import equiqml as eq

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
