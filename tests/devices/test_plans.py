"""Measurement plans, against PennyLane's devices and Qiskit Aer."""

import collections
import json
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from scipy.stats import binom

import equiqml as eq
from equiqml.data import as_inputs
from equiqml.devices import MeasurementPlan
from equiqml.devices._local import Collective, Wirewise
from equiqml.devices._noise import QubitNoise
from equiqml.devices._spin_measurement import Schur
from tests.channels.sampling import random_states
from tests.circuits.qiskit_oracle import aer_counts, aer_noise, outcome_probabilities
from tests.circuits.test_schur import invariant_model

RNG = np.random.default_rng(0)
STATE = random_states(1, 3)
BASES = [np.linalg.qr(RNG.standard_normal((m, m, 2)) @ [1, 1j]).Q for m in (4, 2)]
MEASUREMENTS = [
    Collective(3, RNG.random((2, 2))),
    Wirewise(3, RNG.random((1, 3, 2))),
    Schur(3, []),
    Schur(3, [BASES]),
]


def gate_noise(p, flip=0.02):
    """Depolarising of strength λ = 4p/3 on both wires after each CNOT, and readout error."""

    def depolarise(op, **_):
        for wire in op.wires:
            qml.DepolarizingChannel(p, wire)

    misread = {qml.noise.meas_eq(qml.sample): qml.noise.partial_wires(qml.BitFlip, flip)}
    return qml.NoiseModel({qml.noise.op_eq(qml.CNOT): depolarise}, misread)


def simulated(measurement, circuit, before=(), after=(), noise=None):
    """The chances of the outcomes on `default.mixed`."""

    @qml.qnode(qml.device("default.mixed"))
    def run():
        qml.QubitDensityMatrix(np.outer(STATE, STATE.conj()), circuit.input_wires)
        for channel, wire in ((c, w) for c in before for w in circuit.input_wires):
            channel(wire)
        circuit()
        for channel, wire in ((c, w) for c in after for w in circuit.output_wires):
            channel(wire)
        return qml.probs(circuit.output_wires)

    strings = np.array(list(np.ndindex((2,) * len(circuit.output_wires))))
    return measurement.tally(0, strings, (qml.add_noise(run, noise) if noise else run)())


@pytest.mark.parametrize("measurement", MEASUREMENTS, ids=lambda each: each.record_kind)
def test_the_chances_are_those_of_the_circuits(measurement):
    before, after = [lambda w: qml.DepolarizingChannel(0.15, w)], [lambda w: qml.BitFlip(0.1, w)]
    *_, chances = measurement.chances(as_inputs(STATE), QubitNoise(0.2, 0.1))
    expected = simulated(measurement, measurement.circuits[-1], before, after)
    np.testing.assert_allclose(chances[0], expected, atol=1e-10)


@pytest.mark.parametrize("wires", [[0, 1, 2], [1]], ids=["all alike", "one wire"])
@pytest.mark.parametrize("measurement", MEASUREMENTS[:3], ids=lambda each: each.record_kind)
def test_the_chances_follow_a_noise_model(measurement, wires):
    def relax(op, **_):
        qml.AmplitudeDamping(0.05, op.wires)
        qml.RX(0.1, op.wires)

    noise = qml.NoiseModel({qml.noise.op_eq(qml.Rot) & qml.noise.wires_in(wires): relax})
    *_, chances = measurement.chances(as_inputs(STATE), noise)
    expected = simulated(measurement, measurement.circuits[-1], noise=noise)
    np.testing.assert_allclose(chances[0], expected, atol=1e-10)


FLIP = qml.noise.partial_wires(qml.BitFlip, 0.1)
DEPOLARISE = qml.noise.partial_wires(qml.DepolarizingChannel, 0.01)


def named(name):
    return qml.BooleanFn(lambda op: op.name == name)


