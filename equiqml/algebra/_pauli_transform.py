"""The fast Pauli transform, in real arithmetic.

A Pauli string with y letters Y is σ = iʸ τ, where τ is real. The transform applies the τ, two
qubits at a time, and leaves the powers of i to the caller.
"""

import functools

import numpy as np

from equiqml._core import Array

# Row P holds the flattened τ_P, for P = I, X, Y, Z.
_REAL_PAULIS = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, -1, 1, 0], [1, 0, 0, -1]])


def to_pauli_rows(matrix: Array) -> Array:
    """out[P] = Σ_ij τ_P[i, j] matrix[(i, j)], for a matrix of 4ⁿ rows."""
    return _apply_to_each_qubit(_REAL_PAULIS, matrix[_rows_by_qubit(len(matrix))])


def from_pauli_rows(matrix: Array) -> Array:
    """out[(i, j)] = Σ_P τ_P[i, j] matrix[P], which undoes `to_pauli_rows` up to a factor 2ⁿ."""
    return _apply_to_each_qubit(_REAL_PAULIS.T, matrix)[np.argsort(_rows_by_qubit(len(matrix)))]


def y_counts(strings: int) -> np.ndarray:
    """The number of letters Y in each of the 4ⁿ Pauli strings, modulo 4."""
    index = np.arange(strings)
    low_bits = (strings - 1) // 3
    return np.bitwise_count((index >> 1) & ~index & low_bits).astype(int) % 4


@functools.cache
def _rows_by_qubit(rows: int) -> np.ndarray:
    """The order that turns the index bits (i₁…iₙ, j₁…jₙ) into (i₁ j₁, …, iₙ jₙ)."""
    qubits = rows.bit_length() // 2
    axes = np.arange(2 * qubits).reshape(2, qubits).T.ravel()
    # JAX remembers how it converted a long-lived array, and int32 suits both of its precisions.
    return np.arange(rows, dtype=np.int32).reshape((2,) * (2 * qubits)).transpose(axes).ravel()


def _apply_to_each_qubit(single: np.ndarray, matrix: Array) -> Array:
    """(single ⊗ … ⊗ single) @ matrix. Pairs of qubits halve the passes through memory."""
    shape, done = matrix.shape, 1
    while done < shape[0]:
        block = np.kron(single, single) if 16 * done <= shape[0] else single
        matrix = block.astype(matrix.dtype) @ matrix.reshape(done, len(block), -1)
        done *= len(block)
    return matrix.reshape(shape)
