"""Testing a symmetry and averaging over one, against sums over the elements by hand."""

import itertools

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

RNG = np.random.default_rng(0)
W = {"w": RNG.normal(size=3)}
X = RNG.uniform(-1, 1, (80, 3))
S3, SWAP_AND_CYCLE = eq.Group([[1, 0, 2], [1, 2, 0]]), [[1, 0, 2], [1, 2, 0]]
ELEMENTS = np.array(list(itertools.permutations(range(3))))


def rotations(x, w):
    for wire, angle in enumerate(np.reshape(x, (3, -1)) @ np.arange(1, 1 + np.size(x) // 3)):
        qml.RY(w[wire] * angle + wire, wire)
    qml.CNOT([0, 1])


@qml.qnode(qml.device("default.qubit"))
def three(x, w):
    rotations(x, w)
    return [qml.expval(qml.Z(wire)) for wire in range(3)]


@qml.qnode(qml.device("default.qubit"))
def one(x, w):
    rotations(x, w)
    return qml.expval(qml.Z(1) @ qml.Z(2))


@pytest.mark.parametrize(
    ("shape", "move"),
    [
        ((3,), lambda x, p: x[p]),
        ((3, 2), lambda x, p: x[p]),
        ((3, 3), lambda x, p: x[p][:, p]),
        ((1, 3), lambda x, p: x[:, p]),
    ],
)
def test_samples_move_as_the_wires_do(shape, move):
    model, samples = eq.from_qnode(one, W), RNG.normal(size=(2, *shape))
    changes = [
        one(move(x, np.argsort(p)), **W) - one(x, **W) for x in samples for p in SWAP_AND_CYCLE
    ]
    assert eq.equivariance_error(model, samples, S3) == pytest.approx(np.abs(changes).max())
    averaged = eq.group_average(model, S3.natural())
    by_hand = [np.mean([one(move(x, p), **W) for p in ELEMENTS]) for x in samples]
    assert np.allclose(averaged.outputs(samples), by_hand)
    assert eq.equivariance_error(averaged, samples, S3) < 1e-12


def test_outputs_that_move_are_averaged_with_their_gain_and_bias():
    model = eq.from_qnode(three, W, gain=[1, 2, 3], bias=[0.1, 0, -0.4])
    averaged = eq.group_average(model, S3, class_action=SWAP_AND_CYCLE)
    by_hand = np.mean([model.outputs(X[:, np.argsort(p)])[:, p] for p in ELEMENTS], axis=0)
    assert np.allclose(averaged.outputs(X), by_hand)
    assert eq.equivariance_error(averaged, X, S3, class_action=SWAP_AND_CYCLE) < 1e-12
    assert eq.equivariance_error(averaged, X, S3) > 0.1


def negated(x):
    return -x


def test_an_averaged_qnode_trains_is_certified_and_saved(tmp_path):
    action = {"input_action": [negated], "class_action": [[1, 0]]}
    data, flip = eq.Dataset.from_inputs(X, X[:, 1] > 0), eq.Group(["X"])
    model = eq.fit(eq.group_average(eq.from_qnode(one, W), flip, **action), data, steps=100)
    eq.save(eq.quantise(model, data, tune=False), tmp_path / "m")
    loaded = eq.load(tmp_path / "m", [one, negated])
    assert np.allclose(
        loaded.outputs(X[:2]),
        [(one(x, **loaded.params) - one(-x, **loaded.params)) / 2 for x in X[:2]],
    )
    certificate = eq.certify(loaded, data)
    assert (certificate.parameters, certificate.vacuous) == (3, False)
    with pytest.raises(ValueError, match="fresh samples"):
        eq.holdout_bound(loaded, eq.Dataset.from_inputs(-X, X[:, 1] < 0))
    with pytest.raises(ValueError, match="not one circuit"):
        eq.to_pennylane(loaded, "gates", input=X[0])


@pytest.mark.parametrize(
    ("group", "options", "message"),
    [
        (eq.cyclic(3), {"input_action": [negated]}, "relations"),
        (S3, {"input_action": [negated]}, "each of the 2 generators"),
        (S3, {"input_action": [np.sum, np.sum]}, "shape"),
        (eq.cyclic(4), {}, "Pass `input_action`"),
        (eq.Group(["XXX"]), {}, "Pass `input_action`"),
        (eq.cyclic(3), {"class_action": [[1, 2, 0]]}, "3 classes"),
        (eq.u1(3), {}, "continuous"),
        (eq.symmetric(8), {}, "40320 elements"),
    ],
)
def test_what_is_no_action_is_refused(group, options, message):
    with pytest.raises(ValueError, match=message):
        eq.group_average(eq.from_qnode(one, W), group, **options).outputs(X)


@pytest.mark.parametrize("moves", [None, SWAP_AND_CYCLE])
def test_layers_are_averaged_over_the_action_on_states(moves, tmp_path):
    model = eq.Model([eq.ChannelLayer(3, 2, seed=0)], classes=3)
    data = eq.Dataset.from_features(1.5 * (X + 1), X.argmax(axis=1), encoding="angle")
    by_hand = [
        model.probabilities(eq.angle_encode(data.features[:, np.argsort(p)]))[
            :, p if moves else slice(None)
        ]
        for p in ELEMENTS
    ]
    averaged = eq.group_average(model, S3, class_action=moves)
    assert np.allclose(averaged.probabilities(data), np.mean(by_hand, axis=0))
    assert eq.equivariance_error(model, data, S3, class_action=moves) > 0.01
    data = data if moves else eq.Dataset(data.states, np.digitize(X.sum(axis=1), [-0.4, 0.4]))
    eq.save(eq.fit(averaged, data, "cross_entropy", steps=30), tmp_path / "m")
    trained = eq.load(tmp_path / "m")
    assert eq.equivariance_error(trained, data, S3, class_action=moves) < 1e-12
    assert trained.losses(data).mean() < min(
        averaged.losses(data).mean(), eq.certify(trained, data).risk
    )


def test_the_encoding_of_layers_is_tested_too():
    swap, data = eq.symmetric(2), eq.Dataset.from_features(X[:, :2], X[:, 0] > 0, encoding="angle")
    layer = eq.EquivariantLayer(swap.natural(), swap.trivial(1), seed=0)
    lopsided = eq.Model([eq.Reupload(lambda x: qml.RY(x[0], 0), [0, 1]), layer])
    assert eq.equivariance_error(eq.Model([layer]), data, swap) < 1e-12
    assert eq.equivariance_error(eq.Model([layer]), data, swap, input_action=negated) > 1e-3
    assert eq.equivariance_error(lopsided, data, swap) > 1e-3
    spins = eq.Model([eq.EquivariantLayer(eq.su2(2).natural(), eq.su2(2).trivial(1), seed=0)])
    assert eq.equivariance_error(spins, data, eq.su2(2)) < 1e-12
