"""Generators of a graph's automorphism group."""

from typing import TYPE_CHECKING, Any

import numpy as np

from groups._generators import check_qubits
from groups._graph_colours import colour_table
from groups._group import Group
from groups._search import Search
from groups._tolerances import ACCUMULATED_SINGLE
from groups._warn import SymmetryWarning, warn

if TYPE_CHECKING:
    import networkx as nx

# Where a node is drawn, and what networkx's generators note on it.
_BOOKKEEPING = {"pos", "label", "name", "bipartite", "subset", "block"}


def automorphism_group(
    graph: "nx.Graph",
    *,
    weight: str | list[str] | None = None,
    node_weight: str | list[str] | None = None,
) -> Group:
    """The permutations of wires that map a graph onto itself. The group is never listed.

    Args:
        graph: A networkx graph, whose nodes are the wires in the order of `graph.nodes`.
            Directions, loops and parallel edges count.
        weight: An edge attribute that the permutations must keep too, such as a coupling strength,
            or a list of them. Floats are equal within a relative 1e-9 (1e-5 in single precision).
            By default none is kept, with a warning if that matters. `[]` ignores them on purpose.
        node_weight: The same for node attributes, such as a local field.

    Examples:
        >>> import networkx as nx
        >>> eq.automorphism_group(nx.petersen_graph()).order
        120
    """
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise TypeError(f"`graph` must be a networkx graph, but got {graph!r:.60}.")
    if not len(graph):
        raise ValueError("`graph` has no nodes, but each wire needs one.")
    nodes = check_qubits("graph", len(graph))
    on_edges = [data for *_, data in graph.edges(data=True)]
    on_nodes = [data for _, data in graph.nodes(data=True)]
    keys = (
        _keys("weight", weight, "edge", on_edges),
        _keys("node_weight", node_weight, "node", on_nodes),
    )
    table = colour_table(graph, *keys)
    generators = _generators(table)

    for key in _attributes(on_edges) if weight is None else []:
        if not _preserve(generators, colour_table(graph, [key], [])):
            warn(_ignored("edge", key, "weight"), SymmetryWarning)
    for key in _attributes(on_nodes) if node_weight is None else []:
        # Coordinates differ from node to node by their nature.
        single = all(np.isscalar(data[key]) for data in on_nodes if key in data)
        if (
            single
            and key not in _BOOKKEEPING
            and not _preserve(generators, colour_table(graph, [], [key]))
        ):
            warn(_ignored("node", key, "node_weight"), SymmetryWarning)
    if any(keys) and not _preserve(
        _generators(colour_table(graph, *keys, ACCUMULATED_SINGLE)), table
    ):
        warn(
            f"The group would be larger if weights within a relative {ACCUMULATED_SINGLE:g} "
            "counted as equal. If they are meant to be, compute them in double precision or "
            "round them.",
            SymmetryWarning,
        )
    if set(graph) == set(range(nodes)):
        by_label = np.argsort(list(graph))
        if not _preserve(generators, table[np.ix_(by_label, by_label)]):
            warn(
                f"Wires follow the order of `graph.nodes`, {list(graph)!r:.60}, and not the nodes' "
                "numbers, which would give another group. To make node i wire i, start from "
                f"`nx.empty_graph({nodes})` and add the edges to it.",
                SymmetryWarning,
            )
    return Group(generators or [np.arange(nodes)], name=f"Aut({graph.name or 'graph'})")


def _attributes(records: list[dict[Any, Any]]) -> list[Any]:
    return list(dict.fromkeys(key for record in records for key in record))


def _keys(argument: str, given: Any, owner: str, records: list[dict[Any, Any]]) -> list[Any]:
    """The attributes that an argument names."""
    keys = given if isinstance(given, list) else [] if given is None else [given]
    known = _attributes(records)
    for key in keys:
        if records and key not in known:
            raise ValueError(
                f"`{argument}` names {key!r:.40}, but no {owner} has that attribute. "
                f"The {owner}s have {', '.join(map(repr, known)) or 'none'}."
            )
    return keys


def _preserve(generators: list[np.ndarray], table: np.ndarray) -> bool:
    return all(np.array_equal(table[np.ix_(images, images)], table) for images in generators)


def _ignored(owner: str, key: Any, argument: str) -> str:
    return (
        f"The group does not keep the {owner} attribute {key!r}. Pass `{argument}={key!r}` to "
        f"keep it, or `{argument}=[]` to ignore it."
    )


def _generators(edges: np.ndarray) -> list[np.ndarray]:
    def surroundings(colours: np.ndarray) -> np.ndarray:
        """For each node, its colour and then the sorted pairs (edge, colour at its other end)."""
        return np.column_stack([colours, np.sort(edges * 2 * len(edges) + colours, axis=1)])

    search = Search(surroundings, lambda images: _preserve([images], edges))
    return search.run(np.unique(edges.diagonal(), return_inverse=True)[1])[0]
