"""Classical shadows: records of single-qubit measurements in random Pauli bases."""

import dataclasses
import math
from typing import Any, NoReturn, Self

import numpy as np

from equiqml.algebra import by_chunks, letter_counts
from equiqml.data._compact import AbstractCompactInputs, packed_words
from equiqml.data._inputs import projected
from equiqml.data._product import (
    from_strings,
    on_each_wire,
    product_matrices,
    product_spin_blocks,
    window_wires,
)
from equiqml.data._rows import RowError, detached, numeric_rows
from groups import require_memory

# Row 2·basis + bit: the Pauli coefficients that one outcome estimates.
_ESTIMATES = np.hstack([np.ones((6, 1)), np.kron(np.eye(3), [[3], [-3]])])


@dataclasses.dataclass(frozen=True, eq=False)
class Shadows(AbstractCompactInputs):
    """Outcomes and bases (N, snapshots, n). Each estimates a Bloch vector as ±3 on its axis."""

    bits: np.ndarray
    recipes: np.ndarray
    noun = "shadows"
    kind = "shadows"

    @classmethod
    def checked(cls, bits: Any, recipes: Any) -> Self:
        bits = _records("bits", bits, 2, "an outcome is 0 or 1. Is it an eigenvalue, or a recipe?")
        recipes = _records("recipes", recipes, 3, "a basis is 0, 1 or 2, for X, Y or Z.")
        if len(bits) != len(recipes):
            raise ValueError(f"`bits` has {len(bits)} rows, but `recipes` has {len(recipes)}.")
        shape = bits[0].shape
        for row, (outcomes, bases) in enumerate(zip(bits, recipes, strict=True)):
            if outcomes.shape != shape:
                fault = f"has shape {outcomes.shape}, but the first has {shape}."
                raise RowError("bits", row, fault)
            if bases.shape != shape:
                raise RowError("recipes", row, f"has shape {bases.shape}, but its bits {shape}.")
        return cls(np.array(bits), np.array(recipes))

    @property
    def qubits(self) -> int:
        return self.bits.shape[2]

    @property
    def snapshots(self) -> int:
        return self.bits.shape[1]

    @property
    def _is_pure(self) -> bool:
        return False

    def __str__(self) -> str:
        return f"{len(self)} shadows of {self.snapshots} snapshots on {self.qubits} qubits"

    def dense(self) -> NoReturn:
        raise ValueError(
            "Classical shadows are records of measurements, and hold no states. They serve a "
            "`PauliReadout` and its certificate."
        )

    def keys(self) -> np.ndarray:
        return projected((2 * self.recipes + self.bits).view(np.int8) * 2 - 5)

    def spin_blocks(self) -> list[np.ndarray]:
        means = [self._mean(row, product_spin_blocks, self.qubits**3) for row in range(len(self))]
        return [np.array(blocks) for blocks in zip(*means, strict=True)]

    def averaged_windows(self, starts: np.ndarray, width: int) -> np.ndarray:
        """The unbiased estimate, which need not be a state."""
        bits, recipes = self.bits, self.recipes
        require_memory(f"Counting the outcomes on {width} wires", 2 * 6**width, itemsize=8)
        wires, places = window_wires(starts, width, bits.shape[2]), 6 ** np.arange(width)[::-1]
        means = []
        for outcomes in 2 * recipes + bits:
            patterns = (outcomes[:, wires] @ places).ravel()
            counts = np.bincount(patterns, np.full(len(patterns), 1 / len(patterns)), 6**width)
            means.append(on_each_wire(counts[None], _ESTIMATES, width)[0])
        return from_strings(np.array(means), width)

    def permuted(self, sources: np.ndarray) -> Self:
        return type(self)(self.bits[:, :, sources], self.recipes[:, :, sources])

    def pauli_sums(self, max_weight: int) -> np.ndarray:
        """Each wire gives a factor 1 ± 3a, 1 ± 3b or 1 ± 3c."""
        bits, recipes = self.bits, self.recipes
        counts, n = letter_counts(max_weight), bits.shape[2]
        powers = range(max_weight + 1)
        ways = np.array([[math.comb(m, k) * 3.0**k for k in powers] for m in range(n + 1)])
        # [zeros, ones, k]: the coefficient of aᵏ in (1 + 3a)^zeros (1 − 3a)^ones.
        table = np.zeros((n + 1, n + 1, max_weight + 1))
        for k in powers:
            table[:, :, k:] += (
                (-1) ** k * ways[None, :, k, None] * ways[:, None, : max_weight + 1 - k]
            )

        def of_rows(rows: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            kinds, terms = rows[0] + 2 * rows[1], 1.0
            for basis in range(3):
                zeros, ones = ((kinds == 2 * basis + bit).sum(axis=2) for bit in range(2))
                terms = terms * table[zeros, ones][:, :, counts[:, basis]]
            return np.mean(terms, axis=1)

        return by_chunks((bits, recipes), bits.shape[1] * max(len(counts), n), of_rows)

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        """The mean over snapshots of 3^w times the product of the signs, where all bases match."""
        bits, recipes = self.bits, self.recipes
        ones = packed_words(bits.mT)
        used = np.stack([packed_words(recipes.mT == basis) for basis in range(3)], axis=2)
        used = used.reshape(len(bits), -1, ones.shape[2])

        def signed_counts(part: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            matched, odd = ~np.uint64(0), np.uint64(0)
            for wire, letter in zip(wires.T, letters.T, strict=True):
                matched = matched & part[0].take(3 * wire + letter - 1, axis=1)
                odd = odd ^ part[1].take(wire, axis=1)
            signs = np.bitwise_count(matched & ~odd) - np.bitwise_count(matched & odd)
            return signs.view(np.int8).sum(axis=2)

        counts = by_chunks((used, ones), 8 * len(wires) * ones.shape[2], signed_counts)
        return counts * (3.0 ** wires.shape[1] / bits.shape[1])

    def arrays(self) -> dict[str, np.ndarray]:
        return {"bits": self.bits, "recipes": self.recipes}

    def _build(self) -> np.ndarray:
        """The unbiased estimates of the density matrices, which need not be positive."""
        require_memory(f"An estimate of a state on {self.qubits} qubits", 2 * self._entries)
        means = [
            self._mean(row, lambda bloch: [product_matrices(bloch)], self._entries)[0]
            for row in range(len(self))
        ]
        return np.array(means)

    def _twirlable(self, part: Self) -> np.ndarray:
        return part._build()

    def _mean(self, row: int, features: Any, size: int) -> list[np.ndarray]:
        """The mean over one sample's snapshots of some arrays, of about this size each."""
        bloch = np.eye(3)[self.recipes[row]] * (3 - 6.0 * self.bits[row, ..., None])
        sums: Any = None
        for part in np.array_split(bloch, min(len(bloch), 1 + len(bloch) * size // 2**20)):
            new = [array.sum(axis=0) / len(bloch) for array in features(part)]
            sums = new if sums is None else [a + b for a, b in zip(sums, new, strict=True)]
        return sums


def _records(name: str, records: Any, values: int, rule: str) -> list[np.ndarray]:
    """Each sample's (snapshots, n) in bytes, checked one at a time to keep the copies small."""
    records = detached(records)
    if not np.iterable(records) or len(records := list(records)) == 0:
        raise ValueError(f"`{name}` must hold an array (snapshots, n) for each sample.")
    checked = []
    for row, record in enumerate(records):
        try:
            array = numeric_rows(name, [detached(record)], least_axes=1)[0]
        except RowError as error:
            raise RowError(name, row, error.fault) from None
        if array.ndim != 2:
            fault = f"has shape {array.shape}, not (snapshots, n). Put a single sample in a list."
            raise RowError(name, row, fault)
        if (wrong := array[~np.isin(array, range(values))]).size:
            raise RowError(name, row, f"holds {wrong[0]:g}, but {rule}")
        checked.append(array.astype(np.uint8))
    return checked
