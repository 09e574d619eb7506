"""The twirl, which averages R(g) A R(g)† over a group.

By Schur's lemma it gives U (⊕ I_d ⊗ A_λ) U†, where U is the isotypic basis and A_λ is the partial
trace Tr_d / d of irrep λ's diagonal block of U† A U.

`xp` is the array library. NumPy uses the blocks of U. Any other, such as JAX while it
differentiates, uses U as one matrix.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from groups import _block_basis
from groups._block_basis import BlockBasis
from groups._decomposition import Decomposition
from groups._matrices import adjoint


def twirl(irreps: Decomposition, operators: np.ndarray) -> np.ndarray:
    """The twirl of each of (..., dim, dim) operators, one at a time to save memory."""
    result = np.empty(operators.shape, dtype=complex)
    for index in np.ndindex(operators.shape[:-2]):
        result[index] = operators_of_blocks(irreps, twirled_blocks(irreps, operators[index][None]))[
            0
        ]
    return result


def isotypic_amplitudes(irreps: Decomposition, vectors: Any, xp: Any = np) -> list[Any]:
    """U† v for (N, dim) vectors, as one (N, d, m) array for each irrep."""
    rotated = irreps.to_isotypic(vectors) if xp is np else vectors @ irreps.basis.conj()
    return [rotated[:, own].reshape(-1, d, m) for own, d, m in irreps._sectors]


def to_isotypic_basis(irreps: Decomposition, operators: Any, xp: Any = np) -> Any:
    """U† A U, for (K, dim, dim) operators."""
    if xp is np:
        return _conjugated(np.asarray(operators), irreps._blocks)
    return adjoint(irreps.basis) @ operators @ irreps.basis


def twirled_blocks(irreps: Decomposition, operators: Any, xp: Any = np) -> list[Any]:
    """The A_λ of (K, dim, dim) operators, as one (K, m, m) array for each irrep."""
    rotated = to_isotypic_basis(irreps, operators, xp)
    return [
        xp.einsum("kiaib->kab", rotated[:, own, own].reshape(-1, d, m, d, m)) / d
        for own, d, m in irreps._sectors
    ]


def operators_of_blocks(irreps: Decomposition, blocks: Sequence[Any], xp: Any = np) -> Any:
    """The (K, dim, dim) operators U (⊕ I_d ⊗ A_λ) U†."""
    count, dim = len(blocks[0]), irreps.rep.dim
    pairs = zip(irreps._sectors, blocks, strict=True)
    if xp is np and irreps._blocks[-1].rows.shape[1] < dim:
        summed = np.zeros((count, dim, dim), dtype=complex)
        for (own, d, _), block in pairs:
            summed[:, own, own] = np.kron(np.eye(d), block)
        return _conjugated(summed, _block_basis.adjoint(irreps._blocks))
    # With U as one matrix, the blocks save one of the two large products.
    columns = [
        (irreps.basis[:, own].reshape(dim * d, m) @ block).reshape(count, dim, d * m)
        for (own, d, m), block in pairs
    ]
    return xp.concatenate(columns, axis=-1) @ adjoint(irreps.basis)


def _conjugated(operators: np.ndarray, basis: BlockBasis) -> np.ndarray:
    """U† A U."""
    half = _block_basis.times_conjugate(operators.swapaxes(-1, -2), basis)
    return _block_basis.times_conjugate(adjoint(half), basis).conj()
