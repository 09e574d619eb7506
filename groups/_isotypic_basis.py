"""The isotypic basis of one register, found orbit by orbit."""

import hashlib
from collections.abc import Sequence
from functools import partial

import numpy as np

from groups import _matrices
from groups._block_basis import BlockBasis, Blocks
from groups._limits import TooLargeError, format_bytes, require_memory
from groups._matrices import Matrix
from groups._splitting import (
    IsotypicComponent,
    RandomElements,
    classify,
    retry_until_generic,
    split_block,
)
from groups._unitaries import Unitary, compose, tolerance

MAX_DECOMPOSED_QUBITS = 16

Split = tuple[list[int], list[int], BlockBasis]


def isotypic_basis(title: str, unitaries: Sequence[Unitary]) -> Split:
    """The irreps' dimensions and multiplicities, and the basis.

    Permutations keep the Hamming weight, and most generators keep some such partition of the basis
    states. Each part is split alone, so S12 needs no eigenproblem of side over 924.
    """
    what, dim = f"Decomposing {title}", unitaries[0].dim
    if dim > 2**MAX_DECOMPOSED_QUBITS:
        raise TooLargeError(
            f"{what} is over the limit of {MAX_DECOMPOSED_QUBITS} qubits: its basis has "
            f"{format_bytes(16 * dim**2)} of entries. Use fewer qubits."
        )
    if all(unitary.is_phase for unitary in unitaries):
        states = np.arange(dim)[:, None]
        return [1], [dim], (Blocks(states, states, np.ones((dim, 1, 1), dtype=complex)),)
    _matrices.require_eigenproblem(what, max(unitary.width for unitary in unitaries))
    stacks = _matrices.components(unitary.matrix() for unitary in unitaries)
    _matrices.require_eigenproblem(what, stacks[-1].shape[1])
    require_memory(what, sum(parts.size * parts.shape[1] for parts in stacks))
    largest = max(parts.size * parts.shape[1] for parts in stacks)
    require_memory(what, len(unitaries) * largest, remedy="Use fewer qubits or generators.")
    split = partial(_split, unitaries, stacks)
    return retry_until_generic(split, len(unitaries), tolerance(unitaries))


def _split(unitaries: Sequence[Unitary], stacks: list[np.ndarray], draw: RandomElements) -> Split:
    x, y = _random_elements(unitaries, draw) if stacks[-1].shape[1] > 1 else (None, None)
    if stacks[-1].shape[1] == unitaries[0].dim > 1:
        # One part is the whole register, whose matrices are too large to copy needlessly.
        x, y = _matrices.dense(x), _matrices.dense(y)
        pieces = [[split_block(x, y, lambda v: np.array([u.apply(v) for u in unitaries]), draw)]]
    else:
        pieces = [_split_stack(unitaries, x, y, parts, draw) for parts in stacks]
    flat = [piece for stack in pieces for block in stack for piece in block]
    labels = classify([piece.matrices for piece in flat], draw)
    dims, multiplicities, columns = _number_columns(flat, labels)
    ends = np.cumsum([parts.size for parts in stacks])[:-1]
    basis = tuple(
        Blocks(parts, own.reshape(parts.shape), np.array([_side_by_side(block) for block in stack]))
        for parts, own, stack in zip(stacks, np.split(columns, ends), pieces, strict=True)
    )
    return dims, multiplicities, basis


def _random_elements(unitaries: Sequence[Unitary], draw: RandomElements) -> tuple[Matrix, Matrix]:
    x = y = 0 * _matrices.identity(unitaries[0].dim)
    for (a, b), word in zip(draw.weights.T, draw.words(unitaries, compose), strict=True):
        matrix = word.matrix()
        x, y = x + a * matrix, y + b * matrix
    return x, y


def _split_stack(
    unitaries: Sequence[Unitary], x: Matrix, y: Matrix, parts: np.ndarray, draw: RandomElements
) -> list[list[IsotypicComponent]]:
    """The pieces of each part. Parts with equal blocks, such as a ring's orbits, share them."""
    generators = np.stack([_matrices.diagonal_blocks(u.matrix(), parts) for u in unitaries], axis=1)
    if parts.shape[1] == 1:
        one = np.ones((1, 1, 1), dtype=complex)
        return [[IsotypicComponent(one, character)] for character in generators]
    xs, ys = _matrices.diagonal_blocks(x, parts), _matrices.diagonal_blocks(y, parts)
    keys = [hashlib.sha256(block).digest() for block in generators]
    known = {
        key: split_block(xs[index], ys[index], generators[index].__matmul__, draw)
        for key, index in {key: index for index, key in enumerate(keys)}.items()
    }
    return [known[key] for key in keys]


def _number_columns(
    pieces: list[IsotypicComponent], labels: np.ndarray
) -> tuple[list[int], list[int], np.ndarray]:
    """Where the pieces' vectors go in the basis, which runs over irrep, row and copy."""
    dims, multiplicities = [0] * (labels.max() + 1), [0] * (labels.max() + 1)
    copies = []
    for label, piece in zip(labels, pieces, strict=True):
        _, dims[label], count = piece.vectors.shape
        copies.append(multiplicities[label] + np.arange(count))
        multiplicities[label] += count
    starts = np.cumsum([0, *np.multiply(dims, multiplicities)])
    columns = [
        np.add.outer(starts[label] + multiplicities[label] * np.arange(dims[label]), own).ravel()
        for label, own in zip(labels, copies, strict=True)
    ]
    return dims, multiplicities, np.concatenate(columns)


def _side_by_side(pieces: list[IsotypicComponent]) -> np.ndarray:
    return np.concatenate([piece.vectors.reshape(len(piece.vectors), -1) for piece in pieces], 1)
