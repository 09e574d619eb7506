"""The circuits and plans of models with a stride, against PennyLane."""

import functools
import itertools

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.data import as_inputs
from equiqml.devices._chain_counts import count_chances
from tests.channels.sampling import random_states
from tests.models.test_networks import PAIRS, POOL, READ, random_chains

POOLED = [eq.TiledLayer(POOL, 2), READ]
GENERAL = [eq.ChannelLayer(2, 2, seed=0)]


def chances_of_bits(circuit, state):
    @qml.qnode(qml.device("default.qubit"))
    def run():
        qml.StatePrep(state, circuit.input_wires)
        circuit()
        return qml.probs(circuit.output_wires)

    return run()


@pytest.mark.parametrize(
    ("model", "length"),
    [
        (eq.Model(POOLED, stride=2), 10),
        (eq.Model(POOLED, stride=2, ring=True, mirror=True), 6),
        (eq.Model(GENERAL, 3, stride=1, ring=True, mirror=True), 5),
        (eq.Model(PAIRS, stride=2), 8),
    ],
)
def test_the_plans_circuits_give_the_models_probabilities(model, length):
    plan, (state,) = eq.measurement_plan(model, 101, length=length), random_states(1, length)
    totals = 1 / model.classes
    for index, circuit in enumerate(plan.circuits):
        strings = np.array(list(np.ndindex((2,) * len(circuit.output_wires))))
        tally = plan.measurement.tally(index, strings, chances_of_bits(circuit, state))
        totals += plan.shots[index] * tally @ plan.scores[index]
    np.testing.assert_allclose(totals, model.probabilities([state])[0], atol=1e-10)


def test_the_ready_made_network_runs_in_pennylane():
    model, (state,) = eq.equivariant_qcnn(eq.su2(2)), random_states(1, 8)
    found = chances_of_bits(eq.to_pennylane(model, length=8), state)
    np.testing.assert_allclose(found, model.probabilities([state])[0], atol=1e-10)


def test_the_depth_stays_and_the_cnots_grow_with_the_length():
    model = eq.equivariant_qcnn(eq.su2(2))
    short, long = (eq.circuit_cost(model, "gates", length=length) for length in (8, 64))
    assert short.cnots < 2100
    assert (long.depth, long.cnots) == (short.depth, 8 * short.cnots)
    shifted = eq.to_pennylane(eq.Model(POOLED, stride=2), "gates", length=10, shift=2)
    assert shifted.windows == ((2, 3, 4, 5), (6, 7, 8, 9))


@pytest.mark.parametrize("kind", ["tensors", "vectors", "matrices", "products"])
def test_the_simulated_windows_are_correlated_as_on_a_device(kind):
    model = eq.Model(GENERAL, 3, stride=1, mirror=True)
    chains, (state,) = random_chains(1, 5)
    if kind == "products":
        data = eq.Dataset.from_features(np.arange(5.0)[None] / 2, [0], encoding="angle")
        state = data.states[0]
    elif kind == "tensors":
        data = eq.Dataset.from_mps(chains, [0])
    else:
        data = np.array([state if kind == "vectors" else np.outer(state, state.conj())])
    circuit = eq.measurement_plan(model, 9, length=5).circuits[-1]
    tallies, (chances,) = count_chances(as_inputs(data), model.effects(), circuit.windows)
    expected = dict.fromkeys(map(tuple, tallies), 0)
    pairs = itertools.product(range(4), repeat=2)
    for pair, chance in zip(pairs, chances_of_bits(circuit, state), strict=True):
        expected[tuple(np.bincount(np.array(pair) % 3, minlength=3))] += chance
    np.testing.assert_allclose(chances, list(expected.values()), atol=1e-10)


@pytest.mark.parametrize("ring", [False, True])
def test_bounds_cover_windows_that_all_fail_together(ring):
    # In a cat state every window reads the same bit, so a shot is one vote, however long the chain.
    def cat(one, phase):
        middle = np.einsum("ab,ac->abc", np.eye(2), np.eye(2))
        first = np.diag([(1 - one) ** 0.5, one**0.5 * np.exp(1j * phase)])[None]
        return [first, *[middle] * 18, np.eye(2)[..., None]]

    rng, reading = (
        np.random.default_rng(0),
        eq.Channel.from_kraus([np.eye(4)[::2], np.eye(4)[1::2]]),
    )
    model = eq.Model([eq.ChannelLayer.from_channel(reading)], stride=1, ring=ring)
    labels = rng.integers(2, size=200)
    data = eq.Dataset.from_mps([cat(0.3 + 0.4 * y, 6 * rng.random()) for y in labels], labels)
    plan = eq.measurement_plan(model, 6, length=20)
    # Each circuit has 3 shots, and weighs as many windows as it reads.
    ones = np.array(list(np.ndindex((2,) * 6)))
    weights = np.repeat([len(circuit.windows) for circuit in plan.circuits], 3)
    chances = functools.reduce(np.kron, [[0.3, 0.7]] * 6)
    risk = chances[(2 * ones - 1) @ weights <= 0].sum()
    bound = eq.holdout_bound(model, data, shots=6)
    if ring:
        assert risk < bound.risk < 0.75
    else:
        many = data[np.arange(1200) % 200]
        assert np.mean(plan.predict(many) != many.labels) == pytest.approx(risk, abs=0.03)
    assert risk < eq.certify(model, data, shots=6).risk
    assert eq.certify(plan, data) == eq.certify(model, data, shots=6)
    assert eq.holdout_bound(model, data, shots=200).errors == 0


def test_a_plan_runs_and_is_saved(tmp_path):
    model = eq.Model(POOLED, stride=2)
    eq.save(eq.measurement_plan(model, 400, length=6), tmp_path / "plan")
    plan, state = eq.load(tmp_path / "plan"), np.eye(64)[0]
    device = qml.device("default.qubit", seed=0)
    assert plan.run(device, lambda wires: None) == plan.predict([state]) == model.predict([state])
    with pytest.raises(ValueError, match="qubits"):
        eq.holdout_bound(plan, eq.Dataset(np.eye(256)[:2], [0, 1]))


def test_a_chain_needs_its_length():
    for call in (eq.to_pennylane, lambda model: eq.measurement_plan(model, 9)):
        with pytest.raises(ValueError, match="length=64"):
            call(eq.Model(POOLED, stride=2))
    with pytest.raises(ValueError, match="belong to a model with a `stride`"):
        eq.to_pennylane(eq.Model(POOLED), length=8)
