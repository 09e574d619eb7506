"""Clebsch–Gordan tensors: how the products of two registers' irreps split."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from groups._splitting import RandomElements, classify, split_block
from groups._value import read_only


class Coupling(NamedTuple):
    """The copies of one irrep λ in conj(μ) ⊗ ν, for irrep μ of the input and ν of the output."""

    mu: int
    nu: int
    tensor: np.ndarray  # (d_μ, d_ν, d_λ, copies)


Couplings = tuple[tuple[Coupling, ...], ...]

_ONE = read_only(np.ones((1, 1, 1, 1)))


def couple(
    inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], draw: RandomElements
) -> Couplings:
    """The couplings of each λ, given the irreps as arrays of shape (generators, d, d)."""
    lefts = [irrep.conj() for irrep in inputs]
    found = [*_character_products(lefts, outputs), *_matrix_products(lefts, outputs, draw)]
    found.sort(key=lambda item: item[0][:2])
    labels = classify([matrices for _, matrices in found], draw)
    couplings: list[list[Coupling]] = [[] for _ in range(labels.max() + 1)]
    for label, (coupling, _) in zip(labels, found, strict=True):
        couplings[label].append(coupling)
    return tuple(map(tuple, couplings))


def _character_products(
    lefts: Sequence[np.ndarray], rights: Sequence[np.ndarray]
) -> Iterator[tuple[Coupling, np.ndarray]]:
    """Irreps of dimension one just multiply."""
    characters = [(nu, right) for nu, right in enumerate(rights) if right.shape[-1] == 1]
    for mu, left in enumerate(lefts):
        if left.shape[-1] == 1:
            yield from ((Coupling(mu, nu, _ONE), left * right) for nu, right in characters)


def _matrix_products(
    lefts: Sequence[np.ndarray], rights: Sequence[np.ndarray], draw: RandomElements
) -> Iterator[tuple[Coupling, np.ndarray]]:
    if lefts[-1].shape[-1] == rights[-1].shape[-1] == 1:
        return
    right_words = [_words(right, draw) for right in rights]
    for mu, left in enumerate(lefts):
        left_words = _words(left, draw)
        for nu, right in enumerate(rights):
            shape = (left.shape[-1], right.shape[-1])
            if shape == (1, 1):
                continue
            x, y = (_kron_sum(weights, left_words, right_words[nu]) for weights in draw.weights)
            for vectors, matrices in split_block(x, y, partial(_act, left, right), draw):
                tensor = read_only(vectors.reshape(*shape, *vectors.shape[1:]))
                yield Coupling(mu, nu, tensor), matrices


def _words(irrep: np.ndarray, draw: RandomElements) -> np.ndarray:
    return np.array(list(draw.words(list(irrep), np.matmul)))


def _kron_sum(weights: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Σ_w weights[w] left[w] ⊗ right[w]."""
    total = np.tensordot(left, weights[:, None, None] * right, axes=(0, 0))
    return total.transpose(0, 2, 1, 3).reshape(left.shape[1] * right.shape[1], -1)


def _act(left: np.ndarray, right: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(left[g] ⊗ right[g]) @ vectors, for each generator g."""
    count, rows, _ = left.shape
    half = (left @ vectors.reshape(rows, -1)).reshape(count, rows, right.shape[1], -1)
    return (right[:, None] @ half).reshape(count, *vectors.shape)