@pytest.mark.parametrize(
    ("rules", "readout", "message"),
    [
        ({qml.noise.op_eq(qml.RY): FLIP}, {}, "none for Rot"),
        ({qml.noise.op_in(["SX", "RZ"]): FLIP, qml.noise.op_eq("CNOT"): FLIP}, {}, "none for Rot"),
        ({qml.noise.op_eq("U3"): FLIP, qml.noise.op_eq("ECR"): FLIP}, {}, "none for CNOT"),
        ({qml.noise.op_in(["Identity", "CNOT"]): FLIP}, {}, "none for Rot"),
        ({qml.noise.op_in(["QubitUnitary", "CNOT"]): FLIP}, {}, "none for Rot"),
        ({named("CZ"): FLIP}, {}, "none for CNOT"),
        ({named("u3"): FLIP, qml.noise.op_eq("CNOT"): FLIP}, {}, "holds for no gate"),
        ({named("cx") | qml.noise.op_eq("Rot"): FLIP}, {}, "holds for no gate"),
        ({qml.noise.op_eq("u3") & qml.noise.wires_in([0]): FLIP}, {}, "does not have"),
        ({qml.noise.wires_in(["a"]): FLIP}, {}, "No rule"),
        ({}, {qml.noise.meas_eq(qml.expval): FLIP}, "readout noise"),
    ],
)
def test_noise_that_would_be_left_out_is_refused(vote, rules, readout, message):
    with pytest.raises(ValueError, match=message):
        vote.predict(np.eye(4), noise=qml.NoiseModel(rules, readout))


def test_a_rule_for_u3_acts_as_it_does_on_aer(vote):
    state, plan = random_states(1, 2), eq.measurement_plan(vote.model, 20000)
    noise = qml.NoiseModel({qml.noise.op_in(["U3", "SX", "CNOT"]): DEPOLARISE})
    (chances,) = plan.measurement.chances(as_inputs(state), noise)
    ((counts,),) = aer_counts(plan, state, aer_noise(one_qubit=0.04 / 3, cnot=0.04 / 3))
    found = np.bincount([int(key[::-1], 2) % 3 for key in counts], [*counts.values()]) / 20000
    np.testing.assert_allclose(chances[0], found, atol=0.01)
    both = qml.NoiseModel({qml.noise.op_in(["U3", "Rot", "CNOT"]): DEPOLARISE})
    np.testing.assert_allclose(chances, *plan.measurement.chances(as_inputs(state), both))


def test_a_users_condition_may_be_for_gates_of_other_circuits(vote):
    inputs, usual = as_inputs(random_states(1, 2)), {qml.noise.op_in(["Rot", "CNOT"]): FLIP}
    small = qml.noise.op_eq(qml.RX) & qml.BooleanFn(lambda op: op.parameters[0] < 0.1)
    own = dict.fromkeys([named("U3"), named("CNOT"), named("Toffoli"), small], FLIP)
    found = [[*vote.measurement.chances(inputs, qml.NoiseModel(rules))] for rules in (usual, own)]
    np.testing.assert_allclose(*found)


def test_a_rule_may_spare_a_gate_on_purpose(vote):
    inputs = as_inputs(random_states(1, 2))
    rules = (~qml.noise.op_eq(qml.Rot), qml.noise.op_eq(qml.CNOT))
    found = [[*vote.measurement.chances(inputs, qml.NoiseModel({rule: FLIP}))] for rule in rules]
    np.testing.assert_allclose(*found)


def test_a_plan_reads_a_hundred_wires():
    bloch = np.tile([[[0.6, 0, 0.8]], [[-0.6, 0, 0.8]]], (1, 100, 1))
    data = eq.Dataset.from_bloch(bloch, [0, 1])
    along_x = Collective(100, np.array([[np.pi / 2, 0]]))
    plan = MeasurementPlan(along_x, (3,), [np.outer(np.arange(101) - 50, [-1, 1])], None)
    (chances,) = along_x.chances(data.inputs, QubitNoise(0, 0.25))
    np.testing.assert_allclose(chances @ np.arange(101), [35, 65])
    assert plan.predict(data).tolist() == [0, 1]
    assert plan.decide([{"1" * 60 + "0" * 40: 3}], bit_order="qiskit") == 1


