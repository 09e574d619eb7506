"""The certificate of rounded models on four tasks: `python benchmarks/rounding.py [TASK ...]`."""

import argparse
import itertools
import time
from typing import Any

import numpy as np
import pennylane as qml

import equiqml as eq

SAMPLES, VERTICES, ROUNDS, SCALE = 2000, 6, 6, 0.5
TEST_SEED = 1000
PAIRS = list(itertools.combinations(range(VERTICES), 2))
WIRES = range(VERTICES)


def graph_circuit(params: Any) -> None:
    """Tied with 20 angles, or the same gates with 169."""
    angles = iter(params)

    def each(gate: Any, places: Any) -> None:
        shared = next(angles) if len(params) == 20 else None
        for wires in places:
            gate(next(angles) if shared is None else shared, wires)

    for _ in range(ROUNDS):
        each(qml.IsingZZ, PAIRS)
        each(qml.RX, WIRES)
        each(qml.RY, WIRES)
    each(qml.CRY, [(wire, "answer") for wire in WIRES])
    each(qml.RY, ["answer"])


@qml.qnode(qml.device("default.qubit"))
def reuploading(x: Any, weights: Any) -> Any:
    for angles in weights:
        qml.RY(2 * x[0], 0)
        qml.RZ(2 * x[1], 0)
        qml.Rot(*angles, wires=0)
    return qml.expval(qml.Z(0))


def sample(task: str, seed: int) -> eq.Dataset:
    if task in ("tied", "free"):
        return eq.datasets.graph_connectivity(VERTICES, samples=SAMPLES, seed=seed)
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (SAMPLES, 2))
    squares = (points**2).sum(axis=1)
    if task == "circle":
        return eq.Dataset.from_inputs(points, squares < 2 / np.pi)
    noise = rng.uniform(-0.2, 0.2, SAMPLES)
    return eq.Dataset.from_inputs(points, targets=0.7 * np.cos(2 * squares) + noise)


def measure(task: str, seed: int) -> None:
    began, rng, data = time.process_time(), np.random.default_rng(seed), sample(task, seed)
    if task in ("tied", "free"):
        params = rng.normal(0, 0.3, 20 if task == "tied" else 169)
        model: Any = eq.Model([eq.CircuitLayer(graph_circuit, params, WIRES, ["answer"])])
        model = eq.fit(model, data, "logistic", steps=500, batch_size=256)
    else:
        model = eq.from_qnode(reuploading, {"weights": rng.normal(size=(ROUNDS, 3))})
        model = eq.fit(model, data, steps=500, batch_size=256)
    scale = SCALE if task == "regression" else None
    for tune in (False, True):
        rounded = eq.quantise(model, data, tune=tune, scale=scale)
        print(f"{task}, seed {seed}, tune={tune}: {eq.certify(rounded, data)}")
    test = rounded.losses(sample(task, TEST_SEED), scale).mean()
    print(f"test loss {test:.4f}, {time.process_time() - began:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["tied", "free", "circle", "regression"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for task, seed in itertools.product(options.tasks, range(options.seeds)):
        measure(task, seed)
