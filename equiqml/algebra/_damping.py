"""The kernel Tr[D(T(ρ)) D(T(ρ′))] of twirled states, where D depolarises every wire."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse

from equiqml.algebra._commutant import Blocks, Commutant, from_real_form, real_form
from equiqml.algebra._pauli_orbits import PauliOrbits
from equiqml.algebra._spin import spin_blocks, spin_coordinates
from equiqml.algebra._spin_noise import depolarise
from equiqml.algebra._spin_states import from_spin_blocks, to_spin_blocks
from groups import require_memory

# Operators are damped one orbit at a time if that leaves at most this share of their entries.
_WORTH_ORBITS = 0.4


def damping_map(commutant: Commutant, damping: float) -> Callable[[Blocks], Blocks]:
    """M ↦ d T(D²(M)), where D multiplies a Pauli string on w wires by `damping`ʷ.

    For M = T(ρ′), its expectation in ρ is d times the kernel. The twirl comes last, so the result
    commutes with the symmetry even where D does not.
    """
    if isinstance(commutant, PauliOrbits):
        return functools.partial(commutant.damped, damping=damping)
    if commutant.is_spin:
        return functools.partial(_damped_spins, commutant, damping)
    one = _by_orbits(commutant, damping) or functools.partial(_damped_densely, commutant, damping)

    def damped(blocks: Blocks) -> Blocks:
        each = [one(tuple(block[None] for block in parts)) for parts in zip(*blocks, strict=True)]
        return tuple(map(np.concatenate, zip(*each, strict=True)))

    return damped


def _damped_densely(commutant: Commutant, damping: float, blocks: Blocks) -> Blocks:
    dim = 2**commutant.qubits
    require_memory(f"The kernel on {commutant.qubits} qubits", 4 * dim**2)
    forms = np.ascontiguousarray(dim * real_form(commutant.operators(blocks)))
    for wire in range(commutant.qubits):
        shape = (2**wire, 2, dim >> (wire + 1))
        view = forms.reshape(*shape, *shape)
        zero, one = view[:, 0, :, :, 0], view[:, 1, :, :, 1]
        mixed = (zero + one) * ((1 - damping**2) / 2)
        forms *= damping**2
        zero += mixed
        one += mixed
    return commutant.blocks(from_real_form(forms.reshape(1, dim, dim)))


def _by_orbits(commutant: Commutant, damping: float) -> Callable[[Blocks], Blocks] | None:
    """The same for a group that permutes basis states wire by wire, with no matrix of side d.

    An invariant M is known from one row of each orbit, and also from one diagonal M[i, i ⊕ x] of
    each orbit of x. Rows are quick to get from blocks, and D mixes entries along diagonals only.
    """
    irreps, dim = commutant.decomposition, 2**commutant.qubits
    if irreps is None or irreps.rep.monomials is None:
        return None
    sources, phases = irreps.rep.monomials
    rows, diagonals = _Orbits.of(sources), _Orbits.of(sources ^ sources[:, :1])
    if max(len(rows.firsts), len(diagonals.firsts)) > _WORTH_ORBITS * dim:
        return None
    states, offsets = np.arange(dim), diagonals.firsts[None]
    i, j, into = rows.moved(sources, phases, states[:, None], states[:, None] ^ offsets, 0)
    from_rows = rows.numbers[i] * dim + j
    i, j, back = diagonals.moved(sources, phases, rows.firsts[:, None], states[None], 1)
    from_diagonals = i * offsets.size + diagonals.numbers[i ^ j]
    units = irreps.amplitudes(1.0 * (rows.firsts[:, None] == states[None]))
    weights = dim * np.bincount(rows.numbers)[:, None]

    def damped(blocks: Blocks) -> Blocks:
        pairs = zip(units, commutant.unstack(blocks), strict=True)
        images = [
            (e.reshape(-1, e.shape[2]) @ block[0].T).reshape(len(e), -1) for e, block in pairs
        ]
        entries = into * irreps.from_isotypic(np.hstack(images)).conj().take(from_rows)
        for wire in range(commutant.qubits):
            bit = dim >> (wire + 1)
            view = entries.reshape(-1, 2, bit, offsets.size)
            mixed = (view[:, 0] + view[:, 1]) * ((offsets & bit == 0) * (1 - damping**2) / 2)
            view *= damping**2
            view += mixed[:, None]
        columns = weights * back * entries.take(from_diagonals)
        sums = [
            np.tensordot(image, e.conj(), ([0, 1], [0, 1]))[None] / e.shape[1]
            for image, e in zip(irreps.amplitudes(columns.conj()), units, strict=True)
        ]
        return commutant.stack(sums)

    return damped


class _Orbits(NamedTuple):
    """The orbits of some permutations, with a way from each point to the first of its orbit."""

    firsts: np.ndarray
    # For each point, its orbit, and the permutation that leads closer or else −1.
    numbers: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, moves: np.ndarray) -> "_Orbits":
        points = np.tile(np.arange(moves.shape[1]), len(moves))
        graph = scipy.sparse.coo_array((np.ones(moves.size), (points, moves.ravel())))
        numbers = scipy.sparse.csgraph.connected_components(graph)[1].astype(int)
        firsts, steps = np.unique(numbers, return_index=True)[1], np.full(len(numbers), -2)
        steps[firsts] = -1
        while (far := steps == -2).any():
            closer = ~far[moves]
            steps = np.where(far & closer.any(axis=0), closer.argmax(axis=0), steps)
        return cls(firsts, numbers, steps)

    def moved(
        self, sources: np.ndarray, phases: np.ndarray, i: np.ndarray, j: np.ndarray, mix: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The i′, j′ and φ with M[i, j] = φ M[i′, j′], where i′ ⊕ `mix` · j′ is one of `firsts`."""
        i, j = map(np.array, np.broadcast_arrays(i, j))
        factors = np.ones(i.shape, complex)
        while (far := (steps := self.steps[i ^ mix * j]) >= 0).any():
            steps, left, right = steps[far], i[far], j[far]
            factors[far] *= phases[steps, left] * phases[steps, right].conj()
            i[far], j[far] = sources[steps, left], sources[steps, right]
        return i, j, factors


def _damped_spins(commutant: Commutant, damping: float, blocks: Blocks) -> Blocks:
    """The same for S_n, which on many qubits has the kernel Σ_t Tr[R_t R′_t] of damped spin blocks.

    There the other kernel spans tens of orders of magnitude. Both are 1 at I/d.
    """
    qubits = commutant.qubits
    pairs = zip(commutant.weights, commutant.unstack(blocks), strict=True)
    # Read as states, whose blocks sum over the copies.
    summed = commutant.stack([d * block for d, block in pairs])
    states = spin_coordinates(to_spin_blocks(commutant, summed))
    if commutant.in_spin_basis:
        sizes = zip(commutant.dims, commutant.multiplicities, strict=True)
        mixed = sum(m * (d / 2**qubits) ** 2 for d, m in sizes)
        effects = depolarise(depolarise(states, qubits, damping) / mixed, qubits, damping, True)
        return from_spin_blocks(commutant, spin_blocks(effects, qubits))
    sums = from_spin_blocks(commutant, spin_blocks(depolarise(states, qubits, damping**2), qubits))
    pairs = zip(commutant.weights, commutant.unstack(sums), strict=True)
    return commutant.stack([2**qubits / d * block for d, block in pairs])
