"""The Schur circuit and the spin basis, against dense matrices and other simulators."""

import functools

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.algebra import spin_blocks, spin_coordinates, spin_features
from equiqml.circuits._schur import Registers, vote_circuit
from equiqml.devices._collective import collective_effects, depolarised
from tests.channels.sampling import random_states
from tests.circuits.qiskit_oracle import outcome_probabilities


def invariant_model(qubits, classes):
    group = eq.symmetric(qubits)
    output = group.trivial((classes - 1).bit_length())
    return eq.Model([eq.EquivariantLayer(group.natural(), output, seed=qubits)], classes)


def probabilities(circuit, state, **options):
    @qml.qnode(qml.device("default.qubit"), **options)
    def run():
        qml.StatePrep(state, circuit.input_wires)
        circuit()
        return qml.probs(circuit.output_wires)

    return run()


def test_the_blocks_of_a_path_have_the_known_traces():
    path = eq.graph_encode([np.eye(4, k=1) + np.eye(4, k=-1)])
    traces = [block[0].trace() for block in spin_blocks(spin_features(path), 4)]
    np.testing.assert_allclose(traces, [3 / 8, 3 / 8, 1 / 4], atol=1e-14)


def test_collective_effects_give_the_known_counts_of_a_path():
    path = eq.graph_encode([np.eye(5, k=1) + np.eye(5, k=-1)])
    (effects,) = collective_effects(5, np.array([[np.arccos(2 / 3), np.arctan2(1, 2)]]))
    expected = [0.14531893, 0.02494856, 0.27109053, 0.30606996, 0.24819959, 0.00437243]
    np.testing.assert_allclose(effects @ spin_features(path)[0], expected, atol=1e-8)


def test_depolarising_the_blocks_is_depolarising_every_qubit():
    (state,) = random_states(1, 4)
    noisy = np.outer(state, state.conj())
    for wire in range(4):
        kraus = qml.DepolarizingChannel(0.75 * 0.2, wire).kraus_matrices()
        wide = [functools.reduce(np.kron, np.roll([k, *[np.eye(2)] * 3], wire, 0)) for k in kraus]
        noisy = sum(k @ noisy @ k.conj().T for k in wide)
    blocks = depolarised(spin_blocks(spin_features(state[None]), 4), 0.2)
    np.testing.assert_allclose(spin_coordinates(blocks), spin_features(noisy[None]), atol=1e-12)


@pytest.mark.parametrize(
    ("qubits", "classes", "method"),
    [(4, 3, "gates"), (5, 2, "gates"), (6, 2, "gates"), (4, 3, "dynamic")],
)
def test_an_invariant_model_is_realised_by_the_cheaper_circuit(qubits, classes, method):
    model, states = invariant_model(qubits, classes), random_states(1, qubits)
    circuit = eq.to_pennylane(model, method)
    general = eq.Model([eq.ChannelLayer(qubits, model.qubits_out, seed=0)], classes)
    assert circuit.cost == eq.circuit_cost(model, method)
    assert circuit.cost.cnots < eq.circuit_cost(general, method).cnots
    outcomes = probabilities(circuit, states[0], mcm_method="tree-traversal")
    expected = np.pad(model.probabilities(states)[0], (0, len(outcomes) - classes))
    np.testing.assert_allclose(outcomes, expected, rtol=0, atol=1e-10)


def test_qiskit_follows_the_feed_forward_program():
    model, states = invariant_model(4, 2), random_states(1, 4)
    program = eq.to_openqasm(model, "dynamic")
    assert "n_ones" in program
    np.testing.assert_allclose(
        outcome_probabilities(program, states[0]), model.probabilities(states)[0], atol=1e-10
    )


def test_invariance_is_found_without_being_declared_and_a_faint_breach_is_kept():
    choi = invariant_model(5, 2).layers[0].channel().choi
    other = eq.ChannelLayer(5, 1, seed=0).channel().choi

    def cnots(breach):
        channel = eq.Channel.from_choi((1 - breach) * choi + breach * other, dims=(32, 2))
        return eq.circuit_cost(eq.Model([eq.ChannelLayer.from_channel(channel)]), "gates").cnots

    assert cnots(0) < cnots(1e-8) == cnots(1)


def test_eight_qubits_take_under_1400_cnots():
    qubits, budget, rng = 8, 1400, np.random.default_rng(0)
    bases = [
        np.linalg.qr(rng.standard_normal((m, m, 2)) @ [1, 1j]).Q for m in range(qubits + 1, 0, -2)
    ]
    effects = [(basis * rng.random(len(basis))[None]) @ basis.conj().T for basis in bases]
    blocks = [np.array([effect, np.eye(len(effect)) - effect]) for effect in effects]
    assert Registers.of(qubits).spin_circuit(bases).cost.cnots <= budget
    assert (
        vote_circuit(blocks, "dynamic").cost.cnots
        < vote_circuit(blocks, "gates").cost.cnots
        <= budget
    )
