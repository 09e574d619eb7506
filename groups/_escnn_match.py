"""Finding the escnn group that has the structure of one of ours."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from groups._from_escnn import generators, import_escnn, regular_permutation
from groups._group import Group
from groups._isomorphism import CayleyTable, isomorphism, listed
from groups._limits import TooLargeError
from groups._rotation_structure import structure
from groups._unitaries import WireUnitary

MAX_ORDER = 512
_ROTATIONS = {0: "no continuous rotations", 1: "the rotations of SO(2)", 3: "those of SO(3)"}


def match(ours: Group, given: Any) -> tuple[Any, list[Any], np.ndarray]:
    """The escnn group, its elements that stand for our generators, and their `turns`."""
    turns, parts, finite, reverses = structure(repr(ours), ours._generating_set)
    rank = turns.shape[1]
    table = _our_table(Group._of(finite or [WireUnitary([0])], [], ours.name))
    order = len(table.products)
    for group in _known(order, rank, any(reverses)) if given is None else [given]:
        curves = generators(group).curves
        if len(curves) != rank or (rank == 0 and group.order() != order):
            continue
        if rank == 3 and curves[0](1.0) @ curves[1](1.0) == curves[1](1.0) @ curves[0](1.0):
            continue
        elements, theirs = _their_table(group)
        flips = [rank == 1 and e @ curves[0](1.0) != curves[0](1.0) @ e for e in elements]
        found = isomorphism(table, theirs, np.equal.outer(reverses or [False], flips))
        if found is not None:
            rests = [group.identity if part is None else elements[found[part]] for part in parts]
            return group, [*map(functools.partial(_turned, curves), turns, rests)], turns
    wanted = (
        "any escnn group that is tried by default" if given is None else f"escnn's {given.name}"
    )
    raise ValueError(
        f"{ours!r} is not isomorphic to {wanted}. It has {_ROTATIONS[rank]} and a finite part of "
        f"order {order}{', which reverses them' * any(reverses)}."
    )


def _known(order: int, rank: int, reverses: bool) -> Iterator[Any]:
    """The groups of escnn whose rotations and finite part have the right size."""
    escnn = import_escnn()
    named = {
        (0, False, 24): escnn.octa_group,
        (0, False, 48): escnn.full_octa_group,
        (0, False, 60): escnn.ico_group,
        (0, False, 120): escnn.full_ico_group,
        (1, False, 1): escnn.so2_group,
        (1, False, 2): escnn.cylinder_group,
        (1, True, 2): escnn.o2_group,
        (1, True, 4): escnn.full_cylinder_group,
        (3, False, 1): escnn.so3_group,
        (3, False, 2): escnn.o3_group,
    }
    if (rank, reverses, order) in named:
        yield named[rank, reverses, order]()
    if rank:
        rotations = named[rank, reverses, 1 + reverses]()
        for factor in _known(order // (1 + reverses), 0, False):
            yield escnn.direct_product(factor, rotations)
        return
    families = [
        (1, escnn.cyclic_group),
        (2, escnn.dihedral_group),
        (2, escnn.cylinder_discrete_group),
        (4, escnn.full_cylinder_discrete_group),
    ]
    yield from (family(order // factor) for factor, family in families if order % factor == 0)


def _our_table(finite: Group) -> CayleyTable:
    if finite.order > MAX_ORDER:
        raise TooLargeError(
            f"escnn would list the {finite.order} elements of {finite.name}, over the limit of "
            f"{MAX_ORDER}."
        )
    permutations, base = finite._generating_set.action
    moves = [functools.partial(_moved, permutation) for permutation in permutations]
    return listed(tuple(base), moves)[1]


def _moved(permutation: np.ndarray, points: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(permutation[list(points)].tolist())


def _their_table(group: Any) -> tuple[list[Any], CayleyTable]:
    """The finite part's elements, and their table. escnn multiplies too slowly to fill it."""
    steps = generators(group).elements or [group.identity]
    if group.order() > 0:
        elements = list(group.elements)
        permutations = [regular_permutation(elements, step) for step in steps]
        return elements, CayleyTable.of(permutations, elements.index(group.identity))
    # Equal elements of a continuous group may differ in their hash, so they go by number.
    elements = [group.identity]

    def times(step: Any, number: int) -> int:
        if (product := step @ elements[number]) not in elements:
            elements.append(product)
        return elements.index(product)

    return elements, listed(0, [functools.partial(times, step) for step in steps])[1]


def _turned(curves: list[Callable[[float], Any]], turn: np.ndarray, rest: Any) -> Any:
    """exp(i turn · S) times `rest`, where curve k is t ↦ exp(it S_k)."""
    factors = [curve(angle) for curve, angle in zip(curves, turn, strict=True)]
    if len(curves) == 3:
        x, y, z = turn
        tilt = curves[2](-np.arctan2(y, x)) @ curves[1](-np.arctan2(np.hypot(x, y), z))
        factors = [tilt, curves[2](float(np.linalg.norm(turn))), ~tilt]
    return functools.reduce(operator.matmul, [*factors, rest])
