"""Graph states, with or without angles on their edges and nodes."""

import dataclasses
from typing import Any, Self

import numpy as np

from equiqml.algebra import (
    graph_expectations,
    graph_spin_blocks,
    graph_sums,
    weighted_graph_expectations,
)
from equiqml.data._adjacency import graph_arrays
from equiqml.data._compact import AbstractCompactInputs
from equiqml.data._encodings import angle_encode, graph_vectors
from equiqml.data._inputs import DenseStates, projected, sorted_keys
from equiqml.data._product import ProductStates
from groups import require_memory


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
            return graph_spin_blocks(self.adjacency)
        what = f"With angles, the full invariant features of a graph on {self.qubits} vertices"
        require_memory(what, 4 * self._entries, remedy="A `PauliReadout` takes any size.")
        parts = [DenseStates(part.dense()).spin_blocks() for part in self._parts()]
        return [np.concatenate(blocks) for blocks in zip(*parts, strict=True)]

    def pauli_sums(self, max_weight: int) -> np.ndarray | None:
        return graph_sums(self.adjacency, max_weight) if self._is_encoded else None

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        if self._is_encoded:
            return graph_expectations(self.adjacency, wires, letters)
        edges, nodes = self._angles()
        bloch = ProductStates.of_angles(nodes).bloch
        return weighted_graph_expectations(edges, bloch, wires, letters)

    def _description(self) -> dict[str, np.ndarray]:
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
