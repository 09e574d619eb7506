"""Matrices that are sparse or dense, whichever is cheaper."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from groups._limits import TooLargeError, format_bytes, require_memory
from groups._tolerances import NEGLIGIBLE
from groups._value import read_only

# A NumPy array or a SciPy CSR array.
Matrix = Any

DENSE_FRACTION = 0.1
MAX_EIGENPROBLEM = 4096


def require_eigenproblem(what: str, side: int) -> None:
    """Refuse a dense eigenproblem that would take many minutes."""
    if side > MAX_EIGENPROBLEM:
        raise TooLargeError(
            f"{what} would need an eigenproblem of side {side} or more "
            f"({format_bytes(16 * side**2)} for each matrix), over the limit of "
            f"{MAX_EIGENPROBLEM}. Use fewer qubits."
        )


def compact(matrix: Matrix) -> Matrix:
    """A complex copy without rounding error, dense only if over a tenth of it is filled."""
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=complex, copy=True)
        matrix.sum_duplicates()
        matrix.data[abs(matrix.data) < NEGLIGIBLE] = 0
        matrix.eliminate_zeros()
        filled = matrix.nnz
    else:
        matrix = np.where(abs(matrix) < NEGLIGIBLE, 0j, matrix)
        filled = np.count_nonzero(matrix)
    if filled > DENSE_FRACTION * matrix.shape[0] ** 2:
        return read_only(dense(matrix))
    return sparse.csr_array(matrix)


def dense(matrix: Matrix) -> np.ndarray:
    """The matrix as a NumPy array."""
    if not sparse.issparse(matrix):
        return matrix
    require_memory(f"A matrix of shape {matrix.shape}", matrix.shape[0] * matrix.shape[1])
    return matrix.toarray()


def adjoint(matrices: Any) -> Any:
    """The conjugate transpose of each matrix of a stack."""
    return matrices.conj().swapaxes(-1, -2)


def identity(dim: int) -> Matrix:
    """The sparse identity."""
    return sparse.csr_array(sparse.identity(dim, dtype=complex))


def kron(left: Matrix, right: Matrix) -> Matrix:
    """left ⊗ right, sparse unless both are dense."""
    side = left.shape[0] * right.shape[0]
    require_memory(f"A matrix of side {side}", int(left.size) * int(right.size))
    if sparse.issparse(left) or sparse.issparse(right):
        return sparse.csr_array(sparse.kron(sparse.coo_array(left), sparse.coo_array(right), "csr"))
    return np.kron(left, right)


def block_permutation(blocks: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The matrix whose column of blocks w holds `blocks[w]` in row `rows[w]`, and zeros."""
    count, side, _ = blocks.shape
    matrix = np.zeros((count, side, count, side), dtype=blocks.dtype)
    matrix[rows, :, np.arange(count), :] = blocks
    return matrix.reshape(count * side, count * side)


def components(matrices: Iterable[Matrix]) -> list[np.ndarray]:
    """The finest partition of the coordinates for which all matrices are block diagonal.

    Parts of equal size s are stacked, in one array of shape (parts, s) for each size.
    """
    pattern = sum(sparse.csr_array(matrix != 0) for matrix in matrices)
    _, labels = connected_components(pattern, directed=False)
    sizes = np.bincount(labels)[labels]
    order = np.argsort(labels, kind="stable")
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]


def diagonal_blocks(matrix: Matrix, parts: np.ndarray) -> np.ndarray:
    """The dense blocks, of shape (parts, s, s), of a matrix that `parts` block-diagonalises."""
    count, size = parts.shape
    if not sparse.issparse(matrix):
        return matrix[parts[:, :, None], parts[:, None, :]]
    inside = matrix[parts.ravel()][:, parts.ravel()].tocoo()
    blocks = np.zeros((count * size, size), dtype=complex)
    blocks[inside.row, inside.col % size] = inside.data
    return blocks.reshape(count, size, size)


def matrix_to_record(matrix: Matrix) -> Any:
    """A dense matrix as it is, and a sparse one as its rows, columns and values."""
    if not sparse.issparse(matrix):
        return matrix
    coo = matrix.tocoo()
    return {"dim": coo.shape[0], "at": np.array([coo.row, coo.col], np.int64), "values": coo.data}


def matrix_from_record(record: Any) -> Matrix:
    """The inverse of `matrix_to_record`."""
    if not isinstance(record, dict):
        return read_only(record)
    return sparse.csr_array((record["values"], tuple(record["at"])), shape=(record["dim"],) * 2)
