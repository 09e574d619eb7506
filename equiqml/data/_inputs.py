"""Kinds of input: the ways in which a dataset can hold its samples."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import numpy as np

from equiqml._core import Array, frozen, private_stream
from equiqml.algebra import (
    AbstractTwirledStates,
    Commutant,
    PauliOrbits,
    by_chunks,
    hadamard,
    overlaps,
    probes,
    spin_blocks,
    spin_features,
    twirl_spin_blocks,
    twirl_states,
)
from equiqml.data._rows import chunks, detached, numeric_rows
from equiqml.data._states import check_states

T = TypeVar("T")


class AbstractInputs(abc.ABC):
    """N samples. A kind that holds no state vectors overrides what it can give without them."""

    noun: ClassVar[str]
    # Its row in the table of what combines: "states", "shadows" or "classical".
    kind: ClassVar[str] = "states"
    # True if the wires of every sample are independent.
    is_product = False
    # True if the wires are known to lie in a row.
    is_chain = False
    # True for graphs that were filled up with isolated vertices, as later ones then may be.
    padded = False
    # What is cheap enough for thousands of samples: the largest register in full spin blocks, and
    # the weight of Pauli strings. `compare_models` picks its models by these.
    spin_qubits = 100
    usual_weight = 2

    @property
    @abc.abstractmethod
    def qubits(self) -> int:
        """The size of each sample's register."""

    @property
    def snapshots(self) -> int | None:
        """The length of each record, if the samples are measurements."""
        return None

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def __getitem__(self, rows: slice | np.ndarray) -> Self: ...

    @abc.abstractmethod
    def __str__(self) -> str:
        """Such as "4 state vectors on 2 qubits"."""

    @abc.abstractmethod
    def dense(self) -> Array:
        """State vectors (N, d) or density matrices (N, d, d), or a refusal with its cause."""

    @abc.abstractmethod
    def update_digest(self, digest: Any) -> None:
        """Feed a hash all that defines the samples. Saved certificates rest on these bytes."""

    @abc.abstractmethod
    def keys(self) -> np.ndarray:
        """(N, k): generic numbers of order 1 that agree wherever two samples do."""

    @abc.abstractmethod
    def unordered_keys(self) -> np.ndarray:
        """(N, k): keys that also agree on samples that differ in the order of their wires."""

    @functools.cached_property
    def views(self) -> dict[str, np.ndarray]:
        """Both sets of keys. Only the plain ones can be compared with those of another kind."""
        return {"plain": self.keys(), f"unordered {self.noun}": self.unordered_keys()}

    @property
    def is_small(self) -> bool:
        """Whether the dense states are at hand, or cheap to build."""
        return True

    def vectors(self) -> Array | None:
        """The state vectors (N, d), if they are at hand."""
        return None

    def values(self) -> np.ndarray:
        """One array for each sample, as a model that encodes them itself receives it."""
        return self.dense()

    def arrays(self) -> dict[str, np.ndarray]:
        """The samples, under the names that they have in an archive."""
        return {"states": self.dense()}

    def twirled(self, commutant: Commutant) -> AbstractTwirledStates:
        """All that an effect in `commutant` can see of the samples."""
        if isinstance(commutant, PauliOrbits):
            return self._kept(commutant, None, lambda: commutant.features(self))
        if commutant.in_spin_basis:  # The blocks are the same whatever the norm.
            states = self._kept("spin blocks", None, lambda: twirl_spin_blocks(commutant, self))
            return dataclasses.replace(states, commutant=commutant)
        if commutant.is_spin and not self.is_small:
            return self._kept("twirl", commutant, lambda: twirl_spin_blocks(commutant, self))
        return self._kept("twirl", commutant, lambda: self._twirl_dense(commutant))

    def _kept(self, slot: Any, key: Any, compute: Callable[[], T]) -> T:
        """The latest value in a slot, since training and every bound ask for the same one."""
        slots = vars(self).setdefault("_slots", {})
        if (kept := slots.get(slot)) is None or kept[0] != key:
            kept = slots[slot] = None  # First, so that there are never two.
            kept = slots[slot] = key, compute()
        return kept[1]

    def spin_blocks(self) -> list[np.ndarray]:
        """R_t for t = 0, …, n//2, each (N, n + 1 − 2t, n + 1 − 2t). Take a few rows at a time."""
        return spin_blocks(spin_features(self.dense()), self.qubits)

    def averaged_windows(self, starts: np.ndarray, width: int) -> np.ndarray:
        """(N, d, d): the mean state of the `width` wires from each of `starts`, round a ring."""
        states = self.dense()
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

    def alike(self, samples: Any) -> "AbstractInputs":
        """Other samples, checked, as a model that takes these would receive them."""
        return as_inputs(samples, self.qubits)

    def permuted(self, sources: np.ndarray) -> "AbstractInputs":
        """The samples with wire `sources[i]` moved to wire i."""
        order = np.arange(2**self.qubits).reshape((2,) * self.qubits).transpose(sources).ravel()
        states = self.dense()[:, order]
        return DenseStates(states if states.ndim == 2 else states[:, :, order])

    def pauli_sums(self, max_weight: int) -> np.ndarray | None:
        """(N, p): A_k, the sum of ⟨P⟩ over all strings with k = (x, y, z) letters X, Y and Z.

        It is the coefficient of aˣbʸcᶻ in the expectation of Π_i (1 + a X_i + b Y_i + c Z_i), in
        the order of `letter_counts`. None if the kind cannot give it without listing the strings.
        """
        return None

    def pauli_expectations(self, wires: Any, letters: Any) -> np.ndarray:
        """(N, S): of S strings of weight w, given as (S, w) wires and letters 1, 2, 3 (X, Y, Z)."""
        wires, letters = (np.array(array, np.int64, order="C") for array in (wires, letters))
        if wires.ndim != 2 or wires.shape != letters.shape:
            raise ValueError("`wires` and `letters` must both have shape (S, w).")
        if wires.size == 0:
            return np.ones((len(self), len(wires)))
        if (wires[:, 1:] <= wires[:, :-1]).any():
            order = np.argsort(wires, axis=1)
            wires, letters = (np.take_along_axis(a, order, axis=1) for a in (wires, letters))
        on_register = wires.min() >= 0 and wires.max() < self.qubits
        repeated = (wires[:, 1:] == wires[:, :-1]).any()
        if repeated or not (on_register and letters.min() >= 1 and letters.max() <= 3):
            raise ValueError(
                f"A string needs distinct wires below {self.qubits}, and letters 1, 2 or 3."
            )
        return self._expectations(wires, letters)

    def _twirl_dense(self, commutant: Commutant) -> AbstractTwirledStates:
        return twirl_states(commutant, self.dense())

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        """`pauli_expectations`, of checked strings whose wires rise."""
        size = 4 * 2**self.qubits
        return by_chunks(self.dense(), size, lambda part: _dense_expectations(part, wires, letters))


