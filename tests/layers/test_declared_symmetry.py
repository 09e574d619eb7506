"""Hand-written circuits that say how a group acts on their input and output."""

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

SETTINGS = {"samples": 100, "margin": 0.1, "margin_loss": 0.0}
REPS = {"rep_in": eq.su2(2), "rep_out": eq.su2(1)}
READ = eq.EquivariantLayer(eq.su2(2), eq.su2(2).trivial(1))


def exchange(angle):
    for gate in (qml.IsingXX, qml.IsingYY, qml.IsingZZ):
        gate(angle, [0, 1])


def test_the_bounds_count_on_a_pooling_circuit_as_on_its_blocks(tmp_path):
    circuit = eq.CircuitLayer(exchange, 0.4, [0, 1], [0], **REPS)
    twin = eq.EquivariantLayer.from_channel(circuit.channel(), *REPS.values())
    eq.save(eq.Model([eq.TiledLayer(circuit, 2), READ]), tmp_path / "model")
    ours, theirs = eq.load(tmp_path / "model", exchange), eq.Model([eq.TiledLayer(twin, 2), READ])
    found, expected = (eq.layerwise_bound(one, "equivariant", **SETTINGS) for one in (ours, theirs))
    assert found.sparsity == expected.sparsity == (132, 8)
    assert found.printed == pytest.approx(expected.printed)
    data = eq.Dataset(np.eye(16), np.arange(16) % 2)
    assert eq.certify(ours, data).dimension == eq.certify(theirs, data).dimension == 14


def test_a_false_declaration_is_not_counted_on():
    circuit = eq.CircuitLayer(lambda angle: qml.IsingXX(angle, [0, 1]), 0.4, [0, 1], [0], **REPS)
    model = eq.Model([eq.TiledLayer(circuit, 2), READ])
    with pytest.raises(ValueError, match="Layer 1 does not commute"):
        eq.layerwise_bound(model, "equivariant", **SETTINGS)
    # Rotations about X survive.
    assert eq.certify(model, eq.Dataset(np.eye(16), np.arange(16) % 2)).dimension == 70


def test_representations_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match=r"`rep_out` is .* but the circuit has 1 wires"):
        eq.CircuitLayer(exchange, 0.4, [0, 1], [0], rep_in=eq.su2(2), rep_out=eq.su2(2))
    with pytest.raises(ValueError, match="different groups"):
        eq.CircuitLayer(exchange, 0.4, [0, 1], rep_in=eq.su2(2), rep_out=eq.cyclic(2))
    with pytest.raises(ValueError, match="needs `rep_in`"):
        eq.CircuitLayer(exchange, 0.4, [0, 1], rep_out=eq.su2(2))
