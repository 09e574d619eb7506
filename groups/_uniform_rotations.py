"""The rotations R of the Bloch sphere that keep a sum of Pauli strings when every wire takes them.

The terms on one set of k wires are a tensor T with k indices, and R must keep each such tensor. It
does if T(Rv₁, …, Rv_k) = T(v₁, …, v_k) at random vectors, which needs no array of 3^k entries.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from groups._tolerances import ACCUMULATED, COARSE, ROUNDING

_PROBES = 4
_TURNS = np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2)
# The search for single rotations: its starts, its steps, and the factors that one step may take.
_STARTS, _STEPS, _WORK = 400, 30, 2**21


class _Tensors(NamedTuple):
    """Those of one k: their distinct index tuples (words, k), and a row of weights for each."""

    words: np.ndarray
    weights: sparse.csr_array
    probes: np.ndarray

    def _factors(self, matrices: np.ndarray) -> np.ndarray:
        """(words, k, matrices, probes): the entry of M v_i that each index picks."""
        moved = np.einsum("mab,ibp->iamp", matrices, self.probes)
        return moved[np.arange(self.words.shape[1]), self.words]

    def changes(self, rotations: np.ndarray) -> np.ndarray:
        """(rotations, numbers), which all vanish for a symmetry."""
        products = self._factors(rotations).prod(axis=1) - self._factors(np.eye(3)[None]).prod(1)
        return self._real(products)

    def slopes(self) -> np.ndarray:
        """(3, numbers): the derivatives of those for a turn about each axis."""
        plain = self._factors(np.eye(3)[None])
        return self._real(plain.prod(axis=1) * (self._factors(_TURNS) / plain).sum(axis=1))

    def _real(self, products: np.ndarray) -> np.ndarray:
        sums = self.weights @ products.reshape(len(products), -1)
        by_matrix = sums.reshape(len(sums), -1, _PROBES).swapaxes(0, 1)
        return np.ascontiguousarray(by_matrix).view(float).reshape(len(by_matrix), -1)


def uniform_rotations(letters: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, Rotation]:
    """The axes (0, 1 or 3) of continuous rotations, and further ones that complete the group."""
    tensors = _tensors(letters, weights)
    axes = _axes(tensors)
    if len(axes) == 3:
        return axes, Rotation.identity(1)
    if len(axes) == 1:
        # If a half turn reverses the axis, all such half turns do.
        nearest = np.eye(3)[abs(axes[0]).argmin()]
        across = nearest - (nearest @ axes[0]) * axes[0]
        found = Rotation.from_rotvec([[0, 0, 0], np.pi * across / np.linalg.norm(across)])
    else:
        enough = next(k for k in range(len(tensors)) if not len(_axes(tensors[: k + 1])))
        found = _search(tensors[: enough + 1])
    errors = [max(abs(each.changes(r[None])).max() for each in tensors) for r in found.as_matrix()]
    return axes, found[np.less(errors, ACCUMULATED)]


def _tensors(letters: np.ndarray, weights: np.ndarray) -> list[_Tensors]:
    rng, sizes, found = np.random.default_rng(0), (letters > 0).sum(axis=1), []
    for size in np.unique(sizes):
        own, values = letters[sizes == size], weights[sizes == size]
        rows = np.unique(own > 0, axis=0, return_inverse=True)[1].ravel()
        words, columns = np.unique(own[own > 0].reshape(-1, size) - 1, axis=0, return_inverse=True)
        # Each tensor has its own scale, so that a weak term breaks a symmetry too.
        scaled = values / np.bincount(rows, abs(values))[rows]
        probes = np.exp(2j * np.pi * rng.random((size, 3, _PROBES)))
        found.append(_Tensors(words, sparse.csr_array((scaled, (rows, columns.ravel()))), probes))
    return found


def _axes(tensors: list[_Tensors]) -> np.ndarray:
    slopes = np.hstack([np.zeros((3, 3)), *(each.slopes() for each in tensors)])
    directions = np.linalg.svd(slopes, full_matrices=False)[0].T
    axes = directions[abs(directions @ slopes).max(axis=1) < ACCUMULATED]
    return np.where(abs(axes) < ROUNDING, 0, axes)


def _search(tensors: list[_Tensors]) -> Rotation:
    """The 24 rotations of a cube, and where Gauss–Newton steps lead from random rotations."""
    rng = np.random.default_rng(0)
    # A few mixtures stand for all tensors of one k. What they let through is checked afterwards.
    mixtures = [rng.standard_normal((3, each.weights.shape[0])) @ each.weights for each in tensors]
    mixed = [each._replace(weights=m) for each, m in zip(tensors, mixtures, strict=True)]

    def changes(rotations: Rotation) -> np.ndarray:
        return np.hstack([each.changes(rotations.as_matrix()) for each in mixed])

    starts = np.clip(_WORK // (_PROBES * sum(each.words.size for each in mixed)), 2, _STARTS)
    turned, nudges = Rotation.from_quat(rng.standard_normal((starts, 4))), 1e-7 * np.eye(3)
    for _ in range(_STEPS):
        now = changes(turned)
        slopes = [(changes(Rotation.from_rotvec(nudge) * turned) - now) / 1e-7 for nudge in nudges]
        steps = -np.einsum("rna,rn->ra", np.linalg.pinv(np.stack(slopes, axis=1)), now)
        turned = Rotation.from_rotvec(steps) * turned
    found = Rotation.concatenate([Rotation.create_group("O"), turned])
    is_root = np.append([True] * 24, abs(changes(turned)).max(axis=1) < ACCUMULATED)
    quaternions = found[is_root].as_quat()
    is_repeat = np.tril(abs(quaternions @ quaternions.T) > 1 - COARSE**2, -1).any(axis=1)
    return found[is_root][~is_repeat]
