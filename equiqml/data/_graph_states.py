"""Graph states, with or without angles on their edges and nodes."""

import dataclasses
import math
from typing import Any, Self

import jax
import numpy as np

from equiqml.algebra import by_chunks, letter_counts, orbit_sums_to_spin_blocks
from equiqml.data._adjacency import graph_arrays
from equiqml.data._compact import AbstractCompactInputs, packed_words
from equiqml.data._encodings import angle_encode, graph_vectors
from equiqml.data._inputs import DenseStates, projected, sorted_keys
from equiqml.data._product import ProductStates
from groups import TooLargeError, require_memory

# Sets of vertices in one graph: about a second.
_MAX_SETS = 10**8
_LARGEST_GRAPH = 32


@dataclasses.dataclass(frozen=True, eq=False)
class GraphStates(AbstractCompactInputs):
    """Π diag(1, 1, 1, exp(iθ_uv)) ⊗ RY(α_v)|0⟩. Without angles, θ = π on edges and α = π/2."""

    adjacency: np.ndarray
    edge_angles: np.ndarray | None = None
    node_angles: np.ndarray | None = None
    padded: bool = dataclasses.field(default=False, kw_only=True)
    noun = "graph states"
    usual_weight = 4

    @classmethod
    def checked(
        cls,
        graphs: Any,
        pad_to: int | None = None,
        edge_angles: Any = None,
        node_angles: Any = None,
    ) -> Self:
        return cls(*graph_arrays(graphs, pad_to, edge_angles, node_angles), padded=bool(pad_to))

    @property
    def qubits(self) -> int:
        return self.adjacency.shape[1]

    @property
    def spin_qubits(self) -> int:  # type: ignore[override]
        return 22 if self._is_encoded else 14

    @property
    def _is_encoded(self) -> bool:
        return self.edge_angles is None and self.node_angles is None

    def spin_blocks(self) -> list[np.ndarray]:
        if self._is_encoded:
            return _graph_spin_blocks(self.adjacency)
        what = f"With angles, the full invariant features of a graph on {self.qubits} vertices"
        require_memory(what, 4 * self._entries, remedy="A `PauliReadout` takes any size.")
        parts = [DenseStates(part.dense()).spin_blocks() for part in self._parts()]
        return [np.concatenate(blocks) for blocks in zip(*parts, strict=True)]

    def permuted(self, sources: np.ndarray) -> Self:
        def moved(array: np.ndarray) -> np.ndarray:
            return array[:, sources] if array.ndim == 2 else array[:, sources][:, :, sources]

        return self._maker()(*jax.tree.map(moved, self._fields()))

    def pauli_sums(self, max_weight: int) -> np.ndarray | None:
        return _graph_sums(self.adjacency, max_weight) if self._is_encoded else None

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        if self._is_encoded:
            return _graph_expectations(self.adjacency, wires, letters)
        edges, nodes = self._angles()
        bloch = ProductStates.of_angles(nodes).bloch
        return _weighted_graph_expectations(edges, bloch, wires, letters)

    def arrays(self) -> dict[str, np.ndarray]:
        angles = {"edge_angles": self.edge_angles, "node_angles": self.node_angles}
        return {"graphs": self.adjacency} | {k: v for k, v in angles.items() if v is not None}

    def _build(self) -> np.ndarray:
        if self._is_encoded:
            return graph_vectors(self.adjacency)
        edges, nodes = self._angles()
        # Setting a wire to 1 adds the angles of its edges to the later wires that are 1.
        phases = np.zeros((len(self), 1))
        for wire in reversed(range(self.qubits)):
            added = np.zeros((len(self), 1))
            for later in range(self.qubits - 1, wire, -1):
                added = np.hstack([added, added + edges[:, wire, later, None]])
            phases = np.hstack([phases, phases + added])
        return angle_encode(nodes) * np.exp(1j * phases)

    def unordered_keys(self) -> np.ndarray:
        """Each vertex takes a colour from its neighbours', three times over."""
        edges, nodes = self.edge_angles, self.node_angles
        links = self.adjacency if edges is None else np.sin(edges / 2) ** 2 + np.sin(edges) / 3
        colours = np.full(links.shape[:2], np.pi / 2) if nodes is None else nodes
        for _ in range(3):
            colours = np.sin(1 + colours + np.einsum("nuv,nv->nu", links, colours) / 2)
        return sorted_keys(colours)

    def _large_keys(self) -> np.ndarray:
        """From the gates, since most graph states look alike on a few wires."""
        edges, nodes = self._angles()
        turns = np.concatenate([edges, nodes[:, None]], axis=1)
        return projected(np.stack([np.sin(turns), 1 - np.cos(turns)], axis=1))

    def _angles(self) -> tuple[np.ndarray, np.ndarray]:
        edges, nodes = self.edge_angles, self.node_angles
        return (
            np.pi * self.adjacency if edges is None else edges,
            np.full(self.adjacency.shape[:2], np.pi / 2) if nodes is None else nodes,
        )


