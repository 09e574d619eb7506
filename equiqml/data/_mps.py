"""Matrix-product states."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from equiqml._core import SINGLE_PRECISION
from equiqml.algebra import by_chunks, mps_expectations, mps_spin_blocks, mps_sums, mps_windows
from equiqml.data._compact import AbstractCompactInputs
from equiqml.data._rows import RowError, detached, refuse_rows
from equiqml.data._tensor_networks import named_tensors
from groups import require_memory

_CHUNK_ENTRIES = 2**18
# A thousand complex chains of 256 sites at bond 16 take half of it.
_MOST_BYTES = 2**32


@dataclasses.dataclass(frozen=True, eq=False)
class MatrixProductStates(AbstractCompactInputs):
    """An array (N, χ, 2, χ') for each wire, in the user's gauge, with zeros to fill the bonds."""

    tensors: tuple[np.ndarray, ...]
    noun = "matrix-product states"
    spin_qubits = 20

    @classmethod
    def checked(cls, tensors: Any) -> Self:
        if hasattr(tensors, "L") or not isinstance(tensors, Iterable) or not (given := [*tensors]):
            raise ValueError(
                "`tensors` must be a list, with a state or its arrays for each sample."
            )
        chains = [_chain(row, chain) for row, chain in enumerate(given)]
        sizes = np.array([len(chain) for chain in chains])
        refuse_rows(
            "tensors",
            sizes != sizes[0],
            lambda row: f"has {sizes[row]} sites, but the first has {sizes[0]}.",
        )
        shapes = np.max([[site.shape for site in chain] for chain in chains], axis=0)
        dtype = np.result_type(*{site.dtype for chain in chains for site in chain})
        entries = len(chains) * shapes.prod(axis=1).sum()
        require_memory(
            f"{len(chains)} such states", entries, itemsize=dtype.itemsize, limit=_MOST_BYTES
        )
        sites = []
        for shape, arrays in zip(shapes, zip(*chains, strict=True), strict=True):
            site = np.zeros((len(chains), *shape), dtype)
            for padded, array in zip(site, arrays, strict=True):
                padded[: len(array), :, : array.shape[2]] = array
            sites.append(site if site.imag.any() else site.real.copy())
        norms = by_chunks(sites, entries // len(chains), lambda part: _right_canonical(part)[1])
        refuse_rows(
            "tensors",
            ~(abs(norms - 1) <= SINGLE_PRECISION),
            lambda row: f"has norm {norms[row]:.6g}, but a state's is 1. Divide one tensor by it.",
        )
        return cls(tuple(sites))

    @property
    def qubits(self) -> int:
        return len(self.tensors)

    def spin_blocks(self) -> list[np.ndarray]:
        sites = _right_canonical(self.tensors)[0]
        size = max((k + 2) ** 3 // 6 * site.shape[3] ** 2 for k, site in enumerate(sites, 1))
        what = f"The invariant features of a matrix-product state on {self.qubits} qubits"
        require_memory(what, 2 * size, remedy="Use smaller bonds, or a `PauliReadout`.")
        step = max(1, _CHUNK_ENTRIES // size)
        starts = range(0, len(self), step)
        parts = [mps_spin_blocks([site[s : s + step] for site in sites]) for s in starts]
        return [np.concatenate(blocks) for blocks in zip(*parts, strict=True)]

    def pauli_sums(self, max_weight: int) -> np.ndarray:
        return self._of_canonical(mps_sums, max_weight)

    def averaged_windows(self, starts: np.ndarray, width: int) -> np.ndarray:
        return self._of_canonical(mps_windows, starts, width)

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        return self._of_canonical(mps_expectations, wires, letters)

    def _of_canonical(self, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        """`function` of the right-canonical tensors, of which few are held at a time."""
        size = sum(site[0].size for site in self.tensors)
        return by_chunks(
            self.tensors, size, lambda part: function(_right_canonical(part)[0], *arguments)
        )

    def _description(self) -> dict[str, np.ndarray]:
        return {f"mps_{wire}": site for wire, site in enumerate(self.tensors)}

    def _build(self) -> np.ndarray:
        states = np.ones((len(self), 1, 1))
        for site in reversed(_right_canonical(self.tensors)[0]):
            count, left, _, right = site.shape
            states = (site.reshape(count, 2 * left, right) @ states).reshape(count, left, -1)
        return states[:, 0]


def _chain(row: int, chain: Any) -> list[np.ndarray]:
    """One sample's tensors, each with three axes."""
    chain = named_tensors(row, chain)
    try:
        arrays = [np.asarray(detached(site)) for site in chain]
        sites = [np.asarray(a, float if a.dtype.kind in "biuf" else complex) for a in arrays]
    except (TypeError, ValueError):
        sites = []
    if not sites:
        raise RowError("tensors", row, "is no list of arrays of numbers.")
    # quimb's arrays end in the physical axis. With bonds of 2 they would pass for another state.
    if len(sites) > 1 and sites[0].ndim == 2 and all(site.shape[-1:] == (2,) for site in sites):
        fault = (
            "has the shapes of quimb's `.arrays`, whose order is (left, right, physical). Pass "
            "quimb's object itself, or give every tensor the three axes (left, physical, right)."
        )
        raise RowError("tensors", row, fault)
    if len(sites) > 1:
        sites[0] = sites[0][None] if sites[0].ndim == 2 else sites[0]
        sites[-1] = sites[-1][..., None] if sites[-1].ndim == 2 else sites[-1]
    left = 1
    for wire, site in enumerate(sites):
        last = wire == len(sites) - 1
        if site.ndim != 3 or site.shape[:2] != (left, 2) or (last and site.shape[2] != 1):
            needed = f"({left}, 2, {1 if last else 'χ'})"
            raise RowError("tensors", row, f"has shape {site.shape} on wire {wire}, not {needed}.")
        if site.size == 0 or not np.isfinite(site).all():
            raise RowError("tensors", row, f"is empty, NaN or infinite on wire {wire}.")
        left = site.shape[2]
    return sites


def _right_canonical(sites: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Tensors whose rows are orthonormal, for the states over their norms, and those norms."""
    canonical, carried = [], np.ones((len(sites[0]), 1, 1))
    for site in reversed(sites):
        count, left, _, right = site.shape
        rows = (site.reshape(count, 2 * left, right) @ carried).reshape(count, left, -1)
        q, r = np.linalg.qr(rows.mT)
        canonical.append(q.mT.reshape(count, q.shape[2], 2, -1))
        carried = r.mT
    canonical[-1] = canonical[-1] * np.sign(carried)[..., None]
    return canonical[::-1], abs(carried[:, 0, 0])
