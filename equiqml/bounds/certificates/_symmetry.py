"""Which symmetry a certificate may count on."""

from typing import Any

import numpy as np

from equiqml.algebra import COMMUTING_TOLERANCE, Blocks, Commutant
from equiqml.models import Model
from groups import Representation, representation_of

# A model whose effects miss the symmetry by more than this share of their norm does not have it.
_SLIGHT = 0.25


class NearSymmetryError(ValueError):
    """The model breaks this `symmetry`, but only slightly."""

    symmetry: Representation


def certified_commutant(
    model: Model, symmetry: bool | Representation, centre: Blocks | None = None
) -> Commutant:
    """The space that the prior covers, once the effects and its `centre` are known to lie in it."""
    model.require("pac-bayes")
    space = model.commutant_under(rep := counted_symmetry(model, symmetry))
    if rep is not None and space.decomposition is not None and space != model.commutant:
        _verify(model, space, rep, centre)
    return space


def counted_symmetry(model: Model, symmetry: bool | Representation) -> Representation | None:
    if not isinstance(symmetry, Representation):
        return model.surviving_symmetry() if symmetry else None
    symmetry = model.on_input(symmetry)
    if symmetry.dim != 2**model.qubits_in:
        raise ValueError(
            f"`symmetry` acts on a space of dimension {symmetry.dim}, "
            f"but the model takes {model.qubits_in} qubits."
        )
    return symmetry


def check_symmetry(symmetry: Any) -> bool | Representation:
    if isinstance(symmetry, bool | np.bool_):
        return bool(symmetry)
    return representation_of(symmetry)


def _verify(model: Model, space: Commutant, rep: Representation, centre: Blocks | None) -> None:
    effects = [_dense_effects(model)]
    if centre is not None:
        effects.append(model.commutant.operators(centre))
    miss = max(map(space.relative_distance, effects))
    if miss <= COMMUTING_TOLERANCE:
        return
    message = (
        f"The model does not commute with the symmetry: its effects are off by {miss:.3g} of "
        f"their norm, and at most {COMMUTING_TOLERANCE:g} is allowed. Every gate and the "
        "readout must respect the symmetry; otherwise pass `symmetry=False`, or certify "
        "`measurement_plan(model, shots, twirl=symmetry)`."
    )
    if not miss <= _SLIGHT:
        raise ValueError(message)
    error = NearSymmetryError(message)
    error.symmetry = rep
    raise error


def _dense_effects(model: Model) -> np.ndarray:
    return model.commutant.operators(model.centred_effects())
