import json
import subprocess
import sys

import numpy as np
import pytest

import equiqml as eq
from equiqml.cli import main
from equiqml.compare._tasks import problem_from_files


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status
        output, errors = capsys.readouterr()
        return errors if status else json.loads(output) if "--json" in line else output

    return run


@pytest.fixture
def table(tmp_path):
    features = np.random.default_rng(0).random((200, 3))
    words = np.where(features.sum(axis=1) > 1.5, "high", "low")
    rows = [",".join([*map(str, row), word]) for row, word in zip(features, words, strict=True)]
    (tmp_path / "table.csv").write_text("\n".join(["a,b,c,Level", *rows]))
    return features, words


def test_the_general_model_is_a_fair_rival_on_six_vertices(run, tmp_path):
    result = run("compare --group s6 --samples 1000 --json --out results")
    ours, general = result["equivariant"], result["general"]
    assert (ours["parameters"], general["parameters"]) == (336, 128**2)
    assert ours["certificate"] <= 0.19 < general["certificate"]
    assert ours["test_error"] <= 0.02 < general["test_error"] <= 0.1
    assert result["circuit_error"] < 1e-8
    assert json.loads((tmp_path / "results/comparison.json").read_text()) == result
    assert (tmp_path / "results/comparison.png").read_bytes().startswith(b"\x89PNG")
    assert eq.load("results/general.equiqml").parameter_count == 128**2


def test_training_on_a_vacuous_certificate_is_pointed_out(run):
    line = "compare --group C3 --samples 10 --steps 5"
    assert "can cost accuracy" in " ".join(run(line).split())
    assert "can cost accuracy" not in " ".join(run(f"{line} --objective logistic").split())


def test_a_table_goes_from_compare_to_certify_and_predict(run, table, tmp_path):
    features, words = table
    options = "--label level --encoding ANGLE --steps 200 --test-fraction 0 --out o --json"
    result = run(f"compare table.csv --group S3 {options}")["equivariant"]
    certificate = run("certify o/equivariant.equiqml table.csv --label level --json")
    assert certificate["risk"] == result["certificate"]
    assert "majority vote" in run(
        "certify o/equivariant.equiqml table.csv --label level --shots 99"
    )

    rows = [";".join(str(x).replace(".", ",") for x in row[::-1]) for row in features]
    (tmp_path / "new.csv").write_text("\n".join(["C;B;A", *rows]))
    predicted = run("predict o/equivariant.equiqml new.csv").split()
    assert np.mean(predicted != words) == result["train_error"] < 0.1


