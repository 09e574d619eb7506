"""Pairs of an input state and an operator on the output, in the blocks of an equivariant channel.

For vectors x and z, the coordinates of conj(x) ⊗ z in row k of irrep λ are a vector v_λk, and
⟨z|φ(x x†)|z⟩ = Σ v_λk† J_λ v_λk. A mixed state, or an operator, is a sum of such terms. So no
Choi matrix is ever built.
"""

from collections.abc import Iterator

import numpy as np
import scipy.linalg
import scipy.sparse

from equiqml.algebra import Commutant, density_matrices, from_real_form, real_form
from equiqml.data import AbstractInputs
from groups import LayerDecomposition, require_memory

_CHUNK_ENTRIES = 2**21
# The couplings of large irreps are nearly all zeros.
_SPARSE_ENTRIES = 2**16


def fidelity_blocks(
    irreps: LayerDecomposition, inputs: AbstractInputs, targets: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """For each λ, the Ω_λ (T, m, m) with Σ_n weights[t, n] Tr[Π_n φ(ρ_n)] = Σ_λ Tr[J_λ Ω_λ[t]]."""
    require_memory("The blocks of the fidelity", len(weights) * irreps.commutant_dim)
    if irreps.input.in_spin_basis:
        return _onto_invariants(irreps, inputs, targets, weights)
    sums = [np.zeros((len(weights), m, m), complex) for m in irreps.multiplicities]
    for rows, parts in _coupled(irreps, inputs, _roots(targets)):
        for total, part in zip(sums, parts, strict=True):
            vectors = part.reshape(-1, part.shape[-1])
            for block, own in zip(total, weights, strict=True):
                block += vectors.T @ (own[rows, None, None, None] * part.conj()).reshape(
                    vectors.shape
                )
    return sums


def output_features(irreps: LayerDecomposition, inputs: AbstractInputs) -> tuple[np.ndarray, ...]:
    """For each λ, the G_λ (N, d_out, m, d_out, m) with φ(ρ)[b, c] = Σ G_λ[b, i, c, j] J_λ[i, j]."""
    count, side = len(inputs), irreps.output.rep.dim
    require_memory(f"The features of {inputs}", count * side**2 * irreps.commutant_dim)
    sums = tuple(np.zeros((count, side, m, side, m), complex) for m in irreps.multiplicities)
    for rows, parts in _coupled(irreps, inputs, np.broadcast_to(np.eye(side), (count, side, side))):
        for total, part in zip(sums, parts, strict=True):
            columns = part.swapaxes(1, 2).reshape(len(rows), part.shape[2], -1)
            np.add.at(total, rows, (columns.conj().mT @ columns).reshape(-1, *total.shape[1:]))
    return sums


def _onto_invariants(
    irreps: LayerDecomposition, inputs: AbstractInputs, targets: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """`fidelity_blocks` from the twirled states, which need no basis, if the output stays put."""
    commutant, side = Commutant.of(irreps.input), targets.shape[1]
    forms = real_form(density_matrices(targets))
    columns = (weights.T[:, :, None] * forms[:, None]).reshape(len(targets), -1)
    blocks = commutant.unstack(inputs.twirled(commutant).weighted_sums(columns))
    units, sums = from_real_form(np.eye(side**2).reshape(-1, side, side)), []
    for dim, block in zip(irreps.dims, blocks, strict=True):
        states = float(dim) * block.conj().reshape(len(weights), side**2, *block.shape[1:])
        joint = np.einsum("tkac,kbe->tabce", states, units)
        sums.append(joint.reshape(len(weights), block.shape[1] * side, -1))
    return sums


def _coupled(
    irreps: LayerDecomposition, inputs: AbstractInputs, outputs: np.ndarray
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """For n terms of the inputs at a time: their rows, and for each λ the v (n, S, d_λ, m_λ).

    `outputs` holds S vectors for each row, (N, S, d_out).
    """
    tensors = [[_matrix(tensor) for _, _, tensor in irrep] for irrep in irreps.couplings]
    for rows, vectors in _terms(
        inputs, max(1, _CHUNK_ENTRIES // (len(outputs[0]) * irreps.rep.dim))
    ):
        xs = irreps.input.amplitudes(vectors)
        zs = irreps.output.amplitudes(outputs[rows].reshape(-1, outputs.shape[2]))
        parts = []
        for irrep, matrices in zip(irreps.couplings, tensors, strict=True):
            runs = []
            for (mu, nu, tensor), matrix in zip(irrep, matrices, strict=True):
                (count, i, a), (_, j, k, t) = xs[mu].shape, tensor.shape
                half = (xs[mu].mT.reshape(-1, i) @ matrix).conj().reshape(count, a, j, k, t)
                z = zs[nu].reshape(count, -1, *zs[nu].shape[1:])
                run = half.transpose(0, 3, 4, 1, 2).reshape(count, 1, -1, j) @ z
                runs.append(run.reshape(*run.shape[:2], k, -1))
            parts.append(np.concatenate(runs, axis=3))
        yield rows, parts


def _matrix(tensor: np.ndarray) -> np.ndarray:
    flat = tensor.reshape(len(tensor), -1)
    is_sparse = flat.size > _SPARSE_ENTRIES and np.count_nonzero(flat) < flat.size / 20
    return scipy.sparse.csc_array(flat) if is_sparse else flat


def _terms(inputs: AbstractInputs, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Vectors x with ρ = Σ x x†, and the row of each, at most so many at a time."""
    step = max(1, _CHUNK_ENTRIES // (4 if inputs[:1].vectors() is None else 2) ** inputs.qubits)
    for start in range(0, len(inputs), step):
        roots = _roots(inputs[start : start + step].dense())
        rows, terms = np.nonzero(roots.any(axis=2))
        for first in range(0, len(rows), most):
            part = slice(first, first + most)
            yield start + rows[part], roots[rows[part], terms[part]]


def _roots(states: np.ndarray) -> np.ndarray:
    """(N, r, d): as few vectors as sum to each positive matrix, and zeros to fill."""
    if states.ndim == 2:
        return states[:, None]
    factorise = scipy.linalg.get_lapack_funcs("pstrf", (states,))
    roots, most = np.zeros_like(states), 1
    for matrix, root in zip(states, roots, strict=True):
        upper, pivots, rank, _ = factorise(matrix, tol=1e-16 * matrix.diagonal().real.max())
        root[:rank, pivots - 1], most = np.triu(upper[:rank]).conj(), max(most, rank)
    return roots[:, :most]
