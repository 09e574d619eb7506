"""Rows and columns that are no data, and columns that come in another order."""

import json

import numpy as np
import pandas as pd
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.cli import main
from equiqml.io import write_dataset

RNG = np.random.default_rng(0)
FEATURES = pd.DataFrame(RNG.random((200, 3)).round(4), columns=["a", "b", "c"])
LABELS = (FEATURES.a > FEATURES.b).astype(int).rename("label")
TABLE = FEATURES.assign(label=LABELS)


def read(write, frame, **options):
    return eq.read_dataset(write(frame.to_csv()), encoding="angle", **options)


@pytest.mark.parametrize("classes", [["low", "high"], [0, 1]])
@pytest.mark.parametrize("stray", ["hihg", "#DIV/0!", "Average", 2, 118])
def test_a_class_of_one_row_is_refused_until_it_is_named(write, classes, stray):
    labels = [classes[label] for label in LABELS]
    labels[50] = stray
    with pytest.raises(ValueError, match=f"Line 52: the label is '?{stray}.*--classes"):
        read(write, FEATURES.assign(label=labels))
    named = read(write, FEATURES.assign(label=labels), class_names=[*classes, stray])
    assert np.flatnonzero(named.labels != LABELS).tolist() == [50]


@pytest.mark.parametrize("rows", [12, 200])
@pytest.mark.parametrize("summaries", [["sum"], ["mean"], ["sum", "mean", "std"]])
@pytest.mark.parametrize("digits", [3, 16])
def test_a_row_that_sums_up_the_others_is_refused(write, rows, summaries, digits):
    frame = pd.concat([FEATURES[:rows], FEATURES[:rows].agg(summaries)]).round(digits)
    cause = f"is the {summaries[0]} of the rows before"
    with pytest.raises(ValueError, match=f"Line {rows + 2}: the row {cause}"):
        read(write, frame, target="c")
    with pytest.raises(ValueError, match=cause):
        eq.read_inputs(write(frame.to_csv()), encoding="angle")
    with pytest.raises(ValueError, match=f"Row {rows} .*{cause}"):
        eq.Dataset.from_inputs(frame[["a", "b"]], targets=frame.c)


def test_a_total_is_no_class(write):
    frame = TABLE[:20].copy()
    frame.loc["Total"] = frame.sum()
    with pytest.raises(ValueError, match=r"Line 22: .*sum"):
        read(write, frame)


def test_honest_tables_pass():
    rng = np.random.default_rng(1)
    for rows, columns, digits in rng.integers([4, 1, 0], [60, 4, 5], size=(400, 3)):
        values = rng.normal(size=(rows, columns + 1)).round(digits)
        frame = pd.DataFrame(values[:, 1:]).add_prefix("x")
        assert len(eq.Dataset.from_inputs(frame, targets=values[:, 0])) == rows


COUNTERS = {
    "with a gap": np.delete(np.arange(1, 202), 77),
    "shuffled": RNG.permutation(np.arange(1000, 1400))[:200],
    "in steps": np.arange(200) * 1000,
    "twice over": np.arange(200) % 100,
}


@pytest.mark.parametrize("counter", COUNTERS.values(), ids=COUNTERS)
def test_a_counter_is_refused_until_columns_decides(write, counter):
    frame = FEATURES.assign(patient_id=counter)
    for build in (
        lambda **options: read(write, frame.assign(label=LABELS), **options),
        lambda **options: eq.Dataset.from_features(frame, LABELS, encoding="angle", **options),
        lambda **options: eq.Dataset.from_inputs(frame, LABELS, **options),
    ):
        with pytest.raises(ValueError, match=r"'patient_id' looks like a row index.*`columns`"):
            build()
        assert build(columns=["patient_id", "a"]).feature_names == ("patient_id", "a")


def test_whole_numbers_that_count_nothing_are_features(write):
    frame = TABLE.assign(age=RNG.integers(18, 90, 200), price=RNG.integers(10**6, size=200))
    assert read(write, frame).feature_names == ("a", "b", "c", "age", "price")