@pytest.mark.parametrize(("qubits", "classes"), [(4, 2), (3, 3)])
def test_averaged_eigenvalues_estimate_the_models_probabilities(qubits, classes):
    model, state = invariant_model(qubits, classes), random_states(1, qubits)
    plan = eq.measurement_plan(model, 100, method="schur")
    parts = zip(plan.to_openqasm(), plan.shots, plan.scores, strict=True)
    totals = sum(n * outcome_probabilities(text, state[0]) @ scores for text, n, scores in parts)
    np.testing.assert_allclose(totals + 1 / classes, model.probabilities(state)[0], atol=1e-10)


@pytest.fixture(scope="module")
def vote():
    return eq.measurement_plan(eq.Model([eq.ChannelLayer(2, 2, seed=0)], 3), 9)


def test_a_vote_counts_classes_in_the_stated_bit_order(vote):
    assert vote.decide([[[0, 0]] * 2 + [[1, 1]] * 3 + [[0, 1]] * 4]) == 0  # outcome 3 is class 0
    assert vote.decide({"01": 9}, bit_order="pennylane") == 1
    assert vote.decide([{"1 01": 9}], bit_order="qiskit") == 2
    assert vote.decide([{"1101 01": 9}], bit_order="qiskit") == 2  # `measure_all` after the program


def test_the_registers_of_a_dynamic_program_are_not_taken_for_its_outcome():
    plan = eq.measurement_plan(eq.Model([eq.ChannelLayer(2, 2, seed=0)]), 200, method="dynamic")
    states = random_states(3, 2)
    for state, record in zip(states, aer_counts(plan, states, None), strict=True):
        chances = plan.model.probabilities([state])[0]
        assert chances[plan.decide(record, bit_order="qiskit")] > chances.max() - 0.1


@pytest.mark.parametrize(
    ("samples", "order", "message"),
    [
        ([{"01": 9}], None, "must be stated"),
        ([{"01": 9}], "little", "must be one of"),
        ([{"01": 8}], "qiskit", "holds 8 shots"),
        ([{"011": 9}], "qiskit", "strings of 2 bits"),
        ([{"1 01": 9}], "pennylane", "strings of 2 bits"),
        ([{"01 00": 9}], "qiskit", "two registers"),
        ([{"0110 00": 9}], "qiskit", "two registers"),
        ([{"01": 10, "00": -1}], "qiskit", "at least 0"),
        ([-np.ones((9, 2))], None, "bits 0 and 1"),
        ([np.ones((9, 2))] * 2, None, "one record for each"),
    ],
)
def test_a_faulty_record_is_refused(vote, samples, order, message):
    with pytest.raises(ValueError, match=message):
        vote.decide(samples, bit_order=order)


@pytest.mark.parametrize(
    "group", [eq.cyclic(3), eq.Group(["XXX", "ZZI"])], ids=["permutations", "gates"]
)
def test_a_device_that_draws_group_elements_measures_the_twirl(group):
    # A model that reads wire 0 alone, on a state where the twirl changes the answer.
    model = eq.Model(
        [eq.CircuitLayer(lambda w: qml.RY(w[0], 0), np.array([0.3]), range(3), keep=[0])]
    )
    plan, state = eq.measurement_plan(model, 3000, twirl=group.natural()), np.eye(8)[4]
    device = qml.device("default.qubit", seed=0)
    (bits,) = plan.sample(device, lambda wires: qml.StatePrep(state, wires), seed=0)
    expected = group.natural().twirl(model.effects()[1])[4, 4].real
    assert bits.mean() == pytest.approx(expected, abs=0.03)
    assert expected < 0.51 < 0.97 < model.probabilities([state])[0, 1]


def test_a_state_prepared_on_the_ancillas_is_refused(vote):
    with pytest.raises(ValueError, match="must start in"):
        vote.run(qml.device("default.qubit"), lambda: qml.X(0))


