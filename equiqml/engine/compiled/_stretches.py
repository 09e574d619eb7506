"""Cutting a list of gates into stretches, each of which runs on one cached slice after another.

A basis state lies at the xor of its wires' masks, so the places form a vector space over GF(2). The
gates of a stretch mix only the places in one coset of a small subspace. Such a coset is a slice.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from equiqml.engine.compiled._state_kernel import CELL, TABLE_SHIFT

# A slice and its cotangent fill 32 KiB, which the fastest cache holds.
_SLICE_BITS = (2**15 // (2 * 8 * CELL)).bit_length() - 1
_HALF = 64


class Placed(NamedTuple):
    """A gate's matrix, the masks of its wires and of other live ones, and the place of |0…0⟩.

    A table of phases mixes no wires, so it has none of its own. `in_table` then says how each of
    the others moves the place in it, and `entries` is its first cell.
    """

    entries: np.ndarray
    own: list[int]
    others: list[int]
    shift: int
    in_table: Sequence[int] = ()


class Sliced(NamedTuple):
    """A gate acts at `offsets` xor any sum of `steps`, and sums of `jumps` lead to other slices."""

    entries: np.ndarray
    offsets: np.ndarray
    steps: list[int]
    jumps: list[int]


def stretches(gates: Sequence[Placed]) -> Iterator[list[Sliced]]:
    """The gates in their order, with as many in each stretch as a slice can serve."""
    start = 0
    while start < len(gates):
        first, inside, stop = gates[start], _echelon(gates[start].own), start + 1
        for gate in gates[stop:]:
            wider = _echelon([*inside, *gate.own])
            is_as_live = len(gate.own + gate.others) == len(first.own + first.others)
            if len(wider) > _SLICE_BITS or not is_as_live:
                break
            inside, stop = wider, stop + 1
        basis = list(inside)
        for mask in _echelon(first.own + first.others):
            basis += [mask] * (len(_echelon([*basis, mask])) > len(basis))
        size = max(_SLICE_BITS, len(inside))
        yield [_sliced(gate, basis[:size], basis[size:], first.shift) for gate in gates[start:stop]]
        start = stop


def _sliced(gate: Placed, inside: list[int], outside: list[int], shift: int) -> Sliced:
    if gate.in_table:
        return _with_table(gate, inside, outside, shift)
    if not outside:
        return Sliced(gate.entries, span(gate.own) ^ gate.shift, _echelon(gate.others), [])
    # Each mask carries its own image along, so that reducing a vector leaves the image of that.
    tagged = _echelon([m << _HALF for m in gate.own] + [m << _HALF | m for m in gate.others])

    def without_own(mask: int) -> int:
        return _reduced(mask << _HALF, tagged)

    offsets = span(gate.own) ^ gate.shift ^ without_own(gate.shift ^ shift)
    steps = _echelon([*map(without_own, inside)])
    return Sliced(gate.entries, offsets, steps, [*map(without_own, outside)])


def _with_table(gate: Placed, inside: list[int], outside: list[int], shift: int) -> Sliced:
    tagged = _echelon([m << _HALF | i for m, i in zip(gate.others, gate.in_table, strict=True)])

    def in_table(mask: int) -> int:
        return _reduced(mask << _HALF, tagged) << TABLE_SHIFT

    steps, jumps = ([m | in_table(m) for m in masks] for masks in (_echelon(inside), outside))
    return Sliced(gate.entries, np.array([shift | in_table(gate.shift ^ shift)]), steps, jumps)


def span(masks: Collection[int]) -> np.ndarray:
    """The xor of each subset, with the first mask as the most significant bit."""
    sums = np.zeros(1, int)
    for mask in masks:
        sums = (sums[:, None] ^ [[0, mask]]).ravel()
    return sums


def _reduced(mask: int, basis: list[int]) -> int:
    for other in basis:
        mask = min(mask, mask ^ other)
    return mask


def _echelon(masks: list[int]) -> list[int]:
    """Independent masks of the same span that make the shortest steps, which the caches like."""
    basis: list[int] = []
    for mask in masks:
        if mask := _reduced(mask, basis):
            basis = [*(min(other, other ^ mask) for other in basis), mask]
    return sorted(basis)
