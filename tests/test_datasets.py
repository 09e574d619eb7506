import functools
import itertools

import networkx as nx
import numpy as np
import pytest

import equiqml as eq

PAULIS = {"X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]], "I": np.eye(2)}
TASKS = {
    "graphs": functools.partial(eq.datasets.graph_connectivity, 5),
    "cluster": functools.partial(eq.datasets.cluster_phases, 4),
    "heisenberg": functools.partial(eq.datasets.heisenberg_dimers, 5),
    "tic-tac-toe": eq.datasets.tic_tac_toe,
    "clouds": functools.partial(eq.datasets.rod_or_disc, 30),
    "lmg": functools.partial(eq.datasets.lmg_phases, 30),
    "ising": functools.partial(eq.datasets.ising_shadows, 3, snapshots=5),
}


def pauli(qubits, letters, *wires):
    placed = {wire % qubits: letter for wire, letter in zip(wires, letters, strict=True)}
    return functools.reduce(np.kron, [PAULIS[placed.get(wire, "I")] for wire in range(qubits)])


def assert_ground_state(state, hamiltonian):
    lowest = np.linalg.eigvalsh(hamiltonian)[0]
    np.testing.assert_allclose(hamiltonian @ state, lowest * state, atol=1e-10)


def graph_of(state, vertices):
    graph = nx.empty_graph(vertices)
    pairs = itertools.combinations(range(vertices), 2)
    graph.add_edges_from((i, j) for i, j in pairs if state[2**i + 2**j] < 0)
    return graph


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_the_seed_fixes_the_sample(task):
    first, again, other = (task(samples=30, seed=seed).digest for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"samples": 0}, "samples"), ({"seed": -1}, "seed"), ({"samples": 10**12}, "would need")],
)
def test_bad_arguments_are_named(task, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        task(**arguments)


@pytest.mark.parametrize(
    ("task", "size", "cause"),
    [
        (eq.datasets.graph_connectivity, 1, "at least 2"),
        (eq.datasets.graph_connectivity, 10**9, "would need"),
        (eq.datasets.cluster_phases, 5, "even"),
        (eq.datasets.cluster_phases, 18, "at most 16"),
        (eq.datasets.heisenberg_dimers, 15, "at most 14"),
    ],
)
def test_sizes_out_of_range_are_refused(task, size, cause):
    with pytest.raises(ValueError, match=cause):
        task(size, samples=1)


@pytest.mark.parametrize("vertices", [2, 6, 12])
def test_connectivity_labels_agree_with_networkx(vertices):
    data = eq.datasets.graph_connectivity(vertices, samples=100, seed=0)
    connected = [nx.is_connected(graph_of(state, vertices)) for state in data.states]
    assert data.labels.tolist() == connected


def test_connectivity_follows_its_distribution():
    data = eq.datasets.graph_connectivity(3, samples=20_000, seed=0)
    edges = (data.states[:, [3, 5, 6]] < 0).sum(axis=1)
    binomial = np.array([0.6**3, 3 * 0.4 * 0.6**2, 3 * 0.4**2 * 0.6, 0.4**3])
    expected = binomial / np.repeat([binomial[:2].sum(), binomial[2:].sum()], 2) / 2
    np.testing.assert_allclose(np.bincount(edges) / len(data), expected, atol=0.012)
    assert abs(np.corrcoef(edges[1:], edges[:-1])[0, 1]) < 0.025


@pytest.mark.parametrize("qubits", [4, 6, 8])
def test_cluster_states_are_ground_states(qubits):
    ring = range(qubits)
    field = sum(pauli(qubits, "Z", i) for i in ring)
    ising = sum(pauli(qubits, "XX", i, i + 1) for i in ring)
    cluster = sum(pauli(qubits, "XZX", i - 1, i, i + 1) for i in ring)
    data = eq.datasets.cluster_phases(qubits, samples=40, seed=0)
    for state, (j1, j2) in zip(data.states, data.features, strict=True):
        assert_ground_state(state, field - j1 * ising - j2 * cluster)


def test_cluster_phases_follow_the_winding_number():
    data = eq.datasets.cluster_phases(4, samples=300, seed=0)
    for (j1, j2), label in zip(data.features, data.labels, strict=True):
        winding = (abs(np.roots([j2, j1, 1])) < 1).sum()
        assert label == [0, 1 if j1 > 0 else 2, 3][winding]


@pytest.mark.parametrize("qubits", [3, 4, 6, 7])
def test_heisenberg_states_are_ground_states(qubits):
    bonds = [sum(pauli(qubits, 2 * p, i, i + 1) for p in "XYZ") for i in range(qubits - 1)]
    data = eq.datasets.heisenberg_dimers(qubits, samples=10, seed=0)
    for state, (delta,), label in zip(data.states, data.features, data.labels, strict=True):
        assert_ground_state(state, sum((1 + (-1) ** i * delta) * b for i, b in enumerate(bonds)))
        assert label == (delta < 0)


def test_an_odd_chain_has_its_spin_in_any_direction():
    states = eq.datasets.heisenberg_dimers(3, samples=2000, seed=0).states
    totals = np.array([sum(pauli(3, p, i) for i in range(3)) for p in "XYZ"])
    axes = np.einsum("ni,pij,nj->np", states.conj(), totals, states).real
    np.testing.assert_allclose(axes.mean(axis=0), 0, atol=0.05)
    np.testing.assert_allclose(np.cov(axes.T), np.eye(3) / 3, atol=0.03)


def winner(board):
    grid = np.reshape(board, (3, 3))
    sums = [*grid.sum(axis=0), *grid.sum(axis=1), grid.trace(), grid[::-1].trace()]
    return 1 if 3 in sums else 2 if -3 in sums else 0


def test_tic_tac_toe_positions_arise_in_play():
    winners, frontier = {}, {(0,) * 9}
    for mark in [1, -1] * 5:
        winners |= {board: winner(board) for board in frontier}
        running = [board for board in frontier if not winners[board]]
        frontier = {(*b[:i], mark, *b[i + 1 :]) for b in running for i in range(9) if not b[i]}
    assert len(winners) == 5478
    data = eq.datasets.tic_tac_toe(samples=3000, seed=0)
    boards = np.rint(data.features * 3 / (2 * np.pi))
    assert [winners[tuple(board)] for board in boards] == data.labels.tolist()
    np.testing.assert_allclose(np.bincount(data.labels) / len(data), 1 / 3, atol=0.03)


def test_the_tic_tac_toe_group_turns_and_flips_the_board():
    board = np.arange(9.0).reshape(3, 3)
    images = [np.rot90(side, turns).ravel() for side in (board, board.T) for turns in range(4)]
    orbit = eq.angle_encode(images)
    group = eq.datasets.tic_tac_toe_group()
    twirled = group.natural().twirl(np.outer(orbit[0], orbit[0]))
    np.testing.assert_allclose(twirled, orbit.T @ orbit / 8, atol=1e-12)


def test_large_graphs_need_an_edge_probability_that_gives_both_classes(monkeypatch):
    data = eq.datasets.graph_connectivity(70, samples=20, edge_probability=0.06)
    connected = [nx.is_connected(nx.Graph(matrix)) for matrix in data.inputs.adjacency]
    assert data.labels.tolist() == connected
    monkeypatch.setattr("equiqml.datasets._connectivity._PATIENCE", 1)
    with pytest.raises(ValueError, match=r"Hardly any graph .* is disconnected .* Try 0\.092"):
        eq.datasets.graph_connectivity(40, samples=20)


def test_clouds_are_centred_rods_and_discs():
    data = eq.datasets.rod_or_disc(200, samples=40, tilt=0)
    np.testing.assert_allclose(data.inputs.bloch.mean(axis=1), 0, atol=0.1)
    assert ((data.inputs.bloch[..., 2] ** 2).mean(axis=1) < 1 / 3).tolist() == data.labels.tolist()


@pytest.mark.parametrize("qubits", [4, 5])
def test_lmg_states_are_the_lowest_of_even_parity(qubits):
    data = eq.datasets.lmg_phases(qubits, samples=8)
    jx, jy, jz = (sum(pauli(qubits, a, wire) for wire in range(qubits)) / 2 for a in "XYZ")
    odd = np.diag(np.bitwise_count(np.arange(2**qubits)) % 2)
    for state, (h, gamma) in zip(data.states, data.features, strict=True):
        assert_ground_state(state, 99 * odd - 2 / qubits * (jx @ jx + gamma * jy @ jy) - 2 * h * jz)
    assert data.labels.tolist() == (data.features[:, 0] > 1).tolist()


def test_ising_shadows_estimate_the_ground_state():
    data = eq.datasets.ising_shadows(5, samples=3, snapshots=40_000)
    pairs = list(itertools.product((1, 2, 3), repeat=2))
    estimates = data.inputs.pauli_expectations([[0, 4]] * 9, pairs)
    for estimate, (h,) in zip(estimates, data.features, strict=True):
        terms = (pauli(5, "ZZ", wire, wire + 1) + h * pauli(5, "X", wire) for wire in range(5))
        ground = np.linalg.eigh(-sum(terms))[1][:, 0]
        exact = [ground @ pauli(5, "IXYZ"[a] + "IXYZ"[b], 0, 4) @ ground for a, b in pairs]
        np.testing.assert_allclose(estimate, np.real(exact), atol=4 * 3 / 200)
