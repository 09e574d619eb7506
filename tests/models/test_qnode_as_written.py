"""A model is the QNode that its user wrote, or it is refused."""

import array
import collections
import functools
import random
import types
import zipfile
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.models import uncounted

DEVICE = qml.device("default.qubit")
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (40, 2))
DATA = eq.Dataset.from_inputs(X, X[:, 0] > 0)
TRAINED = RNG.normal(size=3)
SCALE, ANGLES = np.pi / 3, (0.1, 0.25)
W = {"w": np.array([0.4, 0.9])}
quiet = pytest.mark.filterwarnings("ignore:.*slower")


def qnode(function, device=DEVICE, **options):
    return qml.QNode(function, device, **options)


def turn(angle):
    qml.RY(angle, 0)
    return qml.expval(qml.Z(0))


def helper():
    return TRAINED[1]


class Estimator:
    def __init__(self):
        self.features, self.offset, self.X_ = 2, float(TRAINED[0]), X

    def honest(self, x, w):
        return turn(w[0] * x[self.features - 1] / self.X_.shape[1])

    def shifted(self, x, w):
        return turn(w[0] * x[0] + self.offset)


def closing_over(hidden):
    return lambda x, w: turn(w[0] * x[0] + hidden[0])


STATE = types.SimpleNamespace(depth=2, best={"angles": list(TRAINED)})
OBSERVABLE = qml.Hamiltonian(TRAINED[:2], [qml.Z(0), qml.X(0)])
PLAIN = qnode(lambda x, w: turn(w[0] * x[0] + w[1]))
HIDDEN = {
    "frozen": qnode(lambda x, w, frozen=TRAINED: turn(w[0] * x[0] + frozen[0])),
    "TRAINED": qnode(lambda x, w: turn(w[0] * x[0] + helper())),
    "hidden": qnode(closing_over(jnp.array([0.5, 1.0]))),
    "self.offset": qnode(Estimator().shifted),
    "STATE.best": qnode(lambda x, w: turn(w[0] * x[0] + sum(STATE.best["angles"]))),
    "OBSERVABLE": qnode(lambda x, w: (qml.RY(w[0] * x[0], 0), qml.expval(OBSERVABLE))[1]),
    "bound": functools.partial(qnode(lambda bound, x, w: turn(w[0] * x[0] + bound[0])), TRAINED),
    "mean": jax.jit(lambda x, w, mean=X.mean(0): PLAIN(x - mean, w)),  # noqa: B008
}


@pytest.mark.parametrize("name", HIDDEN)
def test_floats_outside_params_are_named(name):
    assert f"`{name}" in uncounted(eq.from_qnode(HIDDEN[name], W))


@pytest.mark.parametrize(
    "held",
    [
        collections.deque(TRAINED),
        array.array("d", TRAINED),
        dict.fromkeys(TRAINED),
        dict(enumerate(TRAINED)).values(),
        jnp.asarray(TRAINED, jnp.bfloat16),
        np.array([(each, 1) for each in TRAINED], [("angle", float), ("wire", int)]),
        TRAINED.round(3).tolist(),
    ],
    ids=lambda held: type(held).__name__,
)
def test_no_container_hides_floats(held):
    circuit = qnode(lambda x, w: turn(w[0] * x[0] + np.asarray([*held]).tolist().count(0)))
    assert "`held" in uncounted(eq.from_qnode(circuit, W))


@pytest.mark.parametrize(
    "factor", [np.pi / 180, 180 / np.pi, np.pi / 255, 1 / 255, np.e, np.log(2), np.float32(0.1)]
)
def test_constants_that_one_types_need_no_declaration(factor):
    assert uncounted(eq.from_qnode(qnode(lambda x, w: turn(w[0] * x[0] * factor)), W)) is None


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: turn(w[0] * x[0] + np.array([0.1234567, 2.0])[0] + np.pi + jnp.e),
        lambda x, w, scale=2.0, angles=ANGLES: turn(scale * SCALE * w[0] * x[0] + angles[1]),
        lambda x, w=TRAINED: turn(w[0] * x[0] * STATE.depth / len(TRAINED)),
        lambda x, w: turn(qml.math.sum(jax.nn.relu(qml.numpy.sin(w) * x))),
        Estimator().honest,
    ],
)
def test_literals_settings_and_shapes_need_no_declaration(function):
    assert uncounted(eq.from_qnode(qnode(function), W)) is None


