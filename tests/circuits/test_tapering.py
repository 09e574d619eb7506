"""Circuits that use a channel's Pauli symmetries, against Qiskit."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector, partial_trace

import equiqml as eq
from groups import tiled
from tests.channels.sampling import random_states
from tests.circuits.qiskit_oracle import load_program, outcome_probabilities

CELLS = {
    "SU(2)": eq.su2(2),
    "U(1)": eq.u1(2),
    "Z2×Z2": eq.Group(["XI", "IX"]),
    "with Y": eq.Group(["YY", "XZ"]),
    "anticommuting": eq.Group(["XI", "YZ"]),
    "spin ½": eq.su2(1),
}


def output_state(channel, state):
    circuit = eq.to_pennylane(channel, "gates")
    program = load_program(eq.to_openqasm(channel)).remove_final_measurements(False)
    start = Statevector(np.pad(state, (0, 2 ** len(circuit.wires) - len(state)))).reverse_qargs()
    rest = [wire for wire in circuit.wires if wire not in circuit.output_wires]
    assert list(circuit.output_wires) == sorted(circuit.output_wires)
    return partial_trace(start.evolve(program), rest).reverse_qargs().data


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("cells_in", "cells_out"), [(2, 1), (1, 1)])
def test_the_circuit_is_the_channel(cell, cells_in, cells_out):
    rep = CELLS[cell].natural()
    channel = eq.EquivariantLayer(tiled(rep, cells_in), tiled(rep, cells_out), seed=1).channel()
    (state,) = random_states(1, channel.qubits_in)
    images = channel.kraus @ state
    np.testing.assert_allclose(output_state(channel, state), images.T @ images.conj(), atol=1e-10)
    built, bound = eq.to_pennylane(channel, "gates").cost, eq.circuit_cost(channel, "gates")
    assert built.wires == bound.wires
    assert built.cnots <= bound.cnots


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_circuit_is_the_measurement(cell, classes):
    group = CELLS[cell]
    model = eq.Model([eq.EquivariantLayer(tiled(group.natural(), 2), group.trivial(2))], classes)
    states = random_states(1, model.qubits_in)
    found = outcome_probabilities(eq.to_openqasm(model), states[0])
    np.testing.assert_allclose(found[:classes], model.probabilities(states)[0], atol=1e-10)


@pytest.mark.parametrize(
    ("cell", "rank", "cnots"), [("SU(2)", None, 990), ("SU(2)", 1, 230), ("U(1)", None, 1960)]
)
def test_symmetry_and_rank_cut_the_3884_cnots_of_a_pooling_block(cell, rank, cnots):
    rep = CELLS[cell].natural()
    channel = eq.EquivariantLayer(tiled(rep, 2), rep, rank=rank).channel()
    assert eq.to_pennylane(channel, "gates").cost.cnots <= cnots
