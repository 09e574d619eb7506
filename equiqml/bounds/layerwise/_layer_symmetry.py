"""Which representations each layer respects, as the equivariant bound needs to know."""

from collections.abc import Sequence

import numpy as np

from equiqml._core import ACCUMULATED, DECOMPOSED, NEGLIGIBLE, Array, private_stream
from equiqml.layers import AbstractLayer
from groups import Representation, acts_alike, representation_of, require_memory

Pair = tuple[Representation, Representation]


def layer_representations(
    layers: Sequence[AbstractLayer], symmetry: Representation | None
) -> list[Pair]:
    """(rep_in, rep_out) for each layer. The bound needs no more than each layer's own commutant.

    Without `symmetry` every layer must declare its own, and the group may shrink between layers.
    With it, a layer that declares none for the representation reaching it keeps that
    representation, or ends in a trivial one if it changes the number of qubits.
    """
    if symmetry is not None:
        symmetry, qubits = representation_of(symmetry), layers[0].qubits_in
        if symmetry.qubits != qubits:
            raise ValueError(
                f"`symmetry` acts on {symmetry.qubits} qubits, but the first layer takes {qubits}."
            )
    pairs: list[Pair] = []
    arriving = symmetry
    for number, layer in enumerate(layers, 1):
        rep_in, rep_out = layer.rep_in, layer.rep_out
        if rep_in and rep_out and (arriving is None or _continues(arriving, rep_in, not symmetry)):
            pairs.append((rep_in, rep_out))
        elif symmetry is None or arriving is None:
            raise ValueError(_explain_break(number, layer))
        elif layer.qubits_out == layer.qubits_in:
            pairs.append((arriving, arriving))
        else:
            pairs.append((arriving, arriving.group.trivial(layer.qubits_out)))
        arriving = pairs[-1][1]
    return pairs


def _continues(arriving: Representation, rep: Representation, may_shrink: bool) -> bool:
    """Whether `rep` acts as `arriving` does, or else keeps all that `arriving` leaves invariant."""
    if (is_alike := acts_alike(rep, arriving)) or not may_shrink:
        return is_alike
    require_memory(f"Comparing two groups on {rep.qubits} qubits", 4 * rep.dim**2)
    invariant = arriving.twirl(private_stream("subgroups").standard_normal((rep.dim, rep.dim)))
    return np.allclose(rep.twirl(invariant), invariant, 0, DECOMPOSED)


def _explain_break(number: int, layer: AbstractLayer) -> str:
    if layer.rep_in is None:
        return (
            f"The equivariant bound needs equivariant layers, but layer {number}, a "
            f"{type(layer).__name__}, declares no representations. Pass `symmetry=` if it "
            'commutes with one, or use the formalism "ptm".'
        )
    return (
        f"The equivariant bound needs representations that chain, but the `rep_in` of layer "
        f"{number} is not the `rep_out` of layer {number - 1}, or a subgroup's. Use the formalism "
        '"ptm".'
    )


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
