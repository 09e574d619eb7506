"""Inputs that hold no state vectors, against states built here from their definitions."""

import functools
import itertools
import math
import pickle

import networkx as nx
import numpy as np
import pytest

import equiqml as eq
from equiqml.algebra import Commutant, spin_blocks, spin_features, twirl_states
from equiqml.data import Fingerprints, fresh_rows
from equiqml.data._compact import PAULIS
from equiqml.io import write_dataset
from groups import TooLargeError

N = 3
LABELS = [0, 1, 0]


def kron(factors):
    return functools.reduce(np.kron, factors)


def projectors(vectors):
    return np.array([np.outer(vector, np.conj(vector)) for vector in vectors])


def product_matrix(bloch):
    return kron([(np.eye(2) + np.tensordot(r, PAULIS[1:], 1)) / 2 for r in bloch])


def bits_of(n):
    return np.array(list(itertools.product((0, 1), repeat=n)))


def random_graphs(rng, n, count=N, chance=0.4):
    upper = np.triu(rng.random((count, n, n)) < chance, 1)
    return upper | upper.mT


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def pure(rng, n, shrink=1.0):
    bloch = unit(rng.normal(size=(N, n, 3))) * shrink
    return eq.Dataset.from_bloch(bloch, LABELS), np.array([product_matrix(b) for b in bloch])


def mixed(rng, n):
    return pure(rng, n, np.vstack([np.ones((1, n)), rng.random((N - 1, n))])[..., None])


def angles(rng, n):
    table = rng.uniform(-7, 7, (N, n))
    vectors = [kron([[np.cos(x / 2), np.sin(x / 2)] for x in row]) for row in table]
    return eq.Dataset.from_features(table, LABELS, encoding="angle"), projectors(vectors)


def graphs(rng, n, on_edges=False, on_nodes=False):
    adjacency, edges = random_graphs(rng, n), rng.normal(size=(N, n, n))
    edges = edges + edges.mT if on_edges else np.full((N, n, n), np.pi)
    nodes = rng.choice([0, np.pi / 2, 1, 4], (N, n)) if on_nodes else np.full((N, n), np.pi / 2)
    vectors = [
        kron([[np.cos(x / 2), np.sin(x / 2)] for x in alpha])
        * np.exp(0.5j * np.einsum("ku,uv,kv->k", bits_of(n), theta, bits_of(n)))
        for theta, alpha in zip(edges * adjacency, nodes, strict=True)
    ]
    given = {"edge_angles": edges if on_edges else None, "node_angles": nodes if on_nodes else None}
    return eq.Dataset.from_graphs(adjacency, LABELS, **given), projectors(vectors)


def weighted(rng, n):
    return graphs(rng, n, True, True)


def labelled(rng, n):
    return graphs(rng, n, False, True)


def dicke(rng, n):
    amplitudes = unit(rng.normal(size=(N, 2 * n + 2)).view(complex))
    basis = unit(1.0 * (bits_of(n).sum(axis=1) == np.arange(n + 1)[:, None]))
    return eq.Dataset.from_dicke(amplitudes, LABELS), projectors(amplitudes @ basis)


def mps(rng, n):
    chains, vectors = [], []
    for _ in range(N):
        bonds = [1, *rng.integers(1, 5, n - 1), 1]
        chain = [rng.normal(size=(a, 2, 2 * b)).view(complex) for a, b in itertools.pairwise(bonds)]
        vector = functools.reduce(lambda a, b: np.tensordot(a, b, 1), chain).ravel()
        chains.append([chain[0] / np.linalg.norm(vector), *chain[1:]])
        vectors.append(unit(vector))
    return eq.Dataset.from_mps(chains, LABELS), projectors(vectors)


def shadows(rng, n):
    snapshots = 70 if n < 8 else 3
    bits, recipes = (rng.integers(k, size=(N, snapshots, n)) for k in (2, 3))
    bloch = np.eye(3)[recipes] * 3 * (-1) ** bits[..., None]
    estimates = [np.mean([product_matrix(b) for b in row], axis=0) for row in bloch]
    return eq.Dataset.from_shadows(bits, recipes, LABELS), np.array(estimates)


def dense_vectors(rng, n):
    vectors = unit(rng.normal(size=(N, 2 ** (n + 1))).view(complex))
    return eq.Dataset(vectors, LABELS), projectors(vectors)


def dense_matrices(rng, n):
    matrices = mixed(rng, n)[1]
    return eq.Dataset(matrices, LABELS), matrices


STATES = [pure, mixed, angles, graphs, weighted, labelled, dicke, mps]
KINDS = [*STATES, shadows, dense_vectors, dense_matrices]