def test_a_certificate_needs_such_floats_counted_or_declared(tmp_path):
    def certified(model):
        return eq.certify(eq.quantise(model, DATA, tune=False), DATA)

    with pytest.raises(ValueError, match="`frozen`"):
        certified(eq.from_qnode(HIDDEN["frozen"], W))
    assert certified(eq.from_qnode(HIDDEN["frozen"], W | {"frozen": TRAINED})).parameters == 5
    for name in ("frozen", "TRAINED"):
        model = eq.from_qnode(HIDDEN[name], W, fixed={name: TRAINED})
        eq.save(eq.quantise(model, DATA, tune=False), tmp_path / name)
        assert eq.certify(eq.load(tmp_path / name, HIDDEN[name]), DATA).parameters == 2
    assert uncounted(eq.from_qnode(HIDDEN["TRAINED"], W, fixed={"TRAINED": 2 * TRAINED}))
    with pytest.raises(ValueError, match="no such"):
        eq.from_qnode(PLAIN, W, fixed={"typo": TRAINED})


def test_layers_declare_their_floats_too(tmp_path):
    def gate(angle):
        qml.RY(angle[0] * TRAINED[0], 0)

    def model(**options):
        return eq.Model(
            [eq.Reupload(gate, [0], **options), eq.CircuitLayer(gate, [1], [0], **options)]
        )

    assert all("`TRAINED`" in uncounted(layer) for layer in model().layers)
    eq.save(model(fixed={"TRAINED": TRAINED}), tmp_path / "m")
    assert uncounted(eq.load(tmp_path / "m", [gate, gate])) is None


def test_shots_are_known_wherever_they_were_written():
    sampled = qml.set_shots(PLAIN, 100)
    with pytest.warns(UserWarning, match="shots"):
        layer = eq.CircuitLayer(qml.set_shots(qnode(turn), 7), 0.3, [0])
    assert eq.Model([layer]).own_shots == 7
    for function in (sampled, lambda x, w: 2 * sampled(x, w) - sampled(x, w)):
        model = eq.from_qnode(function, W)
        assert model.own_shots == 100
        assert np.allclose(model.outputs(X), np.cos(0.4 * X[:, 0] + 0.9))
    assert eq.from_qnode(PLAIN, W).own_shots is None
    with pytest.raises(ValueError, match="several numbers of shots"):
        _ = eq.from_qnode(lambda x, w: sampled(x, w) + PLAIN(x, w), W).own_shots


RANDOM = [
    lambda w: qml.RandomLayers([[w + 0.3]], [0], seed=None),
    lambda w: np.random.random() < 1e-4 and qml.X(0),  # noqa: NPY002
    lambda w: random.random() < 1e-4 and qml.X(0),
    lambda w: RNG.random() < 1e-4 and qml.X(0),
    lambda w: np.random.default_rng().random() < 1e-4 and qml.X(0),
]


@pytest.mark.parametrize("gates", RANDOM)
def test_random_circuits_are_refused_at_every_door(gates):
    def circuit(x, w):
        qml.RY(x[0], 0)
        gates(w)
        return qml.expval(qml.Z(0) + 0.5 * qml.X(0))

    def layer(w):
        gates(w.sum())

    doors = [
        lambda: eq.from_qnode(qnode(circuit), {"w": 0.0}).outputs(X),
        lambda: eq.CircuitLayer(layer, [0.0], [0]),
        lambda: eq.Reupload(layer, [0]).push_forward([np.eye(2) / 2], [[0.0]]),
        lambda: eq.Channel.from_pennylane(lambda: layer(np.zeros(1)), [0]),
    ]
    for door in doors:
        with pytest.raises(ValueError, match="random numbers"):
            door()


