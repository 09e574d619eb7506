"""The orbits and stabilisers of a group that acts on a register and also permutes some classes."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from groups._group import Group
from groups._parts import _probe
from groups._representation import Representation
from groups._unitaries import MatrixUnitary, Unitary, WireUnitary, compose, tolerance

# For each generator, the class to which it takes each class.
ClassAction = Sequence[Sequence[int]]

# So many permutations of the classes are searched for products that fix them all.
_MOST_PERMUTATIONS = 256


class ClassOrbit(NamedTuple):
    """Classes that the group takes to one another.

    Attributes:
        classes: The least comes first.
        stabiliser: The subgroup that fixes the first.
        carriers: Its generator i is an element t_i that takes the first class to `classes[i]`.
    """

    classes: tuple[int, ...]
    stabiliser: Representation
    carriers: Representation

    def carried(self, member: int, columns: np.ndarray, *, back: bool = False) -> np.ndarray:
        """t_i, or its inverse, times a matrix."""
        carrier = self.carriers._unitaries[member]
        return (_inverse(carrier) if back else carrier).apply(columns)


def class_orbits(rep: Representation, action: ClassAction) -> list[ClassOrbit]:
    """The orbits, in the order of their least class. No element of the group is listed."""
    found: list[ClassOrbit] = []
    for first in range(len(action[0])):
        if not any(first in orbit.classes for orbit in found):
            carriers, fixing = _search(rep, first, lambda s, k: int(action[s][k]), len(action[0]))
            stabiliser = _generated(rep, fixing) if len(carriers) > 1 else rep
            found.append(ClassOrbit((*carriers,), stabiliser, _generated(rep, carriers.values())))
    return found


def fixing_classes(rep: Representation, action: ClassAction) -> Representation:
    """The subgroup that fixes every class, or a part of it if there are very many permutations."""
    moves, start = np.array(action), tuple(range(len(action[0])))
    images, fixing = _search(rep, start, lambda s, p: (*moves[s, list(p)],), _MOST_PERMUTATIONS)
    return _generated(rep, fixing) if len(images) > 1 else rep


def action_on_outcomes(rep: Representation, owners: np.ndarray) -> np.ndarray | None:
    """How `rep` permutes the classes that own its basis states, or None if it mixes them."""
    probe, action = _probe(rep.dim), []
    for unitary in rep._unitaries:
        image, weighted = unitary.apply(probe)[:, 0], unitary.apply(owners[:, None] * probe)[:, 0]
        sources = np.zeros(owners.max() + 1, int)
        sources[owners] = (weighted / image).real.round()
        if np.linalg.norm(weighted - sources[owners] * image) > len(sources) * tolerance([unitary]):
            return None
        action.append(sources.argsort())
    return np.array(action)


def _search(
    rep: Representation, start: Any, step: Callable[[int, Any], Any], most: int
) -> tuple[dict[Any, Unitary], list[Unitary]]:
    """An element that leads to each point of an orbit, and Schreier's generators at its start."""
    carriers: dict[Any, Unitary] = {start: WireUnitary(range(rep.qubits))}
    fixing: dict[Hashable, Unitary] = {}
    queue = [start]
    for point in queue:
        for number, generator in enumerate(rep._unitaries):
            image, product = step(number, point), compose(generator, carriers[point])
            if image in carriers:
                if not (loop := compose(_inverse(carriers[image]), product)).is_phase:
                    fixing.setdefault(_key(loop), loop)
            elif len(queue) < most:
                carriers[image] = product
                queue.append(image)
    return carriers, list(fixing.values())


def _inverse(unitary: Unitary) -> Unitary:
    if isinstance(unitary, MatrixUnitary):
        return MatrixUnitary(unitary.matrix().conj().T)
    back = unitary.permutation.argsort()
    return WireUnitary(back, unitary.factors[back].conj().mT, unitary.phase.conjugate())


def _key(unitary: Unitary) -> Hashable:
    """Equal for unitaries that differ in their phase alone, unless rounding parts them."""
    if isinstance(unitary, WireUnitary):
        return unitary.permutation.tobytes(), (unitary.factors.round(9) + 0.0).tobytes()
    left, right = np.split(_probe(2 * unitary.dim), 2)
    return round(abs(np.vdot(left, unitary.apply(right))), 13)


def _generated(rep: Representation, elements: Any) -> Representation:
    generators = list(elements) or [WireUnitary(range(rep.qubits))]
    return Group._of(generators, (), f"a subgroup of {rep.group.name}").natural()
