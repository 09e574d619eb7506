"""Which symmetry a certificate may count on."""

from typing import Any

import numpy as np

from equiqml._core import ACCUMULATED
from equiqml.algebra import Blocks, Commutant, relative_miss
from equiqml.models import Model, with_last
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
    own = model.commutant
    if own.moves and _is_own(model, symmetry):
        _verify_moves(own, model.centred_effects(), centre)
        return own
    space = model.commutant_under(rep := counted_symmetry(model, symmetry))
    if rep is not None and space.decomposition is not None and space != own.with_moves(None):
        _verify(model, space, rep, centre)
    return space


def counted_symmetry(model: Model, symmetry: bool | Representation) -> Representation | None:
    """The symmetry that each effect is to have. Of the model's own, that is what fixes classes."""
    if not isinstance(symmetry, Representation):
        return model.surviving_symmetry() if symmetry else None
    if model.can("effects") and model.commutant.moves and _is_own(model, symmetry):
        return model.surviving_symmetry()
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


def _is_own(model: Model, symmetry: bool | Representation) -> bool:
    if isinstance(symmetry, Representation):
        return model.on_input(symmetry) == model.commutant.symmetry
    return symmetry


def _verify_moves(space: Commutant, *tuples: Blocks | None) -> None:
    """The layers may only declare their representations, so the effects are checked."""
    for (effects,) in filter(None, tuples):
        (nearest,) = space.moves.centred(space.moves.folded((with_last(effects, axis=0),)))
        if not (miss := relative_miss(effects, nearest)) <= ACCUMULATED:
            raise ValueError(
                f"The model's classes do not move as its layers declare: its effects are off by "
                f"{miss:.3g} of their norm, and at most {ACCUMULATED:g} is allowed. Every "
                "gate must respect `rep_in` and `rep_out`; otherwise pass `symmetry=False`."
            )


def _verify(model: Model, space: Commutant, rep: Representation, centre: Blocks | None) -> None:
    effects = [model.centred_operators()]
    if centre is not None:
        effects.append(model.commutant.operators(centre))
    miss = max(map(space.relative_distance, effects))
    if miss <= ACCUMULATED:
        return
    message = (
        f"The model does not commute with the symmetry: its effects are off by {miss:.3g} of "
        f"their norm, and at most {ACCUMULATED:g} is allowed. Every gate and the "
        "readout must respect the symmetry; otherwise pass `symmetry=False`, or certify "
        "`measurement_plan(model, shots, twirl=symmetry)`."
    )
    if not miss <= _SLIGHT:
        raise ValueError(message)
    error = NearSymmetryError(message)
    error.symmetry = rep
    raise error
