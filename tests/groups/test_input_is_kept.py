"""What the user gave decides the group, or they are told that it does not."""

import itertools
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import groups
from groups import Group, automorphism_group, read_group

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def polygon(sides, coupling=lambda r: r**-3):
    angles = 2 * np.pi * np.arange(sides) / sides
    points = np.column_stack([np.cos(angles), np.sin(angles)]) + 3
    graph = nx.empty_graph(sides)
    nx.set_node_attributes(graph, dict(enumerate(points)), "xy")
    for a, b in itertools.combinations(range(sides), 2):
        graph.add_edge(a, b, J=coupling(np.linalg.norm(points[a] - points[b])))
    return graph


@pytest.mark.parametrize("sides", [5, 6, 24])
@pytest.mark.parametrize(
    "coupling",
    [
        lambda r: r**-3,
        lambda r: 1e-30 / r**6,
        lambda r: 1e12 * r,
        lambda r: np.float32(r) ** -3,
        lambda r: np.exp(1j * r),
        lambda r: (r, 1, r**2),
        lambda r: np.array([[r, 0], [0, -r]]),
        lambda r: r - 1,
        lambda r: f"{r:.3f}",
    ],
)
def test_rounding_error_does_not_break_a_symmetry(sides, coupling):
    assert automorphism_group(polygon(sides, coupling), weight="J").order == 2 * sides


@pytest.mark.parametrize("pair", [(1, 1.001), (10**15, 10**15 + 1), (1e-12, 2e-12), (1, None)])
def test_different_weights_stay_different(pair):
    graph = nx.Graph([(0, 1, {"J": pair[0]}), (1, 2, {"J": pair[1]})])
    assert automorphism_group(graph, weight="J").order == 1


def test_nearly_equal_weights_are_warned_of():
    graph = nx.Graph([(0, 1, {"J": 1.0}), (1, 2, {"J": 1.0000001})])
    with pytest.warns(UserWarning, match="would be larger"):
        assert automorphism_group(graph, weight="J").order == 1


@pytest.mark.parametrize("argument", ["weight", "node_weight"])
def test_attribute_that_nothing_has_is_refused(argument):
    with pytest.raises(ValueError, match=r"'j', but no .* have '(J|xy)'"):
        automorphism_group(polygon(4), **{argument: "j"})


def test_attributes_are_used_or_warned_of():
    graph = polygon(4)
    with pytest.warns(UserWarning, match="edge attribute 'J'") as caught:
        assert automorphism_group(graph).order == 24
    assert caught[0].filename == __file__
    assert automorphism_group(graph, weight=[]).order == 24
    nx.set_node_attributes(graph, {0: 0.3, 1: 1, 2: 0.1 + 0.2, 3: 1.0}, "h")
    with pytest.warns(UserWarning, match="node attribute 'h'"):
        assert automorphism_group(graph, weight="J").order == 8
    assert automorphism_group(graph, weight="J", node_weight="h").order == 4
    graph.edges[0, 1]["K"] = 1
    assert automorphism_group(graph, weight=["J", "K"], node_weight=[]).order == 2


def test_harmless_attributes_pass_quietly():
    ring = nx.cycle_graph(5)
    nx.set_edge_attributes(ring, 1.0, "weight")
    graphs = [ring, nx.complete_bipartite_graph(2, 2), nx.hexagonal_lattice_graph(1, 1)]
    assert [automorphism_group(graph).order for graph in graphs] == [10, 8, 12]


def test_numbered_nodes_out_of_order():
    with pytest.warns(UserWarning, match="order of `graph.nodes`"):
        assert automorphism_group(nx.Graph([(0, 2), (1, 2)])) == Group([[2, 1, 0]])
    assert automorphism_group(nx.Graph([(2, 1), (1, 0)])) == Group([[2, 1, 0]])


FROM_ONE = "(1,2)(3,5)(4,6), (1,3)(2,4)(5,6)"


@pytest.mark.parametrize("text", [FROM_ONE, '{"generators": ["(1 2)", "(5 6)"]}', '["(2 6)"]'])
def test_cycles_counted_from_one(text):
    with pytest.warns(UserWarning, match="No cycle touches wire 0.*qubits=7"):
        assert read_group(text).qubits == 7
    assert read_group(text, 7).qubits == 7
    with pytest.raises(ValueError, match="Number the wires from 0"):
        read_group(text, 6)


