"""Users' graphs as checked arrays of one size."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from equiqml._core import check_count
from equiqml.data._labels import list_names
from equiqml.data._rows import RowError, detached, is_reordered, numeric_rows, refuse_rows
from groups import DataWarning, require_memory, warn

# networkx's generators leave these on the nodes, as a record of how they built the graph.
_GENERATOR_ATTRIBUTES = {"pos", "bipartite", "subset", "block", "community"}


def graph_arrays(
    graphs: Any, pad_to: int | None = None, edge_angles: Any = None, node_angles: Any = None
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The adjacency (N, n, n), and any angles (N, n, n) and (N, n), of `Dataset.from_graphs`."""
    if hasattr(graphs, "nodes") or not isinstance(graphs, Iterable):
        raise TypeError(f"`graphs` must be a list of graphs, but got one {type(graphs).__name__}.")
    stacked = isinstance(graphs, np.ndarray) and graphs.dtype != object
    given: Any = _square(numeric_rows("graphs", graphs)) if stacked else list(graphs)
    sizes = np.array([_size(row, graph) for row, graph in enumerate(given)], int)
    vertices = _common_size(sizes, pad_to)
    what = f"{len(sizes)} graphs on {vertices} vertices"
    require_memory(what, len(sizes) * vertices**2, itemsize=8)
    matrices = [_adjacency_matrix(graph) for graph in given]
    networks = {row: graph for row, graph in enumerate(given) if hasattr(graph, "nodes")}
    _warn_of_attributes(networks.values(), edge_angles, node_angles)
    _warn_of_node_order(networks)
    adjacency = _simple(_padded("graphs", matrices, sizes, (vertices, vertices), 0))
    if edge_angles is not None:
        rows = _angles("edge", edge_angles, given)
        edge_angles = _padded("edge_angles", rows, sizes, (vertices, vertices), 0) * adjacency
        uneven = (edge_angles != edge_angles.mT).any(axis=(1, 2))
        refuse_rows("edge_angles", uneven, "is not symmetric, but an edge has one angle.")
    if node_angles is not None:
        rows = _angles("node", node_angles, given)
        node_angles = _padded("node_angles", rows, sizes, (vertices,), np.pi / 2)
    return adjacency, edge_angles, node_angles


def _size(row: int, graph: Any) -> int:
    if not hasattr(graph, "nodes") and np.ndim(graph) != 2:
        raise RowError("graphs", row, "is neither a networkx graph nor an adjacency matrix.")
    size = len(graph) if hasattr(graph, "nodes") else np.shape(graph)[0]
    if size == 0:
        raise RowError("graphs", row, "has no vertices.")
    return size


def _common_size(sizes: np.ndarray, pad_to: int | None) -> int:
    if len(sizes) == 0:
        raise ValueError("`graphs` is empty.")
    if pad_to is None:
        vertices, faulty = sizes[0], sizes != sizes[0]
        cause = f"the first has {vertices}. For mixed sizes, fix the largest with `pad_to`"
    else:
        vertices = check_count("pad_to", pad_to)
        faulty, cause = sizes > vertices, f"`pad_to` is {vertices}"
    refuse_rows("graphs", faulty, lambda row: f"has {sizes[row]} vertices, but {cause}.")
    return int(vertices)


def _square(matrices: np.ndarray) -> np.ndarray:
    if matrices.shape[2:] != matrices.shape[1:2]:
        raise ValueError(f"`graphs` must have shape (N, n, n), but has shape {matrices.shape}.")
    return matrices


def _padded(
    name: str, rows: list[Any], sizes: np.ndarray, shape: tuple[int, ...], fill: float
) -> np.ndarray:
    padded = np.full((len(rows), *shape), float(fill))
    for row, (given, size) in enumerate(zip(rows, sizes.tolist(), strict=True)):
        if np.shape(given) != (size,) * len(shape):
            fault = f"has shape {np.shape(given)}, but needs {(size,) * len(shape)}."
            raise RowError(name, row, fault)
        try:
            array = numeric_rows(name, [detached(given)])[0]
        except RowError as error:
            raise RowError(name, row, error.fault) from None
        if np.iscomplexobj(array):
            raise RowError(name, row, "has a complex entry.")
        padded[row][(slice(size),) * len(shape)] = array
    return padded


def _simple(matrices: np.ndarray) -> np.ndarray:
    faults = {
        "has an entry other than 0 and 1": (matrices != 0) & (matrices != 1),
        "has a directed edge": matrices != matrices.mT,
        "has a loop": matrices.diagonal(axis1=1, axis2=2)[:, None] != 0,
    }
    for fault, entries in faults.items():
        message = f"{fault}, but a graph state needs a simple undirected graph."
        refuse_rows("graphs", entries.any(axis=(1, 2)), message)
    return matrices.astype(bool)


def _angles(part: str, angles: Any, graphs: Any) -> list[Any]:
    """One array for each graph: as given, or from the attribute of this name."""
    import networkx as nx

    if not isinstance(angles, str):
        if not isinstance(angles, Iterable) or len(rows := list(angles)) != len(graphs):
            raise ValueError(
                f"`{part}_angles` must name an attribute, or hold an array for each of the "
                f"{len(graphs)} graphs."
            )
        return rows
    rows = []
    for row, graph in enumerate(graphs):
        if not isinstance(graph, nx.Graph):
            raise RowError("graphs", row, f"is a matrix, which has no attribute {angles!r}.")
        items = list(getattr(graph, part + "s")(data=angles))
        for *where, angle in items:
            if not isinstance(angle, Real):
                fault = f"has {angle!r} for {angles!r} at {part} {where}, but needs a number."
                raise RowError("graphs", row, fault)
        on_nodes = part == "node"
        rows.append([a for _, a in items] if on_nodes else nx.to_numpy_array(graph, weight=angles))
    return rows


def _adjacency_matrix(graph: Any) -> Any:
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        if hasattr(graph, "columns") and is_reordered(list(graph.index), list(graph.columns)):
            return graph[graph.index]  # A DataFrame says which column is which vertex.
        return graph.toarray() if hasattr(graph, "toarray") else graph
    return nx.to_numpy_array(graph, weight=None)


def _warn_of_attributes(graphs: Iterable[Any], *used: Any) -> None:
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
    for part, found, name in zip(("edge", "node"), (on_edges, on_nodes), used, strict=True):
        if names := found - {name if isinstance(name, str) else None}:
            warn(
                f"A graph state records only which edges exist, so it leaves out the {part} "
                f"attribute {list_names(sorted(map(str, names)))}. Remove it from the graphs, or "
                f"turn it into gate angles with `{part}_angles` in `Dataset.from_graphs`.",
                DataWarning,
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
                "edges, or pass nx.to_numpy_array(graph, nodelist=...).",
                DataWarning,
            )
            return
