"""Which symmetry a certificate may count on."""

import numpy as np

from equiqml._core import private_stream
from equiqml.algebra import COMMUTING_TOLERANCE, Blocks, Commutant, PauliOrbits
from equiqml.devices import RandomElement
from equiqml.models import Model
from groups import Representation, decompose, warn

# A model whose effects miss the symmetry by more than this share of their norm is another model
# once it is twirled, so that has to be asked for.
_SLIGHT = 0.25


class BrokenSymmetryError(ValueError):
    """`twirl` is the symmetry, if it is broken only slightly and a device can draw its elements."""

    def __init__(self, message: str, twirl: Representation | None = None) -> None:
        super().__init__(message)
        self.twirl = twirl


def certified_commutant(
    model: Model, symmetry: bool | Representation, centre: Blocks | None = None
) -> Commutant:
    """The space that the prior covers, once the effects and its `centre` are known to lie in it."""
    if model.reuploads:
        raise ValueError(
            "The certificate does not cover re-uploading models: it needs the output to be linear "
            "in one fixed encoded state. Train with `objective='cross_entropy'`, and bound the "
            "risk with `layerwise_bound` or `holdout_bound`."
        )
    if model.low_weight_space is not None:
        return _orbits(model.low_weight_space, symmetry)
    rep = counted_symmetry(model, symmetry)
    return Commutant(model.qubits_in) if rep is None else _verified(model, rep, centre)


def counted_symmetry(model: Model, symmetry: bool | Representation) -> Representation | None:
    if not isinstance(symmetry, Representation):
        return _own_symmetry(model) if symmetry else None
    if symmetry.dim != 2**model.qubits_in:
        raise ValueError(
            f"`symmetry` acts on a space of dimension {symmetry.dim}, "
            f"but the model takes {model.qubits_in} qubits."
        )
    return symmetry


def device_symmetry(model: Model, symmetry: bool | Representation) -> Representation | None:
    """The symmetry to count on under noise, for which a device must draw its elements."""
    rep = counted_symmetry(model, symmetry)
    if rep is None or rep.is_trivial:
        return None
    if (obstacle := RandomElement(rep).obstacle) is None:
        return rep
    if isinstance(symmetry, Representation):
        raise ValueError(f"{obstacle} Pass a finite subgroup as `symmetry`, or False.")
    warn(f"{obstacle} So under `noise` the bound is for the circuit alone, without the symmetry.")
    return None


def check_symmetry(symmetry: bool | Representation) -> bool | Representation:
    if not isinstance(symmetry, bool | np.bool_ | Representation):
        raise TypeError(
            "`symmetry` must be True, False or a Representation such as `group.natural()`, "
            f"but got {type(symmetry).__name__}."
        )
    return symmetry


def _orbits(own: PauliOrbits, symmetry: bool | Representation) -> PauliOrbits:
    """The strings of a readout's weight, in its own orbits or each by itself."""
    rep = own.orbits.rep
    alone = rep if rep.is_trivial else rep.group.trivial(own.qubits)
    if not isinstance(symmetry, Representation):
        return own.with_symmetry(rep if symmetry else alone)
    if symmetry != rep and not (symmetry.is_trivial and symmetry.dim == rep.dim):
        raise ValueError(
            f"A PauliReadout is certified with its own symmetry, {rep!r}, or with "
            f"`symmetry=False`, but got {symmetry!r}."
        )
    return own.with_symmetry(alone if symmetry.is_trivial else rep)


def _own_symmetry(model: Model) -> Representation | None:
    rep = model.layers[0].rep_in
    if rep is None or rep.is_trivial or model.commutant.decomposition is not None:
        return rep
    # Fresh parameters decide, since the trained ones would make the choice depend on the data.
    generic = model.with_fresh_parameters(private_stream("generic parameters"))
    return rep if Commutant.of(decompose(rep)).contains(_dense_effects(generic)) else None


def _verified(model: Model, rep: Representation, centre: Blocks | None) -> Commutant:
    own = model.commutant
    if own.decomposition is not None and own.decomposition.rep == rep:
        return own
    commutant = Commutant.of(decompose(rep))
    if commutant.decomposition is None:
        return commutant
    effects = [_dense_effects(model)]
    if centre is not None:
        effects.append(own.operators(centre))
    miss = max(map(commutant.relative_distance, effects))
    if miss > COMMUTING_TOLERANCE:
        raise BrokenSymmetryError(
            f"The model does not commute with the symmetry: its effects are off by {miss:.3g} of "
            f"their norm, and at most {COMMUTING_TOLERANCE:g} is allowed. Every gate and the "
            "readout must respect the symmetry; otherwise pass `symmetry=False`, or certify "
            "`measurement_plan(model, shots, twirl=symmetry)`.",
            rep if miss <= _SLIGHT and RandomElement(rep).obstacle is None else None,
        )
    return commutant


def _dense_effects(model: Model) -> np.ndarray:
    return model.commutant.operators(model.centred_effects())
