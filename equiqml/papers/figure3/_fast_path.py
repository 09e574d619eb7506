"""Training and scoring an architecture on its compiled sheet."""

import functools

import numpy as np

from equiqml.datasets import cluster_basis, cluster_coefficients
from equiqml.papers.figure3._assembly import link
from equiqml.papers.figure3._objective import PROJECTORS, write_objective
from equiqml.papers.figure3._settings import CLASSES, LEARNING_RATE, Points
from equiqml.papers.figure3._sheet import LANES, Sheet


class FastPath:
    """One architecture in one mode. Each call has its own memory, so threads are safe."""

    def __init__(self, architecture: str, mode: str) -> None:
        sheet = Sheet()
        self._objective = objective = write_objective(sheet, architecture, mode)
        self._forward = link(sheet, objective.probability.value)
        self._both_ways = link(sheet, objective.value, gradient=True)

        # The ground states span eight dimensions, so each class's probability is an 8 × 8 form,
        # which its values on the 36 sums of two basis vectors determine.
        span = len(cluster_basis())
        probes = np.eye(span)[np.array(np.triu_indices(span))].sum(axis=0)
        self._to_forms = np.linalg.pinv([np.kron(probe, probe) for probe in probes])
        inputs = self._inputs(probes.repeat(CLASSES, axis=0), np.tile(range(CLASSES), len(probes)))
        self._probes = inputs.reshape(-1, LANES, inputs.shape[1]).mT.copy()
        self._ports = np.append(objective.probability.inputs, objective.projector)

    def value_and_gradient(
        self, parameters: np.ndarray, strength: float, train: Points
    ) -> tuple[float, np.ndarray]:
        """The objective, and what the optimiser receives as its gradient."""
        memory, state = self._descend(parameters, strength, train, np.zeros(1))
        return memory[self._both_ways.cells[self._objective.value]].mean(), state[1]

    def train(
        self, parameters: np.ndarray, strength: float, train: Points, steps: int
    ) -> np.ndarray:
        """The parameters after `steps` steps of Adam on eight states."""
        t = np.arange(1, steps + 1)
        step_sizes = LEARNING_RATE * np.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return self._descend(parameters, strength, train, step_sizes)[1][0]

    def probabilities(self, parameters: np.ndarray, couplings: np.ndarray) -> np.ndarray:
        """The class probabilities (N, 4) of the ground states at any number of couplings."""
        memory, cells = self._forward.memory(parameters), self._forward.cells
        ports, result = cells[self._ports], cells[self._objective.probability.value]
        values = np.empty((len(self._probes), LANES))
        for i, inputs in enumerate(self._probes):
            memory[ports] = inputs
            self._forward.run(memory)
            values[i] = memory[result]
        coordinates = cluster_coefficients(couplings)
        count, span = coordinates.shape
        forms = (self._to_forms @ values.reshape(-1, CLASSES)).reshape(span, -1)
        return (coordinates[:, None, :] @ (coordinates @ forms).reshape(count, span, -1))[:, 0]

    def _inputs(self, coordinates: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.hstack([self._objective.probability.encode(coordinates), PROJECTORS[labels]])

    def _descend(
        self, parameters: np.ndarray, strength: float, train: Points, step_sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        memory, cells = self._both_ways.memory(parameters), self._both_ways.cells
        inputs = self._inputs(cluster_coefficients(train.couplings), train.labels)
        memory[cells[self._ports]], memory[cells[self._objective.strength]] = inputs.T, strength
        return memory, self._both_ways.descend(memory, parameters, step_sizes)


@functools.cache
def fast_path(architecture: str, mode: str) -> FastPath:
    """The compiled objective, built once in each process."""
    return FastPath(architecture, mode)
