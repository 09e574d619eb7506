"""The loops over compact states that NumPy cannot vectorise. Importing numba is slow."""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from equiqml._core import NEGLIGIBLE

_ONE = np.uint64(1)
# Smaller entries become zero, since arithmetic on subnormal numbers is many times slower.
_UNDERFLOW = 1e-150


@njit(inline="always")
def _ones(word: np.uint64) -> np.int64:
    """The number of set bits, in the form that the compiler turns into one instruction."""
    word -= (word >> _ONE) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@njit(fastmath=True, nogil=True)
def couple_qubits(bloch: np.ndarray, old: np.ndarray, new: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the flattened blocks R_t of one product state, adding a qubit at a time.

    `old` and `new` hold the lower triangle of R_t[a, b], and the diagonal above it, at
    [t + 1, a + 1, part, b + 1], for the real and the imaginary part. They must be finite, and zero
    at [0]: whatever else lies outside a block is multiplied by zero.
    """
    qubits = len(bloch)
    rising = np.sqrt(np.arange(qubits + 3.0))
    falling = np.sqrt(qubits + 1.0 - np.arange(qubits + 2))
    old[1, 1, 0, 1], old[1, 1, 1, 1] = 1, 0
    for k in range(1, qubits + 1):
        x, y, z = bloch[k - 1, 0] / 2, bloch[k - 1, 1] / 2, bloch[k - 1, 2] / 2
        r00, r11, r10, r01 = 0.5 + z, 0.5 - z, complex(x, y), complex(x, -y)
        for t in range(k // 2 + 1):
            m = k - 2 * t  # Block t had side m, and block t − 1 had side m + 2.
            same, above, block, roots = old[t + 1], old[t], new[t + 1], falling[qubits - m :]
            for a in range(m + 1):
                p0, p1 = roots[a + 1] / max(m, 1), rising[a] / max(m, 1)
                q0, q1 = -rising[a + 1] / (m + 2), roots[a] / (m + 2)
                for b in range(a + 1):
                    entry = (
                        roots[b + 1] * _mixed(p0 * r00, p1 * r10, same, a + 1, b + 1)
                        + rising[b] * _mixed(p0 * r01, p1 * r11, same, a + 1, b)
                        - rising[b + 1] * _mixed(q0 * r00, q1 * r10, above, a + 2, b + 2)
                        + roots[b] * _mixed(q0 * r01, q1 * r11, above, a + 2, b + 1)
                    )
                    block[a + 1, 0, b + 1] = entry.real if abs(entry.real) > _UNDERFLOW else 0
                    block[a + 1, 1, b + 1] = entry.imag if abs(entry.imag) > _UNDERFLOW else 0
                block[a, 0, a + 1], block[a, 1, a + 1] = block[a + 1, 0, a], -block[a + 1, 1, a]
        old, new = new, old
    start = 0
    for t in range(qubits // 2 + 1):
        side = qubits + 1 - 2 * t
        for a in range(side):
            for b in range(a + 1):
                entry = complex(old[t + 1, a + 1, 0, b + 1], old[t + 1, a + 1, 1, b + 1])
                out[start + b * side + a], out[start + a * side + b] = entry.conjugate(), entry
        start += side * side


@njit(fastmath=True)
def _mixed(first: complex, second: complex, block: np.ndarray, a: int, b: int) -> complex:
    """first · block[a, b] + second · block[a − 1, b]. Unsigned positions let the loop vectorise."""
    i, j, k = np.uint64(a), np.uint64(a - 1), np.uint64(b)
    here, before = complex(block[i, 0, k], block[i, 1, k]), complex(block[j, 0, k], block[j, 1, k])
    return first * here + second * before


@njit(nogil=True)
def sum_stabilisers(neighbours: np.ndarray, sums: np.ndarray) -> None:
    """Add each stabiliser's sign to sums[x, y, z], by its letters, in the order of a Gray code."""
    x = z = edges = np.uint64(0)
    sums[0, 0, 0] = 1
    for step in range(1, 1 << len(neighbours)):
        vertex = np.uint64(trailing_zeros(step))  # type: ignore[call-arg]
        edges ^= (z >> vertex) & _ONE
        x ^= _ONE << vertex
        z ^= neighbours[vertex]
        ys = _ones(x & z)
        sums[_ones(x) - ys, ys, _ones(z) - ys] += 1 - 2 * ((np.int64(edges) + (ys >> 1)) & 1)


@njit(nogil=True)
def stabiliser_signs(
    neighbours: np.ndarray, wires: np.ndarray, letters: np.ndarray, out: np.ndarray
) -> None:
    """out[s] = ±1 for each string in a graph's stabiliser; `neighbours` is (words, n) of bits.

    The letters X and Y say which generators to multiply, and their product must have its Z's
    where the string has Y or Z.
    """
    for s in range(len(wires)):
        ends = ys = 0
        for word in range(len(neighbours)):
            x = z = np.uint64(0)
            for j in range(wires.shape[1]):
                wire, letter = wires[s, j], letters[s, j]
                bit = np.uint64(wire >> 6 == word) << np.uint64(wire & 63)
                x |= bit * np.uint64(letter != 3)
                z ^= bit * np.uint64(letter != 1) ^ neighbours[word, wire] * np.uint64(letter != 3)
            if z:
                break
            for j in range(wires.shape[1]):
                ends += _ones(neighbours[word, wires[s, j]] & x) * (letters[s, j] != 3)
                ys += word == 0 and letters[s, j] == 2
        else:
            out[s] = 1 - 2 * ((ends + ys) >> 1 & 1)


@njit(nogil=True, error_model="numpy")
def phased_expectations(
    phases: np.ndarray,
    bloch: np.ndarray,
    wires: np.ndarray,
    letters: np.ndarray,
    starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """The strings' expectations after gates diag(1, 1, 1, phases[u, v]) on real product states.

    A string lists its X's and Y's first, and those from one start to the next flip the same wires.
    Once the flipped wires' bits are fixed, each other wire gives a factor of its own.
    """
    qubits, weight = len(phases), wires.shape[1]
    ratios, vanishes = np.empty(qubits, np.complex128), np.empty(qubits, np.int64)
    for group in range(len(starts) - 1):
        first, flips = starts[group], 0
        while flips < weight and letters[first, flips] != 3:
            flips += 1
        flipped = wires[first]
        # The opposite bits give the complex conjugate, so the last one stays 0.
        for bits in range(1 << max(flips - 1, 0)):
            term, zeros = complex(2 if flips else 1), 0
            for v in range(qubits):
                phase, place = 1 + 0j, -1
                for j in range(flips):
                    turn = phases[flipped[j], v]
                    phase *= turn if bits >> j & 1 else turn.conjugate()
                    place = j if flipped[j] == v else place
                if place >= 0:
                    term *= bloch[v, 0] / 2
                    for j in range(place):
                        if (bits >> j & 1) == (bits >> place & 1):
                            turn = phases[flipped[j], v]
                            term *= turn if bits >> j & 1 else turn.conjugate()
                    continue
                zero, one = (1 + bloch[v, 2]) / 2, (1 - bloch[v, 2]) / 2 * phase
                vanishes[v] = abs((zero + one).real) + abs(one.imag) < NEGLIGIBLE
                factor = 1 + 0j if vanishes[v] else zero + one
                zeros += vanishes[v]
                term *= factor
                ratios[v] = (zero - one) / factor
            for s in range(first, starts[group + 1]):
                value, left = term, zeros
                for j in range(flips):
                    if letters[s, j] == 2:
                        value *= -1j if bits >> j & 1 else 1j
                for j in range(flips, weight):
                    value *= ratios[wires[s, j]]
                    left -= vanishes[wires[s, j]]
                if left == 0:
                    out[s] += value.real