@dataclasses.dataclass(frozen=True, eq=False)
class DenseStates(AbstractInputs):
    """Checked state vectors (N, d) or density matrices (N, d, d)."""

    array: Array
    noun = "states"

    @property
    def qubits(self) -> int:
        return self.array.shape[1].bit_length() - 1

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        states = self.array[rows]
        if np.iscomplexobj(states) and not states.imag.any():
            states = states.real
        return type(self)(frozen(np.ascontiguousarray(states)))

    def __str__(self) -> str:
        kind = "state vectors" if self.array.ndim == 2 else "density matrices"
        return f"{len(self)} {kind} on {self.qubits} qubits"

    def __getstate__(self) -> dict[str, Any]:
        return {"array": self.array}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(array=frozen(state["array"]))

    def dense(self) -> Array:
        return self.array

    def update_digest(self, digest: Any) -> None:
        digest.update(repr(self.array.shape).encode())
        for rows in chunks(self.array):
            digest.update(self.array[rows] + 0.0)  # Adding zero turns −0.0 into 0.0.

    def keys(self) -> np.ndarray:
        """Expectation values, the same for a vector, its phases and its density matrix."""
        return self._chances(probes("states", self.array.shape[1]))

    def unordered_keys(self) -> np.ndarray:
        ones = np.bitwise_count(np.arange(self.array.shape[1]))
        return self._chances(probes("symmetric states", self.qubits + 1)[ones])

    def _chances(self, vectors: np.ndarray) -> np.ndarray:
        if self.array.ndim == 2:
            return np.abs(overlaps(self.array, vectors)) ** 2
        return (vectors.conj()[None] * (self.array @ vectors)).sum(axis=1).real

    def vectors(self) -> Array | None:
        return self.array if self.array.ndim == 2 else None


