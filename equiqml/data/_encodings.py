"""Classical data as state vectors. Each state depends on its own sample alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from equiqml.data._adjacency import graph_arrays
from equiqml.data._rows import numeric_rows, refuse_rows
from groups import require_memory


def require_states_fit(samples: int, qubits: int, remedy: str = "Use fewer of either.") -> None:
    """Refuse real state vectors that are too many or too wide to hold."""
    what = f"{samples} states on {qubits} qubits"
    require_memory(what, samples << min(qubits, 10_000), itemsize=8, remedy=remedy)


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
    width, qubits = table.shape[1], max(1, (table.shape[1] - 1).bit_length())
    require_states_fit(len(table), qubits)
    largest = abs(table).max(axis=1, keepdims=True)
    refuse_rows(
        "features", largest[:, 0] == 0, "is the zero vector, which has no amplitude encoding."
    )
    table /= largest  # The squares of very large or small numbers would overflow or vanish.
    table /= np.linalg.norm(table, axis=1, keepdims=True)
    return np.pad(table, [(0, 0), (0, 2**qubits - width)])


def graph_encode(graphs: Iterable[Any]) -> np.ndarray:
    """Encode each graph as its graph state, Π CZ_ij |+⟩^n over the edges ij.

    Takes N networkx graphs on n nodes, whose wires follow `graph.nodes`, or adjacency matrices
    of shape (N, n, n). Returns (N, 2^n) state vectors. A graph state has no place for weights or
    other attributes, so they are left out with a warning.

    >>> eq.graph_encode([[[0, 1], [1, 0]]])
    array([[ 0.5,  0.5,  0.5, -0.5]])
    """
    return graph_vectors(graph_arrays(graphs)[0])


def graph_vectors(adjacency: np.ndarray) -> np.ndarray:
    """The graph states of checked adjacency matrices."""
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
