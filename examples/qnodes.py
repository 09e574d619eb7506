"""Eight kinds of PennyLane model, each trained, rounded and certified as its authors write it.

Every task gives its function, the arguments of `from_qnode`, and a function that draws samples.
`benchmarks/plain_loops.py` trains the same functions in PennyLane alone.
"""

import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pennylane as qml

import equiqml as eq

DEVICE = qml.device("default.qubit")
STEPS, BATCH = 300, 128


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


def tic_tac_toe(rng, depth=5):
    """Who has won: −1, 0 or 1? Each layer reads the board, and like squares share their angles."""
    kinds = corners, edges, centre = (0, 2, 8, 6), (1, 5, 7, 3), (4,)
    links = [
        [*zip(corners, edges, strict=True), *zip((2, 8, 6, 0), edges, strict=True)],
        [(edge, 4) for edge in edges],
        [(4, corner) for corner in corners],
    ]

    @qml.qnode(DEVICE)
    def circuit(board, turns, controls):
        for layer in range(depth):
            qml.AngleEmbedding(2 * np.pi / 3 * board.reshape(9), range(9))
            for kind, squares in enumerate(kinds):
                for square in squares:
                    qml.RX(turns[layer, kind, 0], square)
                    qml.RY(turns[layer, kind, 1], square)
            for kind, pairs in enumerate(links):
                for pair in pairs:
                    qml.CRY(controls[layer, kind], pair)
        return [qml.expval(qml.sum(*map(qml.Z, on)) / len(on)) for on in (corners, centre, edges)]

    def draw(count):
        data = eq.datasets.tic_tac_toe(samples=count, seed=rng.integers(2**31))
        boards = np.sign(data.features).reshape(-1, 3, 3)
        return eq.Dataset.from_inputs(boards, np.array([0, 1, -1])[data.labels])

    params = {"turns": rng.normal(size=(depth, 3, 2)), "controls": rng.normal(size=(depth, 3))}
    return circuit, {"params": params}, draw


def variational_classifier(rng):
    """The parity of four bits, as ±1. A plain function adds the bias."""

    @qml.qnode(DEVICE)
    def circuit(weights, bits):
        qml.BasisState(bits, range(4))
        qml.StronglyEntanglingLayers(weights, range(4), ranges=[1, 1])
        return qml.expval(qml.Z(0))

    def classifier(weights, bias, bits):
        return circuit(weights, bits) + bias

    def draw(count):
        bits = rng.integers(2, size=(count, 4))
        return eq.Dataset.from_inputs(bits, 2 * (bits.sum(axis=1) % 2) - 1)

    return classifier, {"params": {"weights": rng.normal(size=(2, 4, 3)), "bias": 0.0}}, draw


def reuploading(rng):
    """Whether a point lies in a disc: the fidelity of one qubit with each class's own state."""

    @qml.qnode(DEVICE)
    def circuit(weights, x, label):
        for angles in weights:
            qml.RY(2 * x[0], 0)
            qml.RZ(2 * x[1], 0)
            qml.Rot(*angles, wires=0)
        return qml.expval(qml.Hermitian(label, 0))

    def fidelities(weights, x, labels):
        return [circuit(weights, x, label) for label in labels]

    def draw(count):
        points = rng.uniform(-1, 1, (count, 2))
        return eq.Dataset.from_inputs(points, (points**2).sum(axis=1) < 2 / np.pi)

    fixed = {"labels": [np.diag([1.0, 0.0]), np.diag([0.0, 1.0])]}
    return fidelities, {"params": {"weights": rng.normal(size=(6, 3))}, "fixed": fixed}, draw


def graph_embedding(rng):
    """Whether a graph on four vertices is connected. The observable is an argument."""

    @qml.qnode(DEVICE)
    def circuit(adjacency, observable, gammas, betas):
        for vertex in range(4):
            qml.Hadamard(vertex)
        for gamma, beta in zip(gammas, betas, strict=True):
            for i, j in itertools.combinations(range(4), 2):
                qml.IsingZZ(gamma * adjacency[i, j], [i, j])
            for vertex in range(4):
                qml.RX(beta, vertex)
        return qml.expval(observable)

    def draw(count):
        upper = np.triu(rng.random((count, 4, 4)) < 0.5, 1)
        matrices = (upper | upper.mT).astype(float)
        return eq.Dataset.from_inputs(matrices, [nx.is_connected(nx.Graph(a)) for a in matrices])

    params = {"gammas": rng.normal(size=3), "betas": rng.normal(size=3)}
    fixed = {"observable": qml.sum(*map(qml.X, range(4))) / 4}
    return circuit, {"params": params, "fixed": fixed, "gain": 1.0, "bias": 0.0}, draw


