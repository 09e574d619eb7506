import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from tests.channels.sampling import gaussian, random_channel, random_states
from tests.channels.simulation import simulated_choi

read = eq.Channel.from_pennylane
WEIGHTS = gaussian((2, 3, 3), seed=0).real


def templates():
    qml.StronglyEntanglingLayers(WEIGHTS, wires=["a", 7, "b"])
    qml.Barrier(["a", 7])
    qml.adjoint(qml.QFT)(wires=["b", "a"])
    qml.ctrl(qml.BasicEntanglerLayers, "b", control_values=[0])(WEIGHTS[0, :, :2], wires=[7, "a"])
    qml.ctrl(qml.GlobalPhase, "a")(0.4)
    qml.TrotterProduct(0.3 * qml.X("a") @ qml.Y(7) + qml.Z("a"), time=0.7, n=2)


def noise():
    templates()
    qml.AmplitudeDamping(0.3, "a")
    qml.CRY(0.8, ["a", "b"])
    qml.DepolarizingChannel(0.2, 7)
    qml.QubitChannel(list(random_channel(2, 2, rank=3).kraus), ["b", 7])
    qml.ThermalRelaxationError(0.1, 1.0, 1.5, 0.3, "b")


def feed_forward():
    templates()
    first = qml.measure("a", reset=True)
    qml.cond(first, qml.RX, qml.RY)(0.9, wires=7)
    qml.CNOT([7, "a"])
    second = qml.measure("b")
    qml.cond(first & ~second, qml.IsingXY)(0.5, wires=["a", "b"])
    qml.cond(first + second == 1, qml.BasicEntanglerLayers)(WEIGHTS[1, :, :2], wires=[7, "b"])


@pytest.mark.parametrize("qfunc", [templates, noise, feed_forward])
@pytest.mark.parametrize(
    ("wires", "keep"), [(["a", 7, "b"], [7]), (["b"], [7, "b", "a"]), ([7, "idle"], ["idle", "a"])]
)
def test_agrees_with_a_simulation(qfunc, wires, keep):
    expected = simulated_choi(qfunc, wires, keep, "default.mixed")
    np.testing.assert_allclose(read(qfunc, wires=wires, keep=keep).choi, expected, atol=1e-10)


@pytest.mark.parametrize(("keep", "diagonal"), [([0, 1], [0, 0, 1, 0]), ([1, 0], [0, 1, 0, 0])])
def test_the_order_of_keep_matters(keep, diagonal):
    channel = read(lambda: qml.X(0), wires=[0, 1], keep=keep)
    np.testing.assert_allclose(channel(np.diag([1, 0, 0, 0])), np.diag(diagonal))


def test_a_measurement_dephases():
    channel = read(lambda: qml.measure(0), wires=[0])
    np.testing.assert_allclose(channel.choi, np.diag([1, 0, 0, 1]))
    np.testing.assert_allclose(channel(np.full((2, 2), 0.5)), np.eye(2) / 2)


def test_a_pauli_measurement_keeps_the_paulis_that_commute_with_it():
    ptm = read(lambda: qml.pauli_measure("XY", [0, 1]), wires=range(2)).ptm
    kept = np.kron([1, 1, -1, -1], [1, -1, 1, -1]) > 0
    np.testing.assert_allclose(ptm, np.diag(kept), atol=1e-12)


def test_branches_merge_over_a_chain_of_forty_teleportations():
    def chain():
        for source in range(0, 80, 2):
            qml.Hadamard(source + 1)
            qml.CNOT([source + 1, source + 2])
            qml.CNOT([source, source + 1])
            qml.Hadamard(source)
            phase, flip = qml.measure(source), qml.measure(source + 1)
            qml.cond(flip, qml.X)(source + 2)
            qml.cond(phase, qml.Z)(source + 2)

    np.testing.assert_allclose(read(chain, wires=[0], keep=[80]).ptm, np.eye(4), atol=1e-12)


