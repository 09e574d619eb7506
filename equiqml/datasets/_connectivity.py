"""The task of telling connected graphs from disconnected ones."""

import numpy as np
import scipy.sparse

from equiqml._core import check_count, check_interval
from equiqml.data import Dataset
from equiqml.datasets._sampling import BATCH, draw_balanced, start_task
from groups import require_memory

# A class is out of reach if it does not come up in matrices of so many entries in all.
_PATIENCE = 2**29


def graph_connectivity(
    vertices: int = 8, *, samples: int = 2000, seed: int = 0, edge_probability: float = 0.4
) -> Dataset:
    """Graph states of disconnected (class 0) and connected (class 1) graphs.

    For each sample a fair coin picks the class, and G(n, `edge_probability`) is drawn until it has
    that class. On large graphs, 3.2/n keeps both classes common. The class is invariant under
    `symmetric(vertices)`.

    >>> eq.datasets.graph_connectivity(6, samples=100, seed=0)
    Dataset(100 state vectors on 6 qubits, 2 classes)
    """
    vertices = check_count("vertices", vertices, 2)
    chance = check_interval("edge_probability", edge_probability, 0, 1)
    samples, rng = start_task(vertices, samples, seed, vertices**2)
    require_memory(f"Drawing graphs on {vertices} vertices", BATCH * vertices**2, itemsize=2)
    waited = np.zeros(2, int)

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        eighths = [rng.random((count // 8, vertices, vertices)) < chance for _ in range(8)]
        upper = np.triu(np.concatenate(eighths), 1)
        connected = _is_connected(upper)
        waited[:] = np.where(np.array([connected.all(), ~connected.any()]), waited + upper.size, 0)
        if waited.max() > _PATIENCE:
            raise ValueError(
                f"Hardly any graph on {vertices} vertices is {'dis' * int(connected[0])}connected "
                f"at `edge_probability` = {chance:g}. Try {np.log(vertices) / vertices:.2g}."
            )
        return upper | upper.mT, connected

    return Dataset.from_graphs(*draw_balanced(draw, 2, samples, rng))


def _is_connected(adjacency: np.ndarray) -> np.ndarray:
    """All of the graphs are searched at once, as the parts of one large graph."""
    count, vertices, _ = adjacency.shape
    starts, ends = np.nonzero(adjacency.reshape(-1, vertices))
    edges = (np.ones(len(ends)), (starts, starts - starts % vertices + ends))
    union = scipy.sparse.csr_array(edges, shape=(count * vertices,) * 2)
    parts = scipy.sparse.csgraph.connected_components(union, directed=False)[1].reshape(count, -1)
    return (parts == parts[:, :1]).all(axis=1)
