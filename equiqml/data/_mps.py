"""Matrix-product states."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from equiqml._core import SINGLE_PRECISION
from equiqml.algebra import by_chunks
from equiqml.data._compact import PAULIS, AbstractCompactInputs, reversed_wires, shorter_strings
from equiqml.data._rows import RowError, detached, refuse_rows
from equiqml.data._tensor_networks import named_tensors
from groups import require_memory

_CHUNK_ENTRIES = 2**18
# A thousand complex chains of 256 sites at bond 16 take half of it.
_MOST_BYTES = 2**32
_WINDOWS_AT_ONCE = 8


@dataclasses.dataclass(frozen=True, eq=False)
class MatrixProductStates(AbstractCompactInputs):
    """An array (N, χ, 2, χ') for each wire, in the user's gauge, with zeros to fill the bonds."""

    tensors: tuple[np.ndarray, ...]
    noun = "matrix-product states"
    spin_qubits = 20
    is_chain = True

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
        parts = [_spin_blocks([site[s : s + step] for site in sites]) for s in starts]
        return [np.concatenate(blocks) for blocks in zip(*parts, strict=True)]

    def pauli_sums(self, max_weight: int) -> np.ndarray:
        return self._of_canonical(_sums, max_weight)

    def averaged_windows(self, starts: np.ndarray, width: int) -> np.ndarray:
        return self._of_canonical(_windows, starts, width)

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        return self._of_canonical(_expectations, wires, letters)

    def _of_canonical(self, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        """`function` of the right-canonical tensors, of which few are held at a time."""
        size = sum(site[0].size for site in self.tensors)
        return by_chunks(
            self.tensors, size, lambda part: function(_right_canonical(part)[0], *arguments)
        )

    def arrays(self) -> dict[str, np.ndarray]:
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


def _expectations(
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


def _sums(tensors: list[np.ndarray], max_weight: int) -> np.ndarray:
    """For normalised matrix-product states, with one array (N, left, 2, right) for each wire."""
    shorter = shorter_strings(max_weight)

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


def _spin_blocks(tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Of right-canonical tensors (N, χ, 2, χ'), in O(n⁴χ³) each."""

    def coupled(block: np.ndarray, tensor: np.ndarray, keep: int | None = None) -> list[np.ndarray]:
        """Add a site to the last (row, bond) of (N, ·, ·, m, χ), for spin up and down by ½."""
        side, flat = block.shape[3], block.reshape(len(block), -1, block.shape[4])
        zero, one = ((flat @ tensor[:, :, s]).reshape(*block.shape[:4], -1) for s in (0, 1))
        sin = np.sqrt(np.arange(1, side + 1) / side)[:, None]
        cos, parts = sin[::-1], []
        if keep != 1:
            parts.append(np.zeros((*zero.shape[:3], side + 1, zero.shape[4]), zero.dtype))
            parts[0][..., :-1, :] = cos * zero
            parts[0][..., 1:, :] += sin * one
        if keep != 0 and side > 1:
            parts.append(cos[1:] * one[..., :-1, :] - sin[:-1] * zero[..., 1:, :])
        return parts

    blocks = {0: np.ones((len(tensors[0]), 1, 1, 1, 1))}
    for tensor in tensors:
        grown: dict[int, np.ndarray] = {}
        for t, block in blocks.items():
            for step, half in enumerate(coupled(block, tensor.conj())):
                # The result is Hermitian, so its conjugate transpose serves as well.
                (whole,) = coupled(half.transpose(0, 3, 4, 1, 2).conj(), tensor.conj(), step)
                grown[t + step] = grown[t + step] + whole if t + step in grown else whole
        blocks = grown
    return [block[:, :, 0, :, 0] for block in blocks.values()]


def _windows(tensors: Sequence[np.ndarray], starts: np.ndarray, width: int) -> np.ndarray:
    """Of right-canonical tensors (N, χ, 2, χ')."""
    chains = zip(*tensors, strict=True)
    return np.array([_summed_windows(sites, starts, width) for sites in chains]) / len(starts)


def _summed_windows(sites: Sequence[np.ndarray], starts: np.ndarray, width: int) -> np.ndarray:
    last, total = len(sites) - width, np.zeros((2**width,) * 2, complex)
    roots = _window_roots(sites, starts[starts <= last], width)
    while batch := list(itertools.islice(roots, _WINDOWS_AT_ONCE)):
        total += _gram(np.concatenate(batch, axis=1))
    for start in starts[starts > last]:
        total += _wrapped(sites, start - last, len(sites) - start)
    return total


def _window_roots(
    sites: Sequence[np.ndarray], starts: np.ndarray, width: int
) -> Iterator[np.ndarray]:
    """For each window, a Θ (2ʷ, χ χ') whose Θ Θ† is its reduced state."""
    # The root of the reduced state of the bond before `site`.
    root, site, half = np.ones((1, 1)), 0, width // 2
    for start in starts:
        for tensor in sites[site:start]:
            root = np.asarray(np.linalg.qr(_joined(root, [tensor]), "r"))
        left, site = _joined(root, sites[start : start + half]), start
        right = _joined(np.eye(left.shape[1]), sites[start + half : start + width])
        theta = (left @ right.reshape(left.shape[1], -1)).reshape(len(root), 2**width, -1)
        yield theta.swapaxes(0, 1).reshape(2**width, -1)


def _gram(theta: np.ndarray) -> np.ndarray:
    """Θ Θ†, in one and a half real products in place of four."""
    if not np.iscomplexobj(theta):
        return theta @ theta.T
    x, y = theta.real, theta.imag.copy()
    # Its symmetric part is x xᵀ − y yᵀ, and the rest is the imaginary part of Θ Θ†.
    mixed = (x + y) @ (x - y).T
    return (0.5 + 0.5j) * mixed + (0.5 - 0.5j) * mixed.T + 2 * (y @ y.T)


def _wrapped(sites: Sequence[np.ndarray], head: int, tail: int) -> np.ndarray:
    """The state of the last `tail` wires and the first `head`, swept from the shorter end."""
    if head > tail:
        return reversed_wires(_wrapped([site.T for site in reversed(sites)], tail, head))
    first = _joined(np.ones((1, 1)), sites[:head])
    carried = np.einsum("ax,by->abxy", first, first.conj()).reshape(4**head, *first.shape[1:] * 2)
    for site in sites[head : len(sites) - tail]:
        left, _, right = site.shape
        bras = carried.reshape(-1, left) @ site.conj().reshape(left, -1)
        carried = site.reshape(-1, right).T @ bras.reshape(-1, 2 * left, right)
    bond = carried.shape[1]
    last = _joined(np.eye(bond), sites[len(sites) - tail :]).reshape(bond, -1)
    state = (last.T @ carried @ last.conj()).reshape(2**head, 2**head, 2**tail, 2**tail)
    return state.transpose(2, 0, 3, 1).reshape(2 ** (head + tail), -1)


def _joined(start: np.ndarray, sites: Sequence[np.ndarray]) -> np.ndarray:
    """The product of a matrix and some tensors, with the last bond for columns."""
    return functools.reduce(
        lambda rows, site: (rows @ site.reshape(len(site), -1)).reshape(-1, site.shape[2]),
        sites,
        start,
    )
