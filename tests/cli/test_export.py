import json

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import equiqml as eq
from equiqml.cli._export import export
from tests.channels.sampling import random_states
from tests.circuits.qiskit_oracle import outcome_probabilities


def run(*arguments):
    app = typer.Typer()
    app.command()(export)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def saved(tmp_path):
    eq.save(eq.Model([eq.ChannelLayer(2, 2, seed=0)]), tmp_path / "model.eqm")
    return tmp_path / "model.eqm"


@pytest.mark.parametrize("options", [[], ["--method", "Dynamic"], ["--state"]], ids=str)
def test_standard_output_is_the_models_program(saved, options):
    states = random_states(1, 2)
    probabilities = outcome_probabilities(run(saved, *options), states[0])
    np.testing.assert_allclose(probabilities, eq.load(saved).probabilities(states)[0], atol=1e-10)


def test_a_file_and_a_json_summary(saved):
    out = saved.with_name("model.qasm")
    summary = json.loads(run(saved, "--out", out, "--json"))
    assert out.read_text() == summary["qasm"] == eq.to_openqasm(eq.load(saved))
    assert (summary["input_wires"], summary["output_wires"]) == ([2, 3], [0, 1])
    assert summary["cost"]["cnots"] == out.read_text().count("\ncx ")


def test_a_dry_run_builds_nothing(saved):
    out = saved.with_name("model.qasm")
    with pytest.warns(UserWarning, match="--out has no effect"):
        assert run(saved, "--dry-run", "--out", out).startswith("At most 4 wires")
    assert not out.exists()


def test_only_a_program_is_replaced(saved):
    table, out = saved.with_name("data.csv"), saved.with_name("circuit.txt")
    table.write_text("a,label")
    with pytest.raises(FileExistsError, match=r"data\.csv.*another kind"):
        run(saved, "--out", table)
    assert table.read_text() == "a,label"
    for method, version in [("gates", 2), ("dynamic", 3), ("gates", 2)]:
        run(saved, "--out", out, "--method", method)
        assert f"OPENQASM {version}" in out.read_text()


def test_mistakes_leave_the_model_alone(saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="overwrite the model"):
        run(saved, "--out", saved)
    with pytest.raises(ValueError, match="--method"):
        run(saved, "--method", "unitary")
    assert saved.read_bytes() == before
