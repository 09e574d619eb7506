import json

import pytest

import groups
from groups import Group, read_group


@pytest.mark.parametrize(
    ("text", "qubits", "group"),
    [
        ("S6", None, groups.symmetric(6)),
        (" c4 ", 4, groups.cyclic(4)),
        ("D_5", None, groups.dihedral(5)),
        ("a4", None, groups.alternating(4)),
        ("Sn", 3, groups.symmetric(3)),
        ("Z2", 3, Group(["XXX"])),
        ("U(1)", 3, groups.u1(3)),
        ("su2", 2, groups.su2(2)),
        ("SU2 x C4", None, groups.su2(4) * groups.cyclic(4)),
        ("Trivial", 2, Group(["II"])),
        ("XX,zz", None, Group(["XX", "ZZ"])),
        ("[1,0,2], [1,2,0]", None, groups.symmetric(3)),
        ("[[1,0,2], [1,2,0]]", None, groups.symmetric(3)),
        ("1,0,2; 1 2 0", None, groups.symmetric(3)),
        ("(0 1)(2 3), (0 1 2 3)", None, Group([[1, 0, 3, 2], [1, 2, 3, 0]])),
        ("(0,2)", 4, Group([[2, 1, 0, 3]])),
        ("(0 1), XXX", None, Group([[1, 0, 2], "XXX"])),
        ('["XX", "(0 1)"]', None, Group(["XX", [1, 0]])),
    ],
)
def test_text(text, qubits, group):
    assert read_group(text, qubits) == group


@pytest.mark.parametrize(
    ("text", "qubits", "cause"),
    [
        ("S6", 4, "S6 acts on 6 qubits, but the register has 4"),
        ("XX,ZZ", 3, "acts on 2 qubits, but the register has 3"),
        ("(1 2 3 4)", 4, "wire 4, but 4 qubits have wires 0 to 3"),
        ("(0 99999999999)", None, "wire 99999999999"),
        ("(0 1)(1 2)", None, "Wire 1 occurs twice"),
        ("SU2", None, "--qubits"),
        ("S0", None, "at least 1"),
        ("S1000", None, "limit of 256"),
        ("S3*C4", None, "same qubits"),
        ("[1,1,0]", None, "not a permutation"),
        *[(text, None, "is not a group") for text in ["", "Q8", "Z3", "(0 1", "XX,ZQ", "[-1,0]"]],
    ],
)
def test_bad_text(text, qubits, cause):
    with pytest.raises(ValueError, match=cause):
        read_group(text, qubits)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("content", "order", "qubits"),
    [
        ({"generators": ["XXXX", "(0 1 2 3)", [0, 3, 2, 1]], "name": "ring"}, 16, 4),
        ({"Generators": ["(0 1)"], "qubits": 3.0}, 2, 3),
        ([[[[1, 0], [0, 0]], [[0, 0], [0, 1]]], [[0, 1], [1, 0]]], 8, 1),
        ({"hermitian": [{"ZI": 1, "IZ": 1}]}, float("inf"), 2),
        ({"edges": [[0, 1], [1, 2], [2, 3], [3, 0]]}, 8, 4),
        ({"edges": [[2, 1]], "qubits": 5}, 12, 5),
    ],
)
def test_files(tmp_path, encoding, content, order, qubits):
    path = tmp_path / "group.JSON"
    path.write_text(json.dumps(content), encoding=encoding)
    group = read_group(str(path))
    assert (group.order, group.qubits) == (order, qubits)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        ('{"generators": ["XX",]}', "line 1 column"),
        ("3", "object or list"),
        ("{}", "either"),
        ('{"generators": ["XX"], "edges": []}', "either"),
        ('{"generator": ["XX"]}', "'generator' is not one of"),
        ('{"generators": ["XX"], "generators": ["ZZ"]}', "twice"),
        ('{"generators": "XX"}', "must be a list"),
        ('{"generators": [null]}', r"generators\[0\]"),
        ('{"generators": ["XX"], "qubits": 3}', "`qubits` is 3"),
        ('{"edges": [[0, 1], [1, "a"]]}', r"edges\[1\]"),
        ('{"edges": [[0, 3]], "qubits": 3}', "from 0 to 2"),
        ('{"edges": [[1, 2]]}', "wire 0"),
    ],
)
def test_bad_files(tmp_path, content, cause):
    path = tmp_path / "group.json"
    path.write_text(content)
    with pytest.raises(ValueError, match=rf"group\.json: .*{cause}"):
        read_group(path)
