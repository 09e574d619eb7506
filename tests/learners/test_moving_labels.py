"""Labels that move with the group, against sums over all of its elements."""

import math
import warnings

import numpy as np
import pennylane as qml
import pytest
import scipy.optimize
import scipy.stats

import equiqml as eq
from equiqml.bounds.certificates._terms import noise_of
from equiqml.cli import main
from equiqml.compare._tasks import Problem
from equiqml.data import as_inputs
from equiqml.learners._svm import Kernel, SupportVectorMachine

S4 = eq.symmetric(4)
PAIRINGS = [{frozenset(p), frozenset({0, 1, 2, 3} - {*p})} for p in ((0, 1), (0, 2), (0, 3))]
# Four vertices, three pairings and one class that stays.
EIGHT = [
    [*p, *(4 + PAIRINGS.index({frozenset(p[[*h]]) for h in one}) for one in PAIRINGS), 7]
    for p in S4.natural().wire_permutations
]
FLIP = eq.symmetric(3) * eq.Group(["XXX"])
FLIPPED = [[0, 1], [0, 1], [1, 0]]
CLIFFORD = np.diag([1, 1j]) @ np.array([[1, 1], [1, -1]]) / 2**0.5
CASES = {
    "three orbits": (S4, EIGHT),
    "a ring": (eq.cyclic(3), [[1, 2, 0]]),
    "a flip": (FLIP, FLIPPED),
    "turned letters": (eq.Group([np.kron(CLIFFORD, CLIFFORD), "XX"]), [[1, 2, 0], [0, 1, 2]]),
    "a matrix": (eq.Group([np.eye(4)[[1, 2, 3, 0]]]), [[1, 0, 2]]),
}


def shift(wires):
    return eq.cyclic(wires), [np.roll(np.arange(wires), -1)]


def random_states(count, qubits, seed=0):
    states = np.random.default_rng(seed).standard_normal((count, 2**qubits, 2)) @ [1, 1j]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def densities(states):
    return np.einsum("ni,nj->nij", states, states.conj())


def turned_wire(samples, wires, seed=0):
    rng = np.random.default_rng(seed)
    labels, angles = rng.integers(wires, size=samples), rng.normal(0, 0.2, (samples, wires))
    angles[np.arange(samples), labels] = rng.normal(1.3, 0.2, samples)
    sideways = np.sin(angles) * np.exp(2j * np.pi * rng.random(angles.shape))
    bloch = np.stack([sideways.real, sideways.imag, np.cos(angles)], axis=2)
    return eq.Dataset.from_bloch(bloch, labels)


def magnetised(samples, seed=0):
    """Three wires, whose label is the sign of the total ⟨Z⟩."""
    bloch = np.random.default_rng(seed).standard_normal((samples, 3, 3))
    bloch /= np.linalg.norm(bloch, axis=2, keepdims=True)
    return eq.Dataset.from_bloch(bloch, 1 * (bloch[:, :, 2].sum(axis=1) < 0))


def elements(group, action):
    """Every element as a matrix and a permutation of the classes."""
    found = [(np.eye(2**group.qubits), np.arange(len(action[0])))]
    for unitary, moves in found:
        for generator, own in zip(group.natural().matrices, action, strict=True):
            product = generator @ unitary
            if all(abs(np.vdot(known, product)) < len(product) - 1e-6 for known, _ in found):
                found.append((product, np.array(own)[moves]))
    return found


def kernel_by_sum(group, action, first, second):
    """Γ[n, k, m, l]: the mean over g of [g·l = k] Tr[ρ_n R(g) ρ′_m R(g)†]."""
    terms = [
        np.einsum(
            "nm,kl->nkml", np.einsum("nij,mji->nm", first, u @ second @ u.conj().T).real, move
        )
        for u, moves in elements(group, action)
        for move in [np.eye(len(moves))[:, moves]]
    ]
    return np.mean(terms, axis=0)


