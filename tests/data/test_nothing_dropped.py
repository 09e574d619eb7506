import networkx as nx
import numpy as np
import pandas as pd
import pytest

import equiqml as eq
from equiqml.io._npz import write_dataset

pytestmark = pytest.mark.filterwarnings("error")

FRAME = pd.DataFrame({"a": [0.1, 0.2], "b": [1.0, 2.0]})


def coloured():
    graph = nx.path_graph(2)
    graph.nodes[0]["colour"] = "red"
    return graph


@pytest.mark.parametrize(
    ("graphs", "warning"),
    [
        ([nx.Graph([(0, 1, {"weight": 0})])], "edge attribute 'weight'"),
        ([nx.MultiGraph([(0, 1, {"J": 2.5})])], "edge attribute 'J'"),
        ([coloured()], "node attribute 'colour'"),
        ([nx.Graph([(1, 2), (0, 1)])], r"graph 0 lists them as \[1, 2, 0\]"),
        ([nx.path_graph("abc"), nx.path_graph("bac")], "graph 1 lists them"),
    ],
)
def test_what_a_graph_state_leaves_out_is_warned_of(graphs, warning):
    with pytest.warns(UserWarning, match=warning):
        eq.Dataset.from_graphs(iter(graphs), [0] * len(graphs))


def test_every_form_of_a_plain_graph_gives_one_state_in_silence():
    star = nx.complete_bipartite_graph(1, 2)
    matrix = nx.to_numpy_array(star)
    forms = [
        star,
        star.to_directed(),
        nx.from_numpy_array(matrix),
        nx.adjacency_matrix(star),
        nx.to_pandas_adjacency(star)[[2, 0, 1]],
    ]
    np.testing.assert_array_equal(eq.graph_encode(forms), eq.graph_encode([matrix] * len(forms)))


MASKED = np.ma.array(np.eye(2), mask=[[0, 0], [1, 0]])


@pytest.mark.parametrize(
    "call",
    [
        lambda: eq.Dataset(MASKED, [0, 1]),
        lambda: eq.Dataset(np.eye(2), np.ma.array([0, 1], mask=[0, 1])),
        lambda: eq.angle_encode(list(MASKED)),
        lambda: eq.amplitude_encode(MASKED),
        lambda: eq.graph_encode([np.zeros((2, 2)), MASKED * 0]),
    ],
)
def test_masked_entries_are_refused(call):
    with pytest.raises(ValueError, match=r"Row 1 .* masked"):
        call()


def test_a_mask_that_hides_nothing_is_accepted():
    assert eq.Dataset(np.ma.array(np.eye(2), mask=False), [0, 1]).states.tolist() == [
        [1, 0],
        [0, 1],
    ]


def test_a_frame_names_its_features():
    assert eq.Dataset.from_features(FRAME, [0, 1], encoding="angle").feature_names == ("a", "b")
    unnamed = pd.DataFrame(FRAME.to_numpy())
    assert eq.Dataset.from_features(unnamed, [0, 1], encoding="angle").feature_names is None


@pytest.mark.parametrize(
    ("features", "labels", "names", "warning"),
    [
        (FRAME, [0, 1], ["b", "a"], "does not reorder"),
        (FRAME[::-1], pd.Series([0, 1]), None, "paired by position"),
    ],
)
def test_what_a_frame_says_is_not_overruled_in_silence(features, labels, names, warning):
    with pytest.warns(UserWarning, match=warning):
        eq.Dataset.from_features(features, labels, encoding="angle", feature_names=names)


@pytest.mark.parametrize(
    "data",
    [
        eq.Dataset.from_features(FRAME, ["oak", "elm"], encoding="angle"),
        eq.Dataset(np.eye(2), [0, 2]),
        eq.Dataset(np.eye(2), [2019, 2020]),
        eq.Dataset(np.eye(2), [True, False]),
        eq.Dataset(np.eye(2), [[-1, 0], [1, 1]]),
        eq.Dataset(np.eye(2), [1, 2]).with_class_names([1, 2, 3]),
        eq.Dataset(np.eye(2), [0, 2], class_names=["oak", "ash", "elm"]),
        eq.Dataset(np.eye(2), [1, 0], class_names=["1", "0"]),
    ],
)
def test_a_written_dataset_comes_back_whole(tmp_path, data):
    write_dataset(data, tmp_path / "a.npz")
    read = eq.read_dataset(tmp_path / "a.npz", columns=data.feature_names)
    for name in ("digest", "features", "feature_names", "class_names", "classes_found", "encoding"):
        np.testing.assert_equal(getattr(read, name), getattr(data, name))


@pytest.mark.parametrize(
    ("arrays", "options", "warning"),
    [
        ({"weights": [1, 9], "states_imag": np.eye(2)}, {}, "'weights', 'states_imag'"),
        ({"features": [1, 2, 3]}, {}, "Not read.*'features'"),
        ({}, {"columns": ["a"]}, "`columns` has no effect"),
        ({}, {"columns": ["a", "b"], "encoding": "angle"}, "`columns` has no effect"),
        ({"encoding": "angle"}, {"encoding": "amplitude"}, "`encoding` has no effect"),
    ],
)
def test_what_an_archive_does_not_use_is_warned_of(tmp_path, arrays, options, warning):
    np.savez(tmp_path / "a.npz", states=np.eye(2), labels=[0, 1], **arrays)
    with pytest.warns(UserWarning, match=warning):
        assert eq.read_dataset(tmp_path / "a.npz", **options).labels.tolist() == [0, 1]


def test_a_models_columns_may_describe_an_archive(tmp_path):
    np.savez(tmp_path / "a.npz", states=np.eye(4))
    states = eq.read_inputs(tmp_path / "a.npz", encoding="angle", columns=["a", "b"])
    np.testing.assert_array_equal(states, np.eye(4))
