import csv
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import equiqml as eq
from equiqml.cli import main
from equiqml.papers.figure3._result import Correlation, _correlation

DYNAMIC = ["reproduce", "figure3", "--architecture", "Dynamic-PQC"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def columns(path):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    return {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}


def test_both_panels_by_default(tmp_path, capsys):
    assert main(["reproduce", "figure3", "--runs", "6"]) == 0
    text = capsys.readouterr().out
    assert "(paper: 0.26)" in text
    assert "(paper: 0.46)" in text
    folder = tmp_path / "figure3" / "published"
    assert {path.stem for path in folder.glob("*.png")} == {"dynamic-pqc", "qcnn", "qcnn-f1"}
    assert columns(folder / "qcnn.csv")["seed"].tolist() == list(range(6))


@pytest.mark.parametrize(("gap", "column"), [("squared", "loss_gap"), ("ZERO-ONE", "error_gap")])
def test_json_gives_the_correlation_of_the_table(gap, column, tmp_path, capsys):
    options = ["--mode", "described", "--runs", "12", "--gap", gap, "--out", "here", "--json"]
    assert main([*DYNAMIC, *options]) == 0
    summary, table = json.loads(capsys.readouterr().out), columns(tmp_path / "here/dynamic-pqc.csv")
    assert summary["pearson_r"] == pytest.approx(
        stats.pearsonr(table["complexity"], table[column])[0]
    )
    low, high = summary["confidence_interval"]
    assert low < summary["pearson_r"] < high
    assert summary["seconds_per_run"] > 0


def test_a_sweep_goes_on_and_gives_the_table_of_any_executor(tmp_path, capsys):
    assert main([*DYNAMIC, "--runs", "3", "--out", "resumed"]) == 0
    assert main([*DYNAMIC, "--runs", "7", "--out", "resumed"]) == 0
    lines = (tmp_path / "resumed/dynamic-pqc.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["index"] for line in lines if '"index"' in line) == [*range(7)]
    with ThreadPoolExecutor(3) as executor:
        eq.reproduce_figure3("dynamic-pqc", runs=7, out="fresh", executor=executor)
    tables = [(tmp_path / name / "dynamic-pqc.csv").read_text() for name in ("resumed", "fresh")]
    assert tables[0] == tables[1]

    assert main([*DYNAMIC, "--runs", "7", "--out", "resumed", "--mode", "described"]) == 2
    assert "other settings" in capsys.readouterr().err


def test_without_the_regulariser_the_same_runs_end_more_complex():
    plain, control = (
        eq.reproduce_figure3("dynamic-pqc", mode="described", runs=4, first_seed=7, regularise=flag)
        for flag in (True, False)
    )
    assert [row["lambda"] for row in control.rows] == [0] * 4
    assert all(
        a["complexity"] < b["complexity"] for a, b in zip(plain.rows, control.rows, strict=True)
    )
    assert "paper" not in str(control)
    with pytest.raises(ValueError, match="Figure F"):
        control.plot(rescaled=True)


def test_the_interval_matches_normal_theory_on_normal_data():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    expected = stats.pearsonr(x, x + noise).confidence_interval()
    assert _correlation(x, x + noise)[1:] == pytest.approx(tuple(expected), abs=0.015)
    assert _correlation(x, 0 * x) == Correlation(None, None, None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--architecture", "cnn"], "`architecture` must be one of"),
        (["--mode", "best"], "`mode` must be one of"),
        (["--gap", "hinge"], "`gap` must be one of"),
        (["--runs", "1"], "`runs`"),
        (["--runs", str(10**9)], "over the limit"),
        (["--first-seed", "-1"], "`first_seed`"),
        (["--first-seed", str(2**32)], "Seeds end at"),
    ],
)
def test_mistakes_take_one_line_and_leave_nothing(options, cause, tmp_path, capsys):
    assert main(["reproduce", "figure3", *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())