def _graph_sums(adjacency: np.ndarray, max_weight: int) -> np.ndarray:
    """For graph states (N, n, n): a product of m stabilisers has weight at least m."""
    n, counts = adjacency.shape[1], letter_counts(max_weight)
    words = -(-n // 64)
    if (sets := sum(math.comb(n, m) for m in range(max_weight + 1))) > _MAX_SETS:
        raise TooLargeError(
            f"Weight {max_weight} on {n} vertices needs {sets:.3g} stabilisers of each graph, over "
            f"the limit of {_MAX_SETS:.3g}. Lower `max_weight`."
        )
    kept = 4 * words * max(math.comb(n, m) for m in range(max_weight))
    require_memory("A graph's stabilisers", kept, itemsize=8, remedy="Lower `max_weight`.")
    columns = np.zeros((max_weight + 1,) * 3, int)
    columns[*counts.T] = np.arange(len(counts))

    def masks(rows: np.ndarray) -> np.ndarray:
        """(n, words, 1, N)."""
        return packed_words(rows != 0).transpose(1, 2, 0)[:, :, None]

    def ones(bits: np.ndarray) -> np.ndarray:
        return np.bitwise_count(bits).sum(axis=0, dtype=np.int16)

    def of_rows(rows: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(rows), len(counts)))
        sums[:, 0] = 1
        vertices = list(enumerate(zip(masks(np.eye(n)[None]), masks(rows), strict=True)))
        # The product over a set is ±XˣZᶻ, where the sign counts the set's edges.
        xs, zs = np.zeros((words, 1, 1), np.uint64), np.zeros((words, 1, len(rows)), np.uint64)
        odd = np.zeros((1, 1, len(rows)), bool)
        for size in range(1, max_weight + 1):
            grown = []
            for v, (own, neighbours) in vertices:
                below = slice(math.comb(v, size - 1))
                x, z = xs[:, below] | own, zs[:, below] ^ neighbours
                edges = odd[:, below] ^ ((zs[:, below] & own) != 0).any(axis=0, keepdims=True)
                grown += [(x, z, edges)] * (size < max_weight)
                sets, graphs = np.nonzero((weight := ones(x | z)) <= max_weight)
                y = ones(x[:, sets, 0] & z[:, sets, graphs])
                column = columns[size - y, y, weight[sets, graphs] - size]
                np.add.at(sums, (graphs, column), (-1.0) ** (edges[0, sets, graphs] + y // 2))
            if grown:
                xs, zs, odd = (np.concatenate(parts, axis=1) for parts in zip(*grown, strict=True))
        return sums

    return by_chunks(adjacency, max(kept, n * n), of_rows)


def _graph_spin_blocks(adjacency: np.ndarray) -> list[np.ndarray]:
    """Of graph states (N, n, n), from their 2ⁿ stabilisers."""
    from equiqml.data._kernels import sum_stabilisers

    count, qubits, _ = adjacency.shape
    if qubits > _LARGEST_GRAPH:
        raise TooLargeError(
            f"The full invariant features of a graph on {qubits} vertices take 2^{qubits} steps, "
            f"and the limit is {_LARGEST_GRAPH} vertices. A `PauliReadout` takes any size."
        )
    sums = np.zeros((count, *[qubits + 1] * 3))
    for matrix, out in zip(adjacency, sums, strict=True):
        joined = np.flatnonzero(matrix.any(axis=0))
        bits = 1 << np.arange(len(joined), dtype=np.uint64)
        sum_stabilisers(matrix[np.ix_(joined, joined)] @ bits, out)
        for _ in range(qubits - len(joined)):  # An isolated vertex has the stabilisers I and X.
            out[1:] = out[1:] + out[:-1]
    return orbit_sums_to_spin_blocks(sums)


def _graph_expectations(
    adjacency: np.ndarray, wires: np.ndarray, letters: np.ndarray
) -> np.ndarray:
    """Of graph states (N, n, n): ±1 for a stabiliser, and else 0."""
    from equiqml.data._kernels import stabiliser_signs

    out = np.zeros((len(adjacency), len(wires)))
    for neighbours, row in zip(packed_words(adjacency), out, strict=True):
        stabiliser_signs(np.ascontiguousarray(neighbours.T), wires, letters, row)
    return out


def _weighted_graph_expectations(
    edge_angles: np.ndarray, bloch: np.ndarray, wires: np.ndarray, letters: np.ndarray
) -> np.ndarray:
    """After controlled phases (N, n, n) on pure product states (N, n, 3) in the XZ plane."""
    from equiqml.data._kernels import phased_expectations

    flips_first = np.argsort(letters == 3, axis=1, kind="stable")
    wires, letters = (np.take_along_axis(a, flips_first, axis=1) for a in (wires, letters))
    flipped = np.where(letters == 3, -1, wires)
    order = np.lexsort(flipped.T)
    starts = np.flatnonzero(np.diff(flipped[order], axis=0, prepend=-2, append=-2).any(axis=1))
    strings, out = (wires[order], letters[order], starts), np.empty((len(bloch), len(wires)))
    for angles, vectors, row in zip(edge_angles, bloch, out, strict=True):
        values = np.zeros(len(wires))
        phased_expectations(np.exp(1j * angles), vectors, *strings, values)
        row[order] = values
    return out
