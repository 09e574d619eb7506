"""What the readers of circuits honour, warn of and refuse."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ZEROS = np.diag([1.0, 0, 0, 0])
PREBUILT = qml.X(0)
PREBUILT_MEASUREMENT = qml.probs([0])


def as_channel(qfunc, wires, keep=None):
    return eq.Channel.from_pennylane(qfunc, wires, keep)(ZEROS)


def as_layer(qfunc, wires, keep=None):
    return eq.CircuitLayer(lambda p: qfunc(), 0.0, wires, keep).push_forward([ZEROS])[0]


def as_encoder(qfunc, wires):
    return eq.Reupload(lambda x: qfunc(), wires).push_forward([ZEROS], [[0.0]])[0]


READERS = [as_channel, as_layer, as_encoder]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("arange", [qml.numpy.arange, jnp.arange, np.arange])
def test_array_labels_are_their_values(read, arange):
    labels = arange(2)
    output = read(lambda: [qml.X(labels[i]) for i in range(2)], labels)
    np.testing.assert_allclose(output, np.diag([0, 0, 0, 1]), atol=1e-12)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("qfunc", "message"),
    [
        (lambda: qml.CNOT([0, "1"]), "'1' and 1 are two different wires"),
        (lambda: qml.X("a"), "never reach the output"),
        (lambda: [qml.X(1), qml.X(2)], r"never reach the output.*input wires \[0\]"),
        (lambda: PREBUILT, "applied no operation"),
        (lambda: qml.adjoint(qml.S), "applied no operation"),
        (lambda: (qml.X(0), np.zeros(2)), "returned numbers"),
        (lambda: qml.QubitDensityMatrix(np.eye(2) / 2, 0), "already hold a state"),
        (lambda: qml.ctrl(qml.BasisState([1], 0), 1), "already hold a state"),
        (lambda: qml.UCCSD([0.1], [0, 1], [[0, 1]], [], np.array([1, 0])), "already hold a state"),
    ],
)
def test_likely_slips_are_warned_of_at_the_callers_line(read, qfunc, message):
    with pytest.warns(eq.EquiqmlWarning, match=message) as caught:
        read(qfunc, [0, 1])
    ours = [each for each in caught if issubclass(each.category, eq.EquiqmlWarning)]
    assert {each.filename for each in ours} == {__file__}


@pytest.mark.parametrize("read", READERS[:2])
def test_a_misspelt_output_is_warned_of(read):
    with pytest.warns(UserWarning, match=r"\['anwser'\] are neither inputs nor used"):
        read(lambda: qml.CNOT([0, "answer"]), [0, 1], ["anwser"])
    assert read(lambda: qml.X(0), [0, 1], [1])[0, 0] == pytest.approx(1)
    assert read(lambda: qml.cond(qml.measure(2) == 0, qml.X)(3), [0, 1], [3])[
        1, 1
    ] == pytest.approx(1)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda wire: qml.StatePrep([0, 1], wire),
        lambda wire: qml.MottonenStatePreparation(np.array([0, 1.0]), [wire]),
        lambda wire: qml.BasisEmbedding([1], [wire]),
        lambda wire: qml.ArbitraryStatePreparation(np.array([np.pi, 0]), [wire]),
    ],
)
@pytest.mark.parametrize("read", READERS[:2])
def test_one_rule_for_every_preparation(read, prepare):
    for before, wire in [(lambda: None, 0), (lambda: qml.CNOT([0, 2]), 2)]:
        with pytest.raises(ValueError, match="already hold a state"):
            read(lambda before=before, wire=wire: [before(), prepare(wire)], [0, 1], [wire])
    output = read(lambda: [qml.measure(0, reset=True), prepare(0), prepare(2)], [0, 1], [0, 2])
    assert output[3, 3] == pytest.approx(1)


def test_a_saved_layer_that_prepares_an_input_opens_with_a_warning():
    record = eq.CircuitLayer(lambda p: qml.X(0), 0.0, [0]).to_record()
    with pytest.warns(UserWarning, match="already hold a state"):
        layer = eq.CircuitLayer.from_record(record, iter([lambda p: qml.BasisState([1], 0)]))
    assert layer.push_forward([np.diag([1, 0])])[0, 1, 1] == pytest.approx(1)


def measuring(measure):
    def qfunc(p=0.8):
        qml.RX(p, 0)
        qml.RY(2 * p, 1)
        return measure()

    return qfunc


@pytest.mark.parametrize(
    ("measure", "wires"),
    [
        (lambda: qml.expval(qml.Z(0)), [0]),
        (lambda: qml.probs([1, 0]), [1, 0]),
        (lambda: [qml.expval(qml.Z(1)), qml.expval(qml.Z(0))], [1, 0]),
        (lambda: qml.probs([qml.numpy.array(1)]), [1]),
        (qml.state, [0, 1]),
        (lambda: PREBUILT_MEASUREMENT, [0]),
    ],
)
def test_a_layer_reads_the_wires_that_are_measured(measure, wires):
    model = eq.Model([eq.CircuitLayer(measuring(measure), 0.8, [0, 1])])
    expected = qml.QNode(measuring(lambda: qml.probs(wires)), qml.device("default.qubit"))()
    np.testing.assert_allclose(model.probabilities(np.eye(4)[:1])[0], expected, atol=1e-12)


def test_a_qnode_measures_in_the_order_of_its_device():
    qnode = qml.QNode(measuring(qml.probs), qml.device("default.qubit", wires=[1, 0]))
    model = eq.Model([eq.CircuitLayer(qnode, 0.8, [0, 1])])
    np.testing.assert_allclose(model.probabilities(np.eye(4)[:1])[0], qnode(), atol=1e-12)


@pytest.mark.parametrize(
    "measure",
    [
        lambda: qml.expval(qml.X(0)),
        lambda: qml.expval(qml.Z(0) @ qml.Z(1)),
        lambda: qml.expval(-qml.Z(0)),
        lambda: qml.var(qml.Z(0)),
        lambda: qml.probs(op=qml.measure(0)),
        lambda: qml.purity(0),
    ],
)
def test_a_measurement_that_no_wires_give_is_refused(measure):
    with pytest.raises(ValueError, match="computational basis"):
        as_layer(measuring(measure), [0, 1])
    with pytest.warns(UserWarning, match="is not used"):
        as_layer(measuring(measure), [0, 1], [0])


@pytest.mark.parametrize(
    ("read", "keep"),
    [(as_channel, []), (as_encoder, []), (as_channel, [[1]]), (as_layer, [[0, 1]])],
)
def test_a_measurement_that_is_not_the_output_is_warned_of(read, keep):
    with pytest.warns(UserWarning, match="is not used"):
        output = read(measuring(lambda: qml.expval(qml.Z(0))), [0, 1], *keep)
    np.testing.assert_allclose(output, read(measuring(lambda: None), [0, 1], *keep))


def test_what_a_qnode_adds_to_its_function_is_warned_of():
    qfunc, device = measuring(qml.probs), qml.device("default.mixed")
    for qnode, message in [
        (qml.QNode(qfunc, qml.device("default.mixed", readout_prob=0.1)), "device"),
        (qml.QNode(qfunc, qml.noise.insert(device, qml.BitFlip, 0.1)), "device"),
        (qml.QNode(qfunc, device, shots=10), "shots"),
    ]:
        with pytest.warns(UserWarning, match=message):
            as_channel(qnode, [0, 1])


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("qfunc", "message"),
    [
        (lambda: qml.TRX(0.1, 0), "TRX.*qutrits"),
        (lambda: qml.adjoint(qml.TShift(0)), "TShift.*qutrits"),
        (lambda: qml.QutritDepolarizingChannel(0.1, 0), "QutritDepolarizingChannel.*qutrits"),
        (lambda: qml.Displacement(0.1, 0, 0), "Displacement.*modes"),
        (lambda: qml.CNOT([0, qml.numpy.array(0)]), "two types"),
        (lambda: qml.ThermalRelaxationError(0.02, 1, 1.3, 40, 0), "PennyLane's operators"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(read, qfunc, message):
    with pytest.raises(ValueError, match=message):
        read(qfunc, [0, 1])


def value_and_slope(qfunc, point, wires):
    layer = eq.CircuitLayer(qfunc, point, wires)
    zeros = np.diag(np.eye(2 ** len(wires))[0])[None]
    with jax.enable_x64(True):
        traced = jax.jit(jax.value_and_grad(lambda m: m.pull_back(zeros)[0, 0, 0].real))
        value, gradient = traced(layer)
    return float(value), float(gradient.params)


def test_the_square_root_of_a_rotation_is_half_of_it():
    found = value_and_slope(lambda p: qml.pow(qml.RX(p, 0), 0.5), 0.8, [0])
    assert found == pytest.approx((np.cos(0.2) ** 2, -np.sin(0.4) / 4))


@pytest.mark.parametrize(
    ("gate", "point"),
    [
        (lambda p: qml.pow(qml.RX(p, 0), 0.3), 7.0),
        (lambda p: qml.pow(qml.X(0), p), 0.3),
        (lambda p: qml.adjoint(qml.pow(qml.CRot(1, p, 2, [1, 0]), -1.5)), 0.8),
        (lambda p: qml.ctrl(qml.pow(qml.RY(p, 0), 0.5) @ qml.S(0), 1, control_values=0), 0.0),
    ],
)
def test_traced_powers_are_pennylanes_matrices(gate, point):
    def qfunc(p):
        qml.RY(0.5, 0)
        qml.RX(0.9, 1)
        gate(p)

    def expected(p):
        return abs(qml.matrix(qfunc, wire_order=[0, 1])(p)[0, 0]) ** 2

    slope = (expected(point + 1e-5) - expected(point - 1e-5)) / 2e-5
    assert value_and_slope(qfunc, point, [0, 1]) == pytest.approx(
        (expected(point), slope), abs=1e-7
    )


def test_a_gate_that_cannot_be_differentiated_is_refused_by_name():
    class Opaque(qml.operation.Operation):
        @staticmethod
        def compute_matrix(angle):
            return np.diag([1, np.exp(1j * angle)])

    with pytest.raises(TypeError, match="cannot trace Opaque"):
        value_and_slope(lambda p: Opaque(p, 0), 0.3, [0])
