import json
import logging

import jax
import numpy as np
import pytest
import typer
from scipy.stats import pearsonr
from typer.testing import CliRunner

import equiqml as eq
from equiqml.cli._reproduce import koopman
from equiqml.papers.koopman import _dense, _reproduce
from equiqml.papers.koopman._mnist import Mnist
from examples import koopman as example


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_command_runs_resumes_and_refuses_other_settings(tmp_path, monkeypatch):
    app = typer.Typer()
    app.command()(koopman)
    options = ["--experiment", "Regression", "--runs", "2", "--json", "--out", str(tmp_path)]
    fresh = CliRunner().invoke(app, options, catch_exceptions=False).stdout
    table = (tmp_path / "regression.csv").read_text()
    summary = json.loads(fresh)["regression"]
    assert (summary["runs"], summary["epochs"], len(table.splitlines())) == (2, 100, 201)
    # The head collapses, which leaves the error of the zero function: the mean of t(x)².
    x = np.linspace(-1, 1, 2001)
    zero_error = np.exp(-2 * (2 * x - 1) ** 2).mean() ** 3
    assert summary["final_scale"]["mean"] < 1e-3
    assert summary["test_error"]["mean"] == pytest.approx(zero_error, rel=0.1)
    rows = np.genfromtxt(tmp_path / "regression.csv", delimiter=",", names=True)[:100]
    for key, column in [("correlation", "gap"), ("test_error_correlation", "test_error")]:
        assert summary[key]["values"][0] == pytest.approx(pearsonr(rows["r"], rows[column])[0])

    monkeypatch.delattr("equiqml.papers.koopman._regression._train")
    assert CliRunner().invoke(app, options, catch_exceptions=False).stdout == fresh
    assert (tmp_path / "regression.csv").read_text() == table
    with pytest.raises(ValueError, match="`epochs` was 100 and is now 7"):
        eq.reproduce_koopman("regression", epochs=7, out=tmp_path)


@pytest.fixture
def trained(monkeypatch, tmp_path):
    """Replaces training by a curve that rises to epoch 50, and lists each run's length."""
    lengths = []

    def train(network, regulariser, mnist, seed, epochs):
        lengths.append(epochs)
        tested = range(epochs // 10, epochs + 1, epochs // 10)
        return [{"epoch": epoch, "test_accuracy": min(epoch, 50) / 60} for epoch in tested]

    monkeypatch.setattr(_reproduce, "train_classifier", train)
    monkeypatch.setattr(_reproduce, "load_mnist", lambda path: Mnist(None, None, "no digits"))
    return lengths


def test_a_curve_that_still_rises_is_pointed_out(trained):
    short, long = (eq.reproduce_koopman("lenet", runs=1, epochs=n) for n in (30, None))
    assert short.to_dict()["lenet"]["levelled_off"] == {"koopman": False, "none": False}
    assert ["not levelled off" in str(results) for results in (short, long)] == [True, False]


def test_the_default_command_keeps_shorter_runs_in_its_folder(trained, tmp_path):
    def run(**options):
        return eq.reproduce_koopman("lenet", runs=1, out=tmp_path, **options).rows

    short, kept = run(epochs=30), (tmp_path / "lenet.jsonl").read_bytes()
    with pytest.warns(UserWarning, match="It is kept.*--experiment lenet --epochs 30"):
        long = run()
    assert (run(), run(epochs=30)) == (long, short)
    assert trained == [30, 30, *[_reproduce._EPOCHS["lenet"]] * 2]
    assert (tmp_path / "lenet.jsonl").read_bytes() == kept


def test_a_folder_holds_one_run_and_loses_no_checkpoint(trained, tmp_path, caplog):
    caplog.set_level(logging.INFO, "equiqml")
    for name in ("dense", "lenet"):
        eq.reproduce_koopman(name, runs=1, out=tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"dense.jsonl", "lenet.jsonl", "lenet.csv", "koopman.png"}
    assert "Removed an earlier run's dense.csv" in caplog.text


@pytest.mark.parametrize("obstacle", ["out", "out/lenet.csv", "out/koopman.png"])
def test_an_unusable_folder_is_refused_before_training(trained, tmp_path, obstacle):
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_text("my data")
    with pytest.raises(OSError, match="Cannot write"):
        eq.reproduce_koopman(["dense", "lenet"], out=tmp_path / "out")
    assert (trained, (tmp_path / obstacle).read_text()) == ([], "my data")


def test_digits_that_are_not_needed_are_warned_of(monkeypatch):
    monkeypatch.setattr(_reproduce, "regression_run", lambda seed, epochs: [])
    with pytest.warns(UserWarning, match="`mnist` has no effect"):
        eq.reproduce_koopman("regression", mnist="digits.npz")


def test_both_classifiers_learn_the_packaged_digits(monkeypatch):
    pytest.importorskip("mlxtend")
    monkeypatch.setattr(_dense, "WIDTHS", (784, 784, 784, 10))
    monkeypatch.setattr("equiqml.papers.koopman._mnist._MAX_TEST_SAMPLES", 300)
    monkeypatch.delitem(_dense.DENSE.regularisers, "none")
    monkeypatch.delitem(_dense.DENSE.regularisers, "2024")
    results = eq.reproduce_koopman(["lenet", "dense"], runs=1, epochs=1)
    summary = results.to_dict()
    assert "mlxtend" in summary["data"] in str(results)
    assert summary["dense"]["test_accuracy"]["koopman"]["mean"] > 0.4
    assert summary["lenet"]["test_accuracy"]["koopman"]["mean"] > 0.4
    assert [len(axes.lines) for axes in results.plot().axes] == [1, 2]


def dense_regulariser_by_svd(name, layers):
    total, reach = 0, 1
    for weight, bias in layers:
        values = np.linalg.svd(weight, compute_uv=False)
        reach = values[0] * reach + abs(bias).max()
        least_slope = (1.1 - 0.81 * reach / np.hypot(0.9 * reach, 0.5)) / 2
        ours = 1 / least_slope + 1 / (1 + values.prod() ** 0.5)
        total += values[0] + (ours if name == "koopman" else 1 / (1 + values**2).prod())
    return 0.01 * total


@pytest.mark.parametrize("name", ["koopman", "2024"])
def test_the_fast_dense_regularisers_match_their_formulas(name):
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=(n + 1, n)) / 2, rng.normal(size=n + 1)) for n in (2, 3)]
    directions = [np.ones(2), np.ones(3)]
    step = jax.tree.map(lambda leaf: 1e-6 * rng.normal(size=leaf.shape), layers)
    with jax.enable_x64(True):
        fast = jax.jit(jax.value_and_grad(_dense.DENSE.regularisers[name], has_aux=True))
        for _ in range(20):
            (value, directions), gradient = jax.device_get(fast(layers, directions))
    slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradient, step)))
    moved = dense_regulariser_by_svd(name, jax.tree.map(np.add, layers, step))
    assert value == pytest.approx(dense_regulariser_by_svd(name, layers), rel=1e-9)
    assert slope == pytest.approx(moved - value, rel=1e-3)


@pytest.mark.parametrize("arguments", [{"experiments": "resnet"}, {"runs": 0}, {"epochs": 0}])
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        eq.reproduce_koopman(**arguments)


def test_the_example(tmp_path):
    plain, regularised, exact, bound = example.main(steps=200, plot=tmp_path / "plot.png")
    assert regularised.sound < plain.sound
    assert 0 < exact < bound
    assert (tmp_path / "plot.png").exists()
