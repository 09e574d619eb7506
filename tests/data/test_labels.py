"""Labels come back as they were given, and a list of classes is complete, named or paid for."""

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import scipy.stats

import equiqml as eq
from equiqml.data import delta_after_classes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def basis_data(names, repeats=1, **options):
    """Class k is the basis state k of two qubits."""
    rows = np.tile(np.arange(len(names)), repeats)
    return eq.Dataset(np.eye(4)[rows], np.array(names)[rows], **options)


@pytest.mark.parametrize(
    "names", [[False, True], [2019, 2020], [-1, 0, 1], [3, 7], [1, 2], [-1, 1], ["no", "yes"]]
)
def test_predictions_are_labels_of_the_same_type_also_after_saving(tmp_path, names):
    data = basis_data(names, 6)
    assert data.classes == (3 if names == [1, 2] else len(names))
    eq.save(eq.pick_to_learn(data), tmp_path / "a.equiqml")
    model = eq.load(tmp_path / "a.equiqml")
    predictions = model.predict(np.eye(4)[: len(names)])
    assert (predictions.tolist(), predictions.dtype) == (names, np.array(names).dtype)
    for rows in ([-1], [0, 1]):  # Later data need not show every class.
        later = eq.Dataset(np.eye(4)[: len(names)][rows], np.array(names)[rows])
        assert not model.losses(later).any()


@pytest.mark.parametrize(
    ("labels", "names", "numbers"),
    [
        ([2020, 2020], [2019, 2020], [1, 1]),
        ([0, 1], [2019, 2020], [0, 1]),
        ([-1, 0], [-1, 0, 1], [0, 1]),
        ([-1, 1], ["dog", "cat"], [0, 1]),
        ([True, False], ["dog", "cat"], [1, 0]),
        (["a", "A"], ["A", "a"], [1, 0]),
    ],
)
def test_labels_are_the_class_names_or_count_through_them(labels, names, numbers):
    assert eq.Dataset(np.eye(2), labels, class_names=names).labels.tolist() == numbers


def test_labels_that_could_be_either_are_refused():
    with pytest.raises(ValueError, match="could be class numbers"):
        eq.Dataset(np.eye(2), [1, 2], class_names=[1, 2, 3])


@pytest.mark.parametrize("stray", ["Oak", "oak ", "hihg", "#DIV/0!", "Average"])
def test_a_stray_word_is_no_class_unless_it_is_named(stray):
    labels = ["oak", "elm"] * 100
    labels[17] = stray
    with pytest.raises(ValueError, match=f"Row 17 of `labels` is '{stray}'.*class_names"):
        eq.Dataset.from_inputs(np.zeros(200), labels)
    named = eq.Dataset.from_inputs(np.zeros(200), labels, class_names=["oak", "elm", stray])
    assert np.bincount(named.labels).tolist() == [100, 99, 1]


def test_several_labels_and_targets_of_any_shape():
    data = eq.Dataset(np.eye(2), [[-1, 1, 0], [1, 1, -1]])
    assert (data[::-1].labels.tolist(), data.class_names) == ([[2, 2, 0], [0, 2, 1]], (-1, 0, 1))
    with pytest.raises(ValueError, match="Row 1 of `labels`"):
        eq.Dataset(np.eye(2), [[0, 1], [0.5, 1]])
    forces = np.arange(24.0).reshape(4, 2, 3) ** 0.5
    np.testing.assert_array_equal(eq.Dataset(np.eye(4), targets=forces)[1:].targets, forces[1:])


def test_a_model_from_elsewhere_needs_all_of_its_classes():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, w):
        qml.RY(w * x, 0)
        return qml.expval(qml.Z(0))

    model, x = eq.from_qnode(circuit, {"w": 1.0}), np.random.default_rng(0).random(40)
    with pytest.raises(ValueError, match=r"only 'yes'.*class_names"):
        eq.holdout_bound(model, eq.Dataset.from_inputs(x, ["yes"] * 40))
    named = eq.Dataset.from_inputs(x, ["yes"] * 40, class_names=["no", "yes"])
    assert eq.holdout_bound(model, named).risk == pytest.approx(1 - 0.05 ** (1 / 40))


def paid(counts, **options):
    labels = np.repeat(list("abcdef"[: len(counts)]), counts)
    data = eq.Dataset.from_inputs(np.zeros(len(labels)), labels, **options)
    return delta_after_classes(data, 0.05, spare=0.05)


def test_a_list_of_classes_is_free_if_it_is_named_or_all_are_common():
    assert paid([20, 20]) == paid([1000, 1000, 60]) == paid([98, 2], class_names=["b", "a"]) == 0.05
    assert 0 < paid([98, 2]) < paid([95, 5]) < 0.05


def test_the_price_covers_a_case_in_which_the_list_is_not_free():
    # A rule is right on the class "a", and gives all other rows to the one other class that the
    # sample shows. Those rows belong to 50 equally likely classes, and so it errs on nearly all.
    rows, others = 100, 50
    for rate in np.linspace(0.01, 0.3, 30):
        counts = np.arange(1, 20)
        chances = scipy.stats.binom.pmf(counts, rows, rate) * float(others) ** (1 - counts)
        is_failure = (1 - rate * (1 - 1 / others)) ** rows < np.array(
            [0] + [paid([rows - count, count]) for count in counts[1:]]
        )
        assert chances @ is_failure < 0.05 / 100
    # Unpaid, the exact bound of a single rule fails three times as often as it may.
    assert (
        (1 - 0.031 * (1 - 1 / others)) ** rows < 0.05 < scipy.stats.binom.pmf(1, rows, 0.031) / 2.5
    )


def test_class_names_may_be_bytes():
    data = eq.Dataset(np.eye(2), [0, 1], class_names=np.array([b"dog", b"cat"]))
    assert data.class_names == ("dog", "cat")


def test_a_rounded_row_of_means_is_refused_though_a_cell_ends_in_0():
    table = pd.DataFrame(np.random.default_rng(0).random((200, 4)), columns=list("abce"))
    table = (table - table.mean() + [0.5, 0.47, 0.6, 0.53]).round(2)
    table.loc["Mean"] = table.mean().round(2)
    with pytest.raises(ValueError, match=r"Row 200 .* is the mean"):
        eq.Dataset.from_features(table[list("abc")], targets=table.e, encoding="angle")