def layered(group, action, seed=0):
    return eq.Model([eq.EquivariantLayer(group.natural(), group.on_classes(action), seed=seed)])


def readout(group, action, weight=None):
    return eq.Model([eq.PauliReadout(group, weight or group.qubits, class_action=action)])


def assert_covariant(model, group, action):
    effects = model.effects()
    assert np.linalg.eigvalsh(effects).min() > -1e-12
    assert np.ptp(effects.real, axis=0).max() > 1e-4
    for unitary, moves in zip(group.natural().matrices, action, strict=False):
        assert np.allclose(unitary @ effects @ unitary.conj().T, effects[moves], 0, 1e-12)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_kernel_is_a_mean_over_the_group(case, mixed):
    group, action = CASES[case]
    states, space = random_states(3, group.qubits), layered(group, action).commutant
    rho = densities(states)
    rho = (rho + rho[::-1] / 3) * 0.75 if mixed else rho
    twirled = as_inputs(rho if mixed else states).twirled(space)
    features, expected = space.moves.features(twirled), kernel_by_sum(group, action, rho, rho)
    assert np.allclose(np.einsum("nkp,mlp->nkml", features, features), expected, 0, 1e-12)
    assert np.allclose(space.moves.gram(twirled), np.einsum("nknl->nkl", expected), 0, 1e-12)


@pytest.mark.parametrize("case", [case for case in CASES if case != "a matrix"])
def test_strings_of_every_weight_have_that_kernel_too(case):
    group, action = CASES[case]
    states, space = random_states(3, group.qubits), readout(group, action).commutant
    features = space.moves.features(as_inputs(states).twirled(space)) / space.unit
    expected = 2**group.qubits * kernel_by_sum(group, action, *[densities(states)] * 2)
    assert np.allclose(np.einsum("nkp,mlp->nkml", features, features), expected, 0, 1e-12)
    assert space.moves.dimension == layered(group, action).commutant.moves.dimension


def test_the_dimension_of_the_covariant_effects():
    assert layered(S4, EIGHT).commutant.moves.dimension == 135
    for n in (3, 5):
        group = eq.symmetric(n)
        found = layered(group, group.natural().wire_permutations).commutant.moves.dimension
        assert found == 4 * math.comb(n + 2, 3) - math.comb(n + 3, 3)


def test_negative_correlations_get_the_union_bound():
    group, action = eq.Group([np.diag([1, np.exp(1j * np.pi / 3)])]), shift(6)[1]
    space, k = layered(group, action).commutant, np.arange(6)
    states = as_inputs(np.full((1, 2), 0.5**0.5)).twirled(space)
    assert space.moves.dimension == 2
    assert np.allclose(space.moves.gram(states), np.cos(np.pi * (k[:, None] - k) / 6) ** 2 / 6)
    scores = 5 * np.sin(np.pi * k[None, 1:] / 6)
    (charge,) = noise_of(states, np.array([0]), None).losses(scores, 0)
    exact, product = 0.0124193, 1 - scipy.stats.norm.cdf(scores).prod()
    assert product < exact < charge == pytest.approx(0.0124345, abs=1e-7)


def test_the_charge_covers_a_simulation_of_the_posterior():
    states, labels = random_states(12, 4), np.arange(12) % 8
    space, rng = layered(S4, EIGHT).commutant, np.random.default_rng(0)
    noise = noise_of(as_inputs(states).twirled(space), labels, None)
    kernel = kernel_by_sum(S4, EIGHT, *[densities(states)] * 2)
    scores = rng.uniform(0.5, 2.5, (12, 7))
    for n, (y, charge) in enumerate(zip(labels, noise.losses(scores, 0.25), strict=True)):
        draws = rng.multivariate_normal(np.zeros(8), kernel[n, :, n], 20_000)
        shifts = draws[:, [y]] - np.roll(draws, -y, axis=1)[:, 1:]
        assert np.allclose(shifts.var(axis=0), 2 * noise.variances(0)[n], rtol=0.06)
        assert (scores[n] + shifts / shifts.std(axis=0) <= 0.25).any(axis=1).mean() < charge + 0.01


