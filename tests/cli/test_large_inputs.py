"""The main job where no state vector is built. No step is taken, so nothing is compiled."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import equiqml as eq
from equiqml.cli import main
from equiqml.compare._models import equivariant_model, general_model, weight_of


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)  # takes seconds

    def run(line, status=0):
        assert main(line.split()) == status
        return " ".join(capsys.readouterr()[bool(status)].split())

    return run


def table(columns):
    def write(rng, labels):
        angles = rng.normal(size=(len(labels), columns)) * (0.3 + labels[:, None])
        header = ",".join([*(f"x{i}" for i in range(columns)), "label"])
        np.savetxt("a.csv", np.c_[angles, labels], "%g", ",", header=header, comments="")
        return "a.csv --encoding angle"

    return write


def graphs(rng, labels):
    shapes = [nx.path_graph, nx.star_graph]
    codes = [nx.to_graph6_bytes(shapes[y](rng.integers(8, 30)), header=False) for y in labels]
    with open("a.g6", "wb") as file:
        file.writelines(b"%s %d\n" % (c.strip(), y) for c, y in zip(codes, labels, strict=True))
    return "a.g6"


def folder(rng, labels):
    parts = [[nx.path_graph, nx.star_graph][y](rng.integers(8, 30)) for y in labels]
    edges = np.array(nx.disjoint_union_all(parts).to_directed().edges)
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    Path("T").mkdir()
    for name, rows in {
        "A": edges + 1,
        "graph_indicator": owners + 1,
        "graph_labels": labels,
    }.items():
        np.savetxt(f"T/T_{name}.txt", rows, "%d", ", ")
    return "T"


def shadows(rng, labels):
    recipes = rng.integers(3, size=(len(labels), 40, 4))
    bits = np.where(recipes == 2, labels[:, None, None], rng.integers(2, size=recipes.shape))
    np.savez("a.npz", bits=bits, recipes=recipes, labels=labels)
    return "a.npz"


@pytest.mark.parametrize(
    ("write", "group", "weights"),
    [
        (table(24), "S24", (None, 2)),
        (table(24), "D24", (2, 2)),
        (folder, "S32", (4, 2)),
        (shadows, "D4", (2, 2)),
    ],
)
def test_files_go_from_compare_to_certify_and_predict(run, tmp_path, write, group, weights):
    labels = np.arange(100) % 2
    file = write(np.random.default_rng(0), labels)
    assert "PauliReadout without a symmetry" in run(
        f"compare {file} --group {group} --steps 0 --out o"
    )
    result = json.loads((tmp_path / "o/comparison.json").read_text())
    assert (result["equivariant"]["max_weight"], result["general"]["max_weight"]) == weights
    picked = result["equivariant"]["compression"]
    assert picked["test_error"] <= 0.1 < picked["certificate"] < 0.5
    if write is shadows:  # Their estimates are no states, which these two rest on.
        assert (picked["layerwise"], picked["device"]) == ({}, None)
        assert "measured already" in run(f"compare {file} --group {group} --shots 9", status=2)
    model = "o/equivariant-compression.equiqml"
    again = json.loads(run(f"certify {model} o/training-samples.npz --json"))
    assert again["certificate"] == picked["certificate"]
    assert (np.array(run(f"predict {model} {file}").split(), int) == labels).mean() >= 0.95


def test_the_size_for_padding_is_never_read_off_the_data(run):
    file = graphs(np.random.default_rng(0), np.arange(20) % 2)
    assert "--pad-to 30" in run(f"compare {file} --group trivial", status=2)
    assert "but `pad_to` is 9" in run(f"compare {file} --group S9", status=2)


@pytest.mark.parametrize(
    ("group", "asked", "samples", "weights"),
    [
        ("S9", None, 2000, (None, None)),
        ("S9", 2, 2000, (2, None)),
        ("S10", None, 2000, (None, 4)),
        ("C20", None, 2000, (3, 3)),
        ("C20", None, 20_000, (3, 2)),
        ("C21", 3, 2000, (3, 3)),
        ("S21", 3, 2000, (3, 3)),
        ("S101", None, 2000, (4, 2)),
        ("S101", None, 20_000, (4, 1)),
    ],
)
def test_the_rival_has_our_weight_where_it_fits(group, asked, samples, weights):
    group = eq.read_group(group)
    data = eq.Dataset.from_features(np.eye(2, group.qubits), [0, 1], encoding="angle")
    ours = equivariant_model(data, group, 0, asked)
    assert (weight_of(ours), weight_of(general_model(data, ours, samples, 0))) == weights
