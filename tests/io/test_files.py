import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import equiqml as eq

CLEAN = "width,height,kind\n0.5,-1.25,oak\n2,0.125,elm\n1.5,3e-1,oak\n"
FEATURES = [[0.5, -1.25], [2, 0.125], [1.5, 0.3]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": '"' + SEMICOLONS.replace(";", '","').replace("\n", '"\n"')[:-1],
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Trees, measured in May\n\n" + CLEAN,
    "padded title": "Kind;;\nYear;2024;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " ,\u00a0").replace("\n", " \n "),
    "header case": CLEAN.replace("kind", "KIND"),
    "empty columns": "," + CLEAN.replace("\n", ",\n,"),
    "minus sign": CLEAN.replace("-", "−"),
    "pandas index": pd.DataFrame(FEATURES, [7, 0, 3]).assign(kind=["oak", "elm", "oak"]).to_csv(),
    "everything": "\ufeffTrees\r\n;;\r\n" + SEMICOLONS.replace(";", " ; ").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(write, text):
    data = eq.read_dataset(write(text), label="kind", encoding="angle")
    assert data.features.tolist() == FEATURES
    assert (data.labels.tolist(), data.class_names) == ([1, 0, 1], ("elm", "oak"))
    np.testing.assert_array_equal(data.states, eq.angle_encode(FEATURES))


@given(
    features=arrays(float, (3, 2), elements=st.floats(-1e300, 1e300)),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
)
def test_numbers_come_back_to_the_last_bit(tmp_path_factory, features, style):
    path = tmp_path_factory.mktemp("table") / "data.csv"
    frame = pd.DataFrame(features, columns=["a", "b"]).assign(label=[0, 1, 0])
    frame.to_csv(path, sep=style[0], decimal=style[1], index=False)
    np.testing.assert_array_equal(eq.read_dataset(path, encoding="angle").features, features)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",2,oak", "nothing in column 'width'"),
        ("1,NaN,oak", "'NaN' in column 'height', which is missing"),
        ("1,inf,oak", "not a plain finite number"),
        ("1,1e999,oak", "not a plain finite number"),
        ("1,2 cm,oak", "'2 cm' in column 'height'"),
        ("1,2,", "label is missing"),
        ("1,2", "label is missing"),
        ("1,2,NA", "label is missing"),
        ("1,2,Oak", "'Oak', but an earlier one is 'oak'"),
        ("1,2,ｏａｋ.", "an earlier one is 'oak'"),
        ('1,2,"oak\n3,4,elm"', "line break"),
        ("1,2,0.37", "whole number or a word"),
        ("1,5,2,oak", "column 4, which has no name"),
        ('"1,234",2,oak', "both points and commas"),
        ('1,2,"oak', "quotation mark"),
        ("0,0,oak", "zero vector"),
    ],
)
def test_a_faulty_row_is_named_by_its_line(write, row, cause):
    path = write(f"Trees\n\n{CLEAN}\n{row}\n1,1,elm\n")
    with pytest.raises(ValueError, match=f"data.csv: Line 8: .*{cause}"):
        eq.read_dataset(path, label="kind", encoding="amplitude")


