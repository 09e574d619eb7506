"""States reduced once to their twirl T(ρ), all that an invariant effect can see of them."""

import abc
from collections.abc import Callable
from typing import Any, Self, TypeVar

import equinox as eqx
import jax
import numpy as np

from equiqml._core import Array, is_traced, namespace, private_stream
from equiqml.algebra._commutant import Blocks, Commutant, adjoint, real_form

T = TypeVar("T")

# Temporary arrays are built for this many numbers at a time.
_CHUNK_ENTRIES = 2**21


class AbstractTwirledStates(eqx.Module):
    """N twirled states. The first axis of every leaf counts them."""

    commutant: eqx.AbstractVar[Commutant]

    def __len__(self) -> int:
        return len(jax.tree.leaves(self)[0])

    @abc.abstractmethod
    def expectations(self, blocks: Blocks) -> Array:
        """(N, K): Tr[M_k ρ]."""

    @abc.abstractmethod
    def purity(self) -> np.ndarray:
        """(N,): Tr[T(ρ)²]."""

    @abc.abstractmethod
    def coordinates(self) -> np.ndarray:
        """(N, p): T(ρ) in the orthonormal basis of `Commutant.coordinates`."""

    def weighted_sums(self, weights: np.ndarray) -> Blocks:
        """The operators whose coordinates are Σ_n weights[n, k] times those of state n."""
        return self.commutant.from_coordinates(weights.T @ self.coordinates())

    def keys(self) -> np.ndarray:
        """(N, 6): generic numbers of order 1 that agree wherever two twirls do."""
        sizes = enumerate(self.commutant.multiplicities)
        vectors = [probes(f"irrep {irrep}", m).T[:, :, None] for irrep, m in sizes]
        return self.expectations(self.commutant.stack([v @ adjoint(v) for v in vectors]))

    def kernel(self, other: "AbstractTwirledStates") -> np.ndarray:
        """(N, N'): Tr[T(ρ) T(ρ')]."""
        return by_chunks(self, self.commutant.dimension, lambda part: _kernel(part, other))


class CoordinateStates(AbstractTwirledStates):
    """One real vector of length p for each state."""

    vectors: Array
    commutant: Commutant = eqx.field(static=True)

    def expectations(self, blocks: Blocks) -> Array:
        return self.vectors @ self.commutant.coordinates(blocks).T

    def purity(self) -> np.ndarray:
        return np.einsum("np,np->n", self.vectors, self.vectors)

    def coordinates(self) -> np.ndarray:
        return self.vectors


class AmplitudeStates(AbstractTwirledStates):
    """Pure states as one (N, d, m) array for each irrep: far smaller when p is large."""

    amplitudes: tuple[Array, ...]
    commutant: Commutant = eqx.field(static=True)

    def expectations(self, blocks: Blocks) -> Array:
        total = 0
        for vectors, block in zip(self.amplitudes, self.commutant.unstack(blocks), strict=True):
            count, d, m = vectors.shape
            # Real states cannot see Im M, and real products are four times cheaper.
            block = block if np.iscomplexobj(vectors) else block.real
            images = (vectors.conj().reshape(-1, m) @ block).reshape(-1, count, d, m)
            total = total + namespace(images).einsum("kndm,ndm->kn", images, vectors).real
        return namespace(total).transpose(total)

    def keys(self) -> np.ndarray:
        parts = [
            overlaps(vectors, probes(f"irrep {irrep}", vectors.shape[2]))
            for irrep, vectors in enumerate(self.amplitudes)
        ]
        return (abs(np.concatenate(parts, axis=1)) ** 2).sum(axis=1)

    def purity(self) -> np.ndarray:
        total = np.zeros(len(self))
        for vectors, weight in zip(self.amplitudes, self.commutant.weights, strict=True):
            _, d, m = vectors.shape
            gram = vectors @ adjoint(vectors) if d < m else adjoint(vectors) @ vectors
            total += (np.abs(gram) ** 2).sum(axis=(1, 2)) / weight
        return total

    def coordinates(self) -> np.ndarray:
        pairs = zip(self.amplitudes, self.commutant.weights, strict=True)
        parts = [real_form(a.swapaxes(1, 2) @ a.conj()) / np.sqrt(weight) for a, weight in pairs]
        return np.concatenate([parts[i] for s in self.commutant.stacks for i in s.irreps], axis=1)

    def weighted_sums(self, weights: np.ndarray) -> Blocks:
        sums = []
        for vectors, weight in zip(self.amplitudes, self.commutant.weights, strict=True):
            _, d, m = vectors.shape
            rows = vectors.reshape(-1, m)
            sums.append((rows.T * weights.T.repeat(d, axis=1)[:, None] / weight) @ rows.conj())
        return self.commutant.stack(sums)

    def kernel(self, other: AbstractTwirledStates) -> np.ndarray:
        if not isinstance(other, AmplitudeStates):
            return super().kernel(other)

        def rows(part: Self) -> np.ndarray:
            total = np.zeros((len(part), len(other)))
            weights = self.commutant.weights
            for left, right, weight in zip(part.amplitudes, other.amplitudes, weights, strict=True):
                _, d, m = left.shape
                overlaps = np.abs(left.conj().reshape(-1, m) @ right.reshape(-1, m).T) ** 2
                total += overlaps.reshape(len(part), d, len(other), d).sum(axis=(1, 3)) / weight
            return total

        return by_chunks(self, len(other) * max(self.commutant.dims) ** 2, rows)