def test_a_state_that_the_group_leaves_alone_is_charged_in_full():
    model = layered(*shift(5))
    assert np.allclose(model.probabilities(np.eye(32)[:1]), 0.2, 0, 1e-14)
    states = as_inputs(np.eye(32)[:2]).twirled(model.commutant)
    charges = noise_of(states, np.array([0, 4]), None).losses(np.full((2, 4), 9.0), 0)
    assert charges.tolist() == [1, pytest.approx(0)]


@pytest.mark.parametrize("case", CASES)
def test_models_and_their_circuits_are_covariant(case):
    group, action = CASES[case]
    model, (state,) = layered(group, action), random_states(1, group.qubits)
    assert model.classes == len(action[0])
    assert_covariant(model, group, action)
    if case != "a matrix":
        assert_covariant(readout(group, action, 2), group, action)
    options = [("unitary", True), ("gates", None), ("unitary", False)][: 3 - (group is S4)]
    for method, as_measurement in options:
        circuit = eq.to_pennylane(model, method, as_measurement=as_measurement)
        assert np.allclose(*outcomes(circuit, model, state), 0, 1e-9)


def outcomes(circuit, model, state):
    """What PennyLane finds, and the model's probabilities with zeros for the spare outcomes."""

    @qml.qnode(qml.device("default.qubit"))
    def run():
        qml.StatePrep(state, circuit.input_wires)
        circuit()
        return qml.probs(circuit.output_wires)

    found = run()
    return found, np.pad(model.probabilities(state[None])[0], (0, len(found) - model.classes))


def test_a_circuit_layer_may_declare_that_its_classes_move():
    def gates(params):
        qml.RX(params[0], 0), qml.RX(params[0], 1), qml.IsingXX(params[1], [0, 1])

    # The swap exchanges 01 and 10, and 11 is spare.
    swap, action = eq.cyclic(2), [[0, 2, 1]]
    reps = {"rep_in": swap, "rep_out": swap.on_classes(action)}
    model = eq.Model([eq.CircuitLayer(gates, np.array([0.4, 0.9]), [0, 1], **reps)])
    assert_covariant(model, swap, action)
    circuit = eq.to_pennylane(model, "gates")
    assert np.allclose(*outcomes(circuit, model, random_states(1, 2)[0]), 0, 1e-9)
    data = eq.Dataset(random_states(60, 2), np.arange(60) % 3)
    assert eq.certify(model, data).dimension == 16

    crooked = eq.CircuitLayer(lambda params: qml.RY(params[0], 0), np.array([0.3]), [0, 1], **reps)
    with pytest.raises(ValueError, match="do not move as its layers declare"):
        eq.certify(eq.Model([crooked]), data)


def test_the_group_passes_through_hidden_registers_and_may_be_continuous():
    group = eq.su2(3) * eq.cyclic(3)
    output = group.on_classes([[1, 2, 0]])
    model = eq.Model([eq.EquivariantLayer(group, group), eq.EquivariantLayer(group, output)])
    assert_covariant(model, group, output.class_action)
    data = eq.Dataset(random_states(60, 3), np.arange(60) % 3)
    # SU(2) leaves five operators, of which the shift leaves three.
    assert eq.certify(model, data).dimension == 5 - 3


