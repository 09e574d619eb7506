"""A_k: the sum of ⟨P⟩ over all strings with k = (x, y, z) letters X, Y and Z, for small weights.

Each function gives (N, p), in the order of `letter_counts`, and lists no strings. A_k is the
coefficient of aˣbʸcᶻ in the expectation of Π_i (1 + a X_i + b Y_i + c Z_i).
"""

import math

import numpy as np

from equiqml.algebra._expectations import PAULIS, dicke_expectations
from equiqml.algebra._string_orbits import letter_counts, orbit_sizes
from equiqml.algebra._twirled import by_chunks
from groups import TooLargeError, require_memory

# Sets of vertices in one graph: about a second.
_MAX_SETS = 10**8


def product_sums(bloch: np.ndarray, max_weight: int) -> np.ndarray:
    """For Bloch vectors (N, n, 3)."""
    shorter = _shorter(max_weight)
    sums = np.zeros((shorter.shape[1] + 1, len(bloch)))
    sums[0] = 1
    for vectors in bloch.transpose(1, 2, 0):
        sums[:-1] += (sums[shorter] * vectors[:, None]).sum(axis=0)
    return sums[:-1].T.copy()


def dicke_sums(amplitudes: np.ndarray, max_weight: int) -> np.ndarray:
    """For symmetric states (N, n + 1), on which all strings of an orbit agree."""
    counts = letter_counts(max_weight)
    means = [dicke_expectations(amplitudes, np.repeat([1, 2, 3], k)[None]) for k in counts]
    return np.hstack(means) * orbit_sizes(amplitudes.shape[1] - 1, max_weight)


def mps_sums(tensors: list[np.ndarray], max_weight: int) -> np.ndarray:
    """For normalised matrix-product states, with one array (N, left, 2, right) for each wire."""
    shorter = _shorter(max_weight)

    def of_rows(tensors: list[np.ndarray]) -> np.ndarray:
        # For each k, and a last one that stays 0: the bra's bond by the ket's.
        left = np.zeros((shorter.shape[1] + 1, len(tensors[0]), 1, 1), complex)
        left[0] = 1
        for tensor in tensors:
            count, bond, _, right = tensor.shape
            kets = (left @ tensor.reshape(count, bond, -1)).reshape(-1, count, bond, 2, right)
            kets[:-1] += np.einsum("lst,lknatc->knasc", PAULIS[1:], kets[shorter], optimize=True)
            bras = tensor.reshape(count, 2 * bond, right).conj().mT
            left = bras @ kets.reshape(-1, count, 2 * bond, right)
        return left[:-1, :, 0, 0].real.T

    return by_chunks(tensors, 8 * shorter.size * max(t[0].size for t in tensors), of_rows)


def shadow_sums(bits: np.ndarray, recipes: np.ndarray, max_weight: int) -> np.ndarray:
    """For snapshots (N, T, n). Each wire gives a factor 1 ± 3a, 1 ± 3b or 1 ± 3c."""
    counts, n = letter_counts(max_weight), bits.shape[2]
    powers = range(max_weight + 1)
    ways = np.array([[math.comb(m, k) * 3.0**k for k in powers] for m in range(n + 1)])
    # [zeros, ones, k]: the coefficient of aᵏ in (1 + 3a)^zeros (1 − 3a)^ones.
    table = np.zeros((n + 1, n + 1, max_weight + 1))
    for k in powers:
        table[:, :, k:] += (-1) ** k * ways[None, :, k, None] * ways[:, None, : max_weight + 1 - k]

    def of_rows(rows: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        kinds, terms = rows[0] + 2 * rows[1], 1.0
        for basis in range(3):
            zeros, ones = ((kinds == 2 * basis + bit).sum(axis=2) for bit in range(2))
            terms = terms * table[zeros, ones][:, :, counts[:, basis]]
        return np.mean(terms, axis=1)

    return by_chunks((bits, recipes), bits.shape[1] * max(len(counts), n), of_rows)


def graph_sums(adjacency: np.ndarray, max_weight: int) -> np.ndarray:
    """For graph states (N, n, n): a product of m stabilisers has weight at least m."""
    n, counts = adjacency.shape[1], letter_counts(max_weight)
    words = -(-n // 64)
    if (sets := sum(math.comb(n, m) for m in range(max_weight + 1))) > _MAX_SETS:
        raise TooLargeError(
            f"Weight {max_weight} on {n} vertices needs {sets:.3g} stabilisers of each graph, over "
            f"the limit of {_MAX_SETS:.3g}. Lower `max_weight`."
        )
    kept = 4 * words * max(math.comb(n, m) for m in range(max_weight))
    require_memory("A graph's stabilisers", kept, itemsize=8, remedy="Lower `max_weight`.")
    columns = np.zeros((max_weight + 1,) * 3, int)
    columns[*counts.T] = np.arange(len(counts))

    def masks(rows: np.ndarray) -> np.ndarray:
        """(n, words, 1, N)."""
        padded = np.pad(rows != 0, ((0, 0), (0, 0), (0, -n % 64)))
        return np.packbits(padded, axis=2).view(np.uint64).transpose(1, 2, 0)[:, :, None]

    def ones(bits: np.ndarray) -> np.ndarray:
        return np.bitwise_count(bits).sum(axis=0, dtype=np.int16)

    def of_rows(rows: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(rows), len(counts)))
        sums[:, 0] = 1
        vertices = list(enumerate(zip(masks(np.eye(n)[None]), masks(rows), strict=True)))
        # The product over a set is ±XˣZᶻ, where the sign counts the set's edges.
        xs, zs = np.zeros((words, 1, 1), np.uint64), np.zeros((words, 1, len(rows)), np.uint64)
        odd = np.zeros((1, 1, len(rows)), bool)
        for size in range(1, max_weight + 1):
            grown = []
            for v, (own, neighbours) in vertices:
                below = slice(math.comb(v, size - 1))
                x, z = xs[:, below] | own, zs[:, below] ^ neighbours
                edges = odd[:, below] ^ ((zs[:, below] & own) != 0).any(axis=0, keepdims=True)
                grown += [(x, z, edges)] * (size < max_weight)
                sets, graphs = np.nonzero((weight := ones(x | z)) <= max_weight)
                y = ones(x[:, sets, 0] & z[:, sets, graphs])
                column = columns[size - y, y, weight[sets, graphs] - size]
                np.add.at(sums, (graphs, column), (-1.0) ** (edges[0, sets, graphs] + y // 2))
            if grown:
                xs, zs, odd = (np.concatenate(parts, axis=1) for parts in zip(*grown, strict=True))
        return sums

    return by_chunks(adjacency, max(kept, n * n), of_rows)


def _shorter(max_weight: int) -> np.ndarray:
    """(3, p): the k with one X, Y or Z less, or −1 if there is none."""
    counts = letter_counts(max_weight)
    numbers = {tuple(k): index for index, k in enumerate(counts)}
    return np.array([[numbers.get(tuple(k - e), -1) for k in counts] for e in np.eye(3, dtype=int)])
