import copy
import pickle

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import quantum_info

import equiqml as eq
from equiqml.algebra._conversions import choi_to_process_matrix, kraus_to_choi
from equiqml.algebra._ptm import choi_to_ptm
from tests.channels.sampling import gaussian, random_channel

PAULIS = np.array([np.eye(2), [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], np.diag([1, -1])])


def pauli_strings(qubits):
    strings = np.ones((1, 1, 1))
    for _ in range(qubits):
        strings = np.array([np.kron(string, pauli) for string in strings for pauli in PAULIS])
    return strings


def assert_close(actual, expected, atol=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol)


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_forms_agree_with_qiskit(qubits):
    channel = random_channel(qubits, qubits, rank=3)
    theirs = quantum_info.Kraus(list(channel.kraus))
    assert_close(channel.choi, quantum_info.Choi(theirs).data)
    assert_close(channel.ptm, quantum_info.PTM(theirs).data)
    assert_close(channel.process_matrix, quantum_info.Chi(theirs).data / 2**qubits)
    assert_close(eq.Channel.from_process_matrix(channel.process_matrix).choi, channel.choi)


def test_a_ptm_computed_in_parts_converts_back():
    for qubits_in, qubits_out in [(7, 1), (4, 4), (1, 7)]:
        channel = random_channel(qubits_in, qubits_out, rank=64)
        assert_close(eq.Channel.from_ptm(channel.ptm).choi, channel.choi)


@given(st.integers(0, 3), st.integers(0, 2), st.integers(0, 9), st.integers(0, 99))
def test_every_form_describes_the_same_map(qubits_in, qubits_out, extra_rank, seed):
    rank = 2 ** max(qubits_in - qubits_out, 0) + extra_rank
    channel = random_channel(qubits_in, qubits_out, rank, seed)
    images = channel(pauli_strings(qubits_in))
    ptm = np.einsum("aij,bji->ab", pauli_strings(qubits_out), images)
    assert_close(channel.ptm, ptm / 2 ** ((qubits_in + qubits_out) / 2))
    rebuilt = eq.Channel.from_ptm(channel.ptm)
    assert_close(rebuilt(pauli_strings(qubits_in)), images)
    assert len(rebuilt.kraus) == min(rank, len(channel.choi))
    assert_close(eq.Channel.from_kraus(rebuilt.kraus).choi, channel.choi)


@pytest.mark.parametrize("ranks", [(2, 1), (8, 3), (None, None)])
def test_composition_applies_one_after_the_other(ranks):
    first, second = random_channel(2, 1, ranks[0]), random_channel(1, 2, ranks[1], seed=1)
    matrix = gaussian((4, 4), seed=2)
    assert_close(first.then(second)(matrix), second(first(matrix)))


def test_discarding_a_wire_has_rectangular_forms():
    channel = eq.Channel.from_kraus([np.eye(4)[:2], np.eye(4)[2:]])
    omega = np.eye(2).ravel()
    assert (channel.dims, channel.qubits_in, channel.qubits_out) == ((4, 2), 2, 1)
    assert_close(channel.choi, np.kron(np.eye(2), np.outer(omega, omega)))
    assert_close(channel.ptm, np.sqrt(2) * np.eye(4, 16))
    assert_close(channel(np.diag([0, 1, 0, 0])), np.diag([0, 1]))
    with pytest.raises(ValueError, match="d_in = d_out"):
        _ = channel.process_matrix


def test_kraus_operators_of_a_degenerate_choi_matrix():
    omega = np.eye(4).ravel()
    choi = np.outer(omega, omega) / 2 + np.eye(16) / 8
    kraus = eq.Channel.from_choi(choi, dims=(4, 4)).kraus
    assert_close(np.linalg.norm(kraus, axis=(1, 2)) ** 2, [2.125] + 15 * [0.125])
    assert_close(eq.Channel.from_kraus(kraus).choi, choi)


def test_process_matrix_has_trace_one_at_every_size():
    for dim in (2, 4):
        assert_close(eq.Channel.from_kraus([np.eye(dim)]).process_matrix[0, 0], 1)
    flip = eq.Channel.from_kraus([np.sqrt(0.75) * PAULIS[0], 0.5 * PAULIS[1]])
    assert_close(flip.process_matrix, np.diag([0.75, 0.25, 0, 0]))


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_rounding_error_is_accepted(dtype):
    weights = np.array([0.994375] + 15 * [0.000375])
    kraus = np.sqrt(weights)[:, None, None] * pauli_strings(2)
    assert_close(eq.Channel.from_kraus(kraus.astype(dtype)).process_matrix, np.diag(weights), 1e-6)
    with pytest.raises(ValueError, match=r"not trace preserving.* by 0\.002"):
        eq.Channel.from_kraus([1.001 * np.eye(2, dtype=dtype)])


