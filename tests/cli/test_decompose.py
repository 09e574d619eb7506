import json

import pytest

from equiqml.cli import main


@pytest.mark.parametrize("group", [["s4"], ["--group", "(0 1), (0 1 2 3)"]])
def test_json(group, capsys):
    assert main(["decompose", *group, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [layer["parameters"] for layer in result["layers"]] == [140, 3876]


def test_text(capsys):
    assert main(["decompose", "SU2", "--qubits", "3", "--images", "SU2", "--qubits-out", "1"]) == 0
    assert "Ξ = 14, against 256" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "one group"),
        (["S3", "--group", "C3"], "one group"),
        (["S6", "--qubits", "4"], "acts on 6 qubits"),
        (["C3", "--images", "X"], "not form a representation"),
        (["missing.json"], "missing.json"),
        (["C30"], "over the limit"),
    ],
)
def test_mistakes_take_one_line(arguments, cause, capsys):
    assert main(["decompose", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