def test_seeded_draws_are_one_circuit():
    def circuit(x, w):
        qml.RandomLayers([w], [0], seed=3)
        return turn(np.random.default_rng(1).random() * x[0])

    node = qnode(circuit)
    assert np.allclose(eq.from_qnode(node, W).outputs(X[:3]), [node(x, **W) for x in X[:3]])


def after_barrier(x, w):
    qml.Barrier(["b", "a"])
    qml.RY(w[0] * x[0], "a")
    return qml.probs()


def root(x, w):
    qml.H(0)
    qml.X(1)
    qml.pow(qml.CPhase(4 * w[0] + 5 * w[1] * x[0], [0, 1]), 0.5)
    return qml.expval(qml.X(0))


def doubled(x, w):
    qml.RY(w[0] * x[0], 0)
    return qml.expval(2 * qml.X(0))


Z = X[:, 0] + 1j * X[:, 1]
UNLIKE_AT_ZERO = {
    "abs": (qnode(lambda x, w: turn(w[0] * np.abs(x) + w[1])), Z),
    "imag": (qnode(lambda x, w: turn(w[0] * x.imag[0] + w[1])), Z[:, None]),
    "terms": (qml.transforms.split_to_single_terms(qnode(doubled)), X),
    "barrier": (qnode(after_barrier), X),
    "root": (qnode(root, qml.device("default.mixed")), X),
    "principal root": (qnode(root), X),
    "mask": (qnode(lambda x, w: turn(w[x].sum())), X > 0),
    "or": (qnode(lambda x, w: turn(w[0] * (x[0] + x[1]))), X > 0),
}


@quiet
@pytest.mark.parametrize("name", UNLIKE_AT_ZERO)
def test_a_start_from_zeros_hides_no_difference(name):
    node, inputs = UNLIKE_AT_ZERO[name]
    model = eq.from_qnode(node, {"w": np.zeros(2)})
    model.outputs(inputs)
    later = model.with_fields(params=W)
    assert np.allclose(later.outputs(inputs), [node(x, **W) for x in inputs], 0, 1e-9)


@quiet
def test_a_difference_at_the_reported_weights_alone_is_found():
    @qml.transform
    def pruned(tape):
        kept = [
            g for g in tape.operations if not (isinstance(g.data[0], float) and g.data[0] == 0.9)
        ]
        return [tape.copy(operations=kept)], lambda results: results[0]

    node = pruned(qnode(lambda x, w: (qml.RY(x[0], 0), turn(w[1]))[1]))
    model = eq.from_qnode(node, {"w": np.ones(2)})
    assert np.allclose(model.outputs(X), np.cos(X[:, 0] + 1))
    assert np.allclose(model.with_fields(params=W).outputs(X), np.cos(X[:, 0]))


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict])
def test_dictionaries_keep_their_order(kind, tmp_path):
    def gates(layers):
        for angle, gate in zip(layers.values(), (qml.RX, qml.RZ, qml.RY), strict=True):
            gate(angle, 0)

    node = qnode(lambda x, layers: (gates(layers), turn(x[0]))[1])
    layers = kind(input=0.3, hidden=1.1, output=2.0)
    model = eq.fit(eq.from_qnode(node, {"layers": layers}), DATA, steps=0)
    eq.save(model, tmp_path / "m")
    loaded = eq.load(tmp_path / "m", node)
    assert list(loaded.params["layers"]) == list(layers)
    assert np.allclose(loaded.outputs(X), [node(x, layers) for x in X])
    eq.save(eq.Model([eq.CircuitLayer(gates, layers, [0])]), tmp_path / "layer")
    found = eq.load(tmp_path / "layer", gates).probabilities([[1, 0]])[0, 0]
    assert 2 * found - 1 == pytest.approx(node([0], layers))


def embedded(x, w):
    qml.AmplitudeEmbedding(x, [0], normalize=True)
    return turn(w[0])


def damped(x, w):
    qml.X(0)
    qml.AmplitudeDamping(x[0] + x[1], 0)
    return turn(w[0])


