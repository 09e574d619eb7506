"""The invariant operators of low Pauli weight, as a space that serves where a commutant does."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import scipy.sparse

from equiqml._core import Array, frozen, namespace
from equiqml.algebra._commutant import Blocks, Commutant
from equiqml.algebra._pauli_transform import from_pauli_rows, y_counts
from equiqml.algebra._string_orbits import StringOrbits
from equiqml.algebra._twirled import CoordinateStates, probes
from groups import Representation, require_memory

# Expectation values are asked for so many at a time.
_CHUNK_ENTRIES = 2**22


@dataclasses.dataclass(frozen=True)
class PauliOrbits(Commutant):
    """The span of the B_k = u Σ ±P / √N_k, over the N_k strings P of orbit k.

    An operator's one block is its coefficients (K, p), and a state's features are the ⟨B_k⟩. The
    norm makes the B_k orthonormal, so it is Frobenius's in other units, whatever the group.
    """

    # With a symmetry the orbits are also the `decomposition`.
    orbits: StringOrbits = dataclasses.field(kw_only=True)

    @property
    def dimension(self) -> int:
        return len(self.orbits.sizes)

    @property
    def is_spin(self) -> bool:
        return False

    @property
    def in_spin_basis(self) -> bool:
        return False

    @property
    def multiplicities(self) -> NoReturn:
        raise TypeError("The operators of a PauliReadout are not held as blocks of irreps.")

    @functools.cached_property
    def unit(self) -> float:
        """u. With T strings in all, a readout's norm lies within a factor T^(1/4) of 1."""
        weights = range(self.orbits.max_weight + 1)
        return float(sum(math.comb(self.qubits, w) * 3**w for w in weights)) ** -0.25

    @functools.cached_property
    def scales(self) -> np.ndarray:
        """(p,): B_k over the mean of its strings, which bounds its operator norm."""
        return self.unit * np.sqrt(self.orbits.sizes)

    @property
    def segments(self) -> list[tuple[int, int]]:
        return [(0, self.dimension)]

    @functools.cached_property
    def identity(self) -> np.ndarray:
        return np.eye(1, self.dimension)[0] / self.unit

    def with_symmetry(self, rep: Representation) -> "PauliOrbits":
        return pauli_orbits(rep, self.orbits.max_weight)

    def stack(self, per_irrep: Sequence[Array]) -> Blocks:
        return tuple(per_irrep)

    def unstack(self, blocks: Blocks) -> list[Array]:
        return list(blocks)

    def coordinates(self, blocks: Blocks) -> Array:
        return blocks[0]

    def from_coordinates(self, flat: Array) -> Blocks:
        return (flat,)

    def norm_sq(self, blocks: Blocks) -> Array:
        return (blocks[0] ** 2).sum()

    def reach(self, coefficients: Array) -> Array:
        """(K,): the absolute sum over each operator's strings, which is at least its norm."""
        return abs(coefficients) @ self.scales

    def spectra(self, per_irrep: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [np.outer(self.reach(per_irrep[0]), [-1, 1])]

    def damped(self, blocks: Blocks, damping: float) -> Blocks:
        """As `damped` does for a commutant."""
        return (blocks[0] * (damping ** self.orbits.weights[None] / self.unit) ** 2,)

    def operators(self, blocks: Blocks) -> Array:
        count, n = len(blocks[0]), self.qubits
        require_memory(f"{count} operators on {n} qubits", count * 4**n)
        orbits, factors = np.zeros(4**n, np.int32), self.unit * np.eye(1, 4**n)[0]
        for strings in self.orbits.strings():
            numbers = (strings.letters * 4 ** (n - 1 - strings.wires)).sum(axis=1)
            orbits[numbers] = strings.orbits
            factors[numbers] = (self.scales / self.orbits.sizes)[strings.orbits] * strings.signs
        phases = np.array([1, 1j, -1, -1j])[y_counts(4**n)]
        terms = blocks[0].T[orbits] * (factors * phases)[:, None]
        return namespace(terms).transpose(from_pauli_rows(terms)).reshape(count, 2**n, 2**n)

    def features(self, inputs: Any) -> "OrbitStates":
        """Those of any kind of inputs. For shadows they are unbiased estimates."""
        vectors = self._sums(inputs) * (self.scales / self.orbits.sizes)[None]
        return OrbitStates(vectors=frozen(vectors), commutant=self)

    def _sums(self, inputs: Any) -> np.ndarray:
        require_memory(
            f"{self.dimension} Pauli orbits of {len(inputs)} samples",
            len(inputs) * self.dimension,
            itemsize=8,
            remedy="Use a larger group, a smaller `max_weight` or fewer samples.",
        )
        if self.orbits.is_full and (sums := inputs.pauli_sums(self.orbits.max_weight)) is not None:
            return sums
        sums = np.zeros((len(inputs), self.dimension))
        sums[:, 0] = 1
        for wires, letters, orbits, signs in self.orbits.strings(2**16):
            present, columns = np.unique(orbits, return_inverse=True)
            members = scipy.sparse.csr_array((1.0 * signs, (range(len(orbits)), columns)))
            step = max(1, _CHUNK_ENTRIES // len(orbits))
            for rows in (slice(start, start + step) for start in range(0, len(inputs), step)):
                sums[rows, present] += inputs[rows].pauli_expectations(wires, letters) @ members
        return sums


class OrbitStates(CoordinateStates):
    """The features of `PauliOrbits`."""

    def keys(self) -> np.ndarray:
        return self.vectors @ probes("orbits", self.vectors.shape[1]).real


def pauli_orbits(rep: Representation, max_weight: int) -> PauliOrbits:
    """The space for this action on the wires. The latest ones are kept."""
    return _cached(rep, max_weight, rep.group.name)


@functools.lru_cache(maxsize=8)
def _cached(rep: Representation, max_weight: int, name: str) -> PauliOrbits:
    orbits: Any = StringOrbits(rep, max_weight)
    return PauliOrbits(rep.qubits, None if rep.is_trivial else orbits, orbits=orbits)
