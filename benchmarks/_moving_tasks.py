"""Two tasks whose label is a wire, and so moves as the wires do."""

import numpy as np

import equiqml as eq


def largest_degree(samples: int, seed: int, vertices: int = 7) -> eq.Dataset:
    """Graph states of G(n, ½) in which one vertex has the largest degree. It is the label."""
    edges = np.triu(np.random.default_rng(seed).random((4 * samples, vertices, vertices)) < 0.5, 1)
    graphs = edges + edges.mT
    degrees = np.sort(graphs.sum(axis=2))
    graphs = graphs[degrees[:, -1] > degrees[:, -2]][:samples]
    return eq.Dataset.from_graphs(graphs.astype(int), graphs.sum(axis=2).argmax(axis=1))


def turned_wire(samples: int, seed: int, wires: int = 5) -> eq.Dataset:
    """Each |0⟩ is turned about a random equatorial axis by N(0, 0.3²), but one by N(1.2, 0.2²)."""
    rng = np.random.default_rng(seed)
    labels, angles = rng.integers(wires, size=samples), rng.normal(0, 0.3, (samples, wires))
    angles[np.arange(samples), labels] = rng.normal(1.2, 0.2, samples)
    sideways = np.sin(angles) * np.exp(2j * np.pi * rng.random(angles.shape))
    return eq.Dataset.from_bloch(
        np.stack([sideways.real, sideways.imag, np.cos(angles)], 2), labels
    )