def dressed_circuit(rng):
    """Which quadrant? A network in front and a head behind, compiled and written for batches."""

    @qml.qnode(DEVICE, interface="jax")
    def circuit(angles, weights):
        for wire in range(4):
            qml.RY(angles[:, wire], wire)
        qml.BasicEntanglerLayers(weights, range(4), rotation=qml.RY)
        return [qml.expval(qml.Z(wire)) for wire in range(4)]

    @eqx.filter_jit
    def dressed(points, front, weights, head):
        values = circuit(jnp.tanh(jax.vmap(front)(points)) * np.pi / 2, weights)
        return jax.vmap(head)(jnp.stack(values, axis=1))

    def draw(count):
        points = rng.normal(size=(count, 2))
        return eq.Dataset.from_inputs(points, (points > 0) @ [1, 2])

    keys = jax.random.split(jax.random.key(rng.integers(2**31)))
    front, head = eqx.nn.Linear(2, 4, key=keys[0]), eqx.nn.Linear(4, 4, key=keys[1])
    params = {"front": front, "weights": rng.normal(size=(1, 4)), "head": head}
    return dressed, {"params": params}, draw


def several_labels(rng):
    """Three labels for a sample: whether each coordinate is small."""

    @qml.qnode(DEVICE)
    def circuit(x, scales, weights):
        qml.AngleEmbedding(scales * x, range(3))
        qml.BasicEntanglerLayers(weights, range(3), rotation=qml.RZ)
        qml.adjoint(qml.BasicEntanglerLayers)(weights / 2, range(3), rotation=qml.RZ)
        return [qml.expval(qml.Z(wire)) for wire in range(3)]

    def draw(count):
        points = rng.uniform(-1, 1, (count, 3))
        return eq.Dataset.from_inputs(points, np.where(abs(points) < [0.4, 0.5, 0.7], 1, -1))

    params = {"scales": rng.uniform(1, 2, 3), "weights": rng.normal(size=(1, 3))}
    return circuit, {"params": params}, draw


def force_field(rng):
    """The energy of two Morse bonds, and the forces, which are its derivatives in the lengths."""

    @qml.qnode(DEVICE)
    def circuit(lengths, stretch, weights):
        for turn, coupling in weights:
            for bond in range(2):
                qml.RY(stretch * lengths[bond] + turn, bond)
            qml.IsingXX(coupling, [0, 1])
        return qml.expval(qml.Z(0) + qml.Z(1))

    def energy_and_forces(lengths, stretch, weights, depth, offset):
        energy, slopes = jax.value_and_grad(circuit)(lengths, stretch, weights)
        return depth * energy + offset, -depth * slopes

    def draw(count):
        lengths = rng.uniform(0.8, 1.8, (count, 2))
        decay = np.exp(1 - lengths)
        energies, forces = ((1 - decay) ** 2).sum(axis=1), -2 * decay * (1 - decay)
        return eq.Dataset.from_inputs(lengths, targets=np.column_stack([energies, forces]))

    params = {"stretch": 1.0, "weights": rng.normal(size=(3, 2)), "depth": 1.0, "offset": 0.0}
    return energy_and_forces, {"params": params}, draw


SAMPLES = {
    qcnn: 20,
    tic_tac_toe: 1000,
    variational_classifier: 200,
    reuploading: 2000,
    graph_embedding: 1000,
    dressed_circuit: 1000,
    several_labels: 1000,
    force_field: 1000,
}
SYMMETRIES = {tic_tac_toe: eq.datasets.tic_tac_toe_group(), graph_embedding: eq.symmetric(4)}
SCALES = {force_field: 0.25}


def trained(task, function, arguments, data):
    """Large steps take angles out of local minima, but they saturate a classical network."""
    rate = 0.05 if task is dressed_circuit else 0.2
    model = eq.from_qnode(function, **arguments)
    return eq.fit(model, data, steps=STEPS, learning_rate=rate, batch_size=BATCH)


def main():
    for task, samples in SAMPLES.items():
        function, arguments, draw = task(np.random.default_rng(0))
        train, test, scale = draw(samples), draw(1000), SCALES.get(task)

        model = trained(task, function, arguments, train)
        rounded = eq.quantise(model, train, tune=False, scale=scale)
        print(f"{task.__name__}: {rounded}, test loss {rounded.losses(test, scale).mean():.3f}")
        if task in SYMMETRIES:
            change = eq.equivariance_error(rounded, test, SYMMETRIES[task])
            print(f"The symmetry changes an output by at most {change:.0e}.")
        print(eq.certify(rounded, train), eq.holdout_bound(rounded, test), sep="\n", flush=True)


if __name__ == "__main__":
    main()
