"""The plans of low-weight readouts, on PennyLane's devices."""

import itertools
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

REPS = {
    "none": eq.cyclic(1).trivial(4),
    "ring": eq.cyclic(4).natural(),
    "all": eq.symmetric(4).natural(),
    "flips": eq.Group([[1, 2, 3, 0], "XXXX", "ZIZI"]).natural(),
    "signs": eq.Group([qml.SWAP([0, 1]) @ qml.X(0) @ qml.X(1) @ qml.Z(3)]).natural(),
}


def random_states(rng, count, dim):
    vectors = rng.normal(size=(count, 2 * dim)).view(complex)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def totals(plan, records):
    """Of one array of bits for each circuit, with a weight for each row."""
    parts = enumerate(zip(records, plan.scores, strict=True))
    return sum(plan.measurement.tally(i, *record) @ scores for i, (record, scores) in parts)


@pytest.mark.parametrize(
    ("name", "weight"), [("none", 2), ("ring", 3), ("all", 4), ("flips", 3), ("signs", 2)]
)
@pytest.mark.parametrize("shots", [90, 10**12])
def test_the_totals_are_unbiased_and_need_no_cnots(name, weight, shots):
    model = eq.Model([eq.PauliReadout(REPS[name], weight, classes=3)])
    plan, (state,) = (
        eq.measurement_plan(model, shots),
        random_states(np.random.default_rng(0), 1, 16),
    )
    assert (plan.cost.cnots, plan.cost.depth, sum(plan.shots)) == (0, 1, shots)
    strings = np.array([*itertools.product((0, 1), repeat=4)])
    chances = [abs(qml.matrix(each, range(4))() @ state) ** 2 for each in plan.circuits]
    mean = totals(plan, [(strings, n * p) for n, p in zip(plan.shots, chances, strict=True)])
    np.testing.assert_allclose(mean + 1 / 3, model.probabilities([state])[0], atol=1e-10)
    for index, spans in enumerate(plan.measurement.spans(plan.scores)):
        tallies = [plan.measurement.tally(index, bits[None], np.ones(1)) for bits in strings]
        added = tallies @ plan.scores[index]
        assert (np.ptp(added[:, :, None] - added[:, None], axis=0) <= spans * (1 + 1e-9)).all()


def test_a_saved_plan_follows_its_written_rule(tmp_path):
    model = eq.Model([eq.PauliReadout(REPS["ring"], 2, classes=3)])
    eq.save(eq.measurement_plan(model, 40), tmp_path / "plan.npz")
    plan, rng = eq.load(tmp_path / "plan.npz"), np.random.default_rng(0)
    rule = json.loads(json.dumps(plan.rule()))
    records = [rng.integers(2, size=(shots, 4)) for shots in plan.shots]
    expected = np.array(rule["constant"])
    for term in rule["terms"]:
        parities = [
            (-1) ** bits[:, term["wires"]].sum(axis=1)
            for bits, basis in zip(records, rule["bases"], strict=True)
            if "".join(basis[wire] for wire in term["wires"]) == term["letters"]
        ]
        expected += np.concatenate(parities).mean() * np.array(term["weights"])
    found = totals(plan, [(bits, np.ones(len(bits))) for bits in records])
    np.testing.assert_allclose(found, expected, atol=1e-14)
    assert plan.decide(records) == expected.argmax()


@pytest.mark.parametrize("group", [eq.dihedral, eq.symmetric])
def test_simulated_records_have_the_law_of_a_devices(group):
    n, runs, rng = 9, 1500, np.random.default_rng(1)
    plan = eq.measurement_plan(eq.Model([eq.PauliReadout(group(n).natural(), 2)]), 30)
    angles = rng.uniform(0, 1, n)
    noise = qml.NoiseModel({qml.noise.op_eq(qml.Rot): qml.noise.partial_wires(qml.BitFlip, 0.1)})
    bloch = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])
    data = eq.Dataset.from_bloch(np.tile(bloch, (runs, 1, 1)), [1] * runs)
    strings, mean, variance = np.array([*itertools.product((0, 1), repeat=n)]), 0, 0
    for index, (circuit, shots) in enumerate(zip(plan.circuits, plan.shots, strict=True)):
        gates = qml.tape.make_qscript(circuit)().operations
        qubits = zip(gates, np.column_stack([np.cos(angles / 2), np.sin(angles / 2)]), strict=True)
        ones = 0.1 + 0.8 * np.array([abs(gate.matrix()[1] @ qubit) ** 2 for gate, qubit in qubits])
        chances = np.where(strings, ones, 1 - ones).prod(axis=1)
        first, second = (
            np.array([plan.measurement.tally(index, b[None], np.ones(1)) for b in strings])
            @ plan.scores[index]
        )[:, 0] ** np.array([[1], [2]]) @ chances
        mean, variance = mean + shots * first, variance + shots * (second - first**2)
    rng = np.random.default_rng(0)
    found = plan.measurement.sampled_totals(plan, data.inputs, noise, rng)[:, 0]
    assert abs(found.mean() - mean) < 4 * np.sqrt(variance / runs)
    assert found.var() == pytest.approx(variance, rel=0.15)


@pytest.mark.parametrize("group", [eq.dihedral, eq.symmetric])
def test_a_trained_plan_classifies_on_a_device(group):
    graphs = [nx.cycle_graph(6), nx.empty_graph(6)]
    data = eq.Dataset.from_graphs(graphs * 10, ["ring", "dust"] * 10)
    plan = eq.measurement_plan(eq.pick_to_learn(data, group(6).natural(), max_weight=2), 200)
    device = qml.device("default.qubit", seed=0)
    for state, name in zip(data.states, ["ring", "dust"], strict=False):
        assert plan.run(device, lambda wires, s=state: qml.StatePrep(s, wires)) == name
    assert plan.predict(data).tolist() == ["ring", "dust"] * 10


@pytest.mark.parametrize("name", ["ring", "all"])
def test_a_small_readout_is_one_circuit_too(name):
    model = eq.Model([eq.PauliReadout(REPS[name], 2)])
    circuit, states = (
        eq.to_pennylane(model, "gates"),
        random_states(np.random.default_rng(0), 1, 16),
    )

    @qml.qnode(qml.device("default.qubit"))
    def chances():
        qml.StatePrep(states[0], circuit.input_wires)
        circuit()
        return qml.probs(circuit.output_wires)

    np.testing.assert_allclose(chances(), model.probabilities(states)[0], atol=1e-10)
    assert eq.measurement_plan(model, 5, method="gates").kind == "vote"


@pytest.mark.parametrize("kind", ["pauli-bases", "pauli-directions"])
def test_saved_plans_and_their_models_keep_their_meaning(kind):
    plan = eq.load(Path(__file__).parent / "fixtures" / f"{kind}-plan.equiqml")
    states = eq.graph_encode([nx.cycle_graph(4), nx.empty_graph(4)])
    assert plan.measurement.record_kind == kind
    assert plan.predict(states).tolist() == plan.model.predict(states).tolist() == ["ring", "dust"]


def test_refusals_name_their_cause():
    model = eq.Model([eq.PauliReadout(eq.cyclic(20).natural(), 2)])
    with pytest.raises(ValueError, match=r"take \d+ circuits, but `shots` is 8"):
        eq.measurement_plan(model, 8)
    with pytest.raises(eq.TooLargeError, match="measurement_plan"):
        eq.to_openqasm(model)
    with pytest.raises(ValueError, match="from_predictions"):
        eq.measurement_plan(model, 99).predict(eq.Dataset.from_graphs([nx.path_graph(20)], [1]))