@pytest.mark.parametrize("weight", [None, 4])
def test_the_machine_finds_the_minimum_over_covariant_effects(weight):
    states, labels = random_states(6, 4), np.array([0, 3, 5, 7, 1, 4])
    model = readout(S4, EIGHT) if weight else layered(S4, EIGHT)
    kernel = Kernel(as_inputs(states).twirled(model.commutant), damping=1)
    machine = SupportVectorMachine(kernel, labels, 8)
    machine.learn(np.arange(2)), machine.learn(np.arange(2, 6))
    gram = 16 * kernel_by_sum(S4, EIGHT, *[densities(states)] * 2).reshape(48, 48)
    own, rivals = np.array(
        [(8 * n + y, 8 * n + k) for n, y in enumerate(labels) for k in range(8)]
    ).T
    pairs = (np.eye(48)[own] - np.eye(48)[rivals])[own != rivals] / 2**0.5
    root = np.linalg.cholesky(pairs @ gram @ pairs.T + machine.ridge * np.eye(42))
    multipliers = scipy.optimize.nnls(root.T, np.linalg.solve(root, np.ones(42)))[0]
    expected = (pairs @ gram @ pairs.T @ multipliers).reshape(6, 7).min(axis=1)
    assert np.allclose(machine.margins(np.arange(6)), expected, 0, 2e-6)


@pytest.mark.parametrize("weight", [None, 1])
def test_compression_counts_the_symmetry_and_is_verified_after_loading(weight, tmp_path):
    (group, action), data, test = shift(5), turned_wire(400, 5), turned_wire(2000, 5, seed=1)
    model = eq.pick_to_learn(data, group, class_action=action, max_weight=weight)
    assert_covariant(model, group, action)
    found = eq.certify(model, data)
    assert found.symmetry == "C5"
    assert model.losses(test).mean() < found.risk < 0.06
    assert found.risk < eq.certify(eq.pick_to_learn(data, max_weight=weight), data).risk
    eq.save(model, tmp_path / "model.equiqml")
    loaded = eq.load(tmp_path / "model.equiqml")
    assert eq.certify(loaded, data) == found
    assert np.allclose(loaded.probabilities(test), model.probabilities(test), 0, 1e-12)


def test_the_pac_bayes_certificate_counts_the_symmetry():
    (group, action), data, test = shift(3), turned_wire(600, 3), turned_wire(2000, 3, seed=1)
    model = eq.fit(layered(group, action), data, steps=300)
    assert_covariant(model, group, action)
    found = eq.certify(model, data)
    assert (found.symmetry, found.dimension) == ("C3", 64 - 24)
    assert (
        model.losses(test).mean() < found.risk < 0.75 * eq.certify(model, data, symmetry=False).risk
    )
    assert eq.certify(model, data, symmetry=group) == found
    assert found.risk < eq.certify(model, data, shots=10**4).risk < 0.5
    shaped = eq.certify(model, data, unlabelled=turned_wire(500, 3, seed=2))
    assert model.losses(test).mean() < shaped.risk < found.risk


def test_a_true_symmetry_never_loses_the_part_that_fixes_the_labels():
    # The output is written by hand, so its action on the classes has to be recognised.
    layer = eq.EquivariantLayer(FLIP, FLIP.representation(["I", "I", "X"]))
    data = magnetised(600)
    model = eq.fit(eq.Model([layer]), data, steps=300)
    whole, part = eq.certify(model, data), eq.certify(model, data, symmetry=eq.symmetric(3))
    assert whole.symmetry == FLIP.name
    assert whole.dimension < part.dimension
    assert whole.risk < part.risk < eq.certify(model, data, symmetry=False).risk
    assert model.surviving_symmetry().group.order == 6


def test_no_bound_beats_guessing_on_random_labels():
    group, action = shift(3)
    data = eq.Dataset(random_states(150, 3), np.random.default_rng(1).integers(3, size=150))
    trained = eq.fit(layered(group, action), data, steps=300)
    bounds = [
        eq.certify(trained, data),
        eq.certify(trained, data, unlabelled=random_states(5, 3, seed=2)),
        eq.certify(eq.pick_to_learn(data, group, class_action=action), data),
        eq.learn(data, group, class_action=action).bound,
    ]
    assert min(bound.risk for bound in bounds) > 2 / 3


