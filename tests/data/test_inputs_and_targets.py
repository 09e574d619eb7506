import pickle

import numpy as np
import pytest

import equiqml as eq
from equiqml.io._npz import write_dataset

STATES = np.eye(4)


@pytest.mark.parametrize("shape", [(6,), (6, 2), (6, 3, 3)])
def test_inputs_of_any_shape_are_kept_as_given(shape):
    inputs = np.random.default_rng(0).normal(size=shape)
    data = eq.Dataset.from_inputs(inputs, targets=np.arange(6) / 2)
    part = pickle.loads(pickle.dumps(data[[4, 1]]))
    assert np.array_equal(part.inputs, inputs[[4, 1]])
    assert (part.targets.tolist(), part.labels, part.classes) == ([2, 0.5], None, None)
    with pytest.raises(ValueError, match="from_qnode"):
        eq.Model([eq.ChannelLayer(1, 1)]).predict(data)


def test_keys_of_inputs_see_through_single_precision_and_nothing_else():
    inputs = 1000 + np.random.default_rng(0).permutation(500) / 1000
    keys = [
        eq.Dataset.from_inputs(x, targets=inputs).inputs.keys()
        for x in (inputs, inputs.astype(np.float32))
    ]
    assert np.array_equal(*keys)
    assert len(np.unique(keys[0].round(4), axis=0)) == 500


def test_the_digest_tells_targets_from_each_other_and_from_labels():
    answers = [{"labels": [0] * 4}, {"targets": [0] * 4}, {"targets": [0, 0, 0, 1e-9]}]
    assert len({eq.Dataset(STATES, **one).digest for one in answers}) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either `labels`"),
        ({"labels": [0] * 4, "targets": [0] * 4}, "either `labels`"),
        ({"targets": [0, 1, np.nan, 2]}, "Row 2 of `targets`"),
        ({"targets": [0, 1]}, r"shape \(4,\)"),
        ({"targets": [1j] * 4}, "must be real"),
        ({"targets": [0] * 4, "class_names": ["a"]}, "no classes"),
        ({"labels": [0.5] * 4}, "as `targets`"),
    ],
)
def test_bad_answers_are_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        eq.Dataset(STATES, **arguments)


def test_signs_are_two_classes():
    assert eq.Dataset(STATES, [1.0, -1, -1, 1]).labels.tolist() == [1, 0, 0, 1]
    assert eq.Dataset(STATES, [-1] * 4).classes == 2


def test_files_hold_a_numeric_target(tmp_path):
    (table := tmp_path / "a.csv").write_text("x;energy;y\n0,5;-7,25;1\n2;1e2;3\n")
    data = eq.read_dataset(table, target="energy", encoding="angle")
    assert (data.targets.tolist(), data.feature_names) == ([-7.25, 100], ("x", "y"))
    write_dataset(data, tmp_path / "a.npz")
    assert eq.read_dataset(tmp_path / "a.npz").digest == data.digest
    (graphs := tmp_path / "a.g6").write_text("graph6,gap\nBw,0.5\nB_,-2\n")
    assert eq.read_dataset(graphs, target="gap").targets.tolist() == [0.5, -2]

    with pytest.raises(ValueError, match="--target"):
        eq.read_dataset(table, label="energy", encoding="angle")
    table.write_text("x,energy\n1,2\n2,NA\n")
    with pytest.raises(ValueError, match="Line 3"):
        eq.read_dataset(table, target="energy", encoding="angle")