def test_a_wide_noisy_circuit_is_read_from_its_narrow_end():
    def noisy_parity():
        for wire in range(8):
            qml.BitFlip(0.1, wire)
        for wire in range(7):
            qml.CNOT([wire, wire + 1])
            qml.DepolarizingChannel(0.03, wire + 1)

    output = read(noisy_parity, wires=range(8), keep=[7])(np.diag(np.eye(256)[0]))
    assert output[0, 0] - output[1, 1] == pytest.approx(0.8**8 * 0.96**7)


def test_ancillas_can_be_prepared():
    state = random_states(1, 2)[0]
    mixed = random_channel(1, 1)(np.eye(2) / 2)

    def prepare():
        qml.measure(0, reset=True)
        qml.StatePrep(state, [2, 0])
        qml.QubitDensityMatrix(mixed, 3)
        qml.BasisState(np.array([1]), 4)

    expected = np.kron(np.kron(np.outer(state, state.conj()), mixed), np.diag([0, 1]))
    output = read(prepare, wires=[0], keep=[2, 0, 3, 4])(np.eye(2) / 2)
    np.testing.assert_allclose(output, expected, atol=1e-12)


def test_a_qnode_is_read_with_its_transforms():
    @qml.qnode(qml.device("default.mixed", wires=1))
    def qnode():
        qml.X(0)
        return qml.expval(qml.Z(0))

    noisy = qml.noise.insert(qnode, qml.BitFlip, 0.25)
    np.testing.assert_allclose(read(noisy, wires=[0]).ptm, np.diag([1, 1, -0.5, -0.5]), atol=1e-12)
    with pytest.raises(ValueError, match=r"qnode\.func"):
        read(lambda: qnode(), wires=[0])


def test_single_precision_angles_give_a_double_precision_channel():
    weights = jnp.asarray(WEIGHTS, jnp.float32)
    narrow = read(lambda: qml.StronglyEntanglingLayers(weights, range(3)), range(3))
    wide = read(lambda: qml.StronglyEntanglingLayers(np.array(weights, float), range(3)), range(3))
    np.testing.assert_allclose(narrow.choi, wide.choi, atol=1e-13)


def test_single_precision_operators_give_an_exact_channel():
    exact = random_channel(1, 1, rank=3)
    channel = read(lambda: qml.QubitChannel(list(exact.kraus.astype(np.complex64)), 0), [0])
    np.testing.assert_allclose(channel.choi, exact.choi, atol=1e-6)
    np.testing.assert_allclose(channel.ptm[0], [1, 0, 0, 0], atol=1e-14)


def test_reading_inside_a_circuit_leaves_it_alone():
    assert not qml.tape.make_qscript(lambda: read(templates, wires=["a"]))().operations


@pytest.mark.parametrize(
    ("qfunc", "wires", "message"),
    [
        (lambda: qml.measure(0, postselect=0), [0], "postselection"),
        (lambda: qml.Projector([1], 0), [0], "postselection"),
        (lambda: qml.QubitUnitary(2 * np.eye(2), 0), [0], "QubitUnitary.*not trace preserving"),
        (lambda: qml.RX(np.nan, 0), [0], "finite parameters"),
        (lambda: qml.RX(np.array([0.1, 0.2]), 0), [0], "batch"),
        (lambda: qml.AmplitudeEmbedding([0.6, 0.8], [0]), [0], "already hold a state"),
        (lambda: qml.X(0), [0, 0], "each wire once"),
        (lambda: qml.CNOT([0, 1]), 2, "must list wire labels"),
        (lambda: qml.X(0), range(20), "would need"),
    ],
)
def test_what_is_no_channel_is_refused_by_name(qfunc, wires, message):
    with pytest.raises(ValueError, match=message):
        read(qfunc, wires=wires)


def test_a_condition_on_many_outcomes():
    def at_least_two():
        outcomes = []
        for _ in range(8):
            qml.RY(2 * np.arcsin(0.1**0.5), 1)
            outcomes.append(qml.measure(1, reset=True))
        qml.cond(sum(outcomes) > 1, qml.X)(0)

    stays = read(at_least_two, wires=[0])(np.diag([1, 0]))[0, 0]
    assert stays == pytest.approx(0.9**8 + 8 * 0.1 * 0.9**7)
