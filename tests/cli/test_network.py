import json

import numpy as np

import equiqml as eq
from equiqml.cli import main


def test_compare_trains_a_network_that_predicts_at_another_length(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    labels = np.arange(30) % 2
    angles = rng.uniform(0, 1, (30, 15)) + 2 * labels[:, None]
    header = ",".join([*(f"x{site}" for site in range(15)), "label"])
    rows = np.column_stack([angles, labels])
    np.savetxt("chains.csv", rows, "%g", ",", header=header, comments="")
    command = "compare chains.csv --encoding angle --network --steps 3 --json --out out --group"
    assert main([*command.split(), "C15"]) == 2
    assert "moves no wire" in capsys.readouterr().err
    assert main([*command.split(), "U1"]) == 0
    result = json.loads(capsys.readouterr().out)
    for side, cell in (("equivariant", eq.u1(3)), ("general", eq.Group(["III"]))):
        assert result[side]["parameters"] == eq.equivariant_qcnn(cell).parameter_count
    assert set(result["equivariant"]["layerwise_certificate"]) == {"equivariant", "ptm"}
    longer = eq.angle_encode(rng.uniform(0, 1, (3, 18)))
    assert eq.load("out/equivariant.equiqml").predict(longer).shape == (3,)