@pytest.mark.parametrize("n", [1, 2, 5, 8])
@pytest.mark.parametrize("kind", KINDS)
def test_features_agree_with_the_density_matrices(kind, n):
    rng = np.random.default_rng(n)
    data, matrices = kind(rng, n)
    expected = spin_blocks(spin_features(matrices), n)
    for block, dense in zip(data.inputs.spin_blocks(), expected, strict=True):
        np.testing.assert_allclose(block, dense, atol=1e-11)
    for weight in sorted({1, 2, 3, n} & set(range(n + 1))):
        count = 4 if n == 8 else 60
        wires = np.array([rng.permutation(n)[:weight] for _ in range(count)])
        letters = rng.integers(1, 4, wires.shape)
        strings = np.zeros((count, n), int)
        np.put_along_axis(strings, wires, letters, axis=1)
        values = [np.einsum("ij,nji->n", kron(PAULIS[s]), matrices).real for s in strings]
        found = data.inputs.pauli_expectations(wires, letters)
        np.testing.assert_allclose(found.T, values, atol=1e-11)


@pytest.mark.parametrize("kind", STATES)
def test_states_twirls_and_keys_are_those_of_the_dense_dataset(kind):
    data, matrices = kind(np.random.default_rng(0), 4)
    states = data.states
    np.testing.assert_allclose(
        projectors(states) if states.ndim == 2 else states, matrices, atol=1e-12
    )
    np.testing.assert_allclose(data.inputs.keys(), eq.Dataset(matrices, LABELS).inputs.keys())
    for group in (eq.cyclic(4), eq.symmetric(4)):
        commutant = Commutant.of(eq.decompose(group.natural()))
        twirls = data.inputs.twirled(commutant), twirl_states(commutant, matrices)
        np.testing.assert_allclose(*(twirl.coordinates() for twirl in twirls), atol=1e-12)
    assert pickle.loads(pickle.dumps(data)).inputs[:].keys().tolist() == data.inputs.keys().tolist()
    assert data[[0, 1, 2]].digest == data.digest != data[[2, 1, 0]].digest


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_gives_back_the_same_kind_of_input(kind, tmp_path):
    data = kind(np.random.default_rng(0), 4)[0]
    write_dataset(data, tmp_path / "a.npz")
    read = eq.read_dataset(tmp_path / "a.npz")
    assert (type(read.inputs), read.digest) == (type(data.inputs), data.digest)


def test_the_states_of_an_archive_outrank_a_description_that_differs(tmp_path):
    np.savez(tmp_path / "a.npz", states=np.eye(2), angles=[[1], [2]], labels=[0, 1])
    with pytest.warns(UserWarning, match="without effect: 'angles'"):
        np.testing.assert_array_equal(eq.read_dataset(tmp_path / "a.npz").states, np.eye(2))


def test_encoded_datasets_have_the_digests_of_their_vectors():
    rng = np.random.default_rng(0)
    table, adjacency = rng.uniform(-7, 7, (N, 19)), random_graphs(rng, 19)
    by_angles = eq.Dataset.from_features(table, LABELS, encoding="angle")
    assert by_angles.digest == eq.Dataset(eq.angle_encode(table), LABELS).digest
    by_graphs = eq.Dataset.from_graphs(adjacency, LABELS)
    assert by_graphs.digest == eq.Dataset(eq.graph_encode(adjacency), LABELS).digest


