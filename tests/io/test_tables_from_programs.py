import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import equiqml as eq
from equiqml.io import _cells, _text

pytestmark = pytest.mark.filterwarnings("error")

FEATURES = [[0.5, -1.25], [2, 0.125], [1.5, 0.3]]
FRAME = pd.DataFrame(FEATURES, columns=["a", "b"]).assign(label=["oak", "elm", "oak"])
CLEAN = FRAME.to_csv(index=False)


def assert_clean(data):
    assert (data.features.tolist(), data.feature_names) == (FEATURES, ("a", "b"))
    assert (data.labels.tolist(), data.class_names) == ([1, 0, 1], ("elm", "oak"))


def with_first_column(name, cells=(1, 2, 3)):
    return FRAME.set_axis(pd.Index(cells, name=name)).to_csv()


@pytest.mark.parametrize("name", ["data.txt", "data.csv.gz", "data.dat.bz2", "data.tsv.xz"])
@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ", "])
@pytest.mark.parametrize("header", ["a b label", "a,b,label", "seed 3 rate 0.1\na, b, label"])
def test_what_savetxt_writes(tmp_path, name, delimiter, header):
    table = np.c_[FEATURES, [1, -1, 1]]
    np.savetxt(tmp_path / name, table, delimiter=delimiter, header=header, footer="3 rows in all")
    data = eq.read_dataset(tmp_path / name, encoding="angle")
    assert (data.features.tolist(), data.feature_names) == (FEATURES, ("a", "b"))
    assert (data.labels.tolist(), data.class_names) == ([1, 0, 1], ("-1", "1"))


R_TABLE = '"a" "b" "label"\n"7" 0.5 -1.25 "oak"\n"1" 2 0.125 "elm"\n"3" 1.5 0.3 "oak"\n'
INDEXED = {
    "write.table": R_TABLE,
    "write.table, tabs": R_TABLE.replace(" ", "\t"),
    "write.table, commas": R_TABLE.replace(" ", ","),
    "write.table, unquoted": R_TABLE.replace('"', ""),
    "write.table, decimal commas": R_TABLE.replace(".", ","),
    "write.table, names": R_TABLE.replace('"7"', '"Mazda, RX4"'),
    "write.table, titled": "The label of each of the trees that we measured\n" + R_TABLE,
    "write.csv": '"",' + R_TABLE.replace(" ", ","),
    "to_string": FRAME.to_string(),
    "spaces": FRAME.to_csv(sep=" "),
    "words": with_first_column(None, ["x", "y", "z"]),
    "dates": with_first_column(None, pd.date_range("2020", periods=3)),
    "concatenated": with_first_column(None, [0, 1, 0]),
    "two levels": FRAME.set_axis(pd.MultiIndex.from_arrays([[0, 0, 1], list("xyx")])).to_csv(),
    "reset twice": FRAME.reset_index().reset_index().to_csv(),
    "saved twice": FRAME.assign(**{"Unnamed: 0.1": [0, 1, 0], "Unnamed: 0": [4, 5, 6]}).to_csv(),
    "as floats": with_first_column("Unnamed: 0", [0.0, 1.0, 2.0]),
    **{n: with_first_column(n) for n in ["Unnamed: 0", "...1", "Row.names", "__index_level_0__"]},
}


@pytest.mark.parametrize("text", INDEXED.values(), ids=INDEXED)
def test_an_index_that_a_program_wrote_is_left_out(write, text):
    assert_clean(eq.read_dataset(write(text), encoding="angle"))
    states = eq.read_inputs(write(text), encoding="angle", columns=["b", "a"])
    np.testing.assert_array_equal(states, eq.angle_encode(np.fliplr(FEATURES)))


@pytest.mark.parametrize("name", ["X", "V1", "Column1", "#", "No.", "ID", "Row", "sample_id"])
def test_a_likely_index_is_left_out_with_a_warning_unless_it_is_asked_for(write, name):
    path = write(with_first_column(name))
    with pytest.warns(UserWarning, match=f"row index: column '{name}'") as caught:
        assert_clean(eq.read_dataset(path, encoding="angle"))
    assert caught[0].filename == __file__
    asked = eq.read_dataset(path, encoding="angle", columns=["a", name])
    assert asked.features.tolist() == [[0.5, 1], [2, 2], [1.5, 3]]