@pytest.mark.parametrize("qubits", [1, 4])
def test_single_precision_becomes_an_exact_channel_of_the_same_rank(qubits):
    exact = random_channel(qubits, qubits, rank=2)
    for channel in (
        eq.Channel.from_kraus(exact.kraus.astype(np.complex64)),
        eq.Channel.from_choi(exact.choi.astype(np.complex64), exact.dims),
        eq.Channel.from_ptm(exact.ptm.astype(np.float32)),
    ):
        assert_close(channel.choi, exact.choi, 1e-6)
        assert_close(channel.ptm[0], np.eye(4**qubits)[0])
        assert len(channel.kraus) == 2


@pytest.mark.parametrize(
    ("constructor", "arguments", "message"),
    [
        ("from_choi", (np.eye(4)[[0, 2, 1, 3]], (2, 2)), "not completely positive.* -1,"),
        ("from_choi", (np.eye(4) / 2 + np.eye(4, k=3) / 4, (2, 2)), "not Hermitian, by 0.25"),
        ("from_choi", (np.eye(4) / 4, (2, 2)), "multiply by d_in"),
        ("from_choi", (np.diag([1, 1, 0, 0]), (2, 2)), "input factor must come first"),
        ("from_choi", (np.eye(4), (2, 4)), r"needs \(8, 8\)"),
        ("from_choi", (np.eye(4), 2), "pair"),
        ("from_ptm", (np.diag([1, 1, -1, 1]),), "not completely positive"),
        ("from_ptm", (np.eye(4) / 2,), "not trace preserving.* by 0.5"),
        ("from_ptm", (np.diag([1, 0.1j, 0, 0]),), "is real"),
        ("from_ptm", (np.eye(8),), "powers of four"),
        ("from_process_matrix", (np.diag([2, 0, 0, 0]),), "trace is 2"),
        ("from_process_matrix", (np.eye(4, 16),), "square"),
        ("from_kraus", ([],), "list of Kraus operators"),
        ("from_kraus", (np.eye(2),), "list of Kraus operators"),
        ("from_kraus", ([np.eye(2), np.eye(4)],), "differ in shape"),
        ("from_kraus", ([np.eye(3)],), "powers of two"),
        ("from_kraus", ([np.full((2, 2), np.nan)],), "NaN"),
    ],
)
def test_bad_input_is_refused_with_its_cause(constructor, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(eq.Channel, constructor)(*arguments)


def test_misuse_is_refused_with_its_cause():
    channel = random_channel(2, 1)
    with pytest.raises(TypeError, match="from_kraus"):
        eq.Channel(np.eye(4))
    with pytest.raises(TypeError, match="got str"):
        eq.Channel.from_kraus("XX")
    with pytest.raises(ValueError, match="state vector"):
        channel(np.ones(4) / 2)
    with pytest.raises(ValueError, match="takes 2 qubits"):
        channel.then(channel)


def test_a_channel_is_immutable_and_owns_its_arrays():
    choi = random_channel(1, 1, rank=2).choi.copy()
    before = choi.copy()
    channel = eq.Channel.from_choi(choi, (2, 2))
    for form in (channel.choi, channel.kraus, channel.ptm, channel.process_matrix):
        assert not form.flags.writeable
    np.testing.assert_array_equal(choi, before)
    choi[:] = 0
    for same in (channel, copy.deepcopy(channel), pickle.loads(pickle.dumps(channel))):
        np.testing.assert_array_equal(same.choi, before)
    with pytest.raises(AttributeError, match="immutable"):
        channel.dims = (4, 1)


@pytest.mark.parametrize("form", ["choi", "ptm", "process_matrix"])
def test_large_forms_are_refused_while_the_channel_still_works(form):
    identity = eq.Channel.from_kraus([np.eye(256)])
    with pytest.raises(eq.TooLargeError, match="64 GiB"):
        getattr(identity, form)
    assert_close(identity.then(identity)(np.eye(256)), np.eye(256))


def test_conversions_can_be_traced():
    channel = random_channel(2, 2, rank=3)

    @jax.jit
    def forms(kraus):
        choi = kraus_to_choi(kraus)
        return choi_to_ptm(choi, (4, 4)), choi_to_process_matrix(choi)

    with jax.numpy_rank_promotion("raise"):
        ptm, process_matrix = forms(channel.kraus)
    assert_close(ptm, channel.ptm, 1e-6)
    assert_close(process_matrix, channel.process_matrix, 1e-6)
