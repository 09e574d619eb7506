"""The norm in which the certificate measures effects, and the scales of noise that go with it.

The Frobenius norm counts an irrep's block d times, and the block norm once. Each gives a prior that
is fixed before the data is seen, so one proof serves both.
"""

import dataclasses
import math

import numpy as np

from equiqml._core import check_choice
from equiqml.algebra import Commutant
from equiqml.bounds.certificates._terms import SIGMAS

_NORMS = ("frobenius", "block")


def check_norm(norm: str | None) -> str | None:
    return None if norm is None else check_choice("norm", norm, _NORMS)


def norm_of(commutant: Commutant) -> str:
    return _NORMS[commutant.block_norm]


def in_norms(commutant: Commutant, own: Commutant, norm: str | None) -> tuple[Commutant, ...]:
    """The certified `commutant` in each norm that is tried, for a model that has its `own`."""
    if norm == "frobenius" or (norm is None and not (commutant.in_spin_basis and commutant == own)):
        return (commutant,)
    if not commutant.is_spin or commutant != own:
        raise ValueError(
            "The block norm is for an `EquivariantLayer` of S_n with an invariant readout, "
            "certified with that symmetry. Leave `norm` out."
        )
    by_blocks = dataclasses.replace(commutant, block_norm=True)
    return (by_blocks,) if norm else (by_blocks, commutant)


def sigmas_for(commutant: Commutant) -> np.ndarray:
    """The grid of σ. For spin blocks it goes on upwards, to four times the norm of the identity."""
    if not (commutant.in_spin_basis or commutant.block_norm):
        return SIGMAS
    identity_sq = np.dot(commutant.weights, commutant.multiplicities)
    steps = np.arange(math.ceil(2 * math.log2(identity_sq)), 0, -1)
    return np.concatenate([SIGMAS[0] * 2.0 ** (steps / 4), SIGMAS])


def grid_share(commutant: Commutant, norms: int) -> float:
    """The factor on δ that pays for trying this many `norms`, and for a longer grid of σ."""
    return SIGMAS.size / sigmas_for(commutant).size / norms