def test_size_settles_where_counting_starts():
    assert read_group("(1 2), XXX").qubits == 3
    assert read_group('{"edges": [[1, 2]]}', 3) == Group([[0, 2, 1]])


def test_operators_counted_from_one():
    qml = pytest.importorskip("pennylane")
    with pytest.warns(UserWarning, match="No operator touches wire 0"):
        Group([qml.SWAP([1, 2])])
    assert Group([qml.SWAP([1, 2])], qubits=3) == Group([[0, 2, 1]])


@pytest.mark.parametrize(
    ("text", "cause"), [("(01)(23), (0 1)", "Put spaces"), ("C2xC2", "same wires")]
)
def test_text_that_says_less_than_it_seems_to(text, cause):
    with pytest.warns(UserWarning, match=cause):
        assert read_group(text).order == 2


def test_generator_in_tiny_units():
    with pytest.warns(UserWarning, match=r"hermitian\[0\]` generates nothing"):
        Group(hermitian=[{"ZZ": 1e-24}])


def test_generator_that_is_also_a_rotation():
    number = groups.u1(3) * Group(["ZZZ"])
    assert number.representation(["Z", np.diag([0, 1])]).qubits == 1
    with pytest.warns(UserWarning, match="g0 is a rotation about g1"):
        number.representation(["I", np.diag([0, 1])])
    spin, axes = groups.su2(4) * Group(["XXXX"]), [{f"{letter}I": 0.5} for letter in "XYZ"]
    assert spin.representation(["XI", *axes]).qubits == 2
    with pytest.warns(UserWarning, match="g0 is a rotation about g1"):
        spin.representation(["XZ", *axes])


def test_sympy_permutations_and_matrices():
    sympy = pytest.importorskip("sympy")
    from sympy.combinatorics import DihedralGroup, Permutation

    theirs = DihedralGroup(5)
    assert Group(theirs.generators) == Group(theirs)
    assert Group(theirs).order == theirs.order()
    assert Group([Permutation(0, 1), Permutation(0, 1, 2)]) == groups.symmetric(3)
    assert Group([Permutation(0, 1)], qubits=3) == Group([[1, 0, 2]])
    pooled = groups.cyclic(4).representation([Permutation(0, 1)])
    assert pooled == groups.cyclic(4).representation([[1, 0]])
    hadamard = sympy.Matrix([[1, 1], [1, -1]]) / sympy.sqrt(2)
    assert Group([hadamard, sympy.diag(1, sympy.I)]).order == 24
    with pytest.raises(TypeError, match="square brackets"):
        Group(Permutation(0, 1))
    with pytest.raises(TypeError, match="must be a permutation"):
        Group([sympy.diag(1, sympy.Symbol("x"))])


def test_exact_numbers():
    turn = [[Fraction(3, 5), Fraction(4, 5)], [Fraction(4, 5), Fraction(-3, 5)]]
    assert Group([turn]) == Group([[[0.6, 0.8], [0.8, -0.6]]])


def test_equal_groups_keep_their_own_names():
    plain = Group([[1, 0]]).natural()
    for name in ("first", "second"):
        rep = Group([[1, 0]], name=name).natural()
        assert groups.decompose(rep).rep.group.name == name
        assert groups.decompose(rep.tensor(rep)).input.rep.group.name == name
        nested = groups.decompose(plain.tensor(plain.tensor(rep)))
        assert nested.output.output.rep.group.name == name


@pytest.mark.parametrize(
    "factors",
    [
        (groups.cyclic(3), groups.cyclic(3)),
        (groups.cyclic(3), groups.symmetric(3)),
        (groups.symmetric(4), groups.dihedral(4)),
        (groups.su2(2), groups.su2(2)),
        (groups.su2(40) * groups.cyclic(40), groups.cyclic(40)),
    ],
)
def test_a_factor_that_adds_nothing_is_warned_of(factors):
    with pytest.warns(groups.SymmetryWarning, match="same wires"):
        factors[0] * factors[1]


@pytest.mark.filterwarnings("error")
def test_a_product_of_different_symmetries_is_not():
    assert (groups.cyclic(4) * groups.Group([[0, 3, 2, 1]]) * groups.Group(["XXXX"])).order == 16
    assert (groups.cyclic(3) * groups.Group(["III"])).order == 3