@pytest.fixture(scope="module")
def graphs():
    data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    return data[:300], data[300:]


@pytest.fixture(scope="module")
def local(graphs):
    options = {"shots": 30, "depolarising": 0.01, "readout_error": 0.02}
    return eq.fit_measurement(graphs[0], eq.symmetric(4).natural(), **options)


def test_aer_errs_no_more_than_the_bound_of_a_plan_without_cnots(local, graphs):
    bound, fresh = (
        eq.holdout_bound(local, graphs[1]),
        eq.datasets.graph_connectivity(4, samples=300, seed=1),
    )
    noise = aer_noise(one_qubit=0.01, readout=0.02)
    records = aer_counts(local, fresh.states, noise)
    errors = [local.decide(each, bit_order="qiskit") for each in records] != fresh.labels
    assert local.cost.cnots == 0
    assert sum(local.shots) == 30
    assert bound.risk < 0.2
    # The bound is on the rate, and a finite count may lie above that by chance.
    assert binom.sf(errors.sum() - 1, len(errors), bound.risk) > 0.01
    assert "at 30 shots under 1% depolarising and 2% readout error" in str(bound)


def test_the_rule_alone_decides_as_the_plan_does(local, graphs):
    rule, device = json.loads(json.dumps(local.rule())), qml.device("default.qubit", seed=0)
    for state in graphs[1].states[:3]:
        samples = local.sample(device, lambda wires, state=state: qml.StatePrep(state, wires))
        pairs = zip(rule["circuits"], samples, strict=True)
        totals = sum(np.array(each["scores"][sum(row)]) for each, bits in pairs for row in bits)
        counts = [collections.Counter("".join(map(str, row)) for row in bits) for bits in samples]
        assert totals.argmax() == local.decide(samples) == local.decide(counts, bit_order="qiskit")


def test_a_plan_refuses_a_hold_out_bound_on_its_training_rows(local, graphs, tmp_path):
    eq.save(local, tmp_path / "plan")
    for rows in (slice(None), slice(100, 250)):
        with pytest.raises(ValueError, match="needs fresh samples"):
            eq.holdout_bound(eq.load(tmp_path / "plan"), graphs[0][rows])


def test_the_hold_out_bound_of_a_vote_covers_its_exact_risk():
    model, states = eq.Model([eq.ChannelLayer(2, 1, seed=1)]), random_states(6, 2)
    labels, right = model.predict(states), model.probabilities(states).max(axis=1)
    risk = np.mean((1 - right) ** 3 + 3 * right * (1 - right) ** 2)
    draws = np.random.default_rng(0).integers(6, size=(400, 300))
    bounds = [
        eq.holdout_bound(model, eq.Dataset(states[rows], labels[rows]), 0.2, shots=3, seed=seed)
        for seed, rows in enumerate(draws)
    ]
    assert 0.05 < np.mean([bound.risk < risk for bound in bounds]) <= 0.25
    assert np.mean([bound.errors / 300 for bound in bounds]) == pytest.approx(risk, abs=0.01)


def test_a_plan_for_a_ring_tells_three_classes_that_all_permutations_confuse():
    patterns = [0b0011, 0b0110, 0b1100, 0b1001, 0b0101, 0b1010, 0b0000]
    data = eq.Dataset(np.eye(16)[patterns], ["beside"] * 4 + ["across"] * 2 + ["none"])
    plan = eq.fit_measurement(data, eq.cyclic(4).natural(), shots=20)
    device = qml.device("default.qubit", seed=0)
    found = [plan.run(device, lambda w, p=p: qml.BasisState(p, w)) for p in patterns[3:]]
    assert found == ["beside", "across", "across", "none"]
    assert plan.cost.cnots == 0


