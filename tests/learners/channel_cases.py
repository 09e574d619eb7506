"""Channels whose best fidelity is known, as (data, rep_in, rep_out, fidelity)."""

import functools
from math import comb

import numpy as np

import equiqml as eq

LETTERS = dict(
    zip(
        "IXYZ",
        np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]),
        strict=True,
    )
)
ZERO, ONE, PLUS = np.array([[1, 0], [0, 1], [0.5**0.5] * 2])
EIGENSTATES = np.concatenate([np.linalg.eigh(LETTERS[letter])[1].T for letter in "XYZ"])


def kron(factors):
    return functools.reduce(np.kron, factors)


def single_copy(state, copies):
    own = np.outer(state, state)
    return (
        sum(
            kron([own if k == wire else np.eye(2) for k in range(copies)]) for wire in range(copies)
        )
        / copies
    )


def pair(state, target):
    return eq.Dataset([state], target_states=[target])


def clone(n, m):
    return pair(kron([ZERO] * n), kron([ZERO] * m)), eq.su2(n), eq.su2(m), (n + 1) / (m + 1)


def clone_one_copy(n, m):
    best = (m * n + m + n) / (m * (n + 2))
    return pair(kron([ZERO] * n), single_copy(ZERO, m)), eq.su2(n), eq.su2(m), best


def universal_not(n):
    return pair(kron([ZERO] * n), ONE), eq.su2(n), eq.su2(1), (n + 1) / (n + 2)


def clone_phase(m):
    gain = m + 1 if m % 2 else (m * (m + 2)) ** 0.5
    return pair(PLUS, single_copy(PLUS, m)), eq.u1(1), eq.u1(m), 0.5 + gain / (4 * m)


def purified(n, kept=0.8):
    """Cirac, Ekert and Macchiavello's optimum: measure the total spin, and keep one qubit."""
    total = 0
    for t in range(n // 2 + 1):
        ones, size = np.arange(n - 2 * t + 1), n - 2 * t
        chances = kept ** (n - t - ones) * (1 - kept) ** (t + ones)
        copies = comb(n, t) - (comb(n, t - 1) if t else 0)
        total += copies * chances @ (1 - ones / size if size else [0.5])
    return total


def purify(n, group=None):
    data = eq.Dataset.from_bloch([[[0, 0, 0.6]] * n], target_states=[ZERO])
    return data, group or eq.su2(n), None, purified(n)


def decoding(code, kraus):
    """The six eigenstates of the Pauli matrices, encoded, after the same noise on every wire."""
    vectors, wires = EIGENSTATES @ code.T, len(code).bit_length() - 1
    states = vectors[:, :, None] * vectors.conj()[:, None]
    for wire in range(wires):
        lifted = [kron([np.eye(2**wire), k, np.eye(2 ** (wires - wire - 1))]) for k in kraus]
        states = sum(k @ states @ k.conj().T for k in lifted)
    return eq.Dataset(states, target_states=EIGENSTATES)


def damping(gamma):
    return np.array([[[1, 0], [0, (1 - gamma) ** 0.5]], [[0, gamma**0.5], [0, 0]]])


def leung(gamma=0.1):
    code = (np.eye(16)[:, [0, 3]] + np.eye(16)[:, [15, 12]]) / 2**0.5
    group = eq.Group([[1, 0, 2, 3], [2, 3, 0, 1], "ZZII", "ZIZI"])
    return decoding(code, damping(gamma)), group, group.representation([*"IIIZ"]), 0.9916778002


def five_qubit_code():
    checks = [kron(LETTERS[letter] for letter in ("XZZXI" * 2)[k : k + 5]) for k in range(4)]
    code = functools.reduce(np.matmul, [np.eye(32) + check for check in checks])[:, [0, 31]]
    return code / np.linalg.norm(code, axis=0)


def five_damped(gamma=0.1):
    ring = eq.cyclic(5)
    return decoding(five_qubit_code(), damping(gamma)), ring, ring.trivial(1), 0.9921143799


def five_depolarised(p=0.1):
    code, u, q = five_qubit_code(), 1 - p, p / 3
    turn = kron([np.diag([1, 1j]) @ np.array([[1, 1], [1, -1]]) / 2**0.5] * 5)
    group = eq.Group([[1, 2, 3, 4, 0], "XZZXI", "XXXXX", "ZZZZZ", turn])
    logical = group.representation([*"IIXZ", code.conj().T @ turn @ code])
    noise = [
        weight**0.5 * LETTERS[letter] for letter, weight in zip("IXYZ", (u, q, q, q), strict=True)
    ]
    entangled = u**5 + 15 * q * u**4 + 60 * q**3 * u**2 + 135 * q**4 * u + 45 * q**5
    return decoding(code, noise), group, logical, (2 * entangled + 1) / 3


SIZES = [(1, 2), (1, 3), (2, 3), (2, 4), (3, 5)]
CASES = {
    **{f"clone {n} to {m}": functools.partial(clone, n, m) for n, m in SIZES},
    **{f"clone {n} to {m}, one copy": functools.partial(clone_one_copy, n, m) for n, m in SIZES},
    **{f"not, from {n}": functools.partial(universal_not, n) for n in (1, 2, 4)},
    **{f"clone a phase to {m}": functools.partial(clone_phase, m) for m in (2, 3, 4, 5)},
    **{f"purify {n}": functools.partial(purify, n) for n in (3, 5, 6, 7)},
    "purify 9, with permutations": lambda: purify(9, eq.su2(9) * eq.symmetric(9)),
    "Leung code": leung,
    "five-qubit code, damped": five_damped,
    "five-qubit code, depolarised": five_depolarised,
}
