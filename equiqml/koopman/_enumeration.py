"""Listing what a finite group's matrices do to some vectors, global phases included."""

import math
from fractions import Fraction

import numpy as np
import scipy.sparse

from groups import Representation, require_memory

_MAX_BYTES = 2**27
_MAX_PHASE_ORDER = 1024
_DECIMALS = 9


def has_every_phase(rep: Representation) -> bool:
    """Whether the matrices of a finite group multiply to a dense set of global phases.

    A phase λ among the products has λ^dim = a product of the generators' determinants, so the
    phases are finitely many exactly when each of those is a root of unity.
    """
    turns = np.angle([np.linalg.slogdet(matrix).sign for matrix in rep.matrices]) / (2 * math.pi)
    nearest = [Fraction(turn).limit_denominator(_MAX_PHASE_ORDER) for turn in turns]
    return not np.allclose(turns, np.array(nearest, float), rtol=0, atol=1e-11)


def require_listable(rep: Representation, depth: int, entries: int) -> None:
    """Refuse to list `entries` numbers for each choice of `depth` group elements, if too many."""
    order = 1 if rep.is_trivial else rep.group.order
    if order == math.inf:
        raise ValueError(f"{rep.group.name} is continuous, so its elements cannot be listed.")
    _require_room(int(order) ** depth * entries)


def orbit(rep: Representation, starts: np.ndarray, *, up_to_phase: bool) -> np.ndarray:
    """Every distinct R(g) @ start, for `starts` of shape (N, dim, k) and entries of about 1."""
    _, dim, columns = starts.shape
    anchor = np.exp(2j * np.pi * np.random.default_rng(0).random(dim * columns))
    generators = [scipy.sparse.csr_array(matrix) for matrix in rep.matrices]
    seen: set[bytes] = set()

    def unseen(arrays: np.ndarray) -> np.ndarray:
        flat = arrays.reshape(len(arrays), -1)
        if up_to_phase:
            flat = flat * np.exp(-1j * np.angle(flat @ anchor))[:, None]
        # Adding 0 turns −0 into 0. Rounding may list an array twice, which changes no maximum.
        fresh = {row.tobytes(): i for i, row in enumerate(flat.round(_DECIMALS) + 0j)}
        rows = [i for key, i in fresh.items() if key not in seen]
        seen.update(fresh)
        _require_room(len(seen) * dim * columns)
        return arrays[rows]

    found = [unseen(starts.astype(complex))]
    while len(found[-1]):
        frontier = found[-1].transpose(1, 0, 2).reshape(dim, -1)
        moved = (matrix @ frontier for matrix in generators)
        stacks = (array.reshape(dim, -1, columns).transpose(1, 0, 2) for array in moved)
        found.append(np.concatenate([unseen(stack) for stack in stacks]))
    return np.concatenate(found)


def _require_room(entries: int) -> None:
    remedy = "Use a smaller group or fewer layers. `bound` needs no list."
    require_memory("Listing over the group", entries, limit=_MAX_BYTES, remedy=remedy)
