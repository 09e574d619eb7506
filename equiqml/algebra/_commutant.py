"""Operators that commute with a symmetry, held as their blocks: M = ⊕ I_d ⊗ M_μ."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from equiqml._core import ACCUMULATED, Array, is_traced, namespace
from groups import Decomposition, Representation, require_memory, sectors

# One array (operators, irreps, size, size) for each stack, padded with zeros.
Blocks: TypeAlias = tuple[Array, ...]

# Padding blocks this small costs less than compiling separate operations for them.
_SMALL_BLOCK = 16
_LEAST_FILL = 0.8

# What is left of effects that are exactly I/K; a million times below the certificate's least σ.
_ROUNDING = 1e-13


class Stack(NamedTuple):
    """Irreps of similar multiplicity, whose blocks are padded to one size and treated at once."""

    irreps: tuple[int, ...]
    multiplicities: tuple[int, ...]

    @property
    def size(self) -> int:
        return max(self.multiplicities)

    @property
    def mask(self) -> np.ndarray:
        """(irreps, size): False on the padding."""
        return np.arange(self.size) < np.array(self.multiplicities)[:, None]


def adjoint(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)


def density_matrices(states: Array) -> Array:
    """|ψ⟩⟨ψ| for vectors (N, d). Matrices (N, d, d) stay as they are."""
    return states[:, :, None] * states.conj()[:, None] if states.ndim == 2 else states


def real_form(hermitian: Array) -> Array:
    """Flatten Hermitian matrices isometrically: Re H is symmetric and Im H antisymmetric."""
    return (hermitian.real + hermitian.imag).reshape(*hermitian.shape[:-2], -1)


def from_real_form(forms: Array) -> Array:
    """Undo `real_form`, from (..., m, m). Real operators stay real, which is four times cheaper."""
    real, imaginary = (forms + forms.mT) / 2, (forms - forms.mT) / 2
    if is_traced(forms):
        return real + 1j * imaginary
    is_real = np.abs(imaginary).max() <= 4 * np.finfo(float).eps * np.abs(real).max()
    return real if is_real else real + 1j * imaginary


def relative_miss(effects: np.ndarray, nearest: np.ndarray) -> float:
    """It is relative, since an absolute tolerance would pass any operator that is merely small."""
    distance = np.linalg.norm(effects - nearest)
    return 0.0 if distance < _ROUNDING else float(distance / np.linalg.norm(effects))


@dataclasses.dataclass(frozen=True)
class Commutant:
    """The commutant of a representation on `qubits`; every operator if there is no symmetry.

    Its norm is Frobenius's, Σ d ‖M_μ‖², or with `block_norm` Σ ‖M_μ‖². Where labels move with a
    larger group, `moves` says how the effects of the classes, which each lie here, are related.
    """

    qubits: int
    decomposition: Decomposition | None = None
    block_norm: bool = False
    moves: Any = None

    @classmethod
    def of(cls, decomposition: Decomposition) -> "Commutant":
        rep = decomposition.rep
        return cls(rep.qubits, None if rep.is_trivial else decomposition)

    def with_moves(self, moves: Any) -> Self:
        return self if moves is self.moves else dataclasses.replace(self, moves=moves)

    @property
    def symmetry(self) -> Representation | None:
        """The whole group, including any part that moves the classes."""
        return getattr(self.moves or self.decomposition, "rep", None)

    @property
    def dims(self) -> tuple[int, ...]:
        return (1,) if self.decomposition is None else self.decomposition.dims

    @property
    def weights(self) -> tuple[float, ...]:
        """The factor of each irrep's block in the squared norm."""
        return tuple(1.0 if self.block_norm else float(d) for d in self.dims)

    @property
    def is_spin(self) -> bool:
        """Whether it is that of S_n on the wires, so that spin blocks determine a twirl."""
        return self.decomposition is not None and self.decomposition.rep.has_spin_blocks

    @property
    def in_spin_basis(self) -> bool:
        """Whether its blocks are those spin blocks themselves, with no basis of the register."""
        return self.decomposition is not None and self.decomposition.in_spin_basis

    @property
    def multiplicities(self) -> tuple[int, ...]:
        if self.decomposition is None:
            return (2**self.qubits,)
        return self.decomposition.multiplicities

    @property
    def dimension(self) -> int:
        """p = Σ m², the real dimension of the Hermitian commutant."""
        return sum(m * m for m in self.multiplicities)

    @functools.cached_property
    def stacks(self) -> tuple[Stack, ...]:
        sizes = self.multiplicities
        groups: list[list[int]] = []
        for irrep in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
            largest = sizes[groups[-1][0]] if groups else np.inf
            if largest > _SMALL_BLOCK and sizes[irrep] < _LEAST_FILL * largest:
                groups.append([])
            groups[-1].append(irrep)
        return tuple(Stack(tuple(group), tuple(sizes[i] for i in group)) for group in groups)

    @functools.cached_property
    def places(self) -> tuple[tuple[int, int], ...]:
        """The (stack, position) of each irrep."""
        found = {
            irrep: (index, position)
            for index, stack in enumerate(self.stacks)
            for position, irrep in enumerate(stack.irreps)
        }
        return tuple(found[irrep] for irrep in range(len(found)))

    @property
    def segments(self) -> list[tuple[int, int]]:
        """Each irrep with the number of its `coordinates`, in their order."""
        return [(mu, m * m) for stack in self.stacks for mu, m in zip(*stack, strict=True)]

    @functools.cached_property
    def identity(self) -> np.ndarray:
        """(p,): the `coordinates` of I."""
        return self.coordinates(self.stack([np.eye(m)[None] for m in self.multiplicities]))[0]

    def sectors(self) -> list[tuple[slice, int, int]]:
        """The columns of the isotypic basis that each irrep takes, with its d and m."""
        return sectors(self.dims, self.multiplicities)

    def amplitudes(self, vectors: Array) -> list[Array]:
        """U† v, with U the isotypic basis, as one (N, d, m) array for each irrep."""
        if self.decomposition is None:
            return [vectors[:, None]]
        return self.decomposition.amplitudes(vectors, namespace(vectors))

    def rotate(self, operators: Array) -> Array:
        """U† M U."""
        if self.decomposition is None:
            return operators
        return self.decomposition.in_basis(operators, namespace(operators))

    def rotate_back(self, operators: Array) -> Array:
        """U M U†."""
        if self.decomposition is None:
            return operators
        basis = self.decomposition.basis
        return basis @ operators @ adjoint(basis)

    def blocks(self, hermitian: Array) -> Blocks:
        """The blocks of the twirl of each of (K, d, d) operators."""
        if self.decomposition is None:
            return self.stack([hermitian])
        return self.stack(self.decomposition.twirled_blocks(hermitian, namespace(hermitian)))

    def stack(self, per_irrep: Sequence[Array]) -> Blocks:
        """Undo `unstack`."""
        xp = namespace(per_irrep)

        def padded(block: Array, size: int) -> Array:
            extra = (0, size - block.shape[-1])
            return xp.pad(block, ((0, 0), extra, extra))

        return tuple(
            xp.stack([padded(per_irrep[irrep], stack.size) for irrep in stack.irreps], axis=1)
            for stack in self.stacks
        )

    def unstack(self, blocks: Blocks) -> list[Array]:
        """One (K, m, m) array for each irrep, in order."""
        return [
            blocks[stack][:, position, :m, :m]
            for (stack, position), m in zip(self.places, self.multiplicities, strict=True)
        ]

    def operators(self, blocks: Blocks) -> Array:
        """The (K, d, d) operators with these blocks."""
        if self.decomposition is None:
            return blocks[0][:, 0]
        count, dim = len(blocks[0]), 2**self.qubits
        require_memory(f"{count} operators on {self.qubits} qubits", count * dim**2)
        return self.decomposition.operators_of_blocks(self.unstack(blocks), namespace(blocks))

    def coordinates(self, blocks: Blocks) -> Array:
        """(K, p): the operators in an orthonormal basis of the Hermitian commutant."""
        parts = []
        for stack, block, weights in zip(self.stacks, blocks, self._stacked_weights, strict=True):
            flat = real_form(block * np.sqrt(weights)).reshape(len(block), -1)
            filled = (stack.mask[:, :, None] & stack.mask[:, None, :]).ravel()
            parts.append(flat if filled.all() else flat[:, np.flatnonzero(filled)])
        return namespace(blocks).concatenate(parts, axis=1)

    def from_coordinates(self, flat: Array) -> Blocks:
        """Undo `coordinates`."""
        start, parts = 0, {}
        for irrep, size in self.segments:
            forms = flat[:, start : start + size].reshape(-1, *(self.multiplicities[irrep],) * 2)
            parts[irrep] = from_real_form(forms) / self.weights[irrep] ** 0.5
            start += size
        return self.stack([parts[irrep] for irrep in sorted(parts)])

    def norm_sq(self, blocks: Blocks) -> Array:
        """Σ_k ‖M_k‖²."""
        return sum(
            ((block.real**2 + block.imag**2) * weights).sum()
            for block, weights in zip(blocks, self._stacked_weights, strict=True)
        )

    def spectra(self, per_irrep: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each irrep's (K, m, m), the eigenvalues (K, m), or numbers that enclose them."""
        return [np.linalg.eigvalsh(block) for block in per_irrep]

    def relative_distance(self, hermitian: np.ndarray) -> float:
        """The Frobenius distance from (K, d, d) operators to the commutant, over their norm."""
        return relative_miss(hermitian, self.operators(self.blocks(hermitian)))

    def contains(self, hermitian: np.ndarray) -> bool:
        return self.relative_distance(hermitian) <= ACCUMULATED

    @property
    def _stacked_weights(self) -> list[np.ndarray]:
        weights = np.array(self.weights)
        return [weights[list(stack.irreps)].reshape(1, -1, 1, 1) for stack in self.stacks]
