import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

import equiqml as eq
from tests.channels.sampling import random_channel, random_states
from tests.circuits.qiskit_oracle import load_program, outcome_probabilities


@pytest.mark.parametrize("method", ["gates", "dynamic"])
@pytest.mark.parametrize("shape", [(2, 1, 8), (1, 2, 3), (2, 2, 1)], ids=str)
def test_qiskit_reproduces_a_channel(shape, method):
    channel, (state,) = random_channel(*shape), random_states(1, shape[0])
    text = eq.to_openqasm(channel, method)
    assert text.startswith({"gates": "OPENQASM 2.0;", "dynamic": "OPENQASM 3.0;"}[method])
    expected = channel(np.outer(state, state.conj())).diagonal().real
    np.testing.assert_allclose(outcome_probabilities(text, state), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("method", ["gates", "dynamic"])
def test_qiskit_reproduces_a_model(method):
    model, states = eq.Model([eq.ChannelLayer(2, 3, seed=0)], classes=6), random_states(1, 2)
    probabilities = outcome_probabilities(eq.to_openqasm(model, method), states[0])
    np.testing.assert_allclose(probabilities, [*model.probabilities(states)[0], 0, 0], atol=1e-10)


@pytest.mark.parametrize("method", ["gates", "dynamic"])
def test_the_wire_order_is_kept(method):
    def qfunc():
        qml.X(0)
        qml.X(2)
        qml.Toffoli([0, 1, 2])

    text = eq.to_openqasm(eq.Channel.from_pennylane(qfunc, wires=[0, 1, 2]), method)
    assert outcome_probabilities(text, np.eye(8)[0b000])[0b101] == pytest.approx(1)
    assert outcome_probabilities(text, np.eye(8)[0b011])[0b111] == pytest.approx(1)


def test_aer_runs_the_feed_forward():
    def qfunc():
        qml.AmplitudeDamping(0.3, 0)
        qml.BitFlip(0.1, 0)

    program = load_program(eq.to_openqasm(eq.Channel.from_pennylane(qfunc, [0]), "dynamic"))
    assert "if_else" in program.count_ops()
    excite = QuantumCircuit(*program.qregs)
    excite.x(1)
    job = AerSimulator().run(program.compose(excite, front=True), shots=4000, seed_simulator=0)
    ones = sum(count for bits, count in job.result().get_counts().items() if bits[-1] == "1")
    assert ones / 4000 == pytest.approx(0.7 * 0.9 + 0.3 * 0.1, abs=0.03)


@pytest.mark.parametrize("method", ["gates", "dynamic"])
def test_the_comments_give_the_rule_that_the_certificate_is_for(method):
    model, states = eq.Model([eq.ChannelLayer(1, 2, seed=0)], classes=3), random_states(1, 1)
    text = eq.to_openqasm(model, method, as_measurement=False)
    assert "class b mod 3" in text
    assert "most frequent class" in text
    by_class = np.bincount(np.arange(4) % 3, outcome_probabilities(text, states[0]))
    np.testing.assert_allclose(by_class, model.probabilities(states)[0], atol=1e-10)
    assert "class" not in eq.to_openqasm(model.layers[0].channel(), method)


def test_methods_without_gates_are_refused():
    with pytest.raises(ValueError, match="'gates', 'dynamic'"):
        eq.to_openqasm(random_channel(1, 1), "unitary")


def test_version_3_does_not_count_on_the_ancillas_first_state():
    model, state = eq.Model([eq.ChannelLayer(2, 2, seed=0)]), np.array([0.6, 0, 0, 0.8j])
    dirty = np.kron([0.8, 0.6], state)
    found = outcome_probabilities(eq.to_openqasm(model, "dynamic"), dirty)
    np.testing.assert_allclose(found, model.probabilities([state])[0])
