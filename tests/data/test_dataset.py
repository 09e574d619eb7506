import copy
import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import equiqml as eq
from equiqml.data._states import check_states


def random_states(seed, mixed, samples=5, dim=8):
    vectors = eq.amplitude_encode(np.random.default_rng(seed).normal(size=(samples, 2 * dim)))
    vectors = vectors.view(complex)
    return np.einsum("ni,nj->nij", vectors, vectors.conj()) if mixed else vectors


def test_a_square_array_is_vectors():
    data = eq.Dataset(np.eye(4, dtype=complex), [0, 1, 2, 0])
    assert (data.states.shape, data.states.dtype) == ((4, 4), np.float64)
    assert (len(data), data.qubits, data.classes, data.class_names) == (4, 2, 3, None)


@given(seed=st.integers(0, 999), mixed=st.booleans())
def test_single_precision_is_renormalised_once(seed, mixed):
    exact = random_states(seed, mixed)
    data = eq.Dataset(jnp.asarray(exact, dtype=jnp.complex64), [0] * 5)
    sizes = np.einsum("nii->n", data.states) if mixed else np.linalg.norm(data.states, axis=1)
    np.testing.assert_allclose(sizes, 1, rtol=1e-12)
    np.testing.assert_allclose(data.states, exact, atol=1e-6)
    assert eq.Dataset(data.states, data.labels).digest == data.digest


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ([1, 0], [0, 0], "zero vector"),
        ([1, 0], [1.001, 0], "norm 1.001"),
        ([1, 0], [np.nan, 0], "NaN"),
        ([1, 0], [1j * np.inf, 0], "infinity"),
        ([1, 0], [1, 0, 0, 0], r"shape \(4,\)"),
        (np.eye(2) / 2, np.eye(2), "trace 2"),
        (np.eye(2) / 2, [[0.5, 0.1j], [0.1j, 0.5]], "Hermitian by 0.2"),
        (np.eye(2) / 2, [[0.5, 0.501j], [-0.501j, 0.5]], "eigenvalue -0.001"),
    ],
)
def test_a_faulty_state_is_named_by_its_row(good, bad, cause):
    with pytest.raises(ValueError, match=f"Row 2 of `states` .*{cause}"):
        eq.Dataset([good, good, bad, good], [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("states", "cause"),
    [
        ([], "empty"),
        ([1, 0], "one row per sample"),
        (np.eye(3), "power of two"),
        (np.ones((2, 1)), "power of two"),
        (np.ones((2, 2, 1)), r"\(N, d, d\)"),
        ("states", "numbers"),
        (None, "numbers"),
    ],
)
def test_other_things_are_not_states(states, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        check_states(states)


def test_the_register_size_is_checked():
    with pytest.raises(ValueError, match="3 qubits need 8"):
        check_states(np.eye(4), qubits=3)


@pytest.mark.parametrize(
    ("labels", "codes", "names"),
    [
        ([1.0, 0.0], [1, 0], None),
        ([True, False], [1, 0], (False, True)),
        ([np.int8(1), jnp.array(0)], [1, 0], None),
        (pd.Series(["dog", "cat"], index=[5, 3]), [1, 0], ("cat", "dog")),
    ],
)
def test_labels_are_coded(labels, codes, names):
    data = eq.Dataset(np.eye(2), labels)
    assert (data.labels.tolist(), data.labels.dtype, data.class_names) == (codes, np.int64, names)


@pytest.mark.parametrize(
    "labels", [[0, 0.5], [0, np.nan], [0, None], [0, 2**70], ["a", np.nan], ["a", " "]]
)
def test_a_faulty_label_is_named_by_its_row(labels):
    with pytest.raises((ValueError, TypeError), match="Row 1 of `labels`"):
        eq.Dataset(np.eye(2), labels)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"labels": [0]}, "each of the 2 states"),
        ({"labels": np.ones((2, 2, 2))}, "each of the 2 states"),
        ({"class_names": ["a"]}, "only 1 classes"),
        ({"class_names": ["a", "a"]}, "differ"),
        ({"features": [[1.0]]}, "1 rows"),
        ({"features": [[1], [2]], "feature_names": ["a", "b"]}, "1 columns"),
        ({"encoding": "basis"}, "encoding"),
    ],
)
def test_the_parts_must_agree(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        eq.Dataset(**{"states": np.eye(2), "labels": [0, 1], **arguments})


def test_a_dataset_is_immutable_and_leaves_its_input_alone():
    states, labels = np.eye(2) * (1 + 1e-7), np.array([0, 1])
    data = eq.Dataset(states, labels, features=states)
    assert states[0, 0] == 1 + 1e-7
    states[:], labels[:] = 0, 0
    assert (data.states.trace(), data.labels.sum()) == (2, 1)
    for held in (data, data[[1, 0]], copy.deepcopy(data), pickle.loads(pickle.dumps(data))):
        assert not any(a.flags.writeable for a in (held.states, held.labels, held.features))
    with pytest.raises(AttributeError):
        data.labels = labels


@pytest.mark.parametrize("index", [slice(1, None, 2), [1, 3], np.arange(4) % 2 == 1])
def test_a_subset_equals_the_dataset_of_its_rows(index):
    states = np.diag([1j, 1, 1, -1])
    data = eq.Dataset(states, list("abac"), features=np.eye(4), feature_names=list("wxyz"))
    assert data.digest != data[index].digest == eq.Dataset(states[[1, 3]], [1, 2]).digest
    assert data[index].features.argmax(axis=1).tolist() == [1, 3]
    assert (data[index].class_names, data[index].feature_names) == (tuple("abc"), tuple("wxyz"))


def test_an_empty_subset_is_refused():
    with pytest.raises(ValueError, match="at least one"):
        eq.Dataset(np.eye(2), [0, 1])[2:]


def test_the_digest_sees_states_labels_and_order():
    data = eq.Dataset(np.eye(2), [0, 1])
    others = [eq.Dataset(np.eye(2), [1, 0]), eq.Dataset(-np.eye(2), [0, 1]), data[::-1]]
    assert len({held.digest for held in [data, *others]}) == 4
    assert eq.Dataset([[1, -0.0], [0, 1]], [0, 1]).digest == data.digest


@pytest.mark.parametrize(
    ("labels", "names", "codes"),
    [
        (["Oak", "elm"], ["oak", "ash", "elm"], [0, 2]),
        ([1, 1], ["-1", "+1"], [1, 1]),
        (["2.0", "0"], None, [2, 0]),
    ],
)
def test_classes_are_matched_by_name(labels, names, codes):
    data = eq.Dataset(np.eye(2), labels).with_class_names(names)
    assert (data.labels.tolist(), data.class_names) == (codes, names and tuple(names))


@pytest.mark.parametrize(
    ("labels", "names"), [(["a", "c"], ["a", "b"]), (["0", "-1"], None), ([1, 0], ["-1", "1"])]
)
def test_an_unknown_class_is_refused(labels, names):
    with pytest.raises(ValueError, match=r"Row 1 .* none of the classes"):
        eq.Dataset(np.eye(2), labels).with_class_names(names)


def test_training_needs_two_classes():
    data = eq.Dataset(np.eye(2), ["a", "b"])
    data.require_two_classes()
    with pytest.raises(ValueError, match=r"single class.*'b'"):
        data[1:].require_two_classes()
