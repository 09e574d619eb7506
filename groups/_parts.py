"""A representation in copies, at another size, on a subgroup, or as moves of Pauli letters."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from groups._group import Group
from groups._representation import Representation
from groups._tolerances import ACCUMULATED
from groups._unitaries import PAULIS, Unitary, WireUnitary, compose, tensor_product, tolerance

# Of a larger group, only so many of the shortest words are tried.
_MOST_ELEMENTS = 2048
_LONGEST_PROBE = 2**14


def tiled(rep: Representation, copies: int, margin: int = 0) -> Representation:
    """`rep` on neighbouring registers, with `margin` wires of further copies at each end.

    Where a generator does not act on those wires by themselves, they are left alone.
    """
    size = rep.qubits
    if copies == 1 and not margin:
        return rep
    ends = [np.arange(-margin, 0) % size, np.arange(margin) % size]
    margins: Any = [[_on_wires(unitary, wires) for wires in ends] for unitary in rep._unitaries]
    is_split = not any(part is None for pair in margins for part in pair)
    images = []
    for unitary, pair in zip(rep._unitaries, margins, strict=True):
        left, right = pair if is_split else [WireUnitary(range(margin))] * 2
        images.append(functools.reduce(tensor_product, [left, *[unitary] * copies, right]))
    return Representation(rep.group, _images=tuple(images))


def unit_cell(rep: Representation, sizes: Sequence[int]) -> Representation | None:
    """`rep` on the first of these numbers of wires whose action it repeats, if it moves no wire."""
    unitaries: Any = rep._unitaries
    if not all(
        isinstance(u, WireUnitary) and (np.diff(u.permutation) == 1).all() for u in unitaries
    ):
        return None
    for size in (size for size in sizes if rep.qubits % size == 0):
        if all(np.allclose(u.factors[size:], u.factors[:-size], 0, ACCUMULATED) for u in unitaries):
            images = tuple(WireUnitary(range(size), u.factors[:size]) for u in unitaries)
            return Representation(rep.group, _images=images)
    return None


def _on_wires(unitary: Unitary, wires: np.ndarray) -> WireUnitary | None:
    """Its factor on a run of wires, which may go round the register more than once."""
    if not isinstance(unitary, WireUnitary):
        return None
    moved = np.arange(len(wires)) + unitary.permutation[wires] - wires
    stays = np.array_equal(np.sort(moved), np.arange(len(wires)))
    return WireUnitary(moved, unitary.factors[wires]) if stays else None


def resized(rep: Representation, qubits: int) -> Representation | None:
    """`rep` itself at its own size. At another, what it does to every wire alike, and no move.

    None if some generator treats its wires differently.
    """
    if rep.dim == 2**qubits:
        return rep
    images = []
    for unitary in rep._unitaries:
        if not isinstance(unitary, WireUnitary) or not np.allclose(
            unitary.factors, unitary.factors[:1], 0, ACCUMULATED
        ):
            return None
        images.append(WireUnitary(range(qubits), unitary.factors[0]))
    return Representation(rep.group, _images=tuple(images))


def acts_alike(first: Representation, second: Representation) -> bool:
    """Whether two representations are equal, or on a small register differ only in phases."""
    if first == second:
        return True
    try:
        first.group._require_same(second.group)
    except ValueError:
        return False
    if first.dim != second.dim or first.dim > _LONGEST_PROBE:
        return False
    probe, unitaries = _probe(first.dim), (first._unitaries, second._unitaries)
    for one, other in zip(*unitaries, strict=True):
        image, twin = one.apply(probe), other.apply(probe)
        if np.linalg.norm(image - np.vdot(twin, image) * twin) > tolerance([one, other]):
            return False
    return True


def stabiliser(rep: Representation, operators: np.ndarray) -> Representation | None:
    """A subgroup that commutes with (K, d, d) operators, as it acts in `rep`. None if only I does.

    It has the continuous generators that commute, and all such products of the other generators.
    """
    group, probe = rep.group, _probe(rep.dim)
    moved = operators @ probe

    def commutes(unitary: Unitary) -> bool:
        misses = operators @ unitary.apply(probe) - np.array([*map(unitary.apply, moved)])
        return bool(np.linalg.norm(misses) <= ACCUMULATED * np.linalg.norm(moved))

    if all(map(commutes, rep._unitaries)):
        return rep
    count = len(group._discrete)
    kept: list[tuple[Unitary, Unitary]] = []
    reached = _elements(group, kept, probe)
    generators = [*zip(group._discrete, rep._unitaries, strict=False)]
    for key, (element, image) in _elements(group, generators, probe).items():
        if key not in reached and commutes(image):
            kept.append((element, image))
            reached = _elements(group, kept, probe)
    pairs = zip(group._continuous, rep._unitaries[count:], strict=True)
    axes = [(axis, image) for axis, image in pairs if commutes(image)]
    if not kept and not axes:
        return None
    subgroup = Group._of([g for g, _ in kept], [h for h, _ in axes], f"a subgroup of {group.name}")
    return Representation(subgroup, _images=tuple(image for _, image in kept + axes))


def _elements(
    group: Group, generators: Sequence[tuple[Unitary, Unitary]], probe: np.ndarray
) -> dict[float, tuple[Unitary, Unitary]]:
    """Products of generators with their images, under a number that tells the images apart."""
    other = _probe(2 * len(probe))[len(probe) :]

    def key(image: Unitary) -> float:
        return round(abs(np.vdot(other, image.apply(probe))), 11)

    identity = WireUnitary(range(len(probe).bit_length() - 1))
    queue: list[tuple[Unitary, Unitary]] = [(WireUnitary(range(group.qubits)), identity)]
    found = {key(identity): queue[0]}
    for element, image in queue:
        for generator, its_image in generators if len(found) < _MOST_ELEMENTS else ():
            if (number := key(product := compose(its_image, image))) not in found:
                found[number] = compose(generator, element), product
                queue.append(found[number])
    return found


def letter_moves(rep: Representation) -> list[tuple[np.ndarray, np.ndarray]] | None:
    """What each generator does to Pauli strings, or None unless it takes each to ± another.

    Wire i goes to `wires[i]`, and there its X, Y, Z become `letters[i]`, which are ±1, ±2 or ±3.
    """
    moves = []
    for unitary in rep._unitaries:
        if not isinstance(unitary, WireUnitary):
            return None
        factors, paulis = unitary.factors, PAULIS[1:]
        turns = np.einsum("bij,wjk,akl,wil->wab", paulis, factors, paulis, factors.conj()).real / 2
        if abs(turns - turns.round()).max() > ACCUMULATED:
            return None
        moves.append((unitary.permutation, turns.round().astype(int) @ [1, 2, 3]))
    return moves


def _probe(dim: int) -> np.ndarray:
    """A generic unit vector (dim, 1), which only phases leave where it is."""
    probe = np.random.default_rng(0).standard_normal((dim, 2)).view(complex)
    return probe / np.linalg.norm(probe)
