"""Learning a channel, against closed forms, dense Choi matrices and PennyLane."""

import json

import jax
import numpy as np
import pennylane as qml
import pytest
import typer
from typer.testing import CliRunner

import equiqml as eq
from equiqml.cli._export import export
from equiqml.cli._predict import predict
from equiqml.io import write_dataset
from examples import purification
from tests.learners import channel_cases as cases


def haar(rng, *shape):
    vectors = rng.standard_normal((*shape, 2)) @ [1, 1j]
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def true_infidelity(model, copies=3):
    """A quadrature over the sphere that is exact for so many copies."""
    points, weights = np.polynomial.legendre.leggauss(copies + 1)
    z, phi = (a.ravel() for a in np.meshgrid(points, np.arange(8) * np.pi / 4))
    bloch = np.stack([(1 - z**2) ** 0.5 * np.cos(phi), (1 - z**2) ** 0.5 * np.sin(phi), z], axis=1)
    targets = np.stack([(1 + z) ** 0.5, (1 - z) ** 0.5 * np.exp(1j * phi)], axis=1) / 2**0.5
    grid = eq.Dataset.from_bloch(0.6 * bloch[:, None].repeat(copies, 1), target_states=targets)
    return np.average(model.losses(grid), weights=np.tile(weights, 8))


DATA, SPIN = purification.noisy_copies(400, 0, 3), eq.su2(3) * eq.symmetric(3)
BEST = 1 - cases.purified(3)


@pytest.fixture(scope="module")
def purifier():
    return eq.optimal_channel(DATA, SPIN).model


@pytest.mark.parametrize("name", cases.CASES)
def test_the_known_optimum_is_reached_and_proved(name):
    data, rep_in, rep_out, fidelity = cases.CASES[name]()
    found = eq.optimal_channel(data, rep_in, rep_out)
    assert found.fidelity == pytest.approx(fidelity, abs=1e-8)
    assert fidelity - 1e-10 <= found.upper_bound <= found.fidelity + 1e-8
    assert 1 - found.model.losses(data).mean() == pytest.approx(found.fidelity, abs=1e-12)


@pytest.mark.parametrize(("case", "factor"), [(cases.leung, 1.25), (cases.five_damped, 1.1667)])
def test_codes_lose_the_known_fidelity_at_weak_damping(case, factor):
    fidelity = eq.optimal_channel(*case(0.001)[:3], tolerance=1e-11).fidelity
    assert 1.5 * (1 - fidelity) / 0.001**2 == pytest.approx(factor, abs=3e-4)


def test_the_upper_bound_holds_before_the_solver_converges():
    rng = np.random.default_rng(0)
    data = eq.Dataset(haar(rng, 30, 4), target_states=haar(rng, 30, 4))
    with pytest.warns(eq.ModelWarning, match="max_steps"):
        early = eq.optimal_channel(data, max_steps=2)
    assert early.fidelity < eq.optimal_channel(data).fidelity < early.upper_bound


def test_a_large_register_is_solved_in_its_spin_blocks():
    rng = np.random.default_rng(0)
    data = eq.Dataset.from_dicke(haar(rng, 6, 17), target_states=haar(rng, 6, 2))
    found = eq.optimal_channel(data, eq.symmetric(16), tolerance=1e-7)
    assert 1 - found.model.losses(data).mean() == pytest.approx(found.fidelity, abs=1e-10)
    # The same states, as vectors of their own subspace.
    small = eq.Dataset(
        np.pad(data.inputs.amplitudes, ((0, 0), (0, 15))), target_states=data.target_states
    )
    assert found.fidelity == pytest.approx(
        eq.optimal_channel(small, tolerance=1e-7).fidelity, abs=2e-7
    )


def rotations(angles):
    qml.StronglyEntanglingLayers(angles, wires=range(3))


