import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

import equiqml as eq


def simulate(circuit):
    return Statevector(circuit.reverse_bits()).data


@given(angles=st.lists(st.floats(-10, 10), min_size=1, max_size=5))
def test_angles_are_ry_rotations(angles):
    circuit = QuantumCircuit(len(angles))
    for wire, angle in enumerate(angles):
        circuit.ry(angle, wire)
    np.testing.assert_allclose(eq.angle_encode([angles])[0], simulate(circuit), atol=1e-14)


@given(vertices=st.integers(1, 7), seed=st.integers(0, 999))
def test_graph_states_are_cz_gates_on_plus(vertices, seed):
    graph = nx.gnp_random_graph(vertices, 0.5, seed=seed)
    circuit = QuantumCircuit(vertices)
    circuit.h(range(vertices))
    for edge in graph.edges:
        circuit.cz(*edge)
    states = eq.graph_encode([graph, nx.to_numpy_array(graph)])
    np.testing.assert_allclose(states, [simulate(circuit)] * 2, atol=1e-14)


def test_wires_follow_the_order_of_the_nodes():
    graph = nx.empty_graph("cab")
    graph.add_edge("a", "b")
    assert np.sign(eq.graph_encode([graph])).tolist() == [[1, 1, 1, -1, 1, 1, 1, -1]]


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (nx.path_graph(3), "3 vertices"),
        (nx.Graph(), "no vertices"),
        (nx.DiGraph([(0, 1)]), "directed"),
        (nx.Graph([(0, 1), (1, 1)]), "loop"),
        (nx.MultiGraph([(0, 1), (0, 1)]), "other than 0 and 1"),
        ("A_", "neither"),
    ],
)
def test_a_faulty_graph_is_named_by_its_row(graph, cause):
    with pytest.raises(ValueError, match=f"Row 1 of `graphs` .*{cause}"):
        eq.graph_encode([nx.path_graph(2), graph])


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_amplitudes_are_padded_and_normalised_at_any_scale(scale):
    states = eq.amplitude_encode(scale * np.array([[3, 0, 0, 0, -4j]]))
    np.testing.assert_allclose(states, [[0.6, 0, 0, 0, -0.8j, 0, 0, 0]])
    assert eq.amplitude_encode([[-2 * scale]]).tolist() == [[-1, 0]]


@pytest.mark.parametrize("encode", [eq.angle_encode, eq.amplitude_encode])
def test_a_state_depends_on_its_own_row_alone(encode):
    features = np.random.default_rng(0).normal(size=(6, 3))
    kept = features.copy()
    np.testing.assert_array_equal(encode(features)[:2], encode(features[:2]))
    np.testing.assert_array_equal(features, kept)


def test_faulty_features_are_refused():
    with pytest.raises(ValueError, match=r"Row 1 .* zero vector"):
        eq.amplitude_encode([[1, 0], [0, 0]])
    with pytest.raises(ValueError, match="Flatten"):
        eq.amplitude_encode(np.ones((2, 8, 8)))
    with pytest.raises(TypeError, match="real"):
        eq.angle_encode([[1j]])
    with pytest.raises(eq.TooLargeError, match="40 qubits"):
        eq.angle_encode(np.ones((1, 40)))
    with pytest.raises(eq.TooLargeError, match="40 qubits"):
        eq.graph_encode([nx.path_graph(40)])
