"""ρ̄ (N, d, d): the reduced state of `width` neighbouring wires, averaged over some `starts`.

There is one function for each way to hold N chains. A window that passes the last wire goes on at
the first.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from equiqml.algebra._expectations import PAULIS
from groups import require_memory

_WINDOWS_AT_ONCE = 8
# Row 2·basis + bit: the Pauli coefficients that one outcome estimates.
_ESTIMATES = np.hstack([np.ones((6, 1)), np.kron(np.eye(3), [[3], [-3]])])


def dense_windows(states: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """Of vectors or density matrices."""
    count, dim, total = len(states), 2**width, 0
    for start in starts:
        if states.ndim == 2:
            rows = states.reshape(count, 2**start, -1).mT.reshape(count, dim, -1)
            total = total + rows @ rows.conj().mT
        else:
            halves = (2**start, states.shape[1] >> start)
            turned = states.reshape(count, *halves, *halves).transpose(0, 2, 1, 4, 3)
            parts = (dim, states.shape[1] // dim)
            total = total + turned.reshape(count, *parts, *parts).trace(axis1=2, axis2=4)
    return np.divide(total, len(starts))


def product_windows(bloch: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """Of Bloch vectors (N, n, 3). The mean over the starts is one product of the two halves."""
    paulis = np.insert(bloch, 0, 1, axis=2)[:, _wires(starts, width, bloch.shape[1])]

    def strings(wires: np.ndarray) -> np.ndarray:
        product = np.ones((*wires.shape[:2], 1))
        for wire in np.moveaxis(wires, 2, 0):
            product = (product[..., None] * wire[:, :, None]).reshape(*wires.shape[:2], -1)
        return product

    left, right = map(strings, np.split(paulis, [width // 2], axis=2))
    return _from_strings((left.mT @ right).reshape(len(bloch), -1) / len(starts), width)


def shadow_windows(
    bits: np.ndarray, recipes: np.ndarray, starts: np.ndarray, width: int
) -> np.ndarray:
    """The unbiased estimate from snapshots (N, T, n), which need not be a state."""
    require_memory(f"Counting the outcomes on {width} wires", 2 * 6**width, itemsize=8)
    wires, places = _wires(starts, width, bits.shape[2]), 6 ** np.arange(width)[::-1]
    means = []
    for outcomes in 2 * recipes + bits:
        patterns = (outcomes[:, wires] @ places).ravel()
        counts = np.bincount(patterns, np.full(len(patterns), 1 / len(patterns)), 6**width)
        means.append(_on_each_wire(counts[None], _ESTIMATES, width)[0])
    return _from_strings(np.array(means), width)


def mps_windows(tensors: Sequence[np.ndarray], starts: np.ndarray, width: int) -> np.ndarray:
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
            root = np.linalg.qr(_joined(root, [tensor]), "r")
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


def reversed_wires(matrices: np.ndarray) -> np.ndarray:
    """Operators (..., d, d), with their wires in the opposite order."""
    dim = matrices.shape[-1]
    order = np.arange(dim).reshape((2,) * (dim.bit_length() - 1)).T.ravel()
    return matrices[..., order[:, None], order]


def _joined(start: np.ndarray, sites: Sequence[np.ndarray]) -> np.ndarray:
    """The product of a matrix and some tensors, with the last bond for columns."""
    return functools.reduce(
        lambda rows, site: (rows @ site.reshape(len(site), -1)).reshape(-1, site.shape[2]),
        sites,
        start,
    )


def _wires(starts: np.ndarray, width: int, length: int) -> np.ndarray:
    return (starts[:, None] + np.arange(width)) % length


def _on_each_wire(tables: np.ndarray, matrix: np.ndarray, width: int) -> np.ndarray:
    """Each row times the tensor power of `matrix`. A wire that is done moves to the end."""
    for _ in range(width):
        tables = tables.reshape(len(tables), len(matrix), -1).mT @ matrix
    return tables.reshape(len(tables), -1)


def _from_strings(expectations: np.ndarray, width: int) -> np.ndarray:
    """The states with these expectations (N, 4ʷ) of the Pauli strings."""
    entries = _on_each_wire(expectations, PAULIS.reshape(4, 4) / 2, width)
    axes = 0, *range(1, 2 * width, 2), *range(2, 2 * width + 1, 2)
    return entries.reshape(-1, *(2, 2) * width).transpose(axes).reshape(-1, 2**width, 2**width)
