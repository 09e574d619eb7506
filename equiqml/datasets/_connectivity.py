"""The task of telling connected graphs from disconnected ones."""

import numpy as np

from equiqml._core import check_count
from equiqml.data import Dataset
from equiqml.datasets._sampling import draw_balanced, start_task

_EDGE_PROBABILITY = 0.4


def graph_connectivity(vertices: int = 8, *, samples: int = 2000, seed: int = 0) -> Dataset:
    """Graph states of disconnected (class 0) and connected (class 1) graphs.

    For each sample a fair coin picks the class, and G(n, 0.4) is drawn until it has that class.
    The class is invariant under `symmetric(vertices)`.

    >>> eq.datasets.graph_connectivity(6, samples=100, seed=0)
    Dataset(100 state vectors on 6 qubits, 2 classes)
    """
    vertices = check_count("vertices", vertices, 2)
    samples, rng = start_task(vertices, samples, seed)

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        upper = np.triu(rng.random((count, vertices, vertices)) < _EDGE_PROBABILITY, 1)
        adjacency = upper | upper.swapaxes(1, 2)
        return adjacency, _is_connected(adjacency)

    return Dataset.from_graphs(*draw_balanced(draw, 2, samples, rng))


def _is_connected(adjacency: np.ndarray) -> np.ndarray:
    count, vertices, _ = adjacency.shape
    neighbours = (adjacency @ (1 << np.arange(vertices))).T
    reached = np.ones(count, dtype=np.int64)  # One bit per vertex.
    while True:
        before = reached.copy()
        for vertex in range(vertices):
            reached |= neighbours[vertex] * (reached >> vertex & 1)
        if np.array_equal(before, reached):
            return reached == 2**vertices - 1
