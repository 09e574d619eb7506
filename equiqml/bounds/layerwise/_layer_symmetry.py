"""Which representations each layer respects, as the equivariant bound needs to know."""

from collections.abc import Sequence

import numpy as np

from equiqml._core import ACCUMULATED, NEGLIGIBLE, Array
from equiqml.layers import AbstractLayer
from groups import Representation, representation_of

Pair = tuple[Representation, Representation]


def layer_representations(
    layers: Sequence[AbstractLayer], symmetry: Representation | None
) -> list[Pair]:
    """(rep_in, rep_out) for each layer, each starting where the one before it ends.

    Without `symmetry` every layer must declare its own. With it, a layer that declares none for
    the representation reaching it keeps that representation, or ends in a trivial one if it
    changes the number of qubits.
    """
    if symmetry is not None:
        symmetry, qubits = representation_of(symmetry), layers[0].qubits_in
        if symmetry.qubits != qubits:
            raise ValueError(
                f"`symmetry` acts on {symmetry.qubits} qubits, but the first layer takes {qubits}."
            )
    pairs = []
    arriving = layers[0].rep_in if symmetry is None else symmetry
    for number, layer in enumerate(layers, 1):
        if arriving is not None and layer.rep_out is not None and layer.rep_in == arriving:
            leaving = layer.rep_out
        elif symmetry is None or arriving is None:
            raise ValueError(_explain_break(number, layer))
        elif layer.qubits_out == layer.qubits_in:
            leaving = arriving
        else:
            leaving = arriving.group.trivial(layer.qubits_out)
        pairs.append((arriving, leaving))
        arriving = leaving
    return pairs


def check_commutes(number: int, weights: Array, pair: Pair, negligible: float) -> None:
    """Raise unless W = J − I/d_out of layer `number` commutes with conj(rep_in) ⊗ rep_out."""
    rep_in, rep_out = pair
    size = np.linalg.norm(weights)
    distance = np.linalg.norm(weights - rep_in.conj().tensor(rep_out).twirl(weights))
    rounding = min(NEGLIGIBLE, negligible / np.sqrt(len(weights)))
    # Relative to ‖W‖_F, since a tiny W that ignores the symmetry can still memorise a sample.
    if not distance <= ACCUMULATED * size + rounding:
        raise ValueError(
            f"Layer {number} does not commute with {rep_in.group.name}: its distance from the "
            f"equivariant maps is {distance / size:.3g} of ‖J − I/d_out‖_F. "
            'Use a symmetry that it has, or the formalism "ptm".'
        )


def _explain_break(number: int, layer: AbstractLayer) -> str:
    if layer.rep_in is None:
        return (
            f"The equivariant bound needs equivariant layers, but layer {number}, a "
            f"{type(layer).__name__}, declares no representations. Pass `symmetry=` if it "
            'commutes with one, or use the formalism "ptm".'
        )
    return (
        f"The equivariant bound needs representations that chain, but the `rep_in` of layer "
        f'{number} is not the `rep_out` of layer {number - 1}. Use the formalism "ptm".'
    )