def test_a_ring_of_fifty_learns_classes_that_it_has_never_seen(tmp_path):
    (group, action), data = shift(50), turned_wire(300, 50)
    data, test = data[data.labels < 30], turned_wire(500, 50, seed=1)
    model = eq.pick_to_learn(data, group, class_action=action, max_weight=1)
    assert model.classes == 50
    assert model.losses(test).mean() < eq.certify(model, data).risk < 0.15
    moved = eq.Dataset.from_bloch(np.roll(test.inputs.bloch, 1, axis=1), test.labels)
    expected = np.roll(model.probabilities(test), 1, axis=1)
    assert np.allclose(model.probabilities(moved), expected, 0, 1e-14)


def test_learn_takes_an_action_with_a_model_a_list_of_groups_or_shots(tmp_path):
    (group, action), data = shift(3), turned_wire(300, 3)
    result = eq.learn(data, group, class_action=action)
    assert_covariant(result.model, group, action)
    assert result.bound.risk < 0.04
    eq.save(result, tmp_path / "result.equiqml")
    assert eq.certify(eq.load(tmp_path / "result.equiqml"), data) == result.bound
    both = eq.learn(data, [None, group], class_action=[None, action])
    assert [row.symmetry for row in both.candidates] == ["none", "C3"]
    own = eq.learn(data, group, class_action=action, model=readout(group, action, 1), steps=100)
    assert own.bound.risk < 0.06
    assert eq.learn(data, group, class_action=action, shots=500, steps=50).bound.risk < 0.1


def orbit_of(data, group, action):
    pairs = [(data.states @ u.T, moves[data.labels]) for u, moves in elements(group, action)]
    return eq.Dataset(*map(np.concatenate, zip(*pairs, strict=True)))


@pytest.mark.parametrize("weight", [None, 1])
def test_images_with_moved_labels_are_no_evidence(weight):
    # Along Z, no invariant string of weight 1 tells one sample from another.
    rng, group, action = np.random.default_rng(0), eq.Group(["XXX"]), [[1, 0]]
    bloch = np.zeros((60, 3, 3))
    bloch[:, :, 2] = rng.uniform(-1, 1, (60, 3))
    states = eq.Dataset.from_bloch(bloch, rng.integers(2, size=60))
    flipped = eq.Dataset.from_bloch(-bloch, 1 - states.labels)
    doubled = eq.Dataset.from_bloch(np.vstack([bloch, -bloch]), [*states.labels, *flipped.labels])
    with pytest.warns(eq.DataWarning, match="one row of each"):
        model = eq.pick_to_learn(doubled, group, class_action=action, max_weight=weight)
    with pytest.warns(eq.DataWarning, match="one row of each"):
        assert eq.certify(model, doubled).samples <= 60
    model = eq.pick_to_learn(states, group, class_action=action, max_weight=weight)
    with pytest.raises(ValueError, match="repeats the training data"):
        eq.holdout_bound(model, flipped)


def test_the_hold_out_bound_takes_fresh_rows_and_learn_splits_no_orbit():
    (group, action), data = shift(3), turned_wire(80, 3)
    with pytest.warns(eq.DataWarning, match="one row of each"):
        result = eq.learn(orbit_of(data, group, action), group, class_action=action)
    assert result.bound.samples == 40
    assert eq.holdout_bound(result, turned_wire(200, 3, seed=1)).samples == 200


@pytest.mark.parametrize(
    "train",
    [
        eq.pick_to_learn,
        eq.learn,
        lambda data, group: eq.pick_to_learn(data, group, max_weight=1),
        lambda data, group: eq.fit(eq.Model([eq.PauliReadout(group, 1, classes=3)]), data, steps=9),
    ],
)
def test_an_invariant_model_near_chance_names_class_action(train):
    group, data = eq.cyclic(3), turned_wire(150, 3)
    with pytest.warns(eq.SymmetryWarning, match="seem to move.*class_action"):
        train(data, group)
    with warnings.catch_warnings():
        warnings.simplefilter("error", eq.SymmetryWarning)
        train(eq.Dataset(data.states, np.random.default_rng(5).permutation(data.labels)), group)