def test_lines_are_counted_through_a_quoted_line_break(write):
    with pytest.raises(ValueError, match=r"Line 4: .*'x'"):
        eq.read_dataset(write('"leaf\nwidth",label\n1,a\nx,b\n'), encoding="angle")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b,label\n", "no rows"),
        ("0.5,1,0\n2,3,1\n", "header"),
        ("0,1,target\n2,3,decoy\n1,1,target\n", "header"),
        (CLEAN, "no column named 'label'.*'width', 'height', 'kind'"),
        ("a,a,label\n1,2,x\n", "two columns are named 'a'"),
        ("a,class,label\n1,2,x\n", "Any of 'class', 'label'"),
        ("label\n0\n1\n", "no feature column"),
        ('a,label\n"1,234",x\n56,y\n', "Line 2: .*group thousands"),
        ("a;label\n56;x\n1.234;y\n", "Line 3: .*group thousands"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
    ],
)
def test_an_unclear_table_is_refused(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        eq.read_dataset(write(text), encoding="angle")


def test_arguments_must_suit_the_file(write):
    with pytest.raises(ValueError, match="needs an `encoding`"):
        eq.read_dataset(write(CLEAN), label="kind")
    with pytest.raises(ValueError, match="needs a table"):
        eq.read_dataset(write("Bw 0\n", "data.g6"), encoding="angle")
    with pytest.raises(ValueError, match="must end in"):
        eq.read_dataset(write(CLEAN, "data.unknown"))
    with pytest.raises(FileNotFoundError):
        eq.read_dataset(write("").with_name("absent.npz"))


def test_a_wide_table_of_angles_builds_no_vectors(write):
    path = write(",".join(f"p{i}" for i in range(64)) + ",label\n" + "1," * 64 + "0\n")
    data = eq.read_dataset(path, encoding="angle")
    for inputs in (data.inputs, eq.read_inputs(path, encoding="angle")):
        assert inputs.pauli_expectations([[63]], [[3]]).item() == pytest.approx(np.cos(1))
    with pytest.raises(eq.TooLargeError, match="PauliReadout"):
        _ = data.states


@pytest.mark.parametrize(
    ("typed", "labels", "names"),
    [
        ("1 0 2", [1, 0, 2], None),
        ("1.0 0.0 1.0", [1, 0, 1], None),
        ("+1 -1 +1", [1, 0, 1], ("-1", "+1")),
        ("10 3 7", [2, 0, 1], ("3", "7", "10")),
        ("none mild 2", [2, 1, 0], ("2", "mild", "none")),
        ("é e\u0301 a", [1, 1, 0], ("a", "é")),
        ("7 7 7", [0, 0, 0], ("7",)),
    ],
)
def test_labels_keep_their_spelling(write, typed, labels, names):
    text = "x,Label\n" + "".join(f"0.5,{label}\n" for label in typed.split())
    data = eq.read_dataset(write(text), encoding="angle")
    assert (data.labels.tolist(), data.class_names) == (labels, names)


@pytest.mark.parametrize(
    "text",
    [
        "Height,Width\n-1.25,0.5\n",
        "kind,note,height,width\n,new tree,-1.25,0.5\n",
        "Later\nheight;width;kind\n-1,25;0,5;?\n",
    ],
)
def test_a_later_file_is_read_by_column_name(write, text):
    train = eq.read_dataset(write(CLEAN), label="kind", encoding="angle")
    states = eq.read_inputs(write(text), encoding="angle", columns=train.feature_names)
    np.testing.assert_array_equal(states, train.states[:1])


def test_columns_may_be_named_by_numbers(write):
    train = eq.read_dataset(write("0,1,label\n1,0,a\n0,1,b\n"), encoding="angle")
    later = write("1,0\n0,1\n1,0\n")
    states = eq.read_inputs(later, encoding="angle", columns=train.feature_names)
    np.testing.assert_array_equal(states, train.states)


def test_a_later_file_must_have_every_feature(write):
    with pytest.raises(ValueError, match="no column named 'depth'"):
        eq.read_inputs(write(CLEAN), encoding="angle", columns=["width", "depth"])


@pytest.mark.filterwarnings("ignore:No column is named")
@pytest.mark.parametrize("text", [CLEAN, "width,height\n0.5,-1.25\n2,0.125\n1.5,0.3\n"])
def test_inputs_need_no_labels(write, text):
    states = eq.read_inputs(write(text), label="kind", encoding="amplitude")
    np.testing.assert_array_equal(states, eq.amplitude_encode(FEATURES))


@pytest.mark.parametrize(
    "layout",
    ["{} {}\n", ">>graph6<<{}\t{}\r\n", "# a comment\n\n {} , {} \n", 'graph6,label\n"{}","{}"\n'],
)
def test_graph6_lines(write, layout):
    graphs = [nx.gnp_random_graph(7, 0.4, seed=seed) for seed in range(6)]
    labels = ["in one piece" if nx.is_connected(graph) else "split" for graph in graphs]
    codes = [nx.to_graph6_bytes(graph, header=False).decode().strip() for graph in graphs]
    data = eq.read_dataset(write("".join(map(layout.format, codes, labels)), "graphs.g6"))
    expected = eq.Dataset.from_graphs(graphs, labels)
    assert (data.digest, data.class_names) == (expected.digest, expected.class_names)
    unlabelled = eq.read_inputs(write("\n".join(codes), "graphs.txt"))
    np.testing.assert_array_equal(unlabelled, data.states)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("Bw", "label is missing"), ("Bww 1", "graph6"), ("1 Bw", "graph6"), ("C~ 1", "4 vertices")],
)
def test_a_faulty_graph_is_named_by_its_line(write, line, cause):
    with pytest.raises(ValueError, match=f"Line 3: .*{cause}"):
        eq.read_dataset(write(f"Bw 1\n\n{line}\nB? 0\n", "graphs.g6"))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.float64])
