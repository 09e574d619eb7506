"""Real sums of Pauli strings: twirling them, and applying the rotation that they generate."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from equiqml._core import ACCUMULATED, ROUNDING, Array, namespace
from equiqml.algebra import to_paulis
from groups import Representation, TooLargeError, hermitian_matrix

# (Pauli string, weight) pairs.
PauliSum = tuple[tuple[str, float], ...]

_MOST_TERMS = 4096
_WIDEST_EXPONENTIAL = 10


def twirled(rep: Representation, label: str, operator: Any) -> PauliSum:
    """The twirl of a Hermitian operator, without its identity part, at a largest weight of 1."""
    matrix = hermitian_matrix(label, operator, rep.qubits)
    if len(matrix) != rep.dim:
        raise ValueError(
            f"`{label}` has dimension {len(matrix)}, but `rep` acts on {rep.qubits} qubits. "
            "Give a Pauli string one letter for each wire, such as 'ZZI'."
        )
    weights = to_paulis(rep.twirl(matrix)[None])[:, 0] / rep.dim
    strings = np.flatnonzero(np.abs(weights[1:]) > ROUNDING * np.abs(matrix).max()) + 1
    if len(strings) > _MOST_TERMS:
        raise TooLargeError(
            f"The twirl of `{label}` has {len(strings)} Pauli terms, over the limit of "
            f"{_MOST_TERMS}. Use a generator on fewer wires, or an EquivariantLayer."
        )
    letters = np.array(list("IXYZ"))[np.transpose(np.unravel_index(strings, (4,) * rep.qubits))]
    weights = (weights[strings] / np.abs(weights[strings]).max(initial=0)).round(14)
    # In descending order, terms on the first wires come first.
    return tuple(zip(map("".join, letters[::-1]), weights[::-1].tolist(), strict=True))


def is_parallel(first: PauliSum, second: PauliSum) -> bool:
    """Whether two results of `twirled` differ at most in sign."""
    if [word for word, _ in first] != [word for word, _ in second]:
        return False
    ratios = np.array([a / b for (_, a), (_, b) in zip(first, second, strict=True)])
    return bool(np.ptp(ratios) < ACCUMULATED)


@functools.lru_cache(maxsize=256)
def commuting_parts(terms: PauliSum) -> tuple[PauliSum, ...]:
    """The finest split in which terms of different parts commute, so that exp(Σ) = Π exp(part)."""
    letters = np.array([list(word) for word, _ in terms])
    x, z = (np.isin(letters, list(pair)).astype(np.uint8) for pair in ("XY", "YZ"))
    count, labels = connected_components((x @ z.T + z @ x.T) % 2, directed=False)
    parts = tuple(tuple(terms[i] for i in np.flatnonzero(labels == n)) for n in range(count))
    if (
        width := max(len(_support(part)) if len(part) > 1 else 0 for part in parts)
    ) > _WIDEST_EXPONENTIAL:
        raise TooLargeError(
            f"The twirled terms {terms[0][0]}, … do not commute, so a product of their rotations "
            f"is not equivariant, and their exact exponential on {width} wires is over the limit "
            f"of {_WIDEST_EXPONENTIAL}. Choose generators whose twirled terms commute, such as ZZ."
        )
    return parts


def rotate(angle: Array, terms: PauliSum, wires: Sequence[Hashable]) -> None:
    """Apply exp(−i angle H / 2), exactly."""
    import pennylane as qml

    for part in commuting_parts(terms):
        support = _support(part)
        on = [wires[i] for i in support]
        if len(part) == 1:
            ((word, weight),) = part
            scaled = angle if weight == 1 else weight * angle
            qml.PauliRot(scaled, word.replace("I", ""), wires=on)
        else:
            # The eigenvectors are constants, so no gradient passes through `eigh`.
            energies, vectors = _spectrum(part)
            phases = namespace(angle).exp(-0.5j * angle * energies)
            qml.QubitUnitary((vectors * phases[None]) @ vectors.conj().T, wires=on)


def _support(terms: PauliSum) -> list[int]:
    return sorted({i for word, _ in terms for i, letter in enumerate(word) if letter != "I"})


@functools.lru_cache(maxsize=32)
def _spectrum(terms: PauliSum) -> tuple[np.ndarray, np.ndarray]:
    support = _support(terms)
    words = {"".join(word[i] for i in support): weight for word, weight in terms}
    return np.linalg.eigh(hermitian_matrix("terms", words, len(support)))
