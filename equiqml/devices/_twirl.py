"""A random element of a group before each shot, which turns any effects into their twirl."""

import dataclasses
import functools
from typing import Any

import numpy as np

from equiqml._core import ROUNDING, private_stream
from equiqml.algebra import Commutant
from equiqml.bounds import counted_symmetry
from equiqml.circuits import Circuit, Wires, product_gates, statement
from equiqml.devices._noise import noisy_effects
from groups import (
    BoundWarning,
    Group,
    Representation,
    decompose,
    listed_elements,
    random_permutations,
    warn,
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
        if self.is_free or self._elements is not None:
            return None
        return (
            f"A random element can precede each shot only for a group of wire permutations, or of "
            f"at most {_MOST_ELEMENTS} elements, and {self.rep.group.title} is neither."
        )

    def require_on(self, qubits: int) -> None:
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

    def surviving(self, noise: Any, wires: Wires) -> Representation | None:
        """What any effects commute with after the noisy element: the group, or its permutations.

        A fixed generic effect decides, so the choice owes nothing to the model or the data.
        """
        if self.is_free:
            return self.rep
        parts = private_stream("generic effect").standard_normal((2, 1, self.rep.dim, self.rep.dim))
        probe = self.averaged(parts[0] + parts[0].mT + 1j * (parts[1] - parts[1].mT), noise, wires)
        moves = [move for move, factors in self._elements or () if all(map(_is_phase, factors))]
        for rep in filter(None, (self.rep, _generated(moves))):
            if Commutant.of(decompose(rep)).contains(probe):
                return rep
        return None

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
                {"wires": list(each.input_wires), "gates": list(map(statement, each.gates))}
                for each in self._circuits(wires)
            ],
        }

    def _circuits(self, wires: Wires) -> list[Circuit]:
        return [_circuit(move, factors, wires) for move, factors in self._elements or ()]

    @functools.cached_property
    def _elements(self) -> list[tuple[np.ndarray, list]] | None:
        return listed_elements(self.rep, _MOST_ELEMENTS)


def twirl_under_noise(model: Any, symmetry: bool | Representation) -> Representation | None:
    """The symmetry to count on under noise, for which a device must draw its elements."""
    rep = counted_symmetry(model, symmetry)
    if rep is None or rep.is_trivial:
        return None
    if (obstacle := RandomElement(rep).obstacle) is None:
        return rep
    if isinstance(symmetry, Representation):
        raise ValueError(f"{obstacle} Pass a finite subgroup as `symmetry`, or False.")
    warn(
        f"{obstacle} So under `noise` the bound is for the circuit alone, without the symmetry.",
        BoundWarning,
    )
    return None


def _is_phase(matrix: np.ndarray) -> bool:
    return abs(matrix - matrix[0, 0] * np.eye(len(matrix))).max() < ROUNDING


def _generated(moves: list[np.ndarray]) -> Representation | None:
    """The group that has these elements, from few of them, or None if it is trivial."""
    generators: list[list[int]] = []
    order = 1
    for move in moves:
        if order < len(moves) and (larger := Group([*generators, move.tolist()]).order) > order:
            generators, order = [*generators, move.tolist()], int(larger)
    return Group(generators).natural() if generators else None


def _circuit(move: np.ndarray, factors: list[np.ndarray], wires: Wires) -> Circuit:
    return Circuit(
        "gates", wires, tuple(wires[w] for w in move), wires, product_gates(factors, wires)
    )