def test_a_learned_prior_can_be_certified_again_from_the_saved_samples(run):
    data = eq.datasets.graph_connectivity(3, samples=250, seed=0)
    np.savez("data.npz", states=data.states.astype(np.float32), labels=2 * data.labels - 1)
    np.savez("other.npz", states=eq.datasets.graph_connectivity(3, samples=50, seed=1).states)
    options = "--prior-fraction 0.5 --unlabelled other.npz --steps 100 --out o --json"
    report = run(f"compare data.npz --group C3 {options}")["equivariant"]
    assert (report["samples"], report["holdout"]["samples"]) == (200, 50)
    again = run("certify o/equivariant.equiqml o/training-samples.npz --delta 0.025 --json")
    assert again["risk"] == report["certificates"][0]["risk"]
    assert report["certificates"][1]["form"] == "learned prior, shaped noise"
    assert "very data" in run("certify o/equivariant.equiqml data.npz", status=2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare missing.npz --group S3", "missing.npz"),
        ("compare table.csv", "--group"),
        ("compare table.csv --group S3 --label level", "--encoding"),
        ("compare table.csv --group S4 --label level --encoding angle", "has 3"),
        ("compare table.csv --group S3 --samples 5", "--samples"),
        ("compare --group Q9", "Q9"),
        ("compare --label level", "need DATA"),
        ("compare --task chess", "chess"),
        ("compare --delta 2", "delta"),
        ("compare --steps many", "--steps"),
        ("compare --hidden two", "--hidden"),
        ("compare --colour", "--colour"),
        ("predict table.csv table.csv", "not an equiqml model"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, table, line, cause):
    message = run(line, status=2)
    assert cause in message
    assert len(message.splitlines()) == 1


def test_the_symmetry_experiment_resumes_and_reports_both_findings(run, tmp_path):
    line = "reproduce symmetry --task cluster --qubits 4 --samples 200 --runs 2 --steps 60 --json"
    result = run(line := f"{line} --depth 1")
    assert [row["group"] for row in result["runs"]] == ["trivial", "C4", "D4"] * 2
    assert "did not help" in result["findings"]["cluster"]
    assert len((tmp_path / "symmetry/symmetry.csv").read_text().splitlines()) == 7
    assert run(line) == result
    assert "steps" in run(line.replace("60", "61"), status=2)


def test_the_symmetry_experiment_takes_the_users_data_and_groups(run, table, tmp_path):
    line = "reproduce symmetry table.csv --label level --encoding angle --runs 1 --steps 100"
    result = run(f"{line} --group S3 --depth 1 --depth 2 --samples 160 --json")
    rows = result["layerwise"]
    assert [(row["group"], row["samples"], row["depth"]) for row in rows] == [
        ("S3", 160, 1),
        ("S3", 160, 2),
    ]
    assert all(row["test_error"] < min(0.2, row["equivariant"], row["ptm"]) for row in rows)
    assert len((tmp_path / "symmetry/layerwise.csv").read_text().splitlines()) == 3
    assert "--group" in run(line, status=2)
    assert "at most 160" in run(f"{line} --group S3 --samples 161", status=2)


def test_the_layerwise_certificates_stand_under_the_guarantee(run, tmp_path):
    text = run("compare --group S4 --samples 1000 --steps 300 --hidden 2 --out o")
    lines = text.splitlines()
    assert len(lines) <= 30
    assert lines[2].startswith("Layer-wise certificates")
    assert "as printed" not in text
    assert "as printed" in (tmp_path / "o/comparison.md").read_text()
    result = json.loads((tmp_path / "o/comparison.json").read_text())
    ours, general = (result[side]["layerwise_certificate"] for side in ("equivariant", "general"))
    assert (set(ours), set(general)) == ({"equivariant", "ptm"}, {"ptm"})
    assert {term["layer"] for term in general["ptm"]["terms"]} == {1, 2}
    assert result["equivariant"]["test_error"] < ours["equivariant"]["risk"] < ours["ptm"]["risk"]
    tuned = result["tuned_for_ptm"]["layerwise_certificate"]["ptm"]
    assert ours["equivariant"]["samples_needed"] < tuned["samples_needed"]


def test_importing_and_help_load_nothing_heavy_and_change_no_setting():
    script = """
import sys, groups
assert not {"jax", "pennylane", "equiqml"} & sys.modules.keys()
from equiqml.cli import main
for command in ["", "compare", "certify", "predict", "export", "decompose", "reproduce figure3"]:
    assert main([*command.split(), "--help"]) == 0
assert not {"jax", "pennylane", "matplotlib", "pandas", "numba", "sklearn"} & sys.modules.keys()
import equiqml.compare, jax
assert not jax.config.jax_enable_x64
"""
    assert "compare" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_columns_pick_the_features_in_every_command(run, table, tmp_path):
    features, _ = table
    data = "table.csv --label level"
    run(f"compare {data} --columns c,a --group S2 --encoding angle --steps 2 --out o")
    expected = eq.load("o/general.equiqml").probabilities(eq.angle_encode(features[:, [2, 0]]))
    text = (tmp_path / "table.csv").read_text()
    (tmp_path / "renamed.csv").write_text(text.replace("a,b,c", "x,y,z"))
    renamed = "o/general.equiqml renamed.csv --label level --columns z --columns x --json"
    np.testing.assert_allclose(run(f"predict {renamed}")["probabilities"], expected)
    certificate = run(f"certify o/general.equiqml {data} --columns c,a --json")
    assert run(f"certify o/general.equiqml {data} --json") == certificate
    assert run(f"certify {renamed}")["risk"] == certificate["risk"]
    for columns in ("a,c", "c,a,b"):
        assert "in that order" in run(f"predict o/general.equiqml {data} --columns {columns}", 2)


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(
    ("options", "remark"),
    [
        ("--test-fraction 0.5", "no effect without DATA"),
        ("table.csv --test table.csv --test-fraction 0.5", "no effect with --test"),
        ("table.csv --label level --encoding angle --test-fraction 0.001", "holds out none"),
    ],
)
def test_a_test_fraction_without_effect_is_warned_of(run, table, options, remark):
    assert remark in run(f"compare --group S3 --delta 2 {options}", status=2)


def test_a_numeric_target_goes_from_compare_to_certify_and_predict(run, table):
    data = "table.csv --target c --columns a,b"
    options = "--group S2 --encoding angle --scale 0.5 --steps 20 --test-fraction 0 --out o --json"
    result = run(f"compare {data} {options}")["equivariant"]
    assert run(f"certify o/equivariant.equiqml {data} --json")["risk"] == result["certificate"]
    residuals = run(f"predict o/equivariant.equiqml {data} --json")["predictions"] - table[0][:, 2]
    assert np.minimum(1, (residuals / 0.5) ** 2).mean() == pytest.approx(result["train_error"])


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("shifts", [range(4), [0, 0]])
def test_augmented_coin_flips_get_no_bound_below_a_half(run, shifts):
    rng = np.random.default_rng(0)
    angles, flips = rng.uniform(0, np.pi, (40, 4)), rng.integers(2, size=(40, 1))
    rows = np.vstack([np.hstack([np.roll(angles, k, axis=1), flips]) for k in shifts])
    np.savetxt("coins.csv", rows, "%.17g", ",", header="a,b,c,d,label", comments="")
    result = run("compare coins.csv --group C4 --encoding angle --steps 5 --json")["equivariant"]
    assert result["samples"] + result["holdout"]["samples"] == 40
    assert min(result["compression"]["certificate"], result["compression"]["holdout"]["risk"]) > 0.5


def test_the_split_of_a_file_depends_on_its_data(tmp_path):
    held = []
    for seed in range(2):
        states = eq.angle_encode(np.random.default_rng(seed).random((60, 2)))
        np.savez(tmp_path / "data.npz", states=states, labels=np.arange(60) >= 45)
        test = problem_from_files(tmp_path / "data.npz", "S2").test
        held.append(np.flatnonzero(np.isin(states[:, 0], test.states[:, 0])).tolist())
    assert len(held[0]) == 12
    assert held[0] != held[1]
