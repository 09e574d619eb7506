"""How far a model's output can move when its layers do: Lemmas 7 to 9 and Appendix E."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from equiqml._core import Array
from equiqml.algebra import process_matrix_to_choi
from equiqml.bounds.layerwise._complexity import amplification
from equiqml.bounds.layerwise._formalisms import (
    dimensions,
    gain,
    trainable_layers,
    weight_matrix,
    weight_norm,
)
from equiqml.channels import Channel
from equiqml.layers import AbstractLayer
from equiqml.models import Model

_RELATIVE_TOLERANCE = 1e-9
_ROUNDING = 1e-13


class PerturbationBound(NamedTuple):
    """Bounds on how far any class probability moves, on any input.

    Attributes:
        printed: The lemma's value. None where its premise ‖U_j‖ ≤ ‖W_j‖/L fails.
        sound: A bound that needs no such premise, and is never the larger of the two.
        norms: ‖U_j‖ for each layer.
    """

    printed: float | None
    sound: float
    norms: tuple[float, ...]


class KrausPerturbationBound(NamedTuple):
    """Estimates of how far the output state moves in trace norm, on any input.

    Attributes:
        printed_kraus: Eq. 209, 3 Σ ‖K‖ ‖K̃‖. It can fall short of the true change.
        printed_stinespring: Eq. 215, 3 Σ_j ‖Ṽ_j‖. It holds when Σ_j ‖Ṽ_j‖ ≤ 0.38.
        sound: Π_j (1 + ‖Ṽ_j‖)² − 1, which always holds. Ṽ_j stacks the K̃ of layer j.
    """

    printed_kraus: float
    printed_stinespring: float
    sound: float


def perturbation_bound(
    model: Model, perturbation: Model | Sequence[ArrayLike], formalism: str
) -> PerturbationBound:
    """Lemma 7 ("pm"), 8 ("ptm") or 9 ("equivariant"): e Σ_j μ_j ‖U_j‖ Π_{l>j} μ_l ‖W_l‖.

    Args:
        model: The model before the change.
        perturbation: The model after it, with the same encoders and readout, or for each
            trainable layer the matrix U_j that is added to its process matrix, PTM or Choi
            matrix. The layers need not stay completely positive. They must keep preserving the
            trace, without which the lemmas are false.
        formalism: Which of the three matrices is meant, and so which norm.

    >>> identity = eq.ChannelLayer.from_channel(eq.Channel.from_kraus([np.eye(2)]))
    >>> shrink_z = np.diag([0, 0, 0, -0.1])
    >>> eq.perturbation_bound(eq.Model([identity]), [shrink_z], "ptm").sound
    0.05
    """
    layers = trainable_layers(model, formalism)
    weights = [weight_matrix(layer, formalism) for layer in layers]
    if isinstance(perturbation, Model):
        moved = _matching_layers(layers, trainable_layers(perturbation, formalism))
        changes = [weight_matrix(new, formalism) - w for new, w in zip(moved, weights, strict=True)]
    else:
        changes = _read_changes(perturbation, layers, weights, formalism)

    gains = np.array([gain(dimensions(layer), formalism) for layer in layers])
    sizes = np.array([weight_norm([(1, w)], formalism) for w in weights])
    norms = np.array([weight_norm([(1, u)], formalism) for u in changes])
    printed = math.e * float(amplification(list(gains * norms), list(gains * sizes)[1:]))
    # The change in the state is traceless, so the unperturbed layer does not stretch it, and no
    # probability moves by more than half its trace norm.
    stretches = np.minimum(1, gains * sizes) + gains * norms
    sound = float(amplification(list(gains * norms), list(stretches[1:]))) / 2
    small = (norms * len(layers) <= sizes * (1 + _RELATIVE_TOLERANCE)).all()
    return PerturbationBound(printed if small else None, sound, tuple(norms.tolist()))


def kraus_perturbation_bound(
    operators: Sequence[ArrayLike], perturbations: Sequence[ArrayLike]
) -> KrausPerturbationBound:
    """Eqs 209 and 215 and their correction, for layers whose Kraus operators K become K + K̃.

    Args:
        operators: For each layer its Kraus operators, of shape (rank, d_out, d_in).
        perturbations: The K̃, in the same shapes.

    >>> eq.kraus_perturbation_bound([[np.eye(2)]] * 2, [[np.eye(2)]] * 2)
    KrausPerturbationBound(printed_kraus=6.0, printed_stinespring=6.0, sound=15.0)
    """
    _check_length("perturbations", perturbations, len(operators))
    products, stacked = 0.0, []
    for index, (given, change) in enumerate(zip(operators, perturbations, strict=True)):
        kraus = np.asarray(given)
        Channel.from_kraus(kraus)  # refuses what is no channel
        change = _read_array(f"perturbations[{index}]", change, kraus.shape)
        products += np.linalg.norm(kraus, 2, (1, 2)) @ np.linalg.norm(change, 2, (1, 2))
        stacked.append(float(np.linalg.norm(change.reshape(-1, kraus.shape[2]), 2)))
    sound = math.prod(1 + norm for norm in stacked) ** 2 - 1
    return KrausPerturbationBound(3 * float(products), 3 * sum(stacked), sound)


def _matching_layers(
    layers: Sequence[AbstractLayer], moved: Sequence[AbstractLayer]
) -> Sequence[AbstractLayer]:
    before, after = ([(x.qubits_in, x.qubits_out) for x in side] for side in (layers, moved))
    if before != after:
        raise ValueError(
            f"`perturbation` must have layers of the model's sizes, {before}, but has {after}."
        )
    return moved


def _read_changes(
    matrices: Sequence[ArrayLike],
    layers: Sequence[AbstractLayer],
    weights: Sequence[Array],
    formalism: str,
) -> list[Array]:
    _check_length("perturbation", matrices, len(layers))
    changes = []
    for index, (matrix, layer, w) in enumerate(zip(matrices, layers, weights, strict=True)):
        name = f"perturbation[{index}]"
        change = _read_array(name, matrix, w.shape)
        tolerance = _RELATIVE_TOLERANCE * np.linalg.norm(change) + _ROUNDING
        mirrored = change.conj() if formalism == "ptm" else change.conj().T
        if np.linalg.norm(change - mirrored) > tolerance:
            raise ValueError(f"`{name}` must be {'real' if formalism == 'ptm' else 'Hermitian'}.")
        leak = _trace_leak(change, dimensions(layer), formalism)
        if leak > tolerance:
            raise ValueError(
                f"`{name}` changes the trace of the output, by a term of size {leak:.3g}. "
                "The perturbation lemmas hold only for changes that preserve the trace."
            )
        changes.append(change)
    return changes


def _trace_leak(change: Array, dims: tuple[int, int], formalism: str) -> float:
    """The size of X ↦ Tr Ψ(X), for the map Ψ whose matrix is `change`."""
    if formalism == "ptm":
        return float(np.linalg.norm(change[0]))
    choi = process_matrix_to_choi(change) if formalism == "pm" else change
    return float(np.linalg.norm(np.trace(choi.reshape(dims * 2), axis1=1, axis2=3)))


def _check_length(name: str, items: Sequence[ArrayLike], layers: int) -> None:
    if len(items) != layers:
        raise ValueError(f"`{name}` needs one entry for each of {layers} layers, not {len(items)}.")


def _read_array(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = np.asarray(values, dtype=complex)
    if array.shape != shape:
        raise ValueError(f"`{name}` must have shape {shape}, but has {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"`{name}` has entries that are NaN or infinite.")
    return array
