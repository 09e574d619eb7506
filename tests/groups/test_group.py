import itertools
import math
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from scipy.stats import unitary_group

import groups
from groups import Group

X, Z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])
H, S, T = (X + Z) / math.sqrt(2), np.diag([1, 1j]), np.diag([1, np.exp(0.25j * np.pi)])
I2, CNOT = np.eye(2), np.eye(4)[[0, 1, 3, 2]]


def hidden(matrices):
    """The same group in a random basis, where it has no structure to exploit."""
    basis = unitary_group.rvs(len(matrices[0]), random_state=0)
    return [basis @ matrix @ basis.conj().T for matrix in matrices]


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 6, 7, 20])
def test_orders_of_the_families(n):
    assert groups.cyclic(n).order == n
    assert groups.dihedral(n).order == (2 * n if n > 2 else n)
    assert groups.symmetric(n).order == math.factorial(n)
    assert groups.alternating(n).order == max(1, math.factorial(n) // 2)
    assert groups.u1(n).order == groups.su2(n).order == math.inf


@pytest.mark.parametrize("seed", range(20))
def test_order_agrees_with_listing_the_group(seed):
    random = np.random.default_rng(seed)
    generators = [random.permutation(6) for _ in range(random.integers(1, 4))]
    elements = {tuple(range(6))}
    while new := {tuple(g[list(e)]) for g in generators for e in elements} - elements:
        elements |= new
    assert Group(generators).order == len(elements)


@pytest.mark.parametrize(
    ("generators", "order"),
    [
        ([1j * X, 1j * Z], 4),
        ([np.kron(1j * X, I2), np.kron(1j * Z, I2)], 4),
        ([H, S], 24),
        ([H.astype(np.complex64), S.astype(np.complex64)], 24),
        ([T], 8),
        ([np.array([[0.5, -(0.75**0.5)], [0.75**0.5, 0.5]], dtype=np.float32)], 3),
        ([np.exp(1j) * I2], 1),
        ([np.kron(H, I2), np.kron(S, I2), CNOT, [1, 0]], 11520),
        ([np.kron(H, np.eye(4)), np.kron(S, np.eye(4)), np.kron(CNOT, I2), [1, 2, 0]], 92897280),
        (["XIIIIIIIII", [1, 0, *range(2, 10)], [*range(1, 10), 0]], 2**10 * math.factorial(10)),
        ([np.eye(8)[[1, 0, 2, 3, 4, 5, 6, 7]], np.roll(np.eye(8), 1, 0)], 40320),
        (hidden(groups.symmetric(5).natural().matrices), 120),
        (hidden(groups.dihedral(7).natural().matrices), 14),
        ([np.diag([1] * 127 + [-1]), [*range(1, 7), 0]], 14),
    ],
)
def test_order_counts_up_to_phases(generators, order):
    assert Group(generators).order == order


@pytest.mark.parametrize("generators", [[H, T], [np.diag([1, 1, 1, np.exp(1j)])]])
def test_infinite_group_has_no_order_but_decomposes(generators):
    group = Group(generators)
    with pytest.raises(groups.TooLargeError, match="infinite group"):
        _ = group.order
    assert groups.decompose(group.natural()).commutant_dim == (1 if len(generators) == 2 else 10)
    assert "unknown order" in group._repr_html_()
    with pytest.raises(ValueError, match="cannot be checked"):
        group.representation(["X"] * len(generators))


def test_permutation_sends_wire_i_to_p_of_i():
    (matrix,) = Group([[1, 2, 0]]).natural().matrices
    assert matrix[0b010, 0b100] == matrix[0b101, 0b011] == 1


def test_first_letter_is_wire_zero():
    (matrix,) = Group(["-xy"]).natural().matrices
    np.testing.assert_array_equal(matrix, -np.kron(X, 1j * X @ Z))


@pytest.mark.parametrize("seed", range(5))
def test_a_matrix_of_one_qubit_gates_and_a_move_comes_back(seed):
    a, b, c = unitary_group.rvs(2, size=3, random_state=seed)
    matrix = Group([[2, 0, 1]]).natural().matrices[0] @ np.kron(np.kron(a, b), c)
    group = Group([matrix])
    assert group.name == "⟨one-qubit gates then (0 2 1)⟩"
    np.testing.assert_allclose(group.natural().matrices[0], matrix, atol=1e-13)
    np.testing.assert_allclose(group.natural()._unitaries[0].apply(np.eye(8)), matrix, atol=1e-13)


def test_pennylane_operators_share_one_register():
    qml = pytest.importorskip("pennylane")
    gates = [
        qml.CNOT([2, 0]),
        qml.SWAP([1, 2]),
        qml.X(3) @ qml.Z(1),
        qml.Permute([2, 0, 1], wires=[0, 1, 2]),
        qml.RY(0.3, 1),
        qml.adjoint(qml.S(0)),
        qml.Identity(),
        qml.GlobalPhase(0.3),
    ]
    for qubits, group in [(4, Group(gates)), (5, Group(gates, qubits=5))]:
        for gate, matrix in zip(gates, group.natural().matrices, strict=True):
            np.testing.assert_allclose(matrix, qml.matrix(gate, range(qubits)), atol=1e-13)
    assert Group([qml.X(0), "IZI", [1, 2, 0]]).order == 192
    assert Group([qml.SWAP([0, 1]), [1, 2, 3, 0]]) == groups.symmetric(4)
    assert Group([qml.prod(*map(qml.X, range(12)))]) == Group(["X" * 12])
    assert Group([qml.Permute([19, *range(19)], range(20))]) == groups.cyclic(20)
    spin = Group(hermitian=[sum(p(w) for w in range(3)) for p in (qml.X, qml.Y, qml.Z)])
    assert groups.decompose(spin.natural()).dims == (2, 4)
    with pytest.raises(ValueError, match="wire 'a'"):
        Group([qml.X("a")])
    with pytest.raises(ValueError, match="not unitary"):
        Group([qml.X(0) + qml.Z(0)])
    with pytest.raises(TypeError, match="gate or an observable"):
        Group([qml.BitFlip(0.1, 0)])


@pytest.mark.parametrize(
    ("generators", "cause"),
    [
        ([], "empty"),
        ("XX", "square brackets"),
        ([1, 0], "square brackets"),
        (3, "must be a list"),
        ([None], "must be a permutation"),
        ([{"X": 1}], "must be a permutation"),
        ([[]], "not a permutation"),
        ([[0, 0, 1]], "not a permutation"),
        ([[1, 2, 3]], "not a permutation"),
        ([[0.5, 1]], "not a permutation"),
        (X.astype(complex), "not a permutation"),
        (["XQ"], "not a Pauli string"),
        ([""], "not a Pauli string"),
        (["XX", [1, 2, 0]], "same register"),
        ([2 * I2], "not unitary"),
        ([0 * I2], "not unitary"),
        ([H.round(3)], "full precision"),
        ([np.eye(3)], "side 3"),
        ([np.eye(1)], "side 1"),
        ([np.ones((2, 4))], "square"),
        ([[[1, 0], [0]]], "different lengths"),
        ([np.diag([1, np.nan])], "NaN"),
        (["X" * 257], "limit of 256"),
    ],
)
def test_bad_generators_are_refused(generators, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Group(generators)


@pytest.mark.parametrize("family", [groups.cyclic, groups.alternating, groups.u1])
@pytest.mark.parametrize("n", [0, -1, 2.5, "3", True, 10**9])
def test_bad_sizes_are_refused(family, n):
    with pytest.raises((TypeError, ValueError), match="`n`"):
        family(n)


def test_groups_are_immutable_values():
    matrix = CNOT.copy()
    group = Group([matrix])
    matrix[:] = 0
    assert group == Group([CNOT]) == pickle.loads(pickle.dumps(group)) != Group(["XX"])
    assert len({groups.symmetric(3), Group([[1, 0, 2], [1, 2, 0]]), groups.cyclic(3)}) == 2
    assert Group([np.kron(X, Z)]) == Group(["XZ"])
    with pytest.raises(AttributeError, match="immutable"):
        group.name = "other"


def test_names_are_escaped_in_notebooks():
    group = Group(["XX"], name="<b>")
    for shown in (group, group.natural(), groups.decompose(group.natural())):
        assert "&lt;b&gt;" in shown._repr_html_()
        assert "<b>" in repr(shown)


@pytest.mark.parametrize(
    ("graph", "order"),
    [
        (nx.empty_graph(1), 1),
        (nx.empty_graph(14), math.factorial(14)),
        (nx.complete_graph(14), math.factorial(14)),
        (nx.petersen_graph(), 120),
        (nx.hypercube_graph(4), 384),
        (nx.frucht_graph(), 1),
        (nx.paley_graph(13).to_undirected(), 78),
        (nx.disjoint_union_all([nx.cycle_graph(n) for n in (3, 3, 6)]), 72 * 12),
        (nx.cycle_graph(5, nx.DiGraph), 5),
        (nx.Graph([(0, 1), (1, 2), (0, 0)]), 1),
        (nx.MultiGraph([(0, 1), (0, 1), (1, 2), (2, 0)]), 2),
    ],
)
@pytest.mark.filterwarnings("ignore:Wires follow the order")
def test_automorphism_orders(graph, order):
    assert groups.automorphism_group(graph).order == order


def test_automorphisms_agree_with_networkx_on_small_graphs():
    for graph in itertools.islice(nx.graph_atlas_g(), 1, 1253, 9):
        count = sum(1 for _ in nx.isomorphism.GraphMatcher(graph, graph).isomorphisms_iter())
        assert groups.automorphism_group(graph).order == count


def test_wires_follow_the_order_of_the_nodes():
    graph = nx.Graph([("hub", "b"), ("hub", "a")])
    assert groups.automorphism_group(graph) == Group([[0, 2, 1]])
    graph.edges["hub", "a"]["coupling"] = 2
    assert groups.automorphism_group(graph, weight="coupling").order == 1
    with pytest.raises(TypeError, match="networkx graph"):
        groups.automorphism_group([(0, 1)])
    with pytest.raises(ValueError, match="no nodes"):
        groups.automorphism_group(nx.Graph())


def test_groups_stands_alone():
    code = (
        "import sys, groups; groups.decompose(groups.Group(['XX', [1, 0]]).natural());"
        "assert not {'jax', 'pennylane', 'escnn', 'sympy', 'equiqml'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_wire_labels_may_be_arrays_with_no_axes():
    qml = pytest.importorskip("pennylane")
    wires = qml.numpy.arange(3, requires_grad=False)
    assert Group([qml.SWAP([wires[0], wires[2]])]) == Group([[2, 1, 0]])


def test_a_group_of_matrices_is_titled_by_its_order():
    assert Group([H, S]).title == "a group of order 24"
    assert (Group([H]) * Group([S])).title == "a group of order 24"
    assert Group([H, S], name="Clifford gates").title == "Clifford gates"
    assert Group(["XX"]).title == "⟨XX⟩"
