"""Classical data as state vectors. Each state depends on its own sample alone."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from equiqml._core import warn
from equiqml.data._labels import list_names
from equiqml.data._rows import RowError, is_reordered, numeric_rows, refuse_rows
from groups import require_memory

# networkx's generators leave these on the nodes, as a record of how they built the graph.
_GENERATOR_ATTRIBUTES = {"pos", "bipartite", "subset", "block", "community"}


def require_states_fit(samples: int, qubits: int, remedy: str = "Use fewer of either.") -> None:
    """Refuse real state vectors that are too many or too wide to hold."""
    what = f"{samples} states on {qubits} qubits"
    require_memory(what, samples << min(qubits, 10_000), itemsize=8, remedy=remedy)


def qubits_for(encoding: str, features: int) -> int:
    """The number of qubits that "angle" or "amplitude" gives to so many features."""
    return features if encoding == "angle" else max(1, (features - 1).bit_length())


def check_features(features: Any) -> np.ndarray:
    """Return a float64 copy of a real table of shape (N, F)."""
    table = _table(features)
    if np.iscomplexobj(table):
        raise TypeError("`features` must be real, but has complex entries.")
    return table


def angle_encode(features: Any) -> np.ndarray:
    """Encode feature j as RY(x_j)|0⟩ = cos(x_j/2)|0⟩ + sin(x_j/2)|1⟩ on wire j.

    Takes (N, F) angles in radians and returns (N, 2^F) state vectors.

    >>> eq.angle_encode([[np.pi, 0.0]]).round(3)
    array([[0., 0., 1., 0.]])
    """
    angles = check_features(features)
    samples, qubits = angles.shape
    remedy = "Angle encoding takes a qubit per feature; amplitude encoding takes far fewer."
    require_states_fit(samples, qubits, remedy)
    states = np.ones((samples, 1))
    for half in angles.T[::-1] / 2:
        wire = np.stack([np.cos(half), np.sin(half)], axis=1)
        states = (wire[:, :, None] * states[:, None, :]).reshape(samples, -1)
    return states


def amplitude_encode(features: Any) -> np.ndarray:
    """Pad each row with zeros to a power of two and divide it by its own norm.

    Takes (N, F) real or complex numbers and returns (N, 2^⌈log₂ F⌉) state vectors.

    >>> eq.amplitude_encode([[3, 0, 4]])
    array([[0.6, 0. , 0.8, 0. ]])
    """
    table = _table(features)
    largest = abs(table).max(axis=1, keepdims=True)
    refuse_rows(
        "features", largest[:, 0] == 0, "is the zero vector, which has no amplitude encoding."
    )
    table /= largest  # The squares of very large or small numbers would overflow or vanish.
    table /= np.linalg.norm(table, axis=1, keepdims=True)
    width = table.shape[1]
    return np.pad(table, [(0, 0), (0, 2 ** qubits_for("amplitude", width) - width)])


def graph_encode(graphs: Iterable[Any]) -> np.ndarray:
    """Encode each graph as its graph state, Π CZ_ij |+⟩^n over the edges ij.

    Takes N networkx graphs on n nodes, whose wires follow `graph.nodes`, or adjacency matrices
    of shape (N, n, n). Returns (N, 2^n) state vectors. A graph state has no place for weights or
    other attributes, so they are left out with a warning.

    >>> eq.graph_encode([[[0, 1], [1, 0]]])
    array([[ 0.5,  0.5,  0.5, -0.5]])
    """
    adjacency = _adjacency_matrices(graphs)
    samples, vertices, _ = adjacency.shape
    require_states_fit(samples, vertices)
    states = np.empty((samples, 2**vertices))
    states[:, 0] = 2 ** (-vertices / 2)
    # Setting a wire to 1 flips the sign once for each of its later neighbours that is 1.
    for later in range(vertices):
        wire, size = vertices - 1 - later, 2**later
        neighbours = adjacency[:, wire, wire + 1 :] @ (1 << np.arange(later)[::-1])
        flips = np.bitwise_count(neighbours[:, None] & np.arange(size)) & 1
        states[:, size : 2 * size] = states[:, :size] * (1 - 2 * flips.astype(np.int8))
    return states


FEATURE_ENCODINGS = {"angle": angle_encode, "amplitude": amplitude_encode}
ENCODINGS = (*FEATURE_ENCODINGS, "graph")


def _table(features: Any) -> np.ndarray:
    table = numeric_rows("features", features)
    if table.ndim != 2:
        raise ValueError(
            f"`features` must have shape (N, F), but has shape {table.shape}. Flatten each sample."
        )
    return table


def _adjacency_matrices(graphs: Any) -> np.ndarray:
    if hasattr(graphs, "nodes") or not isinstance(graphs, Iterable):
        raise TypeError(f"`graphs` must be a list of graphs, but got one {type(graphs).__name__}.")
    if not isinstance(graphs, np.ndarray):
        given = list(graphs)
        graphs = [_adjacency_matrix(row, graph) for row, graph in enumerate(given)]
        sizes = np.array([len(matrix) for matrix in graphs])
        refuse_rows(
            "graphs",
            sizes != sizes[:1],
            lambda row: f"has {sizes[row]} vertices, but the first has {sizes[0]}.",
        )
        networks = {row: graph for row, graph in enumerate(given) if hasattr(graph, "nodes")}
        _warn_of_attributes(networks.values())
        _warn_of_node_order(networks)
    matrices = numeric_rows("graphs", graphs)
    if matrices.shape[2:] != matrices.shape[1:2]:
        raise ValueError(f"`graphs` must have shape (N, n, n), but has shape {matrices.shape}.")
    faults = {
        "has an entry other than 0 and 1": (matrices != 0) & (matrices != 1),
        "has a directed edge": matrices != matrices.swapaxes(1, 2),
        "has a loop": matrices.diagonal(axis1=1, axis2=2)[:, None] != 0,
    }
    for fault, entries in faults.items():
        message = f"{fault}, but a graph state needs a simple undirected graph."
        refuse_rows("graphs", entries.any(axis=(1, 2)), message)
    return matrices.astype(np.int64)


def _adjacency_matrix(row: int, graph: Any) -> Any:
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        if np.ndim(graph) != 2:
            raise RowError("graphs", row, "is neither a networkx graph nor an adjacency matrix.")
        if hasattr(graph, "columns") and is_reordered(list(graph.index), list(graph.columns)):
            return graph[graph.index]  # A DataFrame says which column is which vertex.
        return graph.toarray() if hasattr(graph, "toarray") else graph
    if len(graph) == 0:
        raise RowError("graphs", row, "has no vertices.")
    require_states_fit(1, len(graph), "A graph state takes a qubit per vertex.")
    return nx.to_numpy_array(graph, weight=None)


def _warn_of_attributes(graphs: Iterable[Any]) -> None:
    on_edges, on_nodes = set(), set()
    for graph in graphs:
        for *_, attributes in graph.edges(data=True):
            on_edges |= {
                name
                for name, value in attributes.items()
                if not (name == "weight" and isinstance(value, Real) and value == 1)
            }
        for _, attributes in graph.nodes(data=True):
            on_nodes |= attributes.keys() - _GENERATOR_ATTRIBUTES
    for part, names in (("edge", on_edges), ("node", on_nodes)):
        if names:
            warn(
                f"A graph state records only which edges exist, so it leaves out the {part} "
                f"attribute {list_names(sorted(map(str, names)))}. Remove it from the graphs, or "
                "prepare states that depend on it and pass them to `Dataset`."
            )


def _warn_of_node_order(graphs: dict[int, Any]) -> None:
    first = list(next(iter(graphs.values()), ()))
    for row, graph in graphs.items():
        nodes = list(graph)
        numbered = all(isinstance(node, Integral) for node in nodes)
        if is_reordered(nodes, sorted(nodes) if numbered else first):
            warn(
                f"Wires follow the order of `graph.nodes`, not the nodes' names, and graph {row} "
                f"lists them as {nodes}. Add the nodes in the order of the wires before the "
                "edges, or pass nx.to_numpy_array(graph, nodelist=...)."
            )
            return
