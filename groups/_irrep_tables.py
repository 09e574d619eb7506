"""The standard generators of S_n, U(1) and SU(2), and their irreps on qubits in closed form."""

import math
from collections.abc import Sequence

import numpy as np

from groups._hermitian import Hermitian
from groups._unitaries import PAULIS, Unitary, WireUnitary

# The terms on one wire of the generators of U(1) and of SU(2).
CHARGE = np.diag([0, 1])[None]
SPIN = PAULIS[1:] / 2


def cycle(n: int, start: int, stop: int) -> np.ndarray:
    """The permutation of n wires that cycles those from `start` up to `stop`."""
    wires = np.arange(n)
    wires[start:stop] = np.roll(wires[start:stop], -1)
    return wires


def swap_and_cycle(n: int) -> list[np.ndarray]:
    return [cycle(n, 0, min(n, 2)), cycle(n, 0, n)]


def sums_over_wires(n: int, terms: np.ndarray) -> list[Hermitian]:
    return [Hermitian(terms=np.tile(term, (n, 1, 1))) for term in terms]


def closed_form_table(unitaries: Sequence[Unitary]) -> tuple[list[int], list[int]] | None:
    """Dimensions and multiplicities, in the order of `isotypic_basis`, where a formula has them."""
    if all(unitary.is_phase for unitary in unitaries):
        return [1], [unitaries[0].dim]
    n = unitaries[0].dim.bit_length() - 1
    binomials = [math.comb(n, k) for k in range(n + 1)]
    if list(unitaries) == [*map(WireUnitary, swap_and_cycle(n))]:
        return symmetric_table(n)
    shapes, spins = _schur_weyl(n)
    for terms, table in (CHARGE, ([1] * (n + 1), binomials)), (SPIN, (spins[::-1], shapes[::-1])):
        axes = sums_over_wires(n, terms) if len(terms) == len(unitaries) else []
        if list(unitaries) == [axis.rotation(axis.time) for axis in axes]:
            return table
    return None


def symmetric_table(n: int) -> tuple[list[int], list[int]]:
    """Those of S_n. Among equal dimensions, the character of a swap falls as t rises."""
    shapes, spins = _schur_weyl(n)
    order = sorted(range(len(shapes)), key=shapes.__getitem__)
    return [shapes[t] for t in order], [spins[t] for t in order]


def _schur_weyl(n: int) -> tuple[list[int], list[int]]:
    """For each t, the dimension of the irrep (n − t, t) of S_n, and that of the spin n/2 − t.

    Each is the multiplicity of the other.
    """
    steps = range(n // 2 + 1)
    shapes = [math.comb(n, t) - (math.comb(n, t - 1) if t else 0) for t in steps]
    return shapes, [n + 1 - 2 * t for t in steps]
