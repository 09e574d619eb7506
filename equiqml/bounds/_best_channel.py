"""The equivariant channel with the largest Σ_λ Tr[J_λ Ω_λ], and a proof that none is larger.

Write J_λ = B B†, and scale the rows of B by √(d_λ / d_μ), with μ the input irrep of the row. Let
H_μ hold all entries of those rows, one line for each copy of μ. The trace is preserved just when
every H_μ H_μ† = I. The objective is convex in B, so moving each H_μ to the polar factor of its
gradient never lowers it (Fiurášek, PRA 64, 062310; Reimpell and Werner, PRL 94, 080501).

For any Hermitian Y_μ, no channel exceeds Σ Tr Y_μ + κ λ_max(ω − ⊕ Y_μ ⊗ I), where ω is Ω in the
same scale and κ = Σ m_μ is the trace of ⊕ B B†. That holds whether or not the steps converge.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from equiqml.algebra import adjoint
from groups import LayerDecomposition

_STEPS_PER_PROOF = 10
# A shift of this relative size leaves the inputs that the data never shows depolarised.
_SHIFT = 1e-9


class BestChannel(NamedTuple):
    """The J_λ that were reached, their value, and one that no equivariant channel exceeds."""

    blocks: list[np.ndarray]
    value: float
    upper_bound: float
    steps: int


def row_scales(irreps: LayerDecomposition) -> list[np.ndarray]:
    """For each λ, the √(d_λ / d_μ) of its rows."""
    dims, m_in, m_out = irreps.input.dims, irreps.input.multiplicities, irreps.output.multiplicities
    return [
        np.concatenate(
            [np.full(t * m_in[mu] * m_out[nu], (d / dims[mu]) ** 0.5) for mu, nu, t in own]
        )
        for d, own in zip(irreps.dims, irreps.pairs, strict=True)
    ]


def best_channel(
    irreps: LayerDecomposition, objective: Sequence[np.ndarray], tolerance: float, most_steps: int
) -> BestChannel:
    """Step, with momentum, until the two values lie within `tolerance`."""
    scales, lines = row_scales(irreps), _lines(irreps)
    omegas = [block / np.outer(s, s) for block, s in zip(objective, scales, strict=True)]
    spectra = np.concatenate([np.linalg.eigvalsh(omega) for omega in omegas])
    shift = _SHIFT * (abs(spectra).max() or 1) - min(0, spectra.min())
    ends = np.cumsum([omega.size for omega in omegas])[:-1]

    def blocks(flat: np.ndarray) -> list[np.ndarray]:
        return [p.reshape(len(s), -1) for p, s in zip(np.split(flat, ends), scales, strict=True)]

    def gradient(roots: np.ndarray) -> tuple[np.ndarray, float]:
        """Of the shifted objective, with the value of the plain one."""
        plain = np.concatenate(
            [(w @ b).ravel() for w, b in zip(omegas, blocks(roots), strict=True)]
        )
        return plain + shift * roots, np.vdot(roots, plain).real

    def nearest_channel(flat: np.ndarray) -> np.ndarray:
        roots = np.empty_like(flat)
        for line in lines:
            left, _, right = np.linalg.svd(flat[line], full_matrices=False)
            roots[line] = left @ right
        return roots

    def proof(slope: np.ndarray) -> float:
        parts = [np.linalg.svd(slope[line], full_matrices=False)[:2] for line in lines]
        prices = [(left * values[None]) @ adjoint(left) for left, values in parts]
        excess = max(
            np.linalg.eigvalsh(omega - _spread(prices, own, irreps))[-1]
            for omega, own in zip(omegas, irreps.pairs, strict=True)
        )
        return sum(values.sum() for _, values in parts) + sum(map(len, prices)) * excess

    roots = nearest_channel(np.concatenate([np.diag(s).ravel() + 0j for s in scales]))
    slope, value = gradient(roots)
    before, run, upper = slope, 0, np.inf
    for step in itertools.count():
        if step % _STEPS_PER_PROOF == 0 or step == most_steps:
            upper = min(upper, proof(slope))
            if upper - value <= tolerance or step == most_steps:
                break
        tried = nearest_channel(slope + run / (run + 3) * (slope - before))
        new_slope, new_value = gradient(tried)
        if run and new_value < value:
            run = 0
        else:
            roots, before, slope, value, run = tried, slope, new_slope, new_value, run + 1
    found = [(b @ adjoint(b)) / np.outer(s, s) for b, s in zip(blocks(roots), scales, strict=True)]
    return BestChannel(found, float(value), float(max(upper, value)), step)


def _lines(irreps: LayerDecomposition) -> list[np.ndarray]:
    """For each μ, where the entries of H_μ stand among those of all the B_λ."""
    m_in, m_out = irreps.input.multiplicities, irreps.output.multiplicities
    parts: list[list[np.ndarray]] = [[] for _ in m_in]
    start = 0
    for pairs, side in zip(irreps.pairs, irreps.multiplicities, strict=True):
        for mu, nu, copies in pairs:
            places = start + np.arange(copies * m_in[mu] * m_out[nu] * side)
            parts[mu] += list(places.reshape(copies, m_in[mu], -1))
            start += len(places)
    return [np.hstack(own) for own in parts]


def _spread(
    prices: list[np.ndarray], pairs: Sequence[tuple[int, int, int]], irreps: LayerDecomposition
) -> np.ndarray:
    """⊕ Y_μ ⊗ I, on the rows of one block."""
    m_out = irreps.output.multiplicities
    return scipy.linalg.block_diag(
        *(np.kron(prices[mu], np.eye(m_out[nu])) for mu, nu, t in pairs for _ in range(t))
    )