def test_an_action_in_the_wrong_direction_is_noticed():
    labels = np.random.default_rng(0).integers(3, size=100)
    data, (group, action) = eq.Dataset(np.eye(8)[4 >> labels], labels), shift(3)
    with warnings.catch_warnings():
        warnings.simplefilter("error", eq.SymmetryWarning)
        assert eq.learn(data, group, class_action=action).bound.errors == 0
    with pytest.warns(eq.SymmetryWarning, match="fail to move as `class_action` says"):
        eq.learn(data, group, class_action=[[2, 0, 1]])


def test_refusals():
    (group, action), data = shift(3), turned_wire(60, 3)
    model, invariant = layered(group, action), eq.Model([eq.PauliReadout(group, 1, classes=3)])
    words = eq.Dataset(data.states, np.array(["a", "c", "c"])[data.labels])
    calls = {
        "needs `symmetry`": lambda: eq.pick_to_learn(data, class_action=action),
        "do not form a rep": lambda: eq.learn(data, group, class_action=[[1, 0, 2]]),
        "for 3 classes": lambda: eq.learn(data, group, class_action=[[0, 1]]),
        "Name all classes": lambda: eq.learn(words, group, class_action=action),
        "as many actions": lambda: eq.learn(data, [group, None], class_action=action),
        "do not move as": lambda: eq.learn(data, group, class_action=action, model=invariant),
        "stay put": lambda: eq.learn(data, group, class_action=action, shots=9, method="local"),
        "Leave `classes` out": lambda: eq.Model(model.layers, 4),
        "`class_action` has 3": lambda: eq.PauliReadout(group, 1, classes=2, class_action=action),
        "scramble": lambda: eq.measurement_plan(model, 10, twirl=group),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_the_command_line_takes_an_action(tmp_path, capsys):
    data, path = turned_wire(150, 3), tmp_path / "ring.npz"
    np.savez(path, states=data.states, labels=data.labels)
    command = ["compare", str(path), "--group", "C3", "--max-weight", "1", "--steps", "20"]
    assert main([*command, "--class-action", "wires", "--out", str(tmp_path / "out")]) == 0
    assert_covariant(eq.load(tmp_path / "out" / "equivariant-compression.equiqml"), *shift(3))
    assert main([*command, "--class-action", "(0 1 2)"]) == 2
    assert "--class-action is `wires`, or" in capsys.readouterr().err
    for text in ("0,1; 0 1;1,0", "[[0, 1], [0, 1], [1, 0]]"):
        assert Problem(FLIP, data, None, None).class_action(text) == FLIPPED


def test_a_flip_moves_the_labels_of_a_long_chain():
    rng, cell = np.random.default_rng(0), eq.Group(["XX"])
    labels = rng.integers(2, size=80)
    bloch = rng.normal(0, 0.4, (80, 16, 3)) + np.outer(1 - 2 * labels, [0, 0, 1])[:, None]
    bloch /= np.linalg.norm(bloch, axis=2, keepdims=True)
    data, flipped = (eq.Dataset.from_bloch(b, labels) for b in (bloch, bloch * [1, -1, -1]))
    model = eq.pick_to_learn(data, cell, class_action=[[1, 0]])
    assert model.stride == 2
    assert eq.certify(model, data).risk < 0.15
    assert np.allclose(model.probabilities(flipped), model.probabilities(data)[:, ::-1], 0, 1e-12)


def test_a_prior_may_be_learned_and_a_readout_trained_on_shadows():
    (group, action), data = shift(3), turned_wire(300, 3)
    rng = np.random.default_rng(0)
    recipes = rng.integers(3, size=(300, 60, 3))
    means = data.inputs.bloch[np.arange(300)[:, None, None], np.arange(3), recipes]
    shadows = eq.Dataset.from_shadows(
        1 * (rng.uniform(-1, 1, means.shape) > means), recipes, data.labels
    )
    assert eq.learn(shadows, group, class_action=action).bound.risk < 0.25
    model = eq.fit(layered(group, action), data, prior_fraction=0.5)
    assert_covariant(model, group, action)
    assert eq.certify(model, data).risk < 0.06
