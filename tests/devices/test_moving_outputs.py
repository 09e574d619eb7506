"""Plans and circuits of models whose classes move with the group, and of learned channels."""

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.data import as_inputs
from tests.channels.sampling import random_states
from tests.circuits.qiskit_oracle import outcome_probabilities
from tests.circuits.test_tapering import output_state
from tests.learners.test_moving_labels import CASES, layered, readout, shift, turned_wire


@pytest.mark.parametrize("case", ["a ring", "a flip", "turned letters"])
@pytest.mark.parametrize("build", [layered, readout])
def test_a_plans_totals_are_the_probabilities(case, build):
    model = build(*CASES[case])
    plan, (state,) = eq.measurement_plan(model, 500), random_states(1, model.qubits_in)
    totals = 0
    for index, text in enumerate(plan.to_openqasm()):
        strings = np.array(list(np.ndindex((2,) * plan.measurement.bits(index))))
        tally = plan.measurement.tally(index, strings, outcome_probabilities(text, state))
        totals += plan.shots[index] * tally @ plan.scores[index]
    found = totals / 500 if plan.kind == "vote" else totals + 1 / model.classes
    np.testing.assert_allclose(found, model.probabilities([state])[0], atol=1e-10)


def test_noise_that_reaches_the_spare_outcome_is_read_as_a_device_reads_it():
    model, states = layered(*shift(3)), random_states(1, 3)
    plan = eq.measurement_plan(model, 9)
    noise = qml.NoiseModel(
        {}, {qml.noise.meas_eq(qml.sample): qml.noise.partial_wires(qml.BitFlip, 0.2)}
    )
    flip = np.array([[0.8, 0.2], [0.2, 0.8]])
    outcomes = np.kron(flip, flip) @ np.append(model.probabilities(states)[0], 0)
    (chances,) = plan.measurement.chances(as_inputs(states), noise)
    np.testing.assert_allclose(chances[0], np.bincount([0, 1, 2, 0], outcomes))
    assert "random element" not in str(eq.certify(model, turned_wire(30, 3), noise=noise))
    with pytest.raises(ValueError, match="would scramble"):
        eq.measurement_plan(model, 9, twirl=shift(3)[0])


def test_the_gates_of_a_learned_channel_have_its_fidelity():
    states = random_states(3, 1)
    copies = np.einsum("ni,nj->nij", states, states).reshape(3, 4)
    found = eq.optimal_channel(eq.Dataset(states, target_states=copies), eq.su2(1), eq.su2(2))
    cloned = output_state(found.model, states[0])
    assert np.vdot(copies[0], cloned @ copies[0]).real == pytest.approx(2 / 3)
    assert found.fidelity == pytest.approx(2 / 3)