FAILING = [
    (qnode(lambda x, w: turn(w[x[0]] * x[1])), [[0, 99], [1, 5], [2, 40], [0, -3]]),
    (qnode(lambda x, w: turn(w[x[0] - x[1]])), [[0, 0], [9, 9], [6, 3], [4, 4]]),
    (qnode(embedded), [[-1.0, 1], [2, -2], [0, 0], [1, 1]]),
    (qnode(damped, qml.device("default.mixed")), [[0.0, 0], [0.9, 0], [0.6, 0.6], [0, 0.9]]),
    (lambda x, w: PLAIN(jnp.log(x), w), [[1.0, -5], [2, 1], [-1, 1], [1, 1]]),
    (qnode(lambda x, w: turn(w[0] / x[0] if x[1] else w[0])), [[0.0, 0], [2, 1], [0, 1], [1, 1]]),
]


@quiet
@pytest.mark.parametrize(("function", "rows"), FAILING)
def test_a_sample_on_which_the_qnode_fails_is_named(function, rows):
    model = eq.from_qnode(function, W)
    with pytest.raises(ValueError, match="row 2 "):
        model.predict(rows)
    assert len(model.predict(np.delete(rows, 2, 0))) == 3


@quiet
@pytest.mark.parametrize(
    ("circuit", "slope"),
    [
        (
            lambda x, w: turn(x[0] if x[1] > 0 else 2 * x[0]),
            lambda a, b: -np.sin(a) if b > 0 else -2 * np.sin(2 * a),
        ),
        (lambda x, w: (qml.RY(x[0], 0), qml.var(qml.Z(0)))[1], lambda a, b: np.sin(2 * a)),
    ],
)
def test_the_gradient_in_the_sample_is_pennylanes(circuit, slope):
    model = eq.from_qnode(qnode(circuit), W)
    found = jax.grad(lambda x: model.outputs(x).sum())(X[:4])
    assert np.allclose(found, [[slope(*x), 0] for x in X[:4]], atol=1e-5)


@pytest.mark.parametrize("names", [["mass", "charge"], [450, 650]])
def test_columns_are_matched_by_name(names):
    table = pd.DataFrame(X, columns=names)
    model = eq.fit(eq.from_qnode(PLAIN, W), eq.Dataset.from_inputs(table, X[:, 0] > 0), steps=0)
    assert np.allclose(model.outputs(table[names[::-1]]), model.outputs(X))
    row, plan = table[names[::-1]].iloc[0], eq.measurement_plan(model, 10)
    assert eq.to_openqasm(model, input=row) == eq.to_openqasm(model, input=X[0])
    assert plan.at(row).to_openqasm() == plan.at(X[0]).to_openqasm()
    assert model.predict(table).dtype == bool


