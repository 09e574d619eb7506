"""A graph and its attributes as one table of colours, with rounding error taken out."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from groups._tolerances import ACCUMULATED, ACCUMULATED_SINGLE, ZERO_WEIGHT

if TYPE_CHECKING:
    import networkx as nx


def colour_table(
    graph: "nx.Graph",
    edge_keys: Sequence[Hashable],
    node_keys: Sequence[Hashable],
    tolerance: float = ACCUMULATED,
) -> np.ndarray:
    """A number for each ordered pair of nodes, equal for pairs that are joined alike."""
    wire = {node: index for index, node in enumerate(graph.nodes)}
    edges = list(graph.to_directed(as_view=True).edges(data=True))
    edge_kinds = [_kinds([data.get(key) for *_, data in edges], tolerance) for key in edge_keys]
    joins: dict[tuple[int, int], list[tuple[int, ...]]] = {}
    for (start, end, _), *kind in zip(edges, *edge_kinds, strict=True):
        joins.setdefault((wire[start], wire[end]), []).append(tuple(kind))
    for place, key in enumerate(node_keys):
        values = [data.get(key) for _, data in graph.nodes(data=True)]
        for index, value in enumerate(_kinds(values, tolerance)):
            # As a loop, of a kind that no edge has.
            joins.setdefault((index, index), []).append((-1, place, value))
    table = np.zeros((len(wire), len(wire)), dtype=np.int64)
    palette: dict[Any, int] = {}
    for pair, found in joins.items():
        table[pair] = palette.setdefault(tuple(sorted(found)), len(palette) + 1)
    return table * (len(palette) + 1) + table.T


def _kinds(values: list[Any], tolerance: float) -> list[int]:
    """A number for each value. Floats, and arrays of them, are equal within `tolerance`."""
    keys = [_hashable(value) for value in values]
    shapes: dict[tuple[int, ...], dict[int, np.ndarray]] = {}
    for index, value in enumerate(values):
        if (array := _numeric(value)) is not None:
            shapes.setdefault(array.shape, {})[index] = array
    for shape, arrays in shapes.items():
        precisions = {array.dtype.char for array in arrays.values()}
        stack = np.array([array.ravel() for array in arrays.values()])
        relative = max(tolerance, ACCUMULATED_SINGLE * bool(precisions & set("efF")))
        firsts = _first_alike(stack, relative if precisions & set("efdgFDG") else None)
        for index, first in zip(arrays, firsts, strict=True):
            keys[index] = shape, first
    kinds: dict[Any, int] = {}
    return [kinds.setdefault(key, len(kinds)) for key in keys]


def _first_alike(rows: np.ndarray, tolerance: float | None) -> list[int]:
    """For each row, the first that equals it. Whole numbers have no tolerance."""
    if tolerance is None:
        return np.unique(rows, axis=0, return_inverse=True)[1].ravel().tolist()
    sizes = abs(np.where(np.isfinite(rows), rows, 0)).max(axis=1, keepdims=True)
    limits = tolerance * sizes + ZERO_WEIGHT * sizes.max()
    firsts = np.full(len(rows), -1)
    for index, row in enumerate(rows):
        if firsts[index] < 0:
            near = np.isclose(rows, row, rtol=0, atol=limits[index, 0], equal_nan=True)
            firsts[near.all(axis=1) & (firsts < 0)] = index
    return firsts.tolist()


def _numeric(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in "biufc" and array.size else None


def _hashable(value: Any) -> Any:
    try:
        hash(value)
    except TypeError:
        return repr(value)
    return value