def twirl_states(commutant: Commutant, states: Array) -> AbstractTwirledStates:
    """Reduce (N, d) vectors or (N, d, d) density matrices to the smaller of the two forms."""
    dim = 2**commutant.qubits

    def split(vectors: Array) -> AmplitudeStates:
        return AmplitudeStates(amplitudes=tuple(commutant.amplitudes(vectors)), commutant=commutant)

    def of_matrices(matrices: Array) -> Array:
        blocks = commutant.blocks(matrices)
        if commutant.block_norm:  # A state's coordinates are dual to those of an effect.
            pairs = zip(commutant.dims, commutant.unstack(blocks), strict=True)
            blocks = commutant.stack([d * block for d, block in pairs])
        return commutant.coordinates(blocks)

    if states.ndim == 3:
        vectors = by_chunks(states, dim**2, of_matrices)
    elif is_traced(states) or commutant.dimension > 8 * dim:
        return split(states)
    else:
        vectors = by_chunks(states, 8 * dim, lambda part: split(part).coordinates())
    return CoordinateStates(vectors=vectors, commutant=commutant)


def _kernel(states: AbstractTwirledStates, other: AbstractTwirledStates) -> np.ndarray:
    vectors = states.coordinates()
    return by_chunks(other, vectors.shape[1], lambda part: part.coordinates() @ vectors.T).T


def by_chunks(items: Any, entries_each: int, function: Callable[[Any], Array]) -> Array:
    """`function(items)`, a few rows at a time unless they are traced."""
    if is_traced(items):
        return function(items)
    size = max(1, _CHUNK_ENTRIES // entries_each)
    starts = range(0, len(jax.tree.leaves(items)[0]), size)
    return np.concatenate([function(take(items, slice(s, s + size))) for s in starts])


def take(items: T, rows: Any) -> T:
    """These rows of every array in a pytree."""
    return jax.tree.map(lambda leaf: leaf[rows], items)


def overlaps(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """⟨other|vector⟩ for (..., d) and (d, K), with no complex copy of real vectors."""
    rows = vectors.reshape(-1, len(others))
    return (rows @ others.real - 1j * (rows @ others.imag)).reshape(*vectors.shape[:-1], -1)


def probes(purpose: str, length: int) -> np.ndarray:
    """(length, 6): generic complex vectors. Stored keys rest on them, older ones on three.

    NumPy keeps the raw bits of a generator the same across releases, but not its distributions.
    """
    streams = (private_stream(f"probes for {purpose}", half).bit_generator for half in range(2))
    bits = np.hstack([stream.random_raw((length, 6)) for stream in streams])
    return 2 * (bits / 2.0**64 - 0.5).view(complex)