@pytest.mark.parametrize(
    "text",
    [
        "index,b,label\n1.33,1,x\n1.5,2,y\n",
        "X,Y,label\n1,5,x\n2,3,y\n",
        "V1,V2,label\n1,5,x\n2,3,y\n",
        "row,column,label\n1,5,x\n1,3,y\n",
        "Unnamed: 0,b,label\n0.5,5,x\n1,3,y\n",
    ],
)
def test_a_feature_is_not_taken_for_an_index(write, text):
    assert eq.read_dataset(write(text), encoding="angle").qubits == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,label\n1,5,x\n1,25,y\n", "one cell more"),
        ("a,label\n0.5,1,x\n0.7,2,y\n", "one cell more"),
        (",a,label\n0.5,1,x\n0.7,2,y\n", "Line 2: .*no name"),
    ],
)
def test_an_unnamed_feature_is_not_dropped(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        eq.read_dataset(write(text), encoding="angle")


@pytest.mark.parametrize("header", ["a,b,kind", "a,b,label", "0,1,label", "Trees\na,b,class"])
def test_a_first_row_of_the_class_target_is_a_sample(write, header):
    path = write(f"{header}\n0.5,-1.25,target\n2,0.125,decoy\n1.5,0.3,decoy\n")
    label, columns = header.split(",")[-1], header.split("\n")[-1].split(",")[:2]
    data = eq.read_dataset(path, label="kind" if label == "kind" else None, encoding="angle")
    assert (data.features.tolist(), data.labels.tolist()) == (FEATURES, [1, 0, 0])
    states = eq.read_inputs(path, encoding="angle", columns=columns)
    np.testing.assert_array_equal(states, data.states)


def test_a_sample_is_not_taken_for_the_header_in_silence(write):
    rows = "0.5,2,target\n2,1,decoy\n"
    with pytest.raises(ValueError, match="header on line 1 has 'a', 'b', 'kind'"):
        eq.read_dataset(write("a,b,kind\n" + rows), encoding="angle")
    with pytest.warns(UserWarning, match="Line 1 holds numbers, but is read as the header"):
        eq.read_dataset(write(rows), encoding="angle")


def test_a_label_may_start_like_a_comment(write):
    data = eq.read_dataset(write("label,a\n# 1,0.5\n# a note\n#2,1\n"), encoding="angle")
    assert data.class_names == ("# 1", "#2")


@pytest.mark.parametrize("encoding", [None, "angle", "graph"])
@pytest.mark.parametrize(
    ("name", "way_out"),
    [
        ("a.xlsx", "spreadsheet.*CSV"),
        ("a.ODS", "spreadsheet.*CSV"),
        ("a.npy", "np.savez"),
        ("a.parquet", "to_csv"),
        ("a.rds", "write.csv"),
        ("a.graphml", "from_graphs"),
        ("a.csv.zip", "Unpack"),
        ("a.npz.gz", "Unpack"),
    ],
)
def test_another_kind_of_file_is_refused_by_name(write, name, way_out, encoding):
    with pytest.raises(ValueError, match=f"{name}: This .* file is .*{way_out}"):
        eq.read_dataset(write(b"PK\3\4\0\x93", name), encoding=encoding)


@pytest.mark.parametrize("encoding", [None, "angle", "graph"])
@pytest.mark.parametrize("name", ["a.xyz", "a.sdf.gz", "a.SMI"])
def test_molecules_are_not_supported(write, name, encoding):
    with pytest.raises(ValueError, match="XYZ, SDF or SMILES are not supported"):
        eq.read_dataset(write("CC 1\nCO 0\n", name), encoding=encoding)
    with pytest.raises(ValueError, match="SMILES are not supported"):
        eq.read_dataset(write("SMILES,label\nCC,1\nCO,0\n"), encoding="angle")


def test_text_is_read_under_any_ending(write):
    assert_clean(eq.read_dataset(write(CLEAN, "data.xls"), encoding="angle"))


@pytest.mark.parametrize("packed", [CLEAN, gzip.compress(CLEAN.encode(), mtime=0)[:-9]])
def test_a_damaged_gzip_file_is_refused(write, packed):
    with pytest.raises(ValueError, match="damaged"):
        eq.read_dataset(write(packed, "data.csv.gz"), encoding="angle")


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_limit_is_on_the_unpacked_text_and_takes_no_memory(write):
    path = write(gzip.compress(b"0,1\n" * 2**18) * 257, "data.csv.gz")

    def read():
        with pytest.raises(eq.TooLargeError, match="256 MiB"):
            eq.read_dataset(path, encoding="angle")

    assert peak_bytes(read) < 2**22


@pytest.mark.parametrize(("name", "pack"), [("a.csv", bytes), ("a.csv.gz", gzip.compress)])
def test_a_table_is_read_up_to_the_last_byte_of_the_limit(write, monkeypatch, name, pack):
    monkeypatch.setattr(_text, "_MAX_BYTES", len(CLEAN))
    assert_clean(eq.read_dataset(write(pack(CLEAN.encode()), name), encoding="angle"))
    with pytest.raises(eq.TooLargeError):
        eq.read_dataset(write(pack(CLEAN.encode() + b"\n"), name), encoding="angle")


def test_cells_are_not_kept_as_python_strings(write, monkeypatch):
    monkeypatch.setattr(_cells, "_BLOCK", 2**13)
    features = np.random.default_rng(0).random((2000, 32)).round(6)
    path = write(pd.DataFrame(features).add_prefix("p").to_csv(index=False))
    states = eq.read_inputs(path, encoding="amplitude")
    assert peak_bytes(lambda: eq.read_inputs(path, encoding="amplitude")) < 9 * features.nbytes
    np.testing.assert_allclose(states, eq.amplitude_encode(features), atol=1e-15)


def test_faults_are_found_across_blocks(write, monkeypatch):
    monkeypatch.setattr(_cells, "_BLOCK", 3)
    with pytest.raises(ValueError, match=r"Line 5: .*'b'.*both points and commas"):
        eq.read_dataset(write(CLEAN + '1,"2,5",oak\n'), encoding="angle")