@pytest.mark.parametrize(
    ("generators", "kind"),
    [([[1, 2, 0], "XXX", "ZZI"], "wirewise"), ([[1, 2, 0], [1, 0, 2], "XXX", "YYY"], "collective")],
)
def test_a_plan_without_cnots_is_invariant_under_pauli_strings(generators, kind):
    # The data is not symmetric, so only the plan can make the totals so.
    group, states = eq.Group(generators), random_states(30, 3)
    states[:15, 0] += 3
    states[15:, 1] += 3
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    plan = eq.fit_measurement(eq.Dataset(states, [0] * 15 + [1] * 15), group, shots=200)
    images = [states[3], *(matrix @ states[3] for matrix in group.natural().matrices)]
    parts = list(zip(plan.to_openqasm(), plan.shots, plan.scores, strict=True))
    strings = np.array(list(np.ndindex(2, 2, 2)))
    totals = [
        sum(
            n * plan.measurement.tally(0, strings, outcome_probabilities(text, image)) @ scores
            for text, n, scores in parts
        )
        for image in images
    ]
    np.testing.assert_allclose(totals, [totals[0]] * len(totals), atol=1e-9)
    assert (plan.measurement.record_kind, plan.cost.cnots) == (kind, 0)
    flipped = states @ group.natural().matrices[-2].T
    assert (plan.predict(flipped) == [0] * 15 + [1] * 15).mean() > 0.9


@pytest.mark.parametrize("group", [eq.symmetric(4), eq.su2(4)], ids=["S4", "total spin"])
def test_a_schur_plan_tells_singlets_from_dicke_states(group):
    singlet = np.array([0, 1, -1, 0]) / 2**0.5
    dicke = (np.bitwise_count(np.arange(16)) == 2) / 6**0.5
    data = eq.Dataset([np.kron(singlet, singlet), dicke], [0, 1])
    plan = eq.fit_measurement(data, group.natural(), shots=5, method="schur")
    records = aer_counts(plan, data.states, None)
    assert [plan.decide(each, bit_order="qiskit") for each in records] == [0, 1]


@pytest.mark.parametrize(
    ("group", "options", "message"),
    [
        (eq.su2(4), {}, "wire permutations"),
        (eq.cyclic(4), {"method": "schur"}, "less than C4 allows"),
        (eq.symmetric(3), {}, "have 4 qubits"),
        (eq.symmetric(4), {"readout_error": 0.5}, "readout_error"),
    ],
)
def test_a_plan_that_cannot_be_trained_is_refused(graphs, group, options, message):
    with pytest.raises(ValueError, match=message):
        eq.fit_measurement(graphs[0], group.natural(), shots=10, **options)


def test_every_kind_of_plan_is_saved_whole(local, tmp_path):
    model, states = invariant_model(4, 2), random_states(20, 4)
    twirled = eq.measurement_plan(model, 3, twirl=eq.cyclic(4).natural())
    for plan in (local, twirled, eq.measurement_plan(model, 3, method="schur")):
        eq.save(plan, tmp_path / "plan")
        loaded = eq.load(tmp_path / "plan")
        assert (loaded.rule(), loaded.trained_for) == (plan.rule(), plan.trained_for)
        assert loaded.to_openqasm() == plan.to_openqasm()
        np.testing.assert_array_equal(loaded.predict(states), plan.predict(states))


@pytest.mark.parametrize("kind", ["collective", "wirewise", "schur", "vote"])
def test_saved_plans_keep_opening(kind):
    plan = eq.load(Path(__file__).parent / "fixtures" / f"{kind}-plan.equiqml")
    assert plan.measurement.record_kind == kind
    assert plan.predict(np.eye(8)[[0, 7]]).tolist() == ["empty", "full"]


def test_states_that_are_predicted_one_at_a_time_get_draws_of_their_own():
    identity = eq.ChannelLayer.from_channel(eq.Channel.from_kraus([np.eye(2)]))
    plan = eq.measurement_plan(eq.Model([identity]), 1)
    states = eq.angle_encode(np.linspace(1.15, 1.17, 200)[:, None])
    ones = np.mean([plan.predict(state[None]) for state in states])
    assert ones == pytest.approx(np.sin(1.16 / 2) ** 2, abs=0.1)
