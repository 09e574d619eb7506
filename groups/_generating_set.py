"""The generators of a group, or their images, and the finite group of the unitary ones."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from groups import _display
from groups._alternating import full_order, product_order
from groups._hermitian import Hermitian
from groups._limits import TooLargeError
from groups._orbits import MAX_POINTS, Action, permutation_action
from groups._pauli_strings import closure, letters_of
from groups._schreier_sims import StabiliserChain
from groups._unitaries import Unitary, WireUnitary, wire_permutations


@dataclasses.dataclass(frozen=True)
class GeneratingSet:
    """Unitary and Hermitian generators on one register, numbered g0, g1, … in that order."""

    gates: tuple[Unitary, ...]
    axes: tuple[Hermitian, ...]

    @property
    def dim(self) -> int:
        return (self.gates or self.axes)[0].dim

    @property
    def spelled(self) -> list[str]:
        return [*map(_display.spell, self.gates), *map(_display.spell, self.axes)]

    def unitaries(self, images: "GeneratingSet") -> tuple[Unitary, ...]:
        """The image of each gate, and of the rotation that stands for each axis."""
        pairs = zip(self.axes, images.axes, strict=True)
        return *images.gates, *(image.rotation(axis.time) for axis, image in pairs)

    @property
    def action(self) -> Action:
        """The gates as permutations, with a base."""
        if (action := self._closed_action) is None:
            raise TooLargeError(
                "The generators seem to generate an infinite group: their orbits do not close "
                f"within the limit (at most {MAX_POINTS} points). Give rotation angles as exact "
                "fractions of π, or pass the generators of continuous rotations in `hermitian`."
            )
        return action

    @cached_property
    def _closed_action(self) -> Action | None:
        return permutation_action(self.gates)

    @cached_property
    def order(self) -> int:
        if (moves := wire_permutations(self.gates)) is not None:
            return full_order(moves) or product_order(moves) or self.chain.order
        moving = tuple(gate for gate in self.gates if wire_permutations([gate]))
        strings = [_pauli_string(gate) for gate in self.gates if gate not in moving]
        if any(letters is None for letters in strings):
            return self.chain.order
        # Permutations and Pauli strings make a semidirect product.
        flips = 2 ** len(closure(strings, wire_permutations(moving) or ()))
        return flips * (GeneratingSet(moving, ()).order if moving else 1)

    @cached_property
    def chain(self) -> StabiliserChain:
        return StabiliserChain(*self.action)


def _pauli_string(gate: Unitary) -> Any:
    stays = isinstance(gate, WireUnitary) and (np.diff(gate.permutation) == 1).all()
    return letters_of(gate) if stays else None
