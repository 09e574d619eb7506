"""The expectations (N, S) of S Pauli strings of one weight w, for each way to hold N states.

`wires` is (S, w) and rises along each row. `letters` is (S, w), with 1, 2, 3 for X, Y, Z.
"""

from collections.abc import Sequence

import numpy as np

from equiqml.algebra._pauli_transform import hadamard
from equiqml.algebra._twirled import by_chunks

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def dense_expectations(states: np.ndarray, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Of vectors or density matrices, with one Walsh–Hadamard transform for each set of flips."""
    j = np.arange(states.shape[1])
    bits = len(j) >> (wires + 1)
    x, z = (bits * (letters != 3)).sum(axis=1), (bits * (letters != 1)).sum(axis=1)
    phases = np.array([1, 1j, -1, -1j])[(letters == 2).sum(axis=1) % 4]
    out = np.empty((len(states), len(wires)))
    order = np.argsort(x)
    for same in np.split(order, np.flatnonzero(np.diff(x[order])) + 1):
        flipped = j ^ x[same[0]]
        entries = states * states[:, flipped].conj() if states.ndim == 2 else states[:, j, flipped]
        out[:, same] = (hadamard(entries.T[None])[0, z[same]].T * phases[same]).real
    return out


def product_expectations(bloch: np.ndarray, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Of Bloch vectors (N, n, 3)."""
    components, out = bloch.reshape(len(bloch), -1), np.ones((len(bloch), len(wires)))
    for column in (3 * wires + letters - 1).T:
        out *= components.take(column, axis=1)
    return out


def shadow_expectations(
    bits: np.ndarray, recipes: np.ndarray, wires: np.ndarray, letters: np.ndarray
) -> np.ndarray:
    """The mean over snapshots of 3^w times the product of the signs, where all bases match."""
    ones = _words(bits.mT)
    used = np.stack([_words(recipes.mT == basis) for basis in range(3)], axis=2)
    used = used.reshape(len(bits), -1, ones.shape[2])

    def signed_counts(part: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        matched, odd = ~np.uint64(0), np.uint64(0)
        for wire, letter in zip(wires.T, letters.T, strict=True):
            matched = matched & part[0].take(3 * wire + letter - 1, axis=1)
            odd = odd ^ part[1].take(wire, axis=1)
        signs = np.bitwise_count(matched & ~odd) - np.bitwise_count(matched & odd)
        return signs.view(np.int8).sum(axis=2)

    counts = by_chunks((used, ones), 8 * len(wires) * ones.shape[2], signed_counts)
    return counts * (3.0 ** wires.shape[1] / bits.shape[1])


def dicke_expectations(amplitudes: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Of symmetric states (N, n + 1), on which only the number of each letter matters."""
    qubits = amplitudes.shape[1] - 1
    kinds, which = np.unique(np.sort(letters, axis=1), axis=0, return_inverse=True)
    values = []
    for kind in kinds:
        operator = np.ones((1, 1), complex)
        for side, letter in enumerate(np.pad(kind, (0, qubits - len(kind))), 1):
            sin = np.sqrt(np.arange(1, side + 1) / side)
            roots, grown = (sin[::-1], sin), np.zeros((side + 1, side + 1), complex)
            for row, column in np.argwhere(PAULIS[letter]):
                factors = PAULIS[letter, row, column] * np.outer(roots[row], roots[column])
                grown[row : row + side, column : column + side] += factors * operator
            operator = grown
        values.append((amplitudes.conj() @ operator * amplitudes).sum(axis=1).real)
    return np.transpose(values)[:, which.ravel()]


def graph_expectations(adjacency: np.ndarray, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Of graph states (N, n, n): ±1 for a stabiliser, and else 0."""
    from equiqml.algebra._kernels import stabiliser_signs

    out = np.zeros((len(adjacency), len(wires)))
    for neighbours, row in zip(_words(adjacency), out, strict=True):
        stabiliser_signs(np.ascontiguousarray(neighbours.T), wires, letters, row)
    return out


def weighted_graph_expectations(
    edge_angles: np.ndarray, bloch: np.ndarray, wires: np.ndarray, letters: np.ndarray
) -> np.ndarray:
    """After controlled phases (N, n, n) on pure product states (N, n, 3) in the XZ plane."""
    from equiqml.algebra._kernels import phased_expectations

    flips_first = np.argsort(letters == 3, axis=1, kind="stable")
    wires, letters = (np.take_along_axis(a, flips_first, axis=1) for a in (wires, letters))
    flipped = np.where(letters == 3, -1, wires)
    order = np.lexsort(flipped.T)
    starts = np.flatnonzero(np.diff(flipped[order], axis=0, prepend=-2, append=-2).any(axis=1))
    strings, out = (wires[order], letters[order], starts), np.empty((len(bloch), len(wires)))
    for angles, vectors, row in zip(edge_angles, bloch, out, strict=True):
        values = np.zeros(len(wires))
        phased_expectations(np.exp(1j * angles), vectors, *strings, values)
        row[order] = values
    return out


def mps_expectations(
    tensors: Sequence[np.ndarray], wires: np.ndarray, letters: np.ndarray
) -> np.ndarray:
    """Of right-canonical tensors (N, χ, 2, χ'). Strings that begin alike share their work."""
    # A level lists the distinct beginnings of one length, in the order of their last wire.
    levels, numbers = [], np.zeros(len(wires), np.int64)
    for wire, letter in zip(wires.T, letters.T, strict=True):
        shape = (len(tensors), 4, len(wires))
        codes = np.ravel_multi_index((wire, letter, numbers), shape)
        codes, numbers = np.unique(codes, return_inverse=True)
        levels.append(np.unravel_index(codes, shape))
    # The last site at which each shorter beginning is continued. It is dropped there, so that
    # strings on neighbouring wires take a time that is linear in the length.
    ends = [np.zeros(parent.max() + 1, int) for _, _, parent in levels]
    for end, (last, _, parent) in zip(ends, levels, strict=True):
        np.maximum.at(end, parent, last)

    def sweep(sites: Sequence[np.ndarray]) -> np.ndarray:
        count, values = len(sites[0]), []
        # The reduced state [sample, beginning, ket, bra] of the bond, with each beginning applied.
        states = [np.ones((count, int(k == 0), 1, 1), complex) for k in range(len(levels))]
        alive = [np.arange(state.shape[1]) for state in states]
        for site, tensor in enumerate(sites):
            bras = np.einsum("lts,nbtd->lnbsd", PAULIS, tensor.conj())
            ket = tensor.reshape(count, tensor.shape[1], -1)
            kept = [end[own] > site for end, own in zip(ends, alive, strict=True)]
            grown = [
                [_transferred(s[:, k], tensor, bras[0])] for s, k in zip(states, kept, strict=True)
            ]
            named = [[own[k]] for own, k in zip(alive, kept, strict=True)]
            for k, (last, letter, parent) in enumerate(levels):
                here = np.arange(*np.searchsorted(last, [site, site + 1]))
                for one in (1, 2, 3):
                    chosen = here[letter[here] == one]
                    before = states[k][:, alive[k].searchsorted(parent[chosen])]
                    if k + 1 < len(levels):
                        grown[k + 1].append(_transferred(before, tensor, bras[one]))
                        named[k + 1].append(chosen)
                    else:
                        closing = ket @ bras[one].reshape(ket.shape).mT
                        values.append(np.einsum("npab,nab->np", before, closing).real)
            states = [np.concatenate(parts, axis=1) for parts in grown]
            alive = [np.concatenate(parts) for parts in named]
        return np.concatenate(values, axis=1)[:, numbers]

    held = 1 + sum(
        max(((born <= site) & (site <= end)).sum() for site in range(len(tensors)))
        for (born, _, _), end in zip(levels, ends[1:], strict=False)
    )
    return by_chunks(list(tensors), 4 * held * max(t.shape[3] for t in tensors) ** 2, sweep)


def _transferred(states: np.ndarray, ket: np.ndarray, bra: np.ndarray) -> np.ndarray:
    """Σ states[n, p, a, b] ket[n, a, s, c] bra[n, b, s, d], at [n, p, c, d]."""
    count, many, left, _ = states.shape
    right = ket.shape[3]
    half = states.reshape(count, many * left, left) @ bra.reshape(count, left, 2 * right)
    half = half.reshape(count, many, 2 * left, right).mT.reshape(count, many * right, 2 * left)
    return (half @ ket.reshape(count, 2 * left, right)).reshape(count, many, right, right).mT


def _words(bits: np.ndarray) -> np.ndarray:
    """The last axis, packed into words of 64 bits."""
    packed = np.packbits(bits, axis=-1, bitorder="little")
    padding = [(0, 0)] * (bits.ndim - 1) + [(0, -packed.shape[-1] % 8)]
    return np.ascontiguousarray(np.pad(packed, padding)).view("<u8")
