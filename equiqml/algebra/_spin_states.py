"""States twirled over S_n, from their spin blocks R_t and with no state vector."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, Self

import equinox as eqx
import numpy as np

from equiqml._core import Array, is_traced
from equiqml.algebra._commutant import Blocks, Commutant, from_real_form, real_form
from equiqml.algebra._spin import spin_copy, spin_sides
from equiqml.algebra._twirled import AbstractTwirledStates, CoordinateStates
from groups import MAX_ARRAY_BYTES, TooLargeError, format_bytes

# A block of smaller Frobenius norm counts as zero. The rule reads one sample at a time, and
# prediction follows it too, so it is part of the feature map on which certificates rest.
_EMPTY_BLOCK = 1e-14
# Blocks cost far more to compute than to use, so inputs keep up to this many bytes of them.
_KEPT_BYTES = 3 * MAX_ARRAY_BYTES
_CHUNK_ENTRIES = 2**22

Forms = tuple[Array | None, ...]


class SpinInputs(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice | np.ndarray) -> Self: ...

    def spin_blocks(self) -> list[np.ndarray]: ...


class SpinStates(AbstractTwirledStates):
    """The `real_form` (N, m²) of each R_t, or None for a spin that none of the states has."""

    forms: Forms
    commutant: Commutant = eqx.field(static=True)

    def expectations(self, blocks: Blocks) -> Array:
        effects = to_spin_blocks(self.commutant, blocks)
        return sum(form @ real_form(effects[t]).T for t, form, _ in self._filled())

    def purity(self) -> Array:
        return sum(np.einsum("np,np->n", form, form) / weight for _, form, weight in self._filled())

    def coordinates(self) -> np.ndarray:
        parts = [np.zeros((len(self), m * m)) for m in spin_sides(self.commutant.qubits)]
        for t, form, weight in self._filled():
            parts[t] = form / weight**0.5
        return np.concatenate(parts, axis=1)

    def kernel(self, other: Any) -> np.ndarray:
        if not isinstance(other, SpinStates):
            return other.kernel(self).T
        total = np.zeros((len(self), len(other)))
        for t, form, weight in self._filled():
            if (theirs := other.forms[t]) is not None:
                total += form @ theirs.T / weight
        return total

    def weighted_sums(self, weights: np.ndarray) -> Blocks:
        commutant = self.commutant
        sums = [np.zeros((weights.shape[1], m, m), complex) for m in spin_sides(commutant.qubits)]
        for t, form, weight in self._filled():
            sums[t] = from_real_form((weights.T @ form).reshape(sums[t].shape)) / weight
        return from_spin_blocks(commutant, sums)

    def _filled(self) -> list[tuple[int, Array, float]]:
        weights = dict(zip(_steps(self.commutant), self.commutant.weights, strict=True))
        return [(t, form, weights[t]) for t, form in enumerate(self.forms) if form is not None]


class StreamedStates(AbstractTwirledStates):
    """Some `rows` of inputs whose blocks are too many to keep. Each use computes them again."""

    rows: np.ndarray
    inputs: SpinInputs = eqx.field(static=True)
    commutant: Commutant = eqx.field(static=True)

    def expectations(self, blocks: Blocks) -> Array:
        if is_traced(self, blocks):
            raise TooLargeError(
                f"The spin blocks of these samples would need over {format_bytes(_KEPT_BYTES)}. "
                "Use fewer samples, or `fit` one `EquivariantLayer` to its certificate."
            )
        return np.concatenate([part.expectations(blocks) for _, part in self._parts()])

    def purity(self) -> np.ndarray:
        return np.concatenate([part.purity() for _, part in self._parts()])

    def coordinates(self) -> np.ndarray:
        return np.concatenate([part.coordinates() for _, part in self._parts()])

    def kernel(self, other: AbstractTwirledStates) -> np.ndarray:
        return np.concatenate([part.kernel(other) for _, part in self._parts()])

    def weighted_sums(self, weights: np.ndarray) -> Blocks:
        sums = [part.weighted_sums(weights[rows]) for rows, part in self._parts()]
        return tuple(map(sum, zip(*sums, strict=True)))

    def _parts(self) -> Iterator[tuple[slice, SpinStates]]:
        size = max(1, MAX_ARRAY_BYTES // (8 * self.commutant.dimension))
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            forms = _forms(self.inputs[self.rows[rows]], self.commutant, np.inf)
            yield rows, SpinStates(forms=forms or (), commutant=self.commutant)


def twirl_spin_blocks(commutant: Commutant, inputs: SpinInputs) -> AbstractTwirledStates:
    """The twirl of inputs that give their `spin_blocks`, for a commutant that `is_spin`."""
    if not commutant.in_spin_basis:
        parts = [_coordinates(commutant, blocks) for _, blocks in _chunks(inputs, commutant)]
        return CoordinateStates(vectors=np.concatenate(parts), commutant=commutant)
    if (forms := _forms(inputs, commutant, _KEPT_BYTES)) is None:
        return StreamedStates(rows=np.arange(len(inputs)), inputs=inputs, commutant=commutant)
    return SpinStates(forms=forms, commutant=commutant)


def to_spin_blocks(commutant: Commutant, blocks: Blocks) -> list[Array]:
    """The (K, m, m) blocks M_t in the spin basis, for a commutant that `is_spin`."""
    own = commutant.unstack(blocks)
    if not commutant.in_spin_basis:
        own = [v.conj() @ block @ v.T for v, block in zip(_bases(commutant), own, strict=True)]
    return [own[irrep] for irrep in np.argsort(_steps(commutant))]


def from_spin_blocks(commutant: Commutant, blocks: Sequence[Array]) -> Blocks:
    """Undo `to_spin_blocks`."""
    own = [blocks[t] for t in _steps(commutant)]
    if not commutant.in_spin_basis:
        own = [v.T @ block @ v.conj() for v, block in zip(_bases(commutant), own, strict=True)]
    return commutant.stack(own)


def _steps(commutant: Commutant) -> list[int]:
    """The t of each irrep."""
    return [(commutant.qubits + 1 - m) // 2 for m in commutant.multiplicities]


@functools.lru_cache(maxsize=8)
def _bases(commutant: Commutant) -> list[np.ndarray]:
    """For each irrep of a numerical basis, the spin basis as rows."""
    bases = []
    for irrep, t in enumerate(_steps(commutant)):
        # One copy of the block has the amplitudes u_i V[a, b], for some unit vector u.
        amplitudes = commutant.amplitudes(spin_copy(commutant.qubits, t))[irrep]
        lengths = np.linalg.norm(amplitudes[0], axis=1)
        bases.append(amplitudes[:, lengths.argmax()] / lengths.max())
    return bases


def _coordinates(commutant: Commutant, blocks: list[np.ndarray]) -> np.ndarray:
    weights = dict(zip(_steps(commutant), commutant.weights, strict=True))
    scaled = [block / weights[t] for t, block in enumerate(blocks)]
    return commutant.coordinates(from_spin_blocks(commutant, scaled))


def _chunks(inputs: SpinInputs, commutant: Commutant) -> Iterator[tuple[slice, list[np.ndarray]]]:
    size = max(1, _CHUNK_ENTRIES // commutant.dimension)
    for start in range(0, len(inputs), size):
        rows = slice(start, start + size)
        yield rows, inputs[rows].spin_blocks()


def _forms(inputs: SpinInputs, commutant: Commutant, limit: float) -> Forms | None:
    """The blocks of all the inputs, or None if they take more than `limit` bytes."""
    forms: list[Any] = [None] * len(commutant.dims)
    for rows, blocks in _chunks(inputs, commutant):
        for t, form in enumerate(map(real_form, blocks)):
            filled = np.einsum("np,np->n", form, form) > _EMPTY_BLOCK**2
            if not filled.any():
                continue
            if forms[t] is None:
                needed = sum(kept.nbytes for kept in forms if kept is not None)
                if needed + len(inputs) * form[0].nbytes > limit:
                    return None
                forms[t] = np.zeros((len(inputs), form.shape[1]))
            np.multiply(form, filled[:, None], out=forms[t][rows])
    return tuple(forms)
