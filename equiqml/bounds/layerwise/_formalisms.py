"""The three ways in which arXiv 2603.22964 writes a layer as the depolarising channel plus W."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import scipy.special

from equiqml._core import Array, check_choice, is_traced, namespace
from equiqml.algebra import choi_to_process_matrix, choi_to_ptm
from equiqml.layers import AbstractLayer
from equiqml.models import require_model, uncounted
from groups import MAX_ARRAY_BYTES, require_memory

MATRIX_NAMES = {"pm": "process matrix", "ptm": "PTM", "equivariant": "Choi matrix"}
# Changing the basis of a Choi matrix holds about this many arrays of its size at once.
WORKING_COPIES = 4

# W as pairs (d, W_λ) that stand for ⊕ I_d ⊗ W_λ. A dense W is one block with d = 1.
Blocks = Sequence[tuple[float, Array]]


def trainable_layers(model: Any, formalism: str) -> Sequence[AbstractLayer]:
    """The layers that count in a bound, if `formalism` can describe them all."""
    check_choice("formalism", formalism, MATRIX_NAMES)
    layers = require_model(model).trainable_layers
    if not layers:
        raise ValueError("`model` has only encoders. A bound needs at least one trainable layer.")
    for layer in layers:
        if formalism == "pm" and layer.qubits_in != layer.qubits_out:
            raise ValueError(
                "The process matrix needs layers that keep the dimension, but one maps "
                f'{layer.qubits_in} → {layer.qubits_out} qubits. Use the formalism "ptm".'
            )
    return layers


def require_covered(model: Any) -> None:
    """Refuse what no bound here pays for: shots, and numbers in an encoder that may be fitted."""
    if shots := model.own_shots:
        raise ValueError(
            "The layer-wise bounds are for exact probabilities, but the model is written with "
            f"{shots} shots. Use `holdout_bound`, or `qml.set_shots(qnode, None)`."
        )
    for layer in getattr(model, "layers", ()):
        if layer.reads_features and (reason := uncounted(layer)):
            raise ValueError(reason)


def dimensions(layer: AbstractLayer) -> tuple[int, int]:
    """(d_in, d_out)."""
    return 2**layer.qubits_in, 2**layer.qubits_out


def gain(dims: tuple[int, int], formalism: str) -> float:
    """μ, such that the map whose matrix is U multiplies a trace norm by at most μ‖U‖."""
    d_in, d_out = dims
    return math.sqrt(d_out / d_in) if formalism == "ptm" else 1.0


def require_dense(layer: AbstractLayer, formalism: str) -> None:
    """Raise `TooLargeError` if the layer's matrix is too large to compute."""
    require_memory(
        f"The {MATRIX_NAMES[formalism]} of a {layer.qubits_in} → {layer.qubits_out} qubit layer",
        math.prod(dimensions(layer)) ** 2,
        limit=MAX_ARRAY_BYTES // WORKING_COPIES,
        remedy="The equivariant bound of an EquivariantLayer needs no such matrix."
        if layer.model_kind != "pauli" or formalism != "equivariant"
        else "The norm in this bound needs the spectrum of the effects, which Pauli strings do not "
        'give. A PauliReadout has the "ptm" bound at any size.',
    )


def weight_matrix(layer: AbstractLayer, formalism: str) -> Array:
    """W as one dense matrix: the layer's matrix less that of the fully depolarising channel."""
    require_dense(layer, formalism)
    dims = d_in, d_out = dimensions(layer)
    choi = layer.to_choi()
    xp = namespace(choi)
    if formalism == "ptm":
        return choi_to_ptm(choi, dims) * (np.arange(d_out**2) > 0)[:, None]
    weights = choi - xp.eye(d_in * d_out, dtype=choi.real.dtype) / d_out
    if formalism == "pm":
        weights = choi_to_process_matrix(weights)
    return (weights + weights.conj().T) / 2


def weight_blocks(layer: AbstractLayer, formalism: str) -> Blocks:
    """W in the smallest form that the formalism's norms can use."""
    if formalism == "equivariant" and (form := layer.block_form()) is not None:
        return list(zip(map(float, form.irreps.dims), form.blocks, strict=True))
    return [(1, weight_matrix(layer, formalism))]


def weight_norm(blocks: Blocks, formalism: str) -> Array:
    """‖W‖: the trace norm in the equivariant formalism, else the sum of the entries' moduli."""
    if formalism == "equivariant":
        return sum(d * abs(_eigenvalues(block)).sum() for d, block in blocks)
    return sum(d * abs(block).sum() for d, block in blocks)


def layer_norm(layer: AbstractLayer, formalism: str) -> Array:
    """‖W‖. That of c tiled copies follows from one, since J = J₁ ⊗ … ⊗ J₁ ⊗ I."""
    tile, copies, drop = layer.tiling
    if tile is layer or formalism == "pm":
        return weight_norm(weight_blocks(layer, formalism), formalism)
    if formalism == "ptm":
        # W lacks only the PTM's first entry.
        first = 1 / gain(dimensions(tile), formalism)
        return 2.0**drop * ((layer_norm(tile, formalism) + first) ** copies - first**copies)
    blocks = weight_blocks(tile, formalism)
    spectrum = namespace(tile).concatenate([_eigenvalues(block) for _, block in blocks])
    repeats = np.concatenate([np.full(len(block), d) for d, block in blocks])
    require_memory(
        f"The spectrum of {copies} copies of a layer",
        math.comb(len(repeats) + copies - 1, copies) * 8 * copies,
        remedy="Tile only the wires that one readout sees, and give the model a `stride`.",
    )
    tuples = np.array([*itertools.combinations_with_replacement(range(len(repeats)), copies)])
    # A tuple stands for c! / Π k! orders, and Π k! is the product of each entry's place in its run.
    places = np.tril(tuples[:, :, None] == tuples[:, None]).sum(axis=2)
    counts = scipy.special.factorial(copies) * (repeats[tuples] / places).prod(axis=1)
    products = (spectrum + 0.5**tile.qubits_out)[tuples].prod(axis=1)
    return 4.0**drop * counts @ abs(products - 0.5**layer.qubits_out)


def _eigenvalues(hermitian: Array) -> Array:
    if not is_traced(hermitian):
        return np.linalg.eigvalsh(hermitian)
    # With the eigenvectors held still, the gradient is finite at repeated eigenvalues.
    vectors = jax.numpy.linalg.eigh(jax.lax.stop_gradient(hermitian))[1]
    return (vectors.conj() * (hermitian @ vectors)).sum(axis=0).real