@pytest.mark.parametrize(
    ("features", "answers", "cause"),
    [
        (FEATURES[:3].reset_index(), {"labels": LABELS[:3]}, "'index' is a row index"),
        (TABLE, {"labels": LABELS.to_numpy()}, "'label' holds the answers"),
        (TABLE, {"labels": LABELS.map({0: "no", 1: "yes"})}, "'label' holds the answers"),
        (FEATURES, {"targets": FEATURES[["b", "c"]]}, "'b' holds the answers"),
    ],
)
def test_a_frames_index_and_answers_are_no_features(features, answers, cause):
    with pytest.raises(ValueError, match=cause):
        eq.Dataset.from_features(features, **answers, encoding="angle")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_qnode_finds_its_columns_by_name():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, w):
        qml.RX(w + x[1] - x[0], 0)
        return qml.expval(qml.Y(0))

    data = eq.Dataset.from_inputs(FEATURES, LABELS)
    model = eq.fit(eq.from_qnode(circuit, {"w": 0.0}), data, steps=0)
    moved = FEATURES[["b", "c", "a"]]
    assert model.predict(moved.assign(note="new")).tolist() == LABELS.tolist()
    assert not model.losses(eq.Dataset.from_inputs(moved, LABELS)).any()
    with pytest.raises(ValueError, match="no column named 'a'"):
        model.predict(FEATURES.rename(columns={"a": "z"}))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_states_from_a_file_remember_their_columns_and_encoding(write):
    data = read(write, TABLE[:30])
    model = eq.pick_to_learn(data)
    path = write(FEATURES[["b", "a", "c"]][:30].to_csv())
    moved = eq.read_inputs(path, encoding="angle")
    for states in (moved, moved[5:]):
        with pytest.raises(ValueError, match=r"columns=model\.schema\.feature_names"):
            model.predict(states)
    assert type(moved[0]) is type(2 * moved) is np.ndarray
    states = eq.read_inputs(path, encoding="angle", columns=model.schema.feature_names)
    np.testing.assert_array_equal(model.predict(states), model.predict(data))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_saved_model_reads_a_folder_with_the_angles_of_its_training(tmp_path, capsys):
    # Every graph is one edge, and the class is the label of its nodes.
    labels = np.arange(20) % 2
    np.savetxt(tmp_path / "DS_A.txt", np.arange(1, 41).reshape(20, 2), "%d", ", ")
    np.savetxt(tmp_path / "DS_graph_indicator.txt", np.arange(40) // 2 + 1, "%d")
    np.savetxt(tmp_path / "DS_node_labels.txt", labels.repeat(2), "%d")
    np.savetxt(tmp_path / "DS_graph_labels.txt", labels, "%d")
    saved = tmp_path / "a.equiqml"
    eq.save(eq.pick_to_learn(eq.read_dataset(tmp_path, node_angles={0: 0.2, 1: 3})), saved)
    assert main(["predict", str(saved), str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["predictions"] == labels.tolist()
    for angles in (None, {0: 3, 1: 0.2}):
        with pytest.raises(ValueError, match="`node_angles`"):
            eq.load(saved).predict(eq.read_inputs(tmp_path, node_angles=angles))


@pytest.mark.parametrize("labels", [[1, 0], [1.0, 0.0], [True, False], ["cat", "dog"]])
def test_an_archive_names_its_classes(tmp_path, labels):
    np.savez(tmp_path / "a.npz", states=np.eye(2), labels=labels, class_names=["dog", "cat"])
    data = eq.read_dataset(tmp_path / "a.npz")
    assert (data.labels.tolist(), data.class_names) == ([1, 0], ("dog", "cat"))
    np.savez(tmp_path / "a.npz", states=np.eye(2), labels=labels, class_names=["dog"])
    with pytest.raises(ValueError, match="Row 0"):
        eq.read_dataset(tmp_path / "a.npz")


def test_an_archive_holds_the_states_once_and_an_older_one_twice(tmp_path):
    data = eq.Dataset.from_features(FEATURES, LABELS, encoding="angle")
    write_dataset(data, tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as arrays:
        assert "states" not in arrays
        np.savez(tmp_path / "b.npz", **arrays, states=data.states)
    assert {eq.read_dataset(tmp_path / f"{name}.npz").digest for name in "ab"} == {data.digest}