@quiet
@pytest.mark.parametrize(
    "flags", [(0, 1), (0, np.pi), (2019, 2020), (0, 200, 10, 999), (0, 0.7, 1, 2)]
)
def test_a_file_holds_no_row_and_still_tells_qnodes_apart(flags, tmp_path):
    def circuit(way):
        return qnode(lambda x, w: turn(w[0] * x[0] * (way if x[1] == flags[1] else 1) + w[1]))

    rows = np.column_stack([X[:, 0], np.repeat(flags, len(X) // len(flags))])
    model = eq.fit(eq.from_qnode(circuit(1), W), eq.Dataset.from_inputs(rows, X[:, 0] > 0), steps=0)
    eq.save(model, tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(value.tobytes() in content for value in rows[:, 0])
    assert np.allclose(eq.load(tmp_path / "m", circuit(1)).outputs(rows), model.outputs(rows))
    with pytest.raises(ValueError, match="does not give the saved"):
        eq.load(tmp_path / "m", circuit(-1))


def test_a_file_tells_qnodes_apart_on_the_bulk_of_a_skewed_column(tmp_path):
    data = eq.Dataset.from_inputs(np.vstack([[1000, 0], X[1:]]), X[:, 0] > 0)
    eq.save(eq.fit(eq.from_qnode(PLAIN, W), data, steps=0), tmp_path / "m")
    with pytest.raises(ValueError, match="does not give the saved"):
        eq.load(tmp_path / "m", qnode(lambda x, w: turn(w[0] * abs(x[0]) + w[1])))


@pytest.mark.filterwarnings("ignore:Explicitly requested dtype")
def test_a_qnode_that_was_compiled_in_single_precision_still_runs():
    mixing = np.array([0.3, 0.7])
    circuit = qnode(lambda x, w: turn(w[0] + jnp.dot(mixing, x)), interface="jax")
    with jax.enable_x64(False):
        compiled = jax.jit(circuit)
        compiled(X[0], **W)
        found = eq.from_qnode(circuit, W).outputs(X)
    assert np.allclose(found, np.cos(W["w"][0] + X @ mixing), 0, 1e-12)


def test_an_encoder_is_checked_on_negative_features_too(tmp_path):
    def encoder(x):
        qml.RY(x[0], 0)

    eq.save(eq.Model([eq.Reupload(encoder, [0]), eq.ChannelLayer(1, 1, seed=0)]), tmp_path / "m")
    with pytest.raises(ValueError, match="does not give the saved"):
        eq.load(tmp_path / "m", lambda x: encoder(abs(x)))


def test_a_layer_follows_its_variables_under_jit():
    def gate(angle):
        qml.RY(scale * angle, 0)

    found = []
    for scale in (1, 2):  # noqa: B007
        layer = eq.CircuitLayer(gate, 0.5, [0])
        found.append(
            jax.jit(lambda layer: layer.pull_back(np.diag([1.0, -1])[None]))(layer)[0, 0, 0]
        )
    assert np.allclose(found, np.cos([0.5, 1]))


@quiet
def test_threads_give_the_serial_results():
    def run(depth):
        def circuit(x, w):
            for _ in range(depth):
                qml.StronglyEntanglingLayers([[[w[0], x[0], w[1]]] * 2], [0, 1])
            return turn(x[1] if depth % 2 or x[1] > 0 else 0.0)

        data = DATA[:6]
        return eq.fit(eq.from_qnode(qnode(circuit), W, bias=0), data, steps=2).outputs(data)

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(run, range(1, 5), timeout=300))
    assert np.allclose(together[:2], [run(1), run(2)])


@pytest.mark.parametrize(("device", "wires"), [("default.qubit", 30), ("default.mixed", 16)])
def test_a_wide_qnode_is_refused_before_it_runs(device, wires):
    def circuit(x, w):
        qml.AngleEmbedding([x[0]] * wires, range(wires))
        return turn(w[0])

    node = qnode(circuit, qml.device(device))
    for function in (node, lambda x, w: 2 * node(x, w)):
        with pytest.raises(eq.TooLargeError, match=f"{wires} wires"):
            eq.from_qnode(function, W).predict(X)


def test_an_output_of_one_sign_needs_a_bias():
    node = qnode(lambda x, w: (qml.RY(w[0] * x[0] + w[1], 0), qml.expval(qml.Projector([1], 0)))[1])
    with pytest.raises(ValueError, match=r"bias=-0\.5"):
        eq.fit(eq.from_qnode(node, W), DATA)
    model = eq.fit(eq.from_qnode(node, W, bias=-0.5), DATA, steps=100, learning_rate=0.1)
    assert model.losses(DATA).mean() < 0.1


def test_a_trained_probability_ends_in_range():
    def circuit(x, w):
        qml.RY(2 * x[0] + np.pi / 2, 0)
        qml.BitFlip(w / 2, 0)
        return qml.expval(-qml.Z(0))

    node = qnode(circuit, qml.device("default.mixed"))
    model = eq.fit(eq.from_qnode(node, {"w": 0.2}), DATA, steps=20, learning_rate=0.1)
    assert np.allclose(model.outputs(X), [node(x, **model.params) for x in X])


def test_the_jax_interface_gets_jax_arrays():
    node = qnode(lambda x, w: turn(w[x[0]]), interface="jax")
    assert np.allclose(eq.from_qnode(node, W).outputs([[0], [5]]), np.cos(W["w"]))
