import gzip

import networkx as nx
import numpy as np
import pytest

import equiqml as eq

pytestmark = pytest.mark.filterwarnings("error")

EXPECTED = eq.Dataset.from_graphs([nx.complete_graph(3), nx.path_graph(3)], ["yes", "no"])


@pytest.mark.parametrize(
    "text",
    [
        "graph6,label,edges\nBw,yes,3\nBg,no,2\n",
        "graph6;edges;Class\nBw;3;yes\nBg;;no\n",
        "graph6\tlabel\tnote\nBw\tyes\tseen, twice\nBg\tno\n",
        "graph6 label edges\nBw yes 3\nBg no 2\n",
        "# graph6 edges label\nBw 3 yes\nBg 2 no\n",
        "# graphs and their label\nBw yes\nBg no\n",
        "graph is a cycle\nBw yes\nBg no\n",
        "graph6 string, cycle\nBw yes\ngraph6 string, cycle\nBg no\n",
        "label,graph_id,graph6\nyes,1,Bw\nno,2,Bg\n",
        ",graph6,label\n0,Bw,yes\n1,Bg,no\n",
        '"graph6" "label"\n"1" "Bw" "yes"\n"2" "Bg" "no"\n',
        "Bw yes  # checked, twice\nBg\tno #unsure\n",
        "Bw,yes,# checked\n\t# a note\nBg\t\tno,,\n",
        ">>sparse6<<:BcN yes\n:Bd no\n",
    ],
)
def test_only_the_label_is_the_class(write, text):
    data = eq.read_dataset(write(text, "graphs.g6"))
    assert (data.digest, data.class_names) == (EXPECTED.digest, ("no", "yes"))
    np.testing.assert_array_equal(eq.read_inputs(write(text, "graphs.g6")), EXPECTED.states)


@pytest.mark.parametrize("label", ["C#", "#ff0000", "team #1", "class 1", '"a, b # c"', "graph"])
def test_a_label_keeps_what_belongs_to_it(write, label):
    assert eq.read_dataset(write(f"Bw {label}\n", "a.g6")).class_names == (label.strip('"'),)


def test_label_picks_a_column(write):
    path = write("graph6,cycle,edges\nBw,yes,3\nBg,no,2\n", "a.g6")
    assert eq.read_dataset(path, label="edges").class_names == ("2", "3")
    assert len(eq.read_inputs(path)) == 2
    for label in (None, "egdes"):
        with pytest.raises(ValueError, match="Any of 'cycle', 'edges'"):
            eq.read_dataset(path, label=label)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("Bw,yes,3\nBg,no,2\n", {}, "Line 1: .*more cells"),
        ("Bw yes 3\nBg no 2\n", {}, "Line 1: .*more cells"),
        ("graph6,edges\nBw,3\nBg,2\n", {"target": "energy"}, "none is named 'energy'"),
        ("graph6,edges\nBw,3\nBg,2\n", {"label": "kind"}, "none is named 'kind'"),
        ("Bw 0,5\nBg 1,25\n", {"target": "gap"}, "Line 1: .*decimal points"),
        ("graph6,gap\nBw,2\nBg,1,25\n", {"target": "gap"}, "Line 3: .*decimal points"),
        ("graph6 gap\nBw 0,5\nBg 1,25\n", {"target": "gap"}, "Line 2: .*decimal points"),
    ],
)
def test_no_column_is_lost_or_mistaken(write, text, options, cause):
    with pytest.raises(ValueError, match=cause):
        eq.read_dataset(write(text, "a.g6"), **options)


@pytest.mark.parametrize("text", ["Bw;0,5\nBg;1,25", "Bw\t0,5\nBg\t1,25", "Bw 0.5\nBg 1.25"])
def test_a_decimal_comma_is_read_where_it_separates_nothing(write, text):
    assert eq.read_dataset(write(text, "a.g6"), target="gap").targets.tolist() == [0.5, 1.25]


@pytest.mark.parametrize("text", ["Graphs 1\nG????? 0\n", "graph6,label\nGraphs,1\nG?????,0\n"])
def test_a_graph_that_spells_a_word_is_kept(write, text):
    graphs = [nx.from_graph6_bytes(b"Graphs"), nx.empty_graph(8)]
    expected = eq.Dataset.from_graphs(graphs, [1, 0])
    assert eq.read_dataset(write(text, "a.g6")).digest == expected.digest


def test_columns_are_of_no_use_to_graphs(write):
    with pytest.warns(UserWarning, match="`columns` has no effect"):
        eq.read_dataset(write("Bw yes\nBg no\n", "a.g6"), columns=["a"])


def test_compressed_sparse6(write):
    graphs = [nx.gnp_random_graph(8, 0.3, seed=seed) for seed in range(9)]
    path = write(gzip.compress(b"".join(map(nx.to_sparse6_bytes, graphs))), "graphs.s6.gz")
    np.testing.assert_array_equal(eq.read_inputs(path), eq.graph_encode(graphs))


@pytest.mark.parametrize("form", [nx.to_graph6_bytes, nx.to_sparse6_bytes])
def test_graphs_of_mixed_sizes_are_padded_on_request(write, form):
    graphs = [nx.gnp_random_graph(size, 0.1, seed=size) for size in (20, 62, 63, 70)]
    path = write(b"".join(form(graph).strip() + b" 0\n" for graph in graphs), "a.g6")
    expected = eq.Dataset.from_graphs(graphs, [0] * 4, pad_to=70)
    assert eq.read_dataset(path, pad_to=70).digest == expected.digest
    with pytest.raises(ValueError, match=r"Line 2: the graph has 62 vertices.*`pad_to`"):
        eq.read_dataset(path)
    with pytest.raises(ValueError, match="Line 4: the graph has 70 vertices, but `pad_to` is 64"):
        eq.read_inputs(path, pad_to=64)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("&B?o 1", "digraph6"),
        (":B_ 1", "simple undirected"),
        ("Bw in one piece 3", "more cells than the header"),
    ],
)
def test_a_line_that_cannot_be_read_whole_is_refused(write, line, cause):
    with pytest.raises(ValueError, match=f"Line 3: .*{cause}"):
        eq.read_dataset(write(f"graph6 label edges\nBw 0 3\n{line}\n", "a.g6"))
