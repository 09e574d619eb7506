"""From a saved plan to OpenQASM, through Qiskit Aer, and back from its counts."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit_aer import AerSimulator
from scipy.stats import binom

import equiqml as eq
from equiqml.cli import main

FIXTURES = Path(__file__).parents[1] / "devices" / "fixtures"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FIXTURES / "collective-plan.equiqml", "plan")
    # The class is the state of the two wires, so the order of the bits matters.
    eq.save(eq.Model([eq.ChannelLayer.from_channel(eq.Channel.from_kraus([np.eye(4)]))]), "model")

    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()[bool(status)]

    return run


def aer_counts(folder, ones):
    """With nothing but the folder: each circuit's counts, with these input qubits set."""
    for entry in json.loads((folder / "rule.json").read_text())["circuits"]:
        program = qasm2.load(folder / entry["program"])
        circuit = QuantumCircuit(*program.qregs, *program.cregs)
        for qubit in ones:
            circuit.x(entry["input_wires"][qubit])
        job = AerSimulator().run(circuit.compose(program), shots=entry["shots"], seed_simulator=0)
        yield job.result().get_counts()


def test_a_devices_counts_are_classified_and_bounded(run):
    assert "(0 CNOT)" in run("export plan --out out")
    empty, full = (list(aer_counts(Path("out"), ones)) for ones in ([], [0, 1, 2]))
    states = [{"label": "empty", "counts": empty}, {"Label": "Full", "Counts": full}] * 10
    states.append({"label": "empty", "counts": full})
    Path("counts.jsonl").write_text("\n".join(map(json.dumps, states)))
    assert run("predict plan counts.jsonl --bit-order qiskit").split()[:2] == ["empty", "full"]
    bound = json.loads(run("certify plan counts.jsonl --bit-order Qiskit --json"))
    assert binom.cdf(1, 21, bound["risk"]) == pytest.approx(0.05)
    assert "--bit-order" in run("predict plan counts.jsonl", 2)


def test_the_stated_bit_order_decides(run):
    run("export plan --out out")
    run("export model --shots 5 --out out")
    names = {path.name for path in Path("out").iterdir()}
    assert names == {"circuit-0.qasm", "rule.json", "exported-plan.equiqml"}
    Path("c.json").write_text(json.dumps([*aer_counts(Path("out"), [0]), {"0x1": 5}]))
    assert run("predict out/exported-plan.equiqml c.json --bit-order qiskit") == "2\n2\n"
    Path("c.json").write_text(json.dumps(list(aer_counts(Path("out"), [0]))))
    assert run("predict model c.json --shots 5 --bit-order pennylane") == "1\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{'00': 5}", "not JSON"),
        ("[]", "must list"),
        ('{"00": 5}\n{"00": 5', "Line 2"),
        ('[{"00": 5}, {"00": 4}]', "State 2: The record of circuit 0 holds 4 shots"),
        ('[{"00": 0.5, "01": 0.5}]', "whole number"),
        ('[{"counts": {"00": 5}, "label": 0}, {"00": 5}]', "State 2: the label is missing"),
        ('[{"counts": {"00": 5}, "label": 4}]', "classes are 0 to 3"),
    ],
)
def test_a_faulty_file_of_counts_is_refused(run, content, message):
    Path("c.json").write_text(content)
    assert message in run("certify model c.json --shots 5 --bit-order qiskit", 2)


def test_a_plan_is_simulated_on_states(run):
    # The plan was trained on |000⟩ and |111⟩, which would earn no credit.
    states = eq.angle_encode([[0.5, 0.1, 0.3], [0.2, 0.7, 0.4], [2.6, 3.0, 2.7]])
    np.savez("fresh.npz", states=states, labels=["empty", "empty", "full"])
    assert run("predict plan fresh.npz").split() == ["empty", "empty", "full"]
    assert "Hold-out bound (3 samples)" in run("certify plan fresh.npz")
    assert "has its circuits" in run("export plan --method dynamic", 2)


@pytest.mark.parametrize(
    ("options", "bound"),
    [("--group S3", "hold-out bound"), ("--group ZZZ --qubits 3", "certificate")],
)
def test_a_comparison_ends_with_its_plan(run, options, bound):
    text = run(f"compare {options} --samples 60 --steps 2 --shots 50 --out d")
    ending, plan = " ".join(text.split("\n\n")[-1].split()), eq.load("d/plan.equiqml")
    assert ending.startswith("Plan for a device")
    assert f"({plan.cost.cnots} CNOT)" in ending
    assert f"by its {bound}" in ending
    assert (sum(plan.shots), plan.cost.cnots == 0) == (50, bound != "certificate")
    assert len([line for line in text.splitlines() if line]) <= 30
    saved = json.loads(Path("d/comparison.json").read_text())["plan"]
    test = eq.datasets.graph_connectivity(3, samples=2000, seed=1)
    assert (plan.predict(test) != test.labels).mean() <= saved["risk"]