S3 = eq.symmetric(3)
MODELS = {
    "few features": [eq.EquivariantLayer(eq.su2(5), eq.su2(1))],
    "wide": [eq.EquivariantLayer(eq.su2(2), eq.su2(3))],
    "deep": [eq.EquivariantLayer(eq.su2(5), eq.su2(1)), eq.EquivariantLayer(eq.su2(1), eq.su2(2))],
    "invariant": [eq.EquivariantLayer(S3.natural(), S3.trivial(1))],
    "general": [eq.ChannelLayer(2, 2)],
    "circuit": [eq.CircuitLayer(rotations, np.arange(9.0).reshape(1, 3, 3), range(3), keep=[1])],
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rank", [1, 2])
def test_output_states_are_those_of_the_channels(name, rank):
    model = eq.Model(MODELS[name])
    vectors = haar(np.random.default_rng(0), 4, rank, 2**model.qubits_in)
    expected = states = vectors.mT @ vectors.conj() / rank
    for layer in model.layers:
        expected = np.array([layer.channel()(state) for state in expected])
    given = vectors[:, 0] if rank == 1 else states
    np.testing.assert_allclose(model.output_states(given), expected, atol=1e-12)
    targets = haar(np.random.default_rng(1), 4, 2**model.qubits_out)
    fidelities = np.einsum("na,nab,nb->n", targets.conj(), expected, targets).real
    losses = model.losses(eq.Dataset(given, target_states=targets))
    np.testing.assert_allclose(losses, 1 - fidelities, atol=1e-12)


@pytest.mark.parametrize(
    "layers",
    [
        [eq.EquivariantLayer(eq.su2(3), eq.su2(1))],
        [eq.EquivariantLayer(eq.su2(3), eq.su2(2)), eq.EquivariantLayer(eq.su2(2), eq.su2(1))],
        [eq.ChannelLayer(3, 1)],
    ],
)
def test_fit_reaches_the_optimum(layers):
    data = cases.purify(3)[0] if layers[0].rep_in else DATA
    model = eq.fit(eq.Model(layers), data, steps=400, learning_rate=0.1)
    best = eq.optimal_channel(data, layers[0].rep_in).fidelity
    assert 1 - model.losses(data).mean() == pytest.approx(best, abs=2e-3)
    np.testing.assert_array_equal(model.predict(data), model.output_states(data))


def test_a_layer_is_differentiated_through_its_output_states():
    def first_entry(layer):
        return eq.Model([layer]).output_states([[1, 0]])[0, 0, 0].real

    layer = eq.ChannelLayer(1, 1)
    with jax.enable_x64(True):
        with pytest.raises(TypeError, match="output_states"):
            jax.jit(jax.grad(lambda layer: layer.channel().choi[0, 0].real))(layer)
        slope = jax.jit(jax.grad(first_entry))(layer)
    moved = jax.tree.map(lambda a, b: a + 1e-6 * np.asarray(b), layer, slope)
    gain = (moved.channel().choi - layer.channel().choi)[0, 0].real
    assert gain == pytest.approx(1e-6 * (np.asarray(slope.parameters) ** 2).sum(), rel=1e-4)


def test_every_bound_is_above_the_true_infidelity(purifier):
    assert true_infidelity(purifier) == pytest.approx(BEST, abs=1e-8)
    ours, general = eq.certify(purifier, DATA), eq.certify(purifier, DATA, symmetry=False)
    assert (ours.kappa, general.kappa) == (2, 8)
    assert BEST < ours.risk == min(ours.by_concentration, ours.by_signs) < general.risk < 0.5
    assert "infidelity" in str(ours)
    fresh = purification.noisy_copies(400, 1, 3)
    assert BEST < eq.holdout_bound(purifier, fresh).risk < 0.22
    with pytest.raises(ValueError, match="fresh samples"):
        eq.holdout_bound(purifier, DATA[:100])


@pytest.mark.parametrize("group", [None, eq.u1(2), eq.su2(2), eq.Group(["ZZ", "XX"])])
@pytest.mark.parametrize("samples", [10, 300])
def test_targets_that_owe_nothing_to_the_inputs_are_never_certified(group, samples):
    rng = np.random.default_rng(samples)
    data = eq.Dataset(haar(rng, samples, 4), target_states=haar(rng, samples, 2))
    certificate = eq.certify(eq.optimal_channel(data, group), data)
    assert certificate.training_loss < 0.5 < certificate.risk
    assert certificate.vacuous


def test_rows_that_were_moved_by_the_group_count_once():
    rng, flip = np.random.default_rng(0), eq.Group(["XX"])
    states, targets = haar(rng, 50, 4), haar(rng, 50, 2)
    data = eq.Dataset([*states, *states[:, ::-1]], target_states=[*targets, *targets[:, ::-1]])
    with pytest.warns(eq.DataWarning, match="one row of each"):
        assert eq.certify(eq.optimal_channel(data, flip), data, symmetry=False).samples == 50


@pytest.mark.parametrize("symmetry", [SPIN, (eq.su2(3), eq.su2(1)), [eq.su2(3), None]])
def test_learn_finds_the_channel_and_bounds_it(symmetry):
    result = eq.learn(DATA, symmetry)
    assert BEST - 1e-9 <= true_infidelity(result.model) < result.bound.risk < 0.24
    assert "infidelity" in str(result)


def test_the_report_sets_the_group_beside_no_group(capsys):
    report = purification.main(samples=400, copies=3)
    assert BEST < report.equivariant.certificate.risk < report.general.certificate.risk
    assert "the true infidelity of the equivariant model" in " ".join(
        capsys.readouterr().out.split()
    )


def test_the_command_line_predicts_and_exports_a_channel(purifier, tmp_path):
    def run(command, *arguments):
        (app := typer.Typer()).command()(command)
        return json.loads(CliRunner().invoke(app, [*map(str, arguments), "--json"]).stdout)

    eq.save(purifier, model := tmp_path / "model")
    np.savez(
        pairs := tmp_path / "pairs.npz",
        states=DATA.states[:3],
        target_states=DATA.target_states[:3],
    )
    states = np.array(run(predict, model, pairs)["predictions"]) @ [1, 1j]
    np.testing.assert_allclose(states, purifier.predict(DATA[:3]), atol=1e-12)
    assert len(run(export, model)["output_wires"]) == 1


def test_data_and_model_are_stored(purifier, tmp_path):
    write_dataset(DATA, tmp_path / "pairs.npz")
    data = eq.read_dataset(tmp_path / "pairs.npz")
    eq.save(purifier, tmp_path / "model")
    loaded = eq.load(tmp_path / "model")
    assert data.digest == DATA.digest
    np.testing.assert_array_equal(loaded.predict(data), purifier.predict(data))
    assert eq.certify(loaded, data) == eq.certify(purifier, DATA)


@pytest.mark.parametrize("name", ["clone 1 to 2", "Leung code"])
def test_the_circuit_has_the_reported_fidelity(name):
    data, rep_in, rep_out, _ = cases.CASES[name]()
    found = eq.optimal_channel(data, rep_in, rep_out)
    circuit = eq.to_pennylane(found)

    @qml.qnode(qml.device("default.qubit"))
    def output(vector):
        qml.StatePrep(vector, circuit.input_wires)
        circuit()
        return qml.density_matrix(circuit.output_wires)

    total = 0
    for state, target in zip(data.states, data.target_states, strict=True):
        weights, vectors = np.linalg.eigh(state) if state.ndim == 2 else ([1], state[:, None])
        terms = [w * output(v) for w, v in zip(weights, vectors.T, strict=True) if w > 1e-12]
        total += np.vdot(target, sum(terms) @ target).real
    assert total / len(data) == pytest.approx(found.fidelity, abs=1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cases.pair([1, 0], np.eye(2) / 2), "mixed state"),
        (lambda: cases.pair([1, 0], [1, 1]), "Row 0 of `target_states` has norm"),
        (lambda: cases.pair([1, 0], [[2, 0], [0, 0]]), "eigenvalues from 0 to 1"),
        (lambda: cases.pair([1, 0], [1, 0, 0]), "power of two"),
        (lambda: eq.optimal_channel(DATA, eq.su2(2)), "acts on 2 qubits"),
        (lambda: eq.optimal_channel(DATA, eq.Group(["ZII"])), "Give both"),
        (lambda: eq.optimal_channel(eq.Dataset(np.eye(2), [0, 1])), "target_states"),
        (lambda: eq.fit(eq.Model([eq.ChannelLayer(3, 2)]), DATA), "puts out 2"),
        (lambda: eq.quantise(eq.Model([eq.ChannelLayer(3, 1)]), DATA), "certify"),
        (lambda: eq.certify(eq.Model([eq.ChannelLayer(3, 1)]), DATA, shots=10), "target states"),
        (lambda: eq.learn(DATA, shots=10), "target states"),
    ],
)
def test_what_makes_no_sense_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
