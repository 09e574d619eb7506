"""What a layer-wise bound needs to know about each trained layer."""

import math
from typing import Any, NamedTuple

import numpy as np

from equiqml._core import Array
from equiqml.bounds.layerwise._formalisms import (
    Blocks,
    dimensions,
    gain,
    layer_norm,
    require_covered,
    require_dense,
    trainable_layers,
    weight_blocks,
    weight_matrix,
    weight_norm,
)
from equiqml.bounds.layerwise._layer_symmetry import Pair, check_commutes, layer_representations
from equiqml.layers import AbstractLayer
from equiqml.models import Model, require_concrete
from groups import Representation, TooLargeError, decompose_layer

# Moduli in units of 1/μ. Undercounting the entries would void the bound, so these are no options.
_NOISE = 1e-12
_SIGNAL = 1e-10
# What is dropped as rounding may move an output by this share of the margin, and no more.
_NEGLIGIBLE = 1e-6

# W with one column for each orbit of Pauli strings, and the orbits' sizes.
Orbits = tuple[np.ndarray, np.ndarray]


class LayerTerms(NamedTuple):
    """One layer in one formalism."""

    dims: tuple[int, int]
    norm: float  # ‖W‖
    frobenius_sq: float
    sparsity: int  # ξ, or Ξ
    positions: int  # M, the places among which the ξ entries were free to fall
    d_max: int
    counts_all: bool = False  # whether ξ = M only because rounding would decide it


def measure_layers(
    model: Model, formalism: str, margin: float, symmetry: Representation | None = None
) -> tuple[LayerTerms, ...]:
    """The terms of each trainable layer. Sizes are checked before any matrix is computed."""
    layers = trainable_layers(require_concrete(model), formalism)
    require_covered(model)
    negligible = _NEGLIGIBLE * margin
    if formalism == "equivariant":
        pairs = layer_representations(layers, symmetry)
        return tuple(
            _equivariant_terms(number, layer, pair, negligible)
            for number, (layer, pair) in enumerate(zip(layers, pairs, strict=True), 1)
        )
    if symmetry is not None:
        raise ValueError(f'`symmetry` is for the formalism "equivariant", but got {formalism!r}.')
    routes = [_orbits_if_needed(layer, formalism) for layer in layers]
    return tuple(
        _pauli_terms(layer, formalism, negligible, orbits)
        for layer, orbits in zip(layers, routes, strict=True)
    )


def _orbits_if_needed(layer: AbstractLayer, formalism: str) -> Orbits | None:
    if formalism == "ptm" and (tile := layer.tiling.layer) is not layer:
        return _orbits_if_needed(tile, formalism)
    try:
        require_dense(layer, formalism)
    except TooLargeError:
        if formalism == "ptm" and (orbits := layer.weight_orbits()) is not None:
            return orbits
        raise
    return None


def _pauli_terms(
    layer: AbstractLayer, formalism: str, negligible: float, orbits: Orbits | None
) -> LayerTerms:
    if formalism == "ptm" and layer.tiling.layer is not layer:
        return _tiled_ptm_terms(layer, negligible, orbits)
    dims = d_in, d_out = dimensions(layer)
    # Each column stands for this many equal ones.
    weights, sizes = orbits or (weight_matrix(layer, formalism), 1)
    moduli, copies = abs(_finite(weights)), np.asarray(sizes, float)
    positions = moduli.size if formalism == "pm" else (d_out**2 - 1) * d_in**2
    scale = 1 / gain(dims, formalism)
    above_noise = moduli > _NOISE * scale
    no_gap = (above_noise & (moduli <= _SIGNAL * scale)).any()
    counted = int((above_noise.sum(axis=0) * sizes).sum())
    if no_gap or (copies * moduli.sum(axis=0, where=~above_noise)).sum() > negligible * scale:
        sparsity = positions
    else:
        sparsity = counted
        moduli *= above_noise
    norm, square = (float((copies * (moduli**power).sum(axis=0)).sum()) for power in (1, 2))
    return LayerTerms(dims, norm, square, sparsity, positions, 1, sparsity > counted)


def _tiled_ptm_terms(layer: AbstractLayer, negligible: float, orbits: Orbits | None) -> LayerTerms:
    """The PTM is the tensor power of one copy's, whose first row has a single entry."""
    (tile, copies, drop), (d_in, d_out) = layer.tiling, dimensions(layer)
    first = 1 / gain(dimensions(tile), "ptm")
    # The other copies magnify what is dropped from one.
    reach = 1 + _pauli_terms(tile, "ptm", 0, orbits).norm / first
    one = _pauli_terms(tile, "ptm", negligible / copies / reach ** (copies - 1), orbits)
    return one._replace(
        dims=(d_in, d_out),
        norm=2.0**drop * ((one.norm + first) ** copies - first**copies),
        frobenius_sq=float(layer.frobenius_sq()),
        sparsity=(one.sparsity + 1) ** copies - 1,
        positions=(d_out**2 - 1) * d_in**2,
    )


def _equivariant_terms(
    number: int, layer: AbstractLayer, pair: Pair, negligible: float
) -> LayerTerms:
    (tile, copies, _), is_own = layer.tiling, (layer.rep_in, layer.rep_out) == pair
    if is_own and tile is not layer:
        own: Any = tile.rep_in, tile.rep_out
        _equivariant_terms(number, tile, own, negligible / copies)  # refuses one that is not
        irreps = decompose_layer(*pair)
        norms = float(layer_norm(layer, "equivariant")), float(layer.frobenius_sq())
    elif is_own and (form := layer.block_form()) is not None:
        irreps, norms = form.irreps, _norms(weight_blocks(layer, "equivariant"))
    else:
        weights = _finite(weight_matrix(layer, "equivariant"))
        irreps = decompose_layer(*pair)
        check_commutes(number, weights, pair, negligible)
        norms = _norms([(1, weights)])
    # The commutant is known in advance, so its Ξ coordinates had nowhere else to fall.
    size = irreps.commutant_dim
    return LayerTerms(dimensions(layer), *norms, size, size, max(irreps.dims))


def _norms(blocks: Blocks) -> tuple[float, float]:
    frobenius_sq = math.fsum(d * np.vdot(_finite(block), block).real for d, block in blocks)
    return float(weight_norm(blocks, "equivariant")), frobenius_sq


def _finite(weights: Array) -> Array:
    if not np.isfinite(weights).all():
        raise ValueError("`model` has parameters that are NaN or infinite, so it has no bound.")
    return weights
