"""What defines one training run of Figure 3: its data, its first parameters and its strength λ."""

import math
import threading
from typing import NamedTuple

import numpy as np

from equiqml.datasets import cluster_phase

MODES = ("published", "described")
QUBITS, CLASSES = 6, 4
TRAINING_STATES, TEST_STATES = 8, 1000
STEPS, LEARNING_RATE = 200, 0.005
RUNS = 1400
_TEST_SEED_OFFSET = 99
LARGEST_SEED = 2**32 - 1 - _TEST_SEED_OFFSET


class Architecture(NamedTuple):
    """One panel of the figure."""

    title: str
    formalism: str
    shapes: dict[str, tuple[int, ...]]
    strength_scale: float
    paper_r: float

    def named(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """A vector of parameters as the `params` of `dynamic_pqc` or `qcnn`."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        parts = zip(self.shapes.items(), np.split(flat, ends[:-1]), strict=True)
        return {name: part.reshape(shape) for (name, shape), part in parts}

    @property
    def parameter_count(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes.values())


ARCHITECTURES = {
    "dynamic-pqc": Architecture("Dynamic PQC", "pm", {"dyn": (2, 6, 3), "conv": (15,)}, 0.5, 0.26),
    "qcnn": Architecture(
        "QCNN", "ptm", {"conv": (2, 15), "pool": (2, 3), "dyn1": (6, 3), "dyn2": (2, 3, 3)}, 4, 0.46
    ),
}


class Points(NamedTuple):
    """Couplings (N, 2) of the cluster Hamiltonian, and their classes (N,)."""

    couplings: np.ndarray
    labels: np.ndarray


class Draw(NamedTuple):
    """Everything random in a run."""

    strength: float
    parameters: np.ndarray
    train: Points
    test: Points


class _PerThread(threading.local):
    """Making a generator takes far longer than seeding one again."""

    def __init__(self) -> None:
        self.rng = np.random.RandomState(0)


_THREAD = _PerThread()


def draw_run(architecture: str, mode: str, seed: int) -> Draw:
    """The legacy generator and the order of the draws let the paper's own seeds replay its runs."""
    spec = ARCHITECTURES[architecture]
    rng = _THREAD.rng
    rng.seed(seed)
    strength = abs(rng.normal(0, spec.strength_scale))
    if architecture == "dynamic-pqc":
        dyn = np.dstack([rng.rand(2, 6), rng.rand(2, 6, 2)])
        parameters = np.append(dyn, rng.rand(15))
    else:
        parameters = rng.rand(spec.parameter_count)
    if mode == "described":
        train, test = _phases(TRAINING_STATES, rng), _phases(TEST_STATES, rng)
    else:
        train, test = (
            _boxes(TRAINING_STATES, rng, seed),
            _boxes(TEST_STATES, rng, seed + _TEST_SEED_OFFSET),
        )
    return Draw(strength, parameters, train, test)


def _phases(count: int, rng: np.random.RandomState) -> Points:
    couplings = rng.uniform(-4, 4, (count, 2))
    return Points(couplings, cluster_phase(couplings))


def _boxes(count: int, rng: np.random.RandomState, seed: int) -> Points:
    """Bit i of the class says whether coupling i is high or low. The class weights are random."""
    rng.seed(seed)
    weights = rng.rand(CLASSES)
    labels = np.repeat(np.arange(CLASSES), rng.multinomial(count, weights / weights.sum()))
    uniform = rng.rand(count, 2)
    return Points(np.where(labels[:, None] & [[1, 2]], 1 + uniform, uniform / 2), labels)
