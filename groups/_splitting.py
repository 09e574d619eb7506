"""Splitting small representations of one group into irreps, with the same matrices in all.

A random element of the group's algebra has the form ⊕ h_λ ⊗ I_m. So its eigenspaces are the rows
of the irreps, and a second random element links those that belong to the same irrep.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from groups._tolerances import MAX_NOISE

_ATTEMPTS = 6
WORDS = 30
_SHORT_WORDS = 8

T = TypeVar("T")


class NonGenericError(ArithmeticError):
    """The random elements were not generic enough."""


class RandomElements:
    """Two random elements of the algebra, as sums over the same words in the generators."""

    def __init__(self, generators: int, attempt: int, tolerance: float) -> None:
        # Seeded here, so that the result depends on nothing but the representation.
        self.random = np.random.default_rng(attempt)
        self.tolerance = tolerance
        steps = range(WORDS + 15 * attempt)
        self._steps = [self.random.integers(generators + min(n, _SHORT_WORDS)) for n in steps]
        weights = self.normal(2, generators + len(steps))
        self.weights = weights / np.linalg.norm(weights, axis=1, keepdims=True)

    def normal(self, *shape: int) -> np.ndarray:
        """Complex Gaussians. Real ones could not tell an irrep from its conjugate."""
        return self.random.standard_normal((*shape, 2)).view(complex)[..., 0]

    def words(self, generators: Sequence[Any], multiply: Callable[..., Any]) -> Iterator[Any]:
        """The generators, then a walk whose steps are generators and its own first words."""
        yield from generators
        pool, word = list(generators), generators[-1]
        for count, step in enumerate(self._steps):
            word = multiply(word, pool[step])
            if count < _SHORT_WORDS:
                pool.append(word)
            yield word


def retry_until_generic(
    split: Callable[[RandomElements], T], generators: int, tolerance: float
) -> T:
    """Call `split` with more and more words, until its result passes the checks."""
    for attempt in range(_ATTEMPTS):
        try:
            return split(RandomElements(generators, attempt, tolerance))
        except NonGenericError:
            continue
    raise ValueError(
        "The representation could not be split into irreps, which happens when its matrices lie "
        "close to those of a smaller group. Give their entries in full double precision."
    )


class IsotypicComponent(NamedTuple):
    """The copies of one irrep within one block of side s."""

    vectors: np.ndarray  # (s, d, copies)
    matrices: np.ndarray  # (generators, d, d)


def split_block(
    x: np.ndarray, y: np.ndarray, act: Callable[[np.ndarray], np.ndarray], draw: RandomElements
) -> list[IsotypicComponent]:
    """Split one block, given the draw's two elements on it.

    `act` takes vectors of shape (s, n) to their images, of shape (generators, s, n).
    """
    values, vectors = np.linalg.eigh(x + x.conj().T)
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > draw.tolerance)
    sizes = np.diff(starts, append=len(values))
    links = vectors.conj().T @ (y @ vectors)
    strengths = np.add.reduceat(np.add.reduceat(abs(links) ** 2, starts), starts, axis=1)
    pieces = []
    for spaces, parents in _spanning_trees(np.sqrt(strengths / sizes), draw.tolerance):
        if np.ptp(sizes[spaces]):
            raise NonGenericError
        columns = starts[spaces][:, None] + np.arange(sizes[spaces[0]])
        aligned = _aligned(vectors, links, columns, parents, draw)
        pieces.append(_checked_component(aligned[:, np.argsort(spaces)], act, draw))
    return pieces


def _spanning_trees(strengths: np.ndarray, tolerance: float) -> Iterator[tuple[list, list]]:
    """Prim's strongest tree in each component: its nodes, and where each one's parent stands."""
    strengths = np.tril(strengths, -1) + np.tril(strengths, -1).T
    threshold = min(1e4 * tolerance, MAX_NOISE)
    free = np.ones(len(strengths), dtype=bool)
    while free.any():
        nodes: list[int] = []
        node, parents = int(free.argmax()), []
        best, source = np.zeros(len(free)), np.zeros(len(free), dtype=int)
        while not nodes or best[node] > threshold:
            free[node], best[node] = False, 0
            parents.append(source[node])
            closer = free & (strengths[node] > best)
            best[closer], source[closer] = strengths[node, closer], len(nodes)
            nodes.append(node)
            node = int(best.argmax())
        yield nodes, parents


def _aligned(
    vectors: np.ndarray,
    links: np.ndarray,
    columns: np.ndarray,
    parents: list[int],
    draw: RandomElements,
) -> np.ndarray:
    """Turn each eigenspace until its link to its parent is a positive multiple of the identity.

    That fixes the irrep's matrices, so equivalent pieces of different blocks get the same ones.
    """
    spaces = vectors[:, columns].transpose(1, 0, 2)
    edges = links[columns[:, :, None], columns[parents][:, None, :]]
    # The eigensolver's basis of the root depends on rounding. Its overlap with fixed vectors
    # picks one that does not.
    edges[0] = spaces[0].conj().T @ draw.normal(*spaces[0].shape)
    left, _, right = np.linalg.svd(edges)
    turns = left @ right
    for node in range(1, len(turns)):
        turns[node] = turns[node] @ turns[parents[node]]
    return (spaces @ turns).transpose(1, 0, 2)


def _checked_component(
    vectors: np.ndarray, act: Callable[[np.ndarray], np.ndarray], draw: RandomElements
) -> IsotypicComponent:
    """Read off D, and test R V = V (D ⊗ I) on a random vector."""
    first = np.ascontiguousarray(vectors[:, :, 0])
    matrices = first.conj().T @ act(first)
    flat, probe = vectors.reshape(len(vectors), -1), draw.normal(*vectors.shape[1:])
    expected = (matrices @ probe).reshape(len(matrices), -1) @ flat.T
    if abs(act(flat @ probe.reshape(-1, 1))[..., 0] - expected).max() > 5 * draw.tolerance:
        raise NonGenericError
    return IsotypicComponent(vectors, matrices)


def classify(irreps: Sequence[np.ndarray], draw: RandomElements) -> np.ndarray:
    """Number irreps, each of shape (generators, d, d), so that equivalent ones share a number.

    Numbers rise with d. Characters go by their angles, which puts the trivial one first and
    momenta and particle numbers in their natural order. Larger irreps go by falling traces.
    """
    dims = np.array([irrep.shape[-1] for irrep in irreps])
    labels = np.zeros(len(irreps), dtype=int)
    for dim in np.unique(dims):
        members = np.flatnonzero(dims == dim)
        stack = np.array([irreps[member] for member in members.tolist()])
        found = _cluster(_invariants(stack, draw), 10 * dim * draw.tolerance)
        _, first = np.unique(found, return_index=True)
        if abs(stack - stack[first[found]]).max() > 10 * draw.tolerance:
            raise NonGenericError
        labels[members] = found + labels[dims < dim].max(initial=-1) + 1
    return labels


def _invariants(stack: np.ndarray, draw: RandomElements) -> np.ndarray:
    """Numbers that no change of basis alters, in one column for each irrep."""
    traces = np.einsum("ngii->gn", stack)
    if stack.shape[-1] == 1:
        cut = 1e-3 / np.e  # No root of unity lies this close below 1.
        return (np.angle(traces) + cut) % (2 * np.pi)
    # The basis diagonalises X + X†, so even the diagonals of the generators are invariant.
    diagonals = np.einsum("ngii->gin", stack).reshape(-1, len(stack))
    mixed = draw.normal(2, len(diagonals)) @ diagonals / np.sqrt(len(diagonals))
    return np.concatenate([-traces.real, -traces.imag, mixed.real, mixed.imag])


def _cluster(keys: np.ndarray, tolerance: float) -> np.ndarray:
    """Rank the columns lexicographically, counting entries within `tolerance` as equal."""
    labels = np.zeros(keys.shape[1], dtype=int)
    for key in keys:
        order = np.lexsort((key, labels))
        steps = (np.diff(labels[order]) > 0) | (np.diff(key[order]) > tolerance)
        labels[order] = np.concatenate([[0], np.cumsum(steps)])
    return labels
