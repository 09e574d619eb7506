"""A random element of a group before each shot, which turns any effects into their twirl."""

import dataclasses
import functools
from typing import Any

import numpy as np

from equiqml.circuits import Circuit, Sequence, Wires, exact_unitary, statement
from equiqml.devices._noise import noisy_effects
from groups import (
    Representation,
    check_representation,
    listed_elements,
    random_permutations,
)

_MOST_ELEMENTS = 1024


@dataclasses.dataclass(frozen=True)
class RandomElement:
    """A uniform element as a circuit, whose `input_wires` say where to prepare each qubit.

    Moving wires thus takes no gate. Anything more does, and those gates are as noisy as any.
    """

    rep: Representation

    @property
    def is_free(self) -> bool:
        return self.rep.wire_permutations is not None

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be run, if it cannot."""
        if self.is_free or _elements(self.rep) is not None:
            return None
        return (
            f"A random element can precede each shot only for a group of wire permutations, or of "
            f"at most {_MOST_ELEMENTS} elements, and {self.rep.group.title} is neither."
        )

    def require_on(self, qubits: int) -> None:
        check_representation("twirl", self.rep)
        if self.rep.dim != 2**qubits:
            raise ValueError(f"`twirl` is {self.rep!r}, but the model takes {qubits} qubits.")
        if self.obstacle:
            raise ValueError(f"{self.obstacle} Use a finite subgroup.")

    def draws(
        self, shots: int, wires: Wires, rng: np.random.Generator
    ) -> list[tuple[Circuit, int]]:
        """An independent element for each shot: the distinct ones, each with its count."""
        if (generators := self.rep.wire_permutations) is not None:
            drawn = random_permutations(np.array(generators), shots, rng)
            moves, counts = np.unique(drawn, axis=0, return_counts=True)
            circuits = [_circuit(move, [], wires) for move in moves]
        else:
            circuits = self._circuits(wires)
            counts = rng.multinomial(shots, np.full(len(circuits), 1 / len(circuits)))
        return [pair for pair in zip(circuits, counts.tolist(), strict=True) if pair[1]]

    def averaged(self, effects: np.ndarray, noise: Any, wires: Wires) -> np.ndarray:
        """The effects (R, d, d) of the element and then of these, on average."""
        if noise is None or self.is_free:
            return self.rep.twirl(effects)
        circuits = self._circuits(wires)
        total = sum(noisy_effects(each, noise, effects, is_read=False) for each in circuits)
        return np.divide(total, len(circuits))

    def instruction(self, wires: Wires) -> dict[str, Any]:
        """What to do, for a plan's rule."""
        if (generators := self.rep.wire_permutations) is not None:
            return {
                "do": "Draw a uniform permutation p from the group that these generate. "
                "Prepare qubit i on input_wires[p[i]].",
                "generators": np.array(generators).tolist(),
            }
        return {
            "do": "Draw one uniformly. Prepare qubit i on its wires[i], then run its gates.",
            "elements": [
                {"wires": list(each.input_wires), "gates": list(map(statement, each._gates))}
                for each in self._circuits(wires)
            ],
        }

    def _circuits(self, wires: Wires) -> list[Circuit]:
        return [_circuit(move, factors, wires) for move, factors in _elements(self.rep) or ()]


@functools.lru_cache(maxsize=4)
def _elements(rep: Representation) -> list[tuple[np.ndarray, list]] | None:
    return listed_elements(rep, _MOST_ELEMENTS)


def _circuit(move: np.ndarray, factors: list[np.ndarray], wires: Wires) -> Circuit:
    sequence, rest = Sequence(), wires
    for factor in factors:
        width = len(factor).bit_length() - 1
        exact_unitary(sequence, factor.astype(complex), rest[:width])
        rest = rest[width:]
    return Circuit("gates", wires, tuple(wires[w] for w in move), wires, tuple(sequence.finish()))
