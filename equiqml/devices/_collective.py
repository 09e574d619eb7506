"""Measuring every wire along one direction, on states that are held as spin blocks."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import scipy  # Its `stats` is slow to import, and loads at the first use.

from equiqml._core import NEGLIGIBLE, Array, namespace
from equiqml.algebra import spin_coordinates, spin_sides


def spiral_directions(count: int) -> np.ndarray:
    """(count, 2): the polar angles (θ, φ) of directions spread evenly over a hemisphere."""
    steps = np.arange(count)
    return np.stack([np.arccos((steps + 0.5) / count), math.pi * (3 - math.sqrt(5)) * steps], 1)


def collective_effects(qubits: int, directions: Array) -> Array:
    """(L, n + 1, p): the effects "h ones", when every wire is measured along a direction (θ, φ)."""
    xp, blocks = namespace(directions), []
    for t, side in enumerate(spin_sides(qubits)):
        turns, phases = _rotations(side, directions)
        rows = turns * phases[:, None]
        projectors = rows.conj()[..., :, None] * rows[..., None, :]
        blocks.append(xp.pad(projectors, ((0, 0), (t, t), (0, 0), (0, 0))))
    return spin_coordinates(blocks)


def collective_chances(blocks: Sequence[np.ndarray], directions: np.ndarray) -> np.ndarray:
    """(N, L, n + 1): the chances of those effects, which on many wires are too large to hold."""
    count, outcomes, _ = blocks[0].shape
    chances = np.zeros((count, len(directions), outcomes))
    for t, block in enumerate(blocks):
        side = block.shape[1]
        rotations = zip(*_rotations(side, directions), strict=True) if block.any() else ()
        for index, (turn, phases) in enumerate(rotations):
            # The turn about Y is real, so it cannot see the imaginary part.
            images = (block * np.outer(phases, phases.conj())).real.reshape(-1, side) @ turn.T
            chances[:, index, t : t + side] += np.einsum(
                "ha,nah->nh", turn, images.reshape(block.shape)
            )
    return chances


def flipped_counts(qubits: int, up: float, down: float) -> np.ndarray:
    """[h, h']: the chance that h ones become h', if a 0 flips with chance `up`, a 1 `down`."""
    counts = np.arange(qubits + 1)
    kept, risen = (scipy.stats.binom.pmf(counts, counts[:, None], p) for p in (1 - down, up))
    return np.array([np.convolve(kept[h], risen[qubits - h])[: qubits + 1] for h in counts])


def depolarised(blocks: list[np.ndarray], strength: float) -> list[np.ndarray]:
    """The blocks (N, side, side) of states, after ρ ↦ (1 − λ)ρ + λ I/2 on every qubit.

    A binomial number of qubits is lost and replaced by mixed ones, summed by Horner's rule.
    """
    qubits = blocks[0].shape[1] - 1
    most = int(scipy.stats.binom.isf(NEGLIGIBLE, qubits, strength)) if strength else 0
    weights = scipy.stats.binom.pmf(np.arange(most + 1), qubits, strength)
    remains = [blocks]
    for _ in range(most):
        remains.append(_without_qubit(remains[-1]))
    total = [weights[-1] * block for block in remains.pop()]
    for weight, own in zip(weights[-2::-1], reversed(remains), strict=True):
        total = [weight * a + b for a, b in zip(own, _with_mixed_qubit(total), strict=True)]
    return total


def _with_mixed_qubit(blocks: list[np.ndarray]) -> list[np.ndarray]:
    count, qubits, _ = blocks[0].shape
    grown = [np.zeros((count, side, side), complex) for side in spin_sides(qubits)]
    for t, block in enumerate(blocks):
        up, down = _couplings(block.shape[1])
        grown[t][:, 1:, 1:] += up * block / 2
        grown[t][:, :-1, :-1] += up[::-1, ::-1] * block / 2
        if down.size:
            grown[t + 1] += (down * block[:, 1:, 1:] + down[::-1, ::-1] * block[:, :-1, :-1]) / 2
    return grown


def _without_qubit(blocks: list[np.ndarray]) -> list[np.ndarray]:
    """The adjoint of adding a qubit, weighted by the share of a block's copies that came so."""
    qubits, shrunk = blocks[0].shape[1] - 1, []
    for t, side in enumerate(spin_sides(qubits - 1)):
        (up, down), same = _couplings(side), blocks[t]
        share = side * (qubits + 1 - t) / ((side + 1) * qubits)
        block = share * (up * same[:, 1:, 1:] + up[::-1, ::-1] * same[:, :-1, :-1])
        if down.size:
            lower = side * (t + 1) / ((side - 1) * qubits) * blocks[t + 1]
            block[:, 1:, 1:] += down * lower
            block[:, :-1, :-1] += down[::-1, ::-1] * lower
        shrunk.append(block)
    return shrunk


def _couplings(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Products of the Clebsch–Gordan coefficients by which a qubit raises or lowers the spin."""
    roots = np.sqrt(np.arange(1, side + 1) / side)
    return np.outer(roots, roots), np.outer(roots[:-1], roots[:-1])


def _rotations(side: int, directions: Array) -> tuple[Array, Array]:
    """exp(iθ J_y), (L, side, side), and the diagonal of exp(iφ J_z), where J_z falls along it."""
    xp, (heights, axes) = namespace(directions), _eigenpairs_of_jy(side)
    theta, phi = directions.T[:, :, None] * heights[None, None]
    return ((axes[None] * xp.exp(1j * theta)[:, None]) @ axes.conj().T).real, xp.exp(-1j * phi)


@functools.cache
def _eigenpairs_of_jy(side: int) -> tuple[np.ndarray, np.ndarray]:
    steps = np.arange(1, side)
    raising = np.diag(np.sqrt(steps * (side - steps)), 1)
    return np.linalg.eigh((raising - raising.T) / 2j)
