import inspect
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from examples import qnodes

FIXTURES = Path(__file__).parent / "fixtures"
POINTS = np.random.default_rng(0).uniform(-1, 1, 200)
SIGNS = eq.Dataset.from_inputs(POINTS, np.where(POINTS > 0.3, 1, -1))


@qml.qnode(qml.device("default.qubit"))
def line(x, w):
    qml.RY(x, 0)
    qml.RY(w[0], 0)
    return qml.expval(qml.Z(0))


@pytest.fixture(scope="module")
def trained():
    return eq.fit(eq.from_qnode(line, {"w": [0.5]}, bias=0.0), SIGNS, steps=150, learning_rate=0.1)


@pytest.mark.parametrize(
    "task", [task for task in qnodes.SAMPLES if task is not qnodes.force_field]
)
def test_the_examples_equal_pennylane_once_rounded_and_loaded(task, tmp_path):
    function, arguments, draw = task(np.random.default_rng(1), *[1] * (task is qnodes.tic_tac_toe))
    data, model = draw(24), eq.from_qnode(function, **arguments)
    eq.save(eq.quantise(model, data, tune=False), tmp_path / "m")
    rounded = eq.load(tmp_path / "m", function)
    given, inputs = rounded.params | arguments.get("fixed", {}), data.inputs.array[:2]
    with jax.enable_x64(True):
        samples = inputs[:, None] if task is qnodes.dressed_circuit else inputs
        names = inspect.signature(function).parameters
        raw = np.array([function(*(given.get(name, x) for name in names)) for x in samples])
    expected = raw * (1 if rounded.gain is None else rounded.gain) + (rounded.bias or 0)
    assert np.allclose(rounded.outputs(inputs), expected.squeeze(), rtol=0, atol=1e-9)
    assert eq.certify(rounded, data).parameters == model.parameter_count


def test_signs_come_back_and_seen_rows_are_remembered(trained):
    assert np.mean(trained.predict(POINTS) != np.where(POINTS > 0.3, 1, -1)) < 0.05
    with pytest.raises(ValueError, match="fresh samples"):
        eq.holdout_bound(trained, SIGNS[::-1])
    with pytest.raises(ValueError, match="fitted to class labels"):
        trained.losses(eq.Dataset.from_inputs(POINTS, targets=POINTS), 1.0)


def test_only_the_rounded_model_is_certified(trained):
    rounded = eq.quantise(trained, SIGNS, tune=False)
    certificate = eq.certify(rounded, SIGNS)
    assert certificate.parameters == 2
    assert certificate.risk < 0.2
    nudged = rounded.with_fields(bias=rounded.bias + 1e-12)
    for other in (trained, nudged, eq.fit(rounded, SIGNS, steps=1)):
        with pytest.raises(ValueError, match="quantise"):
            eq.certify(other, SIGNS)
    few = eq.certify(rounded, SIGNS[:4])
    assert few.vacuous
    assert f"about {few.samples_needed}" in str(few)


def test_a_model_from_elsewhere_is_saved_and_checked_against_its_qnode(tmp_path):
    eq.save(eq.from_qnode(line, {"w": qml.numpy.array([0.5])}), tmp_path / "m")
    assert np.allclose(eq.load(tmp_path / "m", line).outputs(POINTS), np.cos(POINTS + 0.5))
    other = qml.QNode(lambda x, w: line.func(2 * x, w), line.device)
    with pytest.raises(ValueError, match="does not give the saved"):
        eq.load(tmp_path / "m", other)


@pytest.mark.parametrize("bias", [None, 0.5])
def test_the_layers_of_a_qnode_have_its_margins(bias):
    model = eq.from_qnode(line, {"w": jnp.array([0.5])}, bias=bias)
    layers, factor = model.layered(SIGNS)
    states = eq.Dataset(eq.angle_encode(POINTS[:, None]), SIGNS.labels)
    assert factor == pytest.approx(1 / (1 + (bias or 0)))
    assert np.allclose(layers.margins(states), factor * model.margins(SIGNS))
    assert eq.layerwise_bound(layers, "ptm", samples=10**9, margin=0.5, margin_loss=0).sound < 0.5


def test_a_function_objective_learns_targets_far_from_the_outputs():
    data = eq.Dataset.from_inputs(POINTS, targets=30 * np.cos(POINTS + 1) - 500)
    model = eq.from_qnode(line, {"w": [0.5]}, gain=1.0, bias=0.0)
    model = eq.fit(model, data, lambda y, t: jnp.mean((y - t) ** 2), steps=400, learning_rate=0.1)
    assert np.abs(model.predict(data) - data.targets).max() < 1.5
    assert eq.certify(eq.quantise(model, data, tune=False, scale=5), data).risk < 0.3


def test_an_equivariant_layer_learns_an_energy(tmp_path):
    def draw(seed):
        angles = np.random.default_rng(seed).uniform(0, np.pi, (600, 2))
        energies = 7 * np.cos(angles).prod(axis=1) + 40
        return eq.Dataset.from_features(angles, targets=energies, encoding="angle")

    group, train, test = eq.symmetric(2), draw(0), draw(1)
    model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))])
    model = eq.fit(model, train, "squared_error", steps=300)
    assert np.abs(model.predict(test) - test.targets).mean() < 0.2
    with pytest.raises(ValueError, match="`scale`"):
        eq.holdout_bound(model, test)
    eq.save(eq.quantise(model, train, tune=False, scale=2), tmp_path / "m")
    rounded = eq.load(tmp_path / "m")
    loss = np.minimum(((rounded.predict(test) - test.targets) / 2) ** 2, 1).mean()
    certificate = eq.certify(rounded, train)
    assert loss < eq.holdout_bound(rounded, test).risk < certificate.risk < 0.7
    assert certificate.parameters == sum(leaf.size for leaf in jax.tree.leaves(rounded.layers)) + 2


def test_files_of_rounded_models_keep_opening():
    rounded = eq.load(FIXTURES / "v2-qnode.equiqml", line)
    assert rounded.predict([-0.9, 0.9]).tolist() == [-1, 1]
    assert eq.certify(rounded, SIGNS).risk < 0.2
    energy = eq.load(FIXTURES / "v2-targets.equiqml")
    assert energy.predict(np.eye(2)) == pytest.approx([12, 8], abs=0.3)
