"""What the kinds of input that hold no state vectors have in common."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import numpy as np

from equiqml._core import frozen
from equiqml.algebra import AbstractTwirledStates, Commutant, letter_counts, twirl_states
from equiqml.data._inputs import AbstractInputs, DenseStates, projected, sorted_keys
from groups import MAX_ARRAY_BYTES, require_memory

# Up to here a sample is recognised by its dense state, whichever kind holds it.
_SMALL_REGISTER = 14
_CHUNK_ENTRIES = 2**20
PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


@dataclasses.dataclass(frozen=True, eq=False)
class AbstractCompactInputs(AbstractInputs):
    """A description of each state. Each array in a positional field has a row for each sample."""

    def __post_init__(self) -> None:
        jax.tree.map(frozen, self._fields())

    @abc.abstractmethod
    def _build(self) -> np.ndarray:
        """The vectors or matrices, whatever their size."""

    @property
    def _is_pure(self) -> bool:
        return True

    @property
    def _is_encoded(self) -> bool:
        """Whether `angle_encode` or `graph_encode` gives the same vectors, bit for bit."""
        return False

    @property
    def _entries(self) -> int:
        return (2 if self._is_pure else 4) ** self.qubits

    @property
    def is_small(self) -> bool:
        return self.qubits <= _SMALL_REGISTER and self._fits and self._is_pure

    @property
    def _fits(self) -> bool:
        return len(self) * self._entries * (8 if self._is_encoded else 16) <= MAX_ARRAY_BYTES

    def __len__(self) -> int:
        return len(jax.tree.leaves(self._fields())[0])

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return self._maker()(*jax.tree.map(lambda array: array[rows], self._fields()))

    def __str__(self) -> str:
        noun = "state vectors" if self._is_encoded and self.is_small else self.noun
        return f"{len(self)} {noun} on {self.qubits} qubits"

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Any, ...]]:
        return self._maker(), self._fields()

    def dense(self) -> np.ndarray:
        return self._dense

    @functools.cached_property
    def _dense(self) -> np.ndarray:
        require_memory(
            f"{len(self)} states on {self.qubits} qubits",
            len(self) * self._entries,
            itemsize=8 if self._is_encoded else 16,
            remedy="A `PauliReadout`, or layers with the symmetry S_n, need no state vectors.",
        )
        states = self._build()
        return frozen(np.ascontiguousarray(states if states.imag.any() else states.real))

    def vectors(self) -> np.ndarray | None:
        return self.dense() if self._is_pure and self._fits else None

    def update_digest(self, digest: Any) -> None:
        if self._is_encoded and self._fits:  # Saved certificates rest on the vectors' bytes.
            digest.update(repr((len(self), self._entries)).encode())
            for part in self._parts():
                digest.update(part._build() + 0.0)
            return
        for field in self._fields():
            arrays = jax.tree.leaves(field)
            digest.update(f"{self.noun} {[array.shape for array in arrays]}".encode())
            for array in arrays:
                plain = array if array.dtype.kind in "bu" else array + 0.0  # −0.0 becomes 0.0.
                digest.update(np.ascontiguousarray(plain))

    def keys(self) -> np.ndarray:
        if self.qubits > _SMALL_REGISTER:
            return self._large_keys()
        return np.concatenate([part._small_keys() for part in self._parts()])

    def unordered_keys(self) -> np.ndarray:
        wires, letters = np.indices((self.qubits, 3)).reshape(2, -1, 1)
        bloch = self.pauli_expectations(wires, letters + 1).reshape(len(self), -1, 3)
        return sorted_keys(bloch @ np.array([0.5, 0.3, 0.8]) ** 0.5)

    def _twirl_dense(self, commutant: Commutant) -> AbstractTwirledStates:
        if self.is_small:
            return twirl_states(commutant, self.dense())
        require_memory(
            f"The features of {self}",
            len(self) * min(commutant.dimension, 2 * self._entries),
            itemsize=8,
            remedy="A `PauliReadout` has far fewer.",
        )
        parts = [twirl_states(commutant, self._twirlable(part)) for part in self._parts()]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)

    def _twirlable(self, part: Self) -> np.ndarray:
        """Some rows as vectors or as matrices, in the form that all of the rows allow."""
        return part.dense()

    def _small_keys(self) -> np.ndarray:
        return DenseStates(self._build()).keys()

    def _large_keys(self) -> np.ndarray:
        """Generic sums over the wires and their neighbours, since overlaps are far too small."""
        wire, first, second = np.indices((self.qubits, 3, 3)).reshape(3, -1, 1)
        pairs = np.hstack([wire, (wire + 1) % self.qubits]), np.hstack([first, second]) + 1
        singles = wire[::3], first[::3] + 1
        return projected(np.hstack([self.pauli_expectations(*s) for s in (singles, pairs)]))

    def _fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, f.name) for f in dataclasses.fields(self) if not f.kw_only)

    def _maker(self) -> Callable[..., Self]:
        shared = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.kw_only}
        return functools.partial(type(self), **shared)

    def _parts(self) -> Iterator[Self]:
        step = max(1, _CHUNK_ENTRIES // self._entries)
        return (self[start : start + step] for start in range(0, len(self), step))


def packed_words(bits: np.ndarray) -> np.ndarray:
    """The last axis, packed into words of 64 bits."""
    packed = np.packbits(bits, axis=-1, bitorder="little")
    padding = [(0, 0)] * (bits.ndim - 1) + [(0, -packed.shape[-1] % 8)]
    return np.ascontiguousarray(np.pad(packed, padding)).view("<u8")


def shorter_strings(max_weight: int) -> np.ndarray:
    """(3, p): the k with one X, Y or Z less, or −1 if there is none."""
    counts = letter_counts(max_weight)
    numbers = {tuple(k): index for index, k in enumerate(counts)}
    return np.array([[numbers.get(tuple(k - e), -1) for k in counts] for e in np.eye(3, dtype=int)])


def reversed_wires(matrices: np.ndarray) -> np.ndarray:
    """Operators (..., d, d), with their wires in the opposite order."""
    dim = matrices.shape[-1]
    order = np.arange(dim).reshape((2,) * (dim.bit_length() - 1)).T.ravel()
    return matrices[..., order[:, None], order]
