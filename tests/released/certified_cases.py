"""The calls that made the stored models with a certificate, and the data that they need."""

from pathlib import Path

import numpy as np
import pennylane as qml

import equiqml as eq
from equiqml.sklearn import EquivariantClassifier

# Stored, since a certificate is tied to the bits of its data.
with np.load(Path(__file__).with_name("samples.npz")) as stored:
    GRAPHS = eq.Dataset.from_graphs(stored["graphs"], stored["connected"])
    POINTS = eq.Dataset.from_inputs(stored["points"], stored["sides"])
PAIRS = eq.Dataset(GRAPHS, target_states=np.eye(2)[GRAPHS.labels])
S5 = eq.symmetric(5).natural()


@qml.qnode(qml.device("default.qubit", wires=2))
def circuit(x, weights):
    qml.RY(x[0] + weights[0], 0)
    qml.RY(x[1] * weights[1], 1)
    qml.CNOT([1, 0])
    return qml.expval(qml.Z(0))


def _layer():
    return eq.Model([eq.EquivariantLayer(S5, S5.group.trivial(1))])


def _rounded():
    model = eq.from_qnode(circuit, {"weights": np.array([2.0, 0.3])})
    return eq.quantise(eq.fit(model, POINTS, steps=100), POINTS)


def _network():
    tile = eq.EquivariantLayer(eq.su2(2).natural(), eq.su2(1).natural())
    last = eq.EquivariantLayer(eq.su2(2).natural(), eq.su2(2).trivial(1))
    return eq.fit(eq.Model([eq.TiledLayer(tile, 2), last], stride=1), GRAPHS, "logistic", steps=50)


# For each name, what makes the model, its data, and the functions that `load` needs.
MODELS = {
    "compression": (lambda: eq.pick_to_learn(GRAPHS, S5, seed=3), GRAPHS, []),
    "pretrained": (lambda: eq.pick_to_learn(GRAPHS, S5, pretrain=0.3), GRAPHS, []),
    "general": (lambda: eq.pick_to_learn(GRAPHS, max_picks=40), GRAPHS, []),
    "readout": (lambda: eq.pick_to_learn(GRAPHS, S5, max_weight=3), GRAPHS, []),
    "prior": (lambda: eq.fit(_layer(), GRAPHS, prior_fraction=0.5, steps=150), GRAPHS, []),
    "rounded": (_rounded, POINTS, [circuit]),
    # From format 3 on.
    "learned": (lambda: eq.learn(GRAPHS, S5), GRAPHS, []),
    "channel": (lambda: eq.optimal_channel(PAIRS, S5).model, PAIRS, []),
    "network": (_network, GRAPHS, []),
}
CLASSIFIERS = {
    "compression": {"objective": "compression", "prior_fraction": 0.3},
    "prior": {"prior_fraction": 0.5, "steps": 150},
}


def classifier(name):
    unfitted = EquivariantClassifier("S5", encoding=None, **CLASSIFIERS[name])
    return unfitted.fit(GRAPHS.states, GRAPHS.labels)
