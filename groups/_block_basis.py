"""A unitary that is block diagonal once its rows and columns are reordered."""

from typing import NamedTuple

import numpy as np

from groups._value import Record, read_only


class Blocks(NamedTuple):
    """Blocks of one side s: U[rows[n, r], columns[n, c]] = entries[n, r, c]."""

    rows: np.ndarray
    columns: np.ndarray
    entries: np.ndarray

    @classmethod
    def from_record(cls, record: Record) -> "Blocks":
        return cls(
            read_only(record["rows"], np.int64),
            read_only(record["columns"], np.int64),
            read_only(record["entries"]),
        )


BlockBasis = tuple[Blocks, ...]


def take_columns(basis: BlockBasis, columns: np.ndarray) -> np.ndarray:
    """U[:, columns] as a dense array."""
    dim = sum(blocks.rows.size for blocks in basis)
    place = np.full(dim, -1)
    place[columns] = np.arange(len(columns))
    result = np.zeros((dim, len(columns)), dtype=complex)
    for rows, own, entries in basis:
        block, column = np.nonzero(place[own] >= 0)
        result[rows[block], place[own[block, column]][:, None]] = entries[block, :, column]
    return result


def times_conjugate(vectors: np.ndarray, basis: BlockBasis) -> np.ndarray:
    """vectors @ conj(U), which takes each row v to U†v."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    result = np.empty(flat.shape, dtype=complex)
    for rows, columns, entries in basis:
        result[:, columns] = (flat[:, rows].swapaxes(0, 1) @ entries.conj()).swapaxes(0, 1)
    return result.reshape(vectors.shape)


def adjoint(basis: BlockBasis) -> BlockBasis:
    """U†."""
    return tuple(
        Blocks(columns, rows, entries.conj().swapaxes(1, 2)) for rows, columns, entries in basis
    )
