"""Folders in the TU Dortmund format, against the same graphs from networkx."""

import gzip

import networkx as nx
import numpy as np
import pytest

import equiqml as eq

# A path of three nodes, an edge, and a node alone.
FILES = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n4, 5\n5, 4\n",
    "graph_indicator": "1\n1\n1\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
}
GRAPHS = [nx.path_graph(3), nx.path_graph(2), nx.empty_graph(1)]


@pytest.fixture
def folder(tmp_path):
    def folder(**changes):
        for name, text in (FILES | changes).items():
            if text is not None:
                (tmp_path / f"DS_{name}.txt").write_text(text, encoding="utf-8", newline="")
        return tmp_path

    return folder


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"A": "\ufeff1\t2\r\n\r\n2\t3\r\n4\t5"},
        {"A": FILES["A"] * 2, "graph_indicator": "1.0\n1.0\n1.0\n2.0\n2.0\n3.0\n"},
        {"A": "1;3\n3;6\n2;5\n", "graph_indicator": "1\n2\n1\n3\n2\n1\n"},
    ],
)
def test_the_graphs_are_padded_and_keep_their_labels(folder, changes):
    data = eq.read_dataset(folder(**changes), pad_to=4)
    expected = eq.Dataset.from_graphs(GRAPHS, [1, 0, 1], pad_to=4)
    assert (data.digest, data.class_names, data.encoding) == (expected.digest, ("-1", "1"), "graph")


def test_the_files_are_found_where_downloads_leave_them(tmp_path):
    (raw := tmp_path / "DS" / "raw").mkdir(parents=True)
    (raw / "._DS_A.txt").write_bytes(b"\0")
    for name in ("A", "graph_indicator"):
        (raw / f"ds_{name}.TXT.gz").write_bytes(gzip.compress(FILES[name].encode()))
    expected = eq.Dataset.from_graphs(GRAPHS, [1, 0, 1], pad_to=3).states
    for path in (tmp_path, raw, raw / "ds_A.TXT.gz"):
        np.testing.assert_array_equal(eq.read_inputs(path, pad_to=3), expected)
    (raw / "other_A.txt").touch()
    with pytest.raises(ValueError, match=r"several sets.*other_A"):
        eq.read_inputs(raw)


def test_labels_and_attributes_become_angles_or_are_warned_of(folder):
    path = folder(
        node_labels="0\n1\n0\n2\n0\n1\n",
        edge_attributes="1, 2\n1, 2\n.5, 1\n.5, 1\n3, 1\n3, 1\n",
        graph_attributes="0.5\n-2\n1e3\n",
    )
    angles = {"node_angles": {0: 0.1, 1: 0.2, "2": 0.3}, "edge_angles": lambda a, b: a / b}
    data = eq.read_dataset(path, pad_to=4, target="graph_attributes", **angles)
    expected = eq.Dataset.from_graphs(
        GRAPHS,
        targets=[0.5, -2, 1000],
        pad_to=4,
        node_angles=[[0.1, 0.2, 0.1], [0.3, 0.1], [0.2]],
        edge_angles=[np.full((3, 3), 0.5), np.full((2, 2), 3), [[0]]],
    )
    assert data.digest == expected.digest
    with pytest.warns(UserWarning, match="DS_node_labels.txt is left out"):
        eq.read_dataset(path, pad_to=4, edge_angles=min)


def test_commas_separate_targets(folder):
    path = folder(graph_attributes="0.5, 1.5\n3,14\n-1 2\n")
    data = eq.read_dataset(path, pad_to=3, target="graph_attributes")
    assert data.targets.tolist() == [[0.5, 1.5], [3, 14], [-1, 2]]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"pad_to": None}, "1 to 3 vertices"),
        ({}, {"pad_to": 2}, "Graph 1 has 3 vertices, but `pad_to` is 2"),
        ({}, {"pad_to": 10**6}, "over the limit"),
        ({"A": None}, {}, "no graphs in the TU Dortmund format"),
        ({"graph_labels": None}, {}, "no DS_graph_labels.txt"),
        ({"graph_labels": "1\n0\n"}, {}, "has 2 lines, .* the 3 graphs"),
        ({"graph_labels": "1\n\n0\nnan\n"}, {}, "Line 4 of DS_graph_labels.txt: .* missing"),
        ({"graph_indicator": "1\n1\n1\n3\n3\n4\n"}, {}, "graph 2 no nodes"),
        ({"A": "0, 1\n"}, {}, "Line 1 of DS_A.txt: .* counted from 1"),
        ({"A": "from, to\n1, 2\n"}, {}, "Line 1 .* only numbers"),
        ({"A": "1, 2\n6, 7\n"}, {}, "Line 2 .* past the last"),
        ({"A": "1, 2\n3, 4\n"}, {}, "Line 2 .* two graphs"),
        ({"A": "1, 2\n3, 3\n"}, {}, "Line 2 .* loop"),
        ({"A": "1, 2\n2, 1\n2, 3\n"}, {}, "Line 3 .* no reverse"),
        ({"node_labels": "0\n0\n7\n0\n0\n0"}, {"node_angles": {0: 1}}, "Line 3 .* no angle"),
        ({"edge_attributes": "1\n1\n1\n2\n1\n1"}, {"edge_angles": float}, "another angle"),
        ({"edge_attributes": "0,5\n" * 6}, {"edge_angles": float}, "Line 1 .* no decimal mark"),
        ({"edge_attributes": "1 2\n" * 5 + "1 2 3"}, {"edge_angles": max}, "Line 6 .* 3 numbers"),
        ({"A": "1, 2\n2, 1\n", "edge_labels": "0\n" * 6}, {}, "6 lines, .* 2 edges.*cut short"),
        ({"node_labels": "0\n" * 7}, {}, "7 lines, .* 6 nodes"),
        ({"graph_labels": "1,5\n2\n3\n"}, {"target": "graph_labels"}, "Line 1 .* no decimal mark"),
        ({"A": "\n"}, {}, "DS_A.txt is empty"),
        ({}, {"edge_angles": "weight"}, "must be a dict"),
    ],
)
def test_refusals_name_the_file_and_the_line(folder, changes, options, message):
    with pytest.raises(ValueError, match=message):
        eq.read_dataset(folder(**changes), **{"pad_to": 4} | options)
