"""Channels from unconstrained factors.

A factor H holds adjoint Kraus operators, so that φ†(M) = N H (M ⊗ I) H† N† is completely positive
whatever its entries. The normaliser N = L⁻¹, with H H† = L L†, makes it preserve the trace.
Cholesky's factor is smooth wherever H H† is positive definite; an inverse square root through
`eigh` has NaN gradients at repeated eigenvalues.

A factor has the axes (input irreps, a, output irreps, b, columns), and a layer has one for each
pair of an input stack and an output stack.
"""

import functools
import math
from collections.abc import Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from equiqml._core import Array, is_traced, map_matrices, namespace, widen
from equiqml.algebra import Blocks, Commutant, adjoint

# Indexed by input stack, then by output stack.
Factors: TypeAlias = Sequence[Sequence[Array]]

# LAPACK's threads take far longer to wake than a block this small takes to eliminate.
_ELIMINATION_LIMIT = 16
# Beyond this many effects, a copy of the factor for each of them is most of the work and memory.
_FEW_EFFECTS = 4
_ENTRIES_AT_ONCE = 2**24


def to_parameters(factor: np.ndarray) -> np.ndarray:
    """Split a complex array into real and imaginary parts, on a new first axis."""
    return np.stack([factor.real, factor.imag])


def from_parameters(parameters: Array) -> Array:
    parameters = widen(parameters)
    return parameters[0] + 1j * parameters[1]


def positive_root(matrix: np.ndarray) -> np.ndarray:
    """The square root of a Hermitian matrix, with rounding's negative eigenvalues set to 0."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(np.maximum(values, 0))) @ adjoint(vectors)


def require_rank(rank: int, rows_per_column: float) -> None:
    """Refuse a factor with more rows than columns, whose H H† would be singular."""
    if rows_per_column > 1:
        raise ValueError(
            f"`rank` = {rank} is too small for a channel that preserves the trace. "
            f"It needs to be at least {math.ceil(rank * rows_per_column)}."
        )


def gram(row: Sequence[Array], mask: np.ndarray) -> Array:
    """H H† for the input stack with this `mask`, and the identity on its padding."""
    padding = np.eye(mask.shape[1]) * ~mask[:, None, :]
    return padding + sum(_rows(factor) @ adjoint(_rows(factor)) for factor in row)


def normalised(factors: Factors, source: Commutant) -> Factors:
    """The factors N H of the trace-preserving channel."""
    result = []
    for row, stack in zip(factors, source.stacks, strict=True):
        normaliser = _inverse_cholesky(gram(row, stack.mask))
        result.append([(normaliser @ _rows(factor)).reshape(factor.shape) for factor in row])
    return result


def pull_back_blocks(factors: Factors, source: Commutant, effects: Blocks) -> Blocks:
    """φ†(M) for invariant M, from the blocks of the output to those of the input."""
    result = []
    for row, stack in zip(factors, source.stacks, strict=True):
        pulled = sum(_sandwich(factor, block) for factor, block in zip(row, effects, strict=True))
        normaliser = _inverse_cholesky(gram(row, stack.mask))[None]
        result.append(normaliser @ pulled @ adjoint(normaliser))
    return tuple(result)


def _rows(factor: Array) -> Array:
    return factor.reshape(*factor.shape[:2], -1)


def _sandwich(factor: Array, effects: Array) -> Array:
    """H (M ⊗ I) H†, for effects of shape (K, output irreps, b, b)."""
    rows = _rows(factor)
    if len(effects) > _FEW_EFFECTS and known_diagonal(effects):
        # A readout only adds up the effects H_b H_b† of the single outcomes b.
        outcomes = factor.transpose(2, 3, 0, 1, 4)
        weights = effects.diagonal(axis1=2, axis2=3)
        return namespace(factor).tensordot(weights, outcomes @ adjoint(outcomes), 2)
    if is_traced(factor, effects):

        def at_once(effects: Array) -> Array:
            weighted = jnp.einsum("kvbe,uavbc->kuavec", effects, factor)
            return jnp.einsum("kuax,ubx->kuab", weighted.reshape(-1, *rows.shape), rows.conj())

        if len(effects) <= _FEW_EFFECTS or len(effects) * factor.size <= _ENTRIES_AT_ONCE:
            return at_once(effects)
        return jax.lax.map(jax.checkpoint(at_once), effects[:, None])[:, 0]
    # One effect at a time, since each product is as large as the factor.
    return np.stack([_rows(effect.swapaxes(1, 2) @ factor) @ adjoint(rows) for effect in effects])


def known_diagonal(effects: Array) -> bool:
    return isinstance(effects, np.ndarray) and (
        np.count_nonzero(effects) == np.count_nonzero(effects.diagonal(axis1=2, axis2=3))
    )


def _inverse_cholesky(matrices: Array) -> Array:
    if is_traced(matrices):
        return _traced_inverse_cholesky(matrices)
    try:
        return np.linalg.inv(np.linalg.cholesky(matrices))
    except np.linalg.LinAlgError:
        raise ValueError(
            "The layer's parameters send some input state to zero, so they define no channel. "
            "Build the layer from a seed, from blocks or from a channel."
        ) from None


@jax.custom_jvp
def _traced_inverse_cholesky(matrices: Array) -> Array:
    size = matrices.shape[-1]
    identity = jnp.eye(size, dtype=matrices.dtype)
    if size > _ELIMINATION_LIMIT:
        solve = functools.partial(jax.scipy.linalg.solve_triangular, b=identity, lower=True)
        return map_matrices(lambda matrix: solve(jnp.linalg.cholesky(matrix)), matrices)

    # Gaussian elimination takes [S | I] to [L† | L⁻¹].
    def eliminate(pivot: Array, table: Array) -> Array:
        root = jnp.sqrt(table[:, pivot, pivot].real)[:, None]
        row = (table[:, pivot] / root)[:, None, :]
        below = (table[:, :, pivot] / root)[:, :, None]
        index = jnp.arange(size)[None, :, None]
        return jnp.where(index == pivot, row, table - (index > pivot) * below * row)

    table = jnp.concatenate([matrices, jnp.broadcast_to(identity, matrices.shape)], axis=-1)
    return jax.lax.fori_loop(0, size, eliminate, table)[..., size:]


@_traced_inverse_cholesky.defjvp
def _inverse_cholesky_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # dN = −Φ(N dS N†) N, where Φ keeps the lower triangle and half of the diagonal.
    normaliser = _traced_inverse_cholesky(*primals)
    size = normaliser.shape[-1]
    triangle = (np.tri(size) - np.eye(size) / 2)[None]
    whitened = normaliser @ tangents[0] @ adjoint(normaliser)
    return normaliser, -(triangle * whitened) @ normaliser
