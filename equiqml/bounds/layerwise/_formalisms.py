"""The three ways in which arXiv 2603.22964 writes a layer as the depolarising channel plus W."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import scipy.linalg

from equiqml._core import Array, check_choice, is_traced, namespace
from equiqml.algebra import (
    choi_to_process_matrix,
    choi_to_ptm,
    from_pauli_rows,
    pauli_coefficients,
    to_spin_blocks,
    y_counts,
)
from equiqml.layers import AbstractLayer
from equiqml.models import require_model
from groups import MAX_ARRAY_BYTES, require_memory

MATRIX_NAMES = {"pm": "process matrix", "ptm": "PTM", "equivariant": "Choi matrix"}
# Changing the basis of a Choi matrix holds about this many arrays of its size at once.
_WORKING_COPIES = 4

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
        limit=MAX_ARRAY_BYTES // _WORKING_COPIES,
        remedy="The equivariant bound of an EquivariantLayer needs no such matrix."
        if layer.low_weight_space() is None or formalism != "equivariant"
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


def has_pauli_orbits(layer: AbstractLayer, formalism: str) -> bool:
    """Whether its PTM is constant on each orbit of input strings, under S_n or its own group."""
    if formalism == "ptm" and layer.low_weight_space() is not None:
        return True
    if formalism != "ptm" or (form := layer.block_form()) is None:
        return False
    return form.commutants[0].is_spin and form.commutants[1].decomposition is None


def weight_orbits(layer: AbstractLayer) -> tuple[np.ndarray, np.ndarray]:
    """The PTM's W with one column for each orbit, and the orbits' sizes as exact integers."""
    d_in, d_out = dimensions(layer)
    if (space := layer.low_weight_space()) is not None:
        # Its output is diagonal, so only the rows of Z strings count.
        diagonal = scipy.linalg.hadamard(d_out)[1:, :, None] * np.eye(d_out)[None]
        coefficients = (
            layer.pull_back_orbits(diagonal)[0] * (space.scales / space.orbits.sizes)[None]
        )
        return coefficients * math.sqrt(d_in / d_out), space.orbits.exact_sizes
    form: Any = layer.block_form()
    source, target = form.commutants
    require_memory(
        f"The PTM of a {layer.qubits_in} → {layer.qubits_out} qubit layer, orbit by orbit",
        d_out**2 * max(2 * (layer.qubits_in + 1) ** 3, d_out**2),
    )
    paulis = (from_pauli_rows(np.eye(d_out**2)) * 1j ** y_counts(d_out**2)[None]).T[1:]
    pulled = form.pull_back_blocks(target.blocks(paulis.reshape(-1, d_out, d_out)))
    coefficients, sizes = pauli_coefficients(to_spin_blocks(source, pulled))
    return coefficients * math.sqrt(d_in / d_out), np.array(sizes, object)


def weight_blocks(layer: AbstractLayer, formalism: str) -> Blocks:
    """W in the smallest form that the formalism's norms can use."""
    if formalism == "equivariant" and (form := layer.block_form()) is not None:
        return list(zip(map(float, form.irreps.dims), form.blocks, strict=True))
    return [(1, weight_matrix(layer, formalism))]


def weight_norm(blocks: Blocks, formalism: str) -> Array:
    """‖W‖: the trace norm in the equivariant formalism, else the sum of the entries' moduli."""
    if formalism == "equivariant":
        return sum(d * _trace_norm(block) for d, block in blocks)
    return sum(d * abs(block).sum() for d, block in blocks)


def _trace_norm(hermitian: Array) -> Array:
    if not is_traced(hermitian):
        return abs(np.linalg.eigvalsh(hermitian)).sum()
    # ‖W‖₁ = Tr[sign(W) W], and its gradient is sign(W), which is finite at repeated eigenvalues.
    values, vectors = jax.numpy.linalg.eigh(jax.lax.stop_gradient(hermitian))
    sign = (vectors * jax.numpy.sign(values)[None, :]) @ vectors.conj().T
    return (sign.conj() * hermitian).real.sum()