@pytest.mark.parametrize("mixed", [False, True])
def test_archives_of_vectors_and_matrices(tmp_path, dtype, mixed):
    vectors = eq.amplitude_encode(np.random.default_rng(0).normal(size=(3, 8)))
    states = np.einsum("ni,nj->nij", vectors, vectors) if mixed else vectors
    np.savez_compressed(tmp_path / "a.npz", states=states.astype(dtype), labels=["b", "a", "b"])
    data = eq.read_dataset(tmp_path / "a.npz")
    np.testing.assert_allclose(data.states, states, atol=1e-7)
    assert (data.labels.tolist(), data.class_names) == ([1, 0, 1], ("a", "b"))
    np.testing.assert_array_equal(eq.read_inputs(tmp_path / "a.npz"), data.states)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([1, -1], ("-1", "1")),
        ([7.0, 3.0], ("3", "7")),
        ([True, False], (False, True)),
        ([b"1", b"0"], None),
    ],
)
def test_labels_of_an_archive(tmp_path, labels, names):
    np.savez(tmp_path / "a.npz", states=np.eye(2), labels=labels)
    data = eq.read_dataset(tmp_path / "a.npz")
    assert (data.labels.tolist(), data.class_names) == ([1, 0], names)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"states": np.eye(2)}, "no array named 'labels', only 'states'"),
        ({"states": np.eye(2), "labels": np.array(["a", "b"], object)}, "pickle"),
        ({"states": np.eye(2), "labels": [0, np.nan]}, "Row 1 of `labels` is missing"),
        ({"states": np.eye(2), "labels": [0, 1, 1]}, "each of the 2 states"),
        ({"states": np.diag([1, 2]), "labels": [0, 1]}, "Row 1 of `states` has norm 2"),
        ({"states": [["a", "b"]], "labels": [0]}, "numbers"),
    ],
)
def test_a_faulty_archive_is_refused(tmp_path, contents, cause):
    np.savez(tmp_path / "a.npz", **contents)
    with pytest.raises(ValueError, match=f"a.npz: .*{cause}"):
        eq.read_dataset(tmp_path / "a.npz")


def test_a_damaged_archive_is_refused(tmp_path, write):
    np.savez_compressed(tmp_path / "a.npz", states=np.eye(8), labels=np.arange(8))
    whole = (tmp_path / "a.npz").read_bytes()
    for damaged in (b"", whole[:-30], whole[:80] + bytes(20) + whole[100:]):
        with pytest.raises(ValueError, match="damaged"):
            eq.read_dataset(write(damaged, "b.npz"))


def test_size_is_checked_from_the_header(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 4096)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("states.npy", "w") as f:
        np.lib.format.write_array_header_1_0(f, header)
    with pytest.raises(eq.TooLargeError, match=r"30\.52 GiB"):
        eq.read_inputs(tmp_path / "a.npz")


def test_a_misspelt_label_does_not_silently_become_a_feature(write, recwarn):
    path = write("width,height,kind\n0.5,-1.25,1\n2,0.125,0\n1.5,3e-1,1\n")
    assert eq.read_inputs(path, encoding="angle", label="kind").shape == (3, 4)
    assert eq.read_inputs(
        path, encoding="angle", label="absent", columns=["width", "height"]
    ).shape == (3, 4)
    assert not recwarn
    with pytest.warns(UserWarning, match="No column is named 'knid'.*'kind' are all read"):
        assert eq.read_inputs(path, encoding="angle", label="knid").shape == (3, 8)