@dataclasses.dataclass(frozen=True, eq=False)
class ClassicalInputs(AbstractInputs):
    """Arrays of one shape, (N, ...), which the model encodes itself."""

    array: np.ndarray
    noun = "inputs"
    kind = "classical"
    is_small = False

    @classmethod
    def checked(cls, inputs: Any) -> Self:
        array = numeric_rows("inputs", inputs, least_axes=1)
        # Truth values and whole numbers keep their type, since a circuit may index with them.
        types = {"b": np.bool_, "i": np.int64, "u": np.int64}
        own = types.get(np.asarray(detached(inputs)).dtype.kind, array.dtype)
        return cls(frozen(array.astype(own, copy=False)))

    @property
    def qubits(self) -> int:
        self.dense()

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(frozen(self.array[rows]))

    def __str__(self) -> str:
        return f"{len(self)} inputs of shape {self.array.shape[1:]}"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def dense(self) -> NoReturn:
        raise ValueError(
            "`Dataset.from_inputs` holds no quantum states, so it serves only a model from "
            "`from_qnode`. For layers, encode the inputs with `Dataset.from_features`."
        )

    def values(self) -> np.ndarray:
        return self.array

    def arrays(self) -> dict[str, np.ndarray]:
        return {"inputs": self.array}

    def update_digest(self, digest: Any) -> None:
        digest.update(f"inputs {self.array.shape}".encode() + (self.array + 0.0).tobytes())

    def keys(self) -> np.ndarray:
        """Hashes of the entries in single precision, since inputs have no natural size."""
        single = (self.array.reshape(len(self), -1) + 0j).astype(np.complex64, order="C")
        words = single.view(np.uint32).astype(np.uint64)
        factors = private_stream("keys of inputs").bit_generator.random_raw((words.shape[1], 3))
        return words @ factors / 2.0**64

    def unordered_keys(self) -> np.ndarray:
        return sorted_keys(self.array.real + 0.7 * self.array.imag)


def projected(numbers: np.ndarray) -> np.ndarray:
    """Keys from real numbers (N, ...) of order 1."""
    flat = numbers.reshape(len(numbers), -1)
    generic = probes("descriptions", flat.shape[1]).real / np.sqrt(flat.shape[1])
    return by_chunks(flat, flat.shape[1], lambda part: part @ generic)


def sorted_keys(numbers: np.ndarray) -> np.ndarray:
    """Keys from real numbers (N, ...) of any size, whatever their order within a row."""
    return projected(np.arcsinh(np.sort(numbers.reshape(len(numbers), -1), axis=1)))


def as_inputs(samples: Any, qubits: int | None = None) -> AbstractInputs:
    """The inputs of a `Dataset`, or an array of states once it is checked."""
    inputs = getattr(samples, "inputs", samples)
    if not isinstance(inputs, AbstractInputs):
        return DenseStates(check_states(samples, qubits))
    if qubits is not None and inputs.qubits != qubits:
        raise ValueError(f"The states have {inputs.qubits} qubits, but {qubits} are needed.")
    return inputs


def _dense_expectations(states: np.ndarray, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Of vectors or density matrices, with one Walsh–Hadamard transform for each set of flips."""
    j = np.arange(states.shape[1])
    bits = len(j) >> (wires + 1)
    x, z = (bits * (letters != 3)).sum(axis=1), (bits * (letters != 1)).sum(axis=1)
    phases = np.array([1, 1j, -1, -1j])[(letters == 2).sum(axis=1) % 4]
    out = np.empty((len(states), len(wires)))
    order = np.argsort(x)
    for same in np.split(order, np.flatnonzero(np.diff(x[order])) + 1):
        flipped = j ^ x[same[0]]
        entries = states * states[:, flipped].conj() if states.ndim == 2 else states[:, j, flipped]
        out[:, same] = (hadamard(entries.T[None])[0, z[same]].T * phases[same]).real
    return out