def purities(data):
    """Tr[T(ρ)²] of the first sample, and the same without the irreps' dimensions."""
    n = data.qubits
    squares = [(abs(block[0]) ** 2).sum() for block in data.inputs.spin_blocks()]
    dims = np.diff([0.0] + [math.comb(n, t) for t in range(n // 2 + 1)])
    return np.sum(squares / dims), sum(squares)


def test_reference_values():
    top, singlet = eq.Dataset.from_bloch([[[0, 0, 1], [1, 0, 0]]], [0]).inputs.spin_blocks()
    assert (top[0, 0, 1], singlet[0, 0, 0]) == pytest.approx((2**0.5 / 4, 1 / 4))
    path = eq.Dataset.from_graphs([nx.path_graph(4)], [0])
    assert [np.trace(b[0]) for b in path.inputs.spin_blocks()] == pytest.approx(
        [3 / 8, 3 / 8, 0.25]
    )
    ring = eq.Dataset.from_graphs([nx.cycle_graph(20)], [0])
    assert 2**20 * purities(ring)[0] == pytest.approx(3.137943129923, rel=1e-11)
    fan = eq.Dataset.from_features([np.pi * np.arange(100) / 100], [0], encoding="angle")
    assert purities(fan) == pytest.approx((7.435062345246e-17, 0.072228250410), rel=1e-10, abs=0)


def test_kinds_agree_on_a_large_register():
    """A path's graph state has bond 2, and its 70 wires take two words of bits."""
    n, rng = 70, np.random.default_rng(0)
    site = np.einsum("as,sb->asb", [[1, 1], [1, -1]], np.eye(2)) / 2**0.5
    chain = eq.Dataset.from_mps(
        [[site[:1], *[site] * (n - 2), site.sum(axis=2, keepdims=True)]], [0]
    )
    path = [nx.path_graph(n)]
    plain = eq.Dataset.from_graphs(path, [0])
    turned = eq.Dataset.from_graphs(path, [0], node_angles=[np.full(n, np.pi / 2)])
    wires = np.repeat(np.arange(n - 3), 81)[:, None] + np.arange(4)
    letters = np.tile(list(itertools.product((1, 2, 3), repeat=4)), (n - 3, 1))
    values = plain.inputs.pauli_expectations(wires, letters)
    assert abs(values).sum() > n - 4
    for other in (chain, turned):
        np.testing.assert_allclose(
            other.inputs.pauli_expectations(wires, letters), values, atol=1e-12
        )

    # Aligned qubits are a symmetric state, which a conversion from Pauli orbits would blur.
    ones, theta = np.arange(101), rng.uniform(1, 2)
    roots = np.sqrt([float(math.comb(100, k)) for k in range(101)])
    amplitudes = roots * np.cos(theta / 2) ** (100 - ones) * np.sin(theta / 2) ** ones
    aligned = eq.Dataset.from_features([[theta] * 100], [0], encoding="angle").inputs
    symmetric = eq.Dataset.from_dicke([amplitudes], [0]).inputs
    for block, same in zip(aligned.spin_blocks(), symmetric.spin_blocks(), strict=True):
        np.testing.assert_allclose(block, same, atol=1e-13)


def test_shadows_follow_pennylane():
    import pennylane as qml

    rng = np.random.default_rng(0)
    bits, recipes = rng.integers(2, size=(200, 3)), rng.integers(3, size=(200, 3))
    inputs = eq.Dataset.from_shadows([bits], [recipes], [0]).inputs
    expected = qml.ClassicalShadow(bits, recipes).expval(qml.X(0) @ qml.Y(2))
    assert inputs.pauli_expectations([[2, 0]], [[2, 1]]).item() == pytest.approx(expected)


def test_a_saved_model_warns_of_shadows_of_another_length(tmp_path):
    long, short = (eq.datasets.ising_shadows(3, samples=20, snapshots=s) for s in (30, 3))
    eq.save(eq.pick_to_learn(long, max_weight=1), tmp_path / "m.equiqml")
    with pytest.warns(UserWarning, match="30 snapshots.*these, of 3"):
        eq.load(tmp_path / "m.equiqml").predict(short.inputs)


def test_padding_adds_isolated_vertices_and_attributes_give_angles():
    small, padded = nx.path_graph(3), nx.disjoint_union(nx.path_graph(3), nx.empty_graph(2))
    data = eq.Dataset.from_graphs([small, nx.cycle_graph(5)], [0, 1], pad_to=5)
    assert data.digest == eq.Dataset.from_graphs([padded, nx.cycle_graph(5)], [0, 1]).digest
    nx.set_edge_attributes(small, {(0, 1): 0.5, (1, 2): 2}, "bond")
    nx.set_node_attributes(small, {0: 1, 1: 2, 2: 3}, "atom")
    data = eq.Dataset.from_graphs([small], [0], pad_to=4, edge_angles="bond", node_angles="atom")
    assert data.inputs.edge_angles[0, 1].tolist() == [0.5, 0, 2, 0]
    assert data.inputs.node_angles.tolist() == [[1, 2, 3, np.pi / 2]]


LARGE = {
    "bloch": lambda rng: eq.Dataset.from_bloch(unit(rng.normal(size=(60, 100, 3))), [0, 1] * 30),
    "graphs": lambda rng: eq.Dataset.from_graphs(random_graphs(rng, 100, 60), [0, 1] * 30),
    "weighted": lambda rng: eq.Dataset.from_graphs(
        random_graphs(rng, 100, 60, 0.02), [0, 1] * 30, node_angles=rng.random((60, 100))
    ),
    "mps": lambda rng: eq.Dataset.from_mps(
        unit(rng.normal(size=(60, 100, 2)))[:, :, None, :, None], [0, 1] * 30
    ),
    "dicke": lambda rng: eq.Dataset.from_dicke(unit(rng.normal(size=(60, 101))), [0, 1] * 30),
    "shadows": lambda rng: eq.Dataset.from_shadows(
        *rng.integers(2, size=(2, 60, 9, 100)), [0, 1] * 30
    ),
}


@pytest.mark.parametrize("kind", LARGE)
def test_rows_are_recognised_on_100_qubits_and_states_are_refused(kind):
    first, second = (LARGE[kind](np.random.default_rng(seed)) for seed in (0, 1))

    def recognise(data):
        return Fingerprints.of("training", None, data.inputs)

    assert not fresh_rows(second, [recognise(first)], recognise)[1].any()
    with pytest.raises(ValueError, match="repeats"):
        fresh_rows(first[::-2], [recognise(first)], recognise)
    with pytest.raises(ValueError if kind == "shadows" else TooLargeError, match="PauliReadout"):
        _ = first.states


@pytest.mark.parametrize("kind", LARGE)
def test_models_predict_and_audit_on_100_qubits(kind):
    data, fresh = (LARGE[kind](np.random.default_rng(seed)) for seed in (0, 1))
    rep = eq.dihedral(100).natural()
    model = eq.pick_to_learn(data[:40], rep, max_weight=1, max_picks=4)
    assert (model.predict(fresh) == model.probabilities(fresh).argmax(axis=1)).all()
    assert eq.holdout_bound(model, fresh).samples == 60
    with pytest.raises(ValueError, match="train"):
        eq.holdout_bound(model, data[39:9:-1])


def test_labels_that_contradict_the_symmetry_are_noticed_on_100_qubits():
    clouds = unit(np.random.default_rng(0).normal(size=(30, 100, 3)))
    data = eq.Dataset.from_bloch([*clouds, *np.roll(clouds, 7, axis=1)], [0] * 30 + [1] * 30)
    with pytest.warns(UserWarning, match="contradict the symmetry C100.* 0 and 30"):
        eq.pick_to_learn(data, eq.cyclic(100).natural(), max_weight=1, max_picks=1)


UP, SITE, ZEROS = [[0, 0, 1]], np.array([1, 0]).reshape(1, 2, 1), np.zeros((2, 4, 3))
PATHS = [nx.path_graph(2), nx.path_graph(4)]


@pytest.mark.parametrize(
    ("method", "arguments", "options", "message"),
    [
        ("bloch", [[UP, [[0, 1, 1]]]], {}, "Row 1 of `vectors` has length 1.41421 on wire 0"),
        ("bloch", [[UP, UP + UP]], {}, "Row 1 of `vectors` has shape"),
        ("bloch", [UP + UP], {}, r"shape \(N, n, 3\)"),
        ("dicke", [[[1, 0], [1, 1]]], {}, "Row 1 of `amplitudes` has norm 1.41421"),
        ("graphs", [PATHS], {}, "Row 1 of `graphs` has 4 vertices.*`pad_to`"),
        ("graphs", [PATHS], {"pad_to": 3}, "Row 1 of `graphs` has 4 vertices, but `pad_to` is 3"),
        ("graphs", [PATHS], {"pad_to": 10**6}, "would need"),
        ("graphs", [PATHS], {"pad_to": 4, "edge_angles": "w"}, "Row 0 of `graphs` has None for"),
        ("graphs", [PATHS], {"pad_to": 4, "node_angles": [[1, 2]] * 2}, "Row 1 of `node_angles`"),
        ("graphs", [PATHS[:1] * 2], {"edge_angles": [np.eye(2), np.tri(2)]}, "Row 1.*symmetric"),
        ("mps", [[[SITE], [2 * SITE]]], {}, "Row 1 of `tensors` has norm 2"),
        ("mps", [[[SITE], [SITE, SITE]]], {}, "Row 1 of `tensors` has 2 sites"),
        ("mps", [[[SITE], [np.ones((1, 2, 2))]]], {}, "Row 1 of `tensors` has shape.*wire 0"),
        ("shadows", [ZEROS, ZEROS[:, :3]], {}, r"Row 0 of `recipes` has shape \(3, 3\)"),
        ("shadows", [ZEROS, ZEROS[:1]], {}, "`bits` has 2 rows, but `recipes` has 1"),
        ("shadows", [[ZEROS[0], ZEROS[0] - 1], ZEROS], {}, "Row 1 of `bits` holds -1"),
        ("shadows", [ZEROS, ZEROS + 3], {}, "Row 0 of `recipes` holds 3"),
    ],
)
def test_bad_input_is_refused_with_its_row(method, arguments, options, message):
    with pytest.raises((ValueError, TooLargeError), match=message):
        getattr(eq.Dataset, f"from_{method}")(*arguments, [0, 1], **options)
