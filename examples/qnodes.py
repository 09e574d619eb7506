"""Six kinds of QNode, each trained, rounded and certified as it was written.

Every task gives its QNode, the arguments of `from_qnode`, and a function that draws samples.
"""

import itertools

import networkx as nx
import numpy as np
import pennylane as qml

import equiqml as eq

DEVICE = qml.device("default.qubit")


def qcnn(rng):
    """Few data: the phase of a four-spin chain, from its ground state."""

    @qml.qnode(DEVICE)
    def circuit(weights, state):
        qml.StatePrep(state, range(4))
        for (a, b), angles in zip([(0, 1), (2, 3), (1, 3)], [*weights[:1], *weights], strict=True):
            qml.RY(angles[0], a)
            qml.RY(angles[1], b)
            qml.IsingXX(angles[2], [a, b])
            qml.IsingYY(angles[3], [a, b])
            qml.CRY(angles[4], [a, b])
            qml.RY(angles[5], b)
        return qml.probs(wires=3)

    def draw(count):
        data = eq.datasets.heisenberg_dimers(4, samples=count, seed=rng.integers(2**31))
        return eq.Dataset.from_inputs(data.states, data.labels)

    return circuit, {"params": {"weights": rng.normal(size=(2, 6))}}, draw


def tic_tac_toe(rng, depth=2):
    """Who has won? The board enters before every layer, and symmetric squares share angles."""
    kinds = [(0, 2, 8, 6), (1, 5, 7, 3), (4,)]
    corners, edges, _ = kinds
    links = [
        [*zip(corners, edges, strict=True), *zip(np.roll(corners, -1), edges, strict=True)],
        [(edge, 4) for edge in edges],
        [(4, corner) for corner in corners],
    ]

    @qml.qnode(DEVICE)
    def circuit(board, turns, controls):
        for layer in range(depth):
            for square in range(9):
                qml.RX(board[square // 3, square % 3], square)
            for kind, squares in enumerate(kinds):
                for square in squares:
                    qml.RX(turns[layer, kind, 0], square)
                    qml.RY(turns[layer, kind, 1], square)
            for kind, pairs in enumerate(links):
                for pair in pairs:
                    qml.CRY(controls[layer, kind], [int(wire) for wire in pair])
        return [qml.expval(qml.sum(*map(qml.Z, squares)) / len(squares)) for squares in kinds]

    def draw(count):
        data = eq.datasets.tic_tac_toe(samples=count, seed=rng.integers(2**31))
        return eq.Dataset.from_inputs(data.features.reshape(-1, 3, 3), data.labels)

    params = {"turns": rng.normal(size=(depth, 3, 2)), "controls": rng.normal(size=(depth, 3))}
    return circuit, {"params": params}, draw


def variational_classifier(rng):
    """The parity of four bits, as ±1, with a bias."""

    @qml.qnode(DEVICE)
    def circuit(weights, bits):
        qml.BasisState(bits, range(4))
        qml.StronglyEntanglingLayers(weights, range(4), ranges=[1, 1])
        return qml.expval(qml.Z(0))

    def draw(count):
        bits = rng.integers(2, size=(count, 4))
        return eq.Dataset.from_inputs(bits, 2 * (bits.sum(axis=1) % 2) - 1)

    return circuit, {"params": {"weights": rng.normal(size=(2, 4, 3))}, "bias": 0.0}, draw


def reuploading(rng):
    """Whether a point lies in a disc, on one qubit."""

    @qml.qnode(DEVICE)
    def circuit(x, weights):
        for angles in weights:
            qml.RY(2 * x[0], 0)
            qml.RZ(2 * x[1], 0)
            qml.Rot(*angles, wires=0)
        return qml.expval(qml.Z(0))

    def draw(count):
        points = rng.uniform(-1, 1, (count, 2))
        return eq.Dataset.from_inputs(points, (points**2).sum(axis=1) < 2 / np.pi)

    return circuit, {"params": {"weights": rng.normal(size=(6, 3))}}, draw


def graph_embedding(rng):
    """Whether a graph on four vertices is connected. The encoding itself is trained."""

    @qml.qnode(DEVICE)
    def circuit(adjacency, gammas, betas):
        for vertex in range(4):
            qml.Hadamard(vertex)
        for gamma, beta in zip(gammas, betas, strict=True):
            for i, j in itertools.combinations(range(4), 2):
                qml.IsingZZ(gamma * adjacency[i, j], [i, j])
            for vertex in range(4):
                qml.RX(beta, vertex)
        return qml.expval(qml.sum(*map(qml.X, range(4))) / 4)

    def draw(count):
        upper = np.triu(rng.random((count, 4, 4)) < 0.5, 1)
        matrices = (upper | upper.mT).astype(float)
        return eq.Dataset.from_inputs(matrices, [nx.is_connected(nx.Graph(a)) for a in matrices])

    params = {"gammas": rng.normal(size=3), "betas": rng.normal(size=3)}
    return circuit, {"params": params, "gain": 1.0, "bias": 0.0}, draw


def force_field(rng):
    """The energy of two Morse bonds, from their lengths. It lies far outside [−1, 1]."""

    @qml.qnode(DEVICE)
    def circuit(lengths, stretch, weights):
        for turn, coupling in weights:
            for bond in range(2):
                qml.RY(stretch * lengths[bond] + turn, bond)
            qml.IsingXX(coupling, [0, 1])
        return qml.expval(qml.Z(0) + qml.Z(1))

    def draw(count):
        lengths = rng.uniform(0.7, 1.8, (count, 2))
        energies = 5 * ((1 - np.exp(1.5 * (1 - lengths))) ** 2).sum(axis=1) - 76
        return eq.Dataset.from_inputs(lengths, targets=energies)

    params = {"stretch": 1.0, "weights": rng.normal(size=(3, 2))}
    return circuit, {"params": params, "gain": 1.0, "bias": 0.0}, draw


SAMPLES = {
    qcnn: 20,
    tic_tac_toe: 1000,
    variational_classifier: 200,
    reuploading: 2000,
    graph_embedding: 1000,
    force_field: 1000,
}


def main():
    for task, samples in SAMPLES.items():
        circuit, arguments, draw = task(np.random.default_rng(0))
        train, test = draw(samples), draw(1000)
        scale = 1.0 if task is force_field else None

        model = eq.from_qnode(circuit, **arguments)
        model = eq.fit(model, train, steps=300, learning_rate=0.2, batch_size=128)
        rounded = eq.quantise(model, train, tune=task is not tic_tac_toe, scale=scale)
        print(f"{task.__name__}: {rounded}, test loss {rounded.losses(test, scale).mean():.3f}")
        print(eq.certify(rounded, train), eq.holdout_bound(rounded, test), sep="\n", flush=True)


if __name__ == "__main__":
    main()
